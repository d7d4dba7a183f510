"""Z3 as a prover. Its `simplify` ignores assumptions and does not aim at small terms, so it is not raced."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import z3

from contestants import Problem, attempt
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder


def _by_sign(test: Any, nonnegative: Any, negative: Any) -> Any:
    """A literal's sign is known, and an `If` on it would only slow Z3 down."""
    if z3.is_int_value(test):
        return nonnegative if test.as_long() >= 0 else negative
    return z3.If(test >= 0, nonnegative, negative)


# Z3's own / and % are Euclidean.
_TERMS: dict[ops.Op, Callable[..., Any]] = {
    **{op: getattr(operator, op.name) for op in (ops.NEG, ops.ADD, ops.SUB, ops.MUL)},
    **{op: getattr(operator, op.name) for op in (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE)},
    ops.EUCDIV: operator.truediv,
    ops.EUCMOD: operator.mod,
    ops.FLOORDIV: lambda a, b: _by_sign(b, a / b, -a / -b),
    ops.FLOORMOD: lambda a, b: _by_sign(b, a % b, -(-a % b)),
    ops.CEILDIV: lambda a, b: _by_sign(b, -(-a / b), a / b),
    ops.TRUNCDIV: lambda a, b: _by_sign(a, a / b, -(-a / b)),
    ops.TRUNCMOD: lambda a, b: _by_sign(a, a % b, -(-a % b)),
    ops.ABS: lambda a: _by_sign(a, a, -a),
    ops.MIN: lambda a, b: z3.If(a < b, a, b),
    ops.MAX: lambda a, b: z3.If(a < b, b, a),
    ops.NOT: z3.Not,
    ops.AND: z3.And,
    ops.OR: z3.Or,
    ops.SELECT: z3.If,
}


class Converted(NamedTuple):
    claim: Any
    negation: Any
    facts: list[Any]  # the assumptions, and that no divisor which is evaluated is zero


def _conditions(node: Expr, terms: dict[Expr, Any], defined: dict[Expr, list[Any]]) -> list[Any]:
    """What makes the node defined, given the same for its arguments."""
    if node.op.lazy:
        first, *rest = node.args
        test = z3.Not(terms[first]) if node.op is ops.OR else terms[first]
        branches = zip((test, z3.Not(test)), rest, strict=False)
        return defined[first] + [z3.Implies(taken, z3.And(defined[arg])) for taken, arg in branches if defined[arg]]
    found = [condition for arg in node.args for condition in defined[arg]]
    if node.op.divides and not (node.args[1].op is ops.CONST and node.args[1].value):
        found.append(terms[node.args[1]] != 0)
    return list({condition.get_id(): condition for condition in found}.values())


@dataclass(frozen=True)
class Z3:
    cap: float  # seconds for a query: half to prove it, half to refute it

    def convert(self, problem: Problem) -> Converted:
        claim, facts = problem
        terms: dict[Expr, Any] = {}
        defined: dict[Expr, list[Any]] = {}
        for node in postorder(claim, *facts):
            if node.op is ops.VAR:
                terms[node] = (z3.Bool if node.sort == ops.BOOL else z3.Int)(node.value)
            elif node.op is ops.CONST:
                terms[node] = (z3.BoolVal if node.sort == ops.BOOL else z3.IntVal)(node.value)
            else:
                terms[node] = _TERMS[node.op](*(terms[arg] for arg in node.args))
            defined[node] = _conditions(node, terms, defined)
        given = [terms[fact] for fact in facts] + [part for root in (claim, *facts) for part in defined[root]]
        return Converted(terms[claim], z3.Not(terms[claim]), given)

    def prove(self, problems: Sequence[Converted]) -> list[bool | Exception | None]:
        return [attempt(self._decide, problem) for problem in problems]

    def _decide(self, problem: Converted) -> bool | None:
        for verdict, contrary in ((True, problem.negation), (False, problem.claim)):
            solver = z3.SimpleSolver()  # much quicker to make than a `Solver`
            solver.set(timeout=max(1, round(self.cap * 500)))
            solver.add(*problem.facts, contrary)
            if solver.check() == z3.unsat:
                return verdict
        return None
