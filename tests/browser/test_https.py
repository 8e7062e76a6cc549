"""Certificates that Chromium does not trust, and pages that it cannot load."""

from tests.browser.test_pages import write_recipes
from tests.support.web import Reply, page

ADVICE = "DOWNLOAD_VERIFY_CERTIFICATES=False"


def test_a_lookup_never_answers_from_chromiums_error_page(web, cluster, tmp_path):
    secure = web.site({"/": "<h1>ok</h1>"}, tls=True)
    plain = web.site({"/a": page(secure.url), "/b": page("/mute"), "/mute": Reply(raw=True)})
    read = 'extract.h = "h1"'
    recipes = write_recipes(
        tmp_path / "recipes",
        direct=(secure.url, read),
        clicked=(plain.at("/a"), 'click = "a"', read),
        mute=(plain.at("/b"), 'click = "a"', read),
    )
    seeds = tmp_path / "requests.csv"
    seeds.write_text("id,recipe\n" + "".join(f"{p.stem},{p.stem}\n" for p in recipes.iterdir()))
    # The fetch of robots.txt would meet the certificate before Chromium does.
    options = {"spider": "lookup", "recipes": recipes, "ROBOTSTXT_OBEY": False}

    cluster.crawl(seeds, **options, RETRY_TIMES=0, expect=None)

    dead = {url.partition("=")[2]: each["reason"] for url, each in cluster.dead("lookup").items()}
    assert dead.keys() == {"direct", "clicked", "mute"}
    assert ADVICE in dead["direct"] and ADVICE in dead["clicked"]
    assert "ERR_EMPTY_RESPONSE" in dead["mute"]
    assert secure.log == []

    plain["/mute"] = "<h1>ok</h1>"
    cluster.run("dead", "lookup", "--retry")
    cluster.crawl(seeds, **options, DOWNLOAD_VERIFY_CERTIFICATES=False)

    assert [answer["fields"] for answer in cluster.records("lookup")] == [{"h": "ok"}] * 3


def test_a_page_is_not_rendered_without_its_own_scripts(web, cluster):
    script = Reply("document.title = 'made'", content_type="text/javascript")
    secure = web.site({"/s.js": script}, tls=True)
    secure["/"] = html = f'<title>bare</title><script src="{secure.at("/s.js")}"></script>'
    plain = web.site({"/": html})

    # The worker trusts this authority, and Chromium does not.
    worker = cluster.crawl(secure.url, plain.url, render="true", env={"SSL_CERT_FILE": web.ca_file})

    [(url, letter)] = cluster.dead().items()
    assert (url, letter["attempts"]) == (secure.url, 1) and ADVICE in letter["reason"]
    assert [record["title"] for record in cluster.records()] == ["bare"]
    assert "A page goes on without" in worker.stderr and not secure.hits["/s.js"]

    cluster.crawl(secure.url, crawl="b", render="true", DOWNLOAD_VERIFY_CERTIFICATES=False)

    assert [record["title"] for record in cluster.records("b")] == ["made"]
