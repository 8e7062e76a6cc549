"""When a group of results is worth an upload. Times are seconds on one monotonic clock."""

# Enough for the ends of a crawl. A trickle of seeds uses them up, and is then grouped by age.
_EARLY_COMMITS_IN_A_ROW = 5
# The frontier names no longer wait.
_HORIZON_SECONDS = 60


class Grouping:
    def __init__(self, max_age_seconds: float) -> None:
        self.max_age_seconds = max_age_seconds
        self._allowance = float(_EARLY_COMMITS_IN_A_ROW)
        self._counted_at = 0.0

    def grants_early_commit(self, now: float, due_at: float, idle_seconds: float) -> bool:
        """Whether a worker that expects no work for `idle_seconds` should commit now.

        In the long run it may do so once in `max_age_seconds`.
        """
        if now >= due_at or idle_seconds < min(due_at - now, _HORIZON_SECONDS):
            return False
        earned = (now - self._counted_at) / self.max_age_seconds
        self._allowance = min(self._allowance + earned, _EARLY_COMMITS_IN_A_ROW)
        self._counted_at = now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True
