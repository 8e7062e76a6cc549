"""A crawl's progress and its end, in words."""

from collections.abc import Iterator, Mapping
from itertools import islice

from coletor.errors import ColetorError
from coletor.frontier.crawl import Crawl
from coletor.frontier.status import Status
from coletor.store.location import Store
from coletor.text import counted, printable

_EXAMPLES = 3


def tally(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{amount:,} {name}" for name, amount in ranked)


def progress_line(status: Status, pages_per_second: float) -> str:
    paused = " (paused)" if status.state == "paused" else ""
    return (
        f"{status.crawl}{paused}: {status.done:,} done, {status.queued + status.seeds:,} queued,"
        f" {status.leased:,} in progress, {status.dead:,} dead;"
        f" {counted(status.workers, 'worker')}, {pages_per_second:.1f} pages/s"
    )


def summary(crawl: Crawl, status: Status, store: Store) -> Iterator[str]:
    waiting, name = status.queued + status.leased + status.seeds, status.crawl
    if not waiting and not status.seeds_unread and status.scheduled:
        ending = f"has spent its {status.spent}" if status.spent else "is up to date for now"
        advice = f" {counted(status.scheduled, 'page')} will be refreshed while a worker runs."
    elif not waiting and not status.seeds_unread:
        ending, advice = "is finished", ""
    elif status.spent:
        ending = f"has spent its {status.spent}"
        advice = f" {counted(waiting, 'URL')} stay queued; the same command starts a new run."
    else:
        ending = "goes on with other workers" if status.workers else "is stopped"
        advice = f" {counted(waiting, 'URL')} stay queued; the same command resumes."
    took = f"{counted(status.pages, 'page')} in {status.run_seconds:.0f} s"
    yield f'Crawl "{name}" {ending}: {took}.{advice}'
    if status.outcomes:
        yield f"In all: {tally(status.outcomes)}."
    if status.refused:
        yield f"Not followed: {tally(status.refused)}."
    if status.dead:
        yield f"{counted(status.dead, 'dead letter')} (coletor dead {name} [--retry]), such as:"
        yield from (f"  {line}" for line in _dead_examples(crawl, status))
    if status.recorded:
        yield f"Results are in {store.path}; read them with: coletor export {name}"
    elif status.done:
        yield f"Nothing was stored (coletor export {name} --log), because:"
        yield from (f"  {line}" for line in _logged_examples(store))


def failure(crawl: Crawl, status: Status, store: Store) -> ColetorError | None:
    """The error of a run that was given seeds and ended with no page fetched."""
    unfinished = status.queued + status.leased + status.seeds or status.seeds_unread
    unfinished = unfinished or status.scheduled
    if unfinished or status.pages or (status.admitted and not status.run_done + status.run_dead):
        return None
    if status.run_skipped:
        return None  # The good seeds of a list of files are not asked for again.
    causes = _dead_examples(crawl, status) if status.run_dead else _logged_examples(store)
    return ColetorError(f"no seed could be fetched: {next(causes, 'the seeds hold no URL')}")


def _dead_examples(crawl: Crawl, status: Status) -> Iterator[str]:
    first = status.dead - status.run_dead if status.run_dead else 0
    for letter in islice(crawl.dead_letters(max(first, 0)), _EXAMPLES):
        named = letter.url in letter.reason
        yield printable(letter.reason if named else f"{letter.url}: {letter.reason}")


def _logged_examples(store: Store) -> Iterator[str]:
    visits = [visit for visit in islice(store.visits(), 1000) if visit["outcome"] != "stored"]
    visits.sort(key=lambda visit: (visit["outcome"] == "redirected", -visit["attempt"]))
    for visit in visits[:_EXAMPLES]:
        detail = f" ({visit['detail']})" if visit.get("detail") else ""
        yield printable(f"{visit['url']}: {visit['outcome']}{detail}")
