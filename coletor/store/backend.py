"""What the store needs from the place that holds it. Every failure is an OSError."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, Protocol


class Log(Protocol):
    """A WARC or journal file that one writer appends to."""

    name: str
    size: int

    @property
    def full(self) -> bool:
        """Whether the next commit needs a new file."""

    def append(self, data: bytes) -> None: ...

    def sync(self) -> None:
        """Make all that was appended durable."""

    def settle(self) -> None:
        """Note that what was synced is there to stay. Never raises."""

    def close(self) -> bool:
        """Drop what is not settled, and return whether that worked. Never raises."""


class Backend(Protocol):
    """One crawl's files, named relative to the crawl with / between the parts."""

    path: str

    def create(self, name: str, content: bytes) -> None:
        """Prove that the place is writable, and write this file unless it is there."""

    def put(self, name: str, content: bytes | Path) -> None:
        """Write a whole file durably, unless it is there."""

    def start_log(self, name: str) -> Log: ...

    def open(self, name: str, offset: int = 0) -> BinaryIO: ...

    def names(self, folder: str) -> list[str]:
        """Every file under a folder, sorted."""

    def remove(self, names: Iterable[str]) -> None: ...

    def repair(self) -> None:
        """Clear up after writers that died."""
