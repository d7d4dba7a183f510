"""The form of an index that TVM and LLVM vectorise well, and rightly."""

from __future__ import annotations

from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.tvm_converter import SORTS
from quotient.adapters.tvm_nodes import READS, effect, mentions
from quotient.adapters.tvm_scope import Scope
from quotient.adapters.tvm_types import BITS, dtype_of

_INTERLEAVED = 8  # the most iterations of an inner loop whose accesses LLVM interleaves to vectorise the loop around it


def final_index(old: Any, new: Any, scope: Scope) -> Any:
    """Return the new index, unless a vectorised access would have a constant stride only with the old one."""
    new = tvm_ffi.structural_map(new, (tirx.FloorMod, lambda node: _rotation(node, scope)))
    if scope.vectorised is None or new.same_as(old) or _is_ramp(new, scope) or not _is_ramp(old, scope):
        return new
    return old


def _rotation(node: Any, scope: Scope) -> Any:
    """Return a remainder by a power of two that wraps at most once, such as `(x + 15) % 16`, as a `Select`.

    LLVM 22 vectorises some loops around a short inner one as if that mask never wrapped, and splitting makes such
    nests. Elsewhere the mask stays, since it is faster.
    """
    value, size = node.a, node.b
    is_mask = isinstance(size, tirx.IntImm) and size.value > 2 and int(size.value).bit_count() == 1
    if not (is_mask and isinstance(value, tirx.Add | tirx.Sub) and dtype_of(node) in BITS and effect(value) < READS):
        return node
    loop = scope.innermost
    is_short = loop is not None and isinstance(loop.extent, tirx.IntImm) and loop.extent.value <= _INTERLEAVED
    if not is_short or mentions(value, loop.loop_var):
        return node
    wraps_once = scope.simplify(tirx.And(value >= 0, value - size < size))
    if not (isinstance(wraps_once, tirx.IntImm) and wraps_once.value):
        return node
    return tirx.Select(value < size, value, value - size)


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
