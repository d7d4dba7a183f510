"""Making a draft easier to match, by giving the operands of `min`, `max`, `abs` and `%` variables of their own.

In `abs(x - y) + x - y` the sum `x - y` is one unknown, and a change of variables shows it: `abs(u) + u`. Where a sum
has no variable to spare, as `z - y` has none in `min(x, y) + max(z, z + x - y)`, the guard says what it equals. The
rule then matches however that equality comes about.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, apply, const, postorder
from quotient.ir.paths import at, put
from quotient.ir.scope import free_variables
from quotient.ir.sums import compares_integers, difference, summands
from quotient.rules.meaning import conjunction
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric
from quotient.suggestion.drafts import RING, Draft, NormalForm, is_linear, places, tidied


def with_other_variables(draft: Draft, normal_form: NormalForm) -> Iterator[Draft]:
    """Yield the draft with a variable for an operand that is a sum, and one of the sum's own solved for."""
    operands = [arg for node in postorder(draft.lhs) if _has_operands(node) for arg in node.args]
    divided = set(postorder(*[n for n in postorder(draft.rhs, draft.guard) if n.op.restricts and is_numeric(n)]))
    for operand in operands if not draft.lhs.flags & HAS_BINDER else ():
        for old, sign in summands(operand).parts[::-1] if operand.op in RING else ():
            if old.op is not ops.VAR or old in operands or old in divided:
                continue
            new = draft.fresh()
            solved = {old: old + (new - operand) * sign}
            lhs, rhs = (normal_form(exprs.replace(side, solved)) for side in (draft.lhs, draft.rhs))
            guard = _with_normal_sums(exprs.replace(draft.guard, solved), normal_form)
            variables = set(free_variables(lhs))
            gain = draft.lhs.cost - lhs.cost
            is_simpler = gain >= 0 if _adds_several(lhs) else gain > 0 and rhs.cost <= draft.rhs.cost
            if is_simpler and lhs.args and old not in variables and variables.issuperset(free_variables(rhs, guard)):
                yield replace(draft.widened(lhs, rhs, {new: operand}), guard=guard, is_as_written=False)
    for node in postorder(draft.lhs):
        if node.op is ops.MUL and node.args[0].op is ops.VAR and is_literal_variable(node.args[1]):
            yield from _without_scale(draft, node.args[0], node.args[1], normal_form)


def _without_scale(draft: Draft, old: Expr, scale: Expr, normal_form: NormalForm) -> Iterator[Draft]:
    """Yield the draft with one variable for a product, if its two factors count only as that product."""
    parts, new = (draft.lhs, draft.rhs, draft.guard), draft.fresh()
    lhs, rhs, guard = plain = [tidied(exprs.replace(part, {old: new, scale: const(1)})) for part in parts]
    if all(
        normal_form(exprs.replace(a, {new: old * scale})) is normal_form(b) for a, b in zip(plain, parts, strict=True)
    ):
        yield replace(draft.widened(lhs, rhs, {new: old * scale}), guard=guard, is_as_written=False)


def with_equations(draft: Draft) -> Iterator[Draft]:
    """Yield the draft with a variable for an operand that others determine, and a guard that says how."""
    lhs = draft.lhs
    for path, operand in reversed(list(places(lhs))[1:]) if not lhs.flags & HAS_BINDER else ():
        parent, new = at(lhs, path[:-1]), draft.fresh()
        is_dividend = parent.op is ops.FLOORMOD and path[-1:] == (0,)
        is_sum = operand.args and all(not node.args or node.op in (*RING, ops.BITNOT) for node in postorder(operand))
        is_side = parent is lhs and compares_integers(lhs) and operand.op is ops.VAR
        is_beside = parent.op.divides and path[-1] == 0 and _adds_several(lhs) and parent.op is not ops.FLOORMOD
        if is_side or (is_sum and (is_beside or parent.op in (ops.MIN, ops.MAX, ops.BITAND))):
            clause = apply(ops.EQ, new, operand)
        elif is_dividend and _adds_several(lhs) and not is_numeric(operand):
            clause = apply(ops.EQ, (new - operand) % parent.args[1], 0)
        else:
            continue
        wider = put(lhs, path, new)
        others = [v for v in draft.variables if not is_literal_variable(v)]
        if set(free_variables(wider)) >= {*free_variables(draft.rhs, draft.guard, operand), *others}:
            yield replace(draft.widened(wider, draft.rhs, {new: operand}), guard=conjunction([draft.guard, clause]))


def _has_operands(node: Expr) -> bool:
    return node.op in (ops.MIN, ops.MAX, ops.ABS) or node.op.divides


def _adds_several(term: Expr) -> bool:
    """Tell whether a term is a sum, or compares one, with several parts that are no products of variables."""
    parts = (difference(term)[1] if compares_integers(term) else summands(term)).parts
    return sum(not is_linear(part) for part, _ in parts) > 1


def _with_normal_sums(claim: Expr, normal_form: NormalForm) -> Expr:
    if claim.sort == ops.INT:
        return normal_form(claim)
    return exprs.with_args(claim, [_with_normal_sums(arg, normal_form) for arg in claim.args])
