"""The ways to group what is left of a sum, its summands and its constant, for one part of a pattern.

There are exponentially many ways to split a sum, so only those that rules have use for are offered. For `x * $a + y` in
`8 * i + 4 * j + k`, the literal `$a` is 8 or 4, and `x` then takes all the multiples: `i`, or `2 * i + j`. A grouping
that is left out loses a match, and cannot make a wrong one.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from quotient.core.terms.algebra import Algebra
from quotient.core.terms.polynomials import factors
from quotient.core.terms.term import Summands, Term
from quotient.core.tuning import MAX_GROUPINGS
from quotient.ir import ops


def without(summands: Summands, part: Term, exactly: bool) -> Summands | None:
    """Take a term's summands out of a sum that has each with the same sign, or the same coefficient."""
    for monomial, coefficient in part.summands.items():
        present = summands.get(monomial, 0)
        if present * coefficient <= 0 or (exactly and present != coefficient):
            return None
    left = dict(summands)
    for monomial, coefficient in part.summands.items():
        left[monomial] -= coefficient
        if not left[monomial]:
            del left[monomial]
    return left


def ratio(summands: Summands, const: int, unit: Term) -> int | None:
    """Return how many times a term occurs, judged by its first summand."""
    have, wanted = const, unit.const
    for monomial, coefficient in unit.summands.items():
        have, wanted = summands.get(monomial, 0), coefficient
        break
    return None if not wanted or have % wanted else have // wanted


def common_literals(summands: Summands, const: int) -> list[int]:
    """Return literals that the whole sum is a multiple of."""
    if not summands:
        return [const] if const else []
    common = gcd(const, *summands.values())
    return [-common, common] if max(summands.values()) < 0 and const <= 0 else [common]


def partial_literals(summands: Summands, *hints: int) -> list[int]:
    """Return literals that some summands are a multiple of, largest first, with those that they share with a hint."""
    found: set[int] = set()
    running = 0
    for coefficient in sorted(set(map(abs, summands.values())), reverse=True)[:MAX_GROUPINGS]:
        running = gcd(running, coefficient)
        found.update((coefficient, running))
    found.update([gcd(number, hint) for number in found for hint in hints])
    found.discard(1)
    return sorted(found, reverse=True)


def common_factors(algebra: Algebra, whole: Term) -> list[Term]:
    """Return terms other than literals that the whole sum is a multiple of."""
    return list(dict.fromkeys(factors(algebra, whole)))[:MAX_GROUPINGS] if whole.summands else []


def partial_factors(summands: Summands) -> list[Term]:
    """Return atoms that multiply other atoms."""
    atoms = {atom: None for monomial in summands if monomial.op is ops.MUL for atom in monomial.args}
    return list(atoms)[:MAX_GROUPINGS]


def single_summands(
    algebra: Algebra, summands: Summands, const: int, whole_first: bool
) -> Iterator[tuple[Term, Summands, int]]:
    """Yield each summand alone, and all of them together, with what each choice leaves."""
    if whole_first and (len(summands) > 1 or const):
        yield algebra.sum(summands, const), {}, 0
    for monomial in list(summands)[:MAX_GROUPINGS]:
        others = dict(summands)
        coefficient = others.pop(monomial)
        yield monomial if coefficient == 1 else algebra.sum({monomial: coefficient}), others, const


def by_sign(algebra: Algebra, summands: Summands, const: int) -> Iterator[tuple[Term, Summands, int]]:
    """Yield the positive summands, with the constant on either side."""
    positive = {monomial: c for monomial, c in summands.items() if c > 0}
    negative = {monomial: c for monomial, c in summands.items() if c < 0}
    yield algebra.sum(positive, const), negative, 0
    if const:
        yield algebra.sum(positive), negative, const
