"""What the benchmark needs of a simplifier, and Quotient's ways of being one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import quotient as q
from quotient.query.options import Effort

Problem: TypeAlias = tuple[q.Expr, tuple[q.Expr, ...]]  # an expression and its assumptions


class Contestant(Protocol):
    """Only `simplify` and `prove` are timed, and they must set up the assumptions. An exception marks a failure."""

    def convert(self, problem: Problem) -> Any:
        """The problem in the contestant's own expressions, unsimplified."""


@runtime_checkable
class Simplifier(Contestant, Protocol):
    def simplify(self, problems: Sequence[Any]) -> Sequence[Any]: ...

    def cost(self, result: Any) -> int:
        """Quotient's default cost of one of `simplify`'s results."""


@runtime_checkable
class Prover(Contestant, Protocol):
    def prove(self, problems: Sequence[Any]) -> Sequence[bool | Exception | None]: ...


def attempt(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """The function's value, or the exception that it raises."""
    try:
        return function(*args, **keywords)
    except Exception as error:
        return error


@dataclass(frozen=True)
class Quotient:
    effort: Effort
    batched: bool

    def convert(self, problem: Problem) -> Problem:
        return problem

    def simplify(self, problems: Sequence[Problem]) -> Sequence[q.Expr | Exception]:
        if self.batched:
            return q.simplify_many(problems, effort=self.effort, return_errors=True)
        return [attempt(q.simplify, expr, assume=facts, effort=self.effort) for expr, facts in problems]

    def prove(self, problems: Sequence[Problem]) -> Sequence[bool | Exception | None]:
        if self.batched:
            return q.prove_many(problems, effort=self.effort, return_errors=True)
        return [attempt(q.prove, expr, assume=facts, effort=self.effort) for expr, facts in problems]

    def cost(self, result: q.Expr) -> int:
        return result.cost
