"""Time Quotient beside its peers in one run, on corpus files or on a seeded workload.

Times are taken in this process, from parsed expressions, and include setting up the assumptions. A corpus is JSON
Lines: each case has `expr`, `assume` and either a `reference` result or, for a claim, its `truth`.
"""

from __future__ import annotations

import argparse
import gc
import json
import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

import quotient as q
from contestants import Contestant, Problem, Quotient, attempt
from quotient.ir import ops
from quotient.ir.expr import postorder, replace, var
from quotient.query import make_query
from quotient.rules.model import RuleSet
from random_queries import cases, index_case


def _tvm() -> Contestant:
    from tvm_peer import Tvm

    return Tvm()


# To add a peer, write a `Contestant` in a module of its own and list it here. One that is not installed is skipped.
CONTESTANTS: dict[str, Callable[[], Contestant]] = {
    "tvm": _tvm,
    "batched": partial(Quotient, "full", batched=True),
    "single": partial(Quotient, "full", batched=False),
    "fast": partial(Quotient, "fast", batched=False),
}
BASELINE = "tvm"


@dataclass(frozen=True)
class Workload:
    name: str
    proving: bool
    problems: list[Problem]
    reference_cost: int = 0  # the total; each case counts its reference or its input, whichever is cheaper
    truths: Sequence[str] = ()  # of claims, where known


def read_corpus(path: Path, sample: int | None, seed: int) -> Workload:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if not rows:
        raise ValueError("no cases")
    if sample is not None and sample < len(rows):
        rows = random.Random(seed).sample(rows, sample)
    proving = "truth" in rows[0]
    queries = [make_query(row["expr"], row.get("assume"), RuleSet(), proving=proving) for row in rows]
    problems = [(query.expr, query.assumptions) for query in queries]
    if proving:
        return Workload(path.stem, True, problems, truths=[row["truth"] for row in rows])
    references = [q.parse(row.get("reference", row["expr"])) for row in rows]
    cost = sum(min(query.expr.cost, reference.cost) for query, reference in zip(queries, references, strict=True))
    return Workload(path.stem, False, problems, cost)


def generate(count: int, seed: int, *, proving: bool) -> Workload:
    problems = [(case.expr, case.assumptions) for case in cases(partial(index_case, claim=proving), count, seed)]
    name = "generated-prove" if proving else "generated-simplify"
    return Workload(name, proving, problems, sum(expr.cost for expr, _ in problems))


def _renamed(problem: Problem, prefix: str) -> Problem:
    """The same problem over new variables, of which no cache can hold anything. The names keep their order."""
    expr, facts = problem
    new = {node: var(prefix + node.value, node.sort) for node in postorder(expr, *facts) if node.op is ops.VAR}
    return replace(expr, new), tuple(replace(fact, new) for fact in facts)


def _answer(contestant: Contestant, workload: Workload, prefix: str) -> tuple[list[Any], float]:
    """An answer or an exception for each problem, and the mean seconds of those that the contestant can express."""
    converted = [attempt(contestant.convert, _renamed(problem, prefix)) for problem in workload.problems]
    usable = [problem for problem in converted if not isinstance(problem, Exception)]
    gc.collect()
    start = time.perf_counter()
    answers = iter(contestant.prove(usable) if workload.proving else contestant.simplify(usable))
    seconds = (time.perf_counter() - start) / max(len(usable), 1)
    return [problem if isinstance(problem, Exception) else next(answers) for problem in converted], seconds


def measure(name: str, contestant: Contestant, workload: Workload) -> dict[str, float]:
    _answer(contestant, generate(20, -1, proving=workload.proving), "warm_")  # imports, and loading the rules
    answers, seconds = _answer(contestant, workload, f"{name}_")
    figures = {"mean_ms": seconds * 1000, "failed": sum(isinstance(answer, Exception) for answer in answers)}
    if not workload.proving:
        pairs = zip(answers, workload.problems, strict=True)
        cost = sum(expr.cost if isinstance(got, Exception) else contestant.cost(got) for got, (expr, _) in pairs)
        return figures | {"cost_ratio": cost / workload.reference_cost}
    if not workload.truths:
        return figures | {"decided": sum(isinstance(answer, bool) for answer in answers) / len(answers)}
    for label, verdict in (("proved", True), ("refuted", False)):
        due = [got for got, truth in zip(answers, workload.truths, strict=True) if truth == str(verdict).lower()]
        figures[label] = sum(got is verdict for got in due) / max(len(due), 1)
    return figures


def compare(contestants: dict[str, Contestant], workload: Workload) -> dict[str, dict[str, float]]:
    rows = {name: measure(name, contestant, workload) for name, contestant in contestants.items()}
    if BASELINE in rows:
        for figures in rows.values():
            figures[f"times_{BASELINE}"] = figures["mean_ms"] / rows[BASELINE]["mean_ms"]
    return rows


def _table(workload: Workload, rows: dict[str, dict[str, float]]) -> Table:
    table = Table("", title=Text(f"{workload.name}: {len(workload.problems)} queries"))
    for label in next(iter(rows.values())):
        table.add_column(label, justify="right")
    for name, figures in rows.items():
        table.add_row(name, *(str(value) if isinstance(value, int) else f"{value:.3f}" for value in figures.values()))
    return table


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", type=Path, metavar="CORPUS")
    parser.add_argument("--count", type=int, metavar="N", help="queries of each workload (default: all, or 300 made)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", choices=CONTESTANTS, help="run only this contestant (repeats)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each workload")
    args = parser.parse_args(argv)
    if args.count is not None and args.count < 1:
        parser.error("--count must be at least 1")
    workloads = []
    for path in args.corpora:
        try:
            workloads.append(read_corpus(path, args.count, args.seed))
        except (OSError, ValueError, KeyError, q.QuotientError) as error:
            parser.error(f"cannot read {path}: {type(error).__name__}: {error}")
    contestants = {}
    for name in args.only or CONTESTANTS:
        try:
            contestants[name] = CONTESTANTS[name]()
        except ImportError as error:
            print(f"skipping {name}: {error}; pip install '.[bench]' adds it", file=sys.stderr)
    if not contestants:
        return 2
    for workload in workloads or [generate(args.count or 300, args.seed, proving=flag) for flag in (False, True)]:
        rows = compare(contestants, workload)
        if args.json:
            print(json.dumps({"workload": workload.name, "queries": len(workload.problems), "figures": rows}))
        else:
            Console().print(_table(workload, rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
