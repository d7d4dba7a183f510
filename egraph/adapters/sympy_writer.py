"""Our expressions as SymPy's. Only sums and products are left to evaluate themselves: the rest has been wrong."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from quotient.adapters.definitions import Proves, UnwritableError, expanded
from quotient.adapters.guards import Guards
from quotient.adapters.torch_functions import BITWISE, TorchClasses, naturals
from quotient.ir import ops
from quotient.ir.expr import TRUE, Expr, const
from quotient.ir.paths import negation
from quotient.ir.walking import Steps, Walk, each
from quotient.rules.patterns import folded

RELATIONS: dict[ops.Op, Any] = {
    ops.LT: sympy.Lt,
    ops.LE: sympy.Le,
    ops.GT: sympy.Gt,
    ops.GE: sympy.Ge,
    ops.EQ: sympy.Eq,
    ops.NE: sympy.Ne,
}


def piece(value: Any, condition: Any) -> Any:
    # The constructor would fold a Piecewise in the condition, and evaluate all that is around it.
    return sympy.Tuple.__new__(ExprCondPair, value, condition)


def as_given(kind: Any, operands: Sequence[Any]) -> Any:
    """Build a node without its constructor, for the classes that rewrite their operands even with `evaluate=False`."""
    return sympy.Basic.__new__(kind, *operands)


class SympyWriter:
    def __init__(
        self,
        original: Callable[[Expr], Any],
        proves: Proves,
        guards: Guards,
        torch: TorchClasses,
        kinds: Container[type],
    ) -> None:
        """`kinds` has the classes of the input's nodes."""
        self._kinds = kinds
        self._original = original
        self._proves = proves
        self._guards = guards
        self._torch = torch
        self.write = Walk(self._step, id)

    def _step(self, node: Expr) -> Steps[Any]:
        op, args = node.op, node.args
        if op is ops.CONST:
            return sympy.sympify(node.value)
        if op is ops.VAR or op is ops.BOX:
            return self._original(node)
        if op is ops.ADD or op is ops.SUB:
            return sympy.Add(*(yield from each(_chain(node, ops.ADD, ops.SUB))))
        if op is ops.MUL:
            factors = yield from each(_chain(node, op))
            return sympy.Mul(*factors, evaluate=sum(map(_has_piecewise_factor, factors)) < 2)
        if op is ops.NEG:
            return -(yield args[0])
        if op is ops.ABS:
            return sympy.Abs((yield args[0]), evaluate=False)
        if op is ops.MIN or op is ops.MAX:
            name = op.name.title()
            return (self._torch.find(name) or getattr(sympy, name))(
                *(yield from each(_chain(node, op))), evaluate=False
            )
        if op.divides:
            return (yield from self._division(node))
        if op in BITWISE and (function := self._torch.find(BITWISE[op])):
            return function(*(yield from each(args)), evaluate=False)
        if op is ops.SHL and args[0] is const(1) and folded(node) is None:
            return (self._torch.find("PowByNatural") or sympy.Pow)(2, (yield args[1]), evaluate=False)
        if op is ops.SELECT and node.sort == ops.INT:
            return (yield from self._select(node))
        if op in RELATIONS and args[0].sort == ops.INT:
            return RELATIONS[op](*(yield from each(args)), evaluate=False)
        if op.lazy or op is ops.NOT or op in RELATIONS:
            return (yield from self._logic(node))
        return (yield expanded(node))

    def _division(self, node: Expr) -> Steps[Any]:
        torch, (a, b) = self._torch, node.args
        floor_div = torch.find("FloorDiv")
        if node.op is ops.FLOORMOD:
            kind, args = self._remainder(a, b)
        elif node.op is ops.FLOORDIV and floor_div:
            kind, args = floor_div, (a, b)
        elif node.op is ops.CEILDIV and "CeilDiv" in torch.seen and self._proves(b >= 0):
            kind, args = torch.seen["CeilDiv"], (a, b)
        elif node.op in (ops.FLOORDIV, ops.CEILDIV) and not floor_div:
            dividend, divisor = yield from each(node.args)
            evaluate = not _has_piecewise_factor(divisor)
            ratio = sympy.Mul(dividend, sympy.Pow(divisor, -1, evaluate=evaluate), evaluate=evaluate)
            return (sympy.floor if node.op is ops.FLOORDIV else sympy.ceiling)(ratio, evaluate=False)
        else:
            return (yield expanded(node, self._proves))
        return kind(*(yield from each(args)), evaluate=False)

    def _remainder(self, a: Expr, b: Expr) -> tuple[Any, tuple[Expr, ...]]:
        seen = self._torch.seen
        if "ModularIndexing" in seen:
            if a.op is ops.FLOORDIV and naturals((*a.args, b), self._proves):
                return seen["ModularIndexing"], (*a.args, b)
            if "Mod" not in seen and naturals((a, b), self._proves):
                return seen["ModularIndexing"], (a, const(1), b)
        if (mod := seen.get("Mod") if "PythonMod" in seen else self._torch.find("Mod")) and naturals(
            (a, b), self._proves
        ):
            return mod, (a, b)
        return self._torch.find("PythonMod") or sympy.Mod, (a, b)

    def _select(self, node: Expr) -> Steps[Any]:
        if "Where" in self._torch.seen and not (sympy.Piecewise in self._kinds and self._guards.needed(*node.args[1:])):
            return self._torch.seen["Where"](*(yield from each(node.args)), evaluate=False)
        pieces = []
        while node.op is ops.SELECT:
            condition, value, node = node.args
            pieces.append(piece((yield value), (yield condition)))
        return as_given(sympy.Piecewise, [*pieces, piece((yield node), (yield TRUE))])

    def _logic(self, node: Expr) -> Steps[Any]:
        op = node.op
        operands = _chain(node, op) if op.associative else node.args
        if op.lazy and self._guards.needed(*operands[1:]):
            raise UnwritableError(f"cannot convert an `{op.name}` that protects a division: SymPy's logic is not lazy")
        parts = yield from each(operands)
        if op.associative:
            return (sympy.And if op is ops.AND else sympy.Or)(*parts)
        if op is ops.NOT:
            return as_given(sympy.Not, parts)
        # PyTorch's printers lack ITE, Equivalent and Xor.
        if op is ops.SELECT:
            if sympy.ITE in self._kinds:
                return as_given(sympy.ITE, parts)
            test, then, otherwise = operands
            return (yield (test & then) | (negation(test) & otherwise))
        kind = sympy.Equivalent if op is ops.EQ else sympy.Xor
        if kind in self._kinds or not self._torch.seen:
            return kind(*parts)
        a, b = operands if op is ops.EQ else (operands[0], negation(operands[1]))
        return (yield (a & b) | (negation(a) & negation(b)))


def _has_piecewise_factor(term: Any) -> bool:
    """Tell whether a factor is a Piecewise, whose powers SymPy evaluates piece by piece, dead pieces included."""
    return any(isinstance(factor, sympy.Piecewise) for factor in sympy.Mul.make_args(term))


def _chain(node: Expr, *operators: ops.Op) -> list[Expr]:
    """Return the operands of a run of operators, since SymPy would copy them all for each one that is added."""
    operands = []
    while node.op in operators:
        operands.append(-node.args[1] if node.op is ops.SUB else node.args[1])
        node = node.args[0]
    return [node, *reversed(operands)]
