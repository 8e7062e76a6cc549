from dataclasses import dataclass
from decimal import Decimal

import scrapy
from scrapy.downloadermiddlewares import cookies, retry, robotstxt
from tldextract import TLDExtract

# Without the add-on, Scrapy would download the list of public suffixes.
cookies._split_domain = TLDExtract(suffix_list_urls=(), cache_dir=None)


class Product(scrapy.Item):
    name = scrapy.Field()
    seen = scrapy.Field()
    file_urls = scrapy.Field()
    files = scrapy.Field()


@dataclass(frozen=True)
class Offer:
    price: Decimal
    sizes: tuple


class Signed:
    def process_request(self, request):
        request.headers["X-Signed"] = "shop"

    def process_response(self, request, response):
        if response.body == b"ask again":
            return request.replace(headers={"X-Again": "1"}, dont_filter=True)
        return response


class MarkedStart:
    async def process_start(self, start):
        async for output in start:
            if isinstance(output, scrapy.Request):
                output.meta["marked"] = True
            yield output


class OwnRetry(retry.RetryMiddleware):
    pass


class OwnRobots(robotstxt.RobotsTxtMiddleware):
    pass


class OwnCookies(cookies.CookiesMiddleware):
    pass


class EchoHandler:
    lazy = False

    async def download_request(self, request):
        return scrapy.http.TextResponse(request.url, body=request.url, encoding="utf-8")

    async def close(self):
        pass
