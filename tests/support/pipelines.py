"""An item pipeline that goes wrong on pages with certain paths."""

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
