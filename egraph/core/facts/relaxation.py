"""A short cut for inequalities that are linear but for `min`, `max` and division by literals, as most guards are.

Each such atom is replaced by a linear bound on it, until intervals settle what is left. A quotient is rounded in the
worse direction, so `(x + 4) // 2 - x // 2 >= 0` follows from `(x + 3) / 2 - x / 2 >= 0`. Unlike `inequalities`, this
uses no assumed relation, draws no sample and interns no subgoal, and is therefore several times quicker.
"""

from __future__ import annotations

from math import gcd

from quotient.core.facts.knowledge import Knowledge
from quotient.core.facts.values import linear
from quotient.core.terms.term import Summands, Term
from quotient.core.tuning import RELAXATION_WORK, TERM_WORK
from quotient.ir import ops


def holds_when_relaxed(knowledge: Knowledge, term: Term) -> bool:
    """Whether the short cut proves `term >= 0`."""
    return _holds(knowledge, term.summands, term.const, knowledge.algebra.work + RELAXATION_WORK)


def _holds(knowledge: Knowledge, summands: Summands, const: int, end: int) -> bool:
    algebra = knowledge.algebra
    algebra.work += TERM_WORK + len(summands)
    ranks = {atom: rank for atom, weight in summands.items() if (rank := _rank(atom, weight))}
    if not ranks or algebra.work > end:
        return linear([(knowledge.value(monomial), c) for monomial, c in summands.items()], const)[0] >= 0
    atom = max(ranks, key=ranks.__getitem__)
    rest = summands.copy()
    weight = rest.pop(atom)
    if atom.op is ops.MIN or atom.op is ops.MAX:
        cases = (_holds(knowledge, _plus(rest, arg, weight), const + weight * arg.const, end) for arg in atom.args)
        return all(cases) if (atom.op is ops.MIN) == (weight > 0) else any(cases)
    dividend, divisor = atom.args[0], atom.args[1].const
    if atom.op is ops.FLOORMOD:  # which is the dividend less a multiple of the quotient
        rest = _plus(rest, algebra.node(ops.FLOORDIV, atom.args, ops.INT), -weight * divisor)
        return _holds(knowledge, _plus(rest, dividend, weight), const + weight * dividend.const, end)
    # For an integer, `goal >= 0` follows from `stretch * goal + stretch - 1 >= 0`.
    common = gcd(weight, divisor)
    stretch, times = divisor // common, weight // common
    const = const * stretch + stretch - 1 + times * (dividend.const - (divisor - 1 if weight > 0 else 0))
    return _holds(knowledge, _plus({m: c * stretch for m, c in rest.items()}, dividend, times), const, end)


def _rank(atom: Term, weight: int) -> tuple[int, bool] | None:
    """Return how early to replace an atom, if at all: the outermost first, and then one that loses nothing by it."""
    op = atom.op
    if op is ops.MIN or op is ops.MAX:
        return atom.height, (op is ops.MIN) == (weight > 0)
    if (op is ops.FLOORDIV or op is ops.FLOORMOD) and atom.args[1].op is ops.CONST and atom.args[1].const > 0:
        return atom.height, op is ops.FLOORMOD
    return None


def _plus(summands: Summands, term: Term, times: int) -> Summands:
    """Return some summands with a multiple of a term's summands added."""
    total = summands.copy()
    for monomial, coefficient in term.summands.items():
        total[monomial] = total.get(monomial, 0) + coefficient * times
        if not total[monomial]:
            del total[monomial]
    return total
