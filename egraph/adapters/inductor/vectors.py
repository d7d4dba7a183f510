"""Keeping a split from spoiling vectorisation.

Splitting a pixel shuffle leaves an innermost loop of 2, which Inductor would run on 2 lanes of a vector. If the body
only moves data and adds a little, plain scalar code is fastest there. A costly body is vectorised along the long loop
next to it, and gathers or scatters the accesses that were contiguous before. Where those are many, the innermost loop
is kept long instead, and pays for that with divisions by literals.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import sympy
from torch._inductor import config
from torch._inductor.codegen.cpp import CppKernelProxy, TilingSelect
from torch._inductor.cpu_vec_isa import invalid_vec_isa
from torch._inductor.loop_body import MemoryUsageType

SHORTEST_VECTOR = 8  # elements, for a costly body
MAX_STRIDED = 3  # accesses of a costly body that a split may turn from contiguous to strided
_SHORTEST_COPY = 4  # elements, from which a cheap body gains by a vector
_MAX_CHEAP_OPS = 10  # at which scalar code is as fast as a vector that gathers one operand
_ACCESSES = (MemoryUsageType.LOAD, MemoryUsageType.STORE)
_FREE = frozenset({"load", "store", "constant", "index_expr", "check_bounds"})
_CHEAP = frozenset({"add", "sub", "mul", "neg", "abs", "square", "to_dtype"})
_BRANCHES = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "and_", "or_", "logical_and", "logical_not", "where"})


class SplitKernel(CppKernelProxy):
    """Prints a kernel whose loops were split. It goes by what the body costs, where Inductor counts its operations."""

    def codegen_nodes(self, nodes: list[Any]) -> None:
        self._nodes = nodes
        self._is_cheap = is_cheap(nodes)  # before Inductor adds its conversions
        if self._is_cheap and not _suits_vectors(nodes):
            self.picked_vec_isa = invalid_vec_isa
        super().codegen_nodes(nodes)

    def codegen_functions(self, functions: Any, extents: Any) -> None:
        stock = CppKernelProxy.codegen_functions
        if self._is_cheap:
            stock(self, functions, extents)
            return
        # Inductor's method names its class of heuristics, so a copy gets ours, and no other compilation sees that.
        ours = FunctionType(stock.__code__, {**stock.__globals__, "TilingSelect": partial(_LongLoops, self._nodes)})
        with config.patch({"cpp.enable_tiling_heuristics": False}):
            ours(self, functions, extents)


class _LongLoops(TilingSelect):
    """Inductor's choice of the loops to vectorise, unless the lanes would lie along one that is too short."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        self._loops = max((node._body.var_ranges for node in nodes), key=len)
        self._accesses = _indices(nodes)

    def _select_tiling_indices(self, functions: Any, extents: Any, lanes: int) -> list[int]:
        chosen: list[int] = super()._select_tiling_indices(functions, extents, lanes)
        contiguous = {
            depth: sum(_stride(index, counter) == 1 for index in self._accesses)
            for depth, (counter, extent) in enumerate(self._loops.items())
            if _reaches(extent, SHORTEST_VECTOR)
        }
        if not contiguous or chosen[-1] in contiguous:
            return chosen
        return [max(contiguous, key=lambda depth: (contiguous[depth], depth))]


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


def accesses_of(node: Any) -> list[str]:
    """Return the name of the index of each distinct load and store of a scheduler node."""
    entries = (entry for kind in _ACCESSES for entry in node._body.memory_usage[kind])
    return [entry.index_name for entry in dict.fromkeys(entries)]


def _indices(nodes: Sequence[Any]) -> list[Any]:
    return [node._body.indexing_exprs[name] for node in nodes for name in accesses_of(node)]


def _suits_vectors(nodes: Sequence[Any]) -> bool:
    """Tell whether cheap bodies can load and store whole vectors, along the innermost loop or by transposing tiles."""
    loops = list(nodes[0]._body.var_ranges.items())
    if not loops:
        return True
    innermost, length = loops.pop()
    strided = [index for index in _indices(nodes) if _stride(index, innermost) not in (0, 1)]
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
