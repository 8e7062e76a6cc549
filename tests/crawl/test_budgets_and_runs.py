"""Budgets, runs and the arguments that a crawl remembers."""

from tests.support.web import page


def endless(web, **options):
    """A site where every page links to 100 new ones."""

    def answer(request):
        number = int(request.path[1:] or 0)
        return page(*(f"/{number * 100 + child}" for child in range(1, 101)))

    site = web.site(**options)
    site.fallback = answer
    return site


def test_a_host_stops_at_its_budget_and_the_others_go_on(web, cluster):
    greedy, modest = endless(web), web.site(pages=20)

    cluster.crawl(greedy.url, modest.url, max_pages_per_host=500, CONCURRENT_REQUESTS_PER_DOMAIN=4)

    assert (len(greedy.paths), len(modest.paths)) == (500, 20)
    status = cluster.status()
    assert status["state"] == "finished"
    assert sum(status["refused"].values()) == 500 * 100 - 499


def test_max_pages_counts_for_the_cluster_and_keeps_the_queue_for_the_next_run(web, cluster):
    site = endless(web, latency=0.1)
    cluster.settings["CONCURRENT_REQUESTS_PER_DOMAIN"] = 4
    waiting = cluster.start_worker()
    cluster.wait_for_workers()

    cluster.crawl(site.url, max_pages=30)
    waiting.wait()

    assert len(site.paths) == len(cluster.records()) == 30
    status = cluster.status()
    assert (status["state"], status["queued"]) == ("spent", 30 * 100 - 29)

    cluster.crawl(site.url, max_pages=10)

    assert len(site.paths) == 40
    assert len(set(site.paths)) >= 39


def test_pages_that_are_gone_spend_no_page_budget(web, cluster):
    site = web.site({"/": page("/gone-1", "/gone-2", "/a", "/b", "/c")})
    site["/a"] = site["/b"] = site["/c"] = page()

    cluster.crawl(site.url, max_pages=3)

    assert len(cluster.records()) == 3


def test_max_time_ends_the_run_and_keeps_the_queue(web, cluster):
    site = endless(web, latency=0.05)

    cluster.crawl(site.url, max_time=2)

    assert site.requests[-1].arrived - site.log[0].arrived < 4
    status = cluster.status()
    assert (status["state"], status["leased"]) == ("spent", 0)
    assert status["queued"] > 0


def test_a_new_run_fetches_the_seed_again_and_then_only_what_is_new(web, cluster):
    site = web.site({"/": page("/old", title="Monday"), "/old": page(), "/new": page()})
    cluster.crawl(site.url)
    site["/"] = page("/old", "/new", title="Tuesday")

    cluster.crawl(site.url)

    assert site.paths == ["/", "/old", "/", "/new"]
    records = cluster.records()
    assert sorted(record["url"] for record in records) == site.urls
    assert [record["title"] for record in records if record["url"] == site.url] == ["Tuesday"]
    assert cluster.status()["run"] == 2


def test_a_worker_joins_by_name_and_keeps_the_saved_arguments(web, cluster):
    site = web.site(pages=40, latency=0.05)
    site["/39"] = page("/denied", "/deeper")
    first = cluster.start_worker(site.url, crawl="jornais", deny="denied")
    site.wait_for_requests(3)
    first.terminate()
    first.wait()
    assert "/39" not in site.paths

    cluster.crawl(crawl="jornais", MAX_IDLE_TIME_BEFORE_CLOSE=1)

    assert "/deeper" in site.paths
    assert "/denied" not in site.paths


def test_an_argument_given_again_replaces_the_saved_one_and_says_so(web, cluster):
    site = web.site({"/": page("/alpha", "/beta")})
    cluster.crawl(site.url, deny="alpha")

    again = cluster.run("crawl", "free", site.url, "-a", "deny=beta", "-s", "DOWNLOAD_DELAY=0")

    assert any(
        all(word in line for word in ("deny", "alpha", "beta"))
        for line in again.output.splitlines()
    )
    assert site.paths == ["/", "/beta", "/", "/alpha"]


def test_other_seeds_for_an_unfinished_crawl_with_the_default_name_are_refused(web, cluster):
    site, other = web.site(pages=100, latency=0.1), web.site(pages=1)
    first = cluster.start_worker(site.url)
    site.wait_for_requests(2)
    first.kill()

    refused = cluster.crawl(other.url, expect=2)

    assert "crawl=" in refused.stderr
    assert "delete" in refused.stderr
    assert other.log == []
