from coletor.store.location import open_store
from tests.frontier.driver import Driver, new_crawl, server_at, urls, urls_of
from tests.frontier.test_spill import carry


def test_a_flush_waits_for_live_workers_and_drops_leased_and_spilled_entries(valkey, tmp_path):
    crawl, store = new_crawl(server_at(valkey.url)), open_store(str(tmp_path / "store"), "test")
    store.create()
    worker = Driver(crawl)
    worker.admit(urls("long.example", 300))
    assert carry(worker, store)
    worker.lease(2)
    worker.admit([f"http://host{number}.example/" for number in range(250)])
    crawl.inject([b"http://seed.example/"])
    crawl.flush()
    assert crawl.status().admitted == 550

    worker.die()
    crawl.flush()
    status = crawl.status()
    assert (status.admitted, status.queued, status.leased, status.seeds) == (0, 0, 0, 1)
    heir = Driver(crawl)
    heir.admit(["http://long.example/new"])
    assert heir.poll(0)["spill"] == {"in_redis": 1, "wanted": False, "litter": True}
    assert urls_of(heir.lease()) == ["http://long.example/new"]
