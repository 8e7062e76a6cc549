"""An item pipeline that goes wrong on pages with certain paths."""

import asyncio
import os
import signal

from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem


class Treacherous:
    def process_item(self, item):
        url = ItemAdapter(item)["url"]
        if url.endswith("/kills"):
            os.kill(os.getpid(), signal.SIGKILL)
        if url.endswith("/fails"):
            raise RuntimeError("the pipeline choked")
        if url.endswith("/dropped"):
            raise DropItem("not wanted")
        return item


TREACHEROUS = {f"{__name__}.Treacherous": 100}


class TerminatedWhile:
    """Has its worker get SIGTERM in the middle of the step that TERMINATED_WHILE names."""

    def __init__(self, step):
        self._step = step

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["TERMINATED_WHILE"])

    async def open_spider(self):
        await self._reach("opening")

    async def close_spider(self):
        await self._reach("closing")

    async def _reach(self, step):
        if step == self._step:
            os.kill(os.getpid(), signal.SIGTERM)
            await asyncio.sleep(0.3)  # A pipeline that is slow to connect, or to flush.
