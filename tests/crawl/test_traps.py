"""Sites and bodies without end: each meets a limit, and the crawl goes on."""

import contextlib
import itertools
import zlib

import psutil

from tests.support.waiting import wait_until
from tests.support.web import Reply, page


def test_endless_url_spaces_end_with_a_counted_reason(web, cluster):
    def next_year(request):
        year = int(request.path.partition("ano=")[2][:4] or 2025)
        return page(f"/agenda?ano={year + 1}&mes=01")

    sessions = itertools.count(10**31)
    traps = {
        "calendar": next_year,
        "repeating segments": page("mais/noticias/"),
        "session ids": lambda _: page(f"/loja?PHPSESSID={next(sessions)}"),
        "more parameters": lambda request: page(f"/?{request.path[2:]}&p{len(request.path)}=1"),
        "longer parameter": lambda request: page(f"/?volta={request.path[8:]}{'x' * 100}"),
    }
    sites = {name: web.site() for name in traps}
    for name, site in sites.items():
        site.fallback = traps[name]

    cluster.crawl(*(site.url for site in sites.values()), max_pages_per_host=300)

    assert [name for name, site in sites.items() if not 1 < len(site.paths) < 300] == []
    assert len(cluster.status()["refused"]) >= 3


def test_bombs_and_endless_bodies_are_cut_off_with_their_reason(web, cluster):
    packer = zlib.compressobj(wbits=31)
    bomb = b"".join(packer.compress(bytes(10**6)) for _ in range(200)) + packer.flush()
    bodies = {
        "/bomb": Reply(bomb, headers={"Content-Encoding": "gzip"}),
        "/endless": Reply(itertools.repeat(b"x" * 65536)),
        "/declared": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n", raw=True),
        "/drips": Reply(itertools.repeat(b"x"), drip=0.1),
    }
    site = web.site({"/": page(*bodies, "/sound"), "/sound": page()} | bodies)

    worker = cluster.start_worker(
        site.url, DOWNLOAD_MAXSIZE=5_000_000, DOWNLOAD_TIMEOUT=3, RETRY_TIMES=0
    )
    peak_bytes = peak_memory(worker)

    assert cluster.exported_urls() == [site.url, site.at("/sound")]
    reasons = {url: line["detail"] for url, line in cluster.outcomes().items()}
    reasons |= {url: letter["reason"] for url, letter in cluster.dead().items()}
    for path in ("/bomb", "/endless", "/declared"):
        assert "DOWNLOAD_MAXSIZE" in reasons[site.at(path)]
    assert "DOWNLOAD_TIMEOUT" in reasons[site.at("/drips")]
    assert site.requests_for("/endless")[0].bytes_sent < 25_000_000  # socket buffers hold some
    assert peak_bytes < 200_000_000, "the bomb was inflated whole"


def peak_memory(worker):
    process, sizes = psutil.Process(worker.pid), []

    def ended():
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
        return not worker.running

    wait_until(ended, "the worker to end")
    worker.wait()
    return max(sizes)


def test_a_page_with_a_million_links_is_stored_and_the_excess_is_counted(web, cluster):
    site = web.site({"/": "".join(f"<a href=/{number}></a>" for number in range(10**6))})

    cluster.crawl(site.url, max_pages=1)

    assert cluster.exported_urls() == [site.url]
    status = cluster.status()
    assert 5_000 <= status["queued"] < 10**6
    assert sum(status["refused"].values()) > 0
