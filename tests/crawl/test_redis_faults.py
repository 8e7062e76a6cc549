"""Redis that is down, slow, full or forgetful."""

import time

from tests.support.waiting import wait_until
from tests.support.web import Reply, page


def assert_complete(cluster, web):
    assert cluster.exported_urls() == web.urls
    status = cluster.status()
    assert (status["admitted"], status["done"]) == (len(web.urls), len(web.urls))
    assert (status["queued"], status["leased"], status["dead"]) == (0, 0, 0)


def test_a_worker_waits_out_a_redis_restart_and_says_so_once(web, cluster, valkey):
    site = web.site(pages=200)
    worker = cluster.start_worker(site.url, COLETOR_LEASE_SECONDS=2, LOG_LEVEL="WARNING")
    site.wait_for_requests(20)

    valkey.kill()
    time.sleep(10)  # the outage itself
    complaints = [line for line in worker.stderr.splitlines() if "Redis" in line]
    valkey.start()
    worker.wait()

    assert len(complaints) == 1
    assert "Traceback" not in worker.output
    assert_complete(cluster, web)


def test_a_worker_gives_up_on_a_redis_that_stays_down(web, cluster, valkey):
    site = web.site(pages=200, latency=0.05)
    worker = cluster.start_worker(site.url, COLETOR_OUTAGE_SECONDS=1)
    site.wait_for_requests(3)

    valkey.kill()
    worker.wait(expect=1)

    assert "Redis" in worker.stderr.splitlines()[-1]
    assert "Traceback" not in worker.output


def test_a_worker_cut_off_from_redis_stops_sending_and_another_takes_over(web, cluster, relay):
    site = web.site(pages=30)
    cluster.settings |= {"COLETOR_LEASE_SECONDS": 2, "DOWNLOAD_DELAY": 0.1}
    isolated = cluster.start_worker(site.url, REDIS_URL=relay.url, USER_AGENT="isolated")
    site.wait_for_requests(5)

    relay.cut()
    cut = time.monotonic()
    cluster.crawl(site.url)
    relay.mend()
    isolated.wait()

    late = [request for request in site.log if request.arrived > cut + 2]
    assert "isolated" not in {request.headers["User-Agent"] for request in late}
    assert min(site.gaps()) >= 0.1
    assert_complete(cluster, web)


def test_lost_replies_and_flushed_scripts_lose_and_double_nothing(web, cluster, valkey, relay):
    site = web.site()
    for number in range(60):
        site[f"/{number}"] = page(
            *(f"/{child}" for child in (number + 1, number + 2) if child < 60)
        )
    worker = cluster.start_worker(site.at("/0"), REDIS_URL=relay.url, COLETOR_LEASE_SECONDS=2)

    for step in range(1, 7):
        site.wait_for_requests(step * 5)
        site.latency = 0.05
        valkey.client.script_flush()
        site.wait_for_requests(step * 5 + 2)
        relay.drop_reply()
        wait_until(lambda step=step: relay.replies_dropped == step)
    worker.wait()

    assert_complete(cluster, web)


def test_a_slow_redis_does_not_hold_up_downloads(web, cluster, relay):
    def dripping(_):
        return Reply(iter([b"x"] * 20), drip=0.05)

    site = web.site({f"/{number}": dripping for number in range(30)})
    relay.latency = 0.1

    cluster.crawl(*site.urls, REDIS_URL=relay.url, CONCURRENT_REQUESTS_PER_DOMAIN=10)

    # One blocking call for each request would space their starts 100 ms apart or more.
    arrivals = [request.arrived for request in site.requests]
    assert min(last - first for first, last in zip(arrivals, arrivals[9:], strict=False)) < 0.5
    assert site.peak_concurrency == 10
    assert_complete(cluster, web)


def test_a_full_redis_is_waited_for(web, cluster, valkey):
    site = web.site()
    for number in range(60):
        site[f"/{number}"] = page(f"/{min(number + 1, 59)}", latency=0.02)
    worker = cluster.start_worker(site.at("/0"), COLETOR_LEASE_SECONDS=2, LOG_LEVEL="WARNING")
    site.wait_for_requests(5)

    valkey.client.config_set("maxmemory", 1)
    worker.wait_for_output("memory")
    assert cluster.status()["done"] < 60
    valkey.client.config_set("maxmemory", 0)
    worker.wait()

    assert_complete(cluster, web)


def test_a_callback_that_waits_for_a_lost_redis_does_not_keep_the_worker_alive(
    web, cluster, valkey
):
    def article(request):
        valkey.kill()
        return page(title="Vacinação começa", text=f"<article><p>{'Os postos abrem. ' * 80}")

    site = web.site({"/2024/05/09/vacinacao": article})
    worker = cluster.crawl(*site.urls, spider="news", COLETOR_OUTAGE_SECONDS=1, expect=1)

    assert "coletor: cannot use Redis" in worker.stderr
    assert "Traceback" not in worker.stderr
