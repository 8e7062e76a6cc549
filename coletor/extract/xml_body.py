"""What sitemaps and feeds share: gzip, byte order marks and a first element."""

import codecs
import gzip
import io
import re
import zlib

from coletor.urls.normalize import normalize

# The sitemap protocol allows 50 MiB.
MAX_UNPACKED_BYTES = 64 * 1024 * 1024
HEAD_BYTES = 16 * 1024

# Some servers print a PHP warning before the document.
_ROOT = re.compile(
    rb"(?:[^<]|<!--.*?(?:-->|\Z)|<[?!][^>]*+>|</?(?:b|br)\s*/?>)*+<((?:[\w.-]+:)?)([\w.-]+)",
    re.DOTALL,
)


def unpack(body: bytes, limit: int = MAX_UNPACKED_BYTES) -> tuple[bytes, bool]:
    """Return at most `limit` bytes, unzipped and not in UTF-16, and whether they are all."""
    whole = True
    for _ in range(2):  # A .gz file is sometimes zipped again for sending.
        if body.startswith(b"\x1f\x8b"):
            body, ended = _gunzip(body, limit)
            whole = whole and ended
    whole = whole and len(body) <= limit
    body = body[:limit]
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = body.decode("utf-16", "replace")
        body = re.sub(r"\A<\?xml[^>]*>", "", text).encode()
    return body.removeprefix(codecs.BOM_UTF8), whole


def root_of(document: bytes) -> tuple[bytes, bytes]:
    """The first element's prefix (with its colon) and lower-case name, or empty strings."""
    match = _ROOT.match(document[:HEAD_BYTES])
    return (match[1], match[2].lower()) if match else (b"", b"")


def web_url(link: str, base: str) -> str | None:
    """The normalized link, if it is http or https."""
    url = normalize(link, base) if link.strip() else None
    return url if url and url.startswith(("http://", "https://")) else None


def _gunzip(data: bytes, limit: int) -> tuple[bytes, bool]:
    unzipped = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        try:
            while len(unzipped) <= limit and (chunk := stream.read1(1 << 16)):
                unzipped += chunk
        except gzip.BadGzipFile:
            pass  # Stray bytes after the end, such as a cache's comment.
        except (EOFError, zlib.error):
            return bytes(unzipped[:limit]), False
    whole = len(unzipped) <= limit
    del unzipped[limit:]
    return bytes(unzipped), whole
