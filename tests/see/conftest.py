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
def visit():
    """Make a visit of page `number`; each call is a later attempt. Keywords go to the record."""
    attempts = itertools.count(1)

    def make(number, html="", **fields):
        url, body, now = f"http://site.test/{number}", html.encode(), datetime.now(UTC)
        digest = hashlib.sha256(body).hexdigest()
        request, response = (url, "GET", [], b""), (200, "OK", "HTTP/1.1", [], body)
        capture = Capture(*request, *response, None, now, digest, len(body))
        record = {"url": url, "content_type": "text/html; charset=utf-8", **fields}
        return Visit(f"{number:016x}", next(attempts), url, "stored", "", [record], capture)

    return make
