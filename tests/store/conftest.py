import hashlib
import itertools
from datetime import UTC, datetime

import pytest

from coletor.store.location import open_store
from coletor.store.model import Capture, Visit


@pytest.fixture
def store(tmp_path):
    store = open_store(str(tmp_path / "results"), "free")
    store.create()
    return store


@pytest.fixture
def writer(store):
    writer = store.writer("worker-1")
    yield writer
    writer.close()


@pytest.fixture
def page():
    """Make a visit of page `number`; each call is a later attempt. Keywords go to the capture."""
    attempts = itertools.count(1)

    def make(number, content=None, **changes):
        content = b"<p>page %d</p>" % number if content is None else content
        url = changes.get("url", f"http://site.test/{number}")
        fields = {
            "url": url,
            "method": "GET",
            "request_headers": [(b"User-Agent", b"coletor")],
            "request_body": b"",
            "status": 200,
            "reason": "OK",
            "protocol": "HTTP/1.1",
            "response_headers": [(b"Content-Type", b"text/html")],
            "body": content,
            "address": "127.0.0.1",
            "fetched_at": datetime(2024, 5, 1, 12, tzinfo=UTC),
            "sha256": hashlib.sha256(content).hexdigest(),
            "size": len(content),
        }
        capture = Capture(**fields | changes)
        return Visit(f"{number:016x}", next(attempts), url, "stored", "", [{"url": url}], capture)

    return make
