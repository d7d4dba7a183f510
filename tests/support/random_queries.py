"""Seeded random queries, for property tests, soundness runs and the benchmark's own workload."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.errors import UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import Expr, apply, const, var

Point: TypeAlias = dict[str, int]

_NAMES = ("x", "y", "z", "n")
_DIVISIONS = (ops.FLOORDIV, ops.FLOORMOD) * 2 + (ops.TRUNCDIV, ops.TRUNCMOD, ops.EUCDIV, ops.EUCMOD, ops.CEILDIV)
_ARITHMETIC = (ops.ADD, ops.SUB) * 3 + (ops.MUL, ops.MIN, ops.MAX)
_COMPARISONS = (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE)
_FACTORS = (2, 2, 3, 4, 4, 6, 8, 12, 1, -1, -2, -3, -4)
_BITWISE = (ops.BITAND, ops.BITOR, ops.BITXOR)
_SHIFTS = (ops.SHL, ops.SHR)
_MASKS = (1, 3, 3, 7, 15, 2, 4, 6, 12, 5, 10, -1, -2, -4, -8, -7, -13)
_HUGE = (2**31, 2**62, 2**63 - 1, -(2**63), 2**64 + 1)


@dataclass(frozen=True)
class Case:
    """At `witness` the assumptions hold and `expr` is defined, so no error is a right answer."""

    expr: Expr
    assumptions: tuple[Expr, ...]
    witness: Point


def value_at(expr: Expr, point: Point) -> object:
    """Return the value, or None where the expression is undefined."""
    try:
        return evaluate(expr, point)
    except UndefinedError:
        return None


def cases(make: Callable[[random.Random], Case], count: int, seed: int) -> list[Case]:
    rng = random.Random(seed)
    return [make(rng) for _ in range(count)]


def points(case: Case, steps: int = 60) -> Iterator[Point]:
    """Yield distinct points that meet the assumptions: the witness, the corners around zero, and a walk."""
    rng, names, seen = random.Random(0), list(case.witness), set()
    corners = [dict(zip(names, values, strict=True)) for values in product((0, -1, 1), repeat=min(len(names), 4))]
    starts = [case.witness, *(corners[:1] + rng.sample(corners, min(len(corners), 12)) if len(names) <= 4 else [])]
    point = case.witness
    for step in range(len(starts) + steps):
        if step < len(starts):
            moved = starts[step]
        else:
            name = rng.choice(names)
            values = (0, point[name] + rng.randint(-2, 2), rng.randint(-9, 9), rng.randint(-99, 99))
            moved = point | {name: rng.choice((*values, point[rng.choice(names)]))}
        key = tuple(moved.values())
        if key not in seen and all(value_at(fact, moved) for fact in case.assumptions):
            seen.add(key)
            yield (point := moved)


class _Terms:
    """Random terms that often reuse earlier ones, since rules fire where a subterm repeats."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.variables = [var(name) for name in _NAMES[: rng.randint(1, len(_NAMES))]]
        self.earlier: list[Expr] = []

    def leaf(self) -> Expr:
        rng = self.rng
        if rng.random() < 0.7:
            return rng.choice(self.variables)
        return const(rng.choice(_HUGE) if rng.random() < 0.03 else rng.randint(-9, 9))

    def integer(self, depth: int) -> Expr:
        if depth <= 0 or self.rng.random() < 0.1:
            return self.leaf()
        if self.earlier and self.rng.random() < 0.2:
            return self.rng.choice(self.earlier)
        term = self._compound(depth - 1)
        if term.cost < 25:
            self.earlier.append(term)
        return term

    def boolean(self, depth: int) -> Expr:
        rng, roll = self.rng, self.rng.random()
        if depth <= 1 or roll < 0.55:
            return apply(rng.choice(_COMPARISONS), self.integer(depth - 1), self.integer(depth - rng.randint(1, 3)))
        if roll < 0.8:
            return apply(rng.choice((ops.AND, ops.OR)), self.boolean(depth - 1), self.boolean(depth - 1))
        if roll < 0.88:
            divisor = self.integer(1)
            claim = apply(rng.choice(_COMPARISONS), self._divide(divisor, depth - 2), self.leaf())
            return apply(ops.NE, divisor, 0) & claim if rng.random() < 0.5 else apply(ops.EQ, divisor, 0) | claim
        if roll < 0.96:
            return ~self.boolean(depth - 1)
        return apply(ops.SELECT, *(self.boolean(depth - 1) for _ in range(3)))

    def fact(self, witness: Point) -> Expr:
        """Return an assumption that holds at the witness."""
        rng = self.rng
        term = rng.choice(self.earlier if self.earlier and rng.random() < 0.3 else self.variables)
        value, roll = value_at(term, witness), rng.random()
        if not isinstance(value, int) or roll < 0.15:
            fact = self.boolean(2)
        elif roll < 0.45:
            low = 0 if value >= 0 and rng.random() < 0.6 else value - rng.randint(0, 4)
            fact = apply(ops.LE, low, term) & (term < value + rng.randint(1, 6))
        elif roll < 0.55:
            modulus = rng.choice((2, 3, 4, 8))
            fact = apply(ops.EQ, term % modulus, value % modulus)
        else:
            fact = apply(rng.choice(_COMPARISONS), term, const(0) if roll < 0.75 else self.leaf())
        holds = value_at(fact, witness)
        return self.fact(witness) if holds is None else fact if holds else ~fact

    def _compound(self, depth: int) -> Expr:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.45:
            return apply(rng.choice(_ARITHMETIC), self.integer(depth), self.integer(depth))
        if roll < 0.55:
            return self.integer(depth) * rng.choice(_FACTORS)
        if roll < 0.85:
            return self._divide(const(rng.choice(_FACTORS)) if rng.random() < 0.65 else self.integer(1), depth)
        if roll < 0.9:
            return apply(rng.choice((ops.NEG, ops.ABS)), self.integer(depth))
        if roll < 0.94:
            divisor = self.integer(1)
            return apply(ops.SELECT, apply(ops.NE, divisor, 0), self._divide(divisor, depth), self.integer(depth))
        return apply(ops.SELECT, self.boolean(depth), self.integer(depth), self.integer(depth))

    def _divide(self, divisor: Expr, depth: int) -> Expr:
        dividend, roll = self.integer(depth), self.rng.random()
        if roll < 0.2:
            dividend = self.leaf() * divisor + dividend
        elif roll < 0.25:
            dividend = divisor
        return apply(self.rng.choice(_DIVISIONS), dividend, divisor)


class _BitTerms(_Terms):
    """The same with bit operators, and with the masks and powers of two that their laws ask for."""

    def _compound(self, depth: int) -> Expr:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.25:
            return super()._compound(depth)
        term = self.integer(depth)
        if roll < 0.45:
            return apply(rng.choice(_BITWISE), term, self.integer(depth))
        if roll < 0.65:
            return apply(rng.choice((ops.BITAND, *_BITWISE)), term, rng.choice(_MASKS))
        if roll < 0.8:
            return apply(rng.choice(_SHIFTS), term, rng.randint(0, 3))
        if roll < 0.88:
            return apply(rng.choice((ops.ADD, *_BITWISE)), term * rng.choice((2, 4, 8, 12)), self.leaf())
        if roll < 0.91:
            return ~term
        count = rng.choice(self.variables) + rng.randint(-1, 1)
        shifted = rng.choice((term << count, term >> count, term & (1 << count) - 1, term & -1 << count))
        return shifted if roll < 0.97 else apply(ops.SELECT, count >= 0, shifted, self.integer(depth))


def random_case(rng: random.Random, *, claim: bool = False, assuming: bool = True, bits: bool = False) -> Case:
    """Return a query with values of either sign, and divisors that may be symbolic and may be zero.

    It has any operators but those on `bits`, unless they are asked for. A shift's count may then be negative.
    """
    while True:
        terms, depth = (_BitTerms if bits else _Terms)(rng), rng.randint(2, 4)
        expr = terms.boolean(depth) if claim or rng.random() < 0.25 else terms.integer(depth)
        witness = {variable.value: rng.randint(-6, 9) for variable in terms.variables}
        if value_at(expr, witness) is not None:
            return Case(expr, tuple(terms.fact(witness) for _ in range(rng.randint(1, 3) * assuming)), witness)


def index_case(rng: random.Random, *, claim: bool = False) -> Case:
    """Return a buffer's index, or a check on it, after its loops have been split, fused and reordered."""
    witness: Point = {"n": rng.randint(1, 9)}
    assumptions = [var("n") >= 1]

    def loop(extent: Expr) -> Expr:
        index = var(f"i{len(witness) - 1}")
        witness[index.value] = 0
        assumptions.append(apply(ops.LE, 0, index) & (index < extent))
        return index

    def size(extents: list[Expr]) -> Expr:
        literal = math.prod(extent.value for extent in extents if extent.op is ops.CONST)
        symbols = [extent for extent in extents if extent.op is not ops.CONST]
        return const(literal) if not symbols else symbols[0] if literal == 1 else symbols[0] * literal

    shape = [const(rng.choice((2, 3, 4, 7, 8, 16, 56))) for _ in range(rng.randint(2, 4))]
    if rng.random() < 0.5:
        shape[rng.randrange(len(shape))] = var("n")
    total = size(shape)
    if rng.random() < 0.7:
        factor = rng.choice((2, 4, 8, 32))
        steps = const(-(-total.value // factor)) if total.op is ops.CONST else (total + (factor - 1)) // factor
        fused = loop(steps) * factor + loop(const(factor))
        assumptions.append(fused < total)
    else:
        fused = loop(total)
    axes = [(fused // size(shape[place + 1 :]) % extent, extent) for place, extent in enumerate(shape)]
    if rng.random() < 0.4:
        rng.shuffle(axes)
    index = axes[0][0]
    for coordinate, extent in axes[1:]:
        index = index * extent + coordinate
    if claim:
        coordinate, extent = rng.choice([*axes, (index, total)])
        index = apply(rng.choice(_COMPARISONS[:4]), coordinate + rng.randint(-1, 1), rng.choice((extent, const(0))))
    return Case(index, tuple(assumptions), witness)
