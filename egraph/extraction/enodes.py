"""A run's terms as they are shown, and the e-graph of a run that never saturated."""

from __future__ import annotations

from quotient.core import Core
from quotient.ir import ops
from quotient.ir.expr import Expr, make
from quotient.saturation.graph import Graph


def graph_of_equals(first: Expr, second: Expr) -> Graph:
    """Return the e-graph that knows only that two terms are equal."""
    graph = Graph()
    low, high = sorted((graph.add(first), graph.add(second)))
    graph.classes[high] = low
    return graph


def as_written(terms: list[Expr], core: Core) -> tuple[Expr, ...]:
    """Return the terms in the user's own objects and names, in one pass over them all."""
    return core.restore(make(ops.TUPLE, tuple(terms), None, ops.TUPLE_SORT)).args
