"""Loads to replay: when each request arrives, and how long it takes on a node at full speed."""

import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass

SERVICE_VARIATION = 0.3  # standard deviation over mean
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Trace:
    name: str
    arrivals: list[float]  # seconds from the start, in order
    services: list[float]

    def sped_up(self, factor: float) -> "Trace":
        return Trace(
            self.name, [t / factor for t in self.arrivals], [s / factor for s in self.services]
        )


def random_arrivals(
    rng: random.Random, rate: Callable[[float], float], *, peak_rate: float, seconds: float
) -> list[float]:
    """A Poisson process whose rate changes with time, and is never above `peak_rate`."""
    arrivals, now = [], 0.0
    while (now := now + rng.expovariate(peak_rate)) < seconds:
        if rng.random() * peak_rate < rate(now):
            arrivals.append(now)
    return arrivals


def with_services(
    name: str,
    arrivals: Iterable[float],
    rng: random.Random,
    *,
    mean_seconds: float,
    variation: float = SERVICE_VARIATION,
) -> Trace:
    """Give each arrival a lognormal service time."""
    sigma = math.sqrt(math.log(1 + variation**2))
    mu = math.log(mean_seconds) - sigma**2 / 2
    ordered = sorted(arrivals)
    return Trace(name, ordered, [rng.lognormvariate(mu, sigma) for _ in ordered])


def _batches(every_seconds: int) -> list[float]:
    return [float(t) for t in range(0, 900, every_seconds) for _ in range(20)]


def _spike(rng: random.Random) -> list[float]:
    # Not on a round second, or it would always begin at the same point of a policy's cycle.
    start = 1800 + rng.uniform(-150, 150)
    trickle = random_arrivals(rng, lambda _: 0.3, peak_rate=0.3, seconds=3600)
    return trickle + [start + rng.uniform(0, 30) for _ in range(1000)]


def _day(rng: random.Random) -> list[float]:
    def rate(now: float) -> float:
        return 1.6 - 1.5 * math.cos(2 * math.pi * now / DAY_SECONDS)

    return random_arrivals(rng, rate, peak_rate=3.1, seconds=DAY_SECONDS)


BUILT_IN: dict[str, Callable[[random.Random], list[float]]] = {
    "high": lambda _: _batches(10),
    "medium": lambda _: _batches(15),
    "low": lambda _: _batches(20),
    "spike": _spike,
    "day": _day,
}


def built_in_trace(name: str, *, service_seconds: float = 7.0, seed: int = 0) -> Trace:
    rng = random.Random(seed)
    return with_services(name, BUILT_IN[name](rng), rng, mean_seconds=service_seconds)
