"""Looking into TVM's expressions and statements, and rebuilding them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

READS = tirx.CallEffectKind.ReadState.value
WRITES = tirx.CallEffectKind.UpdateState.value


def is_call(node: Any, op: Any) -> bool:
    return isinstance(node, tvm.ir.Call) and bool(node.op.same_as(op))


def is_power_of_two(node: Any) -> bool:
    return isinstance(node, tirx.IntImm) and node.value > 0 and int(node.value).bit_count() == 1


def find(root: Any, *kinds: Any) -> list[Any]:
    """Return the nodes of the given classes within a statement or an expression, the inner ones first."""
    found: list[Any] = []
    tvm_ffi.structural_walk(root, (kinds, found.append))
    return found


def mentions(root: Any, variable: Any) -> bool:
    return any(map(variable.same_as, find(root, tvm.ir.Var)))


def own_effect(node: Any) -> int:
    """Return the `CallEffectKind` of a node, whatever its operands do."""
    if isinstance(node, tvm.ir.Call):
        kind = node.op.get_attr("TCallEffectKind") if isinstance(node.op, tvm.ir.Op) else None
        return int(WRITES if kind is None else kind)
    return int(WRITES if isinstance(node, tirx.BufferStore) else READS if isinstance(node, tvm.ir.TensorLoad) else 0)


def effect(root: Any) -> int:
    """Return the strongest `CallEffectKind` within a statement or an expression."""
    return max(map(own_effect, find(root, tvm.ir.Call, tvm.ir.TensorLoad, tirx.BufferStore)), default=0)


def operands_of(node: Any) -> list[Any]:
    found: list[Any] = []

    def note(operand: Any) -> Any:
        found.append(operand)
        return operand

    if not isinstance(node, tvm.ir.Var | tvm.ir.Constant):
        _map_operands(node, note)
    return found


def with_operands(node: Any, operands: Sequence[Any]) -> Any:
    remaining = iter(operands)
    return _map_operands(node, lambda _: next(remaining))


def with_range(loop: Any, start: Any, extent: Any, body: Any) -> Any:
    """Return a loop like another, over a new range and with a new body."""
    rest = loop.thread_binding, loop.annotations, loop.step, loop.span
    return tirx.For(loop.loop_var, start, extent, loop.kind, body, *rest)


def _map_operands(node: Any, function: Callable[[Any], Any]) -> Any:
    """Return the node over the function's value for each operand. TVM's traversal is stopped after one level."""

    def visit(value: Any, mutator: Any) -> Any:
        return mutator.default_mutate(value) if value.same_as(node) else function(value)

    return tvm_ffi.structural_mutate(node, (tvm.ir.Expr, visit))


def substituted(root: Any, values: Sequence[tuple[Any, Any]]) -> Any:
    """Return a statement or an expression with each of some variables replaced by its value."""
    by_address = {variable.__chandle__(): value for variable, value in values}
    return tvm_ffi.structural_map(root, (tvm.ir.Var, lambda found: by_address.get(found.__chandle__(), found)))


def unrolled(node: Any, loop: Any) -> list[Any]:
    """Return an expression at each iteration of a loop of literal extent, with its literals folded."""
    copies, analyzer = [], tvm.sym.Analyzer()
    for step in range(loop.extent.value):
        copy = substituted(node, [(loop.loop_var, loop.min + step)])
        with suppress(tvm.error.InternalError):  # it divides by zero, in an iteration that a condition may skip
            copy = analyzer.simplify(copy)
        copies.append(copy)
    return copies
