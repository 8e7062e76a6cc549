"""Where an answer and its files are kept. An answer is found by its id, with no search."""

import hashlib

from coletor.store.location import Store
from coletor.store.marker import store_errors

FORMAT_VERSION = 1


def answer_name(lookup_id: str) -> str:
    digest = hashlib.sha256(lookup_id.encode("utf-8", "surrogateescape")).hexdigest()
    return f"answers/{digest[:2]}/{digest}.json"


def file_name(content: bytes, suffix: str) -> str:
    digest = hashlib.sha256(content).hexdigest()
    return f"files/{digest[:2]}/{digest}{suffix}"


def read_answer(store: Store, lookup_id: str) -> bytes | None:
    with store_errors("read", store.backend):
        try:
            with store.backend.open(answer_name(lookup_id)) as stream:
                return stream.read()
        except FileNotFoundError:
            return None
