"""`-a render=true` with the spiders that pick articles and PDFs."""

import json

import brotli

from coletor.demo.documents import pdf_bytes
from tests.spiders.test_news import prose, story
from tests.support.web import Reply


def scripted(html, then=""):
    """A page that has nothing until its script has run."""
    text = json.dumps(html).replace("<", "\\u003c")
    return f"<body><script>document.documentElement.innerHTML = {text}; {then}</script>"


def test_news_reads_links_and_articles_that_scripts_make_and_opens_no_popup(web, cluster):
    site = web.site({"/": scripted('<a href="/materia">leia</a>')})
    site["/materia"] = scripted(story("Eleição", "2024-03-02"), then='open("/anuncio")')

    cluster.crawl(site.url, spider="news", render="true")

    [record] = cluster.records("news")
    assert (record["url"], record["title"]) == (site.at("/materia"), "Eleição")
    assert record["published"].startswith("2024-03-02")
    assert prose("Eleição") in record["text"]
    assert (site.hits["/materia"], site.hits["/anuncio"]) == (1, 0)


def test_pdf_stores_the_served_bytes_of_files_that_scripts_lead_to(web, cluster):
    files = {path: pdf_bytes(path) for path in ("/a.pdf", "/movido", "/br")}
    # All are sent as HTML, as download scripts do.
    site = web.site({path: Reply(pdf) for path, pdf in files.items()})
    site["/br"] = Reply(brotli.compress(files["/br"]), headers={"Content-Encoding": "br"})
    site["/"] = scripted('<a href="/a.pdf">a</a><a href="/espere">b</a><a href="/br">c</a>')
    site["/espere"] = '<script>location = "/movido"</script>'

    cluster.crawl(site.url, spider="pdf", render="true")

    store = cluster.home / "store" / "pdf"
    stored = {each["url"]: (store / each["file"]).read_bytes() for each in cluster.records("pdf")}
    assert stored == {site.at(path): pdf for path, pdf in files.items()}
    assert [site.hits[path] for path in files] == [1, 1, 1]
