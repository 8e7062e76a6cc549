import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider


class Pushed(RedisSpider):
    name = "pushed"

    def parse(self, response):
        yield {"url": response.url, "job": response.meta.get("job"), "text": response.text}


class Coded(RedisCrawlSpider):
    name = "coded"
    redis_key = "shop:%(name)s:codes"
    rules = (Rule(LinkExtractor(), callback="parse_start_url"),)

    def make_request_from_data(self, data):
        return scrapy.Request(f"{self.site}/{int(data)}", dont_filter=True)

    def parse_start_url(self, response):
        self.server.incr("shop:parsed")
        yield {"url": response.url}
