"""Serves the sample web on loopback, and notes when each request arrives."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from coletor.demo.sites import SITE_NAMES, Site, sample_web


@dataclass(frozen=True)
class Visit:
    path: str
    arrived_seconds: float


class SiteServer(ThreadingHTTPServer):
    site: Site

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.visits: list[Visit] = []

    def gaps_seconds(self) -> list[float]:
        arrivals = sorted(visit.arrived_seconds for visit in self.visits)
        return [later - earlier for earlier, later in pairwise(arrivals)]


class _Handler(BaseHTTPRequestHandler):
    server: SiteServer

    def do_GET(self) -> None:
        self.server.visits.append(Visit(self.path, time.monotonic()))
        resource = self.server.site.answer(self.path)
        self.send_response(resource.status)
        self.send_header("Content-Type", resource.content_type)
        self.send_header("Content-Length", str(len(resource.body)))
        if resource.location:
            self.send_header("Location", resource.location)
        self.end_headers()
        self.wfile.write(resource.body)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the terminal for the crawl's progress."""


@contextmanager
def serve_sample_web() -> Iterator[dict[str, SiteServer]]:
    """Serve each site on a port of its own, which makes it a host of its own."""
    with ExitStack() as stack:
        servers = {name: stack.enter_context(SiteServer()) for name in SITE_NAMES}
        sites = sample_web({name: server.origin for name, server in servers.items()})
        for name, server in servers.items():
            server.site = sites[name]
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            stack.callback(server.shutdown)
        yield servers
