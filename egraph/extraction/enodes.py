"""A run's e-graph, with each e-node once."""

from __future__ import annotations

from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import Expr, make
from quotient.lowering.lowering import Lowering
from quotient.saturation.graph import Graph


class ENode(NamedTuple):
    term: Expr  # one of the terms that it stands for
    owner: int
    children: tuple[int, ...]


def enodes(graph: Graph) -> list[ENode]:
    """In the order in which they were added."""
    found: dict[object, ENode] = {}
    for term, own, children in zip(graph.terms, graph.classes, graph.children, strict=True):
        kids = tuple([graph.classes[child] for child in children])
        found.setdefault((term.op, term.value, term.sort, own, kids), ENode(term, own, kids))
    return list(found.values())


def graph_of_equals(first: Expr, second: Expr) -> Graph:
    """The e-graph that knows only that two terms are equal."""
    graph = Graph()
    low, high = sorted((graph.add(first), graph.add(second)))
    graph.classes[high] = low
    return graph


def as_written(terms: list[Expr], lowering: Lowering) -> tuple[Expr, ...]:
    """The terms in the user's own objects and names, in one pass over them all."""
    return lowering.restore(make(ops.TUPLE, tuple(terms), None, ops.TUPLE_SORT)).args
