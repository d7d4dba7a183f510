"""Which variables of an expression are free, and renaming those that are bound."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import reduce
from operator import or_

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, postorder, replace, with_args


def bound_by(node: Expr) -> tuple[Expr, ...]:
    """Return the variables that this node binds in its last argument."""
    return node.args[:1] if node.op is ops.LET else node.args[:-1] if node.op is ops.LAMBDA else ()


def free_variables(*roots: Expr) -> list[Expr]:
    """Return the variables that occur outside any let or lambda that binds them, from left to right."""
    nodes = list(postorder(*roots))
    variables = [node for node in nodes if node.op is ops.VAR]
    if not any(root.flags & HAS_BINDER for root in roots):
        return variables
    # Only variables that are bound somewhere need tracking. Each gets a bit.
    binders = dict.fromkeys(variable for node in nodes for variable in bound_by(node))
    bit = {variable: place for place, variable in enumerate(binders)}
    # A node's set is dropped after its last use, or a chain of lets would take quadratic memory.
    waiting = Counter([*roots, *[arg for node in nodes for arg in node.args]])
    free: dict[Expr, int] = {}

    def take(node: Expr) -> int:
        waiting[node] -= 1
        return 1 << bit[node] if node in bit else free[node] if waiting[node] else free.pop(node)

    for node in nodes:
        masks, bound = list(map(take, node.args)), len(bound_by(node))
        for mask in masks[:bound]:
            masks[-1] &= ~mask
        free[node] = reduce(or_, masks[bound:], 0)
    mask = reduce(or_, map(take, roots))
    return [variable for variable in variables if variable not in bit or mask >> bit[variable] & 1]


def rename_binders(root: Expr, rename: Callable[[Expr], Expr]) -> Expr:
    """Return the expression with each bound variable replaced by what `rename` gives for it: itself, or a new one."""
    done: dict[Expr, Expr] = {}
    for node in postorder(root):
        args = [done[arg] for arg in node.args]
        for place, binder in enumerate(bound_by(node)):
            if (new := rename(binder)) is not binder:
                args[place] = new
                args[-1] = replace(args[-1], {binder: new})  # inner binders of that name are gone already
        done[node] = with_args(node, args)
    return done[root]
