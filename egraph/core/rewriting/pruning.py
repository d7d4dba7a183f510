"""Finding an operand of min, max or select, at any depth, that never shows in the value of the whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from quotient.core.facts.prover import Facts
from quotient.core.terms.algebra import Algebra, children_of
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import PARTIAL
from quotient.ir.ops import BOOL, INT

_MAX_COST = 20
_STEPS = 200


def pruned(facts: Facts, root: Term) -> Term | None:
    """A small term with such an operand left out, if the facts prove the two equal."""
    if root.cost > _MAX_COST or root.flags & ~PARTIAL or root.sort not in (INT, BOOL) or not facts.samples.count:
        return None
    algebra, sample = facts.algebra, facts.samples.of
    for part in _choosing_parts(root):
        for kept, dropped, shows in _choices(algebra, part):
            if len(part.args) == 2 and sample(kept) == sample(part):
                continue  # for a rule to find, if it can be proved
            if facts.samples.with_replaced(root, part, kept) != sample(root):
                continue
            candidate = algebra.substitute(root, {part: kept})
            if candidate.cost < root.cost and _agree(
                facts, shows(), algebra.substitute(root, {part: dropped}), candidate
            ):
                return candidate
    return None


def is_pruning(facts: Facts, root: Term, candidate: Term) -> bool:
    """Whether one term is another with an operand left out that the facts prove never shows."""
    substitute = facts.algebra.substitute
    return any(
        substitute(root, {part: kept}) is candidate
        and _agree(facts, shows(), substitute(root, {part: dropped}), candidate, 4 * _STEPS)
        for part in _choosing_parts(root)
        for kept, dropped, shows in _choices(facts.algebra, part)
    )


def _agree(facts: Facts, condition: Term, a: Term, b: Term, steps: int = _STEPS) -> bool:
    return facts.holds_where(condition, facts.algebra.apply(ops.EQ, (a, b), BOOL), steps)


def _choosing_parts(root: Term) -> list[Term]:
    """Those that no rule sees whole: below another operator, or with more than two operands."""
    found = {root: False}
    for term in (parts := [root]):
        for child in children_of(term):
            if child.args and child not in found:
                found[child] = found[term] or term.op not in (ops.ADD, ops.MUL)
                parts.append(child)
    return [
        term
        for term, is_inner in found.items()
        if (term.op is ops.SELECT and is_inner) or (term.op in (ops.MIN, ops.MAX) and (is_inner or len(term.args) > 2))
    ]


def _choices(algebra: Algebra, part: Term) -> Iterator[tuple[Term, Term, Callable[[], Term]]]:
    """What is left, the operand left out, and where that operand is the value of the part."""
    if part.op is ops.SELECT:
        condition, then, otherwise = part.args
        yield then, otherwise, partial(algebra.negate, condition)
        yield otherwise, then, lambda: condition
        return
    for place, dropped in enumerate(part.args):
        kept = algebra.flatten(part.op, part.args[:place] + part.args[place + 1 :])
        greater, lesser = (kept, dropped) if part.op is ops.MIN else (dropped, kept)
        yield kept, dropped, partial(algebra.at_least, greater, lesser, 1)
