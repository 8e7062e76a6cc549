"""Waiting on a condition instead of sleeping."""

import time


def wait_until(condition, what="", *, timeout=60, interval=0.02):
    """Return the first true value of `condition()`. The timeout is for a loaded machine."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(interval)
    return value
