"""A disk that is full or unusable, torn files, and a store that not all can see."""

import os
import shutil

import psutil
import pytest

from tests.support.waiting import wait_until
from tests.support.warcs import assert_warcio_accepts, captures
from tests.support.web import page

needs_rlimit = pytest.mark.skipif(
    not hasattr(psutil.Process, "rlimit"), reason="limits the file size of a running process"
)


def heavy_site(web):
    site = web.site(pages=20, latency=0.05)
    for number in range(1, 20):
        site[f"/{number}"] = page(text=os.urandom(60_000).hex())
    return site


def limit_file_size(worker, size):
    """A write past this size is cut short and then fails, as on a full disk."""
    psutil.Process(worker.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


@needs_rlimit
def test_a_disk_that_stays_full_ends_the_worker_and_spends_no_attempt(web, cluster):
    site = heavy_site(web)
    cluster.settings |= {"RETRY_TIMES": 0, "COLETOR_STORE_PATIENCE_SECONDS": 1}
    worker = cluster.start_worker(site.url)
    limit_file_size(worker, 50_000)

    worker.wait(expect=1)

    assert "File too large" in worker.stderr.splitlines()[-1]
    cluster.crawl(site.url)
    assert cluster.exported_urls() == site.urls


@needs_rlimit
def test_a_worker_goes_on_when_the_disk_has_room_again(web, cluster):
    site = heavy_site(web)
    worker = cluster.start_worker(site.url, RETRY_TIMES=0)
    limit_file_size(worker, 50_000)

    worker.wait_for_output("File too large")
    limit_file_size(worker, psutil.RLIM_INFINITY)
    worker.wait()

    assert cluster.exported_urls() == site.urls
    assert sorted(captures(cluster)) == site.urls
    assert_warcio_accepts(cluster)


def test_a_store_that_cannot_be_written_fails_before_any_request(web, cluster):
    site = web.site(pages=1)
    (cluster.folder / "taken").write_text("a file, not a folder")

    worker = cluster.crawl(site.url, COLETOR_STORE=cluster.folder / "taken" / "store", expect=1)

    assert "taken" in worker.stderr.splitlines()[-1]
    assert "Traceback" not in worker.output
    assert site.log == []


def test_a_torn_last_record_harms_neither_export_nor_the_resumed_crawl(web, cluster):
    site = web.site(pages=40, latency=0.05)
    cluster.settings["COLETOR_LEASE_SECONDS"] = 2
    first = cluster.start_worker(site.url)
    site.wait_for_requests(5)
    wait_until(lambda: any(path.stat().st_size for path in cluster.stored_files("*.jsonl")))
    first.kill()
    for path in cluster.stored_files("*.jsonl") + cluster.stored_files("*.warc.gz"):
        beginning = path.read_bytes()[:60]
        with path.open("ab") as file:
            file.write(beginning)

    assert set(cluster.exported_urls()) < set(site.urls)
    cluster.crawl(site.url)

    assert cluster.exported_urls() == site.urls
    assert sorted(captures(cluster)) == site.urls
    assert_warcio_accepts(cluster)


def test_a_worker_that_cannot_see_the_store_refuses_unless_stores_are_per_node(web, cluster):
    site = web.site(pages=10)
    cluster.crawl(site.url, max_pages=4)
    shutil.move(cluster.home, cluster.folder / "on another machine")

    refused = cluster.crawl(site.url, max_pages=100, expect=None)

    assert refused.exit_status in (1, 2)
    assert "COLETOR_STORE_PER_NODE" in refused.stderr.splitlines()[-1]
    assert len(site.paths) == 4

    cluster.crawl(site.url, max_pages=100, COLETOR_STORE_PER_NODE=True)

    export = cluster.run("export", "free", expect=None)
    assert 6 <= len(export.json_lines()) < 10
    assert str(len(export.json_lines())) in export.stderr
