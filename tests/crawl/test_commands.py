"""The coletor command around a crawl."""

import contextlib
import csv
import json
import os
import pty
import time

from tests.support.waiting import wait_until
from tests.support.warcs import assert_warcio_accepts, captures
from tests.support.web import Reply, page


def test_crawl_runs_several_workers_from_any_folder_and_says_where_the_results_are(web, cluster):
    sites = [web.site(pages=10), web.site(pages=10)]

    crawl = cluster.start_crawl_command(*(site.url for site in sites), workers=2).wait()

    assert cluster.exported_urls() == web.urls
    assert "coletor export free" in crawl.output
    assert "\x1b" not in crawl.output
    assert len(crawl.output.splitlines()) < 30


def test_progress_is_a_live_display_on_a_terminal(web, cluster):
    site = web.site(pages=15, latency=0.1)
    screen, terminal = pty.openpty()
    words = ("crawl", "free", site.url, "-s", "DOWNLOAD_DELAY=0")
    crawl = cluster.start(*words, stdout=terminal, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)

    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while chunk := stream.read(4096):
            shown += chunk
    crawl.wait()

    erase_line = b"\x1b[2K"
    assert erase_line in shown
    assert b"coletor export free" in shown


def test_ctrl_c_stops_cleanly_and_the_same_command_resumes(web, cluster):
    site = web.site(pages=60, latency=0.05)
    first = cluster.start_crawl_command(site.url, workers=2)
    site.wait_for_requests(5)

    first.interrupt()
    first.wait(expect=None)

    assert "Traceback" not in first.output
    status = cluster.status()
    assert (status["state"], status["leased"], status["workers"]) == ("stopped", 0, 0)
    assert status["queued"] > 0

    cluster.start_crawl_command(site.url).wait()

    assert cluster.exported_urls() == site.urls
    assert set(site.hits.values()) == {1}


def test_a_resumed_crawl_says_that_its_feed_is_partial(web, cluster, tmp_path):
    site = web.site(pages=40, latency=0.05)
    first = cluster.start_worker(site.url)
    site.wait_for_requests(5)
    first.interrupt()
    first.wait()

    second = cluster.crawl(site.url, extra=["-O", tmp_path / "pages.jsonl"])

    assert any("-O" in line and "export" in line for line in second.output.splitlines())


def test_a_paused_crawl_sends_nothing_until_it_is_resumed(web, cluster):
    site = web.site(pages=200)
    site.latency = 0.3
    worker = cluster.start_worker(site.url)
    site.wait_for_requests(2)

    cluster.run("pause", "free")
    cluster.wait_for_status(state="paused", leased=0)
    paused = time.monotonic()
    assert cluster.status()["queued"] > 0
    site.latency = 0
    resumed = time.monotonic()
    cluster.run("resume", "free")
    worker.wait()

    assert not [request for request in site.log if paused < request.arrived < resumed]
    assert cluster.exported_urls() == site.urls


def test_delete_removes_one_crawl_and_leaves_the_other(web, cluster):
    site = web.site(pages=3)
    for worker in [cluster.start_worker(site.url, crawl=name) for name in ("a", "ab")]:
        worker.wait()
    listing = cluster.run("status").stdout
    assert listing.count("finished") == 2

    cluster.run("delete", "a")

    assert [crawl["crawl"] for crawl in json.loads(cluster.run("status", "--json").stdout)] == [
        "ab"
    ]
    assert cluster.exported_urls("ab") == site.urls
    assert len(cluster.stored_files("*.warc.gz")) == 1

    cluster.crawl(site.url, crawl="a")

    assert cluster.exported_urls("a") == site.urls


def test_deleting_a_running_crawl_is_refused_or_ends_its_worker(web, cluster):
    site = web.site(pages=500, latency=0.1)
    worker = cluster.start_worker(site.url)
    site.wait_for_requests(2)

    deletion = cluster.run("delete", "free", expect=None)

    if deletion.exit_status == 0:
        wait_until(lambda: not worker.running, "the worker to end", timeout=20)
        assert json.loads(cluster.run("status", "--json").stdout) == []
    else:
        assert "worker" in deletion.stderr
    assert "Traceback" not in worker.output


def test_crawled_text_stays_text_in_csv_on_the_terminal_and_in_the_store(web, cluster):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)"]
    site = web.site({f"/{n}": page(title=title) for n, title in enumerate(formulas)})
    site["/escape"] = page(title="\x1b]0;owned\x07\x9b2J[bold]")
    site["/x%0D%0AWARC-Type:%20forged"] = site["/..%2F..%2F..%2Fescaped"] = page()
    site["/failing"] = Reply(b"HTTP/1.1 500 \x1b[2J\r\nContent-Length: 0\r\n\r\n", raw=True)

    crawl = cluster.start_crawl_command(*site.urls, RETRY_TIMES=0).wait()
    cluster.run("export", "free", "-o", "pages.csv")

    with (cluster.folder / "pages.csv").open(encoding="utf-8-sig", newline="") as table:
        titles = {row["url"]: row["title"] for row in csv.DictReader(table)}
    assert [titles[site.at(f"/{n}")] for n in range(4)] == [f"'{text}" for text in formulas]
    for shown in (crawl, *(cluster.run(verb, "free") for verb in ("export", "dead", "status"))):
        assert not {"\x1b", "\x07", "\x9b"} & set(shown.output)
    assert not list(cluster.folder.parent.rglob("*escaped*"))
    archived = captures(cluster)
    assert archived[site.at("/x%0D%0AWARC-Type:%20forged")].kind == "response"
    assert_warcio_accepts(cluster)
