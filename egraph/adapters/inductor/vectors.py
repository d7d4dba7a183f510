"""Keeping a split from spoiling vectorisation.

Splitting a pixel shuffle leaves an innermost loop of 2, which Inductor would run on 2 lanes of a vector. If the body
only moves data and adds a little, plain scalar code is fastest there. If it is costly, the innermost loop is kept long
enough for a vector, and pays for that with divisions by literals.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import sympy

SHORTEST_VECTOR = 8  # elements, for a costly body
_SHORTEST_COPY = 4  # elements, from which a cheap body gains by a vector
_MAX_CHEAP_OPS = 10  # at which scalar code is as fast as a vector that gathers one operand
_FREE = frozenset({"load", "store", "constant", "index_expr", "check_bounds"})
_CHEAP = frozenset({"add", "sub", "mul", "neg", "abs", "square", "to_dtype"})
_BRANCHES = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "and_", "or_", "logical_and", "logical_not", "where"})


def is_cheap(nodes: Sequence[Any]) -> bool:
    """Tell whether some bodies have only a few simple operations, and no branch on data to mispredict."""
    operations = [name for node in nodes for name in _operations(node._body)]
    return len(operations) <= _MAX_CHEAP_OPS and _CHEAP.issuperset(operations)


def _operations(body: Any) -> Iterator[str]:
    data: set[Any] = set()  # the nodes that depend on a load
    for node in body.get_nodes():
        if node.target == "load" or node.target in body.subblocks or not data.isdisjoint(node.all_input_nodes):
            data.add(node)
        if node.op == "call_method" and node.target not in _FREE:
            tested = node.args[1:2] if node.target == "where" else node.all_input_nodes
            if node.target not in _BRANCHES or not data.isdisjoint(tested):
                yield node.target


def suits_vectors(nodes: Sequence[Any]) -> bool:
    """Tell whether cheap bodies can load and store whole vectors, along the innermost loop or by transposing tiles."""
    bodies = [node._body for node in nodes]
    accesses = [index for body in bodies for index in (*body.get_read_exprs(), *body.get_write_exprs())]
    loops = list(bodies[0].var_ranges.items())
    if not loops:
        return True
    innermost, length = loops.pop()
    strided = [index for index in accesses if _stride(index, innermost) not in (0, 1)]
    if not strided:
        return _reaches(length, _SHORTEST_COPY)
    rows = [name for name, extent in loops if _reaches(extent, SHORTEST_VECTOR)]
    is_tiled = any(all(_stride(index, name) == 1 for index in strided) for name in rows)
    return is_tiled and _reaches(length, SHORTEST_VECTOR)


def _stride(index: Any, counter: Any) -> Any:
    """Return how far an expanded index moves at each step of a loop, or None if that varies."""
    stride = sympy.Add(*(term / counter for term in sympy.Add.make_args(index) if term.has(counter)))
    return None if stride.has(counter) else stride


def _reaches(extent: Any, length: int) -> bool:
    return not extent.is_Integer or bool(extent >= length)
