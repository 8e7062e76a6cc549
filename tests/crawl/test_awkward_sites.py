"""Sites that work in a browser, but with one part that could cost a crawler the rest."""

from itertools import count

from tests.support.web import Reply, in_turn, page, redirect, robots


def renewing_session(site, documents):
    """A session lasts two pages, and one shared URL renews it."""
    sessions, state = count(), {"left": 0}

    def document(request):
        if not state["left"]:
            state["back"] = request.path
            return redirect("/sessao")
        state["left"] -= 1
        return page()

    def renew(request):
        state["left"] = 2
        return redirect(state["back"], headers={"Set-Cookie": f"s={next(sessions)}"})

    site.routes |= {"/": page(*documents), "/sessao": renew} | dict.fromkeys(documents, document)


def raw(head, body):
    return Reply(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n" + head + b"\r\n" + body, raw=True
    )


def test_one_awkward_part_costs_no_other_page(web, cluster):
    busy = web.site({"/": page("/a", "/busca"), "/a": page("/b"), "/b": page("/c"), "/c": page()})
    busy["/busca"] = Reply(status=429)
    moved_rules = web.site(pages=2)
    moved_rules["/robots.txt"] = redirect("/regras")
    moved_rules["/regras"] = in_turn(*[Reply(status=500)] * 3, robots("User-agent: *\nAllow: /"))
    session, documents = web.site(), [f"/d{number}" for number in range(6)]
    renewing_session(session, documents)
    sloppy = web.site({"/": page("/name", "/twice", "/both")})
    closing = b"Connection: close\r\n"
    sloppy["/name"] = raw(closing + b"X Bad Name: 1\r\nno colon\r\nContent-Length: 1\r\n", b"a")
    sloppy["/twice"] = raw(closing + b"Content-Length: 1\r\n" * 2, b"b")
    sloppy["/both"] = raw(
        closing + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n", b"1\r\nc\r\n0\r\n\r\n"
    )

    cluster.crawl(*(site.url for site in web.sites), COLETOR_HOST_PATIENCE_SECONDS=3)

    not_pages = {busy.at("/busca"), session.at("/sessao"), moved_rules.at("/regras")}
    not_pages.add(moved_rules.at("/robots.txt"))
    assert cluster.exported_urls() == [url for url in web.urls if url not in not_pages]
    assert list(cluster.dead()) == [busy.at("/busca")]


def test_a_broken_origin_does_not_cost_the_working_one_of_its_host(web, cluster, proxy):
    """Through a proxy, one loopback site can answer for a name and its www."""
    site = web.site(name="jornal.test")
    broken = [f"http://www.jornal.test:{site.port}/w{number}" for number in range(6)]
    site.routes |= {"/": page(*broken, "/a"), "/a": page()}
    site["/robots.txt"] = lambda request: Reply(
        status=500 if request.headers["Host"].startswith("www.") else 404
    )

    cluster.crawl(site.url, env={"http_proxy": proxy.url}, COLETOR_HOST_PATIENCE_SECONDS=0.2)

    assert cluster.exported_urls() == site.urls
    assert sorted(cluster.dead()) == broken


def test_subdomains_are_one_site_and_can_share_one_gate(web, cluster, proxy):
    first, second = (web.site(name=f"{name}.jornal.test", pages=3) for name in ("a", "b"))
    outside = web.site(name="outro.test", pages=1)
    first["/1"] = page(second.url, outside.url)

    through = {"http_proxy": proxy.url}
    cluster.crawl(first.url, env=through, scope="site", COLETOR_GATE="domain", DOWNLOAD_DELAY=0.15)

    assert cluster.exported_urls() == first.urls + second.urls
    assert min(web.gaps()) >= 0.15
