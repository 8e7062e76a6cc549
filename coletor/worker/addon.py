"""The settings that put a Scrapy crawler on the frontier."""

from typing import Any

from scrapy.settings import BaseSettings

from coletor import __version__, config
from coletor.worker.options import Options

_DEFAULTS: dict[str, Any] = {
    "SCHEDULER": "coletor.worker.scheduler.Scheduler",
    "DOWNLOADER": "coletor.worker.download.downloader.Downloader",
    "USER_AGENT": f"coletor/{__version__} (web crawler)",
    "ROBOTSTXT_OBEY": True,
    "DOWNLOAD_DELAY": 1,
    "DOWNLOAD_DELAY_JITTER": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "DOWNLOAD_MAXSIZE": 128 * 2**20,
    # One at a time keeps a callback's items in order, and saves a hundred tasks a response.
    "CONCURRENT_ITEMS": 1,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}

_HTTP_HANDLER = "coletor.worker.download.http.HttpHandler"
_HANDLERS = {"http": _HTTP_HANDLER, "https": _HTTP_HANDLER} | dict.fromkeys(
    ("data", "file", "ftp", "s3")
)

_STOCK = "scrapy.downloadermiddlewares."
_OURS = "coletor.worker.middlewares."
_REPLACED_MIDDLEWARES = {
    _STOCK + "robotstxt.RobotsTxtMiddleware": None,
    _STOCK + "retry.RetryMiddleware": _OURS + "RetryMiddleware",
    _STOCK + "redirect.RedirectMiddleware": _OURS + "RedirectMiddleware",
    _STOCK + "cookies.CookiesMiddleware": _OURS + "CookiesMiddleware",
}


class Addon:
    def update_settings(self, settings: BaseSettings) -> None:
        """Raises UsageError for a wrong setting, before any component trips over it."""
        config.complete(settings)
        settings.setdict(_DEFAULTS, "addon")
        Options.from_settings(settings)

        settings["DOWNLOAD_HANDLERS_BASE"].update(_HANDLERS, "addon")
        settings["EXTENSIONS_BASE"].set("coletor.extensions.progress.Progress", 0, "addon")
        settings["EXTENSIONS_BASE"].set("coletor.extensions.metrics.QueueMetrics", 0, "addon")
        middlewares = settings["DOWNLOADER_MIDDLEWARES_BASE"]
        for stock, ours in _REPLACED_MIDDLEWARES.items():
            if ours and middlewares[stock] is not None:
                middlewares.set(ours, middlewares[stock], "addon")
            middlewares.set(stock, None, "addon")
