"""The queue metrics of every crawl on a server, for Prometheus to scrape."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from coletor.errors import ColetorError, UsageError
from coletor.frontier.metrics import LATENCY_BOUNDS_SECONDS, Metrics, read_all_metrics
from coletor.frontier.server import Server

_COUNTERS = {
    "done": "Entries that were acked.",
    "sla_misses": "Entries that were acked, or became dead letters, later than the SLA.",
}
_GAUGES = {
    "waiting": "Queued entries and injected seeds.",
    "leased": "Entries that workers hold.",
    "dead": "Dead letters.",
    "oldest_seconds": "How long the oldest of the waiting has waited, at most.",
    "arrival_rate": "Entries admitted a second, lately.",
    "completion_rate": "Entries done or dead a second, lately.",
    "service_seconds": "The mean time for which an attempt took a slot, lately.",
    "hosts_ready": "Hosts with entries queued that are due for a turn.",
    "hosts_resting": "Hosts with entries queued that politeness holds back.",
    "workers": "Live workers.",
}
_BOUNDS = [*(str(float(bound)) for bound in LATENCY_BOUNDS_SECONDS), "+Inf"]


def serve_metrics(server: Server, host: str, port: int) -> Callable[[], None]:
    """Listen in a thread, or raise ColetorError. Returns what stops it."""
    registry = CollectorRegistry()
    registry.register(_Frontier(server))
    try:
        endpoint, _ = start_http_server(port, host, registry)
    except (OverflowError, UnicodeError):
        raise UsageError(f"cannot serve metrics on {host}:{port}: not a host and port") from None
    except OSError as error:
        raise ColetorError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None

    def stop() -> None:
        endpoint.shutdown()
        endpoint.server_close()

    return stop


class _Frontier(Collector):
    def __init__(self, server: Server) -> None:
        self._server = server

    def collect(self) -> Iterator[Metric]:
        try:
            crawls, answered = read_all_metrics(self._server), True
        except ColetorError:
            crawls, answered = [], False
        yield GaugeMetricFamily("coletor_redis_up", "Whether Redis answered.", value=answered)
        for kind, helps in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, text in helps.items():
                family = kind(f"coletor_{name}", text, labels=["crawl"])
                for metrics in crawls:
                    family.add_metric([metrics.status.crawl], metrics.figures()[name])
                yield family
        yield _latencies(crawls)


def _latencies(crawls: list[Metrics]) -> Metric:
    family = HistogramMetricFamily(
        "coletor_latency_seconds", "The time from admission to ack.", labels=["crawl"]
    )
    for metrics in crawls:
        buckets = list(zip(_BOUNDS, accumulate(metrics.latency_counts), strict=True))
        family.add_metric([metrics.status.crawl], buckets, metrics.total_latency_seconds)
    return family
