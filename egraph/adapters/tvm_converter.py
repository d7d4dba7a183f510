"""Reading TVM's expressions as ours, and writing results back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.conversion import OPAQUE, PROHIBITIVE, BaseConverter, Reading, writable
from quotient.adapters.guards import Guards
from quotient.adapters.tvm_nodes import READS, WRITES, is_call, operands_of, own_effect, with_operands
from quotient.adapters.tvm_types import (
    BITS,
    IF_THEN_ELSE,
    RANGES,
    Checked,
    Unchecked,
    dtype_of,
    holds,
    signed_bits,
    within,
)
from quotient.adapters.tvm_writer import OPERATORS, TvmWriter
from quotient.ir import ops
from quotient.ir.errors import SortError, UsageError
from quotient.ir.expr import IMPURE, Expr, apply, const, postorder
from quotient.ir.walking import Steps, Walk, each

SORTS = {**dict.fromkeys(RANGES, ops.INT), "bool": ops.BOOL}
_PRICES = {ops.ABS: 6, ops.CEILDIV: 8, ops.EUCDIV: 12, ops.EUCMOD: 8}
# Beside a call, the nodes that are nothing but a class, a type and operands.
_PLAIN = (*OPERATORS, tirx.Cast, tirx.Ramp, tirx.Broadcast, tirx.Let, tvm.ir.TensorLoad)
_MAY_WRAP = (ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.BITNOT, ops.FLOORDIV, ops.TRUNCDIV)


class Converter(BaseConverter):
    """Converts both ways. What it writes holds the variables and opaque terms that it has read."""

    def __init__(self) -> None:
        super().__init__()
        self._children: dict[Hashable, tuple[Any, list[Any]]] = {}
        self._effect = Walk(self._strongest_effect, self._identity)
        self._state_changes = False  # in the expression being read
        self._bits: dict[Expr, int] = {}  # the signed width that holds each operation's widest type

    def from_quotient(self, expr: Expr, dtype: str | None = None) -> Any:
        """Return the expression as TVM's. An integer has `dtype`: by default the widest among those that were read."""
        root = writable(expr)
        if dtype is not None and str(dtype) not in BITS:
            raise UsageError(f"dtype must be 'int32' or 'int64', not {dtype!r}")
        widest = max([32, *self._bits.values(), *(self._leaf_bits(leaf) for leaf in self._originals)])
        writer = TvmWriter(self._original, self._proves, Guards(self._proves), Unchecked(widest))
        return writer.write(root, str(dtype or ("int32" if widest == 32 else "int64")))

    def _accept(self, value: object) -> Any:
        if isinstance(value, tvm_ffi.ObjectConvertible):  # as `a == b` is
            value = value.asobject()
        if isinstance(value, tirx.IterVar):
            value = value.var
        if type(value) is int and holds("int64", value):
            value = tirx.IntImm("int32" if holds("int32", value) else "int64", value)
        if not (isinstance(value, tvm.ir.Expr) and dtype_of(value)):
            raise SortError(f"expected a TVM expression of a primitive type, got {type(value).__name__}")
        return value

    def _identity(self, node: Any) -> Hashable:
        address: int = node.__chandle__()
        return address

    def _operands(self, node: Any) -> Sequence[Any]:
        key = self._identity(node)
        if key not in self._children:
            self._children[key] = node, operands_of(node)
        return self._children[key][1]

    def _with_operands(self, node: Any, operands: Sequence[Any]) -> Any:
        return with_operands(node, operands)

    def _own_cost(self, node: Any) -> int:
        return OPERATORS[type(node)].cost if type(node) in OPERATORS else 1

    def _strongest_effect(self, node: Any) -> Steps[int]:
        effects: list[int] = yield from each(self._operands(node))
        return max([own_effect(node), *effects])

    def _read(self, root: Any) -> Reading:
        self._state_changes = self._effect(root) >= WRITES
        if self._options is not None:
            self._bits = {}  # the types in which assumptions were stated do not matter
        return Walk(self._step, self._identity)(root)

    def _step(self, node: Any) -> Steps[Reading]:
        reading = yield from self._meaning(node)
        expr, dtype = reading.expr, dtype_of(node)
        if expr.sort == ops.INT:
            if not isinstance(node, tirx.Cast) or self._options is None:
                self._bits[expr] = max(self._bits.get(expr, 0), signed_bits(dtype))
            if dtype not in BITS:
                self._bound(reading)
        return reading

    def _bound(self, reading: Reading) -> None:
        """Assume that a variable or an opaque term is in the range of its type."""
        if reading.expr.op in (ops.VAR, ops.BOX) and not reading.expr.flags & IMPURE:
            self._facts.update(dict.fromkeys(within(reading.expr, dtype_of(self._original(reading.expr)))))

    def _leaf_bits(self, leaf: Expr) -> int:
        return signed_bits(dtype_of(self._original(leaf))) if leaf.sort == ops.INT else 0

    def _may_wrap(self, expr: Expr, dtype: str) -> bool:
        """Tell whether an operation may wrap by design. Only arithmetic on indices is promised not to."""
        if expr.op not in _MAY_WRAP or (dtype in BITS and expr.op is not ops.SHL):
            return False
        return not all(map(self._proves, within(expr, dtype)))

    def _sort(self, node: Any) -> ops.Sort:
        return SORTS.get(dtype_of(node), OPAQUE)

    def _is_impure(self, node: Any) -> bool:
        return self._state_changes and self._effect(node) >= READS  # a call may write what a load reads

    def _meaning(self, node: Any) -> Steps[Reading]:
        sort = self._sort(node)
        if sort != OPAQUE and isinstance(node, tirx.IntImm):
            return Reading(node, const(int(node.value) if sort == ops.INT else bool(node.value)))
        if sort != OPAQUE and isinstance(node, tvm.ir.Var):
            return Reading(node, self._variable(node, self._identity(node), str(node.name), sort))
        impure = self._is_impure(node)
        head = self._head(node)
        if head is None:
            return self._opaque(node, self._identity(node), (), sort, impure)
        operands: list[Reading] = yield from each(self._operands(node))
        lazy = is_call(node, IF_THEN_ELSE)
        op = ops.SELECT if lazy else OPERATORS.get(type(node))
        if op is not None and _applies(op, [part.expr for part in operands], lazy):
            expr = apply(op, *(part.expr for part in operands))
            if not self._may_wrap(expr, dtype_of(node)):
                return Reading(self._updated(node, operands), expr, operands[:1] if lazy else operands)
        keeps_variables = isinstance(node, tvm.ir.Call | tirx.Let)  # which may take one's address, or bind it
        operands = [
            part if keeps_variables and not part.expr.args else self._simplified_operand(part) for part in operands
        ]
        if isinstance(node, tirx.Cast) and sort == operands[0].expr.sort == ops.INT:
            inner: Reading = yield operands[0].node  # read anew, for the types in which it is now computed
            self._bound(inner)
            dtype = dtype_of(node)
            if isinstance(inner.node, tirx.Cast) and inner.eager and dtype_of(inner.node.value) == dtype:
                return inner.eager[0]  # there and back, without loss
            if holds(dtype, *RANGES[dtype_of(inner.node)]) or all(map(self._proves, within(inner.expr, dtype))):
                return Reading(self._updated(node, [inner]), inner.expr, [inner])
        return self._opaque(node, (head, *(dtype_of(part.node) for part in operands)), operands, sort, impure)

    def _head(self, node: Any) -> tuple[Any, ...] | None:
        """Return all of a node but its operands, or None for one that is equal only to itself and is not entered."""
        if isinstance(node, tvm.ir.Call):
            callee = self._identity(node.op) if isinstance(node.op, tvm.ir.Op) else None
            return callee, dtype_of(node), tvm_ffi.StructuralKey([node.attrs, node.ty_args])
        if isinstance(node, tirx.IntImm | tirx.FloatImm | tvm.ir.StringImm):
            return type(node), dtype_of(node), repr(node.value)  # as text, 0.0 is not -0.0
        return (type(node), dtype_of(node)) if isinstance(node, _PLAIN) else None

    def _width(self, source: Reading) -> int:
        """Return a signed width that holds every subterm."""
        nodes = (node for node in postorder(source.expr) if node.sort == ops.INT)
        return max([32, *(self._own_width(node) for node in nodes)])

    def _own_width(self, node: Expr) -> int:
        if node.op is ops.CONST:
            return 32 if holds("int32", node.value) else 64
        return self._bits[node] if node.args else self._leaf_bits(node)

    def _options_for(self, source: Reading) -> Mapping[str, Any]:
        options, width = self._options or {}, self._width(source)
        return {**options, "width": min(options.get("width") or width, width)}

    def _write(self, result: Expr, source: Reading, guards: Guards) -> Any:
        types = Checked(source, self._width(source), list(self._facts), self._proves)
        return TvmWriter(self._original, self._proves, guards, types).write(result, dtype_of(source.node))

    def _prices(self, source: Reading) -> Callable[[Expr], float]:
        dtype = dtype_of(source.node) if source.expr.sort == ops.INT else f"int{min(self._width(source), 64)}"

        def price(node: Expr) -> float:
            too_wide = node.op is ops.CONST and not holds(dtype, node.value)
            foreign = node.op is ops.VAR and node not in self._originals
            return PROHIBITIVE if too_wide or foreign else _PRICES.get(node.op, node.op.cost)

        return price


def _applies(op: ops.Op, args: Sequence[Expr], lazy: bool) -> bool:
    """Tell whether our operator means what TVM's does on these operands."""
    if op.lazy and not lazy and any(arg.flags & IMPURE for arg in args[1:]):
        return False  # whether the effect happens is up to the target
    return all(
        arg.sort != OPAQUE and param in (arg.sort, ops.SAME) for arg, param in zip(args, op.params or (), strict=True)
    )
