"""Right sides and guards, compiled to functions of a match's bindings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from quotient.facts.prover import Facts
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import SAME
from quotient.normal.algebra import Algebra
from quotient.normal.ring import UNIQUE
from quotient.normal.term import Term
from quotient.rules.model import is_literal_variable

# A match's working memory. The algebra is at `ALGEBRA`, the matched term at `ROOT`, each binding at its slot.
Registers = list[Any]
ALGEBRA, ROOT, ACCEPT = range(3)
FIRST_SLOT = 3

Slots = Mapping[Expr, int]
Builder = Callable[[Registers], Term]


class Judge(Protocol):
    """Decides guards."""

    @property
    def facts(self) -> Facts: ...

    def proves(self, claim: Term) -> bool:
        """As `facts.holds`, for a claim that need not be in normal form."""


Check = Callable[[Judge, Registers], bool]

_PIECEWISE = (ops.MIN, ops.MAX, ops.ABS, ops.SELECT)
_ORDERED = {ops.LE: (0, 1, False), ops.LT: (0, 1, True), ops.GE: (1, 0, False), ops.GT: (1, 0, True)}


def variables_in(expr: Expr) -> list[Expr]:
    return [node for node in postorder(expr) if node.op is ops.VAR]


def is_numeric(expr: Expr) -> bool:
    """Whether the `$` bindings alone give its value."""
    return all(node.op.total or node.op is ops.CONST or is_literal_variable(node) for node in postorder(expr))


def clauses_of(guard: Expr | None) -> list[Expr]:
    if guard is None:
        return []
    return [clause for part in guard.args for clause in clauses_of(part)] if guard.op is ops.AND else [guard]


def calculator(expr: Expr, slots: Slots) -> Callable[[Registers], Any]:
    """Computes a numeric expression, with division total."""
    if expr.op is ops.CONST:
        value = expr.value
        return lambda _: value
    if expr.op is ops.VAR:
        slot = slots[expr]
        return lambda r: r[slot].value
    total = expr.op.total
    assert total is not None
    parts = [calculator(arg, slots) for arg in expr.args]
    if len(parts) == 2:
        left, right = parts
        return lambda r: total(left(r), right(r))
    return lambda r: total(*[part(r) for part in parts])


def builder(expr: Expr, slots: Slots) -> Builder:
    """Builds the normal form of a pattern's instance, applying no rule."""
    op, value, sort = expr.op, expr.value, expr.sort
    if op is ops.VAR:
        slot = slots[expr]
        return lambda r: r[slot]
    if is_numeric(expr):
        number = calculator(expr, slots)
        return lambda r: r[ALGEBRA].constant(number(r))
    if op in (ops.ADD, ops.SUB):
        signed = [(builder(part, slots), sign) for part, sign in _signed_parts(expr, 1)]
        return lambda r: r[ALGEBRA].combine([(part(r), sign) for part, sign in signed])
    parts = [builder(arg, slots) for arg in expr.args]

    def build(r: Registers) -> Term:
        algebra: Algebra = r[ALGEBRA]
        args = [part(r) for part in parts]
        if op is ops.KNOWN:
            return algebra.constant(not args[0].flags & UNIQUE)
        if not args:
            return algebra.leaf(expr)
        actual = sort if sort != SAME else args[-1].sort if op in (ops.SELECT, ops.MARK) else r[ROOT].sort
        return algebra.apply(op, args, actual, value)

    return build


def _signed_parts(expr: Expr, sign: int) -> list[tuple[Expr, int]]:
    if expr.op not in (ops.ADD, ops.SUB):
        return [(expr, sign)]
    return _signed_parts(expr.args[0], sign) + _signed_parts(expr.args[1], sign if expr.op is ops.ADD else -sign)


def checker(clause: Expr, slots: Slots) -> Check:
    """Tells whether one clause of a guard is proved."""
    if is_numeric(clause):
        number = calculator(clause, slots)
        return lambda _, r: bool(number(r))
    if any(node.op.divides or node.op in _PIECEWISE for node in postorder(clause) if not is_numeric(node)):
        unusual = builder(clause, slots)
        return lambda judge, r: judge.proves(unusual(r))
    if clause.op in _ORDERED:
        first, second, strictly = _ORDERED[clause.op]
        lesser, greater = builder(clause.args[first], slots), builder(clause.args[second], slots)
        return lambda judge, r: judge.facts.at_most(lesser(r), greater(r), strictly)
    if clause.op is ops.EQ and clause.args[0].sort == ops.INT:
        left, right = (builder(side, slots) for side in clause.args)
        return lambda judge, r: judge.facts.equal(left(r), right(r))
    claim = builder(clause, slots)
    return lambda judge, r: judge.facts.holds(claim(r))
