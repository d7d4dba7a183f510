"""The answers to questions about shapes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, overload

from quotient.ir import ops
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.expr import Expr, operand

Dimension: TypeAlias = int | Expr
ShapeLike: TypeAlias = str | Iterable[int | Expr | str]


class ShapeError(QuotientError, ValueError):
    """Shapes that are proved not to fit. `axis` is None where no one axis is at fault."""

    def __init__(self, reason: str, axis: int | None = None) -> None:
        super().__init__(reason if axis is None else f"axis {axis}: {reason}")
        self.axis = axis


@dataclass(frozen=True, kw_only=True, eq=False)
class _Checked:
    proved: bool = True  # the shapes fit wherever the assumptions hold, with nothing left to check
    conditions: list[Expr] = field(default_factory=list)  # to check at run time, in this order
    condition_axes: list[int | None] = field(default_factory=list)  # the axis that each is about, if just one


@dataclass(frozen=True, kw_only=True, eq=False)
class Compatibility(_Checked):
    """False only if a mismatch is proved. Then `reason` says why, and `axis` where, unless the ranks differ."""

    reason: str | None = None
    axis: int | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    def __str__(self) -> str:
        if self.reason is not None:
            return f"incompatible: {self.reason}"
        return f"compatible if {'; '.join(map(repr, self.conditions))}" if self.conditions else "compatible"

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True, eq=False)
class Shape(_Checked, Sequence[Dimension]):
    """A sequence of dimensions, in which a literal is an `int`. It equals a list or a tuple of the same.

    An unranked or scalar type has no `dims`, and prints as it was written.
    """

    dims: tuple[Dimension, ...] | None
    _text: str = ""

    def _ranked(self) -> tuple[Dimension, ...]:
        if self.dims is None:
            raise UsageError(f"`{self}` has no list of dimensions")
        return self.dims

    @overload
    def __getitem__(self, axis: int) -> Dimension: ...
    @overload
    def __getitem__(self, axis: slice) -> list[Dimension]: ...
    def __getitem__(self, axis: int | slice) -> Dimension | list[Dimension]:
        return list(self._ranked()[axis]) if isinstance(axis, slice) else self._ranked()[axis]

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self._ranked())

    def __len__(self) -> int:
        return len(self._ranked())

    def __bool__(self) -> bool:
        return True  # like a `Compatibility`, at rank 0 too

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Shape):
            return (self.dims, self._text) == (other.dims, other._text)
        if isinstance(other, list | tuple):
            return self.dims == tuple(as_dimension(dim) if isinstance(dim, Expr) else dim for dim in other)
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self.dims)

    def __repr__(self) -> str:
        if self.dims is None:
            return self._text
        # Python's own `str` refuses an integer of many digits.
        return f"[{', '.join(str(operand(dim)) for dim in self.dims)}]"


def as_dimension(expr: Expr) -> Dimension:
    return int(expr.value) if expr.op is ops.CONST else expr
