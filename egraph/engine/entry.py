"""From a caller's text and keywords to a run. The engine itself is loaded at the first query, not on import."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from quotient.ir import deadline
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr
from quotient.query.model import Query, make_query
from quotient.query.options import Options, resolve

if TYPE_CHECKING:
    from quotient.engine.run import Run

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Answer:
    """What a batch keeps of a run: unlike the run, it is small and it pickles."""

    result: Expr
    cost: float
    verdict: bool | None
    stop: str
    optimal: bool = False
    counterexample: dict[str, Any] | None = None
    notes: tuple[str, ...] = ()  # the warnings about its text, which a worker cannot give itself

    @classmethod
    def of(cls, run: Run) -> Answer:
        from quotient.engine.run import record_of  # not before a query, so that `import quotient` is quick

        if run.verdict is None and (record := record_of(run)).options.smt:
            from quotient.engine.smt import decide  # loads z3

            with deadline.within(record.core.limits.seconds_left):
                verdict, counterexample = decide(record.query)
            return cls(run.result, run.cost, verdict, str(run.stop), run.optimal, counterexample)
        return cls(run.result, run.cost, run.verdict, str(run.stop), run.optimal)


def solve_one(expr: object, keywords: Mapping[str, Any], keep: Callable[[Run], T], *, proving: bool = False) -> T:
    """Return what `keep` takes from the run of one query, or raise the query's error."""
    options = options_for(keywords, proving)
    query = make_query(expr, keywords.get("assume"), options.rules, proving=proving, notation=options.notation)
    return solve_query(query, options, keep)


def solve_query(query: Query, options: Options, keep: Callable[[Run], T]) -> T:
    """Do as `solve_one`, for a query that has been read."""
    from quotient.engine.driver import solve  # not before it is needed, so that `import quotient` is quick

    return solve(query, options, keep)


def is_proved(claim: Expr, facts: Iterable[Expr]) -> bool:
    """Tell whether the shipped rules show a claim to be true under some facts."""
    return solve_one(claim, {"assume": facts}, whole, proving=True).verdict is True


def whole(run: Run) -> Run:
    """Keep all of a run."""
    return run


def options_for(keywords: Mapping[str, Any], proving: bool) -> Options:
    """Return the checked options of a simplification or a proof."""
    options = resolve(keywords)
    if options.smt and not proving:
        raise UsageError("smt is an option of prove and prove_many: a solver decides claims, and simplifies nothing")
    return options
