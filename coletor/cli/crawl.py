"""`coletor crawl`."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from coletor.cli.common import SettingOptions, load_settings, pairs, say
from coletor.errors import UsageError


def crawl(
    spider: Annotated[str, typer.Argument(help="The spider's name, such as free.")],
    seeds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SEED]...", help="A URL, a range, a file, or - for standard input."
        ),
    ] = None,
    workers: Annotated[int, typer.Option("--workers", "-w", help="How many processes.")] = 1,
    argument: Annotated[
        list[str] | None,
        typer.Option("--argument", "-a", metavar="NAME=VALUE", help="A spider argument."),
    ] = None,
    setting: SettingOptions = None,
) -> None:
    """Run a crawl with progress. Ctrl-C stops it, and the same command resumes it."""
    from scrapy.spiderloader import get_spider_loader

    from coletor import quantities
    from coletor.cli.supervisor import Supervisor
    from coletor.config import unknown_name
    from coletor.seeds.sources import split_seeds_argument
    from coletor.worker import summary
    from coletor.worker.addon import Addon
    from coletor.worker.options import Options
    from coletor.worker.spider import Spider
    from coletor.worker.startup import enter_crawl

    quantities.whole_number("--workers", workers, least=1)
    settings, arguments = load_settings(setting), pairs("-a", argument)
    loader = get_spider_loader(settings)
    if spider not in loader.list():
        raise unknown_name("spider", spider, loader.list())
    spider_class = loader.load(spider)
    if not issubclass(spider_class, Spider):
        raise UsageError(f'"{spider}" is not built on coletor\'s spider: use scrapy crawl')
    spider_class.update_settings(settings)
    Addon().update_settings(settings)
    options = Options.from_settings(settings)

    with ExitStack() as cleanup:
        if specs := [*(seeds or ()), *split_seeds_argument(arguments.get("seeds", ""))]:
            arguments["seeds"] = "\n".join(_readable_again(spec, cleanup) for spec in specs)
        plan = spider_class(**arguments).plan
        member = enter_crawl(plan, settings, options)
        for line in (*member.warnings, *member.notices):
            say(line)
        command = [sys.executable, "-m", "scrapy", "crawl", spider, "--set=LOG_LEVEL=WARNING"]
        command += [f"--set={text}" for text in setting or ()]
        command += [part for pair in arguments.items() for part in ("-a", "=".join(pair))]
        Supervisor(command, workers, member.crawl, options.progress_seconds).run()

    status = member.crawl.status()
    if plan.sources and (error := summary.failure(member.crawl, status, member.store)):
        raise error
    for line in summary.summary(member.crawl, status, member.store):
        say(line)


def _readable_again(spec: str, cleanup: ExitStack) -> str:
    """A pipe can be read only once, and by this process alone, so it is copied to a file."""
    try:
        is_pipe = spec in ("-", "/dev/stdin") or Path(spec).is_fifo()
    except (OSError, ValueError):
        return spec
    if not is_pipe:
        return spec
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "stdin"
    source = sys.stdin.buffer if spec == "-" else cleanup.enter_context(Path(spec).open("rb"))  # noqa: SIM115
    with copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return str(copy)
