"""Pages per CPU-second of coletor and of stock scrapy-redis, on the same static web.

The CPU time is that of the workers, start-up included, and of Valkey, which syncs every write.
coletor also writes each body to a WARC file; the other keeps only the URL and the title.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.crawlers import CRAWLERS
from benchmarks.static_web import LINKS_PER_PAGE, PAGE_BYTES, StaticWeb, find_nginx
from tests.support.cluster import Cluster
from tests.support.valkey import Valkey

SETTINGS = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
NO_NGINX = "This benchmark needs nginx: `apt install nginx-light`, or `brew install nginx`."


@dataclass(frozen=True)
class Measurement:
    pages: int
    wall_seconds: float
    worker_cpu_seconds: float
    redis_cpu_seconds: float
    peak_worker_bytes: int

    @property
    def pages_per_cpu_second(self):
        return self.pages / (self.worker_cpu_seconds + self.redis_cpu_seconds)


def resources_used(worker):
    _, status, usage = os.wait4(worker.pid, 0)
    worker.popen.returncode = os.waitstatus_to_exitcode(status)
    worker.wait()
    return usage


def check_whole_job(name, what, found, urls):
    expected = Counter(urls)
    if found != expected:
        missing, extra = (expected - found).total(), (found - expected).total()
        sys.exit(f"{name} did not do the job: {missing} pages not {what}, {extra} too many")


def measure(name, web, folder, workers, settings):
    with Valkey(folder / "valkey") as valkey, Cluster(folder / "cluster", valkey.url) as cluster:
        crawler = CRAWLERS[name](cluster, valkey, web.seeds)
        started = time.monotonic()
        processes = [crawler.start_worker(**settings) for _ in range(workers)]
        usages = [resources_used(process) for process in processes]
        wall_seconds = time.monotonic() - started
        cpu = valkey.client.info("cpu")
        check_whole_job(name, "served", web.take_log(), web.urls)
        check_whole_job(name, "exported", Counter(crawler.exported_urls()), web.urls)
    return Measurement(
        pages=len(web.urls),
        wall_seconds=wall_seconds,
        worker_cpu_seconds=sum(usage.ru_utime + usage.ru_stime for usage in usages),
        redis_cpu_seconds=sum(
            cpu[f"used_cpu_{part}"] for part in ("sys", "user", "sys_children", "user_children")
        ),
        peak_worker_bytes=max(usage.ru_maxrss for usage in usages) * MAXRSS_UNIT_BYTES,
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crawler", choices=CRAWLERS, help="measure only this one")
    parser.add_argument("--hosts", type=int, default=30)
    parser.add_argument("--pages-per-host", type=int, default=100)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("-s", dest="settings", metavar="NAME=VALUE", action="append", default=[])
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    if not find_nginx():
        sys.exit(NO_NGINX)
    settings = SETTINGS | dict(setting.split("=", 1) for setting in arguments.settings)
    print(
        f"{arguments.hosts} hosts of {arguments.pages_per_host} pages, about {PAGE_BYTES // 1000}"
        f" kB and {LINKS_PER_PAGE} links a page, gzipped; workers: {arguments.workers}\n"
        f"{', '.join(f'{name}={value}' for name, value in settings.items())}\n\n"
        f"{'':14}pages/CPU-s  worker CPU  Redis CPU     wall  peak RSS"
    )
    speeds = {}
    with tempfile.TemporaryDirectory(prefix="coletor-speed-") as temporary:
        folder = Path(temporary)
        size = {"hosts": arguments.hosts, "pages_per_host": arguments.pages_per_host}
        with StaticWeb(folder / "web", **size) as web:
            for name in [arguments.crawler] if arguments.crawler else CRAWLERS:
                result = measure(name, web, folder / name, arguments.workers, settings)
                speeds[name] = result.pages_per_cpu_second
                print(
                    f"{name:14}{speeds[name]:11.1f}{result.worker_cpu_seconds:10.1f} s"
                    f"{result.redis_cpu_seconds:9.1f} s{result.wall_seconds:7.1f} s"
                    f"{result.peak_worker_bytes / 1e6:7.0f} MB",
                    flush=True,
                )
    print(f"\nnginx served, and the export holds, each of the {len(web.urls)} pages exactly once.")
    if len(speeds) == len(CRAWLERS):
        print(f"coletor is {speeds['coletor'] / speeds['scrapy-redis']:.1f} times as fast.")


if __name__ == "__main__":
    main()
