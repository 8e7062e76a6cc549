"""The yardstick's job on Crawlee's Parsel crawler, with its storage in memory, its fastest.

It runs in an environment of its own: `crawlee_crawler.py OUTPUT CONCURRENCY SEED...`
"""

import asyncio
import json
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def crawl(output, concurrency, seeds):
    async def handle(context):
        title = context.selector.css("title::text").get()
        print(json.dumps({"url": context.request.url, "title": title}), file=output)
        # "same-domain" would download the Public Suffix List. Crawlee has no other traffic.
        await context.enqueue_links(strategy="all")

    await ParselCrawler(
        request_handler=handle,
        storage_client=MemoryStorageClient(),
        respect_robots_txt_file=True,
        configure_logging=False,
        concurrency_settings=ConcurrencySettings(
            min_concurrency=concurrency,
            desired_concurrency=concurrency,
            max_concurrency=concurrency,
        ),
    ).run(seeds)


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as items:
        asyncio.run(crawl(items, int(sys.argv[2]), sys.argv[3:]))
