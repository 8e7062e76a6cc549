"""The least node time in which any schedule, even one that knows the future, misses nothing."""

from bisect import bisect_left

from coletor.scaler.sample import Goal
from coletor.scaler.simulator.traces import Trace


def bound_node_seconds(trace: Trace, goal: Goal, boot_seconds: float) -> float:
    """The fixed nodes, the work that they cannot finish in time, and a boot for each further node
    of the smallest fleet that suffices. Work is a fluid, and no node is ever throttled."""
    fixed = goal.fixed_nodes
    billed = fixed * (trace.arrivals[-1] + goal.sla_seconds)
    overflow = _overflow(trace, goal, fixed)
    if not overflow:
        return billed
    most = fixed + 1
    while _overflow(trace, goal, most):
        most *= 2
    fleet = bisect_left(
        range(most), True, lo=fixed + 1, key=lambda n: not _overflow(trace, goal, n)
    )
    return billed + overflow + (fleet - fixed) * boot_seconds


def _overflow(trace: Trace, goal: Goal, nodes: int) -> float:
    """The node-seconds of work that this many nodes must shed to finish the rest in time."""
    room = nodes * goal.sla_seconds
    backlog = overflow = previous = 0.0
    for arrival, service in zip(trace.arrivals, trace.services, strict=True):
        backlog = max(0.0, backlog - (arrival - previous) * nodes) + service / goal.slots
        previous = arrival
        if backlog > room:
            overflow += backlog - room
            backlog = room
    return overflow
