"""The benchmarks' plots: quality against time on each workload, and the speed-ups of kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from race import Tally
from scoreboard import NAMES

_OURS, _PEERS = "#0b62a4", "#c4570a"
_MARKERS: dict[str, dict[str, Any]] = {
    "fast": {"marker": "^", "color": _OURS},
    "batched": {"marker": "o", "color": _OURS},
    "single": {"marker": "o", "color": _OURS, "markerfacecolor": "none", "markersize": 12},
    "tvm": {"marker": "s", "color": _PEERS},
    "z3": {"marker": "D", "color": _PEERS},
    "sympy": {"marker": "X", "color": _PEERS},
}
_COLUMNS = 3


def _panel(axes: Any, tallies: dict[str, Tally]) -> None:
    workload = next(iter(tallies.values())).workload
    quality, times = "decided" if workload.proving else "cost_ratio", []
    for name, tally in tallies.items():
        figures, style = tally.figures(), {"markersize": 7, **_MARKERS[name]}
        if "mean" not in figures:
            continue
        times.append(figures["mean"] * 1000)
        point = times[-1], figures[quality]
        axes.plot(*point, linestyle="", label=name, **style)
        if style["color"] == _PEERS:
            label = NAMES[name] + (" (sample)" if figures["queries"] < len(workload.problems) else "")
            axes.annotate(label, point, xytext=(0, 8), textcoords="offset points", ha="center", fontsize=9)
    axes.set_xscale("log")
    axes.set_xlim(min(times, default=1) / 4, max(times, default=1) * 10)
    axes.margins(y=0.15)
    axes.xaxis.set_major_locator(LogLocator(numticks=10))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    if workload.proving:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_ylim(0, 1.12)
    else:
        axes.set_ylim(0, max(axes.get_ylim()[1], 1.2))
    axes.set_title(workload.name, parse_math=False)
    axes.set_xlabel("mean ms for a query")
    axes.set_ylabel("claims decided (higher is better)" if workload.proving else "cost ratio (lower is better)")
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def draw(races: Sequence[dict[str, Tally]], path: Path) -> None:
    columns = min(len(races), _COLUMNS)
    rows = -(-len(races) // columns)
    figure = Figure(figsize=(max(3.8 * columns, 7.6), 3.3 * rows + 0.7), layout="constrained")
    handles = {}
    for place, tallies in enumerate(races, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _panel(axes, tallies)
        handles |= {line.get_label(): line for line in axes.lines if line.get_color() == _OURS}
    labels = [NAMES[str(name)] for name in handles]
    if handles:
        figure.legend(handles.values(), labels, title="Quotient", loc="outside lower center", ncols=3, frameon=False)
    _save(figure, path)


def draw_speed_ups(groups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Draw a panel of bars for each group of kernels, on one logarithmic scale."""
    heights = [len(bars) for bars in groups.values()]
    figure = Figure(figsize=(7.6, 0.22 * sum(heights) + 0.5 * len(heights) + 0.6), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (group, bars) in zip(panels, groups.items(), strict=True):
        drawn = axes.barh(list(bars), [value - 1 for value in bars.values()], left=1, color=_OURS)
        axes.bar_label(drawn, [f"{value:.2f}" if value < 10 else f"{value:.0f}" for value in bars.values()], padding=3)
        axes.axvline(1, color=_PEERS)
        axes.set_title(group, loc="left", fontsize=10)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_xscale("log")
    axes.set_xlim(0.6, 1.6 * max(value for bars in groups.values() for value in bars.values()))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("times as fast as the stock compiler's kernel")
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context({"svg.hashsalt": "quotient"}):  # the same figures give the same file
        figure.savefig(path, metadata={"Date": None})
