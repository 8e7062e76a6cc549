"""Where the scrapyd provider puts a job, and that no provider's worker ends for being idle."""

import json
import time
from urllib.parse import parse_qs

import pytest
from scrapy.settings import Settings

from coletor.frontier.crawl import Crawl
from coletor.frontier.metrics import read_metrics
from coletor.scaler.provider import Order, ProviderError
from coletor.scaler.providers.scrapyd import ScrapydProvider
from tests.frontier.driver import server_at
from tests.support.waiting import wait_until
from tests.support.web import Reply


def fake_scrapyd(web, running=(), pending=()):
    jobs = {"running": running, "pending": pending}
    listing = {state: [{"id": job} for job in ids] for state, ids in jobs.items()}
    answer = json.dumps({"status": "ok", **listing})
    return web.site({"/listjobs.json": answer, "/schedule.json": answer})


def scheduled(server):
    return [parse_qs(each.body.decode()) for each in server.requests_for("/schedule.json")]


def provider_of(valkey, *servers):
    urls = [server.url for server in servers]
    return ScrapydProvider(
        Order(
            crawl=Crawl(server_at(valkey.url), "free"),
            crawl_id="ours",
            spider="free",
            settings=Settings({"COLETOR_SCRAPYD_URLS": urls, "COLETOR_SCRAPYD_PROJECT": "lab"}),
            worker_settings={"MAX_IDLE_TIME_BEFORE_CLOSE": "1"},
            lead=None,
            dry_run=False,
        )
    )


def test_a_job_goes_to_the_server_with_the_fewest_unless_it_is_silent_or_full(web, valkey):
    silent, full = fake_scrapyd(web), fake_scrapyd(web, pending=["a-theirs"])
    silent["/listjobs.json"] = Reply(raw=True)
    busy = fake_scrapyd(web, running=["a-ours", "b-ours"])
    free = fake_scrapyd(web, running=["a-theirs", "b-theirs", "c-theirs"])
    provider = provider_of(valkey, silent, full, busy, free)
    with pytest.raises(ProviderError, match="cannot use scrapyd"):
        provider.instances(None)

    provider.launch(4, fixed=False)

    assert [len(scheduled(each)) for each in (silent, full, busy, free)] == [0, 0, 1, 3]
    assert "MAX_IDLE_TIME_BEFORE_CLOSE=0" in scheduled(busy)[0]["setting"]


def test_a_local_worker_outlives_the_idle_time_that_the_scaler_was_given(cluster, valkey):
    cluster.crawl(MAX_IDLE_TIME_BEFORE_CLOSE=0.01)
    crawl = Crawl(server_at(valkey.url), "free")
    scaler = cluster.start("scale", "free", "--max", 1, "-s", "MAX_IDLE_TIME_BEFORE_CLOSE=0.01")
    [first] = wait_until(lambda: read_metrics(crawl).workers, "a worker", timeout=30)

    def sessions():
        return [each.session for each in read_metrics(crawl).workers]

    outlived = time.monotonic() + 1.5
    wait_until(lambda: time.monotonic() > outlived or sessions() != [first.session])
    assert sessions() == [first.session], scaler.output
