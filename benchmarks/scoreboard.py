"""The benchmark's figures as rows, each beside the figure that it is compared with."""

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
HEADINGS = ("measure", "workload", "Quotient", "against", "ratio")


@dataclass(frozen=True)
class Row:
    measure: str
    workload: str
    ours: str
    theirs: str = ""
    ratio: float | None = None

    def cells(self) -> tuple[str, ...]:
        ratio = "" if self.ratio is None else _digits(self.ratio)
        return self.measure, self.workload, self.ours, self.theirs, ratio


# Quotient's way of being called, the figure, and the peer.
_SIMPLIFYING = (
    ("fast", "mean", "tvm"),
    ("fast", "cost_ratio", "tvm"),
    ("batched", "mean", "tvm"),
    ("batched", "cost_ratio", "tvm"),
    ("single", "median", "sympy"),
    ("single", "cost_ratio", "sympy"),
)
_PROVING = (
    ("batched", "mean", "z3"),
    ("batched", "verdicts", "z3"),
    ("fast", "mean", "tvm"),
    ("fast", "verdicts", "tvm"),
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
        for own, figure, peer in _PROVING if workload.proving else _SIMPLIFYING:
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
            )


def analyzer_rows(calls: int, *, with_tvm: bool) -> Iterator[Row]:
    for kind, query in standing_context.QUERIES.items():
        seconds = standing_context.time_calls(query, calls, with_tvm=with_tvm)
        ours, theirs = seconds["quotient"], seconds.get("tvm")
        against = (f"TVM {duration(theirs)}", ours / theirs) if theirs else ("", None)
        yield Row(f"Analyzer: {kind}", f"{len(standing_context.FACTS)} assumptions", duration(ours), *against)


def jobs_rows(count: int, seed: int, cap: float) -> Iterator[Row]:
    labels = "--jobs 2: speed-up", f"{count:,} queries"
    try:
        one, two = scaling.jobs(count, seed, cap)
        yield Row(*labels, duration(two), f"one job {duration(one)}", one / two)
    except scaling.Failure as failure:
        yield Row(*labels, str(failure))


def growth_rows(scale: float, cap: float) -> Iterator[Row]:
    for way, (_, full_size) in scaling.GROWTH.items():
        size = max(round(full_size * scale), 3)
        measure, sizes = f"ten times the {way}", f"{size:,} to {size * 10:,}"
        try:
            small, large = scaling.growth(way, size, cap)
        except scaling.Failure as failure:
            yield Row(measure, sizes, str(failure))
            continue
        times = duration(large["seconds"]), duration(small["seconds"])
        yield Row(f"{measure}: time", sizes, *times, large["seconds"] / small["seconds"])
        first, second = (f"{run['peak']:.0f} MB ({run['peak'] - run['idle']:.1f} added)" for run in (large, small))
        yield Row(f"{measure}: peak memory", sizes, first, second, large["peak"] / small["peak"])


def endurance_rows(count: int, seed: int, cap: float) -> Iterator[Row]:
    workload = f"{count:,} queries"
    try:
        run = scaling.endurance(count, seed, cap)
    except scaling.Failure as failure:
        yield Row("one process: memory", workload, str(failure))
        return
    last, early, peak = run["last"], run["early"], run["peak"]
    ends = f"{last:.0f} MB", f"{early:.0f} MB after a fifth"
    yield Row("one process: memory at the end", workload, *ends, last / early)
    yield Row("one process: peak memory", workload, f"{peak:.0f} MB")
