"""All the text of a page, menus included, in time linear in its size. No tree is built."""

import html
import re

from coletor.extract.encoding import decode
from coletor.extract.html import is_html

_PLAIN_TYPES = ("text/plain", "text/csv", "text/markdown", "text/tab-separated-values")
_BLOCKS = (
    "address|article|aside|blockquote|br|dd|div|dl|dt|figcaption|footer|form|h[1-6]|header|hr"
    "|li|main|nav|ol|option|p|pre|section|table|tr|ul"
)
_INLINE = "a|abbr|b|em|font|i|mark|small|span|strong|sub|sup|u|wbr"
_REST_OF_TAG = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+>?"""
_MARKUP = re.compile(
    r"<(?:!--(?:-?>|.*?(?:-->|\Z))"
    rf"|(script|style|title|template|noscript)(?=[\s/>]){_REST_OF_TAG}"
    r"(?:(?<=/>)|.*?(?:</\1[^>]*+>?|\Z))"
    rf"|/?(?:(?P<block>{_BLOCKS})(?=[\s/>])|(?P<inline>{_INLINE})(?=[\s/>])|[a-z!?]){_REST_OF_TAG})",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
# Python refuses to read a number of thousands of digits.
_LONG_REFERENCE = re.compile(r"&#\d{9,};?")
_LINE_END = "\0"


def may_have_text(content_type: str) -> bool:
    """False for the types whose bodies need not even be read."""
    return _is_plain(content_type) or is_html(b"<html>", content_type)


def page_text(body: bytes, content_type: str) -> str | None:
    """One line a paragraph. None unless the body is HTML or plain text."""
    if _is_plain(content_type):
        return decode(body, content_type)[0]
    if not is_html(body, content_type):
        return None
    markup = decode(body, content_type)[0].replace(_LINE_END, "").replace("</a><a", "</a> <a")
    text = html.unescape(_LONG_REFERENCE.sub("\ufffd", _MARKUP.sub(_gap, markup)))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split(_LINE_END))))


def _is_plain(content_type: str) -> bool:
    return content_type.partition(";")[0].strip().lower() in _PLAIN_TYPES


def _gap(tag: re.Match[str]) -> str:
    return _LINE_END if tag.lastgroup == "block" else "" if tag.lastgroup == "inline" else " "
