"""`coletor scale` with real workers, judged by the processes and by what the site saw."""

import threading
from contextlib import suppress

import psutil
import pytest

from coletor.frontier.crawl import Crawl
from coletor.frontier.metrics import read_metrics
from coletor.frontier.scaling import recent_decisions
from tests.frontier.driver import server_at
from tests.support.cluster import flags
from tests.support.sockets import spare_port
from tests.support.waiting import wait_until
from tests.support.web import page


@pytest.fixture
def crawl(cluster, valkey):
    cluster.crawl(MAX_IDLE_TIME_BEFORE_CLOSE=0.01, max_depth=0, max_pages=30)
    return Crawl(server_at(valkey.url), "free")


def scale(cluster, *words, **settings):
    return cluster.start("scale", "free", *words, *flags("-s", settings))


def workers_of(cluster):
    found = {}
    for process in cluster.detached_processes():
        with suppress(psutil.Error, IndexError):
            if "COLETOR_NODE=" in (last := process.cmdline()[-1]):
                found[last.rpartition("=")[2]] = process
    return found


def contents(redis):
    return {key: redis.dump(key) for key in redis.scan_iter()}


def test_a_standby_adopts_and_replaces_nodes_and_adds_none_for_a_polite_host(web, cluster, crawl):
    site = web.site(pages=200)
    crawl.inject([url.encode() for url in site.urls])
    goal = ("--sla", 20, "--slots", 3, "--max", 4)

    before = contents(crawl.server.redis)
    assert "launch 1" in scale(cluster, *goal, "--dry-run").wait().stdout
    assert contents(crawl.server.redis) == before
    assert not workers_of(cluster)

    first = scale(cluster, *goal, DOWNLOAD_DELAY=2)
    first.wait_for_output("politeness allows no faster pace")
    port = spare_port()
    standby = scale(cluster, *goal, DOWNLOAD_DELAY=2, COLETOR_METRICS_PORT=port)
    standby.wait_for_output("Standing by")
    [(node, worker)] = workers_of(cluster).items()
    assert not [each for each in worker.net_connections() if each.status == "LISTEN"]
    first.kill()
    standby.wait_for_output("nodes found: 1")
    assert list(workers_of(cluster)) == [node]

    worker.kill()
    standby.wait_for_output(f"Node {node} has ended")
    wait_until(lambda: [each for each in read_metrics(crawl).workers if each.node != node])
    [replacement] = workers_of(cluster).values()
    listening = wait_until(
        lambda: [c for c in replacement.net_connections() if c.status == "LISTEN"]
    )
    assert [connection.laddr for connection in listening] == [("127.0.0.1", port)]
    status = cluster.status()
    assert (status["run"], status["scaler"]["obstacle"]) == (1, "politeness")
    assert [each["slots"] for each in status["worker_reports"]] == [3]
    assert sum(decision.launched for decision in recent_decisions(crawl)) == 2

    standby.terminate()
    standby.wait()
    assert len(workers_of(cluster)) == 1
    scale(cluster, *goal, "--stop").wait()
    assert not workers_of(cluster)
    assert len(site.paths) == len(set(site.paths))


def test_a_node_that_does_not_drain_is_ended_and_its_entries_return(web, cluster, crawl):
    site, hold = web.site(), threading.Event()
    site["/stuck"] = page(hold=hold)
    crawl.inject([site.at("/stuck").encode()])
    settings = {"DOWNLOAD_DELAY": 0, "COLETOR_DRAIN_SECONDS": 1, "COLETOR_LEASE_SECONDS": 600}
    scaler = scale(cluster, "--sla", 6, "--fixed", 0, "--max", 1, **settings)
    scaler.wait_for_output("has not drained within")
    site.wait_for_requests(2)
    hold.set()
    wait_until(lambda: crawl.status().done == 1)
    assert cluster.exported_urls() == [site.at("/stuck")]

    # A node joins the run whose budget is spent, and does not begin another.
    scaler.terminate()
    scaler.wait()
    crawl.server.redis.hset("coletor:crawl:free:state", "pages", 30)
    wait_until(lambda: not workers_of(cluster))
    feeds = {str(cluster.folder / "items.json"): {}}
    late = cluster.crawl(COLETOR_NODE="late", STATS_DUMP=True, FEEDS=feeds)
    assert "'queue/done': 1," in late.stderr
    assert [feed.name for feed in cluster.folder.glob("items.*")] == ["items.late.json"]
    assert (crawl.status().run, crawl.status().spent) == (1, "max_pages")
