"""Text for people to read. Crawled text is made safe to show."""

import re

# C0 and C1 controls, line separators, bidirectional controls and lone surrogates.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Return text that stays on one terminal line and cannot command the terminal."""
    return _UNPRINTABLE.sub(_spell_out, text)


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")


def shortened(text: str, chars: int = 80) -> str:
    return text if len(text) <= chars else text[: chars - 3] + "..."


def _spell_out(match: re.Match[str]) -> str:
    character = match.group()
    return " " if character in "\t\n\r" else character.encode("unicode_escape").decode()
