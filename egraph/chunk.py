"""Answering one chunk of a batch, in whichever process it lands."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from quotient.ir import deadline
from quotient.ir.errors import EngineError, QuotientError
from quotient.ir.expr import Expr
from quotient.options import Options
from quotient.query import Query, make_query
from quotient.rules.model import RuleSet

if TYPE_CHECKING:
    from quotient.run import Run

_RULE_SETS_KEPT = 16


class Request(NamedTuple):
    """A query whose text is not yet parsed."""

    expr: Expr | str
    assume: tuple[Expr | str, ...]


@dataclass(frozen=True, slots=True)
class Answer:
    """What a batch keeps of a run: unlike the run, it is small and it pickles."""

    result: Expr
    cost: float
    verdict: bool | None
    stop: str
    optimal: bool = False
    counterexample: dict[str, int] | None = None

    @classmethod
    def of(cls, run: Run) -> Answer:
        from quotient.run import workings  # not before a query, so that `import quotient` is quick

        if run.verdict is None and (kept := workings(run)).options.smt:
            from quotient.smt import decide  # loads z3

            with deadline.within(kept.lowering.workspace.limits.seconds_left):
                verdict, counterexample = decide(kept.query)
            return cls(run.result, run.cost, verdict, str(run.stop), run.optimal, counterexample)
        return cls(run.result, run.cost, run.verdict, str(run.stop), run.optimal)


# An error passes through in its query's place, so that nothing after it loses its position.
Chunk: TypeAlias = Sequence[Request | QuotientError]
Outcome: TypeAlias = Answer | QuotientError


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a worker, with the outcomes that were finished, from the start of its chunk."""

    def __init__(self, finished: list[Outcome]) -> None:
        super().__init__(finished)
        self.finished = finished


def answer_chunk(chunk: Chunk, options: Options, proving: bool) -> Iterator[Outcome]:
    """Parse the requests, and solve those that parse in one run of the engine."""
    parsed = [_parse(item, options, proving) if isinstance(item, Request) else item for item in chunk]
    solved = _solve([item for item in parsed if isinstance(item, Query)], options)
    for item in parsed:
        yield next(solved) if isinstance(item, Query) else item
    next(solved, None)  # a Ctrl-C may be waiting behind the last answer


def as_error(error: Exception) -> QuotientError:
    """One of our errors for any failure, to stand in the place of the query that met it."""
    if isinstance(error, QuotientError):
        return error
    wrapped = EngineError("out of memory" if isinstance(error, MemoryError) else f"internal error: {error!r}")
    wrapped.__cause__ = error
    return wrapped


def _parse(request: Request, options: Options, proving: bool) -> Query | QuotientError:
    try:
        return make_query(request.expr, request.assume, options.rules, proving=proving)
    except Exception as error:
        return as_error(error)


def _solve(queries: list[Query], options: Options) -> Iterator[Outcome]:
    if not queries:
        return
    from quotient.engine import solve_in_turn  # not before it is needed, so that `import quotient` is quick

    given = 0
    try:
        for outcome in solve_in_turn(queries, options, Answer.of):
            given += 1
            yield outcome
    except Exception as error:
        if len(queries) == 1 and not given:
            yield as_error(error)
            return
    for query in queries[given:]:
        yield from _solve([query], options)


@dataclass(frozen=True, slots=True)
class Parcel:
    """A chunk on its way to a worker.

    Rules are large, and the engine compiles each `RuleSet` object that it meets. So a worker keeps the first copy that
    it gets, and most parcels only name theirs.
    """

    chunk: Chunk
    proving: bool
    options: Options  # without rules
    rules_name: str
    rules: RuleSet | None

    @classmethod
    def pack(cls, chunk: Chunk, options: Options, proving: bool, *, with_rules: bool) -> Parcel:
        rules = options.rules
        return cls(chunk, proving, replace(options, rules=RuleSet()), _name(rules), rules if with_rules else None)


@lru_cache(_RULE_SETS_KEPT)
def _name(rules: RuleSet) -> str:
    return uuid.uuid4().hex


_received: dict[str, RuleSet] = {}


def answer_parcel(parcel: Parcel) -> list[Outcome] | None:
    """None asks for the parcel again, with its rules."""
    rules = _received.get(parcel.rules_name, parcel.rules)
    if rules is None:
        return None
    if len(_received) >= _RULE_SETS_KEPT:
        _received.clear()
    rules = _received.setdefault(parcel.rules_name, rules)
    finished: list[Outcome] = []
    try:
        for outcome in answer_chunk(parcel.chunk, replace(parcel.options, rules=rules), parcel.proving):
            finished.append(outcome)
    except KeyboardInterrupt:
        raise Interrupted(finished) from None
    return finished
