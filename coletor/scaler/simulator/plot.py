"""Latency, queue, nodes and credits over time. Needs matplotlib."""

import math
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coletor.errors import UsageError
from coletor.scaler.sample import Goal
from coletor.scaler.simulator.engine import Outcome
from coletor.scaler.simulator.traces import Trace

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#e08a1e", "#c62828", "#666666"


def check_destination(path: Path) -> None:
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path}")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")


def plot(trace: Trace, goal: Goal, outcome: Outcome, *, policy_name: str, path: Path) -> None:
    seconds, waiting, ready, billed, fixed, temporary = zip(*outcome.timeline, strict=True)
    unit, scale = next(
        (unit, scale)
        for unit, scale in (("hours", 3600), ("minutes", 60), ("seconds", 1))
        if seconds[-1] > 4 * scale or scale == 1
    )
    times = [moment / scale for moment in seconds]
    figure = Figure(figsize=(10, 9), layout="constrained")
    figure.suptitle(
        f"{trace.name}, {policy_name} policy: {outcome.missed:,} of {len(trace.arrivals):,} "
        f"missed, {outcome.node_seconds:,.0f} node-seconds, ${outcome.usd:.4f}",
        parse_math=False,
    )
    latency, queue, nodes, credits = figure.subplots(4, sharex=True)

    for late, colour, label in ((False, BLUE, "in time"), (True, RED, "late")):
        points = [
            (arrival / scale, taken)
            for arrival, taken in zip(trace.arrivals, outcome.latencies, strict=True)
            if (taken > goal.sla_seconds) == late
        ]
        if points:
            x, y = zip(*points, strict=True)
            latency.plot(x, y, ".", markersize=2, color=colour, label=label, rasterized=True)
    latency.axhline(goal.sla_seconds, color=GREY, linestyle="--", linewidth=1, label="SLA")
    latency.set_ylabel("Latency (s), by arrival")

    queue.plot(times, waiting, color=BLUE, linewidth=1)
    queue.set_ylabel("Requests waiting")

    nodes.fill_between(times, ready, step="post", color=BLUE, linewidth=0, label="ready")
    nodes.fill_between(
        times, ready, billed, step="post", color=ORANGE, linewidth=0, label="booting or draining"
    )
    nodes.yaxis.set_major_locator(MaxNLocator(integer=True))
    nodes.set_ylabel("Nodes")

    for balance, colour, label in ((fixed, BLUE, "fixed"), (temporary, ORANGE, "temporary")):
        if not all(map(math.isnan, balance)):
            credits.plot(times, balance, color=colour, linewidth=1, label=label)
    credits.axhline(0, color=GREY, linewidth=0.5)
    credits.set_ylabel("CPU credits a node\n(below 0: surplus)")
    credits.set_xlabel(f"Time ({unit})")

    for axes in (latency, queue, nodes):
        axes.set_ylim(bottom=0)
    for axes in (latency, queue, nodes, credits):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.2)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=4)
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
