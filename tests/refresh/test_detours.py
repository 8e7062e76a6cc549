"""Refreshing pages that lie behind temporary redirects, or that begin to give one."""

from collections import Counter
from datetime import UTC, datetime

from tests.folders.test_walks import assert_no_password
from tests.refresh.test_refresh import conditional, exported, status
from tests.support.file_servers import WRITTEN_PASSWORD
from tests.support.waiting import wait_until
from tests.support.web import Reply, page, redirect


def changes(cluster, since):
    return {path: each["change"] for path, each in exported(cluster, since=since).items()}


def behind_gateway(site, path, answer):
    """Each visit to `path` must first go through a gateway, which sets a cookie."""
    passes = []

    def gateway(_):
        passes.append(True)
        return Reply(status=302, headers={"Location": path, "Set-Cookie": "ok=1"})

    site[f"{path}-gate"] = gateway
    site[path] = lambda _: passes.pop() and answer() if passes else redirect(f"{path}-gate")


def test_now_revisits_a_target_at_its_own_url_and_its_source_for_new_targets(web, cluster):
    targets = {"/today": "/step", "/step": "/get?n=1&token=a", "/promo": "/kept", "/a": "/moved"}
    targets |= {"/one": "/shared", "/two": "/shared"}
    site = web.site({"/": page(*targets.keys() - {"/step"})})
    site.routes |= {path: redirect(to) for path, to in targets.items()}
    site["/get"] = lambda request: f"<title>{request.path}</title>"
    for path in ("/kept", "/moved", "/shared"):
        site[path] = conditional(f"<title>{path}</title>")
    seed = site.url.replace("//", f"//ana:{WRITTEN_PASSWORD}@")
    cluster.crawl(seed)
    before, since = exported(cluster), datetime.now(UTC)

    site["/step"], site["/promo"] = redirect("/get?n=2&token=b"), Reply(status=404)
    site["/one"], site["/shared"] = redirect("/"), page(text="second")
    site["/moved"] = redirect("/", 301)
    site.log.clear()
    cluster.crawl(seed, refresh="now", LOG_LEVEL="DEBUG")

    assert Counter(site.paths) == Counter([*before, *targets, "/get?n=2&token=b"])
    assert changes(cluster, since) == {
        "/get?n=2&token=b": "new",
        "/shared": "changed",
        "/moved": "vanished",
    }
    assert all(request.headers["Authorization"] for request in site.requests)
    assert not status(cluster).dead
    assert_no_password(cluster)


def test_a_page_that_redirects_keeps_its_record_unless_the_way_leads_back(web, cluster):
    site, text = web.site({"/": page("/walled", "/down", "/same", "/edited")}), ["first"]
    site["/walled"], site["/down"] = page(text="walled"), page(text="down")
    site["/login"], site["/repairs"] = page("/help"), Reply(status=500)
    behind_gateway(site, "/same", lambda: page(text="same"))
    behind_gateway(site, "/edited", lambda: page(text=text[0]))
    site["/today"], site["/1"], site["/2"] = redirect("/1"), page(text="1"), page(text="2")
    cluster.crawl(site.url, site.at("/today"))
    before, since = exported(cluster), datetime.now(UTC)

    text[0], site["/walled"], site["/down"] = "second", redirect("/login"), redirect("/repairs")
    cluster.crawl(refresh="now")
    after = exported(cluster)
    assert changes(cluster, since) == {"/edited": "changed"}
    assert after["/same"].pop("checked_at")
    assert all(after[path] == before[path] for path in ("/same", "/walled", "/down"))
    assert not site.hits["/help"] and not status(cluster).dead

    # The login page was not used up: a link to it is still new.
    text[0], site["/walled"], site["/help"] = "third", page("/login"), page()
    since = datetime.now(UTC)
    site["/today"], site["/1"] = redirect("/2"), page(text="corrected")
    cluster.start_worker(refresh="1s")
    expected = {"/edited": "changed", "/walled": "changed", "/login": "new", "/help": "new"}
    expected |= {"/1": "changed", "/2": "new"}
    wait_until(lambda: changes(cluster, since) == expected, "the changes", interval=0.2)
    edited = exported(cluster)["/edited"]["fetched_at"]
    wait_until(lambda: "checked_at" in exported(cluster)["/edited"], "a check", interval=0.2)
    assert exported(cluster)["/edited"]["fetched_at"] == edited
