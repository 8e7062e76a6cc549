"""The time at which a seed was submitted, carried before it through the seed key."""

import re

# A control character, with which no seed begins; then the format's version.
_STAMP = re.compile(rb"\x1e1 (\d{1,13}) ")


def stamped(raw: bytes, submitted_at_ms: int) -> bytes:
    return b"\x1e1 %d %s" % (submitted_at_ms, raw)


def unstamped(raw: bytes) -> tuple[bytes, int | None]:
    """The seed, and its time if it has one."""
    stamp = _STAMP.match(raw)
    return (raw[stamp.end() :], int(stamp[1])) if stamp else (raw, None)
