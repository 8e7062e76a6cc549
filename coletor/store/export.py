"""A crawl's results: the latest complete attempt of each entry."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import orjson

from coletor.extract import copies
from coletor.store.location import Store
from coletor.store.model import Record, StoreError

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE visits (entry, attempt, has_records, sha256, duplicate_of, first_id, content_id);
CREATE TABLE contents (id INTEGER PRIMARY KEY, json);
CREATE TABLE articles (key PRIMARY KEY, id, signature) WITHOUT ROWID;
"""

# With max(), SQLite takes the other columns from the row that has the maximum. The original of a
# body is the earliest visit that stored it in full or, if that was replaced, the earliest left.
_CHOOSE = """
CREATE TABLE latest AS
    SELECT entry, max(attempt) AS attempt, has_records, sha256, duplicate_of, first_id, content_id
    FROM visits GROUP BY entry ORDER BY attempt, entry;
CREATE INDEX by_body ON latest (sha256, duplicate_of IS NOT NULL) WHERE sha256 IS NOT NULL;
"""

_RECORDS = """
SELECT json, sha256, duplicate_of, first_id, (
    SELECT first_id FROM latest AS original WHERE original.sha256 = latest.sha256
    ORDER BY original.duplicate_of IS NOT NULL, original.rowid LIMIT 1
)
FROM latest CROSS JOIN contents ON contents.id = content_id
WHERE has_records ORDER BY latest.rowid
"""

_OUTCOMES = """
SELECT json FROM latest CROSS JOIN contents ON contents.id = content_id
WHERE NOT has_records ORDER BY latest.rowid
"""

_COUNT = "SELECT count(*) FROM (SELECT 1 FROM visits WHERE has_records GROUP BY entry, attempt)"


class Export:
    """A snapshot of the journal, taken on entering, in a temporary file that SQLite removes."""

    visit_count: int  # Visits that gave a record, superseded ones included.

    def __init__(self, store: Store) -> None:
        self._store = store

    def __enter__(self) -> Self:
        self._database = sqlite3.connect("")
        try:
            with _temporary_file_errors():
                self._load()
        except BaseException:
            self._database.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def records(self) -> Iterator[Record]:
        """Yield the records in the order of their attempts, and each article once."""
        with _temporary_file_errors():
            self._database.execute("DELETE FROM articles")
            for content, sha256, written, first_id, original in self._database.execute(_RECORDS):
                for record in orjson.loads(content):
                    # Any other value is the spider's own.
                    if sha256 and record.get("duplicate_of") == written:
                        is_copy = original != first_id
                        record["duplicate_of"] = orjson.loads(original) if is_copy else None
                    if not _is_article(record) or self._is_new_article(record):
                        yield record

    def outcomes(self) -> Iterator[dict[str, Any]]:
        """Yield the crawl's log: the url, outcome, detail and time of visits with no record."""
        with _temporary_file_errors():
            for (content,) in self._database.execute(_OUTCOMES):
                yield orjson.loads(content)

    def _is_new_article(self, record: Record) -> bool:
        """Also marks a near-copy. Workers do both, but remember only the recent articles."""
        signature, text_key = record["text_minhash"], record["text_key"]
        address_key = copies.address_key(record)
        keys = [text_key, address_key, *copies.bands(signature)]
        query = f"SELECT * FROM articles WHERE key IN ({', '.join('?' * len(keys))})"
        earlier = self._database.execute(query, keys).fetchall()
        if any(
            key == text_key or (key == address_key and copies.is_version(signature, theirs))
            for key, _, theirs in earlier
        ):
            return False
        near = (other for _, other, theirs in earlier if copies.is_near_copy(signature, theirs))
        record["near_copy_of"] = next(near, None)
        rows = [(key, record["id"], signature) for key in keys]
        self._database.executemany("INSERT OR IGNORE INTO articles VALUES (?, ?, ?)", rows)
        return True

    def _load(self) -> None:
        execute = self._database.execute
        self._database.executescript(_SCHEMA)
        for number, visit in enumerate(self._store.visits()):
            records = visit["records"]
            content = records or {key: visit[key] for key in ("url", "outcome", "detail", "at")}
            execute("INSERT INTO contents VALUES (?, ?)", (number, orjson.dumps(content)))
            execute(
                "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    visit["entry_id"],
                    visit["attempt"],
                    1 if records else 0,
                    visit.get("sha256") if records else None,
                    visit.get("duplicate_of"),
                    orjson.dumps(records[0]["id"]) if records else None,
                    number,
                ),
            )
        self._database.executescript(_CHOOSE)
        (self.visit_count,) = execute(_COUNT).fetchone()


def _is_article(record: Record) -> bool:
    """Whether it has the news spider's keys. A pipeline may have changed any field."""
    has_keys = all(
        isinstance(record.get(name), str) for name in ("text_minhash", "text_key", "url")
    )
    return has_keys and len(record["text_minhash"]) == copies.SIGNATURE_CHARS


@contextmanager
def _temporary_file_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"cannot use the export's temporary file: {error} (TMPDIR chooses its folder)"
        ) from error
