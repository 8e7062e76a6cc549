"""What a worker holds over a long crawl, what it burns while idle, and what `export` needs."""

import json
import time
from statistics import median

import psutil

from benchmarks.harness import check_each_once, redis_cpu_seconds, usage_at_end
from benchmarks.per_core import SETTINGS
from benchmarks.static_web import TreeWeb
from coletor.store.location import open_store
from coletor.store.model import Visit

VISITS_IN_A_COMMIT = 5000


def urls_in(path):
    with path.open() as lines:
        yield from (json.loads(line)["url"] for line in lines)


def memory(bench):
    """A worker's memory over a long crawl"""
    with (
        bench.scratch() as folder,
        TreeWeb(folder, hosts=bench.size(9, 91)) as web,
        bench.cluster() as (cluster, _),
    ):
        print(f"  {len(web.urls):,} pages of 2 kB on {len(web.seeds)} hosts", flush=True)
        samples = []
        worker = cluster.start_worker(*web.seeds, **SETTINGS)
        usage = usage_at_end(worker, lambda size: samples.append((web.log.stat().st_size, size)))
        whole_log = web.log.stat().st_size
        check_each_once("coletor", "served", web.take_log(), web.urls)
        cluster.run("export", "free", "-o", folder / "pages.jsonl")
        check_each_once("coletor", "exported", urls_in(folder / "pages.jsonl"), web.urls)

    def resident(share):
        nearest = sorted(samples, key=lambda sample: abs(sample[0] / whole_log - share))
        return median(size for _, size in nearest[:3])

    for share in (0.1, 0.25, 0.5, 0.75, 0.98):
        bench.report(f"resident after {share:.0%} of the pages", resident(share), "MB")
    bench.report("a worker's peak memory", usage.peak_megabytes, "MB", most=200)
    growth = 100 * (resident(0.98) / resident(0.5) - 1)
    bench.report("growth in the second half", growth, "%", most=5)
    bench.report("pages per CPU-second of the worker", len(web.urls) / usage.cpu_seconds)


def idle(bench):
    """A worker's CPU as it starts, and while it waits for seeds"""
    seconds = bench.size(20, 120)
    with bench.cluster() as (cluster, valkey):
        cluster.crawl(MAX_IDLE_TIME_BEFORE_CLOSE=0.1)  # It compiles the bytecode.
        whole_life = usage_at_end(cluster.start_worker(MAX_IDLE_TIME_BEFORE_CLOSE=0.1))
        worker = cluster.start_worker()
        cluster.wait_for_workers()
        time.sleep(2)
        process = psutil.Process(worker.pid)
        before = sum(process.cpu_times()[:2]), redis_cpu_seconds(valkey)
        time.sleep(seconds)
        after = sum(process.cpu_times()[:2]), redis_cpu_seconds(valkey)
        assert worker.running, worker.report()
    ours, theirs = (100 * (end - start) / seconds for start, end in zip(before, after, strict=True))
    bench.report("to start, join and leave", whole_life.cpu_seconds, "CPU-s")
    bench.report(f"an idle worker, over {seconds} s", ours, "% core", most=1)
    bench.report("Valkey meanwhile", theirs, "% core")


def export(bench):
    """`coletor export` of a large store"""
    count = bench.size(100_000, 1_000_000, least=100)
    peaks = []
    with bench.cluster() as (cluster, _):
        cluster.crawl(MAX_IDLE_TIME_BEFORE_CLOSE=0.1)
        writer = open_store(str(cluster.home / "store"), "free").writer("benchmark")
        output = cluster.folder / "records.jsonl"
        for first, last in ((0, count // 10), (count // 10, count)):
            for start in range(first, last, VISITS_IN_A_COMMIT):
                numbers = range(start, min(start + VISITS_IN_A_COMMIT, last))
                writer.commit([visit_of(number) for number in numbers], {})
            usage = usage_at_end(cluster.start("export", "free", "-o", output))
            check_each_once("export", "written", urls_in(output), map(url_of, range(last)))
            peaks.append(usage.peak_megabytes)
            bench.report(f"export of {last:,} records", usage.cpu_seconds, "CPU-s")
            bench.report(f"peak memory for {last:,} records", peaks[-1], "MB", most=200)
        writer.close()
    bench.report("memory for ten times the records", peaks[1] / peaks[0], "times", most=1.5)


def url_of(number):
    return f"https://jornal.example/2024/05/prefeitura-anuncia-obra-{number}.html"


def visit_of(number):
    """A record with the fields of `free`. Ids are scattered, as fingerprints are."""
    entry_id = f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"
    record = {
        "id": f"{entry_id}-0",
        "url": url_of(number),
        "status": 200,
        "fetched_at": "2024-05-01T12:00:00.000+00:00",
        "content_type": "text/html; charset=utf-8",
        "title": f"Prefeitura anuncia a obra número {number}",
        "sha256": entry_id * 4,
        "size": 60_000,
        "depth": 3,
        "parent": f"{entry_id}-0",
    }
    return Visit(entry_id, 1, url_of(number), "stored", "", [record])
