"""Evaluating two expressions at sample points that meet a query's assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from quotient.core import Context, Core
from quotient.ir import ops
from quotient.ir.errors import EvaluationError, LimitError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import IMPURE, Expr, const, postorder
from quotient.ir.paths import identities
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_point

Point = dict[Expr, int]


class Difference(NamedTuple):
    """A point at which two expressions have different values."""

    point: dict[str, int]
    first: int
    second: int

    def __str__(self) -> str:
        point = told_point(self.point)
        return (
            f"{f'at {point}, ' if point else ''}the first is {const(self.first)} and the second is {const(self.second)}"
        )


class Points:
    """The engine's samples only propose points. Whether one meets the assumptions is found by evaluation."""

    def __init__(self, core: Core, assumptions: Sequence[Expr]) -> None:
        self._core = core
        self._assumptions = assumptions

    @cached_property
    def _leaves(self) -> list[Expr]:
        return _leaves(self._core.input, *self._assumptions)

    def difference(self, first: Expr, second: Expr, branch: Context | None = None) -> Difference | None:
        """Return the smallest point found, within a branch if one is given, where they differ with division total."""
        if first.sort not in (ops.INT, ops.BOOL) or (first.flags | second.flags) & IMPURE:
            return None
        context = branch or self._core.context
        own = _leaves(first, second)
        for point in self._points(context, list(dict.fromkeys([*own, *self._leaves]))):
            try:
                values = [evaluate(expr, point, total=True) for expr in (first, second)]
            except (EvaluationError, LimitError):  # an operator without a definition
                continue
            if values[0] != values[1] and self._meets(point, context, own):
                return Difference(self._named(point, own), *values)
        return None

    def _points(self, context: Context, leaves: list[Expr]) -> list[Point]:
        rows = context.points(leaves)
        ordered = sorted(dict.fromkeys(rows), key=lambda row: (sum(map(abs, row)), sum(value < 0 for value in row)))
        return [dict(zip(leaves, row, strict=True)) for row in ordered] if leaves else [{}]

    def _meets(self, point: Point, context: Context, own: list[Expr]) -> bool:
        for claim in [*self._assumptions, *context.claims]:
            try:
                if not evaluate(claim, point, total=True):
                    return False
            except (EvaluationError, LimitError):
                if not set(own).isdisjoint(_leaves(claim)):  # it may be what rules this point out
                    return False
        return True

    def _named(self, point: Point, leaves: list[Expr]) -> dict[str, int]:
        """Return a point by the names of its leaves. The nth of several `?`s of the input is called `?n`."""
        order = identities(self._core.input)
        names = {}
        for leaf in leaves:
            numbered = leaf.op is ops.ANY and len(order) > 1 and leaf.value in order
            names[f"?{order.index(leaf.value) + 1}" if numbered else str(self._core.restore(leaf))] = point[leaf]
        return names


def _leaves(*roots: Expr) -> list[Expr]:
    unknowns = [node for node in postorder(*roots) if node.op is ops.ANY]
    return [leaf for leaf in [*free_variables(*roots), *unknowns] if leaf.sort in (ops.INT, ops.BOOL)]
