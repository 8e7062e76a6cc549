"""A page behind a temporary redirect is revisited through the URL that redirects: its source.

The source is what a refresh knows and schedules. Its visits may end at one page under changing
signatures, which keeps its record, or at another page each time, which gets its own.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from coletor.frontier.model import Entry
from coletor.refresh.pages import KNOWN, LED_TO, SOURCE, for_next_visit
from coletor.worker.admission import Admission

TEMPORARY = (302, 303, 307)

# A source may lead to a login page for a while, and then back.
_PASSED_KEPT = 12
_SIGNED = re.compile(
    r"\?(?=(?:.*&)?[\w.-]*(?:sig(?:nature)?|token|expires?|hmac|jwt)_*=).*", re.IGNORECASE
)


def passed_on(entry: Entry, status: int) -> dict[str, Any]:
    """The details that the target of the entry's redirect must have."""
    details = entry.details
    if SOURCE in details:
        return {}
    if LED_TO not in details:
        if status not in TEMPORARY:
            return {}
        # A page that has answered by itself stays that page.
        if KNOWN in details:
            return {SOURCE: None}
    if (again := for_next_visit(entry)) is None:
        return {}
    known = {KNOWN: details[KNOWN]} if KNOWN in details else {}
    return {SOURCE: {**known, "url": again.url, "zone": again.zone, "details": again.details}}


def was_passed(admitter: Admission, target: Entry) -> bool:
    """Whether the source led here before. Such a redirect is followed, though its URL is seen."""
    return admitter.id_of(Entry(target.url)) in _led_to(target).get("passed", ())


def page_id(entry: Entry) -> str | None:
    """Of the record that the entry's source last gave."""
    return _led_to(entry).get("id")


def is_elsewhere(admitter: Admission, entry: Entry) -> bool:
    """Whether the entry is a source, a step or a new target, and not the page that is known."""
    led_to = _led_to(entry)
    return bool(led_to) and led_to["address"] != _address(admitter, entry.url)


def source_id(admitter: Admission, entry: Entry) -> str | None:
    if entry.details.get(SOURCE) or LED_TO in entry.details:
        source = for_next_visit(entry)
        return admitter.id_of(source) if source else None
    return None


def to_repeat(admitter: Admission, entry: Entry, entry_id: str) -> Entry | None:
    """The next visit's entry, for one that gave the page with that id."""
    again = for_next_visit(entry)
    if again is None or source_id(admitter, entry) is None:
        return again
    details = {key: value for key, value in again.details.items() if key != LED_TO}
    if entry_id != admitter.id_of(again):
        urls = [*entry.details.get("chain", ())[1:], entry.url]
        ids = [admitter.id_of(Entry(url)) for url in urls]
        earlier = [each for each in _led_to(entry).get("passed", ()) if each not in ids]
        details[LED_TO] = {
            "id": entry_id,
            "address": _address(admitter, entry.url),
            "passed": [*earlier[-_PASSED_KEPT:], *ids],
        }
    return replace(again, details=details)


def _led_to(entry: Entry) -> Mapping[str, Any]:
    led_to: Mapping[str, Any] = entry.details.get(LED_TO, {})
    return led_to


def _address(admitter: Admission, url: str) -> str:
    return admitter.id_of(Entry(_SIGNED.sub("", url, count=1)))
