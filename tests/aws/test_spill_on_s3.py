from coletor.store.location import open_store
from tests.frontier.driver import Driver, new_crawl, server_at, urls
from tests.frontier.test_spill import carry, drain


def test_a_queue_comes_back_from_s3_in_order_and_goes_with_the_crawl(aws, valkey):
    aws.client("s3").create_bucket(Bucket="results")
    store = open_store("s3://results", "test")
    store.create()
    worker = Driver(new_crawl(server_at(valkey.url)))
    worker.admit(urls("a.test", 30))
    assert carry(worker, store)
    assert drain(worker, store) == urls("a.test", 30)
    assert store.backend.names("frontier")
    store.delete()
    assert not aws.client("s3").list_objects_v2(Bucket="results").get("Contents")
