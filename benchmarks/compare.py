"""Measure Quotient's quality and time beside its peers', and how it scales. docs/benchmarks.md gives the method.

A corpus is JSON Lines: each case has `expr`, `assume` and either a `reference` result or, for a claim, its `truth`.
Without corpora the workloads are generated.
"""

from __future__ import annotations

import argparse
import json
import math
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import publishing
import quotient as q
import scoreboard
from contestants import Quotient
from quotient.query.options import Effort
from race import Entrant, Tally, race
from scoreboard import HEADINGS, Row
from workloads import Workload, generate, read_corpus


def _quotient(effort: Effort, batched: bool, args: argparse.Namespace) -> Entrant:
    return Entrant(Quotient(effort, batched), batched, warm_ups=_scaled(args, 300))


def _sympy(args: argparse.Namespace) -> Entrant:
    return Entrant(import_module("sympy_peer").Sympy(args.sympy_cap), sample=_scaled(args, 50), warm_ups=5)


# Peers are imported when they are chosen, and one that is not installed is skipped.
CONTESTANTS: dict[str, Callable[[argparse.Namespace], Entrant]] = {
    "fast": partial(_quotient, "fast", False),
    "batched": partial(_quotient, "full", True),
    "single": partial(_quotient, "full", False),
    "tvm": lambda _: Entrant(import_module("tvm_peer").Tvm()),
    "z3": lambda args: Entrant(import_module("z3_peer").Z3(args.z3_cap)),
    "sympy": _sympy,
}
PARTS = ("peers", "analyzer", "jobs", "growth", "endurance")
_INSTALL = "pip install '.[bench]' adds it"


def _scaled(args: argparse.Namespace, size: int) -> int:
    return max(math.ceil(size * args.scale), 1)


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be more than 0, not {text}")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("corpora", nargs="*", type=Path, metavar="CORPUS")
    add("--part", action="append", choices=PARTS, help="run only this part (repeats)")
    add("--only", action="append", choices=CONTESTANTS, help="run only this contestant (repeats)")
    add("--count", type=int, metavar="N", help="queries of each workload (default: all, or 500 generated)")
    add("--scale", type=_positive, default=1.0, metavar="X", help="multiply every other size by X")
    add("--seed", type=int, default=0)
    add("--z3-cap", type=_positive, default=0.2, metavar="SECONDS", help="for a query (default: %(default)s)")
    add("--sympy-cap", type=_positive, default=1.0, metavar="SECONDS", help="for a query (default: %(default)s)")
    add("--process-cap", type=_positive, default=300.0, metavar="SECONDS", help="for a process (default: %(default)s)")
    add("--json", action="store_true", help="print every figure as JSON instead of the table")
    add("--plot", type=Path, metavar="FILE", help="draw the plot in FILE.svg or FILE.png")
    add("--write", type=Path, metavar="FOLDER", help=f"put the table and the plot in FOLDER/{publishing.PAGE}")
    return parser


def _check(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail after minutes of measuring."""
    if args.count is not None and args.count < 1:
        parser.error("--count must be at least 1")
    if args.plot and (args.plot.suffix not in (".svg", ".png") or not args.plot.parent.is_dir()):
        parser.error(f"--plot takes a .svg or .png file in a folder that exists, not {args.plot}")
    if args.plot and "peers" not in (args.part or PARTS):
        parser.error("--plot needs the part `peers`")
    if args.write:
        try:
            publishing.around_results(args.write)
        except (OSError, ValueError) as error:
            parser.error(f"cannot write in {args.write / publishing.PAGE}: {error}")
    if (args.plot or args.write) and not find_spec("matplotlib"):
        parser.error(f"the plot needs matplotlib; {_INSTALL}")


def _workloads(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Workload]:
    workloads = []
    for path in args.corpora:
        try:
            workloads.append(read_corpus(path, args.count, args.seed))
        except (OSError, ValueError, KeyError, TypeError, q.QuotientError) as error:
            parser.error(f"cannot read {path}: {type(error).__name__}: {error}")
    return workloads or [generate(args.count or 500, args.seed, proving=proving) for proving in (False, True)]


def _entrants(args: argparse.Namespace) -> dict[str, Entrant]:
    entrants = {}
    for name, make in CONTESTANTS.items():
        try:
            if name in (args.only or CONTESTANTS):
                entrants[name] = make(args)
        except ImportError as error:
            print(f"skipping {name}: {error}; {_INSTALL}", file=sys.stderr)
    return entrants


def _own_rows(part: str, args: argparse.Namespace, with_tvm: bool) -> Iterator[Row]:
    """The rows of a part that brings its own queries."""
    if part == "analyzer":
        return scoreboard.analyzer_rows(_scaled(args, 20_000), with_tvm=with_tvm)
    if part == "jobs":
        return scoreboard.jobs_rows(_scaled(args, 20_000), args.seed, args.process_cap)
    if part == "growth":
        return scoreboard.growth_rows(args.scale, args.process_cap)
    return scoreboard.endurance_rows(_scaled(args, 100_000), args.seed, args.process_cap)


def _conditions(args: argparse.Namespace, races: Sequence[dict[str, Tally]], seconds: float) -> str:
    text = f"{publishing.machine()}. The run took {seconds:.0f} s."
    if timed := [tally for tallies in races for tally in tallies.values() if tally.seconds]:
        cores = max(tally.processor_seconds / sum(tally.seconds.values()) for tally in timed)
        text += f" No contestant kept more than {cores:.1f} cores busy."
        text += f" A query's cap was {args.z3_cap:g} s for Z3 and {args.sympy_cap:g} s for SymPy."
    return text


def _aligned(rows: Sequence[Row]) -> str:
    lines = [HEADINGS, *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _write(args: argparse.Namespace, words: Sequence[str], results: list[str], races: list[dict[str, Tally]]) -> None:
    if races:
        import_module("plot").draw(races, args.write / publishing.PLOT)
        results.append(f"![Quality against time on each workload]({publishing.PLOT})")
    words = [Path(word).name if Path(word) in args.corpora or Path(word).is_absolute() else word for word in words]
    publishing.publish(args.write, [*results, f"```sh\npython benchmarks/compare.py {shlex.join(words)}\n```"])


def main(argv: Sequence[str]) -> int:
    parser, start = _parser(), time.perf_counter()
    args = parser.parse_args(argv)
    _check(parser, args)
    workloads, entrants = _workloads(parser, args), _entrants(args)
    if not entrants:
        return 2
    rows: list[Row] = []
    races = []
    for part in (part for part in PARTS if part in (args.part or PARTS)):
        print(f"{time.perf_counter() - start:4.0f} s  {part}", file=sys.stderr)
        if part == "peers":
            races = [tallies for workload in workloads if (tallies := race(entrants, workload, args.seed))]
            rows += [row for tallies in races for row in scoreboard.race_rows(tallies)]
        else:
            rows += _own_rows(part, args, "tvm" in entrants)
    conditions = _conditions(args, races, time.perf_counter() - start)
    if args.json:
        figures = [
            {"workload": tally.workload.name, "contestant": name, **tally.figures()}
            for tallies in races
            for name, tally in tallies.items()
        ]
        table = [dict(zip(HEADINGS, row.cells(), strict=True)) for row in rows]
        print(json.dumps({"conditions": conditions, "figures": figures, "table": table}))
    else:
        print(f"{_aligned(rows)}\n\n{conditions}")
    if args.plot and races:
        import_module("plot").draw(races, args.plot)
    if args.write:
        _write(args, argv, [publishing.markdown(rows), conditions], races)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
