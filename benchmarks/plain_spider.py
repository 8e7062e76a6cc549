"""The yardstick's callback on Scrapy alone, with its queue in memory."""

from scrapy import Spider

from benchmarks import stock_spider


class PlainSpider(Spider):
    name = "plain"
    custom_settings = stock_spider.SCRAPY_SETTINGS
    links = stock_spider.StockSpider.links
    parse = stock_spider.StockSpider.parse

    def __init__(self, seeds):
        super().__init__(start_urls=seeds.split())
