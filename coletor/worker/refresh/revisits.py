"""Compare what a visit found with what was known of its page, and note it for the journal."""

from typing import Any

from scrapy import Request

from coletor.refresh import pages
from coletor.refresh.pages import KNOWN, Known
from coletor.worker.admission import EACH_RUN, INDEX, Admission
from coletor.worker.attempt import Attempt
from coletor.worker.refresh import detours

_MOVED_FOR_GOOD = (301, 308)
_GONE = (404, 410)


def prepare(admitter: Admission, attempt: Attempt, request: Request) -> None:
    entry, known = attempt.entry, Known.of(attempt.entry)
    if known is None or detours.is_elsewhere(admitter, entry):
        return
    attempt.entry_id = detours.page_id(entry) or attempt.entry_id
    # What a browser shows can change while the server's HTML does not.
    if not admitter.arguments.render:
        request.headers.update(known.conditions())


def conclude(admitter: Admission, attempt: Attempt) -> None:
    """Called once, for an attempt that is about to be committed."""
    if attempt.failure or not (attempt.is_revisit or attempt.is_page):
        return
    _compare(admitter, attempt)
    is_new_version = "page" in attempt.notes and not attempt.is_check
    if source := detours.source_id(admitter, attempt.entry):
        attempt.notes["source"] = source
        if not is_new_version:
            attempt.entry_id = detours.page_id(attempt.entry) or attempt.entry_id
    # An unchanged page may have been reached by another way.
    if is_new_version or (source and "page" in attempt.notes):
        entry = detours.to_repeat(admitter, attempt.entry, attempt.entry_id)
        if entry and (form := pages.journal_form(entry)):
            attempt.notes["entry"] = form if source is None else {**form, "url": entry.url}


def _compare(admitter: Admission, attempt: Attempt) -> None:
    known, capture = Known.of(attempt.entry), attempt.capture
    if known and capture and attempt.is_unchanged:
        # A 304 may leave out the validators that still hold.
        stale = () if attempt.status == 304 else ("etag", "modified")
        kept = {key: value for key, value in known.page.items() if key not in stale}
        _note_unchanged(attempt, kept | pages.validators(capture))
    elif capture and attempt.is_page:
        page = _page(attempt) | pages.validators(capture)
        if known and pages.version_of(page) == pages.version_of(known.page):
            _note_unchanged(attempt, page)
            return
        attempt.notes["page"] = page
        if known:
            attempt.notes["change"] = "changed"
    elif known and _is_missing(admitter, attempt):
        if known.page:
            attempt.notes["change"] = "vanished"
    else:
        attempt.is_check = True


def _page(attempt: Attempt) -> dict[str, Any]:
    assert attempt.capture
    page: dict[str, Any] = {"digest": attempt.capture.sha256}
    details = attempt.entry.details
    if gist := pages.gist_of(attempt.records):
        page["gist"] = gist
    elif attempt.spool is None and (
        attempt.outcome == "listing" or INDEX in details or details.get("visit") == EACH_RUN
    ):
        page["hub"] = True
    return page


def _note_unchanged(attempt: Attempt, page: dict[str, Any]) -> None:
    attempt.notes["page"], attempt.is_check = page, True
    attempt.records, attempt.files = [], {}
    attempt.end_as("unchanged")


def _is_missing(admitter: Admission, attempt: Attempt) -> bool:
    """Any other refusal, and a temporary redirect, may pass."""
    if attempt.capture is None:
        return False
    if detours.page_id(attempt.entry):
        # Its source's redirects are followed, and a new target's absence says nothing of it.
        is_source = KNOWN in attempt.entry.details
        return attempt.status in _GONE and (
            is_source or not detours.is_elsewhere(admitter, attempt.entry)
        )
    is_moved = attempt.outcome == "redirected" and attempt.capture.status in _MOVED_FOR_GOOD
    return is_moved or attempt.status in _GONE
