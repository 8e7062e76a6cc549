"""coletor and stock scrapy-redis behind one interface, so that one harness judges both."""

import json
import sys
from pathlib import Path

from tests.support.cluster import flags


class Coletor:
    name = "coletor"

    def __init__(self, cluster, valkey, seeds):
        self._cluster, self._seeds = cluster, seeds

    def start_worker(self, **settings):
        return self._cluster.start_worker(*self._seeds, **settings)

    def exported_urls(self):
        return self._cluster.exported_urls()


class ScrapyRedis:
    """Its items go to Redis, which is its crash-safe choice. It keeps no bodies."""

    name = "scrapy-redis"

    def __init__(self, cluster, valkey, seeds):
        self._cluster, self._valkey = cluster, valkey
        valkey.client.rpush("stock:start_urls", *(json.dumps({"url": seed}) for seed in seeds))

    def start_worker(self, **settings):
        settings |= {
            "REDIS_URL": self._valkey.url,
            "ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 100},
        }
        spider = Path(__file__).with_name("stock_spider.py")
        words = ("-m", "scrapy", "runspider", spider, *flags("-s", settings))
        return self._cluster.spawn(sys.executable, *words)

    def exported_urls(self):
        items = self._valkey.client.lrange("stock:items", 0, -1)
        return sorted(json.loads(item)["url"] for item in items)


CRAWLERS = {crawler.name: crawler for crawler in (Coletor, ScrapyRedis)}
