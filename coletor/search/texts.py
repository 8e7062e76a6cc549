"""A record's text: its own, or else that of its stored body."""

from collections.abc import Iterable, Iterator
from functools import partial

from coletor.extract.page_text import may_have_text, page_text
from coletor.store.backend import call_for_each
from coletor.store.bodies import read_body
from coletor.store.location import Store
from coletor.store.model import Record, StoreError

# All that `with_text` reads.
SOURCE_FIELDS = ("text", "content_type", "warc_file", "warc_offset", "warc_length")


def with_text(store: Store, records: Iterable[Record]) -> Iterator[Record]:
    """Give each record a `text`, which is None where there is none or its body is lost."""
    return call_for_each(store.backend, partial(_with_text, store), records)


def _with_text(store: Store, record: Record) -> Record:
    if record.get("text") is not None:
        return record
    content_type, text = str(record.get("content_type") or ""), None
    if record.get("warc_file") and may_have_text(content_type):
        try:
            text = page_text(read_body(store, record), content_type)
        except StoreError as error:
            # A body that is missing or damaged stays so. Any other fault may pass.
            if not isinstance(error.__cause__, FileNotFoundError | ValueError | None):
                raise
    return {**record, "text": text}
