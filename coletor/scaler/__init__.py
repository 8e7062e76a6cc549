"""Sample, policy, provider; and the simulator."""
