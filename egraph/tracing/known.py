"""What is known of a term, in words."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from quotient.facts.values import Value
from quotient.ir.expr import Expr, const


def told_value(term: Expr, value: Value) -> Iterator[str]:
    """Its bounds and its congruence, as claims that can be pasted."""
    low, high, modulus, remainder = value
    if low == high:
        yield f"{term!r} == {const(int(low))}"
    elif low != -inf and high != inf:
        yield f"{const(int(low))} <= {term!r} <= {const(int(high))}"
    elif low != -inf or high != inf:
        yield repr(term >= int(low) if high == inf else term <= int(high))
    if modulus > 1:
        yield f"{term % modulus!r} == {const(remainder)}"
