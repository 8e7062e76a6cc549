"""Read a page's title, links and instructions to robots."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

from selectolax.lexbor import LexborHTMLParser

from coletor.extract.encoding import codec_of, decode
from coletor.extract.robots import agent_token
from coletor.urls.normalize import normalize, resolver

__all__ = ["MAX_LINKS", "Page", "decode", "is_html", "read_page"]

MAX_LINKS = 50_000
MAX_TITLE_CHARS = 2000
MAX_ANCHOR_CHARS = 300

_WEB = ("http://", "https://")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("unknown/unknown", "application/unknown", "*/*", "application/octet-stream")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_HTML_START = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+)?+(?:<!--.*?-->\s*+)*+<(?:!doctype\s+html|html|head|body|title|meta"
    r"|link|script|style|iframe|frameset|h1|div|font|table|a|b|br|p)[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_REFRESH = re.compile(r"\s*+[\d.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*=\s*)?(.+)", re.I | re.DOTALL)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


@dataclass(frozen=True, slots=True)
class Page:
    """All URLs are normalized, http or https, unique and in document order."""

    title: str | None
    links: list[str]
    anchors: dict[str, str]
    embeds: list[str]
    feeds: list[str]
    noindex: bool
    links_over_limit: int
    nofollow_links: int


def is_html(body: bytes, content_type: str) -> bool:
    """Whether a body is declared as HTML or, with no usable type, begins like HTML."""
    media_type = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if media_type in _HTML_TYPES:
        return True
    if "/" in media_type and media_type not in _UNKNOWN_TYPES:
        return False
    return bool(_HTML_START.match(decode(body[:2048], "")[0]))


def read_page(
    body: bytes,
    url: str,
    content_type: str,
    *,
    robots_header: str = "",
    agent: str = "coletor",
    obey_nofollow: bool = True,
    anchors: bool = False,
) -> Page:
    """Read the page fetched from `url`. `robots_header` holds one X-Robots-Tag a line."""
    text, encoding = decode(body, content_type)
    tree = LexborHTMLParser(text)
    token = agent_token(agent)
    directives = _header_directives(robots_header, token)
    base = tree.css_first("base[href]")
    resolve = _resolver(url, base and base.attributes["href"], encoding)
    links: dict[str, str] = {}
    embeds, feeds, refused = [], [], set()
    for node in tree.css("a,area,frame,iframe,embed,object,meta,link"):
        tag, attributes = node.tag, node.attributes
        href = attributes.get({"object": "data"}.get(tag or "", "src"))
        if tag in ("a", "area", "link"):
            href = attributes.get("href")
        if tag == "meta":
            content = attributes.get("content") or ""
            if (attributes.get("name") or "").strip().lower() in ("robots", token):
                directives |= _words(content)
            if (attributes.get("http-equiv") or "").lower() == "refresh":
                href = _refresh_target(content)
        link = resolve(href) if href is not None else None
        if not link or not link.startswith(_WEB):
            continue
        rel = _words(attributes.get("rel") or "")
        if tag == "link":
            if "alternate" in rel and (attributes.get("type") or "").startswith(_FEED_TYPES):
                feeds.append(link)
            continue
        if tag in ("embed", "object", "iframe"):
            embeds.append(link)
        if obey_nofollow and "nofollow" in rel:
            refused.add(link)
        elif tag not in ("embed", "object"):
            links.setdefault(link, node.text()[:MAX_ANCHOR_CHARS] if anchors else "")
    if obey_nofollow and directives & {"nofollow", "none"}:
        refused.update(links)
        links = {}
    title = tree.css_first("title")
    return Page(
        title=(title and " ".join(title.text().split())[:MAX_TITLE_CHARS]) or None,
        links=list(links)[:MAX_LINKS],
        anchors=links if anchors else {},
        embeds=list(dict.fromkeys(embeds)),
        feeds=list(dict.fromkeys(feeds)),
        noindex=bool(directives & {"noindex", "none"}),
        links_over_limit=max(0, len(links) - MAX_LINKS),
        nofollow_links=len(refused - links.keys()),
    )


def _resolver(url: str, base_href: str | None, encoding: str) -> Callable[[str], str | None]:
    base = normalize(url) or url
    if base_href:
        declared = normalize(base_href, base)
        if declared and not declared.startswith(("data:", "javascript:")):
            base = declared
    resolve = resolver(base)
    if encoding.startswith("utf-"):
        return resolve
    codec = codec_of(encoding)
    return lambda href: resolve(href if href.isascii() else _encode_query(href, codec))


def _encode_query(href: str, codec: str) -> str:
    """A browser sends the path in UTF-8, but the query in the page's encoding."""

    def escape(run: re.Match[str]) -> str:
        return quote_from_bytes(run[0].encode(codec, "xmlcharrefreplace"))

    path, mark, query = href.partition("#")[0].partition("?")
    return path + mark + _NON_ASCII.sub(escape, query)


def _refresh_target(content: str) -> str | None:
    found = _REFRESH.match(content)
    if not found:
        return None
    target = found[1]
    return target[1:].partition(target[0])[0] if target[0] in "'\"" else target


def _words(value: str) -> set[str]:
    # "max-image-preview: none" must not read as the directive "none".
    value = re.sub(r":\s+", ":", value.lower())
    return set(value.replace(",", " ").replace(";", " ").split())


def _header_directives(header: str, token: str) -> set[str]:
    directives: set[str] = set()
    for line in header.lower().splitlines():
        ours = True
        for part in line.split(","):
            name, colon, rest = part.partition(":")
            name = name.strip()
            if colon and " " not in name and not name.startswith(("max-", "unavailable_after")):
                ours, part = name in (token, "*", "robots"), rest
            if ours:
                directives |= _words(part)
    return directives
