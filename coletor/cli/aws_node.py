"""What the systemd units in deploy/aws run on a node."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coletor import quantities
from coletor.cli.common import SettingOptions, load_settings, say, stop_on_signal
from coletor.errors import ColetorError, UsageError

if TYPE_CHECKING:
    from scrapy.settings import Settings

    from coletor.frontier.crawl import Crawl

# Not in upper case, so it is no setting.
ARGUMENTS_PARAMETER = "spider/arguments"

_WATCH_SECONDS = 5  # what AWS advises for Spot notices
_RESTART_SECONDS = 2
_MAX_RESTARTS = 3
# Within the two minutes of a Spot notice, and systemd's 90 s.
_STOP_SECONDS = 80


def work(
    spider: str,
    crawl: str,
    node: str,
    temporary: Annotated[bool, Option("--temporary")] = False,
    setting: SettingOptions = None,
) -> None:
    """Run a node's worker. When this ends on a temporary node, systemd powers the node off."""
    from coletor.config import server_of
    from coletor.frontier.crawl import Crawl

    stopping = stop_on_signal()
    settings = load_settings(setting)
    command = [sys.executable, "-m", "scrapy", "crawl", spider, "-a", f"crawl={crawl}"]
    for pair in (
        *(setting or ()),
        f"COLETOR_NODE={node}",
        # A spider's own value would win over the parameter, and mislead the scaler.
        f"CONCURRENT_REQUESTS={settings['CONCURRENT_REQUESTS']}",
        "MAX_IDLE_TIME_BEFORE_CLOSE=0",
    ):
        command += ["-s", pair]
    if temporary:
        watch = _Watch(Crawl(server_of(settings), crawl), settings)
        say(f"This node ends: {_work_until_unneeded(command, watch, stopping)}.")
    else:
        arguments = [word for pair in _spider_arguments(settings) for word in ("-a", pair)]
        if _wait_for_budget(Crawl(server_of(settings), crawl), stopping):
            os.execv(command[0], command + arguments)


def _wait_for_budget(crawl: "Crawl", stopping: threading.Event) -> bool:
    """A worker would end at once on a spent crawl, and systemd would start it again for ever."""
    with suppress(ColetorError):
        while crawl.status().spent:
            if stopping.wait(_WATCH_SECONDS):
                return False
    return not stopping.is_set()


class _Watch:
    """Looks for a reason to end a temporary node that no scaler would end."""

    def __init__(self, crawl: "Crawl", settings: "Settings") -> None:
        name = "COLETOR_EC2_ORPHAN_SECONDS"
        self._patience_seconds = quantities.number(name, settings[name], 1)
        self.pause_seconds = min(_WATCH_SECONDS, self._patience_seconds / 4)
        self._crawl, self._metadata_url = crawl, str(settings["COLETOR_EC2_METADATA_URL"] or "")
        self._led_at = time.monotonic()

    def reason_to_end(self) -> str | None:
        from coletor.aws.spot import has_spot_notice
        from coletor.frontier.metrics import read_metrics

        if has_spot_notice(self._metadata_url):
            return "EC2 is taking this Spot instance back"
        lost = "the scaler"
        try:
            if read_metrics(self._crawl).scaler_is_live:
                self._led_at = time.monotonic()
        except ColetorError:
            lost = "Redis"
            with suppress(ColetorError):
                self._crawl.server.recover()
        if time.monotonic() - self._led_at > self._patience_seconds:
            return f"{lost} has been lost for {self._patience_seconds:g} s"
        return None


def _work_until_unneeded(command: list[str], watch: _Watch, stopping: threading.Event) -> str:
    for _ in range(1 + _MAX_RESTARTS):
        worker = subprocess.Popen(command)
        try:
            while worker.poll() is None:
                if reason := watch.reason_to_end():
                    return reason
                if stopping.wait(watch.pause_seconds):
                    return "it was told to stop"
        finally:
            _stop(worker)
        if worker.returncode == 0:
            return "its worker has drained"
        if stopping.wait(_RESTART_SECONDS):
            return "it was told to stop"
    raise ColetorError(f"the worker has failed {1 + _MAX_RESTARTS} times, so this node ends")


def _stop(worker: subprocess.Popen[bytes]) -> None:
    worker.terminate()
    try:
        worker.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()


def _spider_arguments(settings: "Settings") -> list[str]:
    from coletor.aws.service import Service
    from coletor.scaler.providers.ec2_options import required

    name = f"{required(settings, 'COLETOR_SSM_PATH')}/{ARGUMENTS_PARAMETER}"
    path = name.rpartition("/")[0]
    found = Service("ssm").each(
        "get_parameters_by_path", "Parameters", Path=path, WithDecryption=True
    )
    text = next((each["Value"] for each in found if each["Name"] == name), "{}")
    return [f"{key}={value}" for key, value in json.loads(text).items()]


def publish(
    every: Annotated[float, Option(min=0.1, help="Seconds between readings.")] = 60,
    setting: SettingOptions = None,
) -> None:
    """Send the queue metrics of all crawls to CloudWatch, until stopped."""
    from coletor.aws.cloudwatch import Publisher
    from coletor.aws.errors import AwsError
    from coletor.config import server_of
    from coletor.frontier.client import ServerUnavailable
    from coletor.frontier.metrics import cluster_figures, read_all_metrics
    from coletor.scaler.providers.ec2_options import required

    stopping = stop_on_signal()
    settings = load_settings(setting)
    publisher = Publisher(required(settings, "COLETOR_EC2_CLUSTER"))
    server = server_of(settings)
    server.open()
    while True:
        try:
            readings = read_all_metrics(server)
            crawls = {each.status.crawl: each.figures() for each in readings}
            publisher.add(time.time(), crawls, cluster_figures(readings))
            publisher.send()
        except ServerUnavailable as error:
            say(f"coletor: no metrics this time: {error}")
            with suppress(ColetorError):
                server.recover()
        except AwsError as error:
            if not error.may_pass:
                raise
            say(f"coletor: the metrics will be sent again: {error}")
        if stopping.wait(every):
            return


def redis(folder: Annotated[Path, Argument(exists=True, file_okay=False)]) -> None:
    """Become the server that REDIS_URL names, with its data in the folder."""
    from urllib.parse import unquote, urlsplit

    import psutil

    from coletor.frontier.embedded import server_program

    url = urlsplit(str(load_settings(None)["REDIS_URL"] or ""))
    if not url.password or not url.hostname:
        raise UsageError("REDIS_URL must have a host and a password")
    options = {
        "bind": url.hostname,
        "port": url.port or 6379,
        "requirepass": unquote(url.password),
        "dir": folder.resolve(),
        "appendonly": "yes",
        "appendfsync": "always",
        "save": "",
        # The rest is for the system, and for the copy that a rewrite of the log can make.
        "maxmemory": psutil.virtual_memory().total * 2 // 5,
        "maxmemory-policy": "noeviction",
    }
    text = "".join(f"{name} {json.dumps(str(value))}\n" for name, value in options.items())
    # Through standard input, so that the password is in no file and no command line.
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    os.dup2(reader, 0)
    program = server_program()
    os.execv(program, [program, "-"])
