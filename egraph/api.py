"""The entry points. Each takes the keywords of `options.Keywords`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, Unpack, overload

from quotient.batch.dispatch import stream
from quotient.engine.entry import Answer, options_for, solve_one, whole
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.expr import Expr
from quotient.query.model import Assumptions, ExprLike
from quotient.query.options import Keywords

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from quotient.engine.run import Run

T = TypeVar("T")
Queries: TypeAlias = Iterable[ExprLike | tuple[ExprLike, Assumptions]]


class BatchKeywords(Keywords, total=False):
    """A batch's `assume` adds to each query's own."""

    jobs: int
    executor: Executor | None


def simplify(expr: ExprLike, **keywords: Unpack[Keywords]) -> Expr:
    """Return the cheapest expression found that equals `expr` wherever it is defined and the assumptions hold."""
    return solve_one(expr, keywords, lambda run: run.result)


def prove(claim: ExprLike, **keywords: Unpack[Keywords]) -> bool | None:
    """Return True or False if the claim is shown to be so at every point that meets the assumptions, or else None.

    With `smt=True`, Z3 gets a claim that the engine leaves unknown.
    """
    return solve_one(claim, keywords, Answer.of, proving=True).verdict


def saturate(expr: ExprLike, **keywords: Unpack[Keywords]) -> Run:
    """Return the run that `simplify` makes: its result, why it stopped, its report, and any e-graph."""
    return solve_one(expr, keywords, whole)


@overload
def simplify_many(
    queries: Queries, *, return_errors: Literal[False] = False, **keywords: Unpack[BatchKeywords]
) -> list[Expr]: ...
@overload
def simplify_many(
    queries: Queries, *, return_errors: bool, **keywords: Unpack[BatchKeywords]
) -> list[Expr | QuotientError]: ...
def simplify_many(queries: Queries, *, return_errors: bool = False, **keywords: Unpack[BatchKeywords]) -> list[Any]:
    """Return what `simplify` gives for each query, which is an expression or a pair `(expr, assume)`.

    The first failure is raised or, with `return_errors`, each takes its query's place in the list.
    """
    return _solve_many(queries, keywords, lambda answer: answer.result, return_errors, proving=False)


@overload
def prove_many(
    queries: Queries, *, return_errors: Literal[False] = False, **keywords: Unpack[BatchKeywords]
) -> list[bool | None]: ...
@overload
def prove_many(
    queries: Queries, *, return_errors: bool, **keywords: Unpack[BatchKeywords]
) -> list[bool | QuotientError | None]: ...
def prove_many(queries: Queries, *, return_errors: bool = False, **keywords: Unpack[BatchKeywords]) -> list[Any]:
    """Return what `prove` gives for each query. Queries and failures are as in `simplify_many`."""
    return _solve_many(queries, keywords, lambda answer: answer.verdict, return_errors, proving=True)


def _solve_many(
    queries: Queries, keywords: Mapping[str, Any], pick: Callable[[Answer], T], return_errors: bool, *, proving: bool
) -> list[T | QuotientError]:
    if not isinstance(return_errors, bool):
        raise UsageError(f"return_errors must be True or False, not {return_errors!r}")
    settings = dict(keywords)
    batch = {name: settings.pop(name) for name in ("assume", "jobs", "executor") if name in settings}
    results: list[T | QuotientError] = []
    with closing(stream(queries, options_for(settings, proving), proving=proving, **batch)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, QuotientError) and not return_errors:
                outcome.add_note(f"in the batch's query at index {len(results)}")
                raise outcome
            results.append(pick(outcome) if isinstance(outcome, Answer) else outcome)
    return results
