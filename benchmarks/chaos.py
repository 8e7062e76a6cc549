"""Crawl while workers are killed and frozen and Redis is killed, then count the damage.

The verdict comes from the sites' logs and the export, never from a crawler's own counters.
The seed fixes the web and the order of the faults; their exact moments depend on the machine.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.crawlers import CRAWLERS
from tests.support.cluster import Cluster
from tests.support.valkey import Valkey
from tests.support.web import Web, page, robots

LEASE_SECONDS = 2
FREEZE_SECONDS = 2.5 * LEASE_SECONDS
STALL_SECONDS = 90
FORBIDDEN = "/privado/"
KILL, FREEZE, REDIS_KILL = "worker kills", "freezes", "Redis kills"


def build_web(web, hosts, pages_per_host, chance):
    """Every page has several ways in, so that one lost page does not hide others."""
    sites = [web.site(latency=0.01) for _ in range(hosts)]
    paths = ["/", *(f"/{number}" for number in range(1, pages_per_host))]
    for site in sites:
        site["/robots.txt"] = robots(f"User-agent: *\nDisallow: {FORBIDDEN}\n")
        for number, path in enumerate(paths):
            onward = paths[number + 1 : number + 3] + paths[4 * number + 1 : 4 * number + 5]
            elsewhere = chance.choice(sites).at(chance.choice(paths[1:]))
            site[path] = page(*onward, elsewhere, f"{FORBIDDEN}{number % 20}")


class Storm:
    """Keeps a number of workers running, and deals out faults as the crawl advances."""

    def __init__(self, crawler, valkey, web, chance, delay_seconds):
        self.dealt = Counter()
        self.crashes = []
        self.refused_starts = 0
        self._crawler, self._valkey, self._web, self._chance = crawler, valkey, web, chance
        self._delay_seconds = delay_seconds
        self._workers = {}  # by user agent, which tells the sites' logs who is at work
        self._started = 0
        self._thaw_times = {}

    def run(self, workers, faults):
        """Return whether the crawl ended by itself."""
        pages = len(self._web.urls)
        self._chance.shuffle(faults)
        moments = sorted(self._chance.uniform(0.02, 0.8) * pages for _ in faults)
        plan = list(zip(moments, faults, strict=True))
        for _ in range(workers):
            self._start_worker()
        served, last_progress = 0, time.monotonic()
        while self._workers and time.monotonic() - last_progress < STALL_SECONDS:
            time.sleep(0.02)
            self._tend_workers()
            if (total := sum(len(site.log) for site in self._web.sites)) > served:
                served, last_progress = total, time.monotonic()
            if plan and served >= plan[0][0] and self._deal(plan[0][1]):
                self.dealt[plan.pop(0)[1]] += 1
        return not self._workers

    def _start_worker(self):
        self._started += 1
        agent = f"chaos/{self._started}"
        self._workers[agent] = self._crawler.start_worker(
            USER_AGENT=agent,
            DOWNLOAD_DELAY=self._delay_seconds,
            CONCURRENT_REQUESTS=16,
            CONCURRENT_REQUESTS_PER_DOMAIN=1,
            COLETOR_LEASE_SECONDS=LEASE_SECONDS,
        )

    def _tend_workers(self):
        for agent, worker in list(self._workers.items()):
            if self._thaw_times.get(agent, float("inf")) < time.monotonic():
                del self._thaw_times[agent]
                worker.thaw()
            if not worker.running:
                del self._workers[agent]
                if worker.exit_status == 0:
                    continue
                if self._could_not_join(agent, worker):
                    self.refused_starts += 1
                else:
                    self.crashes.append(worker)
                self._start_worker()

    def _could_not_join(self, agent, worker):
        """A worker that starts while Redis is down is meant to say so and exit."""
        return "cannot use Redis" in worker.stderr and not any(
            request.headers["User-Agent"] == agent for request in self._web.requests
        )

    def _deal(self, fault):
        """Only a worker that is busy is worth hitting. Return False if none is."""
        recently = time.monotonic() - 0.2
        latest = [site.log[-1] for site in self._web.sites if site.log]
        busy = {request.headers["User-Agent"] for request in latest if request.arrived > recently}
        victims = sorted(busy & self._workers.keys() - self._thaw_times.keys())
        if not victims:
            return False
        agent = self._chance.choice(victims)
        if fault == KILL:
            self._workers.pop(agent).kill()
            self._start_worker()
        elif fault == FREEZE:
            self._workers[agent].freeze()
            self._thaw_times[agent] = time.monotonic() + FREEZE_SECONDS
        else:
            self._valkey.kill()
            time.sleep(self._chance.uniform(0, 1.5 * LEASE_SECONDS))
            self._valkey.start()
        return True


def count_damage(web, exported_urls, delay_seconds):
    exported = Counter(exported_urls)
    served = {request.url for request in web.requests}
    return {
        "lost": len(set(web.urls) - (exported.keys() & served)),
        "exported twice": sum(count > 1 for count in exported.values()),
        "gaps under the delay": sum(
            gap < delay_seconds for site in web.sites for gap in site.gaps()
        ),
        "forbidden URLs": sum(request.path.startswith(FORBIDDEN) for request in web.requests),
    }


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crawler", choices=CRAWLERS, default="coletor")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hosts", type=int, default=50)
    parser.add_argument("--pages-per-host", type=int, default=400)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--delay", type=float, default=0.1, help="seconds")
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--freezes", type=int, default=5)
    parser.add_argument("--redis-kills", type=int, default=3)
    return parser.parse_args()


def run(arguments, web, valkey, cluster):
    """Print the figures, and return the reasons to fail."""
    chance = random.Random(arguments.seed)
    build_web(web, arguments.hosts, arguments.pages_per_host, chance)
    planned = Counter(
        {KILL: arguments.kills, FREEZE: arguments.freezes, REDIS_KILL: arguments.redis_kills}
    )
    print(
        f"{arguments.crawler}: {len(web.urls)} pages on {arguments.hosts} hosts,"
        f" {arguments.workers} workers, delay {arguments.delay} s, seed {arguments.seed}",
        flush=True,
    )
    crawler = CRAWLERS[arguments.crawler](cluster, valkey, [site.url for site in web.sites])
    storm = Storm(crawler, valkey, web, chance, arguments.delay)
    started = time.monotonic()
    ended = storm.run(arguments.workers, list(planned.elements()))
    dealt = ", ".join(f"{storm.dealt[fault]} {fault}" for fault in planned)
    print(f"{dealt} in {time.monotonic() - started:.0f} s\n")

    damage = count_damage(web, crawler.exported_urls(), arguments.delay)
    damage["workers that crashed"] = len(storm.crashes)
    for name, count in damage.items():
        print(f"{name:22}{count:7}")
    again = sum(count > 1 for count in Counter(request.url for request in web.requests).values())
    print(f"{'fetched again':22}{again:7} ({again / len(web.urls):.2%})")
    print(f"{'starts without Redis':22}{storm.refused_starts:7}")
    for worker in storm.crashes[:1]:
        print(worker.report(), file=sys.stderr)

    failures = damage | {
        "the crawl did not end": not ended,
        "the crawl ended before every fault was dealt": storm.dealt != planned,
    }
    return [name for name, failed in failures.items() if failed]


def main():
    arguments = parse_arguments()
    with (
        tempfile.TemporaryDirectory(prefix="coletor-chaos-") as folder,
        Web(Path(folder)) as web,
        Valkey(Path(folder, "valkey")) as valkey,
        Cluster(Path(folder, "cluster"), valkey.url) as cluster,
    ):
        cluster.settings.clear()
        failures = run(arguments, web, valkey, cluster)
    print(f"\nFAILED: {'; '.join(failures)}" if failures else "\nPASSED")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
