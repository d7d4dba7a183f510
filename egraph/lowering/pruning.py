"""Finding an operand of min, max or select, at any depth, that never shows in the value of the whole."""

from __future__ import annotations

from collections.abc import Iterator

from quotient.facts.prover import Facts
from quotient.ir import ops
from quotient.ir.expr import PARTIAL
from quotient.ir.ops import BOOL, INT
from quotient.normal.algebra import Algebra, children_of
from quotient.normal.term import Term

_MAX_COST = 32
_STEPS = 200


def pruned(facts: Facts, root: Term) -> Term | None:
    """A small term with such an operand left out, if the facts prove the two equal."""
    if root.cost > _MAX_COST or root.flags & ~PARTIAL or root.sort not in (INT, BOOL) or not facts.samples.count:
        return None
    algebra, lanes = facts.algebra, facts.samples.of
    for part in _choosing_parts(root):
        for simpler in _simpler(algebra, part):
            if lanes(simpler) == lanes(part) and len(part.args) == 2:
                continue  # for a rule to find, if it can be proved
            if facts.samples.with_replaced(root, part, simpler) == lanes(root):
                candidate = algebra.substitute(root, {part: simpler})
                if candidate.cost < root.cost and facts.holds(algebra.apply(ops.EQ, (root, candidate), BOOL), _STEPS):
                    return candidate
    return None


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


def _simpler(algebra: Algebra, part: Term) -> Iterator[Term]:
    if part.op is ops.SELECT:
        yield from part.args[1:]
    else:
        for place in range(len(part.args)):
            yield algebra.flatten(part.op, part.args[:place] + part.args[place + 1 :])
