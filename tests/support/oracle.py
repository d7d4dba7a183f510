"""Judge Quotient's answers by evaluating them at points. Nothing here relies on the engine whose answers it judges."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

import quotient as q
from quotient.ir.expr import const
from quotient.query.options import Effort
from random_queries import Case, points, value_at


def fault(case: Case, answer: q.Expr | q.QuotientError) -> str | None:
    """Return what is wrong with a simplification, if anything is."""
    if isinstance(answer, q.QuotientError):
        return f"failed, though it is defined at {case.witness}: {answer}"
    if answer.cost > case.expr.cost:
        return f"gave {answer}, which costs {answer.cost}; the input costs {case.expr.cost}"
    if q.parse(str(answer)) is not answer:
        return f"gave {answer}, which parses back as another expression"
    return _difference(case, answer)


def verdict_fault(case: Case, verdict: bool | q.QuotientError | None) -> str | None:
    if isinstance(verdict, q.QuotientError):
        return fault(case, verdict)
    return None if verdict is None else _difference(case, const(verdict))


def _difference(case: Case, answer: q.Expr) -> str | None:
    for point in points(case) if answer is not case.expr else ():
        wanted, got = value_at(case.expr, point), value_at(answer, point)
        if wanted is not None and repr(got) != repr(wanted):  # by repr, since True == 1
            return f"gave {answer}, which is {'undefined' if got is None else got} at {point}; the input is {wanted}"
    return None


def faults(batch: Sequence[Case], effort: Effort, *, proving: bool = False, jobs: int = 1) -> Iterator[str]:
    """Yield, for each wrong answer, a command that repeats it and what is wrong."""
    queries = [(case.expr, case.assumptions) for case in batch]
    if proving:
        found = map(verdict_fault, batch, q.prove_many(queries, effort=effort, jobs=jobs, return_errors=True))
    else:
        found = map(fault, batch, q.simplify_many(queries, effort=effort, jobs=jobs, return_errors=True))
    for case, problem in zip(batch, found, strict=True):
        if problem:
            facts = [word for fact in case.assumptions for word in ("-a", str(fact))]
            words = ["quotient", "prove" if proving else "simplify", str(case.expr), *facts, "--effort", effort]
            yield f"{shlex.join(words)}\n    {problem}"
