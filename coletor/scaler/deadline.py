"""The fewest nodes that start every request in time.

The queue is allowed to grow until its deadlines call for a node, so the fixed nodes, which are
paid for anyway, do as much of the work as they can and spend their saved credits on it. Every
time here is a share of the SLA or a measurement, so a load that is sped up gets the same answers.
"""

import math

from coletor.scaler.capacity import (
    Due,
    in_order_of_removal,
    is_lost,
    new_supply,
    shortfalls,
    supplies,
    waiting_dues,
)
from coletor.scaler.sample import Goal, Node, NodeState, Sample

# Shares of the SLA.
CYCLE = 1 / 60
SLACK = 1 / 20  # for the cycle, and for errors in the estimates
LEAST_WAIT = 1 / 10
LEAST_WORK = 1 / 10  # a node is not launched to save a deadline closer than this to its boot
BOOT_ALLOWANCE = 1 / 4
DELAY = 1 / 20
AHEAD_TO_ADD = 1 / 10
SURGE_AHEAD = 1 / 20
AHEAD_TO_REMOVE = 4 / 5  # longer, or a node would be removed and launched again at once


def cycle_seconds(goal: Goal) -> float:
    return goal.sla_seconds * CYCLE


def wanted_nodes(sample: Sample, goal: Goal, nodes: list[Node]) -> tuple[int, str]:
    sla = goal.sla_seconds
    wait = _longest_wait(sample, goal, nodes)
    waiting = waiting_dues(sample, wait)
    boot = sample.boot_seconds
    # A late boot cannot be mended by another launch, so it is planned for from the start.
    slow_boot = boot + min(boot, sla * BOOT_ALLOWANCE)
    # Requests that will be due before a node could boot must be provided for before they arrive.
    blind_seconds = max(0.0, slow_boot + sla * LEAST_WORK - wait)

    surge_seconds = sla * SURGE_AHEAD
    surge = Due(wait + surge_seconds, sample.waiting + _surge_rate(sample, goal) * surge_seconds)

    def with_arrivals(share: float) -> list[Due]:
        ahead = blind_seconds + sla * share
        return [*waiting, surge, Due(wait + ahead, sample.waiting + sample.arrival_rate * ahead)]

    dues = with_arrivals(AHEAD_TO_ADD)
    if more := max(_more_needed(dues, nodes, sample, goal, b) for b in (boot, slow_boot)):
        if more == 1 and _can_wait(dues, nodes, sample, goal, slow_boot):
            return len(nodes), "one more will be needed, and can be launched later"
        return len(nodes) + more, f"it takes {more} more to start each request within {wait:.3g} s"

    if any(n.state is NodeState.BOOTING and not is_lost(n, sample, goal) for n in nodes):
        return len(nodes), "enough are ready or booting"
    dues = with_arrivals(AHEAD_TO_REMOVE)
    kept = nodes
    for node in in_order_of_removal(nodes):
        others = [other for other in kept if other is not node]
        if max(shortfalls(dues, supplies(others, sample, goal, boot))) > 0:
            break
        kept = others
    return len(kept), f"{len(kept)} can start each request within {wait:.3g} s"


def _surge_rate(sample: Sample, goal: Goal) -> float:
    """The rate that arrivals kept up all through the last cycle, which the mean is slow to show.

    It is the lower of the cycle's two halves, so a batch that came at once is not expected again.
    """
    half = cycle_seconds(goal) / 2
    later = sum(size for age, size in sample.cohorts if age <= half)
    earlier = sum(size for age, size in sample.cohorts if half < age <= 2 * half)
    return min(earlier, later) / half


def _longest_wait(sample: Sample, goal: Goal, nodes: list[Node]) -> float:
    """The SLA, less the time of a slow request and some slack."""
    sla = goal.sla_seconds
    # One request that hung must not halve the time allowed to all the others.
    slow = max(2 * sample.service_seconds, min(sample.slowest_service_seconds, sla / 3))
    if sample.cpu_seconds:
        for supply in (new_supply(sample, goal, 0), *supplies(nodes, sample, goal, 0)):
            if supply.burst_seconds < sla:
                slow = max(slow, 2 * goal.slots / supply.throttled_rate)
    return max(sla - slow - sla * SLACK, sla * LEAST_WAIT)


def _can_wait(
    dues: list[Due], nodes: list[Node], sample: Sample, goal: Goal, boot_seconds: float
) -> bool:
    """Whether one node launched a little later would still do. The load may end before then."""
    later = new_supply(sample, goal, boot_seconds + goal.sla_seconds * DELAY)
    return max(shortfalls(dues, [*supplies(nodes, sample, goal, boot_seconds), later])) <= 0


def _more_needed(
    dues: list[Due], nodes: list[Node], sample: Sample, goal: Goal, boot_seconds: float
) -> int:
    # What is due too soon for a new node to help is served as soon after as is reasonable.
    soonest = boot_seconds + goal.sla_seconds * LEAST_WORK
    too_soon = [due.requests for due in dues if due.seconds <= soonest]
    dues = [Due(soonest, max(too_soon, default=0)), *dues[len(too_soon) :]]
    short = shortfalls(dues, supplies(nodes, sample, goal, boot_seconds))
    if max(short) <= 0:
        return 0
    new = new_supply(sample, goal, boot_seconds)
    return math.ceil(
        max(
            requests / new.starts_in(due.seconds - boot_seconds)
            for requests, due in zip(short, dues, strict=True)
        )
    )
