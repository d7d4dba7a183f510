"""The form of an index that TVM and LLVM vectorise well, and rightly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.tvm_converter import SORTS
from quotient.adapters.tvm_nodes import READS, effect, find, is_power_of_two, mentions, unrolled, with_range
from quotient.adapters.tvm_scope import Scope
from quotient.adapters.tvm_types import BITS, dtype_of
from quotient.adapters.tvm_writer import DIVISIONS

_INTERLEAVED = 8  # the most iterations of an inner loop whose accesses LLVM interleaves to vectorise the loop around it
_UNROLLED = 16  # the most iterations of an inner loop that is computed as straight-line code


def final_index(old: Any, new: Any, scope: Scope) -> Any:
    """Return the new index, unless a vectorised access would have a constant stride only with the old one."""
    products = (node for node in find(new, tirx.Mul) if isinstance(node.b, tirx.IntImm))
    strided = [tvm_ffi.StructuralKey(node.a) for node in products if abs(node.b.value) > _INTERLEAVED]
    new = tvm_ffi.structural_map(new, (tirx.FloorMod, lambda node: _rotation(node, scope, strided)))
    if scope.vectorised is None or new.same_as(old) or _is_ramp(new, scope) or not _is_ramp(old, scope):
        return new
    return old


def _rotation(node: Any, scope: Scope, strided: Sequence[Any]) -> Any:
    """Return a remainder that wraps at most once, such as `(x + 13) % 14`, as a `Select` where that is better.

    It is faster than a division in each iteration of a long loop. It is slower than a mask, such as `(x + 15) % 16`.
    But LLVM 22 vectorises some loops around a short inner one as if a mask never wrapped, and splitting makes such
    nests. It does so only for elements that are close together, so a mask among the `strided` factors stays.
    """
    value, size = node.a, node.b
    if not (isinstance(value, tirx.Add | tirx.Sub) and dtype_of(node) in BITS and effect(node) < READS):
        return node
    loop = scope.innermost
    if loop is None:
        return node
    varies = mentions(value, loop.loop_var)
    extent = loop.extent.value if isinstance(loop.extent, tirx.IntImm) else math.inf
    if is_power_of_two(size):
        is_better = (
            size.value > 2 and not varies and extent <= _INTERLEAVED and tvm_ffi.StructuralKey(node) not in strided
        )
    else:
        is_better = varies and extent > _UNROLLED
    if not is_better:
        return node
    wraps_once = scope.simplify(tirx.And(value >= 0, value - size < size))
    if not (isinstance(wraps_once, tirx.IntImm) and wraps_once.value):
        return node
    return tirx.Select(value < size, value, value - size)


def without_gathers(loop: Any) -> Any:
    """Return a vectorised loop that loads each lane by itself, where the lanes are at fixed but uneven distances.

    For `A[i + lane % 2 * 100]` TVM would compute a vector of addresses, and take it apart again. A `Select` on the lane
    between `A[i]`, `A[i + 100]` and so on costs only the loads. The store stays a vector.
    """
    store, lane, analyzer = loop.body, loop.loop_var, tvm.sym.Analyzer()
    is_short = isinstance(loop.extent, tirx.IntImm) and loop.extent.value <= _UNROLLED
    if not (loop.kind == tirx.ForKind.VECTORIZED and is_short and isinstance(store, tirx.BufferStore)):
        return loop
    if find(store, tvm.ir.Call, tirx.Let):  # a call may skip some lanes, or take the address of a load
        return loop

    def by_lane(load: Any) -> Any:
        index = load.indices[-1]
        if len(load.indices) > 1 or effect(index) >= READS or dtype_of(index) not in BITS or load.ty.dtype.lanes > 1:
            return load
        if any(mentions(division.b, lane) for division in find(index, *DIVISIONS)):
            return load
        places = unrolled(index, loop)
        steps = [analyzer.simplify(after - before) for before, after in pairwise(places)]
        if not all(isinstance(step, tirx.IntImm) for step in steps) or len({step.value for step in steps}) < 2:
            return load
        *loads, chosen = (tirx.BufferLoad(load.source, [place]) for place in places)
        for value, own in zip(unrolled(lane, loop), loads, strict=False):
            chosen = tirx.Select(tirx.EQ(lane, value), own, chosen)
        return chosen

    value = tvm_ffi.structural_map(store.value, (tvm.ir.TensorLoad, by_lane))
    return with_range(loop, loop.min, loop.extent, tirx.BufferStore(store.buffer, value, store.indices, store.span))


def _is_ramp(index: Any, scope: Scope) -> bool:
    """Tell whether TVM will vectorise an index as a ramp, or as one value for all lanes."""
    loop, analyzer = scope.vectorised, tvm.sym.Analyzer()
    with analyzer.constraint_scope(tirx.all(tirx.const(True), *scope.facts)):
        body = tirx.For(loop.loop_var, loop.min, loop.extent, loop.kind, tirx.Evaluate(analyzer.simplify(index)))
        body = tirx.transform.VectorizeLoop()(tvm.IRModule({"main": tirx.PrimFunc([], body)}))["main"].body
        if not isinstance(body, tirx.Evaluate):
            return False
        lanes = analyzer.simplify(body.value)
    return isinstance(lanes, tirx.Ramp | tirx.Broadcast) or dtype_of(lanes) in SORTS
