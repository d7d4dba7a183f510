"""A question for the engine, and how users' values become one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeAlias

from quotient.ir import limits
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr, operand, postorder
from quotient.ir.notations.foreign import warn
from quotient.ir.ops import BOOL
from quotient.ir.parser import parse_input
from quotient.rules.model import RuleSet

ExprLike: TypeAlias = Expr | str | int
Assumptions: TypeAlias = Expr | str | Iterable[Expr | str] | None


@dataclass(frozen=True, slots=True)
class Query:
    """`expr` is to be simplified or, if `proving`, decided. The assumptions are boolean, and so is a claim."""

    expr: Expr
    assumptions: tuple[Expr, ...] = ()
    proving: bool = False
    goal: Expr | None = None  # saturation stops once `expr` is equal to it
    # Where the core may keep its reading of the assumptions, for other queries with the same ones and the same options.
    # They must have no `?`, impure term, load or binder, and only the latest of those runs may be looked into.
    assumption_cache: dict[RuleSet, Any] | None = field(default=None, compare=False)
    frame: str | None = None  # what the notation said of `expr` as a whole: an MLIR header, or a 64-bit type

    def __post_init__(self) -> None:
        check_size(self.expr)
        for assumption in () if self.assumption_cache else self.assumptions:
            check_size(assumption)


def check_size(expr: Expr) -> None:
    """Hold an expression that was built in Python to the limits that the parser puts on text."""
    if expr.depth > limits.MAX_DEPTH:
        raise LimitError(f"the expression is nested deeper than the limit of {limits.MAX_DEPTH:,}")
    if expr.cost > limits.MAX_NODES and next(islice(postorder(expr), limits.MAX_NODES, None), None) is not None:
        raise LimitError(f"the expression has more than the limit of {limits.MAX_NODES:,} nodes")


def as_term(value: object) -> Expr | str:
    """Return a value as an expression, or as text that is left to be parsed later."""
    return value if isinstance(value, (Expr, str)) else operand(value)


def as_facts(assume: object) -> tuple[Expr | str, ...]:
    """Return the facts in the value of `assume=`, which is none, one fact or several."""
    if assume is None:
        return ()
    if isinstance(assume, (str, bytes, dict)) or not isinstance(assume, Iterable):
        return (as_term(assume),)
    return tuple(map(as_term, assume))


def facts_in(assume: object, language: RuleSet, notation: str | None) -> tuple[Expr | str, ...]:
    """Do as `as_facts`, for a caller that goes on to read texts in the default notation alone."""
    facts = as_facts(assume)
    return facts if notation is None else make_query(0, facts, language, proving=False, notation=notation).assumptions


def make_query(
    expr: object,
    assume: object,
    language: RuleSet,
    *,
    proving: bool,
    notation: str | None = None,
    on_notes: Callable[[list[str]], None] = warn,
) -> Query:
    """Parse what is text, with the declarations of `language`. A name has one sort throughout the query."""
    items = [(as_term(expr), BOOL if proving else None), *((fact, BOOL) for fact in as_facts(assume))]
    (root, *assumptions), frame, notes = parse_input(items, language, notation)
    if notes:
        on_notes(notes)
    return Query(root, tuple(assumptions), proving, frame=None if proving else frame)
