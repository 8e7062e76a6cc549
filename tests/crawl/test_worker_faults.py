"""Workers that are killed, frozen, stopped, or tripped by a page."""

import signal
from threading import Event

import psutil
import pytest

from tests.support.pipelines import TREACHEROUS
from tests.support.waiting import wait_until
from tests.support.web import in_turn, page


@pytest.fixture(autouse=True)
def short_leases(cluster):
    cluster.settings["COLETOR_LEASE_SECONDS"] = 2


def test_pages_held_by_a_killed_worker_are_stored_by_another(web, cluster):
    site = web.site(pages=50)
    never = Event()
    held = [f"/{number}" for number in range(20, 24)]
    for path in held:
        site[path] = in_turn(page(hold=never), page())
    first = cluster.start_worker(site.url, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    site.wait_for_requests(50)
    cluster.wait_for_status(done=46)

    first.kill()
    cluster.crawl(site.url, CONCURRENT_REQUESTS_PER_DOMAIN=8)

    assert cluster.exported_urls() == site.urls
    assert sorted(path for path, count in site.hits.items() if count > 1) == held


def test_a_worker_killed_at_full_speed_loses_nothing_and_the_delay_holds(web, cluster):
    sites = [web.site(pages=30) for _ in range(5)]
    seeds = [site.url for site in sites]
    cluster.settings["DOWNLOAD_DELAY"] = 0.05
    victim = cluster.start_worker(*seeds)
    web.wait_for_requests(50)

    victim.kill()
    cluster.crawl(*seeds)

    assert cluster.exported_urls() == web.urls
    assert min(gap for site in sites for gap in site.gaps()) >= 0.05


def test_a_terminated_worker_returns_its_entries_at_once_with_no_attempt_spent(web, cluster):
    sites = [web.site(pages=10, latency=0.2) for _ in range(6)]
    seeds = [site.url for site in sites]
    cluster.settings |= {"COLETOR_LEASE_SECONDS": 600, "RETRY_TIMES": 0, "CONCURRENT_REQUESTS": 4}
    first = cluster.start_worker(*seeds)
    web.wait_for_requests(10)

    first.terminate()
    first.wait()

    status = cluster.status()
    assert (status["leased"], status["dead"]) == (0, 0)
    assert status["queued"] > 0
    for site in sites:
        site.latency = 0
    cluster.crawl(*seeds)
    assert cluster.exported_urls() == web.urls
    assert len(web.requests) == 60


def test_a_worker_frozen_past_its_lease_cannot_change_the_result(web, cluster):
    answer_late = Event()
    site = web.site({"/": page("/contested"), "/after": page()})
    site["/contested"] = in_turn(
        page(title="stale", hold=answer_late), page("/after", title="fresh")
    )
    frozen = cluster.start_worker(site.url)
    site.wait_for_requests(2)
    frozen.freeze()
    answer_late.set()

    cluster.crawl(site.url)
    frozen.thaw()
    frozen.wait()

    titles = {record["url"]: record["title"] for record in cluster.records()}
    assert sorted(titles) == site.urls
    assert titles[site.at("/contested")] == "fresh"


def test_a_download_longer_than_the_lease_is_not_repeated(web, cluster):
    site = web.site({"/": page(latency=5)})

    for worker in cluster.start_workers(2, site.url):
        worker.wait()

    assert site.paths == ["/"]


def test_a_page_that_kills_every_worker_is_a_dead_letter_and_its_neighbours_are_not(web, cluster):
    site = web.site(pages=8)
    innocent = site.urls
    site["/"] = page("/1", "/2", "/3", "/kills", "/4", "/5", "/6", "/7")
    site["/kills"] = page()
    cluster.settings |= {"ITEM_PIPELINES": TREACHEROUS, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}

    statuses = []
    while 0 not in statuses and len(statuses) < 10:
        statuses.append(cluster.crawl(site.url, expect=None).exit_status)

    assert statuses == [-signal.SIGKILL] * 5 + [0]
    assert cluster.exported_urls() == innocent
    assert list(cluster.dead()) == [site.at("/kills")]


def test_a_second_signal_does_not_wait_for_the_download(web, cluster):
    never = Event()
    site = web.site({"/": lambda request: never.wait(60) and page()})
    worker = cluster.start_worker(site.url)
    site.wait_for_requests(1)

    worker.terminate()
    worker.wait_for_output("shutting down gracefully")
    worker.terminate()
    worker.wait(expect=1, timeout=20)
    never.set()

    assert "stopped by force" in worker.output


@pytest.mark.parametrize("step", ["opening", "closing"])
def test_a_signal_while_a_worker_opens_or_closes_lets_it_leave_in_order(web, cluster, step):
    site = web.site(pages=30)
    pipelines = {"tests.support.pipelines.TerminatedWhile": 1}

    worker = cluster.crawl(site.url, max_pages=5, ITEM_PIPELINES=pipelines, TERMINATED_WHILE=step)

    status = cluster.status()
    assert (status["workers"], status["leased"]) == (0, 0)
    assert "Spider closed" in worker.output
    assert "Traceback" not in worker.output


def test_the_crawl_command_replaces_a_worker_that_died(web, cluster):
    site = web.site(pages=30, latency=0.05)
    crawl = cluster.start_crawl_command(site.url)
    site.wait_for_requests(5)

    for worker in wait_until(psutil.Process(crawl.pid).children):
        worker.kill()
    crawl.wait()

    assert cluster.exported_urls() == site.urls


def test_an_error_in_a_pipeline_fails_the_attempt_and_drop_item_does_not(web, cluster):
    site = web.site({"/": page("/fails", "/dropped"), "/fails": page(), "/dropped": page()})

    cluster.crawl(site.url, ITEM_PIPELINES=TREACHEROUS, RETRY_TIMES=1)

    assert (site.hits["/fails"], site.hits["/dropped"]) == (2, 1)
    assert cluster.exported_urls() == [site.url]
    (letter,) = cluster.dead().values()
    assert (letter["url"], letter["attempts"]) == (site.at("/fails"), 2)
    assert "the pipeline choked" in letter["reason"]
