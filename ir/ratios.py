"""Quotients of integer expressions, which is how SymPy says what is inside `floor` and `ceiling`."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce

from quotient.ir import ops
from quotient.ir.expr import Expr, const

_ONE = const(1)


def product(factors: Iterable[Expr]) -> Expr:
    coefficient, others = 1, []
    for factor in factors:
        if factor.op is ops.CONST:
            coefficient *= factor.value
        else:
            others.append(factor)
    if not others:
        return const(coefficient)
    whole: Expr = reduce(operator.mul, others)
    return whole if coefficient == 1 else -whole if coefficient == -1 else whole * coefficient


def total(terms: Sequence[Expr]) -> Expr:
    """Return the sum, with subtractions where SymPy has negative terms."""
    first, *others = sorted(terms, key=lambda term: term.op is ops.NEG)
    return reduce(lambda a, b: a - b.args[0] if b.op is ops.NEG else a + b, others, first)


@dataclass(frozen=True)
class Ratio:
    """The denominator is kept in factors, so that a sum's is the least common one."""

    numerator: Expr
    scale: int = 1  # positive
    factors: Counter[Expr] = field(default_factory=Counter)

    @property
    def denominator(self) -> Expr:
        return product([*self.factors.elements(), const(self.scale)])

    def power(self, exponent: int) -> Ratio:
        base = self if exponent >= 0 else Ratio(self.denominator, 1, Counter([self.numerator]))
        return multiplied([Ratio(_ONE), *[base] * abs(exponent)])


def multiplied(ratios: Sequence[Ratio]) -> Ratio:
    factors: Counter[Expr] = Counter()
    for ratio in ratios:
        factors.update(ratio.factors)
    return Ratio(product(ratio.numerator for ratio in ratios), math.prod(ratio.scale for ratio in ratios), factors)


def added(ratios: Sequence[Ratio]) -> Ratio:
    scale = math.lcm(*(ratio.scale for ratio in ratios))
    factors: Counter[Expr] = reduce(operator.or_, (ratio.factors for ratio in ratios))
    terms = [product([r.numerator, *(factors - r.factors).elements(), const(scale // r.scale)]) for r in ratios]
    return Ratio(total(terms), scale, factors)
