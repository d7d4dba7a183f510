"""TVM's integer types, and which values are known to fit them.

TVM compiles signed arithmetic on the promise that it does not overflow, so wrapping is not undone as it is under
`width=`: every node that is written must fit its type. A value fits if the facts bound it, or if it follows from the
input's own subterms fitting. That is known only for the input's widest type: in `int64(a) * int64(b) + int64(c + d)`,
the product fits 64 bits, and says nothing of 32.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import tvm

from quotient.adapters.conversion import Reading, eager_parts
from quotient.adapters.definitions import Proves
from quotient.core import Core, Fitting
from quotient.ir import ops
from quotient.ir.expr import IMPURE, Expr, postorder
from quotient.query.model import Query
from quotient.query.options import resolve

BITS = {"int32": 32, "int64": 64}  # the types of indices; the others are often meant to wrap
RANGES = {f"int{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64)}
RANGES |= {f"uint{bits}": (0, (1 << bits) - 1) for bits in (8, 16, 32, 64)}
IF_THEN_ELSE = tvm.ir.Op.get("prim.if_then_else")


def dtype_of(node: Any) -> str:
    """Return the name of a node's type, which is empty for what is not a number, such as a buffer."""
    return str(node.ty.dtype) if isinstance(node.ty, tvm.ir.PrimType) else ""


def bits_of(dtype: str) -> int:
    low, high = RANGES[dtype]
    return (high - low).bit_length()


def signed_bits(dtype: str) -> int:
    """Return the least width of signed integers that hold every value of a type."""
    return RANGES[dtype][1].bit_length() + 1


def holds(dtype: str, *values: int) -> bool:
    low, high = RANGES[dtype]
    return all(low <= value <= high for value in values)


def within(value: Expr, dtype: str) -> list[Expr]:
    """Return the claims that a value fits a type."""
    low, high = RANGES[dtype]
    return [value >= low, value <= high]


class Unchecked:
    """Takes any value to fit a type of indices that has at least `width` bits."""

    def __init__(self, width: int) -> None:
        self.width = width

    def fits(self, value: Expr, dtype: str, conditions: tuple[Expr, ...]) -> bool:
        return BITS.get(dtype, 0) >= min(self.width, 64)

    def is_defined(self, node: Expr, dtype: str, conditions: tuple[Expr, ...]) -> bool:
        return True

    def needs_condition(self, term: Expr) -> bool:
        return False

    def computed(self, value: Expr) -> Sequence[Any]:
        return ()


class Checked(Unchecked):
    """Proves what fits, where `source` does not overflow. All its subterms fit signed integers of `width` bits."""

    def __init__(self, source: Reading, width: int, facts: Sequence[Expr], proves: Proves) -> None:
        super().__init__(width)
        self._source = source
        self._facts = facts
        self._proves = proves
        self._subterms = set(postorder(source.expr))
        self._is_eager = not any(
            isinstance(part.node, tvm.ir.Call) and part.expr.op is ops.SELECT for part in eager_parts(source)
        )
        self._computed: dict[Expr, list[Any]] = {}
        seen, stack = {source}, [source]
        while stack:
            part = stack.pop()
            self._computed.setdefault(part.expr, []).append(part.node)
            is_cast = len(part.eager) == 1
            parts = [p for p in part.eager[: 1 if part.expr.op.lazy or is_cast else None] if p not in seen]
            seen.update(parts)
            stack += dict.fromkeys(parts)

    @cached_property
    def _fitting(self) -> Fitting:
        return Core(Query(self._source.expr, tuple(self._facts), False), resolve({})).fitting(self.width)

    def computed(self, value: Expr) -> Sequence[Any]:
        """Return the input's nodes that have a value, and whose overflow would always spoil the input."""
        return self._computed.get(value, ())

    def fits(self, value: Expr, dtype: str, conditions: tuple[Expr, ...]) -> bool:
        """Tell whether a value fits a type wherever the conditions hold."""
        if any(holds(dtype, *RANGES[dtype_of(node)]) for node in self.computed(value)):
            return True
        is_wide = holds(dtype, -(1 << self.width - 1), (1 << self.width - 1) - 1)
        if value.flags & IMPURE:
            return is_wide and value in self._subterms
        return (is_wide and self._fitting.fits(value, conditions)) or all(map(self._proves, within(value, dtype)))

    def is_defined(self, node: Expr, dtype: str, conditions: tuple[Expr, ...]) -> bool:
        """Tell whether a shift's count is below the type's bits, and a remainder's quotient fits."""
        if node.op in (ops.SHL, ops.SHR):
            count = node.args[1]
            return self._proves(count < bits_of(dtype)) or (
                self.width <= bits_of(dtype)
                and any(old.op in (ops.SHL, ops.SHR) and old.args[1] is count for old in self._computed)
            )
        if node.op in (ops.FLOORMOD, ops.TRUNCMOD):
            a, b = node.args
            if b.op is ops.CONST:
                return bool(b.value != -1)
            is_old = node in self._subterms and self.width <= bits_of(dtype)
            return (
                is_old
                or self._proves(b >= 0)
                or self._proves(a > RANGES[dtype][0])
                or self.fits(a // b, dtype, conditions)
            )
        return True

    def needs_condition(self, term: Expr) -> bool:
        """Tell whether a term may overflow if it is evaluated outside its branch, where the input would not."""
        values = (node for node in postorder(term) if node.args and node.sort == ops.INT and not node.flags & IMPURE)
        return not all(self._fitting.fits(value, None if self._is_eager else ()) for value in values)
