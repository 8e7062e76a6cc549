"""Measurements that anyone can repeat. Run each with `python -m benchmarks.NAME`."""
