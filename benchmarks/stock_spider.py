"""The yardstick: an ordinary spider on stock scrapy-redis. It imports nothing of coletor."""

from scrapy.linkextractors import LinkExtractor
from scrapy.utils.httpobj import urlparse_cached
from scrapy_redis.spiders import RedisSpider


class SlotPerPort:
    """Our hosts differ only by port, and Scrapy would take them all for one."""

    def process_request(self, request):
        request.meta["download_slot"] = urlparse_cached(request).netloc


SCRAPY_SETTINGS = {
    "DOWNLOADER_MIDDLEWARES": {SlotPerPort: 1},
    "DOWNLOAD_DELAY_JITTER": 0,
    "ROBOTSTXT_OBEY": True,
    "LOG_LEVEL": "WARNING",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}


class StockSpider(RedisSpider):
    name = "stock"
    links = LinkExtractor()
    custom_settings = SCRAPY_SETTINGS | {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "MAX_IDLE_TIME_BEFORE_CLOSE": 5,
    }

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(self.links.extract_links(response))
