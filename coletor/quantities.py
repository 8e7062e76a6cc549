"""Read numbers, durations and sizes as people type them, for settings and spider arguments."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from coletor.errors import UsageError
from coletor.text import printable

_NUMBER_AND_UNIT = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-zA-Z/]*)\s*", re.ASCII)
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_RATE_UNIT = re.compile(r"([kKmMgG]i?)?(B|bit|bps)?(/s)?")
# Lua and JSON carry larger numbers inexactly.
_LARGEST = 10**12


def wrong_value(name: str, value: object, expected: str) -> UsageError:
    return UsageError(printable(f'{name} must be {expected}, not "{value}"'))


def whole_number(name: str, value: object, least: int = 0) -> int:
    try:
        number = int(str(value))
    except ValueError:
        number = least - 1
    if not least <= number <= _LARGEST:
        raise wrong_value(name, value, f"a whole number of {least} or more")
    return number


def number(name: str, value: object, least: float = 0) -> float:
    try:
        parsed = float(str(value))
    except ValueError:
        parsed = math.nan
    if not least <= parsed <= _LARGEST / 1000:
        raise wrong_value(name, value, f"a number of {least:g} or more")
    return parsed


def duration_seconds(name: str, value: object) -> float:
    match = _NUMBER_AND_UNIT.fullmatch(str(value))
    if not match or match[2].lower() not in _SECONDS_IN:
        raise wrong_value(name, value, "a duration such as 90, 45s, 10m, 2h or 1d")
    return number(name, float(match[1]) * _SECONDS_IN[match[2].lower()])


def moment(name: str, value: str) -> datetime:
    """A duration counts back from now. A date or a time with no zone is local."""
    text = value.strip()
    with suppress(ValueError, OverflowError, OSError, UsageError):
        # A bare number could be a year, a day or seconds.
        if _NUMBER_AND_UNIT.fullmatch(text) and text[-1].isalpha():
            return datetime.now(UTC) - timedelta(seconds=duration_seconds(name, text))
        return datetime.fromisoformat(text).astimezone(UTC)
    raise wrong_value(name, value, "a time such as 2024-01-31, 2024-01-31T18:00-03:00, 6h or 7d")


def bytes_per_second(name: str, value: object) -> float:
    """`Mb/s` is refused: people write it for bits and for bytes."""
    match = _NUMBER_AND_UNIT.fullmatch(str(value))
    unit = _RATE_UNIT.fullmatch(match[2]) if match else None
    if not match or not unit:
        raise wrong_value(name, value, "a rate such as 500kB/s, 5MB/s or 40Mbit/s")
    rate = float(match[1]) * _PREFIXES[(unit[1] or "").lower()]
    return rate / 8 if unit[2] in ("bit", "bps") else rate


def flag(name: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise wrong_value(name, value, "true or false")
    return text in ("1", "true", "yes", "on")


def choice(name: str, value: object, choices: Collection[str]) -> str:
    text = str(value).strip().lower()
    if text not in choices:
        raise wrong_value(name, value, "one of " + ", ".join(choices))
    return text
