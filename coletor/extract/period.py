"""The days between `since` and `until`, and the order from newest to oldest."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from coletor import quantities
from coletor.errors import UsageError
from coletor.extract.dates import days_of, parse_date

OLDEST_RANK = 400

_DAYS_RANKED = 31


@dataclass(frozen=True, slots=True)
class Period:
    """Both ends are included. A date counts in its own zone."""

    first: date = date.min
    last: date = date.max

    @classmethod
    def parse(cls, since: str, until: str) -> Self:
        first = _days("since", since)[0] if since else date.min
        last = _days("until", until)[1] if until else date.max
        if first > last:
            raise UsageError(f"since ({first}) is after until ({last})")
        return cls(first, last)

    @property
    def is_bounded(self) -> bool:
        return self != Period()

    def excludes(self, published: str | None) -> bool:
        return bool(published and self._misses(*days_of(published)))

    def rules_out(self, published: str | None, modified: str | None = None) -> bool:
        """Whether a feed's, a sitemap's or a URL's dates make the page not worth fetching.

        What was last modified before the period was also published before it.
        """
        if published:
            return self._misses(*_local_days(published))
        return modified is not None and _local_days(modified)[1] < self.first

    def _misses(self, first: date, last: date) -> bool:
        return last < self.first or first > self.last


def age_rank(iso: str, today: date) -> int:
    """0 for today, one more for each day of the last month, and then for each month."""
    days = max((today - days_of(iso)[1]).days, 0)
    return days if days <= _DAYS_RANKED else min(_DAYS_RANKED + days // 30, OLDEST_RANK)


def _local_days(iso: str) -> tuple[date, date]:
    """Feeds and sitemaps give UTC whatever the site's zone, where it may be another day."""
    if not iso.endswith("+00:00"):
        return days_of(iso)
    moment = datetime.fromisoformat(iso)
    return (moment - timedelta(hours=12)).date(), (moment + timedelta(hours=14)).date()


def _days(name: str, text: str) -> tuple[date, date]:
    text = text.strip()
    if re.fullmatch(r"[12]\d{3}", text):
        return date(int(text), 1, 1), date(int(text), 12, 31)
    is_month = re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", text)
    if iso := text if is_month else parse_date(text, day_first=True):
        return days_of(iso)
    raise quantities.wrong_value(name, text, "a date such as 2024-01-31, 31/01/2024 or 2024-01")
