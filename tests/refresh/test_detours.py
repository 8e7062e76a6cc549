"""Refreshing pages that lie behind temporary redirects."""

from collections import Counter
from datetime import UTC, datetime
from itertools import count

from coletor.demo.documents import pdf_bytes
from tests.folders.test_walks import assert_no_password
from tests.refresh.test_refresh import conditional, exported, status
from tests.support.file_servers import WRITTEN_PASSWORD
from tests.support.waiting import wait_until
from tests.support.web import Reply, page, redirect


def signed(site, path, answer):
    """Returns a redirect to `path` on `site`, with a signature that works once."""
    numbers, valid = count(), set()

    def sign(_):
        valid.add(address := f"{path}?X-Amz-Signature={next(numbers)}")
        return redirect(site.at(address), 307)

    def check(request):
        is_valid = request.path in valid
        valid.discard(request.path)
        return answer() if is_valid else Reply(status=403)

    site[path] = check
    return sign


def test_now_goes_through_the_source_and_keeps_one_record_for_a_signed_url(web, cluster):
    files, text = web.site(), ["first"]
    sources = ("/today", "/steady", "/same", "/edited", "/removed", "/astray", "/early")
    site = web.site({"/": page(*sources), "/step": redirect("/there", 301)})
    for path in ("/1", "/2", "/there", "/kept", "/doomed", "/old"):
        site[path] = conditional(f"<title>{path}</title>")
    targets = {"/today": "/1", "/steady": "/step", "/removed": "/doomed", "/astray": "/kept"}
    site.routes |= {path: redirect(to) for path, to in (targets | {"/early": "/old"}).items()}
    site["/same"] = signed(files, "/a", lambda: conditional("<title>same</title>"))
    site["/edited"] = signed(files, "/b", lambda: f"<title>{text[0]}</title>")
    seed = site.url.replace("//", f"//ana:{WRITTEN_PASSWORD}@")
    cluster.crawl(seed)
    before, since = exported(cluster), datetime.now(UTC)

    text[0], site["/today"], site["/removed"] = "second", redirect("/2"), Reply(status=404)
    site["/astray"], site["/early"] = redirect("/"), redirect("/not-yet")
    site.log.clear()
    cluster.crawl(seed, refresh="now", LOG_LEVEL="DEBUG")

    assert Counter(site.paths) == Counter(["/", *sources, "/2", "/step", "/there", "/not-yet"])
    assert [request.path for request in site.requests if request.status == 304] == ["/there"]
    assert Counter(request.status for request in files.requests) == {200: 3, 304: 1}
    edited = "/b?X-Amz-Signature=1"
    assert {path: each["change"] for path, each in exported(cluster, since=since).items()} == {
        "/2": "new",
        edited: "changed",
        "/doomed": "vanished",
    }
    after = exported(cluster)
    assert after.keys() == {*before, "/2", edited} - {"/doomed", "/b?X-Amz-Signature=0"}
    assert after[edited]["id"] == before["/b?X-Amz-Signature=0"]["id"]
    assert after["/there"]["checked_at"] and after["/a?X-Amz-Signature=0"]["checked_at"]

    since, site["/removed"] = datetime.now(UTC), redirect("/doomed")
    site.log.clear()
    cluster.crawl(seed, refresh="now")
    assert exported(cluster, since=since).keys() == {"/doomed"}
    assert (site.hits["/today"], site.hits["/1"]) == (1, 0)
    assert [request.status for request in site.requests_for("/2")] == [304]
    assert all(request.headers["Authorization"] for request in site.requests)
    assert not any(request.headers["Authorization"] for request in files.log)
    assert not status(cluster).dead
    assert_no_password(cluster)


def test_an_interval_follows_a_seed_to_each_edition_and_a_link_to_each_signature(web, cluster):
    files, text = web.site(), ["first"]
    site = web.site({"/today": redirect("/1"), "/1": page("/file.pdf"), "/2": page("/2.pdf")})
    site["/2.pdf"] = Reply(pdf_bytes("tomorrow"), content_type="application/pdf")
    site["/file.pdf"] = signed(
        files, "/blob", lambda: Reply(pdf_bytes(text[0]), content_type="application/pdf")
    )

    def texts():
        return sorted(each["text"].strip() for each in exported(cluster, "pdf").values())

    cluster.start_worker(site.at("/today"), spider="pdf", refresh="1s")
    files.wait_for_requests(2)
    text[0], site["/today"] = "second", redirect("/2")
    wait_until(lambda: texts() == ["second", "tomorrow"], "both changes", interval=0.2)
    wait_until(lambda: status(cluster, "pdf").scheduled == 3, "two sources and a file to wait")
    # While a target keeps it waiting, its source is not asked again.
    files.latency, editions = 60, site.hits["/2"]
    wait_until(lambda: site.hits["/2"] >= editions + 3, "revisits of the new edition")
    assert site.hits["/file.pdf"] == len(files.requests)
    assert {request.status for request in files.requests} == {200, None}
    assert site.hits["/1"] + site.hits["/2"] <= site.hits["/today"]
