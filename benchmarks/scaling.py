"""The figures of docs/simulator.md: python benchmarks/scaling.py [PART...] [--seeds N]."""

import argparse
import math
import random
import time
from collections.abc import Callable, Iterator
from statistics import mean

from coletor.scaler.policy import POLICIES
from coletor.scaler.prices import Prices
from coletor.scaler.sample import Goal
from coletor.scaler.simulator.bound import bound_node_seconds
from coletor.scaler.simulator.engine import Outcome, World, simulate
from coletor.scaler.simulator.traces import (
    BUILT_IN,
    Trace,
    built_in_trace,
    random_arrivals,
    with_services,
)

USUAL = World()
SLOW_BOOT = World(boot_seconds=120, expected_boot_seconds=60)
Rows = Iterator[list[object]]


def cluster(
    fixed: int = 1,
    sla: float = 300,
    types: tuple[str, str] = ("t3.micro", "t3.micro"),
    unlimited: bool | None = None,
) -> Goal:
    first, second = (Prices().machine(name, unlimited=unlimited) for name in types)
    return Goal(
        sla_seconds=sla,
        slots=5,
        fixed_nodes=fixed,
        max_nodes=10,
        fixed_machine=first,
        temporary_machine=second,
    )


def traces(name: str, seeds: int, service: float = 7) -> list[Trace]:
    # A day holds as many requests as sixty of any other trace.
    count = 1 if name == "day" else seeds
    return [built_in_trace(name, service_seconds=service, seed=seed) for seed in range(count)]


def run(loads: list[Trace], goal: Goal, world: World, policy: str = "deadline") -> list[Outcome]:
    return [simulate(load, goal, POLICIES[policy], world) for load in loads]


def missed(outcomes: list[Outcome]) -> str:
    late = sum(outcome.missed for outcome in outcomes)
    return f"{late / sum(len(outcome.latencies) for outcome in outcomes):.3%}" if late else "0"


def ratios(loads: list[Trace], goal: Goal, world: World, outcomes: list[Outcome]) -> list[float]:
    return [
        outcome.node_seconds / bound_node_seconds(load, goal, world.boot_seconds)
        for load, outcome in zip(loads, outcomes, strict=True)
    ]


def target(seeds: int) -> Rows:
    yield ["trace", "S", "fixed", "missed", "mean ratio", "worst ratio", "runs over 1.10",
           "slow boot: missed", "worst run", "backlog: missed", "mean ratio"]  # fmt: skip
    for name in BUILT_IN:
        for service in (5, 7, 10):
            loads = traces(name, seeds, service)
            for fixed in (1, 2):
                goal = cluster(fixed)
                ours, slow = run(loads, goal, USUAL), run(loads, goal, SLOW_BOOT)
                rule = run(loads, goal, USUAL, "backlog")
                over = ratios(loads, goal, USUAL, ours)
                yield [
                    name, service, fixed, missed(ours), f"{mean(over):.3f}", f"{max(over):.3f}",
                    sum(ratio > 1.1 for ratio in over),
                    missed(slow), missed([max(slow, key=lambda outcome: outcome.missed)]),
                    missed(rule), f"{mean(ratios(loads, goal, USUAL, rule)):.3f}",
                ]  # fmt: skip


def published(seeds: int) -> Rows:
    yield ["trace", "fixed", "policy", "missed", "mean minutes", "instance USD", "all USD"]
    for name in ("high", "medium", "low"):
        for fixed in (1, 2):
            for policy in ("backlog", "deadline"):
                goal = cluster(fixed, types=("t3.micro", "t2.micro"))
                runs = run(traces(name, seeds), goal, USUAL, policy)
                yield [
                    name, fixed, policy, missed(runs),
                    f"{mean(mean(outcome.latencies) for outcome in runs) / 60:.2f}",
                    f"{mean(outcome.instance_usd for outcome in runs):.4f}",
                    f"{mean(outcome.usd for outcome in runs):.4f}",
                ]  # fmt: skip


def credits(seeds: int) -> Rows:
    yield ["trace", "type, standard mode", "saved", "aware: missed", "USD", "blind: missed", "USD"]
    for name in ("high", "spike", "day"):
        for instance, saved in (("t2.micro", 0), ("t3.small", 0), ("t3.small", 576)):
            goal = cluster(types=(instance, instance), unlimited=False)
            row: list[object] = [name, instance, saved]
            for visible in (True, False):
                world = World(saved_credits=saved, credits_visible=visible)
                runs = run(traces(name, seeds), goal, world)
                row += [missed(runs), f"{mean(outcome.usd for outcome in runs):.4f}"]
            yield row


def others(seeds: int) -> Rows:
    """Loads that played no part in choosing the policy's constants."""

    def poisson(rate: Callable[[float], float], variation: float = 0.3) -> list[Trace]:
        return [
            with_services(
                "other",
                random_arrivals(rng, rate, peak_rate=5, seconds=3600),
                rng,
                mean_seconds=7,
                variation=variation,
            )
            for rng in map(random.Random, range(seeds))
        ]

    high = traces("high", seeds)
    cases = {
        "ramp from 0 to 5/s": (poisson(lambda t: t / 720), 300, 60),
        "4/s for 2 minutes in every 10": (poisson(lambda t: 4 * (t % 600 < 120)), 300, 60),
        "sine of 15 minutes": (poisson(lambda t: 2 + 2 * math.sin(t * math.tau / 900)), 300, 60),
        "2/s, service CV 1": (poisson(lambda _: 2, variation=1), 300, 60),
        "high, 10 times as fast, SLA 30 s, boot 3 s": ([t.sped_up(10) for t in high], 30, 3),
        "high, SLA 30 s, boot 3 s": (high, 30, 3),
        "high, SLA 120 s": (high, 120, 60),
        "high, SLA 60 s": (high, 60, 60),
    }
    yield ["load", "missed", "mean ratio", "backlog: missed", "mean ratio"]
    for name, (loads, sla, boot) in cases.items():
        row: list[object] = [name]
        goal, world = cluster(sla=sla), World(boot_seconds=boot)
        for policy in ("deadline", "backlog"):
            runs = run(loads, goal, world, policy)
            row += [missed(runs), f"{mean(ratios(loads, goal, world, runs)):.3f}"]
        yield row


def speed(_: int) -> Rows:
    yield ["trace", "requests", "CPU seconds"]
    loads = traces("day", 1)
    started = time.process_time()
    run(loads, cluster(), USUAL)
    yield ["day", len(loads[0].arrivals), f"{time.process_time() - started:.1f}"]


def main() -> None:
    parts = {part.__name__: part for part in (target, published, credits, others, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        print(f"\n{name}")
        for row in parts[name](arguments.seeds):
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
