"""Wrong use gets one line that names the cause, and the right exit status."""

import pytest

from tests.support.web import Reply, robots


def assert_one_line(process, cause):
    lines = process.output.strip().splitlines()
    assert len(lines) == 1, process.report()
    assert cause in lines[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["htp://127.0.0.1:PORT/"], "htp://"),
        (["./missing-seeds.txt"], "missing-seeds.txt"),
        (["SEED", "-a", "max_page=5"], "max_page"),
        (["SEED", "-a", "max_pages=many"], "max_pages"),
        (["SEED", "-a", "scope=world"], "scope"),
        (["SEED", "-a", "deny=(open"], "deny"),
        (["SEED", "-a", "crawl=../outside"], "../outside"),
        (["SEED", "-s", "DOWNLOAD_DELAY=soon"], "DOWNLOAD_DELAY"),
        (["SEED", "-s", "DOWNLOAD_SLOTS={x"], "DOWNLOAD_SLOTS"),
        (["SEED", "-s", "COLETOR_LEASE_SECONDS=-1"], "COLETOR_LEASE_SECONDS"),
        (["SEED", "-s", "COLETOR_BANDWIDTH=fast"], "COLETOR_BANDWIDTH"),
        (["SEED", "-s", "REDIS_URL=http://ana:segredo@127.0.0.1:PORT"], "REDIS_URL"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_wrong_use_of_the_crawl_command(web, cluster, words, cause):
    site = web.site(pages=1)
    words = [word.replace("SEED", site.url).replace("PORT", str(site.port)) for word in words]

    refused = cluster.run("crawl", "free", *words, "--workers", 2, expect=2)

    assert_one_line(refused, cause)
    assert "segredo" not in refused.output
    assert site.log == []


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"seeds": "./missing-seeds.txt"}, "missing-seeds.txt"),
        ({"max_page": 5}, "max_page"),
        ({"COLETOR_GATE": "street"}, "COLETOR_GATE"),
    ],
    ids=["seed", "argument", "setting"],
)
def test_wrong_use_of_scrapy_crawl(web, cluster, keywords, cause):
    refused = cluster.crawl(web.site(pages=1).url, expect=2, **keywords)

    assert cause in refused.stderr.splitlines()[-1]
    assert "Traceback" not in refused.output


def test_an_unknown_spider_is_named(web, cluster):
    assert_one_line(cluster.run("crawl", "fre", web.site().url, expect=2), '"fre"')


@pytest.mark.parametrize("command", ["status", "export", "dead", "pause", "resume", "delete"])
def test_an_unknown_crawl_is_named(cluster, command):
    assert_one_line(cluster.run(command, "nenhum", expect=2), "nenhum")


def test_an_unreachable_redis_is_named_without_its_password(web, cluster):
    closed, site = web.site(listening=False), web.site(pages=1)
    cluster.env["REDIS_URL"] = f"redis://:segredo@127.0.0.1:{closed.port}/0"

    commands = [cluster.start("status"), cluster.start_crawl_command(site.url)]
    worker = cluster.start_worker(site.url).wait(expect=1)

    for command in commands:
        assert_one_line(command.wait(expect=1), f"127.0.0.1:{closed.port}")
    assert f"127.0.0.1:{closed.port}" in worker.stderr.splitlines()[-1]
    assert "Traceback" not in worker.output
    assert "segredo" not in cluster.report()


def test_a_redis_password_is_used_and_never_shown(web, cluster, valkey):
    site = web.site(pages=2)
    valkey.client.config_set("requirepass", "segredo")
    wrong = valkey.url.replace("//", "//:segredo-errado@")
    refused = cluster.run("status", env={"REDIS_URL": wrong}, expect=1)
    cluster.env["REDIS_URL"] = right = valkey.url.replace("//", "//:segredo@")

    worker = cluster.crawl(site.url, REDIS_URL=right, LOG_LEVEL="DEBUG")

    assert_one_line(refused, "password")
    assert "segredo" not in refused.output + worker.output + str(cluster.status())


def test_a_redis_that_may_lose_the_frontier_gets_a_warning(web, cluster, valkey):
    valkey.client.config_set("appendonly", "no")
    valkey.client.config_set("maxmemory", "100mb")
    valkey.client.config_set("maxmemory-policy", "allkeys-lru")

    crawl = cluster.start_crawl_command(web.site(pages=1).url).wait()

    assert "evict" in crawl.output
    assert "appendonly" in crawl.output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"listening": False}, "refused"),
        ({"routes": {"/robots.txt": robots("User-agent: *\nDisallow: /")}}, "robots.txt"),
        ({"routes": {"/": Reply(status=403)}}, "403"),
    ],
    ids=["closed-port", "forbidden", "blocked"],
)
def test_a_crawl_that_stored_nothing_says_why(web, cluster, options, cause):
    crawl = cluster.start_crawl_command(web.site(**options).url).wait(expect=1)

    assert cause in crawl.output
    assert "Traceback" not in crawl.output
