"""Crawl with workers in network namespaces of their own, and cut one off from Redis for a while.

That worker still reaches the sites, so it has to stop by itself. The verdict comes from the
sites' logs and the export. The namespaces have no names and no way out, and go with the processes.
Needs Linux, root, iproute2 and nftables.
"""

import argparse
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.chaos import build_web, count_damage
from tests.support.cluster import REPOSITORY, Cluster, flags
from tests.support.valkey import Valkey
from tests.support.waiting import wait_until
from tests.support.web import Site, Web

REDIS, SITES = "10.77.0.1", "10.77.0.2"
LEASE_SECONDS = 3
DELAY_SECONDS = 0.25
LATENCY_SECONDS = 0.1
CUT = f"""table ip cut {{
    chain out {{ type filter hook output priority 0; ip daddr {REDIS} drop; }}
    chain in {{ type filter hook input priority 0; ip saddr {REDIS} drop; }}
}}
"""


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, text=True, **options)


def make_bridge():
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "hub", "up", "type", "bridge")
    for address in (REDIS, SITES):
        run("ip", "address", "add", f"{address}/24", "dev", "hub")


class Machine:
    """A namespace on the bridge. It lasts while `cat` waits for our end of a pipe."""

    def __init__(self, number):
        self.name = f"node{number}"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self._holder.stdout.readline():
            sys.exit("cannot make a network namespace")
        self.enter = ("nsenter", f"--net=/proc/{self._holder.pid}/ns/net")
        peer = ("peer", "name", "eth0", "netns", self._holder.pid)
        run("ip", "link", "add", self.name, "type", "veth", *peer)
        run("ip", "link", "set", self.name, "master", "hub", "up")
        run(*self.enter, "ip", "address", "add", f"10.77.0.{10 + number}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            run(*self.enter, "ip", "link", "set", device, "up")

    def cut(self):
        run(*self.enter, "nft", "--file", "-", input=CUT)

    def mend(self):
        run(*self.enter, "nft", "delete table ip cut")

    def close(self):
        self._holder.communicate()


class BridgedSite(Site):
    def __init__(self):
        super().__init__(name=SITES, latency=LATENCY_SECONDS)
        self._socket.close()
        self._socket = socket.create_server((SITES, self.port))


class BridgedWeb(Web):
    def site(self, **_):
        self.sites.append(BridgedSite().listen())
        return self.sites[-1]


def start_worker(cluster, machine, seeds):
    settings = {
        "USER_AGENT": machine.name,
        "DOWNLOAD_DELAY": DELAY_SECONDS,
        "COLETOR_LEASE_SECONDS": LEASE_SECONDS,
    }
    crawl = (sys.executable, "-m", "scrapy", "crawl", "free", "-a", f"seeds={seeds}")
    return cluster.spawn(*machine.enter, *crawl, *flags("-s", settings), cwd=REPOSITORY)


def crawl(arguments, web, cluster, machines):
    """Print the figures, and return the reasons to fail."""
    build_web(web, arguments.hosts, arguments.pages_per_host, random.Random(1))
    print(
        f"{len(web.urls)} pages on {arguments.hosts} hosts, {len(machines)} workers,"
        f" delay {DELAY_SECONDS} s, lease {LEASE_SECONDS} s, one cut for {arguments.seconds} s\n",
        flush=True,
    )
    seeds, victim = cluster.folder / "seeds.txt", machines[0]
    seeds.write_text("".join(f"{site.url}\n" for site in web.sites))
    workers = [start_worker(cluster, machine, seeds) for machine in machines]

    def from_victim(request):
        return request.headers["User-Agent"] == victim.name

    def victim_is_busy():
        own = [request for request in web.requests if from_victim(request)]
        return len(own) >= 50 and sum(request.ended is None for request in own) >= 2

    wait_until(victim_is_busy, "the first worker to be in mid-download")
    victim.cut()
    cut_at = time.monotonic()
    time.sleep(arguments.seconds)
    mended_at = time.monotonic()
    victim.mend()
    for worker in workers:
        worker.wait(None, timeout=600)

    requests = web.requests
    late = [each for each in requests if cut_at + LEASE_SECONDS < each.arrived < mended_at]
    damage = count_damage(web, cluster.exported_urls(), DELAY_SECONDS) | {
        "hosts with two requests at once": sum(site.peak_concurrency > 1 for site in web.sites),
        "its requests past its lease": sum(map(from_victim, late)),
        "workers that failed": sum(worker.exit_status != 0 for worker in workers),
    }
    hits = Counter(request.url for request in requests)
    signs_of_life = {
        "pages fetched again": sum(count > 1 for count in hits.values()),
        "hosts served by the others meanwhile": len({each.headers["Host"] for each in late}),
        "its requests once mended": sum(
            from_victim(request) for request in requests if request.arrived > mended_at
        ),
    }
    for name, count in (damage | signs_of_life).items():
        print(f"{name:38}{count:7}")
    failures = [name for name, count in damage.items() if count]
    return failures + [f"no {name}" for name, count in signs_of_life.items() if not count]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--pages-per-host", type=int, default=120)
    parser.add_argument("--seconds", type=float, default=12, help="how long the cut lasts")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if os.geteuid() or not all(map(shutil.which, ("unshare", "nsenter", "ip", "nft"))):
        sys.exit("this needs root, and unshare, nsenter, ip and nft on PATH")
    if not arguments.inside:
        again = [sys.executable, "-m", "benchmarks.partition", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *again])

    make_bridge()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="coletor-partition-")))
        machines = []
        for number in range(arguments.workers):
            machines.append(Machine(number))
            stack.callback(machines[-1].close)
        web = stack.enter_context(BridgedWeb(folder))
        options = ("--bind", REDIS, "--protected-mode", "no")
        valkey = stack.enter_context(Valkey(folder / "valkey", *options))
        cluster = stack.enter_context(Cluster(folder / "cluster", f"redis://{REDIS}:{valkey.port}"))
        failures = crawl(arguments, web, cluster, machines)
        if failures:
            print(cluster.report(), file=sys.stderr)
    print(f"\nFAILED: {'; '.join(failures)}" if failures else "\nPASSED")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
