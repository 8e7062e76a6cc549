"""Scrapy's requests as entries, and back. Nothing is loaded because an entry names it."""

from collections.abc import Callable, Mapping
from typing import Any

import orjson
from scrapy import Request, Spider

from coletor.frontier.model import Entry, Lease
from coletor.urls.normalize import normalize
from coletor.worker.admission import ALWAYS

# What Scrapy's components note in meta about one download. It must not pass to the next.
_PASSING_META = frozenset(
    {"verbatim_url", "download_latency", "download_slot", "depth", "redirect_urls", "retry_times"}
)


def request_for(lease: Lease, spider: Spider) -> Request:
    entry, details = lease.entry, lease.entry.details
    meta = {**details.get("meta", {}), "verbatim_url": True, "depth": entry.depth}
    if not details and not lease.attempts_spent:
        return Request(entry.url, meta=meta)
    if lease.attempts_spent:
        meta["retry_times"] = lease.attempts_spent
    if "chain" in details:
        meta["redirect_urls"] = list(details["chain"])
    headers = details.get("headers", {})
    return Request(
        entry.url,
        callback=_method(spider, details.get("callback")),
        errback=_method(spider, details.get("errback")),
        method=details.get("method", "GET"),
        headers={name: [each.encode("latin-1") for each in headers[name]] for name in headers},
        body=details.get("body", "").encode("latin-1"),
        cookies=details.get("cookies"),
        meta=meta,
        priority=details.get("priority", 0),
        dont_filter=details.get("visit") == ALWAYS,
        cb_kwargs=dict(details.get("cb_kwargs", {})),
    )


def entry_for(request: Request, spider: Spider) -> Entry:
    """Raises ValueError, naming the value, for a request that cannot be queued."""
    url = normalize(request.url)
    if url is None or not url.startswith(("http:", "https:")):
        raise ValueError("only http and https URLs can be queued")
    meta = {key: value for key, value in request.meta.items() if key not in _PASSING_META}
    details = {
        "callback": method_name(spider, request.callback),
        "errback": method_name(spider, request.errback),
        "method": None if request.method == "GET" else request.method,
        "headers": {
            name.decode("latin-1"): [value.decode("latin-1") for value in values]
            for name, values in request.headers.items()
        },
        "body": request.body.decode("latin-1"),
        "cookies": plain("cookies", {"cookies": request.cookies})["cookies"],
        "meta": plain("meta", meta),
        "cb_kwargs": plain("cb_kwargs", request.cb_kwargs),
        "priority": request.priority,
        "visit": ALWAYS if request.dont_filter else None,
    }
    return Entry(url, details={name: value for name, value in details.items() if value})


def method_name(spider: Spider, callback: Callable[..., Any] | None) -> str | None:
    if callback is None:
        return None
    name = getattr(callback, "__name__", "")
    if getattr(spider, name, None) != callback:
        raise ValueError(f"the callback {callback!r} is not a method of the spider")
    return name


def plain(kind: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of values that JSON brings back unchanged."""
    copied = {}
    for key, value in values.items():
        try:
            copied.update(orjson.loads(orjson.dumps({key: value})))
            unchanged = copied[key] == value
        except TypeError:
            unchanged = False
        if not unchanged:
            raise ValueError(f"{kind}[{key!r}] holds a {type(value).__name__}, which JSON cannot")
    return copied


def _method(spider: Spider, name: str | None) -> Any:
    if name is None:
        return None
    method = getattr(spider, name, None)
    if getattr(method, "__self__", None) is not spider or name.startswith("__"):
        raise ValueError(f'the spider has no method "{name}"')
    return method
