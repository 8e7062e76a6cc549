"""Tell what a body is from its first bytes."""

import codecs
import re
from typing import Literal

from coletor.extract.feeds import is_feed
from coletor.extract.html import is_html
from coletor.extract.pdf import is_pdf
from coletor.extract.sitemaps import is_sitemap
from coletor.extract.xml_body import HEAD_BYTES

BodyKind = Literal["pdf", "sitemap", "feed", "page", "other"]

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def kind_of(body: bytes, content_type: str) -> BodyKind:
    """Judge by the first HEAD_BYTES. The content type counts only for what may be a page."""
    head = body[:HEAD_BYTES]
    if is_pdf(head):
        return "pdf"
    if is_sitemap(head):
        return "sitemap"
    if is_feed(head):
        return "feed"
    return "page" if is_html(head, content_type) and not is_binary(head) else "other"


def is_binary(head: bytes) -> bool:
    """Download scripts often call everything text/html. Random bytes are 9% controls."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    return len(_CONTROL.findall(head)) > len(head) * 0.04
