"""Exact arithmetic on fractions, down to integer expressions.

A fraction is kept as a numerator over a denominator until it is rounded or compared. So `floor(w/3 - 1/3)` becomes
`(w - 1) // 3`, and `s/2 < n` becomes `s < n * 2`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import Expr, apply, const
from quotient.ir.notations.model import RefusalError
from quotient.ir.ops import Op, Precedence
from quotient.ir.ratios import Ratio, added, multiplied, product
from quotient.ir.sums import summands

Number: TypeAlias = Expr | Ratio

_MAX_EXPONENT = 64  # a power of anything but a literal is read as a product
_MAX_POWER_BITS = 10_000


def whole(number: Number) -> Expr:
    """Return a number as an integer expression, or refuse one that may be a fraction."""
    if isinstance(number, Ratio):
        raise RefusalError("this may be a fraction, and only integers are supported", "put it in `floor(...)`")
    return number


def divided(dividend: Number, divisor: Number) -> Number:
    return _reduced(multiplied([_ratio(dividend), _inverse(_ratio(divisor))]))


def power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, Ratio) or exponent.op is not ops.CONST:
        raise RefusalError("the exponent of a power must be an integer literal", "write `1 << n` for `2**n`")
    count = abs(exponent.value)
    if isinstance(base, Expr) and base.op is ops.CONST and base.value.bit_length() * count <= _MAX_POWER_BITS:
        raised = Ratio(const(base.value**count))
    elif count <= _MAX_EXPONENT and _size(base) * count <= _MAX_POWER_BITS:
        raised = _ratio(base).power(count)
    else:
        raise RefusalError("this power is too large to write out as a product")
    return _reduced(raised if exponent.value >= 0 else _inverse(raised))


def floor(number: Number) -> Expr:
    return _rounded(ops.FLOORDIV, number)


def ceiling(number: Number) -> Expr:
    return _rounded(ops.CEILDIV, number)


def truncated(number: Number) -> Expr:
    return _rounded(ops.TRUNCDIV, number)


def applied(op: Op, operands: Sequence[Number]) -> Number:
    """Return one of our operators at some numbers, of which at least one is a fraction."""
    if op is ops.SELECT:
        scale, branches = _at_one_scale(operands[1:])
        return Ratio(apply(op, whole(operands[0]), *branches), scale)
    first, last = _ratio(operands[0]), _ratio(operands[-1])
    if op is ops.NEG:
        return _negated(first)
    if op is ops.ADD or op is ops.SUB:
        return _reduced(added([first, last if op is ops.ADD else _negated(last)]))
    if op is ops.MUL:
        return _reduced(multiplied([first, last]))
    if op is ops.FLOORDIV or op is ops.CEILDIV:
        return _rounded(op, divided(first, last))
    if op.precedence is Precedence.COMPARISON and (first.factors or last.factors):
        gap = added([first, _negated(last)])  # whose sign is that of its numerator times its denominator
        return apply(op, product([gap.numerator, *(() if op.commutative else gap.factors.elements())]), 0)
    if op.precedence is Precedence.COMPARISON:
        return apply(op, *_at_one_scale(operands)[1])
    if op in (ops.MIN, ops.MAX, ops.ABS, ops.FLOORMOD):  # each commutes with a positive factor
        scale, numerators = _at_one_scale(operands)
        return Ratio(apply(op, *numerators), scale)
    return apply(op, *map(whole, operands))


def _ratio(number: Number) -> Ratio:
    return number if isinstance(number, Ratio) else Ratio(number)


def _size(number: Number) -> int:
    ratio = _ratio(number)
    return ratio.factors.total() + ratio.scale.bit_length() + ratio.numerator.cost


def _negated(ratio: Ratio) -> Ratio:
    return multiplied([Ratio(const(-1)), ratio])


def _inverse(ratio: Ratio) -> Ratio:
    top = ratio.numerator
    if top.op is ops.CONST and top.value:
        return Ratio(product([ratio.denominator, const(1 if top.value > 0 else -1)]), abs(top.value))
    return ratio.power(-1)


def _reduced(ratio: Ratio) -> Number:
    """Return a fraction as an expression if it is plainly an integer."""
    top = ratio.numerator
    if ratio.factors or (ratio.scale > 1 and (top.op is not ops.CONST or top.value % ratio.scale)):
        return ratio
    return top if ratio.scale == 1 else const(top.value // ratio.scale)


def _rounded(division: Op, number: Number) -> Expr:
    if not isinstance(number, Ratio):
        return number
    return apply(division, summands(number.numerator).written(), number.denominator)


def _at_one_scale(numbers: Sequence[Number]) -> tuple[int, list[Expr]]:
    """Return the least common denominator of some fractions, which must be a literal, and their numerators over it."""
    ratios = list(map(_ratio, numbers))
    if any(ratio.factors for ratio in ratios):
        raise RefusalError("a fraction here must have a literal denominator", "put the fraction in `floor(...)`")
    scale = math.lcm(*(ratio.scale for ratio in ratios))
    return scale, [product([ratio.numerator, const(scale // ratio.scale)]) for ratio in ratios]
