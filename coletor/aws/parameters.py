"""Settings and secrets kept in SSM Parameter Store."""

import json
import logging
import re
from collections.abc import Mapping
from functools import cache

from coletor.aws.service import Service
from coletor.errors import UsageError
from coletor.quantities import wrong_value

SETTING = "COLETOR_SSM_PATH"
# Not in upper case, so it is no setting.
ARGUMENTS_PARAMETER = "spider/arguments"

_PATH = re.compile(r"(/[\w.-]+)+", re.ASCII)
_SETTING_NAME = re.compile(r"[A-Z][A-Z0-9_]*")
# A fleet that boots at once is throttled, and a page holds only ten parameters.
_ATTEMPTS = 6


@cache
def read_settings(path: str) -> Mapping[str, str]:
    """The parameters right under a path that are named like settings. Read once a process."""
    if not _PATH.fullmatch(folder := path.rstrip("/")):
        raise wrong_value(SETTING, path, "a parameter path such as /coletor/production")
    parameters = Service("ssm", attempts=_ATTEMPTS).each(
        "get_parameters_by_path", "Parameters", Path=folder, WithDecryption=True
    )
    named = ((each["Name"].rpartition("/")[2], each) for each in parameters)
    settings = {name: each for name, each in named if _SETTING_NAME.fullmatch(name)}
    if not settings:
        # Going on would quietly start a crawl of its own, on the embedded server.
        raise UsageError(f"{SETTING}: there is no parameter such as {folder}/REDIS_URL in SSM")
    _keep_from_log([name for name, each in settings.items() if each["Type"] == "SecureString"])
    return {name: each["Value"] for name, each in settings.items()}


def read_spider_arguments(path: str) -> dict[str, str]:
    name = f"{path.rstrip('/')}/{ARGUMENTS_PARAMETER}"
    found = Service("ssm", attempts=_ATTEMPTS).each(
        "get_parameters_by_path", "Parameters", Path=name.rpartition("/")[0], WithDecryption=True
    )
    return dict(json.loads(next((each["Value"] for each in found if each["Name"] == name), "{}")))


def _keep_from_log(secret_names: list[str]) -> None:
    """Scrapy logs those of its own settings that were changed, FTP_PASSWORD among them."""

    def shows_no_secret(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        return not any(f"'{name}':" in text for name in secret_names)

    logging.getLogger("scrapy.crawler").addFilter(shows_no_secret)
