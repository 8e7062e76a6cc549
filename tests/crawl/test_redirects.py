"""Redirects pass through the frontier."""

import pytest

from tests.support.web import page, redirect


def test_a_cookie_door_is_stored_and_a_loop_is_a_dead_letter(web, cluster):
    def door(request):
        if "visto=1" in request.headers.get("Cookie", ""):
            return page(title="Dentro")
        return redirect("/porta", headers={"Set-Cookie": "visto=1"})

    site = web.site({"/": page("/porta", "/laco", "/ping"), "/porta": door})
    site["/laco"] = redirect("/laco")
    site["/ping"], site["/pong"] = redirect("/pong"), redirect("/ping")

    cluster.crawl(site.url, REDIRECT_MAX_TIMES=5)

    assert cluster.exported_urls() == [site.url, site.at("/porta")]
    dead = cluster.dead()
    assert len(dead) == 2
    assert "redirect" in dead[site.at("/laco")]["reason"]
    assert site.hits["/laco"] <= 6


@pytest.mark.parametrize("scope", ["host", "site"])
def test_the_final_url_of_a_seed_extends_the_scope(web, cluster, scope):
    moved = web.site(pages=4, name="localhost")
    old = web.site({"/": redirect(moved.url, 301)})

    cluster.crawl(old.url, scope=scope)

    assert cluster.exported_urls() == moved.urls
    assert cluster.outcomes()[old.url]["outcome"] == "redirected"


def test_the_redirect_of_a_link_cannot_leave_the_scope(web, cluster):
    outside = web.site(pages=1, name="localhost")
    site = web.site({"/": page("/out"), "/out": redirect(outside.url)})

    cluster.crawl(site.url, scope="host")

    assert site.paths == ["/", "/out"]
    assert outside.paths == []


def test_redirects_keep_the_delay_and_spend_no_depth_or_budget(web, cluster):
    site = web.site({"/": page("/301"), "/end": page("/too-deep")})
    for status, target in [(301, "/302"), (302, "/303"), (303, "/307"), (307, "/308")]:
        site[f"/{status}"] = redirect(target, status)
    site["/308"] = redirect("end", 308)

    cluster.crawl(site.url, max_depth=1, max_pages=2, DOWNLOAD_DELAY=0.2)

    depths = {record["url"]: record["depth"] for record in cluster.records()}
    assert depths == {site.url: 0, site.at("/end"): 1}
    assert min(site.gaps()) >= 0.2


def test_odd_redirects_are_followed_once_or_end_with_a_reason(web, cluster, tmp_path):
    secret = tmp_path / "secret.html"
    secret.write_text("<title>secret</title>")
    followed = {
        "/dir/index.html": redirect("/dir/"),
        "/to-seen": redirect("/"),
        "/raw-utf-8": redirect("/seção".encode().decode("latin-1")),
    }
    hopeless = {"/broken": redirect("http://[broken"), "/to-file": redirect(secret.as_uri())}
    site = web.site({"/": page(*followed, *hopeless, secret.as_uri())} | followed | hopeless)
    site["/dir/"] = site["/se%C3%A7%C3%A3o"] = page()

    cluster.crawl(site.url)

    assert cluster.exported_urls() == [site.url, site.at("/dir/"), site.at("/se%C3%A7%C3%A3o")]
    assert site.hits["/"] == 1
    assert {site.at(path) for path in hopeless} <= {*cluster.dead(), *cluster.outcomes()}


def test_credentials_and_cookies_do_not_follow_a_redirect_to_another_site(web, cluster):
    other = web.site({"/": page()}, name="localhost")
    site = web.site({"/": redirect("/inner", headers={"Set-Cookie": "sessao=segredo"})})
    site["/inner"] = redirect(other.url)

    cluster.crawl(site.url.replace("//", "//ana:segredo@"))

    first, second = site.requests
    assert first.headers["Authorization"] == "Basic YW5hOnNlZ3JlZG8="
    assert second.headers["Cookie"] == "sessao=segredo"
    assert other.paths == ["/"]
    for request in other.log:
        assert "Authorization" not in request.headers
        assert "segredo" not in str(request.headers)
