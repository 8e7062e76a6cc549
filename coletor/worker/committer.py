"""Make finished attempts durable in groups, and only then ack them."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from coletor.store.location import Store
from coletor.store.model import StoreError, Visit
from coletor.worker.attempt import Attempt
from coletor.worker.channel import Channel
from coletor.worker.options import Options

logger = logging.getLogger(__name__)

_GATHER_SECONDS = 0.03
_RETRY_SECONDS = 0.5
# Without an answer from Redis a body is stored again, which is only a waste.
_LOOKUP_SECONDS = 2
# Past these the worker stops leasing until the store has caught up.
_MAX_WAITING = 1000
_MAX_WAITING_BYTES = 32 * 2**20


class Committer:
    def __init__(self, store: Store, channel: Channel, options: Options) -> None:
        self._writer = store.writer(channel.session)
        self._channel, self._options = channel, options
        self._thread = ThreadPoolExecutor(1, "coletor-store")
        self._wake = asyncio.Event()
        self._closing = self._failing = False
        self._waiting_bytes = 0
        self.waiting: list[Attempt] = []

    @property
    def is_behind(self) -> bool:
        return (
            self._failing
            or len(self.waiting) > _MAX_WAITING
            or self._waiting_bytes > _MAX_WAITING_BYTES
        )

    def add(self, attempt: Attempt) -> None:
        self.waiting.append(attempt)
        self._waiting_bytes += _bytes_held(attempt)
        self._wake.set()

    def close(self) -> None:
        """Make `run` return once nothing waits."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        """Raises StoreError when the store stays unusable. `waiting` is then not durable."""
        try:
            while self.waiting or not self._closing:
                if not self.waiting:
                    self._wake.clear()
                    await self._wake.wait()
                    continue
                await asyncio.sleep(_GATHER_SECONDS)
                await self._commit(list(self.waiting))
        finally:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._writer.close)
            self._thread.shutdown(wait=False)

    async def _commit(self, attempts: Sequence[Attempt]) -> None:
        visits = [attempt.visit() for attempt in attempts]
        new_bodies = await self._write(visits, await self._known_bodies(visits))
        del self.waiting[: len(attempts)]
        self._waiting_bytes -= sum(map(_bytes_held, attempts))
        for attempt, visit in zip(attempts, visits, strict=True):
            attempt.close()
            ack = {
                "token": attempt.lease.token,
                "outcome": visit.outcome,
                "page": attempt.is_page,
                "records": bool(visit.records),
                # A redirect's target takes over its place in the host's budget.
                "refund": not attempt.is_page and visit.outcome != "redirected",
            }
            self._channel.send("ack", ack)
        if new_bodies and (window := self._options.duplicate_window):
            self._channel.send("remember_bodies", {"bodies": new_bodies, "window": window})

    async def _known_bodies(self, visits: Sequence[Visit]) -> Mapping[str, str]:
        digests = [
            visit.capture.sha256
            for visit in visits
            if visit.keep_body and visit.capture and visit.capture.sha256
        ]
        # With a store on each node, the original of a body may be on another.
        if not digests or not self._options.duplicate_window or self._options.store_per_node:
            return {}
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return dict(await self._channel.call("find_bodies", {"digests": digests}))
        except TimeoutError:
            return {}

    async def _write(self, visits: Sequence[Visit], known: Mapping[str, str]) -> dict[str, str]:
        loop = asyncio.get_running_loop()
        give_up_at = time.monotonic() + self._options.store_patience_seconds
        while True:
            try:
                bodies = await loop.run_in_executor(
                    self._thread, self._writer.commit, visits, known
                )
            except StoreError as error:
                if self._closing or time.monotonic() > give_up_at:
                    raise
                if not self._failing:
                    logger.warning("Waiting for the store; nothing is lost (%s)", error)
                self._failing = True
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self._failing:
                    logger.warning("The store works again.")
                self._failing = False
                return bodies


def _bytes_held(attempt: Attempt) -> int:
    if attempt.spool:
        # A small file still holds a descriptor.
        return max(attempt.spool.size, _MAX_WAITING_BYTES // 128)
    body = attempt.capture.body if attempt.capture else b""
    return len(body) if isinstance(body, bytes) else 0
