"""Delays, concurrency, fairness and bandwidth, as the sites see them."""

import os
from threading import Event

from tests.support.waiting import wait_until
from tests.support.web import Reply, page, robots


def test_three_workers_of_two_crawls_keep_the_default_delay_of_one_second(web, cluster):
    site = web.site({"/a": page("/a1", "/a2"), "/b": page("/b1", "/b2")})
    site.fallback = page()
    del cluster.settings["DOWNLOAD_DELAY"]

    workers = cluster.start_workers(2, site.at("/a"), crawl="first")
    workers.append(cluster.start_worker(site.at("/b"), crawl="second"))
    for worker in workers:
        worker.wait()

    assert sorted(site.paths) == ["/a", "/a1", "/a2", "/b", "/b1", "/b2"]
    assert min(site.gaps()) >= 1
    assert site.hits["/robots.txt"] == 1


def test_between_two_crawls_the_longer_delay_holds(web, cluster):
    site = web.site({"/slow": page(*(f"/slow/{number}" for number in range(500)))})
    site["/fast"] = page(*(f"/fast/{number}" for number in range(5)))
    site.fallback = page()
    cluster.start_worker(site.at("/slow"), crawl="slow", DOWNLOAD_DELAY=0.3)
    site.wait_for_requests(2)

    cluster.crawl(site.at("/fast"), crawl="fast", CONCURRENT_REQUESTS_PER_DOMAIN=8)

    assert min(site.gaps()) >= 0.3


def test_crawl_delay_and_download_slots_only_lengthen_the_delay(web, cluster):
    def asking(delay):
        rules = robots(f"User-agent: *\nCrawl-delay: {delay}\n")
        return web.site({"/robots.txt": rules}, pages=3)

    longer, fraction, shorter, nonsense = map(asking, (2, 0.5, 0.01, "soon"))
    listed = web.site(pages=3)

    cluster.crawl(
        *(site.url for site in web.sites),
        DOWNLOAD_DELAY=0.2,
        DOWNLOAD_SLOTS={f"127.0.0.1:{listed.port}": {"delay": 1}},
    )

    assert [len(site.paths) for site in web.sites] == [3] * 5
    for site, delay in [(longer, 2), (fraction, 0.5), (shorter, 0.2), (nonsense, 0.2), (listed, 1)]:
        assert min(site.gaps()) >= delay
    assert nonsense.log[-1].arrived < longer.log[-1].arrived


def test_concurrency_for_a_host_is_shared_by_all_workers_and_used(web, cluster):
    site = web.site(pages=40, latency=0.1)
    both_joined = Event()
    site["/robots.txt"] = Reply(status=404, hold=both_joined)

    workers = cluster.start_workers(2, site.url, CONCURRENT_REQUESTS_PER_DOMAIN=3)
    cluster.wait_for_workers()
    both_joined.set()
    for worker in workers:
        worker.wait()

    assert len(site.paths) == 40
    assert site.peak_concurrency == 3


def test_a_huge_host_and_a_stuck_one_do_not_starve_a_small_one(web, cluster):
    small = web.site(pages=10)
    stuck = web.site({"/": page(hold=Event())})
    huge = web.site({"/": page(*(f"/{number}" for number in range(5000)), stuck.url, small.url)})
    huge.fallback = page()

    cluster.start_worker(huge.url, CONCURRENT_REQUESTS=2)
    small.wait_for_requests(10)

    before = [request for request in huge.log if request.arrived < small.log[-1].arrived]
    assert len(before) < 50
    assert stuck.paths == ["/"]


def test_one_gate_can_cover_the_hosts_of_one_address(web, cluster):
    sites = [web.site(pages=3), web.site(pages=3)]

    cluster.crawl(*(site.url for site in sites), DOWNLOAD_DELAY=0.2, COLETOR_GATE="ip")

    assert len(web.requests) == 6
    assert min(web.gaps()) >= 0.2


def test_bandwidth_is_capped_for_the_whole_cluster(web, cluster):
    size, cap, seconds = 50_000, 500_000, 10
    for _ in range(4):
        site = web.site({"/": page(*(f"/{number}" for number in range(500)))})
        site.fallback = lambda _: Reply(os.urandom(size), content_type="application/octet-stream")

    cluster.start_workers(2, *(site.url for site in web.sites), COLETOR_BANDWIDTH="500kB/s")
    web.wait_for_requests(1)
    start = web.requests[0].arrived
    wait_until(lambda: web.requests[-1].arrived > start + seconds + 2, interval=0.2)

    def sent_from(moment):
        window = (r for r in web.requests if moment <= r.arrived < moment + seconds)
        return sum(request.bytes_sent for request in window)

    fullest = max(sent_from(request.arrived) for request in web.requests)
    assert 0.9 * cap * seconds <= fullest <= 1.1 * cap * seconds
