"""The news spider, end to end."""

import gzip
import json
import random

import psutil

from coletor.demo.documents import article_html
from tests.support.waiting import wait_until
from tests.support.web import Reply, in_turn, page, redirect, robots

WORDS = (
    "a cidade que os moradores não esperavam para uma obra com mais prazo da câmara em reunião"
    " pela praça do bairro sobre escola foi decisão são ruas também orçamento"
)


def prose(seed, words=120):
    return " ".join(random.Random(seed).choices(WORDS.split(), k=words)) + "."


def story(title, published=None, text=None, **options):
    return article_html(title, [text or prose(title)], published=published, **options)


def urlset(*entries, root="urlset", tag="url"):
    body = "".join(f"<{tag}><loc>{url}</loc>{extra}</{tag}>" for url, extra in entries)
    return f"<?xml version='1.0'?><{root}>{body}</{root}>".encode()


def lastmod(day):
    return f"<lastmod>{day}</lastmod>"


def by_path(site, records):
    found = {record["url"].removeprefix(site.origin): record for record in records}
    assert len(found) == len(records)
    return found


def test_articles_on_a_topic_since_a_day_come_from_sitemaps_feeds_and_links(web, cluster):
    site, elsewhere = web.site(), web.site(name="localhost", pages=1)
    feed = '<link rel="alternate" type="application/rss+xml" href="/rss">'
    links = ("/do-feed", "/velha-1", "/2019/05/03/vacina", "/saude", elsewhere.url, "/foto.jpg")
    site["/"] = page(*links, head=feed)
    site["/robots.txt"] = robots(f"Sitemap: {site.at('/mapa')}")
    children = (
        (site.at("/novo.gz"), lastmod("2024-06-01")),
        (site.at("/2020"), lastmod("2020-01-01")),
    )
    site["/mapa"] = Reply(urlset(*children, root="sitemapindex", tag="sitemap"))
    dated = "<news:news><news:publication_date>2024-03-02</news:publication_date></news:news>"
    listed = urlset(
        (site.at("/do-mapa"), dated),
        (site.at("/futebol"), lastmod("2024-04-01")),
        (site.at("/velha-1"), lastmod("2023-12-31")),
        (site.at("/retocada"), lastmod("2024-05-01")),
        (elsewhere.at("/fora"), ""),
    )
    site["/novo.gz"] = Reply(gzip.compress(listed), content_type="application/octet-stream")
    site["/rss"] = (
        f"<rss version='2.0'><channel><item><link>{site.at('/do-feed')}</link>"
        "<pubDate>Mon, 05 Feb 2024 10:00:00 -0300</pubDate></item></channel></rss>"
    )
    site["/saude"] = page("/latin", "/sem-data", title="Vacina e saúde")
    site["/do-feed"] = story("Dengue avança")
    site["/do-mapa"] = story("Chegam as VACINAS")
    site["/futebol"] = story("Time vence", "2024-04-01")
    site["/retocada"] = story("Vacina antiga", "2021-01-01")
    site["/sem-data"] = story("Mutirão contra a dengue")
    latin = story(
        "Vacina já está à mão", "03/02/2024", head='<meta name="author" content="Ana Sá">'
    )
    site["/latin"] = Reply(latin.encode("latin-1"), content_type="text/html; charset=iso-8859-1")

    cluster.crawl(site.url, spider="news", topic="vacina, dengue", since="2024-01-01")

    records = by_path(site, cluster.records("news"))
    assert {path: (r["published"], r["published_source"]) for path, r in records.items()} == {
        "/do-feed": ("2024-02-05T10:00:00-03:00", "feed"),
        "/do-mapa": ("2024-03-02", "sitemap"),
        "/latin": ("2024-02-03", "page"),
        "/sem-data": (None, None),
    }
    latin = records["/latin"]
    assert (latin["title"], latin["authors"]) == ("Vacina já está à mão", ["Ana Sá"])
    assert (latin["text"], latin["language"]) == (prose(latin["title"]), "pt")
    assert latin["relevance"] == 0.6
    assert not {"/velha-1", "/2019/05/03/vacina", "/2020", "/foto.jpg"} & set(site.paths)
    assert not elsewhere.log
    outcomes = cluster.outcomes("news")
    assert outcomes[site.at("/futebol")]["outcome"] == "off_topic"
    assert outcomes[site.at("/retocada")]["outcome"] == "out_of_period"


def test_newest_come_first_copies_once_and_tomorrow_only_listings_and_news(web, cluster):
    site, text = web.site(), prose("chuva", 300)
    days = {"/b": "2023-02-01", "/c": "2024-03-01", "/a": "2022-01-01"}
    site["/sitemap.xml"] = Reply(urlset(*((site.at(p), lastmod(day)) for p, day in days.items())))
    site.routes |= {path: story(f"Notícia {path}", day) for path, day in days.items()}
    site["/"] = page("/cidade")
    site["/cidade"] = redirect("/cidade/")
    local = ["/chuva", "/chuva-2", "/amp", "/agencia"]
    site["/cidade/"] = page(*local)
    site["/chuva"] = site["/chuva-2"] = story("Chuva forte", text=text)
    canonical = '<link rel="canonical" href="/chuva">'
    site["/amp"] = story("Chuva forte", text=f"{text} Versão leve.", head=canonical)
    site["/agencia"] = story("Temporal na região", text=f"{text} Com agências.")
    items = cluster.folder / "items.jsonl"

    cluster.crawl(site.url, spider="news", extra=("-O", items))

    assert [path for path in site.paths if path in days] == ["/c", "/b", "/a"]
    for records in cluster.records("news"), list(map(json.loads, items.read_text().splitlines())):
        found = by_path(site, records)
        assert set(found) == {*days, "/chuva", "/agencia"}
        assert found["/agencia"]["near_copy_of"] == found["/chuva"]["id"]
        assert found["/chuva"]["near_copy_of"] is None

    site.log.clear()
    site["/cidade/"] = page("/nova", *local)
    site["/nova"] = story("Notícia de hoje")
    cluster.crawl(site.url, spider="news")

    assert sorted(site.paths) == ["/", "/cidade", "/cidade/", "/nova", "/sitemap.xml"]
    assert set(by_path(site, cluster.records("news"))) == {*found, "/nova"}


def test_a_refusal_or_an_error_page_is_tried_again_in_two_more_runs(web, cluster):
    site = web.site({"/": page("/politica/", "/a", "/vazia", "/paga", "/removida")})
    site["/politica/"] = in_turn(Reply(status=403), page("/nova"))
    site["/a"] = in_turn(article_html("Erro", ["Erro ao conectar ao banco de dados"]), story("A"))
    site["/vazia"] = in_turn(Reply(b""), story("Cheia"))
    site["/nova"], site["/paga"] = story("Nova"), Reply(status=403)

    for _ in range(4):
        cluster.crawl(site.url, spider="news")

    assert cluster.exported_urls("news") == [site.at(path) for path in ("/a", "/nova", "/vazia")]
    expected = {"/politica/": 4, "/paga": 3, "/a": 2, "/vazia": 2, "/nova": 1, "/removida": 1}
    assert {path: site.hits[path] for path in expected} == expected


def test_a_range_gives_its_articles_and_follows_no_link(web, cluster):
    site = web.site()
    for number in 1, 4:
        site[f"/Detalhe.jsp?id={number}"] = story(f"Notícia {number}", links=["/outra"])
    site["/Detalhe.jsp?id=2"] = article_html("Jornal", ["Notícia não encontrada.", prose(1, 60)])
    site["/Detalhe.jsp?id=5"] = Reply(b"\0" * 100_000)

    cluster.crawl(site.at("/Detalhe.jsp?id={1..6}"), spider="news")

    assert cluster.exported_urls("news") == [site.at(f"/Detalhe.jsp?id={n}") for n in (1, 4)]
    assert sorted(site.paths) == [f"/Detalhe.jsp?id={number}" for number in range(1, 7)]


def test_a_page_whose_extractor_dies_costs_only_itself(web, cluster):
    site = web.site({"/": page("/seguinte")})
    site["/seguinte"] = story("Depois")

    worker = cluster.start_worker(site.url, spider="news")
    process = psutil.Process(worker.pid)
    site.wait_for_requests(1)
    wait_until(process.children, "the extractor", interval=0.01)
    process.children()[0].kill()
    worker.wait()

    assert cluster.exported_urls("news") == [site.at("/seguinte")]
    assert "the extractor" in cluster.dead("news")[site.url]["reason"]


def test_sitemaps_are_found_without_obeying_robots_and_outside_allow_and_depth(web, cluster):
    site = web.site({"/": page("/outra"), "/noticia/1": story("Uma", links=["/noticia/2"])})
    site["/robots.txt"] = robots("Sitemap: /lista.txt")
    site["/lista.txt"] = Reply(f"{site.at('/noticia/1')}\n{site.at('/outra')}\n")

    cluster.crawl(site.url, spider="news", allow="/noticia/", max_depth=1, ROBOTSTXT_OBEY=False)

    assert sorted(site.paths) == ["/", "/lista.txt", "/noticia/1", "/sitemap.xml"]
