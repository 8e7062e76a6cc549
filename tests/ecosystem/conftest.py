import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cluster import flags


class Shop:
    """The ordinary project, in the folder where the cluster's commands run."""

    def __init__(self, cluster):
        self.cluster = cluster
        shutil.copytree(Path(__file__).with_name("project"), cluster.folder, dirs_exist_ok=True)

    def start(self, spider, *, addon=True, feed=None, **keywords):
        """UPPER_CASE keywords are settings, and the rest are spider arguments."""
        settings = {name: value for name, value in keywords.items() if name.isupper()}
        arguments = {name: value for name, value in keywords.items() if not name.isupper()}
        words = flags("-a", arguments) + flags("-s", self.cluster.settings | settings)
        words += ["-O", f"{feed}.jsonl"] if feed else []
        env = {"SHOP_WITHOUT_ADDON": None if addon else "1"}
        return self.cluster.spawn(sys.executable, "-m", "scrapy", "crawl", spider, *words, env=env)

    def feed(self, name):
        lines = (self.cluster.folder / f"{name}.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def shop(cluster):
    return Shop(cluster)
