"""Right sides and guards, compiled to functions of a match's bindings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from quotient.core.facts.prover import Facts
from quotient.core.matching.code import Code
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric, variables_in

# A match: the algebra, the matched term, what lies around the matched part, then the term bound to each variable.
Registers = Sequence[Any]
FIRST_BINDING = 3


class Judge(Protocol):
    """Decides guards."""

    @property
    def facts(self) -> Facts: ...

    def proves(self, claim: Term) -> bool:
        """Whether a claim, which need not be in normal form, is proved."""


Builder = Callable[[Registers], Term]
Check = Callable[[Judge, Registers], bool]

_PIECEWISE = (ops.MIN, ops.MAX, ops.ABS, ops.SELECT, ops.BITAND, ops.BITOR, ops.BITXOR)
_ORDERED = {ops.LE: (0, 1, False), ops.LT: (0, 1, True), ops.GE: (1, 0, False), ops.GT: (1, 0, True)}


def _reading(expr: Expr, variables: list[Expr]) -> Code:
    code = Code(variables)
    code.line("A, t = r[0], r[1]")
    for variable in variables_in(expr):
        binding = f"r[{FIRST_BINDING + variables.index(variable)}]"
        code.let(f"{binding}.value" if is_literal_variable(variable) else binding, code.name(variable))
    return code


def builder(expr: Expr, variables: list[Expr]) -> Builder:
    """Return a function that builds the normal form of a pattern's instance, and applies no rule."""
    code = _reading(expr, variables)
    code.line(f"return {code.term(expr)}")
    build: Builder = code.function("r")
    return build


def checker(clause: Expr, variables: list[Expr]) -> Check:
    """Return a function that tells whether one clause of a guard is proved."""
    code, args = _reading(clause, variables), clause.args
    if is_numeric(clause):
        proof = code.number(clause)
    elif any(node.op.divides or node.op in _PIECEWISE for node in postorder(clause) if not is_numeric(node)):
        proof = f"judge.proves({code.term(clause)})"
    elif clause.op in _ORDERED:
        lesser, greater, strictly = _ORDERED[clause.op]
        proof = f"judge.facts.at_most({code.term(args[lesser])}, {code.term(args[greater])}, {strictly})"
    elif clause.op is ops.EQ and args[0].sort == ops.INT:
        proof = f"judge.facts.equal({code.term(args[0])}, {code.term(args[1])})"
    else:
        proof = f"judge.facts.holds({code.term(clause)})"
    code.line(f"return {proof}")
    check: Check = code.function("judge, r")
    return check
