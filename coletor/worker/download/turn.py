"""A turn at a host's gate, from the pass to its release."""

import asyncio
import logging
import math
import random
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from scrapy.http import Headers

from coletor.frontier.model import Pass
from coletor.worker.channel import Channel
from coletor.worker.download.errors import Broken, Hopeless, NoAnswer, Postponed, Unreachable
from coletor.worker.download.signals import is_overloaded, retry_after_seconds, status_text
from coletor.worker.reasons import reason_for
from coletor.worker.start.options import Options

logger = logging.getLogger(__name__)

_TROUBLED_HOSTS_LOGGED = 20
_MAX_PASS_POLL_SECONDS = 1
_MIN_PASS_POLL_SECONDS = 0.02


class Turn:
    def __init__(self, gate_pass: Pass, turns: "Turns") -> None:
        self.gate_pass, self._turns = gate_pass, turns
        self._report: dict[str, Any] = {}
        self._sent_at: float | None = None
        self._ended_at: float | None = None
        self._scope: asyncio.Timeout | None = None
        self._revoked = False

    @asynccontextmanager
    async def revocable(self) -> AsyncIterator[None]:
        """Raises Postponed if the turn is revoked before the block ends."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError:
            if self._revoked:
                raise Postponed from None
            raise
        finally:
            self._scope = None

    def revoke(self) -> None:
        if self._scope and not self._revoked:
            self._scope.reschedule(0)
        self._revoked = True

    def check(self) -> None:
        """Call this just before sending: the process may have been frozen since the lease."""
        if self._revoked or not self._turns.channel.is_trusted:
            raise Postponed

    def note_sending(self) -> None:
        self.check()
        self._sent_at = time.monotonic()

    def note_unsent(self) -> None:
        self._sent_at = None

    def note_answer(self, status: int, headers: Headers, *, body_follows: bool = False) -> None:
        if self._ended_at is not None or self._sent_at is None:
            return
        self._ended_at = time.monotonic()
        self._report["latency"] = round((self._ended_at - self._sent_at) * 1000)
        self._note_overload(status, headers)
        # Only here can the next request begin while this body is still coming.
        if body_follows and self.gate_pass.delay_ms and self.gate_pass.concurrency > 1:
            self._send({"downloading": True})

    def note_document(self, status: int, headers: Headers) -> None:
        """A browser's page may get several answers in one turn."""
        self.note_answer(status, headers)
        self._note_overload(status, headers)

    def note_page_closed(self) -> None:
        """A browser's page may send until it is closed, so the delay counts from then."""
        self._ended_at = time.monotonic()

    def note_error(self, error: Exception) -> None:
        if isinstance(error, Unreachable | NoAnswer | Broken):
            self.note_trouble(reason_for(error))
            self._report["unreachable"] = isinstance(error, Unreachable)

    def note_trouble(self, reason: str) -> None:
        self._report["trouble"] = reason

    def note_origin(self, origin: str) -> None:
        """The request is for a page there. It counts if it is answered."""
        if origin != self.gate_pass.working_origin:
            self._report["origin"] = origin

    def note_no_verdict(self) -> None:
        """What happened shows neither that the host works nor that it fails."""
        if "retry_after" not in self._report:
            self._report.pop("latency", None)
            self._report.pop("trouble", None)

    def note_crawl_delay(self, seconds: float) -> None:
        self._report["crawl_delay"] = crawl_delay_ms(seconds)

    def release(self, **requests: Any) -> None:
        """Does nothing the second time. `requests` are further fields of release.lua's report."""
        if self in self._turns.held:
            self._turns.held.remove(self)
            self._send(requests)

    def _note_overload(self, status: int, headers: Headers) -> None:
        if is_overloaded(status):
            self.note_trouble(status_text(status))
            if (seconds := retry_after_seconds(headers)) is not None:
                self.note_trouble(f"{status_text(status)} with Retry-After: {seconds:.0f}")
                self._report["retry_after"] = math.ceil(seconds * 1000)

    def _send(self, extra: dict[str, Any]) -> None:
        options, gate_pass = self._turns.options, self.gate_pass
        report = {"token": gate_pass.token, "host": gate_pass.host, **self._report, **extra}
        if gate_pass.group:
            report["group"] = gate_pass.group
        if "trouble" in report:
            report["politeness"] = options.politeness.for_resting()
            if not report.get("unreachable"):
                self._turns.log_trouble(gate_pass.host, report["trouble"])
        if self._sent_at is not None:
            now = time.monotonic()
            report["ago"] = int((now - (self._ended_at or now)) * 1000)
            if options.jitter:
                report["jitter"] = random.uniform(0, options.jitter)
        self._turns.channel.send("release", report)


class Turns:
    """Every turn that this worker holds."""

    def __init__(self, channel: Channel, options: Options) -> None:
        self.channel, self.options = channel, options
        self.held: set[Turn] = set()
        self.closed = False
        self._troubled_hosts: set[str] = set()
        self._waiting: set[asyncio.Timeout] = set()

    def take(self, gate_pass: Pass) -> Turn:
        turn = Turn(gate_pass, self)
        self.held.add(turn)
        return turn

    async def wait_for(self, host: str, crawl_delay_seconds: float = 0) -> Turn:
        """A turn for a request that has no entry. Raises Postponed if turns are revoked."""
        request = {
            "host": host,
            "contender": secrets.token_hex(8),
            "crawl_delay": crawl_delay_ms(crawl_delay_seconds),
            "politeness": self.options.politeness.for_leasing(),
        }
        try:
            async with asyncio.timeout(None) as scope:
                self._waiting.add(scope)
                return await self._ask_until_passed(request)
        except TimeoutError:
            raise Postponed from None
        finally:
            self._waiting.discard(scope)

    def log_trouble(self, host: str, reason: str) -> None:
        """Without a word, a crawl whose only host is resting looks as if it hung."""
        if host not in self._troubled_hosts and len(self._troubled_hosts) < _TROUBLED_HOSTS_LOGGED:
            self._troubled_hosts.add(host)
            patience = self.options.politeness.patience_ms / 1000
            logger.warning("Slowing down for %s, for up to %g s: %s", host, patience, reason)

    def close(self) -> None:
        self.closed = True
        self.revoke_all()

    def revoke_all(self) -> None:
        for turn in self.held:
            turn.revoke()
        while self._waiting:
            self._waiting.pop().reschedule(0)

    async def _ask_until_passed(self, request: dict[str, Any]) -> Turn:
        while True:
            reply = await self.channel.call("pass", request, undo=self._release_unused)
            if "token" in reply:
                return self.take(Pass.from_reply(reply))
            if "given_up" in reply:
                raise Hopeless(reply["given_up"])
            wait = min(reply["wait"] / 1000, _MAX_PASS_POLL_SECONDS)
            await asyncio.sleep(max(wait, _MIN_PASS_POLL_SECONDS))

    def _release_unused(self, reply: Any) -> None:
        if "token" in reply:
            self.take(Pass.from_reply(reply)).release()


def crawl_delay_ms(seconds: float) -> int:
    # A year is as good as for ever, and keeps the gate's arithmetic exact.
    return math.ceil(min(seconds, 365 * 86400) * 1000)
