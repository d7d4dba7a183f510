"""What is known of a term, and its value at a point, as text that can be pasted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import inf

from quotient.core import Value
from quotient.ir import ops
from quotient.ir.expr import Expr, const, literal


def told_value(term: Expr, value: Value) -> Iterator[str]:
    yield from told_bounds(term, value)
    yield from told_congruence(term, value)


def told_bounds(term: Expr, value: Value) -> Iterator[str]:
    low, high, _, _ = value
    if low == high:
        yield f"{term!r} == {const(int(low))}"
    elif low != -inf and high != inf:
        yield f"{const(int(low))} <= {term!r} <= {const(int(high))}"
    elif low != -inf or high != inf:
        yield repr(term >= int(low) if high == inf else term <= int(high))


def told_congruence(term: Expr, value: Value) -> Iterator[str]:
    _, _, modulus, remainder = value
    if modulus > 1:
        yield f"{term % modulus!r} == {const(remainder)}"


def told_point(point: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {told_literal(value)}" for name, value in point.items())


def told_literal(value: object) -> str:
    """Return a value as the printer writes it. Unlike `str`, that quotes a string and takes numbers of any length."""
    if isinstance(value, tuple):
        return f"({', '.join(map(told_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Fraction | str):
        return str(literal(value, ops.STRING if isinstance(value, str) else ops.RATIONAL))
    return str(const(value) if isinstance(value, int) else value)
