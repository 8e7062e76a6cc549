"""Service, CPU and boot times from recent measurements, with priors until there are any."""

from collections import deque

from coletor.scaler.sample import Goal

RECENT_REQUESTS = 400
RECENT_BOOTS = 5
# A clock that reads 0 for a very quick request must not make a node infinitely fast.
LEAST_SERVICE_SECONDS = 1e-4


class Estimates:
    """Fed by the live scaler and by the simulator alike; read into each `Sample`."""

    def __init__(
        self, goal: Goal, *, boot_seconds: float, service_seconds: float | None = None
    ) -> None:
        self._boot_prior = boot_seconds
        self._service_prior = service_seconds or goal.sla_seconds / 30
        self._boots: deque[float] = deque(maxlen=RECENT_BOOTS)
        self._unthrottled: deque[float] = deque(maxlen=RECENT_REQUESTS)
        self._services: deque[float] = deque(maxlen=RECENT_REQUESTS)
        self._cpu: deque[float] = deque(maxlen=RECENT_REQUESTS)

    def record_boot(self, seconds: float) -> None:
        self._boots.append(seconds)

    def record_service(
        self, seconds: float, *, cpu_seconds: float = 0.0, throttled: bool = False
    ) -> None:
        """Record a request. A throttled node's slowness is counted from its credits, not here."""
        self._services.append(seconds)
        self._cpu.append(cpu_seconds)
        if not throttled:
            self._unthrottled.append(seconds)

    @property
    def boot_seconds(self) -> float:
        return _mean(self._boots, self._boot_prior)

    @property
    def service_seconds(self) -> float:
        return max(LEAST_SERVICE_SECONDS, _mean(self._unthrottled, self._service_prior))

    @property
    def slowest_service_seconds(self) -> float:
        return max(self._services, default=0.0)

    @property
    def cpu_seconds(self) -> float:
        return _mean(self._cpu, 0.0)


def _mean(values: deque[float], prior: float) -> float:
    return sum(values) / len(values) if values else prior
