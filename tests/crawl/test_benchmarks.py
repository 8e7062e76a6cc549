"""Short forms of `make chaos` and `make bench`."""

import sys

import pytest

from benchmarks.chaos import count_damage
from benchmarks.static_web import find_nginx
from tests.support.cluster import REPOSITORY


def benchmark(cluster, command):
    name, *options = command.split()
    return cluster.spawn(sys.executable, "-m", f"benchmarks.{name}", *options, cwd=REPOSITORY)


def test_a_short_storm_loses_nothing_and_stays_polite(embedded):
    size = "--hosts 12 --pages-per-host 80 --workers 3"

    chaos = benchmark(embedded, f"chaos {size} --kills 4 --freezes 1 --redis-kills 1").wait()

    assert "4 worker kills, 1 freezes, 1 Redis kills" in chaos.stdout
    assert "PASSED" in chaos.stdout


def test_the_chaos_verdict_sees_each_kind_of_damage(web):
    site = web.site(pages=3)
    for path in ("/", "/1", "/2", "/privado/1"):
        site.begin("GET", path, {})

    damage = count_damage(web, [site.url, site.url, site.at("/1")], delay_seconds=60)

    assert damage == {
        "lost": 1,
        "exported twice": 1,
        "gaps under the delay": 3,
        "forbidden URLs": 1,
    }


@pytest.mark.skipif(not find_nginx(), reason="needs nginx")
def test_the_speed_benchmark_has_both_crawlers_do_the_whole_job(embedded):
    speed = benchmark(embedded, "speed --hosts 2 --pages-per-host 10").wait()

    assert "each of the 20 pages exactly once" in speed.stdout
    assert "times as fast" in speed.stdout
