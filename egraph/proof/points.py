"""Evaluating two expressions at sample points that meet a query's assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from quotient.core.facts.prover import Facts
from quotient.core.facts.samples import Samples
from quotient.core.rewriting.lowering import Lowering
from quotient.ir import ops
from quotient.ir.errors import EvaluationError, LimitError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import IMPURE, Expr, const, postorder
from quotient.ir.paths import identities
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_point

_SERIES = 4  # of points in each context; all but the first stay near the edges and near 0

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

    def __init__(self, lowering: Lowering, assumptions: Sequence[Expr]) -> None:
        self._lowering = lowering
        self._assumptions = assumptions
        self._samples: dict[Facts, list[Samples]] = {}

    @cached_property
    def _leaves(self) -> list[Expr]:
        return _leaves(self._lowering.input, *self._assumptions)

    def difference(self, first: Expr, second: Expr, facts: Facts | None = None) -> Difference | None:
        """The smallest point found where they differ, with division total. `facts` are those of a branch."""
        lowering = self._lowering
        if first.sort not in (ops.INT, ops.BOOL) or (first.flags | second.flags) & IMPURE:
            return None
        facts = facts or lowering.facts
        own = _leaves(first, second)
        for point in self._points(facts, list(dict.fromkeys([*own, *self._leaves]))):
            try:
                values = [evaluate(expr, point, total=True) for expr in (first, second)]
            except (EvaluationError, LimitError):  # an operator without a definition
                continue
            if values[0] != values[1] and self._meets(point, facts, own):
                return Difference(self._named(point, own), *values)
        return None

    def _points(self, facts: Facts, leaves: list[Expr]) -> list[Point]:
        if facts not in self._samples:
            self._samples[facts] = [Samples(facts, series=series) for series in range(_SERIES)]
        terms = [self._lowering.algebra.leaf(leaf) for leaf in leaves]
        rows = [row for samples in self._samples[facts] for row in zip(*map(samples.of, terms), strict=True)]
        ordered = sorted(dict.fromkeys(rows), key=lambda row: (sum(map(abs, row)), sum(value < 0 for value in row)))
        return [dict(zip(leaves, row, strict=True)) for row in ordered] if leaves else [{}]

    def _meets(self, point: Point, facts: Facts, own: list[Expr]) -> bool:
        for claim in [*self._assumptions, *map(self._lowering.spell, facts.claims)]:
            try:
                if not evaluate(claim, point, total=True):
                    return False
            except (EvaluationError, LimitError):
                if not set(own).isdisjoint(_leaves(claim)):  # it may be what rules this point out
                    return False
        return True

    def _named(self, point: Point, leaves: list[Expr]) -> dict[str, int]:
        """The nth of several `?`s of the input is called `?n`."""
        order = identities(self._lowering.input)
        names = {}
        for leaf in leaves:
            numbered = leaf.op is ops.ANY and len(order) > 1 and leaf.value in order
            names[f"?{order.index(leaf.value) + 1}" if numbered else str(self._lowering.restore(leaf))] = point[leaf]
        return names


def _leaves(*roots: Expr) -> list[Expr]:
    unknowns = [node for node in postorder(*roots) if node.op is ops.ANY]
    return [leaf for leaf in [*free_variables(*roots), *unknowns] if leaf.sort in (ops.INT, ops.BOOL)]
