"""Easy queries on an analyzer that already holds 100 assumptions: Quotient's, and TVM's."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import quotient as q
from contestants import Problem

QUERIES = {"a repeated query": "(i1 * 16 + i2) // 16 + i3 % 64", "a variable": "i7", "a literal": "42"}
FACTS = [
    *(f"0 <= i{k} < {8 + 4 * k}" for k in range(50)),
    *(f"0 <= j{k} < n{k}" for k in range(25)),
    *(f"n{k} % 4 == 0" if k % 2 else f"i{k} + j{k} < n{k}" for k in range(25)),
]
_TURNS = 10


@contextmanager
def _quotient(problem: Problem) -> Iterator[Callable[[], Any]]:
    expr, facts = problem
    yield partial(q.Analyzer(assume=facts).simplify, expr)


@contextmanager
def _tvm(problem: Problem) -> Iterator[Callable[[], Any]]:
    import tvm

    from tvm_peer import Tvm

    converted, analyzer = Tvm().convert(problem), tvm.sym.Analyzer()
    for variable, start, end in converted.ranges:
        analyzer.bind(variable, tvm.ir.Range(start, end))
    with ExitStack() as scopes:
        for constraint in converted.constraints:
            scopes.enter_context(analyzer.constraint_scope(constraint))
        yield partial(analyzer.simplify, converted.expr)


def time_calls(query: str, calls: int, *, with_tvm: bool) -> dict[str, float]:
    """Each analyzer's mean seconds for a call after its first."""
    problem = q.parse(query), tuple(map(q.parse, FACTS))
    each = max(calls // _TURNS, 1)
    with ExitStack() as contexts:
        askers = {"quotient": contexts.enter_context(_quotient(problem))}
        if with_tvm:
            askers["tvm"] = contexts.enter_context(_tvm(problem))
        seconds: dict[str, list[float]] = {name: [] for name in askers}
        for ask in askers.values():
            ask()
        for _ in range(_TURNS):
            for name, ask in askers.items():
                start = time.perf_counter()
                for _ in range(each):
                    ask()
                seconds[name].append((time.perf_counter() - start) / each)
    return {name: statistics.mean(turns) for name, turns in seconds.items()}
