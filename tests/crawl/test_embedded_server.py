"""With no Redis configured, the processes of one home share a server that looks after itself."""

import contextlib
import json
from threading import Event

import psutil

from tests.support.waiting import wait_until
from tests.support.web import Reply, page


def servers(cluster):
    found = []
    for process in cluster.detached_processes():
        with contextlib.suppress(psutil.Error):
            if process.name().startswith(("valkey", "redis")) and process.status() != "zombie":
                found.append(process)
    return found


def test_a_crawl_needs_no_server_and_its_state_outlives_the_one_that_stopped(web, embedded):
    site = web.site(pages=30)
    embedded.home = embedded.folder / "meus dados" / ("coleção " * 15).strip()
    feed = embedded.folder / "pages.jsonl"

    embedded.crawl(site.url, max_pages=20, extra=["-O", feed])
    wait_until(lambda: not embedded.detached_processes(), "the server to stop", interval=0.3)

    assert len([json.loads(line) for line in feed.read_text().splitlines()]) == 20
    status = embedded.status()
    assert (status["done"], status["queued"]) == (20, 10)


def test_workers_started_together_share_one_private_server(web, embedded):
    site = web.site(pages=20)
    all_joined = Event()
    site["/robots.txt"] = Reply(status=404, hold=all_joined)

    workers = embedded.start_workers(3, site.url)
    embedded.wait_for_workers()
    (server,) = servers(embedded)
    listening = [
        connection
        for process in (server, *(psutil.Process(worker.pid) for worker in workers))
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN
    ]
    all_joined.set()
    for worker in workers:
        worker.wait()

    assert listening == []
    assert set(site.hits.values()) == {1}
    assert embedded.exported_urls() == site.urls


def test_the_server_outlives_the_worker_that_started_it(web, embedded):
    site = web.site(pages=40)
    starter_is_dead = Event()
    site["/1"] = page(hold=starter_is_dead)
    embedded.settings["COLETOR_LEASE_SECONDS"] = 2
    starter = embedded.start_worker(site.url)
    site.wait_for_requests(1)
    (server,) = servers(embedded)
    second = embedded.start_worker(site.url)
    embedded.wait_for_workers()

    starter.kill()
    starter_is_dead.set()
    site.wait_for_requests(30)

    assert server.is_running()
    second.wait()
    assert embedded.exported_urls() == site.urls


def test_a_killed_server_is_started_again_by_the_worker(web, embedded):
    site = web.site(pages=40, latency=0.03)
    worker = embedded.start_worker(site.url, COLETOR_LEASE_SECONDS=2)
    site.wait_for_requests(10)

    (server,) = servers(embedded)
    server.kill()
    worker.wait()

    assert embedded.exported_urls() == site.urls


def test_the_default_home_is_in_the_current_folder(web, embedded):
    site = web.site(pages=2)
    embedded.env["COLETOR_HOME"] = None

    embedded.start_crawl_command(site.url).wait()

    assert embedded.exported_urls() == site.urls
    assert list((embedded.folder / "coletor-data").rglob("*.warc.gz"))
