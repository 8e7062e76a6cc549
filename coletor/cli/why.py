"""`coletor why`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from coletor.cli.common import CrawlName, SettingOptions, existing_crawl, load_settings
from coletor.text import printable


def why(
    crawl: CrawlName,
    url: Annotated[str, typer.Argument(metavar="URL", help="In any spelling.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    setting: SettingOptions = None,
) -> None:
    """Say what became of a URL in a crawl, and why."""
    from coletor.explain.why import explain
    from coletor.store.formats import write_jsonl

    settings = load_settings(setting)
    answer = explain(existing_crawl(crawl, settings), url, settings)
    if as_json:
        write_jsonl([asdict(answer)], sys.stdout.buffer)
    else:
        print(printable(answer.text))
