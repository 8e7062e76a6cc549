import gzip
import tracemalloc

import pytest

from coletor.extract.feeds import is_feed, read_feed
from coletor.extract.sitemaps import SitemapEntry, read_sitemap
from coletor.extract.xml_body import MAX_UNPACKED_BYTES

BASE = "https://jornal.test/mapa"
URLS = ["https://jornal.test/sa%C3%BAde", "https://jornal.test/n?id=1&copy=2"]
XML = """<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<!-- <url><loc>https://jornal.test/old</loc></url> -->
<url><image:image><image:loc>https://jornal.test/a.jpg</image:loc></image:image>
<loc> https://jornal.test/saúde </loc></url>
<url><loc>https://jornal.test/n?id=1&amp;copy=2</loc></url>
</urlset>"""
TEXT = "https://jornal.test/saúde\r\n\r\nhttps://jornal.test/n?id=1&copy=2"
RSS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<rss version="2.0"><channel><language>pt-BR</language>
<item><title>Vacina&amp;ccedil;ão &lt;b&gt;já&lt;/b&gt;</title><link>/a</link>
<pubDate>Sáb, 03 Fev 2024 10:30:00 -0300</pubDate></item>
<item><guid>https://jornal.test/b</guid><pubDate>04/02/2024</pubDate></item>
<item><link>javascript:void(0)</link><pubDate>ontem</pubDate></item>
</channel></rss>"""

SPELLINGS = {
    "plain": XML.encode(),
    "gzip": gzip.compress(XML.encode()),
    "gzip twice": gzip.compress(gzip.compress(XML.encode())),
    "gzip and a comment": gzip.compress(XML.encode()) + b"<!-- cached -->",
    "BOM and blank lines": ("\n\n" + XML).encode("utf-8-sig"),
    "UTF-16": XML.encode("utf-16"),
    "mislabelled Latin-1": XML.encode("latin-1"),
    "bare ampersand": XML.replace("&amp;", "&").encode(),
    "CDATA": XML.replace("<loc>", "<loc><![CDATA[")
    .replace("</loc>", "]]></loc>")
    .replace("&amp;", "&")
    .encode(),
    "PHP warning": ("<br />\n<b>Warning</b>: oops<br />\n" + XML).encode(),
    "text": TEXT.encode(),
    "zipped text": gzip.compress(TEXT.encode("utf-8-sig")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_sitemap_gives_the_same_pages_however_it_is_written(spelling):
    sitemap = read_sitemap(SPELLINGS[spelling], BASE)
    assert [entry.url for entry in sitemap.entries] == URLS
    assert not sitemap.is_index
    assert not sitemap.truncated


def test_an_index_lists_sitemaps_with_their_dates():
    body = b"""<s:sitemapindex><s:sitemap><s:loc>/1.xml.gz</s:loc><s:lastmod>2024-05-01</s:lastmod>
    </s:sitemap><s:sitemap><s:loc>file:///a.xml</s:loc></s:sitemap></s:sitemapindex>"""
    sitemap = read_sitemap(body, BASE)
    assert sitemap.is_index
    assert sitemap.entries == [SitemapEntry("https://jornal.test/1.xml.gz", modified="2024-05-01")]


def test_a_news_sitemap_gives_the_title_and_the_date_of_publication():
    body = b"""<urlset><url><loc>/a</loc><video:title>V</video:title><news:news>
    <news:publication_date>2024-05-01T08:00:00-03:00</news:publication_date>
    <news:title>A &amp; B</news:title></news:news></url></urlset>"""
    [entry] = read_sitemap(body, BASE).entries
    assert (entry.title, entry.published) == ("A & B", "2024-05-01T08:00:00-03:00")


def test_a_sitemap_that_is_cut_off_gives_its_whole_urls_and_says_so():
    sitemap = read_sitemap(XML[: XML.index("copy=2")].encode(), BASE)
    assert ([entry.url for entry in sitemap.entries], sitemap.truncated) == (URLS[:1], True)


def test_a_gzip_bomb_is_read_only_up_to_the_limit():
    bomb = gzip.compress(XML.encode()) + gzip.compress(b" " * 10_000_000) * 100
    tracemalloc.start()
    try:
        sitemap = read_sitemap(bomb, BASE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(sitemap.entries), sitemap.truncated) == (2, True)
    assert peak < 2.5 * MAX_UNPACKED_BYTES


@pytest.mark.parametrize("body", [b"", b"<html><urlset><rss>", b"Not found", b"\x1f\x8bxx"])
def test_other_content_is_neither_a_sitemap_nor_a_feed(body):
    assert read_sitemap(body, BASE) is None
    assert read_feed(body, BASE) is None


@pytest.mark.parametrize("content_type", ["", "text/html", "text/xml; charset=iso-8859-1"])
def test_a_latin_1_feed_with_portuguese_dates_is_read(content_type):
    entries = read_feed(RSS.encode("latin-1"), BASE, content_type)
    assert [(entry.url, entry.title, entry.published) for entry in entries] == [
        ("https://jornal.test/a", "Vacinação já", "2024-02-03T10:30:00-03:00"),
        ("https://jornal.test/b", None, "2024-02-04"),
        (None, None, None),
    ]


def test_an_atom_update_is_not_a_date_of_publication():
    body = b"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="/a"/>
    <updated>2024-05-01T00:00:00Z</updated></entry></feed>"""
    [entry] = read_feed(gzip.compress(body), BASE)
    assert (entry.published, entry.modified) == (None, "2024-05-01T00:00:00+00:00")


def test_a_body_that_names_a_file_does_not_open_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "<rss>").write_bytes(RSS.encode("latin-1"))
    assert is_feed(b"<rss>")
    assert read_feed(b"<rss>", BASE) == []
    (tmp_path / "note").write_text("private")
    body = f"""<!DOCTYPE rss [\n<!ENTITY e SYSTEM "{(tmp_path / "note").as_uri()}">\n]>
    <rss><channel><item><link>/a</link><title>&e;</title></item></channel></rss>"""
    [entry] = read_feed(body.encode(), BASE)
    assert "private" not in (entry.title or "")
