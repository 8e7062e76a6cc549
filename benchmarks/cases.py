"""Crawls judged by the clock: the rate that politeness allows, and what more workers add.

The servers are slow and a worker has few slots, so that it is bound by latency or bandwidth and two
cores can show scaling. The clock starts when every worker has joined: robots.txt is held till then.
"""

import random
import threading
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial

from benchmarks.crawlers import items_in, run_spider
from benchmarks.harness import check_each_once, usage_at_end
from benchmarks.static_web import SYLLABLES
from coletor.demo.documents import article_html, pdf_bytes
from tests.support.waiting import wait_until
from tests.support.web import ROBOTS, Reply, Web, page, robots

LATENCY_SECONDS = 0.5
SLOTS = 8
SLOW_WORKER_FACTOR = 10
# As many as FilesPipeline has: one for each server.
PDF_SLOTS = 3
PDF_NUMBER = "Edital {:08}"
PDF_BYTES = 5_000_000
PDF_CHUNK_BYTES = 500_000
PDF_BYTES_PER_SECOND = 5_000_000  # for each connection


class Race:
    """A cluster and its sites, with a starting line."""

    def __init__(self, cluster, web):
        self.cluster, self.web = cluster, web
        self._start = threading.Event()
        self.started_at = None

    def site(self, fallback, **options):
        site = self.web.site({ROBOTS: robots("", hold=self._start)}, **options)
        site.fallback = fallback
        return site

    def run(self, workers):
        self.cluster.wait_for_workers()
        self.started_at = time.monotonic()
        self._start.set()
        return [usage_at_end(worker) for worker in workers]

    @property
    def seconds(self):
        """Until the last byte that a server sent."""
        return max(request.ended for request in self.web.requests) - self.started_at

    @property
    def served(self):
        return [request.url for request in self.web.requests]


@contextmanager
def new_race(bench, slots):
    with bench.cluster() as (cluster, _), Web(cluster.folder) as web:
        # The sites allow more than all the workers can ask for.
        cluster.settings |= {"CONCURRENT_REQUESTS": slots, "CONCURRENT_REQUESTS_PER_DOMAIN": 64}
        yield Race(cluster, web)


def endless(request):
    """Each page links to three new ones, and to the front page."""
    number = int(request.path[1:] or 0)
    return page("/", *(f"/{3 * number + child}" for child in (1, 2, 3)))


def article(request):
    choices = random.Random(request.path).choices

    def words(count):
        return " ".join("".join(choices(SYLLABLES, k=3)) for _ in range(count))

    paragraphs = [f"A {words(50)}." for _ in range(5)]
    return article_html(words(6), paragraphs, published="2024-05-01T12:00:00-03:00")


def report_scaling(bench, case, unit, rates):
    for workers, rate in rates.items():
        bench.report(f"{case}, workers: {workers}", rate, unit)
    bench.report(f"{case}, two workers against one", rates[2] / rates[1], "times")
    bench.report(f"{case}, three workers against one", rates[3] / rates[1], "times", least=2.7)
    print("  No page was fetched twice, and the export holds each once.")


def polite(bench):
    """Many hosts at a 2 s delay, with two workers"""
    hosts, pages, delay = bench.size(50, 200, least=2), bench.size(10, 30, least=3), 2
    print(f"  {hosts} hosts of {pages} pages, which answer at once", flush=True)
    with new_race(bench, slots=hosts) as race:
        for _ in range(hosts):
            race.site(Reply(status=404), pages=pages)
        seeds = [site.url for site in race.web.sites]
        terms = {"DOWNLOAD_DELAY": delay, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
        race.run(race.cluster.start_workers(2, *seeds, **terms))
        urls = race.web.urls
        check_each_once("coletor", "served", race.served, urls)
        check_each_once("coletor", "exported", race.cluster.exported_urls(), urls)
        gaps = [gap for site in race.web.sites for gap in site.gaps()]
    bench.report("pages a second", len(urls) / race.seconds)
    # Each page comes one delay after the request before it; the first, after robots.txt.
    share = 100 * pages * delay / race.seconds
    bench.report("of the rate that politeness allows", share, "%", least=90)
    bench.report("gaps under the delay", sum(gap < delay for gap in gaps), most=0)


def timed(bench):
    """A free crawl for a fixed time, with 1, 2 and 3 workers"""
    seconds, rates = bench.size(15, 120, least=3), {}
    print(f"  {seconds} s on 30 endless sites; {LATENCY_SECONDS} s a page, {SLOTS} slots a worker")
    for workers in (1, 2, 3):
        with new_race(bench, SLOTS) as race:
            seeds = [race.site(endless, latency=LATENCY_SECONDS).url for _ in range(30)]
            processes = race.cluster.start_workers(workers, *seeds)
            race.cluster.wait_for_workers()
            threading.Timer(seconds + 1, terminate, [processes]).start()
            race.run(processes)
            check_each_once("coletor", "served", race.served, set(race.served))
            check_each_once("coletor", "exported", race.cluster.exported_urls(), race.served)
            end = race.started_at + seconds
            rates[workers] = sum(request.ended <= end for request in race.web.requests) / seconds
    report_scaling(bench, "free", "pages/s", rates)


def terminate(processes):
    for process in processes:
        process.terminate()


def crawl_by_id(bench, count, spider, latencies):
    """One worker for each latency. The server tells them apart by their user agents."""

    def answer(request):
        return Reply(article(request), latency=latencies[int(request.headers["User-Agent"][-1])])

    with new_race(bench, SLOTS) as race:
        stem = race.site(answer).at("/Detalhe.jsp?id=")
        start = partial(race.cluster.start_worker, f"{stem}{{1..{count}}}", spider=spider)
        race.run([start(USER_AGENT=f"coletor/{number}") for number in range(len(latencies))])
        urls = [f"{stem}{number}" for number in range(1, count + 1)]
        check_each_once("coletor", "served", race.served, urls)
        check_each_once("coletor", "exported", race.cluster.exported_urls(spider), urls)
    return race


def news(bench):
    """News pages by id, with 1, 2 and 3 workers"""
    count = bench.size(720, 10_000, least=10)
    print(f"  {count:,} articles on one site; {LATENCY_SECONDS} s a page, {SLOTS} slots a worker")
    rates = {
        workers: count / crawl_by_id(bench, count, "news", [LATENCY_SECONDS] * workers).seconds
        for workers in (1, 2, 3)
    }
    report_scaling(bench, "news", "pages/s", rates)


def slow(bench):
    """Three workers, one of them on a line ten times as slow"""
    count = bench.size(720, 10_000, least=10)
    latencies = [LATENCY_SECONDS, LATENCY_SECONDS, LATENCY_SECONDS * SLOW_WORKER_FACTOR]
    print(f"  {count:,} pages by id; seconds a page: {latencies}; {SLOTS} slots a worker")
    race = crawl_by_id(bench, count, "free", latencies)
    taken = Counter(request.headers["User-Agent"] for request in race.web.requests)
    fast_end = max(
        request.ended for request in race.web.requests if request.headers["User-Agent"][-1] != "2"
    )
    bench.report("the slow worker's share of the pages", 100 * taken["coletor/2"] / count, "%")
    bench.report("the crawl", race.seconds, "s")
    bench.report("a third of the list each would take", count / 3 / SLOTS * latencies[2], "s")
    # It may finish the pages that it has begun, and no more.
    wait = race.started_at + race.seconds - fast_end
    bench.report("the wait for the slow worker at the end", wait, "s", most=latencies[2])


class Pdfs:
    """They differ only by a number in their first chunk, so that serving one costs little."""

    def __init__(self):
        whole = pdf_bytes(PDF_NUMBER.format(0), image=random.Random(0).randbytes(PDF_BYTES - 2000))
        starts = range(0, len(whole), PDF_CHUNK_BYTES)
        self._first, *self._rest = (whole[at : at + PDF_CHUNK_BYTES] for at in starts)

    def chunks(self, url):
        number = int(url.rpartition("/")[2].removesuffix(".pdf"))
        old, new = (PDF_NUMBER.format(each).encode().hex().encode() for each in (0, number))
        return [self._first.replace(old, new, 1), *self._rest]

    def answer(self, request):
        drip = PDF_CHUNK_BYTES / PDF_BYTES_PER_SECOND
        return Reply(self.chunks(request.url), content_type="application/pdf", drip=drip)

    def sites(self, race, count):
        """Three servers with a list each. Returns the lists' URLs, and the files'."""
        urls = []
        for server in range(3):
            site, paths = race.site(self.answer), [f"/{n}.pdf" for n in range(server, count, 3)]
            site["/"] = page(*paths)
            urls += map(site.at, paths)
        return [site.url for site in race.web.sites], urls


def fetch_pdfs(bench, count, workers):
    """With no `workers`, one FilesPipeline process does it.

    Returns MB/s, each process's usage, and the most connections that a server had at once.
    """
    with new_race(bench, PDF_SLOTS) as race:
        cluster, documents = race.cluster, Pdfs()
        seeds, urls = documents.sites(race, count)
        if workers:
            usages = race.run(cluster.start_workers(workers, *seeds, spider="pdf"))
            folder = cluster.home / "store" / "pdf"
            files = [(record["url"], record["file"]) for record in cluster.records("pdf")]
        else:
            words = ("-a", f"seeds={' '.join(seeds)}", "-O", "items.jsonl")
            settings = {"CONCURRENT_REQUESTS": PDF_SLOTS, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
            process = run_spider(cluster, "files_spider.py", *words, **settings)
            wait_until(lambda: race.web.sites[0].log, "Scrapy to start")
            usages, folder = race.run([process]), cluster.folder / "files"
            items = items_in(cluster.folder / "items.jsonl")
            files = [(file["url"], file["path"]) for item in items for file in item["files"]]
        name = "coletor" if workers else "FilesPipeline"
        check_each_once(name, "served", race.served, seeds + urls)
        whole = [
            url
            for url, at in files
            if (folder / at).read_bytes() == b"".join(documents.chunks(url))
        ]
        check_each_once(name, "stored as served", whole, urls)
    busiest = max(site.peak_concurrency for site in race.web.sites)
    return count * PDF_BYTES / 1e6 / race.seconds, usages, busiest


def pdfs(bench):
    """PDFs on three servers, with 1, 2 and 3 workers, beside Scrapy's FilesPipeline"""
    count = bench.size(90, 1500, least=3)
    print(
        f"  {count:,} PDFs of {PDF_BYTES / 1e6:g} MB; {PDF_BYTES_PER_SECOND / 1e6:g} MB/s a"
        f" connection, {PDF_SLOTS} slots a worker"
    )
    results = {workers: fetch_pdfs(bench, count, workers) for workers in (0, 1, 2, 3)}
    report_scaling(bench, "pdf", "MB/s", {workers: results[workers][0] for workers in (1, 2, 3)})
    for name, workers in (("one worker", 1), ("FilesPipeline", 0)):
        rate, (usage,), busiest = results[workers]
        bench.report(f"{name}: speed", rate, "MB/s")
        bench.report(f"{name}: most connections to one server", busiest)
        bench.report(f"{name}: CPU a file", 1000 * usage.cpu_seconds / count, "ms")
        bench.report(f"{name}: peak memory", usage.peak_megabytes, "MB")
