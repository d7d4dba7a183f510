"""Our expressions as TVM's. Nodes are made by their constructors, which fold nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import tvm
from tvm import tirx

from quotient.adapters.definitions import Proves, UnwritableError, expanded
from quotient.adapters.guards import Guards
from quotient.ir import ops
from quotient.ir.expr import FALSE, TRUE, Expr, postorder
from quotient.ir.walking import Steps, Walk, each

NODES: dict[ops.Op, Any] = {
    ops.ADD: tirx.Add,
    ops.SUB: tirx.Sub,
    ops.MUL: tirx.Mul,
    ops.FLOORDIV: tirx.FloorDiv,
    ops.FLOORMOD: tirx.FloorMod,
    ops.TRUNCDIV: tirx.Div,
    ops.TRUNCMOD: tirx.Mod,
    ops.MIN: tirx.Min,
    ops.MAX: tirx.Max,
    ops.LT: tirx.LT,
    ops.LE: tirx.LE,
    ops.GT: tirx.GT,
    ops.GE: tirx.GE,
    ops.EQ: tirx.EQ,
    ops.NE: tirx.NE,
    ops.NOT: tirx.Not,
    ops.AND: tirx.And,
    ops.OR: tirx.Or,
    ops.SELECT: tirx.Select,
}
OPERATORS = {node: op for op, node in NODES.items()}
IF_THEN_ELSE = tvm.ir.Op.get("prim.if_then_else")
BITS = {"int32": 32, "int64": 64}  # the types of indices; narrower integers are data, and often meant to wrap


def dtype_of(node: Any) -> str:
    """Return the name of a node's type, which is empty for what is not a number, such as a buffer."""
    return str(node.ty.dtype) if isinstance(node.ty, tvm.ir.PrimType) else ""


def fits(value: int, bits: int) -> bool:
    return -(1 << bits - 1) <= value < 1 << bits - 1


class TvmWriter:
    """Writes arithmetic in the type of its context, and never in a narrower one than a leaf has."""

    def __init__(
        self,
        original: Callable[[Expr], Any],
        proves: Proves,
        guards: Guards,
        compared: Mapping[Expr, int],
        widest: int,
        mixed: bool,
    ) -> None:
        """`compared` has the bits of the input's comparisons. A new one has those of its leaves, or the input's
        `widest` if it has none or if they may be `mixed` up with wider ones."""
        self._original = original
        self._proves = proves
        self._guards = guards
        self._compared = compared
        self._fallback = widest
        self._mixed = mixed
        self._widest: dict[Expr, int] = {}
        self._walk = Walk(self._step, lambda item: item)

    def write(self, expr: Expr, bits: int) -> Any:
        if expr.sort != ops.INT:
            return self._walk((expr, 0))
        needed = max(bits, self._widest_leaf(expr))
        node = self._walk((expr, needed))
        return node if needed == bits else tirx.Cast(f"int{bits}", node)

    def _widest_leaf(self, root: Expr) -> int:
        """Return the bits of the widest leaf outside conditions, or 0 if there are only literals."""
        widest = self._widest
        for node in postorder(root, skip=widest):
            if node.sort == ops.INT and node.op in (ops.VAR, ops.BOX):
                dtype = dtype_of(self._original(node))
                if dtype not in BITS:
                    raise UnwritableError(f"cannot convert {node!r}: an integer must be an int32 or an int64")
                widest[node] = BITS[dtype]
            else:
                widest[node] = max((widest[arg] for arg in node.args), default=0) if node.sort == ops.INT else 0
        return widest[root]

    def _step(self, item: tuple[Expr, int]) -> Steps[Any]:
        node, bits = item
        op, args = node.op, node.args
        if op is ops.CONST:
            if node.sort == ops.INT and not fits(node.value, bits):
                raise UnwritableError(f"the constant {node} does not fit int{bits}")
            return tirx.IntImm(f"int{bits}" if node.sort == ops.INT else "bool", int(node.value))
        if op is ops.VAR or op is ops.BOX:
            leaf = self._original(node)
            return tirx.Cast(f"int{bits}", leaf) if 0 < self._widest_leaf(node) < bits else leaf
        if op not in NODES:
            return (yield expanded(node, self._proves), bits)
        if node.sort == ops.BOOL and args[0].sort == ops.INT:
            leaves = max(map(self._widest_leaf, args))
            bits = max(leaves, self._compared.get(node, self._fallback if self._mixed or not leaves else 0))
        lazy = op.lazy and self._guards.needed(*args[1:])
        if lazy and op is not ops.SELECT:
            args = (*args, FALSE) if op is ops.AND else (args[0], TRUE, args[1])
        parts = yield from each((arg, bits if arg.sort == ops.INT else 0) for arg in args)
        return tvm.ir.Call(IF_THEN_ELSE, parts, ret_ty=parts[1].ty) if lazy else NODES[op](*parts)
