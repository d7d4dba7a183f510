"""Keeping a split from spoiling vectorisation.

Splitting a pixel shuffle leaves an innermost loop of 2, which Inductor would run on 2 lanes of a vector. If the body
only moves data and adds a little, plain scalar code is fastest there. A costly body is vectorised along the long loop
next to it, and gathers or scatters the accesses that were contiguous before. Where those are many, the innermost loop
is kept long instead, and pays for that with divisions by literals.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

import sympy
from torch._inductor import config
from torch._inductor.codegen.cpp import DTYPE_LOWP_FP, CppKernelProxy, TilingSelect
from torch._inductor.codegen.cpp_utils import LocalBufferContext
from torch._inductor.loop_body import MemoryUsageType
from torch._inductor.sizevars import stride_at_vec_range
from torch._inductor.virtualized import V
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

SHORTEST_VECTOR = 8  # elements, for a costly body
_SHORTEST_COPY = 4  # elements, from which a cheap body gains by a vector
_MAX_CHEAP_OPS = 10  # at which scalar code is as fast as a vector that gathers one operand
_ACCESSES = (MemoryUsageType.LOAD, MemoryUsageType.STORE)
_FREE = frozenset({"load", "store", "constant", "index_expr", "value_expr", "check_bounds"})
_CHEAP = frozenset({"add", "sub", "mul", "neg", "abs", "square", "to_dtype"})
_BRANCHES = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "and_", "or_", "logical_and", "logical_not", "where"})


class SplitKernel(CppKernelProxy):
    """Prints a kernel that had divisions. It goes by what the body costs, where Inductor counts its operations."""

    def codegen_nodes(self, nodes: list[Any]) -> None:
        self._tiling = _Tiling(nodes)  # before Inductor adds its conversions to the bodies
        super().codegen_nodes(nodes)

    def codegen_functions(self, functions: Any, extents: Any) -> None:
        # Inductor's method names its class of heuristics, so a copy gets ours, and no other compilation sees that.
        stock = CppKernelProxy.codegen_functions
        ours = FunctionType(stock.__code__, {**stock.__globals__, "TilingSelect": lambda: self._tiling})
        with config.patch({"cpp.enable_tiling_heuristics": False}):
            ours(self, functions, extents)


class _Tiling(TilingSelect):
    def __init__(self, nodes: Sequence[Any]) -> None:
        self._is_cheap = is_cheap(nodes)
        self._loops = max((node._body.var_ranges for node in nodes), key=len)
        self._plain = min(len(node._body.iter_vars) for node in nodes)  # the loops outside any reduction
        self._accesses = [node._body.indexing_exprs[name] for node in nodes for name in accesses_of(node)]
        self._scatters = [index for node in nodes for index in _scatters(node._body)]

    def _select_tiling_indices(self, functions: Any, extents: Any, lanes: int) -> list[int]:
        """Return the depth of the loop to vectorise, those of two whose tiles are transposed, or none."""
        counters, last = list(self._loops), len(self._loops) - 1
        if not counters or any(_stride(index, counters[last], lanes) != 1 for index in self._scatters):
            return []
        strides = [[_stride(index, counter, lanes) for index in self._accesses] for counter in counters]
        lengths = [extent if extent.is_Integer else lanes for extent in self._loops.values()]
        # A scatter must keep its order, and a local buffer holds one run of the innermost loop.
        has_local_buffer = isinstance(scope := V.local_buffer_context, LocalBufferContext) and scope.local_buffers
        depths = [last] if self._scatters or has_local_buffer else list(range(last, -1, -1))
        long = [depth for depth in depths if lengths[depth] >= SHORTEST_VECTOR]
        for depth in depths:
            is_long = depth in long or (self._is_cheap and lengths[depth] >= _SHORTEST_COPY)
            if is_long and 1 in strides[depth] and all(stride in (0, 1) for stride in strides[depth]):
                return [depth]
        strided = [place for place, stride in enumerate(strides[last]) if stride not in (0, 1)]
        if last in long and 1 in strides[last] and all(strides[last][place] is not None for place in strided):
            # Around a reduction, Inductor stores a partial tile rightly only from the loop next to it.
            for depth in (depth for depth in long[1:] if self._plain > last or depth == self._plain - 1):
                if all(strides[depth][place] == 1 for place in strided):
                    return [depth, last]
        return [] if self._is_cheap else [max(long or depths, key=lambda depth: strides[depth].count(1))]


def _scatters(body: Any) -> Iterator[Any]:
    """Yield the index of each store that accumulates, or whose place depends on data."""
    for entry in body.memory_usage[MemoryUsageType.STORE]:
        index = body.indexing_exprs[entry.index_name]
        if entry.mode is not None or index.has(*body.indirect_vars):
            yield index


def is_cheap(nodes: Sequence[Any]) -> bool:
    """Tell whether some bodies have only a few simple operations, and no branch on data to mispredict."""
    operations = [name for node in nodes for name in _operations(node._body)]
    if operations and _is_half_precision(nodes):
        return False  # scalar code converts half-precision numbers slowly
    return len(operations) <= _MAX_CHEAP_OPS and _CHEAP.issuperset(operations)


def max_strided(nodes: Sequence[Any]) -> int:
    """Return how many accesses of a costly body a split may turn from contiguous to strided, and still gain."""
    return 1 if _is_half_precision(nodes) else 3


def _is_half_precision(nodes: Sequence[Any]) -> bool:
    entries = (entry for node in nodes for kind in _ACCESSES for entry in node._body.memory_usage[kind])
    return any(V.graph.get_dtype(entry.buffer_name) in DTYPE_LOWP_FP for entry in entries)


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


def _stride(index: Any, counter: Any, lanes: int) -> Any:
    """Return how far an expanded index moves from one lane of a vector to the next, or None if that varies."""
    stride = sympy.Add(*(term / counter for term in sympy.Add.make_args(index) if term.has(counter)))
    if any(node.args[0] == counter for node in stride.atoms(FloorDiv, ModularIndexing)):
        stride = stride_at_vec_range(index, counter, lanes)  # which is slow, but sees that `i // 32` stays the same
    return None if stride.has(counter) else stride
