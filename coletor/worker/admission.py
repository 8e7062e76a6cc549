"""Turn links, requests, redirects and seeds into the frontier's candidates."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from coletor.frontier.model import MAX_LINK_BAND, Candidate, Entry, admission
from coletor.urls.identity import fingerprint
from coletor.urls.normalize import host_of, normalize
from coletor.urls.scope import scope_keys, seed_roots
from coletor.urls.traps import trap_in
from coletor.worker.arguments import Arguments
from coletor.worker.channel import Channel

# An entry's `visit` detail. Without one, a URL is fetched once in the life of the crawl.
EACH_RUN = "run"
ALWAYS = "always"

CANDIDATES_IN_AN_OPERATION = 500
_LINKS_IN_A_GENERATION = 100_000


def link_band(priority: int) -> int:
    return max(-MAX_LINK_BAND, min(int(priority), MAX_LINK_BAND))


class Admission:
    def __init__(
        self, channel: Channel, aliases: frozenset[str], arguments: Arguments, run: int
    ) -> None:
        self.arguments, self.run = arguments, run
        self._channel, self._aliases = channel, aliases
        # Hashes of the links that need not be offered again, in two generations.
        self._recent: set[int] = set()
        self._older: set[int] = set()
        self._refused: Counter[str] = Counter()

    def forget_links(self) -> None:
        self._recent, self._older = set(), set()

    def fingerprint_of(self, entry: Entry) -> int:
        """A `key` detail says what the entry is, in place of its request."""
        details = entry.details
        if "key" in details:
            return fingerprint_of_key(details["key"])
        if "method" not in details and "body" not in details:
            return fingerprint(entry.url, self._aliases)
        body = details.get("body", "").encode("latin-1")
        return fingerprint(entry.url, self._aliases, details.get("method", "GET"), body)

    def id_of(self, entry: Entry) -> str:
        return f"{self.fingerprint_of(entry) % 2**64:016x}"

    def count_refused(self, reason: str, amount: int = 1) -> None:
        if amount:
            self._refused[reason] += amount

    def flush_counts(self) -> None:
        if self._refused:
            self._channel.send("count_refused", dict(self._refused))
            self._refused.clear()

    def offer_links(
        self, urls: Iterable[str], base: str, model: Entry, priority: int, *, scoped: bool = True
    ) -> None:
        """Offer links that differ from `model` only by their URL."""
        if self._is_too_deep(model):
            self.count_refused("max_depth", sum(1 for _ in urls))
            return
        # Most links of a page were on earlier pages too, and cost only this look-up.
        salt = hash((model.details.get("visit"), scoped))
        recent, older = self._recent, self._older
        fresh = [link for link in urls if hash(link) ^ salt not in recent]
        band, candidates, marks = link_band(priority), [], []
        for link in fresh:
            url = normalize(link) or normalize(link, base)
            if url is None or not url.startswith(("http:", "https:")):
                continue
            mark = hash(url) ^ salt
            known = mark in recent or mark in older
            recent.add(mark)
            if not known and not self.refusal(url):
                entry = Entry(url, model.depth, model.parent, model.zone, model.details)
                candidates.append(self.candidate(entry, band, scoped=scoped))
                marks.append(mark)
        for first in range(0, len(candidates), CANDIDATES_IN_AN_OPERATION):
            part = slice(first, first + CANDIDATES_IN_AN_OPERATION)
            on_result = partial(self._offer_again_later, marks[part])
            self._channel.send("admit", admission(candidates[part]), on_result)
        if len(recent) > _LINKS_IN_A_GENERATION:
            self._recent, self._older = set(), recent

    def offer(self, entry: Entry, priority: int) -> bool:
        """Offer one entry. False means that it was refused here."""
        if self._is_too_deep(entry):
            self.count_refused("max_depth")
            return False
        if self.refusal(entry.url):
            return False
        self._channel.send("admit", admission([self.candidate(entry, link_band(priority))]))
        return True

    def extend_scope(self, url: str) -> None:
        self._channel.send("admit", admission(roots=self.roots_of([url])))

    def roots_of(self, urls: Iterable[str]) -> list[str]:
        return list({root for url in urls for root in seed_roots(url, self.arguments.scope)})

    def refusal(self, url: str) -> str | None:
        """Why the URL is not to be fetched, if it is not. The reason is counted."""
        reason = self.filtered(url) or trap_in(url)
        if reason:
            self.count_refused(reason)
        return reason

    def filtered(self, url: str) -> str | None:
        allow, deny = self.arguments.allow, self.arguments.deny
        if deny and deny.search(url):
            return "deny"
        return "allow" if allow and not allow.search(url) else None

    def candidate(
        self, entry: Entry, band: int, *, scoped: bool = True, metered: bool = True
    ) -> Candidate:
        host, seen = host_of(entry.url), str(self.fingerprint_of(entry))
        visit = entry.details.get("visit")
        guard = "" if visit == ALWAYS else self._in_this_run(seen) if visit == EACH_RUN else seen
        keys = scope_keys(entry.url, self.arguments.scope) if scoped else ()
        if not scoped and not entry.details.get("seed"):
            entry = replace(entry, details={**entry.details, "unscoped": True})
        return (host, band, entry.payload(host), seen, guard, keys, metered)

    def _in_this_run(self, seen: str) -> str:
        return str(_hashed(f"{self.run} {seen}"))

    def _is_too_deep(self, entry: Entry) -> bool:
        return self.arguments.max_depth is not None and entry.depth > self.arguments.max_depth

    def _offer_again_later(
        self, marks: Sequence[int], over_budget: Sequence[int] | Mapping[str, Any]
    ) -> None:
        for place in over_budget:
            self._recent.discard(marks[int(place)])
            self._older.discard(marks[int(place)])


def fingerprint_of_key(key: str) -> int:
    return _hashed(key)


def _hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
