"""The operators on rationals. Each has the name and the spelling of its counterpart on integers.

They have a `compute` in place of a `total`. So the core, which takes every `total` for integer arithmetic, treats them
as unknown functions, and only constant folding and the verifier know what they mean.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from quotient.ir import ops
from quotient.ir.ops import BOOL, INT, RATIONAL, Op, Precedence


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class RationalOp(Op):
    compute: Callable[..., Any] = Fraction  # its value, which is 0 for a quotient by zero

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> RationalOp:
    return next(op for op in (DIVIDE, FROM_INTEGER, *ON_RATIONALS.values()) if op.name == name)


def _counterpart(op: Op) -> RationalOp:
    assert op.params is not None and op.total is not None
    params, result = (RATIONAL,) * len(op.params), BOOL if op.result == BOOL else RATIONAL
    return RationalOp(
        op.name, params, result, op.cost, op.symbol, op.precedence, commutative=op.commutative, compute=op.total
    )


def _divide(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(a) / b if b else Fraction(0)


# What each operator on integers stands for when its operands are rationals.
ON_RATIONALS = {
    op: _counterpart(op)
    for op in (ops.NEG, ops.ADD, ops.SUB, ops.MUL, ops.MIN, ops.MAX, ops.ABS, ops.LT, ops.LE, ops.GT, ops.GE)
}
DIVIDE = RationalOp("divide", (RATIONAL, RATIONAL), RATIONAL, 4, "/", Precedence.PRODUCT, partial=True, compute=_divide)
FROM_INTEGER = RationalOp("from integer", (INT,), RATIONAL, 0)  # never written: it stands where a rational is due
