"""`coletor status`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from coletor.cli.common import SettingOptions, existing_crawl, load_settings, no_crawls_here
from coletor.text import printable, shortened

if TYPE_CHECKING:
    from coletor.frontier.status import Status


def status(
    crawl: Annotated[str | None, typer.Argument(help="One crawl; by default, all.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    setting: SettingOptions = None,
) -> None:
    """Show how crawls stand."""
    from coletor.config import server_of
    from coletor.frontier.crawl import Crawl, crawl_names

    settings = load_settings(setting)
    server, statuses = server_of(settings), []
    if crawl is not None:
        statuses = [existing_crawl(crawl, settings).status()]
    elif server.has_data():
        server.open()
        statuses = [Crawl(server, name).status() for name in crawl_names(server)]

    if as_json:
        objects = [{**asdict(each), "redis": server.address} for each in statuses]
        print(json.dumps(objects if crawl is None else objects[0], indent=2))
    elif statuses:
        print("\n\n".join(map(_described, statuses)) + f"\n\nRedis: {server.address}")
    else:
        print("No crawls" + ("." if server.has_data() else f": {no_crawls_here(settings)}."))


def _described(status: "Status") -> str:
    from coletor.worker.summary import tally

    started = f"spider {status.spider}, run {status.run}" if status.spider else "not started yet"
    rows = {
        "workers": f"{status.workers:,}",
        "seeds": f"{status.seeds:,}" + (", and a list not yet read" if status.seeds_unread else ""),
        "queued": f"{status.queued:,}"
        + (f" on {status.hosts:,} hosts" if status.hosts > 1 else "")
        + (f" ({status.spilled:,} in the store)" if status.spilled else ""),
        "leased": f"{status.leased:,}",
        "done": f"{status.done:,}" + (f" ({tally(status.outcomes)})" if status.outcomes else ""),
        "dead": f"{status.dead:,}",
        "refused": tally(status.refused),
        "arguments": " ".join(
            f"{name}={shortened(text)}" for name, text in status.arguments.items() if text
        ),
        "store": status.store,
    }
    state = f"spent its {status.spent}" if status.state == "spent" else status.state
    lines = [f"  {name:<10}{printable(text)}" for name, text in rows.items() if text]
    return "\n".join([f"{status.crawl}: {state} ({started})", *lines])
