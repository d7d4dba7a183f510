"""Sets of integers, each an interval met with a congruence, and what each operator does to them.

Division is total here: by zero, a quotient is 0 and a remainder is the dividend.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import gcd, inf

from quotient.core.tuning import HUGE_BOUND
from quotient.ir import ops
from quotient.ir.ops import Op

# (low, high, modulus, remainder). The bounds are integers or infinite; modulus 0 means exactly `remainder`.
Value = tuple[float, float, int, int]

ANYTHING: Value = (-inf, inf, 1, 0)
NATURAL: Value = (0, inf, 1, 0)
EMPTY: Value = (1, 0, 1, 0)


def exactly(number: int) -> Value:
    return (number, number, 0, number)


def between(low: float, high: float, modulus: int = 1, remainder: int = 0) -> Value:
    """Return the interval and the congruence, each tightened by the other."""
    if modulus == 0:
        return exactly(remainder) if low <= remainder <= high else EMPTY
    if modulus > 1:
        remainder %= modulus
        if low != -inf:
            low += (remainder - low) % modulus
        if high != inf:
            high -= (high - remainder) % modulus
    else:
        remainder = 0
    if low >= high:
        return exactly(int(low)) if low == high else EMPTY
    return (low, high, modulus, remainder)


def meet(a: Value, b: Value) -> Value:
    low, high = max(a[0], b[0]), min(a[1], b[1])
    (_, _, m, r), (_, _, n, s) = a, b
    if n == 1:
        return between(low, high, m, r)
    common = gcd(m, n)
    if (r - s) % common if common else r != s:
        return EMPTY
    if m == 0 or n == 0:
        return between(low, high, 0, s if m else r)
    steps = (s - r) // common * pow(m // common, -1, n // common)
    return between(low, high, m // common * n, r + m * steps)


def join(a: Value, b: Value) -> Value:
    if a is EMPTY or b is EMPTY:
        return b if a is EMPTY else a
    return between(min(a[0], b[0]), max(a[1], b[1]), gcd(a[2], b[2], a[3] - b[3]), a[3])


def contains(value: Value, number: int) -> bool:
    low, high, modulus, remainder = value
    return low <= number <= high and (modulus <= 1 or number % modulus == remainder)


def without(value: Value, number: int) -> Value:
    low, high, modulus, remainder = value
    return between(low + (low == number), high - (high == number), modulus, remainder)


def linear(parts: Iterable[tuple[Value, int]], const: int = 0) -> Value:
    """Return the sum of values, each times a non-zero integer."""
    low: float = const
    high: float = const
    modulus, remainder = 0, const
    for (a, b, m, r), scale in parts:
        if scale < 0:
            a, b = b, a
        try:
            low, high = low + a * scale, high + b * scale
        except OverflowError:  # an infinite bound met an integer past the range of floats
            low = -inf if low == -inf or abs(a) == inf else low + a * scale
            high = inf if high == inf or abs(b) == inf else high + b * scale
        if modulus != 1:
            modulus = gcd(modulus, m * scale)
            remainder += r * scale
    return (low, high, 1, 0) if modulus == 1 and low < high else between(low, high, modulus, remainder)


def negative(a: Value) -> Value:
    return linear([(a, -1)])


def _times(x: float, y: float) -> float:
    """Return `x * y`, where one may be infinite and the other past the range of floats."""
    if not (x and y):
        return 0
    return (inf if (x > 0) == (y > 0) else -inf) if inf in (abs(x), abs(y)) else x * y


def product(a: Value, b: Value) -> Value:
    try:
        corners = [x * y if x and y else 0 for x in a[:2] for y in b[:2]]
    except OverflowError:
        corners = [_times(x, y) for x in a[:2] for y in b[:2]]
    low, high = min(corners), max(corners)
    modulus = gcd(a[2] * b[2], a[2] * b[3], a[3] * b[2])
    if modulus > HUGE_BOUND or abs(a[3] * b[3]) > HUGE_BOUND:
        modulus = 1
    low = -inf if low < -HUGE_BOUND else min(low, HUGE_BOUND)
    high = inf if high > HUGE_BOUND else max(high, -HUGE_BOUND)
    return between(low, high, modulus, a[3] * b[3])


def square(a: Value) -> Value:
    size = absolute(a)
    return meet(product(size, size), product(a, a))


def absolute(a: Value) -> Value:
    return join(meet(a, NATURAL), _unless_empty(negative, meet(a, (-inf, -1, 1, 0))))


def minimum(a: Value, b: Value) -> Value:
    if a[1] <= b[0] or b[1] <= a[0]:
        return a if a[1] <= b[0] else b
    return between(min(a[0], b[0]), min(a[1], b[1]), gcd(a[2], b[2], a[3] - b[3]), a[3])


def maximum(a: Value, b: Value) -> Value:
    if a[0] >= b[1] or b[0] >= a[1]:
        return a if a[0] >= b[1] else b
    return between(max(a[0], b[0]), max(a[1], b[1]), gcd(a[2], b[2], a[3] - b[3]), a[3])


def _unless_empty(function: Callable[[Value], Value], value: Value) -> Value:
    return EMPTY if value is EMPTY else function(value)


def _floor(x: float, y: float) -> float:
    """Return `x // y` for a positive y, where either may be infinite."""
    if x == inf or x == -inf:
        return x
    return (0 if x >= 0 else -1) if y == inf else x // y


def _quotient_by_positive(a: Value, b: Value) -> Value:
    if a == ANYTHING:
        return a
    low = _floor(a[0], b[1] if a[0] >= 0 else b[0])
    high = _floor(a[1], b[0] if a[1] >= 0 else b[1])
    if b[2] == 0 and a[2] % b[3] == 0:
        return between(low, high, a[2] // b[3], a[3] // b[3])
    return between(low, high)


def _remainder_by_positive(a: Value, b: Value) -> Value:
    if a[0] >= 0 and a[1] < b[0]:
        return a
    if b[2] == 0 and a[0] != -inf and a[1] != inf and a[0] // b[3] == a[1] // b[3]:
        return linear([(a, 1)], -int(a[0] // b[3]) * b[3])
    return between(0, min(a[1], b[1] - 1) if a[0] >= 0 else b[1] - 1, gcd(a[2], b[2], b[3]), a[3])


Transfer = Callable[[Value, Value], Value]


def _by_divisor_sign(by_positive: Transfer, by_negative: Transfer, by_zero: Callable[[Value], Value]) -> Transfer:
    """Return a transfer function that splits on the divisor's sign. `by_negative` is given its magnitude."""

    def transfer(a: Value, b: Value) -> Value:
        if b[0] > 0:
            return by_positive(a, b)
        above = _unless_empty(lambda part: by_positive(a, part), meet(b, (1, inf, 1, 0)))
        below = _unless_empty(lambda part: by_negative(a, negative(part)), meet(b, (-inf, -1, 1, 0)))
        return join(join(above, below), by_zero(a) if contains(b, 0) else EMPTY)

    return transfer


def _toward_zero(floored: Transfer) -> Transfer:
    def transfer(a: Value, b: Value) -> Value:
        above = _unless_empty(lambda part: floored(part, b), meet(a, NATURAL))
        below = _unless_empty(lambda part: negative(floored(negative(part), b)), meet(a, (-inf, -1, 1, 0)))
        return join(above, below)

    return transfer


def _quotient(by_positive: Transfer, by_negative: Transfer) -> Transfer:
    return _by_divisor_sign(by_positive, by_negative, lambda _: exactly(0))


def _remainder(by_positive: Transfer, by_negative: Transfer) -> Transfer:
    return _by_divisor_sign(by_positive, by_negative, lambda a: a)


_floordiv = _quotient(_quotient_by_positive, lambda a, b: _quotient_by_positive(negative(a), b))
_eucdiv = _quotient(_quotient_by_positive, lambda a, b: negative(_quotient_by_positive(a, b)))
_eucmod = _remainder(_remainder_by_positive, _remainder_by_positive)

BINARY: dict[Op, Transfer] = {
    ops.MIN: minimum,
    ops.MAX: maximum,
    ops.FLOORDIV: _floordiv,
    ops.FLOORMOD: _remainder(_remainder_by_positive, lambda a, b: negative(_remainder_by_positive(negative(a), b))),
    ops.EUCDIV: _eucdiv,
    ops.EUCMOD: _eucmod,
    ops.TRUNCDIV: _toward_zero(_eucdiv),
    ops.TRUNCMOD: _toward_zero(_eucmod),
    ops.CEILDIV: lambda a, b: negative(_floordiv(negative(a), b)),
}
