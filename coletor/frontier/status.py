"""How a crawl stands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Status:
    crawl: str
    spider: str | None
    state: str
    run: int
    seeds: int
    admitted: int
    queued: int
    spilled: int
    scheduled: int
    leased: int
    done: int
    dead: int
    workers: int
    hosts: int
    pages: int
    run_done: int
    run_dead: int
    run_skipped: int
    run_seconds: float
    recorded: int
    retried: int
    lapsed: int
    spent: str | None
    seeds_unread: bool
    outcomes: dict[str, int]
    refused: dict[str, int]
    arguments: dict[str, str]
    store: str | None

    @classmethod
    def from_reply(cls, crawl: str, reply: Mapping[str, Any]) -> Self:
        fields = reply["state"]

        def number(name: str) -> int:
            return int(fields.get(name, 0))

        def counts(prefix: str) -> dict[str, int]:
            names = sorted(name for name in fields if name.startswith(prefix))
            return {name.removeprefix(prefix): number(name) for name in names}

        unread = reply["reading"] + reply["abandoned"] + bool(fields.get("sweep"))
        pending = number("queued") + number("leased") + reply["seeds"] + unread
        if fields.get("paused") == "1":
            state = "paused"
        elif not pending:
            state = (
                "waiting" if reply["workers"] else "stopped" if reply["scheduled"] else "finished"
            )
        elif reply.get("spent"):
            state = "spent"
        else:
            state = "running" if reply["workers"] else "stopped"
        return cls(
            crawl=crawl,
            spider=fields.get("spider"),
            state=state,
            run=number("run"),
            seeds=reply["seeds"],
            admitted=number("admitted"),
            queued=number("queued"),
            spilled=number("spilled"),
            scheduled=reply["scheduled"],
            leased=number("leased"),
            done=number("done"),
            dead=number("dead"),
            workers=reply["workers"],
            hosts=reply["hosts"],
            pages=number("pages"),
            run_done=number("run_done"),
            run_dead=number("run_dead"),
            run_skipped=number("run_skipped"),
            run_seconds=number("run_time") / 1000,
            recorded=number("recorded"),
            retried=number("retried"),
            lapsed=number("lapsed"),
            spent=reply.get("spent"),
            seeds_unread=bool(unread),
            outcomes=counts("outcome:"),
            refused=counts("refused:"),
            arguments=dict(sorted(reply["arguments"].items())),
            store=fields.get("store"),
        )
