"""Operators that stand in for a call whose effect or division does not show in the term itself."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import HAS_ARRAY, HAS_BINDER, IMPURE, PARTIAL, Expr, make, postorder
from quotient.ir.ops import Op
from quotient.ir.scope import bound_by

_SCALARS = (ops.INT, ops.BOOL, ops.NONE_SORT)  # a value of any other sort may hold a function


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class StandIn(Op):
    """It has no definition for facts to look into, and no rule matches it."""

    original: Op = ops.CALL


def original(op: Op) -> Op:
    return op.original if isinstance(op, StandIn) else op


@cache
def _stand_in(op: Op, impure: bool) -> StandIn:
    return StandIn(op.name, op.params, op.result, op.cost, impure=impure, partial=not impure, original=op)


def _makes_a_function(node: Expr) -> bool:
    is_source = node.op in (ops.LAMBDA, ops.BOX) or isinstance(node.op, DeclaredOp)
    return is_source and node.sort in (ops.FUNCTION_SORT, ops.TUPLE_SORT)


def _may_call(op: Op) -> bool:
    return op is ops.CALL or (isinstance(op, DeclaredOp) and not op.impure)


def with_stand_ins(root: Expr) -> Expr:
    """Flag the calls that may reach an impure or a dividing function, as `f()` does in `let f = lambda: rand() in f()`.

    Which function a bound variable holds is not tracked: it may be any of those in the expression. A load is flagged
    too, so that it stays behind the test of its index.
    """
    if not (root.flags & (IMPURE | HAS_ARRAY) or (root.flags & PARTIAL and root.flags & HAS_BINDER)):
        return root
    nodes = list(postorder(root))
    hidden = 0
    for node in filter(_makes_a_function, nodes):
        hidden |= node.flags & (IMPURE | PARTIAL)
    carriers = {variable for node in nodes for variable in bound_by(node) if variable.sort not in _SCALARS}
    done: dict[Expr, Expr] = {}
    for node in nodes:
        op = node.op
        if not carriers.isdisjoint(node.args) or (hidden & IMPURE and node.flags & IMPURE):
            carriers.add(node)
        if isinstance(op, DeclaredOp) and op.definition is not None and op.definition.flags & IMPURE:
            op = _stand_in(op, True)  # or facts would take the impure terms of all its uses for one
        elif hidden and _may_call(op) and any(arg in carriers and arg.sort not in _SCALARS for arg in node.args):
            op = _stand_in(op, bool(hidden & IMPURE))
        elif op is ops.CALL and node.args[0].flags & HAS_ARRAY:
            op = _stand_in(op, False)
        done[node] = make(op, tuple([done[arg] for arg in node.args]), node.value, node.sort)
    return done[root]
