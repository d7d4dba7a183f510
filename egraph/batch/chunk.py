"""Answering one chunk of a batch, in whichever process it lands."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from quotient.engine.entry import Answer, solve_query
from quotient.ir.errors import EngineError, QuotientError
from quotient.ir.expr import Expr
from quotient.query.model import make_query
from quotient.query.options import Options
from quotient.rules.model import RuleSet

_RULE_SETS_KEPT = 16


class Request(NamedTuple):
    """A query whose text is not yet parsed."""

    expr: Expr | str
    assume: tuple[Expr | str, ...]


# An error passes through in its query's place, so that nothing after it loses its position.
Chunk: TypeAlias = Sequence[Request | QuotientError]
AnswerOrError: TypeAlias = Answer | QuotientError


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a worker, with the outcomes that were finished, from the start of its chunk."""

    def __init__(self, finished: list[AnswerOrError]) -> None:
        super().__init__(finished)
        self.finished = finished


def answer_chunk(chunk: Chunk, options: Options, proving: bool) -> Iterator[AnswerOrError]:
    """Yield each request's answer as soon as it is known. Whatever goes wrong fails that request alone."""
    for item in chunk:
        if isinstance(item, QuotientError):
            yield item
            continue
        try:
            notes: list[str] = []
            query = make_query(*item, options.rules, proving=proving, notation=options.notation, on_notes=notes.extend)
            found = solve_query(query, options, Answer.of)
            answer: AnswerOrError = replace(found, notes=tuple(notes)) if notes else found
        except Exception as error:
            answer = as_error(error)
        yield answer


def as_error(error: Exception) -> QuotientError:
    """Return one of our errors for any failure, to stand in the place of the query that met it."""
    if isinstance(error, QuotientError):
        return error
    wrapped = EngineError("out of memory" if isinstance(error, MemoryError) else f"internal error: {error!r}")
    wrapped.__cause__ = error
    return wrapped


@dataclass(frozen=True, slots=True)
class Task:
    """A chunk on its way to a worker.

    Rules are large, and the engine compiles each `RuleSet` object that it meets. So a worker keeps the first copy that
    it gets, and most tasks only name theirs.
    """

    chunk: Chunk
    proving: bool
    options: Options  # without rules
    rules_name: str
    rules: RuleSet | None

    @classmethod
    def pack(cls, chunk: Chunk, options: Options, proving: bool, *, with_rules: bool) -> Task:
        rules = options.rules
        return cls(chunk, proving, replace(options, rules=RuleSet()), _name(rules), rules if with_rules else None)


@lru_cache(_RULE_SETS_KEPT)
def _name(rules: RuleSet) -> str:
    return uuid.uuid4().hex


_received: dict[str, RuleSet] = {}


def answer_task(task: Task) -> list[AnswerOrError] | None:
    """Answer a task in a worker, or return None to ask for it again with its rules."""
    rules = _received.get(task.rules_name, task.rules)
    if rules is None:
        return None
    if len(_received) >= _RULE_SETS_KEPT:
        _received.clear()
    rules = _received.setdefault(task.rules_name, rules)
    finished: list[AnswerOrError] = []
    try:
        for outcome in answer_chunk(task.chunk, replace(task.options, rules=rules), task.proving):
            finished.append(outcome)
    except KeyboardInterrupt:
        raise Interrupted(finished) from None
    return finished
