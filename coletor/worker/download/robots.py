"""robots.txt as RFC 9309 has it, with one copy for the cluster."""

import math
import time
import zlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from scrapy import Request
from scrapy.http import Response

from coletor.extract.robots import MAX_ROBOTS_BYTES, RobotsRules, robots_text
from coletor.urls.normalize import host_of, origin_of
from coletor.urls.zones import Zone
from coletor.worker.download import errors
from coletor.worker.download.signals import status_text
from coletor.worker.download.transfer import Transfer
from coletor.worker.download.turn import Turn, Turns, crawl_delay_ms
from coletor.worker.reasons import reason_for
from coletor.worker.scrapy_parts import redirects

Send = Callable[[Request, Transfer], Awaitable[Response]]

# RFC 9309 asks for at least five.
_MAX_REDIRECTS = 10
_WAIT_FOR_FETCHER_MS = 100
# The local cache holds this much text; a parsed file takes some twenty times its size.
_CACHED_CHARS = 2 * 2**20
_CHARS_FOR_AN_ORIGIN = 100
_COPIED_HEADERS = (b"User-Agent", b"From", b"Proxy-Authorization")


class Robots:
    def __init__(self, turns: Turns, send: Send) -> None:
        self._turns, self._send = turns, send
        self._channel, self._options = turns.channel, turns.options
        # origin -> rules, monotonic expiry, weight
        self._cache: OrderedDict[str, tuple[RobotsRules, float, int]] = OrderedDict()
        self._cached_chars = 0

    def known_rules(self, url: str) -> RobotsRules | None:
        """The rules last used for the URL's origin, even if they have expired since."""
        cached = self._cache.get(origin_of(url))
        return cached[0] if cached else None

    async def clear(self, request: Request, turn: Turn, limit: Zone) -> None:
        """Returns if the request may be sent in this turn. The turn may be spent on robots.txt."""
        rules = await self._rules(request, turn, limit)
        turn.note_crawl_delay(rules.crawl_delay_seconds)
        if not rules.allows(request.url):
            raise errors.Forbidden("robots.txt forbids it")
        if crawl_delay_ms(rules.crawl_delay_seconds) > turn.gate_pass.delay_ms:
            raise errors.Postponed
        turn.note_origin(origin_of(request.url))

    async def _rules(self, request: Request, turn: Turn, limit: Zone) -> RobotsRules:
        origin = origin_of(request.url)
        if (cached := self._cache.get(origin)) and cached[1] > time.monotonic():
            self._cache.move_to_end(origin)
            return cached[0]
        job: dict[str, Any] = {"origin": origin, "token": turn.gate_pass.token}
        outcome = job
        try:
            reply = await self._channel.call("robots", job)
            if "text" in reply:
                return self._remember(origin, reply["text"], reply["lifetime"] / 1000)
            if not reply["fetch"]:
                turn.release(pause=_WAIT_FOR_FETCHER_MS)
                raise errors.Postponed
            text = await self._fetch(f"{origin}/robots.txt", request, turn, limit)
            seconds = self._options.robots_seconds
            # The request that the copy was fetched for must still find it after its delay.
            rules = RobotsRules(text, self._options.robots_agent)
            seconds += max(rules.crawl_delay_seconds, turn.gate_pass.delay_ms / 1000)
            outcome = {**job, "text": text, "lifetime": crawl_delay_ms(seconds)}
            turn.note_crawl_delay(rules.crawl_delay_seconds)
            raise errors.Postponed
        finally:
            self._channel.send("share_robots", outcome)

    def _remember(self, origin: str, text: str, seconds: float) -> RobotsRules:
        rules = RobotsRules(text, self._options.robots_agent)
        weight = len(text) + _CHARS_FOR_AN_ORIGIN
        self._cached_chars += weight - self._cache.pop(origin, (None, math.inf, 0))[2]
        self._cache[origin] = (rules, time.monotonic() + seconds, weight)
        while self._cached_chars > _CACHED_CHARS:
            self._cached_chars -= self._cache.popitem(last=False)[1][2]
        return rules

    async def _fetch(self, url: str, request: Request, turn: Turn, limit: Zone) -> str:
        transfer = Transfer(turn, limit, keep_bytes=MAX_ROBOTS_BYTES)
        response = await self._get(url, request, transfer)
        for _ in range(_MAX_REDIRECTS):
            target = response.status in redirects.STATUSES and redirects.location_of(response)
            if not target:
                break
            turn.release()
            transfer = Transfer(
                await self._turns.wait_for(host_of(target)), transfer.zone, MAX_ROBOTS_BYTES
            )
            try:
                async with transfer.turn.revocable():
                    response = await self._get(target, request, transfer)
            except errors.Blocked:
                return ""
            finally:
                transfer.turn.release()
        # Any 4xx, and a chain of redirects with no end, mean that there are no rules.
        return robots_text(_inflated(response.body)) if 200 <= response.status < 300 else ""

    async def _get(self, url: str, request: Request, transfer: Transfer) -> Response:
        headers = {
            name: request.headers[name] for name in _COPIED_HEADERS if name in request.headers
        }
        meta = {"verbatim_url": True, "proxy": request.meta.get("proxy")}
        turn = transfer.turn
        try:
            response = await self._send(Request(url, headers=headers, meta=meta), transfer)
            if response.status >= 500 or response.status == 429:
                raise errors.Broken(status_text(response.status))
        except (errors.Blocked, errors.Hopeless, errors.Postponed):
            raise
        except Exception as error:
            raise _failure(error, origin_of(request.url), turn) from None
        if response.status in redirects.STATUSES:
            turn.note_no_verdict()
        return response


def _failure(error: Exception, origin: str, turn: Turn) -> Exception:
    """What a robots.txt that cannot be read means for the entry, and for its host."""
    reason = f"robots.txt cannot be read: {reason_for(error)}"
    if turn.gate_pass.working_origin not in (None, origin):
        # A broken `www.` or port 80 must not cost the entries of the origin that works.
        turn.note_no_verdict()
        return errors.Broken(reason)
    if isinstance(error, errors.Unreachable):
        return error
    # The host rests, and its entries wait for as long as its patience lasts.
    turn.note_trouble(reason)
    return errors.Postponed(keep_place=False)


def _inflated(body: bytes) -> bytes:
    """Some servers compress even when they were not asked to."""
    if body.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, MAX_ROBOTS_BYTES)
    return body
