"""Compare text without regard to case and accents."""

import re
import unicodedata

# Combining accents, the soft hyphen and the zero-width space.
_MARKS = re.compile("[\u0300-\u036f\xad\u200b]+")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def words_of(text: str) -> list[str]:
    """The folded words of a text."""
    return re.findall(r"\w+", fold(text))


def one_line(text: str) -> str:
    return " ".join(text.split())
