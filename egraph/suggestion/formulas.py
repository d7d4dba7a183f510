"""Small formulas that have a given value in the example, from which a right side's literals may be computed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import HAS_BITS, Expr, apply, const, postorder
from quotient.ir.paths import is_number
from quotient.ir.scope import free_variables
from quotient.suggestion.drafts import tidied
from quotient.suggestion.points import Points

_Valued: TypeAlias = tuple[Expr, int]

_MAX_FORMULAS = 60  # for one value
_MAX_SHIFT = 64
_ARITHMETIC = (ops.MUL, ops.ADD, ops.SUB, ops.FLOORDIV, ops.FLOORMOD)
_BITWISE = (ops.BITAND, ops.BITOR, ops.BITXOR)


class Formulas:
    """The formulas of up to three leaves, given the value of each leaf. A left side lends them its own divisions."""

    def __init__(self, values: Mapping[Expr, int], points: Points, lhs: Expr) -> None:
        self._points = points
        has_bits = bool(lhs.flags & HAS_BITS)
        own = [node.op for node in postorder(lhs) if node.op.divides] + [ops.CEILDIV] * (lhs.sort == ops.BOOL)
        self._operators = list(dict.fromkeys([*_ARITHMETIC, *own, *_BITWISE * has_bits]))
        leaves = list(values.items())
        single = [*leaves, *[(-leaf, -value) for leaf, value in leaves]]
        powers = [(1 << leaf, 1 << value) for leaf, value in leaves if has_bits and 0 <= value < _MAX_SHIFT]
        single += [*powers, *[(-power, -value) for power, value in powers]]
        self._small = [*leaves, (const(1), 1), (const(2), 2)]
        self._pairs = [
            *single,
            *self._combined(single, self._small),
            *[(1 - leaf, 1 - value) for leaf, value in leaves],
        ]

    def of(self, value: int) -> list[Expr]:
        """Return the smallest formulas that have a value and differ at the points. The literal itself is the first."""
        found = [formula for formula, own in self._pairs if own == value]
        for left, right in (self._pairs, self._small), (self._small, self._pairs):
            found += [formula for formula, _ in self._combined(left, right, value)]
        distinct: dict[tuple[int, ...], Expr] = {}
        for formula in [const(value), *sorted(found, key=size)]:
            distinct.setdefault(tuple(self._points.values(formula)), formula)
            if len(distinct) == _MAX_FORMULAS:
                break
        return list(distinct.values())

    def _combined(
        self, lefts: Sequence[_Valued], rights: Sequence[_Valued], wanted: int | None = None
    ) -> Iterator[_Valued]:
        for op, (left, a), (right, b) in product(self._operators, lefts, rights):
            if op.accepts(b) and wanted in (None, value := op.folded(a, b)):
                formula, is_odd = apply(op, left, right), left is right or (op.restricts and is_number(left))
                if not is_odd and free_variables(formula) and tidied(formula) is formula:
                    yield formula, value


def size(term: Expr) -> int:
    """Return the number of nodes in a term's tree."""
    return 1 + sum(map(size, term.args))
