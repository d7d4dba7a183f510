"""Which variables of an expression are free."""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, postorder


def bound_by(node: Expr) -> tuple[Expr, ...]:
    """The variables that this node binds in its last argument."""
    return node.args[:1] if node.op is ops.LET else node.args[:-1] if node.op is ops.LAMBDA else ()


def free_variables(*roots: Expr) -> list[Expr]:
    """The variables that occur outside any let or lambda that binds them, from left to right."""
    nodes = list(postorder(*roots))
    variables = [node for node in nodes if node.op is ops.VAR]
    if not any(root.flags & HAS_BINDER for root in roots):
        return variables
    # Only variables that are bound somewhere need tracking. Each gets a bit.
    binders = dict.fromkeys(variable for node in nodes for variable in bound_by(node))
    bit = {variable: place for place, variable in enumerate(binders)}
    free: dict[Expr, int] = {}
    for node in nodes:
        mask = 1 << bit[node] if node in bit else 0
        bound = bound_by(node)
        if bound:
            mask = free[node.args[-1]] & ~sum({free[variable] for variable in bound})
        for arg in node.args[len(bound) : -1] if bound else node.args:
            mask |= free[arg]
        free[node] = mask
    return [v for v in variables if v not in bit or any(free[root] >> bit[v] & 1 for root in roots)]
