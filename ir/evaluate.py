"""The value of an expression at a point.

This is the reference for what an expression means. It runs on a stack of its own, so any depth will do, and evaluates a
shared pure subterm once in each scope. `select`, `and` and `or` are lazy: `select(y == 0, 0, x // y)` has a value
everywhere. What an arithmetic operator computes is stated only in its `Op.total`, which constant folding and the search
for counterexamples call too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Rational
from typing import Any, SupportsIndex

from quotient.ir import limits, ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import EvaluationError, LimitError, UndefinedError
from quotient.ir.expr import HAS_ANY, IMPURE, Expr
from quotient.ir.rationals import DIVIDE, RationalOp
from quotient.ir.walking import Steps, recurse

_MISSING: Any = object()


def evaluate(expr: Expr, point: Mapping[Any, Any], *, total: bool = False) -> Any:
    """Return the expression's value: an int, a bool, a Fraction, a str, a tuple, None or a callable.

    The point's keys are names or expressions. It gives the value of each variable, `?` and box, and a callable for each
    operator that has no definition. A value of a user's sort is whatever the point has. With `total`, a quotient by
    zero is 0 and its remainder is the dividend, and a negative shift is a shift by 0.
    """
    return _Machine(point, total, bool(expr.flags & IMPURE)).run(expr, _Environment({}, None, 0))


@dataclass(slots=True)
class _Environment:
    values: dict[Expr, Any]  # of the variables bound here, and of the pure nodes evaluated here
    parent: _Environment | None
    calls: int  # how many are in progress


@dataclass(frozen=True, eq=False)
class Closure:
    """The value of a lambda. It can be called from Python."""

    function: Expr
    scope: _Environment
    machine: _Machine

    def __call__(self, *args: Any) -> Any:
        return self.machine.run(self.function.args[-1], self.enter(list(args), 0))

    def __repr__(self) -> str:
        return f"<closure {self.function!r}>"

    def enter(self, args: list[Any], calls: int) -> _Environment:
        params = self.function.args[:-1]
        if len(args) != len(params):
            raise EvaluationError(f"{self.function!r} takes {len(params)} arguments, got {len(args)}")
        if calls >= limits.MAX_DEPTH:
            raise LimitError(f"calls are nested deeper than the limit of {limits.MAX_DEPTH:,}")
        return _Environment(
            {param: _checked(param, arg) for param, arg in zip(params, args, strict=True)}, self.scope, calls + 1
        )


@dataclass(frozen=True, eq=False)
class _Machine:
    point: Mapping[Any, Any]
    total: bool
    impure: bool  # if so, any call may have an effect, even one through a variable
    calling: set[Expr] = field(default_factory=set)  # nodes whose value rests on such a call, and so is not kept

    def run(self, root: Expr, outermost: _Environment) -> Any:
        return recurse(self._value, (root, outermost))

    def _value(self, place: tuple[Expr, _Environment]) -> Steps[Any]:
        node, scope = place
        op, args = node.op, node.args
        if node in scope.values:
            return scope.values[node]
        if op is ops.CONST or op is ops.FRACTION or op is ops.TEXT:
            return node.value
        if op is ops.LET:
            value = yield args[2], _Environment({args[0]: (yield args[1], scope)}, scope, scope.calls)
        elif op.lazy:
            value = yield args[0], scope
            if op is ops.SELECT or bool(value) == (op is ops.AND):
                value = yield args[2 if op is ops.SELECT and not value else 1], scope
        elif op.params is not None and op.total is None and node in self.point:
            value = _checked(node, self.point[node])
        elif op.params is None and (not args or op is ops.LAMBDA) and op is not ops.TUPLE:
            value = self._leaf(node, scope)
        elif op is ops.KNOWN:
            value = not args[0].flags & (HAS_ANY | IMPURE)
        else:
            operands = []
            for arg in args:
                operands.append(arg.value if arg.op is ops.CONST else (yield arg, scope))
            if op.total is None and (body := _body(node, scope, operands)):
                value = _checked(node, (yield body)) if op is ops.CALL else (yield body)
            else:
                value = self._apply(node, operands)
        if self.impure and (op is ops.CALL or isinstance(op, DeclaredOp) or not self.calling.isdisjoint(args)):
            self.calling.add(node)
        elif not node.flags & IMPURE:
            scope.values[node] = value
        return value

    def _leaf(self, node: Expr, scope: _Environment) -> Any:
        if node.op is ops.LAMBDA:
            return Closure(node, scope, self)
        if node.op is ops.NONE:
            return None
        outer = scope.parent
        while outer is not None and node.op is ops.VAR:
            if node in outer.values:
                return outer.values[node]
            outer = outer.parent
        value = self.point.get(node, _MISSING)
        if value is _MISSING and node.op is ops.VAR:
            value = self.point.get(node.value, _MISSING)
        if value is _MISSING:
            key = "its name" if node.op is ops.VAR else "the expression itself"
            raise EvaluationError(f"no value for {node!r}: add one to the point, under {key}")
        return _checked(node, value)

    def _apply(self, node: Expr, operands: list[Any]) -> Any:
        op = node.op
        if op.total is not None:
            if op.restricts and not op.accepts(operands[1]) and not self.total:
                raise UndefinedError(f"{op.failure} in {node!r}")
            value = op.total(*operands)
            if (op is ops.MUL or op is ops.SHL) and abs(value) > limits.MAX_LITERAL:
                raise LimitError(f"a product has more than the limit of {limits.MAX_DIGITS:,} digits")
            return value
        if isinstance(op, RationalOp):
            operands = list(map(_fraction, node.args, operands))
            if op is DIVIDE and not operands[1] and not self.total:
                raise UndefinedError(f"{op.failure} in {node!r}")
            if limits.is_too_long(value := op.compute(*operands)):
                raise LimitError(f"a rational has more than the limit of {limits.MAX_DIGITS:,} digits")
            return value
        if op is ops.TUPLE:
            return tuple(operands)
        if op is ops.MARK:
            return operands[0]
        if op is ops.PROJECT:
            if node.value >= len(operands[0]):
                raise EvaluationError(f"{node!r} has no value: the tuple's length is {len(operands[0])}")
            return _checked(node, operands[0][node.value])
        if op is ops.CALL:
            return _checked(node, operands[0](*operands[1:]))
        function = self.point.get(op.name)
        if not callable(function):
            raise EvaluationError(f"`{op.name}` has no definition: add a callable to the point, under its name")
        return _checked(node, function(*operands))


def _body(node: Expr, scope: _Environment, operands: list[Any]) -> tuple[Expr, _Environment] | None:
    """Return what to evaluate in place of a call of a lambda, or of an operator with a definition."""
    op = node.op
    if op is ops.CALL and isinstance(callee := operands[0], Closure):
        return callee.function.args[-1], callee.enter(operands[1:], scope.calls)
    if isinstance(op, DeclaredOp) and op.definition is not None:
        return op.definition, _Environment(dict(zip(op.variables, operands, strict=True)), None, scope.calls + 1)
    return None


def _fraction(node: Expr, value: Any) -> Fraction:
    """Return an operand of exact arithmetic. Only this checks it: an older file may have its own `sort rational`."""
    if not isinstance(value, Rational) or isinstance(value, bool):
        raise EvaluationError(f"{node!r} is rational, but its value is of type {type(value).__name__}: give a Fraction")
    return value if type(value) is Fraction else Fraction(int(value.numerator), int(value.denominator))


def _checked(node: Expr, value: Any) -> Any:
    """Return a value that came from outside, or raise an error if it does not fit the node's sort."""
    sort = node.sort
    if sort == ops.INT:
        if type(value) is int:
            return value
        if isinstance(value, SupportsIndex) and not isinstance(value, bool):
            return operator.index(value)
    elif sort not in _FITS or _FITS[sort](value):
        return value
    raise EvaluationError(f"{node!r} is {sort}, but its value is of type {type(value).__name__}")


_FITS: dict[ops.Sort, Callable[[Any], bool]] = {
    ops.BOOL: lambda value: isinstance(value, bool),
    ops.TUPLE_SORT: lambda value: isinstance(value, tuple),
    ops.FUNCTION_SORT: callable,
    ops.NONE_SORT: lambda value: value is None,
}
