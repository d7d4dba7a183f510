"""The entry points. Each takes the keywords of `options.Keywords`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, Unpack, overload

from quotient.batch import stream
from quotient.chunk import Answer
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.expr import Expr
from quotient.options import Keywords, Options, RuleSource, resolve
from quotient.query import ExprLike, Facts, make_query

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from quotient.checking import CheckReport
    from quotient.run import Run

T = TypeVar("T")
Queries: TypeAlias = Iterable[ExprLike | tuple[ExprLike, Facts]]


class BatchKeywords(Keywords, total=False):
    """A batch's `assume` adds to each query's own."""

    jobs: int
    executor: Executor | None


def simplify(expr: ExprLike, **keywords: Unpack[Keywords]) -> Expr:
    """The cheapest expression found that equals `expr` wherever it is defined and the assumptions hold."""
    return _solve_one(expr, keywords, False, lambda run: run.result)


def prove(claim: ExprLike, **keywords: Unpack[Keywords]) -> bool | None:
    """True or False if the claim is shown to be so at every point that meets the assumptions; otherwise None.

    With `smt=True`, Z3 gets a claim that the engine leaves unknown.
    """
    return _solve_one(claim, keywords, True, Answer.of).verdict


def saturate(expr: ExprLike, **keywords: Unpack[Keywords]) -> Run:
    """The run that `simplify` makes: its result, why it stopped, its report, and extraction from its e-graph."""
    return solve_one(expr, keywords, proving=False)


@overload
def simplify_many(
    queries: Queries, *, return_errors: Literal[False] = False, **keywords: Unpack[BatchKeywords]
) -> list[Expr]: ...
@overload
def simplify_many(
    queries: Queries, *, return_errors: bool, **keywords: Unpack[BatchKeywords]
) -> list[Expr | QuotientError]: ...
def simplify_many(queries: Queries, *, return_errors: bool = False, **keywords: Unpack[BatchKeywords]) -> list[Any]:
    """What `simplify` gives for each query, an expression or a pair `(expr, assume)`.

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
    """What `prove` gives for each query; otherwise as `simplify_many`."""
    return _solve_many(queries, keywords, lambda answer: answer.verdict, return_errors, proving=True)


def check(
    *files: RuleSource, only: str | Iterable[str] | None = None, jobs: int = 1, **keywords: Unpack[Keywords]
) -> CheckReport:
    """Verify the rules of some files or rule sets, by default the shipped ones, and run their tests.

    `only` names the rules to check. The keywords apply to the tests.
    """
    from quotient.checking import CheckReport, findings  # loads z3

    return CheckReport.of(findings(files, only, jobs, keywords))


def solve_one(expr: object, keywords: Mapping[str, Any], *, proving: bool) -> Run:
    """The run of one query, or its error raised."""
    return _solve_one(expr, keywords, proving, lambda run: run)


def _solve_one(expr: object, keywords: Mapping[str, Any], proving: bool, keep: Callable[[Run], T]) -> T:
    options = _options(keywords, proving)
    query = make_query(expr, keywords.get("assume"), options.rules, proving=proving)
    from quotient.engine import solve_and_keep  # not before it is needed, so that `import quotient` is quick

    (kept,) = solve_and_keep([query], options, keep)
    if isinstance(kept, QuotientError):
        raise kept
    return kept


def _options(keywords: Mapping[str, Any], proving: bool) -> Options:
    options = resolve(keywords)
    if options.smt and not proving:
        raise UsageError("smt is an option of prove and prove_many: a solver decides claims, and simplifies nothing")
    return options


def _solve_many(
    queries: Queries, keywords: Mapping[str, Any], pick: Callable[[Answer], T], return_errors: bool, *, proving: bool
) -> list[T | QuotientError]:
    if not isinstance(return_errors, bool):
        raise UsageError(f"return_errors must be True or False, not {return_errors!r}")
    settings = dict(keywords)
    batch = {name: settings.pop(name) for name in ("assume", "jobs", "executor") if name in settings}
    results: list[T | QuotientError] = []
    with closing(stream(queries, _options(settings, proving), proving=proving, **batch)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, QuotientError) and not return_errors:
                outcome.add_note(f"in the batch's query at index {len(results)}")
                raise outcome
            results.append(pick(outcome) if isinstance(outcome, Answer) else outcome)
    return results
