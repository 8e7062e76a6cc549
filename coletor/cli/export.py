"""`coletor export`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from coletor.cli.common import (
    CrawlName,
    SettingOptions,
    existing_crawl,
    load_settings,
    say,
    store_without_frontier,
)
from coletor.errors import ColetorError, UsageError


def export(
    crawl: CrawlName,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="JSON Lines, or CSV if named .csv."),
    ] = None,
    log: Annotated[
        bool, typer.Option("--log", help="The URLs that gave no record, and why.")
    ] = False,
    setting: SettingOptions = None,
) -> None:
    """Write a crawl's records, one for each result."""
    from coletor.store.export import Export
    from coletor.store.formats import write_csv, write_jsonl
    from coletor.worker.startup import find_store
    from coletor.worker.summary import counted

    suffix = output.suffix.lower() if output else ""
    if suffix in (".xlsx", ".xls", ".xml", ".parquet"):
        raise UsageError(f"cannot write {suffix}: name the file .jsonl or .csv")
    settings = load_settings(setting)
    store, acked = store_without_frontier(crawl, settings), 0
    if store is None:
        found = existing_crawl(crawl, settings)
        saved = found.saved()
        if saved is None:
            raise UsageError(f'crawl "{crawl}" has seeds, but no worker has started it yet')
        # Counted first: whatever was acked by now is in the store.
        acked = found.status().recorded
        store = find_store(crawl, saved.identity, settings)
        if store.identity() is None:
            raise ColetorError(
                f'the results of "{crawl}" are in {saved.identity.store}, and not to be seen from'
                " here: point COLETOR_STORE at them"
            )
    write = write_csv if suffix == ".csv" else write_jsonl
    with Export(store) as results, _destination(output) as stream:
        written = write(results.outcomes() if log else results.records(), stream)
        visible = results.visit_count
    if output:
        say(f"Wrote {counted(written, 'line' if log else 'record')} to {output}.")
    if visible < acked:
        say(
            f"coletor: this export is incomplete: {acked:,} results were acked, and {store.path}"
            f" holds only {visible:,}. The others are in another node's store, or were removed."
        )


@contextmanager
def _destination(path: Path | None) -> Iterator[BinaryIO]:
    """A file is replaced only once it is whole."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    special = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if special else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as stream:
            yield stream
        draft.replace(path)
    except OSError as error:
        raise ColetorError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not special and draft.parent.is_dir():
            draft.unlink(missing_ok=True)
