"""Our expressions as TVM's. Nodes are made by their constructors, which fold nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import tvm
from tvm import tirx

from quotient.adapters.definitions import MayOverflowError, Proves, UnwritableError, expanded
from quotient.adapters.guards import Guards
from quotient.adapters.tvm_types import IF_THEN_ELSE, RANGES, Unchecked, bits_of, dtype_of, holds
from quotient.core import entering
from quotient.ir import ops
from quotient.ir.expr import FALSE, IMPURE, PARTIAL, TRUE, Expr, postorder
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
    ops.SHL: tirx.LShift,
    ops.SHR: tirx.RShift,
    ops.BITAND: tirx.BitwiseAnd,
    ops.BITOR: tirx.BitwiseOr,
    ops.BITXOR: tirx.BitwiseXor,
    ops.BITNOT: tirx.BitwiseNot,
}
OPERATORS = {node: op for op, node in NODES.items()}
DIVISIONS = (tirx.FloorDiv, tirx.FloorMod, tirx.Div, tirx.Mod)
_MAX_CONDITIONS = 6  # that are kept around a term, since a shared one is written once for each set of them
_MAX_SUMMANDS = 8  # in a sum whose order is changed to make it fit

Conditions = tuple[Expr, ...]


class TvmWriter:
    """Writes each operation in the type of its context if its operands fit that, and otherwise in int64."""

    def __init__(self, original: Callable[[Expr], Any], proves: Proves, guards: Guards, types: Unchecked) -> None:
        self._original = original
        self._proves = proves
        self._guards = guards
        self._types = types
        self._widest: dict[Expr, str] = {}
        self._walk = Walk(self._step, lambda item: item)

    def write(self, expr: Expr, dtype: str) -> Any:
        """Return a node for an expression whose own value fits `dtype`."""
        return self._walk((expr, dtype if expr.sort == ops.INT else "bool", ()))

    def _widest_leaf(self, root: Expr) -> str:
        """Return the type of the widest leaf outside conditions, which is empty if there are only literals."""
        widest = self._widest
        for node in postorder(root, skip=widest):
            if node.sort != ops.INT:
                widest[node] = ""
            elif node.op in (ops.VAR, ops.BOX):
                widest[node] = dtype_of(self._original(node))
                if widest[node] not in RANGES:
                    raise UnwritableError(f"cannot convert {node!r}: it has none of TVM's integer types")
            else:
                widest[node] = _widest(*(widest[arg] for arg in node.args))
        return widest[root]

    def _fits(self, value: Expr, dtype: str, conditions: Conditions) -> bool:
        if value.sort != ops.INT:
            return True
        if value.op is ops.CONST:
            return holds(dtype, value.value)
        is_held = not value.args and holds(dtype, *RANGES[self._widest_leaf(value)])
        return is_held or self._types.fits(value, dtype, conditions)

    def _step(self, item: tuple[Expr, str, Conditions]) -> Steps[Any]:
        node, dtype, conditions = item
        if node.op is ops.CONST:
            if node.sort == ops.INT and not (holds(dtype, node.value) and holds("int64", node.value)):
                raise UnwritableError(f"the constant {node} does not fit {dtype}")
            return tirx.IntImm(dtype, int(node.value))
        if node.op is ops.VAR or node.op is ops.BOX:
            self._widest_leaf(node)
            return _cast(self._original(node), dtype)
        if computed := self._types.computed(node):
            return _cast(computed[-1], dtype)
        if node.op not in NODES and node.op is not ops.CEILDIV:
            return (yield expanded(node, self._proves), dtype, conditions)
        if node.sort == ops.BOOL and node.args[0].sort == ops.BOOL:
            return (yield from self._operation(node, dtype, conditions))
        leaves = _widest(*map(self._widest_leaf, node.args))
        first = _widest(dtype, leaves) if node.sort == ops.INT else leaves or "int32"
        for inner in dict.fromkeys((first, "int64")):
            if inner == dtype or self._fits(node, inner, conditions):
                for form in self._forms(node):
                    if self._is_safe(form, inner, conditions):
                        return _cast((yield from self._operation(form, inner, conditions)), dtype)
        if type(self._types) is Unchecked:
            return _cast((yield from self._operation(next(self._forms(node)), first, conditions)), dtype)
        raise MayOverflowError(f"an operand of `{node.op.name}` may overflow {first}")

    def _forms(self, node: Expr) -> Iterator[Expr]:
        """Yield ways to compute a node that differ in their intermediate values, the best first."""
        if node.op is ops.CEILDIV:
            a, b = node.args
            if not b.flags & IMPURE and self._proves(b > 0):
                yield from (expanded(node, self._proves), (a - 1) // b + 1)
            yield 0 - (0 - a) // b
            return
        yield node
        summands: list[tuple[Expr, bool]] = []
        while node.op in (ops.ADD, ops.SUB) and not node.flags & IMPURE and len(summands) < _MAX_SUMMANDS:
            summands.insert(0, (node.args[1], node.op is ops.ADD))
            node = node.args[0]
        summands.insert(0, (node, True))
        for place in range(len(summands) - 1):
            order = [*summands[:place], *summands[place + 1 :], summands[place]]
            start = next(part for part in order if part[1])
            order.remove(start)
            total = start[0]
            for part, is_added in order:
                total = total + part if is_added else total - part
            yield total

    def _is_safe(self, node: Expr, dtype: str, conditions: Conditions) -> bool:
        operands = (self._fits(arg, dtype, _entering(node, place, conditions)) for place, arg in enumerate(node.args))
        return all(operands) and self._types.is_defined(node, dtype, conditions)

    def _operation(self, node: Expr, dtype: str, conditions: Conditions) -> Steps[Any]:
        op = node.op
        parts = yield from each(
            (arg, dtype if arg.sort == ops.INT else "bool", _entering(node, place, conditions))
            for place, arg in enumerate(node.args)
        )
        # Overflow in the branch that a Select drops is harmless unless it is divided by. In an And it is never so.
        exposed = (arg for arg in node.args[1:] if op is not ops.SELECT or arg.flags & PARTIAL)
        if not (op.lazy and (self._guards.needed(*node.args[1:]) or any(map(self._types.needs_condition, exposed)))):
            return NODES[op](*parts)
        if op is not ops.SELECT:
            parts.insert(2 if op is ops.AND else 1, self.write(FALSE if op is ops.AND else TRUE, "bool"))
        return tvm.ir.Call(IF_THEN_ELSE, parts, ret_ty=parts[1].ty)


def _entering(node: Expr, place: int, conditions: Conditions) -> Conditions:
    if len(conditions) >= _MAX_CONDITIONS or node.args[0].flags & IMPURE:
        return conditions
    return entering(node, place, conditions)


def _widest(*dtypes: str) -> str:
    """Return the first of the types with the most bits."""
    return max(filter(None, dtypes), key=bits_of, default="")


def _cast(node: Any, dtype: str) -> Any:
    return node if dtype_of(node) == dtype else tirx.Cast(dtype, node)
