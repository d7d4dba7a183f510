"""TVM's `Analyzer`, on int64, at its default proof strength."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import tvm
from tvm import tirx

from contestants import Problem, attempt
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder

_DTYPES = {ops.INT: "int64", ops.BOOL: "bool"}


def _integer(value: int) -> Any:
    return tirx.IntImm("int64", value)


def _neg(a: Any) -> Any:
    return tirx.Sub(_integer(0), a)


def _abs(a: Any) -> Any:
    return tirx.Select(tirx.GE(a, _integer(0)), a, _neg(a))


# Node constructors, because TVM's operators would fold before the clock starts.
_NODES: dict[ops.Op, Any] = {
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
_SPELT_OUT: dict[ops.Op, Callable[..., Any]] = {
    ops.NEG: _neg,
    ops.ABS: _abs,
    ops.CEILDIV: lambda a, b: _neg(tirx.FloorDiv(_neg(a), b)),
    ops.EUCMOD: lambda a, b: tirx.FloorMod(a, _abs(b)),
    ops.EUCDIV: lambda a, b: tirx.FloorDiv(tirx.Sub(a, tirx.FloorMod(a, _abs(b))), b),
}
_COSTS = {node: op.cost for op, node in _NODES.items()}


class Converted(NamedTuple):
    expr: Any
    ranges: list[tuple[Any, Any, Any]]  # variable, start, end
    constraints: list[Any]


def _as_range(fact: Expr) -> tuple[Expr, Expr, Expr] | None:
    """The variable, start and end of `start <= variable < end`, or of the same with `<=`."""
    if fact.op is not ops.AND:
        return None
    lower, upper = fact.args
    if lower.op is not ops.LE or upper.op not in (ops.LT, ops.LE):
        return None
    (start, variable), (middle, end) = lower.args, upper.args
    if variable is not middle or variable.op is not ops.VAR:
        return None
    return variable, start, end if upper.op is ops.LT else end + 1


def _translate(roots: Sequence[Expr]) -> dict[Expr, Any]:
    done: dict[Expr, Any] = {}
    for node in postorder(*roots):
        if node.op is ops.VAR:
            done[node] = tirx.Var(node.value, _DTYPES[node.sort])
        elif node.op is ops.CONST:
            done[node] = tirx.IntImm(_DTYPES[node.sort], int(node.value))
        else:
            done[node] = (_NODES.get(node.op) or _SPELT_OUT[node.op])(*(done[arg] for arg in node.args))
    return done


def _decide(analyzer: Any, claim: Any) -> bool | None:
    return True if analyzer.can_prove(claim) else False if analyzer.can_prove(tirx.Not(claim)) else None


def _ask(question: Callable[[Any, Any], Any], problem: Converted) -> Any:
    analyzer = tvm.sym.Analyzer()
    for variable, start, end in problem.ranges:
        analyzer.bind(variable, tvm.ir.Range(start, end))
    with ExitStack() as scopes:
        for constraint in problem.constraints:
            scopes.enter_context(analyzer.constraint_scope(constraint))
        return question(analyzer, problem.expr)


class Tvm:
    def convert(self, problem: Problem) -> Converted:
        expr, facts = problem
        ranges: list[tuple[Expr, Expr, Expr]] = []
        constraints: list[Expr] = []
        taken: set[Expr] = set()  # a variable is bound once, and before any range mentions it
        for fact in facts:
            found = _as_range(fact)
            if found and found[0] not in taken and found[0] not in set(postorder(*found[1:])):
                ranges.append(found)
                taken.update(postorder(*found))
            else:
                constraints.append(fact)
        new = _translate([expr, *constraints, *(part for parts in ranges for part in parts)])
        return Converted(new[expr], [(new[v], new[a], new[b]) for v, a, b in ranges], [new[c] for c in constraints])

    def simplify(self, problems: Sequence[Converted]) -> list[Any]:
        return [attempt(_ask, tvm.sym.Analyzer.simplify, problem) for problem in problems]

    def prove(self, problems: Sequence[Converted]) -> list[bool | Exception | None]:
        return [attempt(_ask, _decide, problem) for problem in problems]

    def cost(self, result: Any) -> int:
        total, stack = 0, [result]
        while stack:
            node = stack.pop()
            total += _COSTS.get(type(node), 1)
            if isinstance(node, tirx.Select):
                stack += [node.condition, node.true_value, node.false_value]
            elif isinstance(node, tirx.Not):
                stack.append(node.a)
            elif type(node) in _COSTS:
                stack += [node.a, node.b]
        return total
