"""What is known of the result of a bit operator: its bits, its interval, and its equal in arithmetic.

An interval fixes a number's high bits and a congruence its low ones, but neither can say that the bits between are 0.
With `0 <= j < 8`, bits 3 to 5 of `i * 64 + j` are, which is why `(i * 64 + j) | k * 8` is a sum if `0 <= k < 8`. So
the known bits of an operand are worked out from its structure, and met with what its value says at each level.

Numbers are in two's complement of unlimited width: a negative mask stands for all the bits from some place up.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import inf
from typing import NamedTuple

from quotient.core.facts import values
from quotient.core.facts.values import EMPTY, NATURAL, Transfer, Value
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_COEFFICIENT_ONES
from quotient.ir import ops
from quotient.ir.limits import MAX_FOLDED_SHIFT
from quotient.ir.ops import INT, Op


class Bits(NamedTuple):
    """The bits that are known to be 1, and those that are not known. All others are 0."""

    ones: int
    unknown: int


_NO_BITS = Bits(0, -1)


def bits_of(value: Value) -> Bits:
    """Return the low bits that a value's congruence fixes, and the high bits that the ends of its interval share."""
    low, high, modulus, remainder = value
    unknown = -(modulus & -modulus)
    ones = remainder & ~unknown
    if low != -inf and high != inf and (low < 0) == (high < 0):
        shared = -1 << (int(low) ^ int(high)).bit_length()
        return Bits(ones | int(low) & shared, unknown & ~shared)
    return Bits(ones, unknown)


def value_of(bits: Bits) -> Value:
    ones, unknown = bits
    low, high = (ones, ones | unknown) if unknown >= 0 else (-inf, inf)
    return values.between(low, high, unknown & -unknown, ones)


def _meet(a: Bits, b: Bits) -> Bits:
    return Bits(a.ones | b.ones, a.unknown & b.unknown)


def _and(a: Bits, b: Bits) -> Bits:
    ones = a.ones & b.ones
    return Bits(ones, (a.ones | a.unknown) & (b.ones | b.unknown) & ~ones)


def _or(a: Bits, b: Bits) -> Bits:
    ones = a.ones | b.ones
    return Bits(ones, (a.unknown | b.unknown) & ~ones)


def _xor(a: Bits, b: Bits) -> Bits:
    unknown = a.unknown | b.unknown
    return Bits((a.ones ^ b.ones) & ~unknown, unknown)


def _add(a: Bits, b: Bits) -> Bits:
    """A carry is known where it is the same with every unknown bit 0 as with every one 1."""
    least = a.ones + b.ones
    unknown = (least + a.unknown + b.unknown) ^ least | a.unknown | b.unknown
    return Bits(least & ~unknown, unknown)


def _scaled(a: Bits, factor: int) -> Bits:
    if factor < 0:  # `-x` is `~x + 1`
        return _add(_xor(_scaled(a, -factor), Bits(-1, 0)), Bits(1, 0))
    if factor.bit_count() > MAX_COEFFICIENT_ONES:
        return Bits(0, -(factor & -factor))
    total = Bits(0, 0)
    while lowest := factor & -factor:
        total, factor = _add(total, Bits(a.ones * lowest, a.unknown * lowest)), factor - lowest
    return total


ON_BITS: dict[Op, Callable[[Bits, Bits], Bits]] = {ops.BITAND: _and, ops.BITOR: _or, ops.BITXOR: _xor, ops.ADD: _add}


def known_bits(term: Term, value: Callable[[Term], Value], done: dict[Term, Bits]) -> Bits:
    """Return what a term's structure says of its bits, given the value of each term below it."""
    if term in done:
        return done[term]

    def of(part: Term) -> Bits:
        return _meet(bits_of(value(part)), known_bits(part, value, done))

    op, args, bits = term.op, term.args, _NO_BITS
    if op is ops.ADD:
        bits = reduce(_add, [_scaled(of(monomial), c) for monomial, c in term.summands.items()], Bits(term.const, 0))
    elif op in ON_BITS:
        bits = reduce(ON_BITS[op], map(of, args))
    elif op is ops.SELECT or op is ops.MIN or op is ops.MAX:
        first, *others = map(of, args[op is ops.SELECT :])
        unknown = reduce(int.__or__, [other.unknown | other.ones ^ first.ones for other in others], first.unknown)
        bits = Bits(first.ones & ~unknown, unknown)
    elif op in (ops.FLOORDIV, ops.FLOORMOD) and args[1].op is ops.CONST and _is_power_of_two(divisor := args[1].const):
        bits = Bits(*[mask // divisor if op is ops.FLOORDIV else mask % divisor for mask in of(args[0])])
    done[term] = bits
    return bits


def _is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def complement(a: Value) -> Value:
    return values.linear([(a, -1)], -1)


def _power_of_two(count: Value) -> Value:
    """Return the value of `1 << count`, where a negative count is 0."""
    low, high = (1 << int(min(max(end, 0), MAX_FOLDED_SHIFT)) for end in count[:2])
    return values.between(low, high if count[1] <= MAX_FOLDED_SHIFT else inf, low, 0)


def _and_within_signs(a: Value, b: Value) -> Value:
    """A mask can only clear bits. `a & b` is `a + b - (a | b)`, and the last is negative if either operand is."""
    least = values.linear([(a, 1), (b, 1)], 1)[0]
    if a[1] < 0 and b[1] < 0:
        return values.between(least, min(a[1], b[1]))
    return values.between(max(0, least) if min(a[1], b[1]) < 0 else 0, min(x[1] for x in (a, b) if x[0] >= 0))


def _xor_within_signs(a: Value, b: Value) -> Value:
    """Complementing an operand complements the result. For naturals, `a ^ b` lies between `|a - b|` and `a + b`."""
    if a[1] < 0 or b[1] < 0:
        return complement(_xor_within_signs(b, complement(a)) if a[1] < 0 else _xor_within_signs(a, complement(b)))
    return values.between(values.absolute(values.linear([(a, 1), (b, -1)]))[0], values.linear([(a, 1), (b, 1)])[1])


def _by_signs(interval: Transfer, on_bits: Callable[[Bits, Bits], Bits]) -> Transfer:
    def halves(a: Value) -> list[Value]:
        return [half for side in (NATURAL, (-inf, -1, 1, 0)) if (half := values.meet(a, side)) is not EMPTY]

    def transfer(a: Value, b: Value) -> Value:
        pairs = [(x, y) for x in halves(a) for y in halves(b)]
        parts = [values.meet(interval(x, y), value_of(on_bits(bits_of(x), bits_of(y)))) for x, y in pairs]
        return reduce(values.join, parts)

    return transfer


_bitand = _by_signs(_and_within_signs, _and)

BINARY: dict[Op, Transfer] = {
    ops.BITAND: _bitand,
    ops.BITOR: lambda a, b: complement(_bitand(complement(a), complement(b))),
    ops.BITXOR: _by_signs(_xor_within_signs, _xor),
    ops.SHL: lambda a, b: values.product(a, _power_of_two(b)),
    ops.SHR: lambda a, b: values.BINARY[ops.FLOORDIV](a, _power_of_two(b)),
}


def derived_value(term: Term, value: Callable[[Term], Value]) -> Value:
    """Return the value of a bit operator, given that of each term below it."""
    by_values = reduce(BINARY[term.op], map(value, term.args))
    return values.meet(by_values, value_of(known_bits(term, value, {})))


def as_arithmetic(algebra: Algebra, term: Term) -> Term | None:
    """Return an equal of a bit operator that the prover knows more about, if there is one.

    What is left in the end is `1 << k`, and `&` other than with a literal whose ones stand together.
    """
    op, (*others, y) = term.op, term.args
    x = algebra.flatten(op, others) if op.associative else others[0]
    if op.shifts:
        power = algebra.apply(ops.SHL, (algebra.one, y), INT)
        equal = algebra.multiply(x, power) if op is ops.SHL else algebra.apply(ops.FLOORDIV, (x, power), INT)
        return None if equal is term else equal
    if op is not ops.BITAND:
        return algebra.combine([(x, 1), (y, 1), (algebra.flatten(ops.BITAND, (x, y)), -1 if op is ops.BITOR else -2)])
    lowest = y.const & -y.const
    if y.op is not ops.CONST or not (_is_power_of_two(y.const + lowest) or y.const == -lowest < 0):
        return None
    field = algebra.apply(ops.FLOORDIV, (x, algebra.literal(lowest)), INT) if lowest > 1 else x
    if y.const > 0:
        field = algebra.apply(ops.FLOORMOD, (field, algebra.literal(y.const // lowest + 1)), INT)
    return algebra.scale(field, lowest)


def mask_inequalities(algebra: Algebra, atom: Term, upper: bool, nonnegative: Callable[[Term], bool]) -> list[Term]:
    """Return terms that are at least 0 and bound a `&` from above, or else from below."""
    x, y = algebra.flatten(ops.BITAND, atom.args[:-1]), atom.args[-1]

    def is_negative(term: Term) -> bool:
        return nonnegative(algebra.scale(term, -1, -1))

    if upper:
        return [algebra.subtract(a, atom) for a, b in ((x, y), (y, x)) if nonnegative(a) or is_negative(b)]
    return [algebra.combine([(atom, 1), (x, -1), (y, -1)], -1)] if is_negative(x) or is_negative(y) else []
