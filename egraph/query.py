"""A question for the engine, and how users' values become one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from quotient.ir.errors import SortError
from quotient.ir.expr import Expr, operand
from quotient.ir.ops import BOOL
from quotient.ir.parser import parse_together
from quotient.rules.model import RuleSet

ExprLike: TypeAlias = Expr | str | int
Facts: TypeAlias = Expr | str | Iterable[Expr | str] | None


@dataclass(frozen=True, slots=True)
class Query:
    """`expr` is to be simplified or, if `proving`, decided. The assumptions are boolean, and so is a claim."""

    expr: Expr
    assumptions: tuple[Expr, ...] = ()
    proving: bool = False


def as_term(value: object) -> Expr | str:
    """Text, left to be parsed later, or an expression."""
    return value if isinstance(value, (Expr, str)) else operand(value)


def as_facts(assume: object) -> tuple[Expr | str, ...]:
    """The value of `assume=`, which is none, one fact or several."""
    if assume is None:
        return ()
    if isinstance(assume, (str, bytes, dict)) or not isinstance(assume, Iterable):
        return (as_term(assume),)
    return tuple(map(as_term, assume))


def make_query(expr: object, assume: object, language: RuleSet, *, proving: bool) -> Query:
    """Parse what is text, with the declarations of `language`. A name has one sort throughout the query."""
    terms = (as_term(expr), *as_facts(assume))
    parsed = [term for term in terms if isinstance(term, Expr)]
    if len(parsed) < len(terms):
        sorts = [BOOL if proving else None] + [BOOL] * (len(terms) - 1)
        parsed = parse_together(list(zip(terms, sorts, strict=True)), language)
    root, *assumptions = parsed
    if proving and root.sort != BOOL:
        raise SortError(f"a claim must be boolean, but {root!r} is {root.sort}")
    for fact in assumptions:
        if fact.sort != BOOL:
            raise SortError(f"an assumption must be boolean, but {fact!r} is {fact.sort}")
    return Query(root, tuple(assumptions), proving)
