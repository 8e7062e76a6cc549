"""`scrapy crawl`, with one-line errors and coletor's exit statuses."""

import argparse
import asyncio
import logging
import sys

from scrapy.commands import crawl
from scrapy.crawler import Crawler
from scrapy.exceptions import UsageError as ScrapyUsageError
from scrapy.spiderloader import get_spider_loader

from coletor.config import unknown_name
from coletor.errors import ColetorError
from coletor.worker.options import check_scrapy_settings
from coletor.worker.worker import Worker

# They list Scrapy's versions and components, which would bury coletor's own first lines.
_START_UP_LOGGERS = ("addons", "crawler", "middleware", "utils.log")


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        try:
            check_scrapy_settings(self.settings)
            known = get_spider_loader(self.settings).list()
            if args and args[0] not in known:
                raise unknown_name("spider", args[0], known)
        except ColetorError as error:
            sys.exit(_report(error))
        if isinstance(level := self.settings["LOG_LEVEL"], str):
            self.settings.set("LOG_LEVEL", level.upper(), "cmdline")
        if self.settings["LOG_LEVEL"] != "DEBUG":
            for name in _START_UP_LOGGERS:
                logging.getLogger(f"scrapy.{name}").addFilter(_is_more_than_a_listing)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise ScrapyUsageError("name one spider")
        assert self.crawler_process
        crawler = self.crawler_process.create_crawler(args[0])
        task = self.crawler_process.crawl(crawler, **opts.spargs)
        assert isinstance(task, asyncio.Task), "coletor needs the asyncio reactor"
        self.crawler_process.start()
        try:
            _raise_outcome(task, crawler)
        except ColetorError as error:
            self.exitcode = _report(error)


def _raise_outcome(task: asyncio.Task[None], crawler: Crawler) -> None:
    if not task.done():
        raise ColetorError("stopped by force: the entries in hand return when their leases lapse")
    task.result()
    if error := Worker.of(crawler).error:
        raise error


def _report(error: ColetorError) -> int:
    print(f"coletor: {error}", file=sys.stderr)
    return error.exit_status


def _is_more_than_a_listing(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or str(record.msg).startswith("Received")
