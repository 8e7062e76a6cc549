"""Pages per CPU-second of coletor and its peers, on the same static web.

The CPU time is that of the worker, start-up included, and of Valkey for those that use it.
coletor also writes each body to a WARC file; the other Python crawlers keep the URL and the title.
"""

from functools import cache

from benchmarks.crawlers import Coletor, Crawlee, Scrapy, ScrapyRedis, Wget2, WithAddon
from benchmarks.harness import check_each_once, redis_cpu_seconds, usage_at_end
from benchmarks.static_web import LINKS_PER_PAGE, PAGE_BYTES, StaticWeb

SETTINGS = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
KINDS = {kind.name: kind for kind in (Coletor, ScrapyRedis, Scrapy, Crawlee, Wget2, WithAddon)}


def size_of(bench):
    return {"hosts": bench.size(10, 30, least=2), "pages_per_host": bench.size(100, 100, least=5)}


def announce(bench):
    hosts, pages = size_of(bench).values()
    print(
        f"  {hosts} hosts of {pages} pages, gzipped, each about {PAGE_BYTES // 1000} kB with"
        f" {LINKS_PER_PAGE} links\n  {'':14}pages/CPU-s  worker CPU  Redis CPU  peak RSS"
    )


def warm_up(bench):
    """The first process compiles Python's bytecode, which takes longer than a small crawl."""
    with bench.cluster() as (cluster, _):
        cluster.crawl(MAX_IDLE_TIME_BEFORE_CLOSE=0.1)


@cache
def measure(bench, kind):
    with (
        bench.scratch() as folder,
        StaticWeb(folder, **size_of(bench)) as web,
        bench.cluster() as (cluster, valkey),
    ):
        crawler = kind(cluster, valkey, web.seeds)
        usage = usage_at_end(crawler.start_worker(**SETTINGS))
        redis_seconds = redis_cpu_seconds(valkey) if issubclass(kind, Coletor | ScrapyRedis) else 0
        check_each_once(kind.name, "served", web.take_log(), web.urls)
        if (exported := crawler.exported_urls()) is not None:
            check_each_once(kind.name, "exported", exported, web.urls)
    return len(web.urls) / (usage.cpu_seconds + redis_seconds), usage, redis_seconds


def speeds_of(bench, *kinds):
    announce(bench)
    speeds = {}
    for kind in kinds:
        if advice := kind.missing():
            print(f"  {kind.name:14}not installed: {advice}")
            continue
        speeds[kind], usage, redis_seconds = measure(bench, kind)
        print(
            f"  {kind.name:14}{speeds[kind]:11.1f}{usage.cpu_seconds:10.1f} s"
            f"{redis_seconds:9.1f} s{usage.peak_megabytes:7.0f} MB",
            flush=True,
        )
    print("  Each page was served exactly once to each.")
    return speeds


def alone(bench):
    """One row of `peers` or `addon`, named by --crawler"""
    warm_up(bench)
    speeds_of(bench, KINDS[bench.crawler])


def peers(bench):
    """`free` against scrapy-redis, Scrapy, Crawlee and wget2, per CPU-second"""
    warm_up(bench)
    speeds = speeds_of(bench, ScrapyRedis, Scrapy, Crawlee, Wget2, Coletor)
    ours = speeds.pop(Coletor)
    for kind, speed in speeds.items():
        # On a smaller web, a third of coletor's time is its start-up.
        least = 10 if kind is ScrapyRedis and bench.full else None
        bench.report(f"coletor against {kind.name}", ours / speed, "times", least=least)
    if not bench.full:
        print("  The target, 10 times scrapy-redis, is for --full: here start-up weighs more.")


def addon(bench):
    """An unchanged spider with the add-on, and with scrapy-redis"""
    warm_up(bench)
    speeds = speeds_of(bench, ScrapyRedis, WithAddon)
    ratio = speeds[WithAddon] / speeds[ScrapyRedis]
    bench.report("the add-on against scrapy-redis", ratio, "times", least=1)
