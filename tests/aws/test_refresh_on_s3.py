from datetime import UTC, datetime

from tests.refresh.test_sources import changes
from tests.support.web import Reply, page


def test_a_crawl_in_a_bucket_is_refreshed(aws, web, cluster):
    aws.client("s3").create_bucket(Bucket="results")
    cluster.env |= aws.env() | {"COLETOR_STORE": "s3://results/crawls"}
    site = web.site(pages=4)
    cluster.crawl(site.url)
    since = datetime.now(UTC)
    site["/1"], site["/2"] = page(text="second"), Reply(status=404)
    cluster.crawl(refresh="now")
    assert changes(cluster, since) == {site.at("/1"): "changed", site.at("/2"): "gone: HTTP 404"}
    assert sorted(site.paths) == sorted(2 * ["/", "/1", "/2", "/3"])
