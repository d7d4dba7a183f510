"""What each operator says about its result: inequalities that bound it, and cases that define it.

The prover knows the operators only through this module. For `q = x // 4`, the inequalities are `x - 4 * q >= 0` from
above and `4 * q + 3 - x >= 0` from below. For `abs(x)`, the cases are `x` where `x >= 0`, and `-x` elsewhere. An atom's
cases always cover every point.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf

from quotient.core.facts.bits import mask_inequalities
from quotient.core.facts.knowledge import Knowledge
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_ENUMERATED
from quotient.ir import ops
from quotient.ir.ops import INT, Op

Case = tuple[Term, Term]  # a condition, and what the atom equals under it


def inequalities(knowledge: Knowledge, atom: Term, upper: bool, nonnegative: Callable[[Term], bool]) -> list[Term]:
    """Return terms that are at least 0 and bound the atom from above, or else from below."""
    algebra, op, args = knowledge.algebra, atom.op, atom.args
    if op is (ops.MIN if upper else ops.MAX):
        return [algebra.subtract(arg, atom) if upper else algebra.subtract(atom, arg) for arg in args]
    if op is not ops.FLOORDIV and op is not ops.FLOORMOD:
        return mask_inequalities(algebra, atom, upper, nonnegative) if op is ops.BITAND else []
    dividend, divisor = args
    if not nonnegative(algebra.shift(divisor, -1)):
        return []
    quotient, remainder = (algebra.node(kind, args, INT) for kind in (ops.FLOORDIV, ops.FLOORMOD))
    excess = algebra.subtract(dividend, algebra.multiply(quotient, divisor))  # the remainder, spelled out
    low, high, _, _ = knowledge.value(remainder)
    if op is ops.FLOORMOD:
        found = [algebra.subtract(excess, atom) if upper else algebra.subtract(atom, excess)]
        if upper and divisor.summands:
            found.append(algebra.subtract(divisor, atom, -1))
    elif upper:
        found = [algebra.shift(excess, -int(max(low, 0)))]
    else:
        found = [algebra.subtract(divisor, excess, -1)] if divisor.summands else []
        if high != inf:
            found.append(algebra.scale(excess, -1, int(high)))
    if upper and (divisor.summands or op is ops.FLOORMOD) and knowledge.value(dividend)[0] >= 0:
        found.append(algebra.subtract(dividend, atom))
    return found


def cases(knowledge: Knowledge, atom: Term) -> list[Case]:
    """Return conditions that cover every point, for an atom that is defined piece by piece."""
    algebra, op, args = knowledge.algebra, atom.op, atom.args

    def either(condition: Term, then: Term, otherwise: Term) -> list[Case]:
        return [(condition, then), (algebra.negate(condition), otherwise)]

    def minus(term: Term) -> Term:
        return algebra.scale(term, -1)

    def divided(kind: Op, dividend: Term, divisor: Term) -> Term:
        return algebra.apply(kind, (dividend, divisor), INT)

    if op is ops.SELECT:
        return either(*args)
    if op is ops.MIN or op is ops.MAX:
        a, b, *others = args
        is_first = algebra.at_least(b, a) if op is ops.MIN else algebra.at_least(a, b)
        return either(is_first, algebra.flatten(op, (a, *others)), algebra.flatten(op, (b, *others)))
    if op is ops.ABS:
        return either(algebra.compare(ops.GE, args[0]), args[0], minus(args[0]))
    if not op.divides:
        meaning = knowledge.meaning(atom)
        return [] if meaning is None else [(algebra.true, meaning)]
    x, y = args
    is_quotient = op in (ops.FLOORDIV, ops.TRUNCDIV, ops.EUCDIV)
    if op is ops.CEILDIV:
        return [(algebra.true, minus(divided(ops.FLOORDIV, minus(x), y)))]
    if op is ops.TRUNCDIV or op is ops.TRUNCMOD:
        kind = ops.EUCDIV if is_quotient else ops.EUCMOD
        return either(algebra.compare(ops.GE, x), divided(kind, x, y), minus(divided(kind, minus(x), y)))
    kind = ops.FLOORDIV if is_quotient else ops.FLOORMOD
    if op is not kind:
        by_magnitude = divided(kind, x, minus(y))
        below = minus(by_magnitude) if is_quotient else by_magnitude
        return either(algebra.compare(ops.GE, y), divided(kind, x, y), below)
    if knowledge.value(y)[0] > 0:
        return []
    mirrored = divided(kind, minus(x), minus(y))
    return [
        (algebra.at_least(y, algebra.one), atom),
        (algebra.compare(ops.EQ, y), algebra.zero if is_quotient else x),
        (algebra.at_least(minus(y), algebra.one), mirrored if is_quotient else minus(mirrored)),
    ]


def enumerated(knowledge: Knowledge, atom: Term) -> list[Case]:
    """Return a case for each value of an atom that has few, or for each remainder of a quotient."""
    algebra = knowledge.algebra
    for term in (atom, algebra.node(ops.FLOORMOD, atom.args, INT)) if atom.op is ops.FLOORDIV else (atom,):
        low, high, step, _ = knowledge.value(term)
        if step and low != -inf and high != inf and high - low < MAX_ENUMERATED * step:
            numbers = range(int(low), int(high) + 1, step)
            return [
                (algebra.compare(ops.EQ, algebra.shift(term, -n)), algebra.literal(n) if term is atom else atom)
                for n in numbers
            ]
    return []
