"""The rule of Pereira, Silva and Drummond (UFF), "Web Scraping na Nuvem AWS"."""

import math

from coletor.scaler.sample import Goal, Node, Sample


def cycle_seconds(goal: Goal) -> float:
    return goal.sla_seconds / 4


def wanted_nodes(sample: Sample, goal: Goal, nodes: list[Node]) -> tuple[int, str]:
    """N = ceil(M * S / (Tsla * P)), with no removal while a request is older than Tsla."""
    wanted = math.ceil(sample.waiting * sample.service_seconds / (goal.sla_seconds * goal.slots))
    if wanted < len(nodes) and sample.oldest_seconds > goal.sla_seconds:
        return len(nodes), "the oldest request is past the SLA, so no node is removed"
    return wanted, f"the backlog rule gives {wanted}"
