"""The benchmark's targets, and its figures as rows held against them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import scaling
import standing_context
from race import Tally

NAMES = {
    "fast": "fast effort, one at a time",
    "batched": "default effort, batched",
    "single": "default effort, one at a time",
    "tvm": "TVM",
    "z3": "Z3",
    "sympy": "SymPy",
}
HEADINGS = ("measure", "workload", "Quotient", "against", "ratio", "target", "aim", "met")
_MAX_MEGABYTES = 500
_FLAT = 1.1


@dataclass(frozen=True)
class Target:
    must: float
    aim: float | None = None
    at_least: bool = False

    def reached(self, ratio: float, bound: float) -> bool:
        return ratio >= bound if self.at_least else ratio <= bound

    def show(self, bound: float | None) -> str:
        return "" if bound is None else f"{'≥' if self.at_least else '≤'} {bound:g}"


@dataclass(frozen=True)
class Row:
    measure: str
    workload: str
    ours: str
    theirs: str = ""
    ratio: float | None = None
    target: Target | None = None
    failed: bool = False

    @property
    def met(self) -> str:
        if self.failed:
            return "NO"
        if self.target is None or self.ratio is None:
            return "" if self.target is None else "no peer"
        if not self.target.reached(self.ratio, self.target.must):
            return "NO"
        return "yes, and the aim" if self.target.aim and self.target.reached(self.ratio, self.target.aim) else "yes"

    def cells(self) -> tuple[str, ...]:
        bounds = (self.target.show(self.target.must), self.target.show(self.target.aim)) if self.target else ("", "")
        ratio = "" if self.ratio is None else _digits(self.ratio)
        return self.measure, self.workload, self.ours, self.theirs, ratio, *bounds, self.met


# Quotient's way of being called, the figure, the peer, and the target for the ratio of their figures.
_SIMPLIFYING = (
    ("fast", "mean", "tvm", Target(4, 1)),
    ("fast", "cost_ratio", "tvm", Target(1)),
    ("batched", "mean", "tvm", Target(25, 5)),
    ("batched", "cost_ratio", "tvm", None),
    ("single", "median", "sympy", Target(0.1, 0.01)),
    ("single", "cost_ratio", "sympy", None),
)
_PROVING = (
    ("batched", "mean", "z3", Target(1, 0.2)),
    ("batched", "verdicts", "z3", None),
    ("fast", "mean", "tvm", None),
    ("fast", "verdicts", "tvm", None),
)
_LABELS = {"mean": "mean time", "median": "median time", "cost_ratio": "cost ratio"}


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{_digits(seconds * scale)} {unit}"


def _show(figures: dict[str, float], figure: str) -> str:
    if figure in ("mean", "median"):
        return duration(figures[figure]) if figure in figures else "none answered"
    if figure == "cost_ratio":
        parts = [f"{figures[figure]:.3f}"]
    else:
        shares = [label for label in ("proved", "refuted") if label in figures] or ["decided"]
        parts = [f"{figures[label]:.1%} {label}" for label in shares]
    return ", ".join(parts + [f"{figures[label]} {label}" for label in ("wrong", "failed") if figures.get(label)])


def race_rows(tallies: dict[str, Tally]) -> Iterator[Row]:
    """A row's two figures are over the same queries."""
    for name, tally in tallies.items():
        workload = tally.workload
        for own, figure, peer, target in _PROVING if workload.proving else _SIMPLIFYING:
            if own != name:
                continue
            rival = tallies.get(peer)
            places = list(tally.outcomes if rival is None else rival.outcomes)
            if rival and rival.seconds and figure in ("mean", "median"):
                places = list(rival.seconds)
            ours, theirs = tally.figures(places), rival.figures(places) if rival else {}
            yield Row(
                f"{NAMES[own]}: {_LABELS.get(figure, figure)}",
                f"{workload.name} ({len(places):,})",
                _show(ours, figure),
                f"{NAMES[peer]} {_show(theirs, figure)}" if rival else "",
                ours[figure] / theirs[figure] if figure in theirs else None,
                target,
                failed=bool(ours.get("wrong")),
            )


def analyzer_rows(calls: int, *, with_tvm: bool) -> Iterator[Row]:
    for kind, query in standing_context.QUERIES.items():
        seconds = standing_context.time_calls(query, calls, with_tvm=with_tvm)
        ours, theirs = seconds["quotient"], seconds.get("tvm")
        against = (f"TVM {duration(theirs)}", ours / theirs) if theirs else ("", None)
        yield Row(
            f"Analyzer: {kind}", f"{len(standing_context.FACTS)} assumptions", duration(ours), *against, Target(1)
        )


def jobs_rows(count: int, seed: int, cap: float) -> Iterator[Row]:
    labels, target = ("--jobs 2: speed-up", f"{count:,} queries"), Target(1.6, at_least=True)
    try:
        one, two = scaling.jobs(count, seed, cap)
        yield Row(*labels, duration(two), f"one job {duration(one)}", one / two, target)
    except scaling.Failure as failure:
        yield Row(*labels, str(failure), target=target, failed=True)


def growth_rows(scale: float, cap: float) -> Iterator[Row]:
    for way, (_, full_size) in scaling.GROWTH.items():
        size = max(round(full_size * scale), 3)
        measure, sizes = f"ten times the {way}", f"{size:,} to {size * 10:,}"
        try:
            small, large = scaling.growth(way, size, cap)
        except scaling.Failure as failure:
            yield Row(measure, sizes, str(failure), target=Target(15), failed=True)
            continue
        times = duration(large["seconds"]), duration(small["seconds"])
        yield Row(f"{measure}: time", sizes, *times, large["seconds"] / small["seconds"], Target(15))
        first, second = (f"{run['peak']:.0f} MB ({run['peak'] - run['idle']:.1f} added)" for run in (large, small))
        yield Row(f"{measure}: peak memory", sizes, first, second, large["peak"] / small["peak"], Target(12))


def endurance_rows(count: int, seed: int, cap: float) -> Iterator[Row]:
    workload = f"{count:,} queries"
    try:
        run = scaling.endurance(count, seed, cap)
    except scaling.Failure as failure:
        yield Row("one process: memory", workload, str(failure), failed=True)
        return
    last, early, peak = run["last"], run["early"], run["peak"]
    ends = f"{last:.0f} MB", f"{early:.0f} MB after a fifth"
    yield Row("one process: memory at the end", workload, *ends, last / early, Target(_FLAT))
    peaks = f"{peak:.0f} MB", f"{_MAX_MEGABYTES} MB"
    yield Row("one process: peak memory", workload, *peaks, peak / _MAX_MEGABYTES, Target(1))
