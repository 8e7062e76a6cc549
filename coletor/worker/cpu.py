"""The CPU time of a worker, with the browser and other processes that it started."""

from contextlib import suppress

import psutil


def tree_cpu_seconds() -> float:
    """A process that has ended counts in its parent's total for its children."""
    worker, total = psutil.Process(), 0.0
    for process in (worker, *worker.children(recursive=True)):
        with suppress(psutil.Error):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
