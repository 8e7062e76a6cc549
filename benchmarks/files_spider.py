"""The yardstick for PDFs: Scrapy's FilesPipeline. It imports nothing of coletor."""

from scrapy import Spider

from benchmarks import stock_spider


class FilesSpider(Spider):
    name = "files"
    custom_settings = stock_spider.SCRAPY_SETTINGS | {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": "files",
        # One file at a time from each list. Scrapy 2.19 overruns its limit for a host here:
        # told to open 1 connection, it opened 30.
        "CONCURRENT_ITEMS": 1,
    }

    def __init__(self, seeds):
        super().__init__(start_urls=seeds.split())

    def parse(self, response):
        for link in response.css("a::attr(href)").getall():
            yield {"file_urls": [response.urljoin(link)]}
