"""`sympy.simplify`, on integer symbols."""

from __future__ import annotations

import operator
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import sympy

from contestants import Problem, attempt
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.rules.encoding import conjuncts


def _truncdiv(a: Any, b: Any) -> Any:
    return sympy.Piecewise((sympy.floor(a / b), a * b >= 0), (sympy.ceiling(a / b), True))


_TERMS: dict[ops.Op, Callable[..., Any]] = {
    **{op: getattr(operator, op.name) for op in (ops.NEG, ops.ADD, ops.SUB, ops.MUL, ops.LT, ops.LE, ops.GT, ops.GE)},
    ops.FLOORDIV: lambda a, b: sympy.floor(a / b),
    ops.FLOORMOD: sympy.Mod,
    ops.CEILDIV: lambda a, b: sympy.ceiling(a / b),
    ops.TRUNCDIV: _truncdiv,
    ops.TRUNCMOD: lambda a, b: a - b * _truncdiv(a, b),
    ops.EUCDIV: lambda a, b: sympy.sign(b) * sympy.floor(a / abs(b)),
    ops.EUCMOD: lambda a, b: sympy.Mod(a, abs(b)),
    ops.ABS: sympy.Abs,
    ops.MIN: sympy.Min,
    ops.MAX: sympy.Max,
    ops.EQ: sympy.Eq,
    ops.NE: sympy.Ne,
    ops.NOT: sympy.Not,
    ops.AND: sympy.And,
    ops.OR: sympy.Or,
    ops.SELECT: lambda test, a, b: sympy.Piecewise((a, test), (b, True)),
}


class Converted(NamedTuple):
    nodes: list[Expr]  # in postorder
    signs: dict[Expr, dict[str, bool]]  # all that a symbol can hold of the assumptions


class _OutOfTime(BaseException):
    """Not an `Exception`, which SymPy catches in places."""


def _interrupt(*_: object) -> NoReturn:
    raise _OutOfTime


def _signs(facts: Sequence[Expr]) -> dict[Expr, dict[str, bool]]:
    signs: dict[Expr, dict[str, bool]] = {}
    for part, truth in (found for fact in facts for found in conjuncts(fact)):
        if truth and part.op in (ops.LT, ops.LE, ops.GT, ops.GE):
            low, high = part.args if part.op in (ops.LT, ops.LE) else reversed(part.args)
            if low.op is ops.CONST and high.op is ops.VAR:
                least = low.value + (part.op in (ops.LT, ops.GT))
                if least >= 0:
                    signs.setdefault(high, {})["positive" if least else "nonnegative"] = True
    return signs


def _build(problem: Converted) -> Any:
    terms: dict[Expr, Any] = {}
    for node in problem.nodes:
        if node.op is ops.VAR:
            traits = {} if node.sort == ops.BOOL else {"integer": True, **problem.signs.get(node, {})}
            terms[node] = sympy.Symbol(node.value, **traits)
        elif node.op is ops.CONST:
            terms[node] = sympy.sympify(node.value)
        else:
            terms[node] = _TERMS[node.op](*(terms[arg] for arg in node.args))
    return terms[problem.nodes[-1]]


def _spelling(node: Any) -> tuple[int, Sequence[Any]]:
    """The cost of the node's own operators when it is written in Quotient's notation, and its operands there."""
    if node.is_Integer or not (node.args or node.is_Rational):
        return 1, ()
    if isinstance(node, (sympy.floor, sympy.ceiling)):
        op = ops.FLOORDIV if isinstance(node, sympy.floor) else ops.CEILDIV
        return op.cost, node.args[0].as_numer_denom()
    if isinstance(node, sympy.Piecewise):
        return len(node.args) - 1, [part for branch in node.args for part in branch.args][:-1]
    if node.is_Add:
        negative = [term.could_extract_minus_sign() for term in node.args]
        if all(negative):  # one term has nothing to be subtracted from; a literal takes the sign at no cost
            negative[0] = False
        return len(node.args) - 1, [-term if minus else term for term, minus in zip(node.args, negative, strict=True)]
    if node.is_Rational or node.is_Mul or node.is_Pow:
        if (fraction := node.as_numer_denom())[1] != 1:
            return ops.FLOORDIV.cost, fraction
        if node.is_Pow and node.exp.is_Integer:
            return int(node.exp) - 1, [node.base] * int(node.exp)
        if node.args[0] == -1:
            return ops.NEG.cost, [-node]
    own = {sympy.Mod: ops.FLOORMOD.cost, sympy.Abs: ops.ABS.cost, sympy.ITE: ops.SELECT.cost}
    return own.get(type(node), max(len(node.args) - 1, 1)), node.args


@dataclass(frozen=True)
class Sympy:
    cap: float  # seconds for a query

    def convert(self, problem: Problem) -> Converted:
        """Building is left to the clock: it is where SymPy takes in the assumptions, and does most of its rewriting."""
        expr, facts = problem
        return Converted(list(postorder(expr)), _signs(facts))

    def simplify(self, problems: Sequence[Converted]) -> list[Any]:
        return [attempt(self._capped, problem) for problem in problems]

    def _capped(self, problem: Converted) -> Any:
        handler = signal.signal(signal.SIGALRM, _interrupt)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, self.cap)
                return sympy.simplify(_build(problem))
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _OutOfTime:
            raise TimeoutError(f"no result in {self.cap} s") from None
        finally:
            signal.signal(signal.SIGALRM, handler)

    def cost(self, result: Any) -> int:
        total, stack = 0, [result]
        while stack:
            own, operands = _spelling(stack.pop())
            total += own
            stack += operands
        return total
