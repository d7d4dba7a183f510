"""The nodes of the normal form.

A term is an expression with its order and grouping taken out, so that what is equal by ring arithmetic is one object.
`(x + 1) * 2 + y - x` and `2 + y + x` are both the sum with the summands `{x: 1, y: 1}` and the constant 2. An atom is
an integer term that is neither a literal, a sum nor a product, such as `x` or `x // 4`. Terms never change once made.
"""

from __future__ import annotations

from typing import Any

from quotient.ir import ops
from quotient.ir.ops import Op, Sort

# Kinds of term that no expression has.
GROUP = Op("group", cost=0)  # a sum that stays one factor of a product; args: the sum
HELD = Op("held", cost=0)  # an operator that must not be normalised, for its impure arguments; value: the operator
SEALED = Op("sealed")  # not looked into: a finished part of a deep input, or a merged property; value: its Expr

# Bits of `Term.shape`, a summary of the top two levels that tells which rules cannot match.
LITERAL = 1
OFFSET = 2  # a non-zero constant
SCALED = 4  # a coefficient other than 1 and -1
SEVERAL = 8  # more than one summand besides the constant
NONLINEAR = 16
GROUPED = 32
NEGATIVE = 64  # a coefficient below 0
_DECLARED = 128
_OPERATOR_BITS = {op: 256 << place for place, op in enumerate(ops.BUILTIN.values())} | {ops.VAR: 0, GROUP: GROUPED}
LEVEL = 8 + len(ops.BUILTIN)  # the same bits, shifted by so much, describe the arguments of the term's atoms
TOP_LEVEL = (1 << LEVEL) - 1

Summands = dict["Term", int]


def operator_bit(op: Op) -> int:
    return _OPERATOR_BITS.get(op, _DECLARED)


class Term:
    """One node, unique within its `Algebra`.

    An integer term is a sum (`ADD`), a literal, or a monomial: a product (`MUL`) of atoms, or an atom alone.
    A comparison of integers has one argument, which it compares with 0, and is `GE`, `EQ` or `NE`.
    An associative operator holds all its operands at one level.
    """

    __slots__ = (
        "args",
        "atoms",
        "const",
        "cost",
        "flags",
        "form",
        "height",
        "key",
        "leaves",
        "op",
        "shape",
        "sort",
        "summands",
        "value",
    )

    op: Op
    args: tuple[Term, ...]  # of a sum: its monomials
    value: Any  # of a leaf: its expression, or the number for a literal
    sort: Sort
    summands: Summands  # every term read as a sum: monomial -> coefficient, in the order of `key`
    const: int
    form: object  # of a sum: stands for its summands, so that sums that differ in their constants alone share it
    atoms: tuple[Term, ...]  # the distinct factors of those monomials
    cost: int  # of its spelling
    flags: int  # as `Expr.flags`
    height: int
    leaves: int  # a bit for each variable-like leaf below it, numbered in the order of their first mention
    shape: int
    key: tuple[Any, ...]  # orders terms by structure alone

    def __repr__(self) -> str:
        if self.op is ops.ADD:
            return "(" + " + ".join([*(f"{c}*{m}" for m, c in self.summands.items()), str(self.const)]) + ")"
        return f"{self.op.name}({', '.join(map(repr, self.args))})" if self.args else str(self.value)


def factors_of(monomial: Term) -> tuple[Term, ...]:
    return monomial.args if monomial.op is ops.MUL else (monomial,)


def moves_a_constant(before: Term, after: Term) -> bool:
    """Whether two terms have the same shape at the top, but for a constant."""
    return not (before.shape ^ after.shape) & TOP_LEVEL & ~OFFSET


def is_comparison(term: Term) -> bool:
    """Whether this compares an integer with 0."""
    return term.op in COMPARISONS and len(term.args) == 1


COMPARISONS = frozenset((ops.GE, ops.EQ, ops.NE))
