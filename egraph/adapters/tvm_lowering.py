"""Lowering a scheduled function to loops over flat buffers, by TVM's own passes in the order of its own pipeline.

An address is best simplified whole. In `A[i // 8, i % 8]` neither index can be improved, but the address is `i`; and
once the indices are rewritten one by one, TVM may no longer see that. Nor does it size its temporary buffers as well
from rewritten indices. So these passes come first.

`tvm.compile` runs them again. `FlattenBuffer` reads each index as a map of the loops, and in TVM 0.27 it misreads some
that have remainders, which would spoil a function that was right before. It reads none after a loop whose extent
depends on another loop, so `protected` starts the function with such a nest. That is empty, and TVM later removes it.
"""

from __future__ import annotations

from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, tirx

from quotient.adapters.tvm_nodes import find
from quotient.adapters.tvm_scope import in_range
from quotient.adapters.tvm_writer import DIVISIONS

ITERATOR_RANGE = "quotient.iterator_range"  # the key of an attribute whose value is true where its body starts

_REDUCTIONS = ("CanonicalizeLoop", "LowerCrossThreadReduction", "LowerInitBlock")
_BLOCKS = (
    *("PlanAndUpdateBufferAllocationLocation", "ConvertBlocksToOpaque", "LiftThreadBinding"),
    *("ManifestSharedMemoryLocalStage", "CompactBufferAllocation", "LowerAutoCopy", "UnifyThreadBinding"),
    *("LowerMatchBuffer", "StmtSimplify", "InjectPermutedLayout", "AnnotateIrregularLoop", "InjectSoftwarePipeline"),
    *("TransformMmaBufferLayout", "LowerOpaqueBlock"),
)


def can_lower(function: Any) -> bool:
    """Tell whether a function is one for TVM's default pipeline, which knows no tile primitives and no layouts."""
    if not isinstance(function, tirx.PrimFunc) or find(function.body, tirx.TilePrimitiveCall, tirx.ScopeIdDefStmt):
        return False
    if function.attrs.get("s_tir"):
        return True
    layouts = (variable.layout for variable in find(function.body, tvm.ir.Var) if tirx.is_buffer_var(variable))
    return all(layout is None or layout.is_trivial() for layout in layouts)


def lowered(function: Any) -> Any:
    """Return the function without blocks. The ranges of their iterators remain, as `ITERATOR_RANGE` attributes."""
    function = _after(function, _REDUCTIONS)
    function = function.with_body(tvm_ffi.structural_map(function.body, (s_tir.SBlock, _with_ranges)))
    return _after(function, _BLOCKS, tirx.transform.FlattenBuffer())


def without_ranges(node: Any) -> Any:
    """Return a statement without its `ITERATOR_RANGE` attributes."""
    return tvm_ffi.structural_map(node, (tirx.AttrStmt, lambda it: it.body if it.attr_key == ITERATOR_RANGE else it))


def protected(function: Any) -> Any:
    """Return the function such that `FlattenBuffer` leaves the divisions in its indices as they are."""
    accesses = find(function.body, tirx.BufferStore, tvm.ir.TensorLoad)
    if not any(find(access.indices, *DIVISIONS) for access in accesses):
        return function
    outer, inner = tirx.Var("outer", "int32"), tirx.Var("inner", "int32")
    empty = tirx.For(outer, 0, 2, tirx.ForKind.SERIAL, tirx.For(inner, 0, outer, tirx.ForKind.SERIAL, tirx.Evaluate(0)))
    rest = function.body.seq if isinstance(function.body, tirx.SeqStmt) else [function.body]
    return function.with_body(tirx.SeqStmt([empty, *rest]))


def lowers_again(function: Any) -> bool:
    """Tell whether TVM's passes accept a result. They fail on some whose temporary buffers have dynamic sizes."""
    try:
        _after(function, _BLOCKS, tirx.transform.FlattenBuffer())
    except (tvm.error.InternalError, ValueError):
        return False
    return True


def _after(function: Any, names: tuple[str, ...], *more: Any) -> Any:
    module = tvm.IRModule({"main": function})
    for step in (*(getattr(s_tir.transform, name)() for name in names), *more):
        module = step(module)
    return module["main"]


def _with_ranges(block: Any) -> Any:
    if block.annotations.get("auto_copy") or block.annotations.get("tirx.manifest_shared_memory_local_stage"):
        return block  # a later pass needs its body to be a bare copy
    body = block.body
    for axis in block.iter_vars:
        body = tirx.AttrStmt(0, ITERATOR_RANGE, in_range(axis.var, axis.dom.min, axis.dom.extent), body)
    buffers = block.alloc_buffers, block.match_buffers
    return s_tir.SBlock(
        block.iter_vars, block.reads, block.writes, block.name_hint, body, block.init, *buffers, block.annotations
    )
