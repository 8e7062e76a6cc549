"""Find the tags of a page that can lead elsewhere, in time linear in its size.

No tree is built. HTML's tree construction is quadratic in nesting and in unclosed formatting tags
(13 kB can make a million elements), and a link needs none of it. One pattern skips text, comments
and scripts, and reads the ordinary links; lexbor reads the other tags, as a flat list.
"""

import html
import re
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

MAX_TAGS = 100_000
MAX_TITLE_CHARS = 2000
MAX_ANCHOR_CHARS = 300

_MAX_ANCHOR_MARKUP_CHARS = 3000
_TAGS_A_BATCH = 2000
_LONG_TAG_CHARS = 2000
_MAX_KEPT_ATTRIBUTES = 32

_SPACE = r"[\t\n\f\r ]"
_NAME_END = r"(?=[\t\n\f\r />])"
_ATTRIBUTE = (
    r"[\t\n\f\r /]*+([^\t\n\f\r />][^\t\n\f\r />=]*+)"
    rf"""(?:{_SPACE}*+={_SPACE}*+(?:"[^"]*+"?+|'[^']*+'?+|[^\t\n\f\r >]*+))?+"""
)
_ATTRIBUTES = rf"""(?: [a-z-]++="[^"]*+"|{_ATTRIBUTE.replace("([", "(?:[", 1)})*+[\t\n\f\r /]*+"""
_RAW_TEXT = ("script", "style", "textarea", "xmp", "noembed", "noframes")
_WANTED = "a|area|base|embed|frame|iframe|link|meta|object|title|template|/template|plaintext"


def _text_until(name: str) -> str:
    return rf"[^<]*+(?:<(?!/(?i:{name}){_NAME_END})[^<]*+)*+"


_UNREAD = (
    # A self-closed one is taken as empty, as it is in SVG and XHTML.
    *(rf"(?i:{name}){_NAME_END}{_ATTRIBUTES}(?:(?<=/)>|{_text_until(name)})" for name in _RAW_TEXT),
    r"!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+)",
    r"(?:[!?]|/(?![a-zA-Z]))[^>]*+",
)
_ANY_TAG = re.compile(
    rf"<(?:{'|'.join(_UNREAD)}|(/?+[a-zA-Z][^\t\n\f\r />]*+)({_ATTRIBUTES}))", re.ASCII
)
_SKIPPED = "|".join(
    (
        r"(?:/(?:a|div|li|p|span)|li|p)>",  # the commonest tags, at the least cost
        rf"(?!(?i:{_WANTED}|{'|'.join(_RAW_TEXT)}){_NAME_END})"
        rf"/?+[a-zA-Z][^\t\n\f\r />]*+{_ATTRIBUTES}>?+",
        *_UNREAD,
        r"(?![a-zA-Z/])",
    )
)
_HARMLESS = r"""(?: (?!href=|rel=)[a-z-]++="[^"]*+")*+"""
_NEXT_TAG = re.compile(
    rf"[^<]*+(?:<(?:{_SKIPPED})[^<]*+)*+"
    rf"""(?:<a{_HARMLESS} href="([^"&\0]*+(?:&amp;[^"&\0]*+)*+)"{_HARMLESS}>"""
    rf"|<(?i:(title|iframe)){_NAME_END}({_ATTRIBUTES})"
    r"(?:(?<=/)>|>([^<]*+(?:<(?!/(?i:\2)[\t\n\f\r />])[^<]*+)*+))"
    rf"|<(?i:({_WANTED})){_NAME_END}({_ATTRIBUTES})>"
    r"|(?s:.*))",
    re.ASCII,
)
_EACH_ATTRIBUTE = re.compile(_ATTRIBUTE)
_READ_ATTRIBUTES = frozenset(
    {"href", "src", "data", "rel", "type", "name", "content", "http-equiv"}
)
_ANCHOR_END = re.compile(r"</?[aA][\s>]")
_NOT_TEXT = re.compile(r"<(script|style)\b.*?(?:</\1|\Z)[^>]*+>?|<[a-z/!][^>]*+>?", re.I | re.S)
_INLINE = re.compile(r"</?(?:b|i|u|em|strong|mark|sub|sup|wbr)[\s>]", re.IGNORECASE)
_ALT = re.compile(r"""\salt=(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)
# Python refuses to convert a number of over 4,300 digits.
_LONG_REFERENCE = re.compile(r"&#\d{20,};?")


class Tag(NamedTuple):
    name: str
    attributes: dict[str, str | None]


@dataclass(frozen=True, slots=True)
class Markup:
    """In `tags`, a text stands for an `<a>` with that href and no rel."""

    title: str | None
    tags: list[str | Tag]
    ends: list[int]  # where in the page each of `tags` ends
    links_over_limit: int


def scan(text: str) -> Markup:
    title = None
    tags: list[str | Tag] = []
    ends: list[int] = []
    unread: list[tuple[Tag, str]] = []
    templates = over_limit = 0
    for found in _NEXT_TAG.finditer(text):
        href = found[1]
        if href is not None:
            if templates:
                continue
            if len(tags) < MAX_TAGS:
                tags.append(href.replace("&amp;", "&") if "&" in href else href)
                ends.append(found.end())
            else:
                over_limit += 1
            continue
        name = (found[2] or found[5] or "").lower()
        if name in ("", "plaintext"):
            break
        if name in ("template", "/template"):
            templates = templates + 1 if name == "template" else max(0, templates - 1)
        elif templates:
            continue
        elif name == "title":
            if title is None and not _is_in_svg(text, found.start(2)):
                title = _plain(found[4] or "", MAX_TITLE_CHARS)
        elif len(tags) < MAX_TAGS:
            tag = Tag(name, {})
            tags.append(tag)
            ends.append(found.end())
            unread.append((tag, found[3] or found[6] or ""))
        elif name in ("a", "area", "frame", "iframe"):
            over_limit += 1
    _read_attributes(unread)
    return Markup(title or None, tags, ends, over_limit)


def tags_with(text: str, wanted: re.Pattern[str]) -> list[Tag]:
    """The start tags, of any name, whose attributes as written have a match for `wanted`."""
    unread: list[tuple[Tag, str]] = []
    templates = 0
    for found in _ANY_TAG.finditer(text) if wanted.search(text) else ():
        name = (found[1] or "/").lower()
        if name == "plaintext" or len(unread) == MAX_TAGS:
            break
        if name in ("template", "/template"):
            templates = templates + 1 if name == "template" else max(0, templates - 1)
        elif not templates and name[0] != "/" and wanted.search(found[2]):
            unread.append((Tag(name, {}), found[2]))
    _read_attributes(unread)
    return [tag for tag, _ in unread]


def anchor_text(text: str, start: int) -> str:
    """The words of the `<a>` whose start tag ends at `start`, with its images' alt."""
    end = _ANCHOR_END.search(text, start, start + _MAX_ANCHOR_MARKUP_CHARS)
    inner = text[start : end.start() if end else start + _MAX_ANCHOR_MARKUP_CHARS]
    return _plain(_NOT_TEXT.sub(_tag_as_text, inner) if "<" in inner else inner, MAX_ANCHOR_CHARS)


def _tag_as_text(tag: re.Match[str]) -> str:
    if alt := _ALT.search(tag[0]):
        return f" {alt[1] or alt[2] or ''} "
    return "" if _INLINE.match(tag[0]) else " "


def _plain(source: str, max_chars: int) -> str:
    source = source.lstrip()[: 10 * max_chars].replace("\0", "\ufffd")
    if "&" in source:
        source = html.unescape(_LONG_REFERENCE.sub("\ufffd", source))
    return " ".join(source.split())[:max_chars]


def _is_in_svg(text: str, position: int) -> bool:
    start = max(0, position - 4096)
    return text.rfind("<svg", start, position) > text.rfind("</svg", start, position)


def _read_attributes(unread: list[tuple[Tag, str]]) -> None:
    for start in range(0, len(unread), _TAGS_A_BATCH):
        _read_batch(unread[start : start + _TAGS_A_BATCH])


def _read_batch(unread: list[tuple[Tag, str]]) -> None:
    # <wbr> has no content and no rule of its own, so each tag becomes one childless element.
    flat = "".join(
        f"<wbr{source if len(source) < _LONG_TAG_CHARS else _only_read(source)}>"
        for _, source in unread
    )
    body = LexborHTMLParser(flat).body
    for (tag, _), node in zip(unread, body.iter() if body else (), strict=False):
        tag.attributes.update(node.attributes)


def _only_read(source: str) -> str:
    """lexbor compares each attribute with all those before it."""
    kept: dict[str, str] = {}
    position = 0
    # A search would start again at each space of a trailing run.
    while found := _EACH_ATTRIBUTE.match(source, position):
        name, position = found[1].lower(), found.end()
        if name in _READ_ATTRIBUTES or (name.startswith("on") and len(kept) < _MAX_KEPT_ATTRIBUTES):
            kept.setdefault(name, found[0])
    return " " + " ".join(kept.values())
