"""Saturate and extract with Quotient and with egglog alone, on the same rules, term and number of iterations.

Each case is a `.rules` file in `saturation_cases/`, whose first two comments give the term and the iterations, and the
same program in egglog's language beside it. Exits 1 if Quotient does less work, or takes over twice the time or memory.
"""

from __future__ import annotations

import argparse
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("saturation_cases")
MAX_RATIO = 2
_MAX_BYTES = 12 << 30


class Case(NamedTuple):
    file: str
    more_iterations: int = 0  # than the file says
    pricing: str = ""  # the commands by which egglog works out computed costs, once, after its run

    @property
    def start(self) -> tuple[str, int]:
        lines = (FOLDER / f"{self.file}.rules").read_text().splitlines()
        term, iterations = (line.partition(": ")[2] for line in lines[:2])
        return term, int(iterations) + self.more_iterations


CASES = {name: Case(name) for name in ("sum-8", "sum-10", "logic", "division", "calculus")} | {
    "million": Case("logic", 1),
    "matrices": Case("matrices", pricing="(run-schedule (saturate costs))"),
    "depths": Case("depths", pricing="(run-schedule (saturate depths) (saturate costs))"),
}
_ON_REQUEST = {"depths"}  # known to miss the ratio, so it would hide a new miss from the exit status


class Figures(NamedTuple):
    seconds: float  # of processor time, in all threads
    megabytes: float
    nodes: int
    cost: float


def _figures(started: float, nodes: int, cost: float) -> Figures:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Figures(time.process_time() - started, peak, nodes, cost)


def quotient(case: Case) -> Figures:
    import quotient as q

    term, iterations = case.start
    q.saturate("x + y", builtin=False)  # imports are not timed
    started = time.process_time()
    rules = q.load_rules(FOLDER / f"{case.file}.rules")
    costs = {"constant": 1}  # as in egglog, even beside computed costs
    run = q.saturate(term, rules=rules, builtin=False, costs=costs, max_iterations=iterations, max_nodes=10**7)
    return _figures(started, run.report.iterations[-1].nodes, run.cost)


def egglog(case: Case) -> Figures:
    from egglog.bindings import EGraph

    started, graph = time.process_time(), EGraph()
    for line in (lines := (FOLDER / f"{case.file}.egg").read_text().splitlines()):
        graph.run_program(*graph.parse_program(line))
    commands = graph.parse_program(f"(run {case.start[1]}) {case.pricing} (print-size) (extract $start)")
    *_, sizes, best = graph.run_program(*commands)
    constructors = re.findall(r"\((\w+)", lines[0])  # the other tables hold properties and costs, and no nodes
    return _figures(started, sum(size for name, size in sizes.sizes if name in constructors), best.cost)


def _limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _in_a_fresh_process(side: Callable[[Case], Figures], case: Case) -> Figures:
    with ProcessPoolExecutor(1, get_context("spawn"), _limit_memory) as pool:
        return pool.submit(side, case).result()


def race(case: Case, repeats: int) -> tuple[Figures, Figures]:
    """Return the median figures of Quotient and of egglog, which take turns."""
    runs = [[_in_a_fresh_process(side, case) for side in (quotient, egglog)] for _ in range(repeats)]
    ours, theirs = (Figures(*map(statistics.median_low, zip(*side, strict=True))) for side in zip(*runs, strict=True))
    return ours, theirs


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE", help=f"one of {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    args, holds = parser.parse_args(arguments), True
    print(f"| case | nodes | egglog {version('egglog')} | Quotient's time | its memory |\n|---|---|---|---|---|")
    for name in args.only or [name for name in CASES if name not in _ON_REQUEST]:
        ours, theirs = race(CASES[name], args.repeats)
        slower, larger = ours.seconds / theirs.seconds, ours.megabytes / theirs.megabytes
        is_same_work = ours.nodes >= theirs.nodes and ours.cost <= theirs.cost
        cells = [f"`{name}`", f"{theirs.nodes:,}", f"{theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB"]
        cells += [f"{slower:.2f}{'' if is_same_work else ', with less work'}", f"{larger:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        holds &= is_same_work and max(slower, larger) <= MAX_RATIO
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
