"""CPU time of the index, `why` and a search on a large made-up crawl.

python -m benchmarks.search [PAGES [QUEUED]]
"""

import hashlib
import itertools
import random
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from scrapy.settings import Settings

from coletor import config
from coletor.explain.why import explain
from coletor.frontier.crawl import Crawl, Identity
from coletor.search.index import open_index
from coletor.store.location import open_store
from coletor.store.model import Capture, Visit
from coletor.urls.identity import DEFAULT_ALIASES, fingerprint
from tests.frontier.driver import Driver, server_at
from tests.support.valkey import Valkey

WORDS = [f"palavra{number}" for number in range(50_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
MENU = "".join(f'<li class="item"><a href="/secao/{n}">Seção {n}</a></li>' for n in range(100))


def visit(number, chance):
    url, now = f"http://site.test/stored/{number}", datetime.now(UTC)
    text = " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=400))
    body = f"<title>Página {number}</title><ul>{MENU}</ul><p>{text}</p>".encode()
    digest = hashlib.sha256(body).hexdigest()
    exchange = (url, "GET", [], b"", 200, "OK", "HTTP/1.1", [], body)
    capture = Capture(*exchange, None, now, digest, len(body))
    record = {"url": url, "title": f"Página {number}", "content_type": "text/html"}
    entry = f"{fingerprint(url, DEFAULT_ALIASES) % 2**64:016x}"
    return Visit(entry, number, url, "stored", "", [record], capture)


@contextmanager
def timed(label):
    start = time.process_time()
    yield
    print(f"{label}: {time.process_time() - start:.3f} s", flush=True)


def measure(home, valkey, pages, queued):
    store, chance = open_store(str(home / "store"), "free"), random.Random(0)
    identity = Identity("index www", "1", store.location, store.create())
    with closing(store.writer("benchmark")) as writer:
        for first in range(0, pages, 1000):
            writer.commit([visit(n, chance) for n in range(first, min(first + 1000, pages))], {})
    crawl = Crawl(server_at(valkey.url), "free")
    crawl.start(spider="free", identity=identity, arguments={}, fields={})
    worker = Driver(crawl)
    for first in range(0, queued, 1000):
        worker.admit(f"http://site.test/queued/{n}" for n in range(first, first + 1000))
    settings = Settings()
    settings.setmodule("coletor.settings")
    config.complete(settings)
    settings.setdict({"COLETOR_HOME": str(home), "COLETOR_STORE": ""}, "cmdline")

    with open_index(home, "free", store) as index:
        with timed(f"read the journal of {pages:,} pages"):
            index.read_journals()
        with timed("index their text"):
            index.read_texts()
        for query in ("palavra40000", "palavra0 palavra1"):
            with timed(f"search {query}"):
                print(f"{index.search(query, 10)[0]:,} results; ", end="")
    print(f"index: {sum(file.stat().st_size for file in home.glob('index/*/*')) / 1e6:.0f} MB")
    explain(crawl, "http://site.test/imports-are-not-timed", settings)
    valkey.client.config_resetstat()
    for url in ("http://site.test/stored/7", f"http://site.test/queued/{queued // 2}"):
        with timed(f"why {url}"):
            print(f"{explain(crawl, url, settings).verdict}; ", end="")
    scripts = valkey.client.info("commandstats")["cmdstat_evalsha"]
    print(f"Redis: {scripts['calls']:,} calls, {scripts['usec_per_call'] / 1000:.2f} ms each")


def main(pages=20_000, queued=200_000):
    with tempfile.TemporaryDirectory() as folder, Valkey(Path(folder) / "valkey") as valkey:
        measure(Path(folder), valkey, pages, queued)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
