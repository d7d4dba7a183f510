"""What a rule's right side may need that its left side does not give, and so which matches egglog cannot apply."""

from __future__ import annotations

from quotient.core import CompiledRule
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, IMPURE, Expr, postorder, requirement
from quotient.ir.ops import SAME
from quotient.rules.patterns import is_numeric


def is_for_python(source: CompiledRule | None, pattern: Expr) -> bool:
    """Tell whether every match needs more than egglog can do."""
    if source is None:
        return pattern.op.total is None  # only Python can compute it
    lhs, rhs = source.rewrite.lhs, source.rewrite.rhs
    if (lhs.flags | rhs.flags) & (HAS_BINDER | IMPURE):
        return True
    if any(node.sort == SAME and node.op in (ops.CALL, ops.PROJECT) for node in postorder(rhs, *source.clauses)):
        return True  # its sort depends on the terms
    if source.is_shipped:  # verified to divide by zero only where its left side does
        return False
    matched = set(postorder(lhs))
    if any(node.op.partial and (node not in matched or _is_lazy(lhs)) for node in postorder(rhs)):
        return True
    nonzero = [c.args for c in source.clauses if c.op in (ops.NE, ops.LT, ops.GT)]
    return not all(
        is_numeric(need) or need in source.clauses or (need.op is ops.NE and {need.args, need.args[::-1]} & {*nonzero})
        for need in new_requirements(lhs, rhs)
    )


def new_requirements(lhs: Expr, rhs: Expr) -> list[Expr]:
    """Return what the right side's divisions and shifts require that might fail where the left side is defined."""
    old = set() if _is_lazy(lhs) else set(map(requirement, postorder(lhs)))
    new = [requirement(node) for node in postorder(rhs) if not is_numeric(node)]
    return [need for need in new if need is not None and need not in old]


def _is_lazy(pattern: Expr) -> bool:
    return any(node.op.lazy for node in postorder(pattern))


def may_expose_a_division(lhs: Expr, rhs: Expr) -> bool:
    """Tell whether the right side might evaluate a variable's term, or call it, where the left side does not."""
    return _is_lazy(lhs) or any(node.op is ops.CALL for node in postorder(rhs))
