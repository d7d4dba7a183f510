"""TVM's `Analyzer`, on int64, at its default proof strength."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import tvm
from tvm import tirx

from contestants import Problem, attempt
from quotient.adapters.definitions import expanded
from quotient.adapters.tvm_writer import NODES
from quotient.ir import ops
from quotient.ir.expr import Expr, apply, postorder
from quotient.ir.walking import Steps, Walk, each

_DTYPES = {ops.INT: "int64", ops.BOOL: "bool"}
_COSTS = {node: op.cost for op, node in NODES.items()}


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
    walk = Walk(_node, id)
    return {root: walk(root) for root in roots}


def _node(node: Expr) -> Steps[Any]:
    """Unlike the adapter, this keeps to the forms that TVM's own front end makes, and that its rules expect."""
    if node.op is ops.VAR:
        return tirx.Var(node.value, _DTYPES[node.sort])
    if node.op is ops.CONST:
        return tirx.IntImm(_DTYPES[node.sort], int(node.value))
    if node.op is ops.ABS:
        (a,) = node.args
        return (yield apply(ops.SELECT, a >= 0, a, -a))
    if node.op not in NODES:
        return (yield expanded(node))
    return NODES[node.op](*(yield from each(node.args)))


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
