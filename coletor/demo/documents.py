"""Small articles and PDFs for the sample web."""

from collections.abc import Sequence
from html import escape

_FONT = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"


def article_html(
    title: str,
    paragraphs: Sequence[str],
    *,
    published: str | None = None,
    links: Sequence[str] = (),
    head: str = "",
) -> str:
    if published:
        head += f'<meta property="article:published_time" content="{published}">'
    menu = "".join(f'<a href="{escape(link)}">mais</a> ' for link in links)
    text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return (
        f'<!doctype html><html lang="pt-BR"><head><title>{escape(title)}</title>'
        f'<meta property="og:type" content="article">{head}</head>'
        f"<body><nav>{menu}</nav><article><h1>{escape(title)}</h1>{text}</article></body></html>"
    )


def pdf_bytes(*pages: str, title: str = "", image: bytes = b"") -> bytes:
    """A line of text on each page. `image`, in rows of 1,000 grey pixels, is drawn under each."""
    first_kid, per_page = 4, 3
    kids = b" ".join(b"%d 0 R" % (first_kid + per_page * place) for place in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d/MediaBox[0 0 595 842]>>" % (kids, len(pages)),
        b"<</Title<%s>>>" % title.encode("latin-1").hex().encode(),
    ]
    for text in pages:
        number = len(objects) + 1
        shown = b"BT /F 12 Tf 50 780 Td <%s> Tj ET" % text.encode("cp1252").hex().encode()
        picture = b"/Subtype/Image/Width 1000/Height %d/ColorSpace/DeviceGray/BitsPerComponent 8"
        objects += [
            b"<</Type/Page/Parent 2 0 R/Contents %d 0 R/Resources<</Font<</F%s>>"
            b"/XObject<</I %d 0 R>>>>>>" % (number + 1, _FONT, number + 2),
            _stream(b"", (b"q 595 0 0 700 0 0 cm /I Do Q " if image else b"") + shown),
            _stream(picture % (len(image) // 1000), image),
        ]
    document, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(document)
        document += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    size = len(objects) + 1
    ending = b"xref\n0 %d\n%strailer<</Size %d/Root 1 0 R/Info 3 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(document + ending % (size, table, size, len(document)))


def _stream(attributes: bytes, content: bytes) -> bytes:
    return b"<<%s/Length %d>>stream\n%s\nendstream" % (attributes, len(content), content)
