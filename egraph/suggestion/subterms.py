"""Making a draft more general by putting variables in the place of its subterms, and by leaving out its context."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial, reduce

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, apply, is_literal, postorder
from quotient.ir.scope import free_variables
from quotient.ir.sums import Sum, summands
from quotient.rules.meaning import negation
from quotient.rules.patterns import is_numeric
from quotient.suggestion.drafts import Draft, NormalForm, is_linear, places


def without_context(lhs: Expr, rhs: Expr, in_any_order: bool) -> Iterator[tuple[Expr, Expr]]:
    """Yield ever smaller parts of two terms, outside which they are the same. Summands may match `in_any_order`."""
    while not (lhs.flags | rhs.flags) & HAS_BINDER:
        if (differing := differing_arguments(lhs, rhs)) is not None:
            lhs, rhs = differing
        elif in_any_order and lhs.sort == ops.INT and (shared := _shared_summands(lhs, rhs)):
            lhs, rhs = (
                Sum([p for p in side.parts if p not in shared], side.offset).written()
                for side in map(summands, (lhs, rhs))
            )
        elif in_any_order and lhs.op.associative and lhs.op is rhs.op and (rest := _other_operands(lhs, rhs)):
            lhs, rhs = rest
        else:
            return
        yield lhs, rhs


def differing_arguments(lhs: Expr, rhs: Expr) -> tuple[Expr, Expr] | None:
    """Return the one argument in which two nodes differ, if that is all."""
    differing = [(a, b) for a, b in zip(lhs.args, rhs.args, strict=False) if a is not b]
    is_alike = (lhs.op, lhs.value, len(lhs.args), len(differing)) == (rhs.op, rhs.value, len(rhs.args), 1)
    return differing[0] if is_alike else None


def _shared_summands(lhs: Expr, rhs: Expr) -> list[tuple[Expr, int]]:
    left, right = Counter(summands(lhs).parts), Counter(summands(rhs).parts)
    return [part for part, times in left.items() if right[part] == times]


def _other_operands(lhs: Expr, rhs: Expr) -> tuple[Expr, Expr] | None:
    """Return two chains of one operator without the first operand that each has once, if there is one."""

    def operands(node: Expr) -> list[Expr]:
        return [part for arg in node.args for part in operands(arg)] if node.op is lhs.op else [node]

    left, right = operands(lhs), operands(rhs)
    if (shared := next((part for part in left if left.count(part) == right.count(part) == 1), None)) is None:
        return None
    first, second = (reduce(partial(apply, lhs.op), [p for p in side if p is not shared]) for side in (left, right))
    return first, second


def restated(draft: Draft, normal_form: NormalForm) -> Iterator[Draft]:
    """Yield the draft with the left side's spelling wherever the right side has one of its parts in another."""
    parts = [node for node in postorder(draft.lhs) if node.args and node is not draft.lhs]
    if not draft.lhs.flags & HAS_BINDER:
        spellings = {normal_form(p): p for p in [*[negation(p) for p in parts if p.sort == ops.BOOL], *parts]}
        named = {n: spellings[normal_form(n)] for n in postorder(draft.rhs) if n.args and normal_form(n) in spellings}
        if (
            rhs := exprs.replace(draft.rhs, {old: new for old, new in named.items() if old not in parts})
        ) is not draft.rhs:
            yield replace(draft, rhs=rhs)


def shared_subterms(draft: Draft, tried: Container[Expr]) -> Iterator[tuple[Expr, Draft]]:
    """Yield each subterm that both sides have, or the left side twice, with the draft that has a variable for it."""
    uses, kept = Counter(node for _, node in places(draft.lhs)), set(postorder(draft.rhs))
    for node in sorted(uses, key=lambda node: -node.cost):
        if node not in tried and (node in kept or uses[node] > 1) and (wider := with_variable(draft, node)):
            yield node, wider


def lone_subterms(draft: Draft, tried: Container[Expr]) -> Iterator[tuple[Expr, Draft]]:
    """Do the same for a subterm of the left side alone, of which the rule may need just a bound or a divisor."""
    for path, node in places(draft.lhs):
        if node not in tried and (wider := with_variable(draft, node)):
            is_apart = not set(free_variables(node)) & set(free_variables(wider.lhs))
            is_condition = node.sort == ops.BOOL and path[-1] == 0 and draft.lhs.op is ops.SELECT
            if is_apart or is_condition or is_linear(node):
                yield node, wider


def with_variable(draft: Draft, node: Expr) -> Draft | None:
    """Return the draft with a variable for a subterm, unless the right side would then have one that is unbound."""
    if (
        node is draft.lhs
        or node.op is ops.VAR
        or is_literal(node)
        or (is_numeric(node) and free_variables(node))
        or node.sort == ops.FUNCTION_SORT
    ):
        return None
    if not set(free_variables(node)) <= set(draft.variables):  # it has a bound variable
        return None
    named = {node: (variable := draft.fresh(node.sort, is_numeric(node)))}
    lhs, rhs = exprs.replace(draft.lhs, named), exprs.replace(draft.rhs, named)
    is_bound = set(free_variables(rhs)) <= set(free_variables(lhs))
    return draft.widened(lhs, rhs, {variable: node}) if is_bound else None
