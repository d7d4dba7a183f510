"""The ways to group what is left of a sum for one part of a pattern."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from quotient.ir import ops
from quotient.normal.algebra import Algebra
from quotient.normal.polynomials import factors
from quotient.normal.term import Summands, Term

Rest = tuple[Summands, int]  # the summands and the constant that no part has taken yet
NOTHING: Rest = ({}, 0)
_MAX_CHOICES = 24


def without(rest: Rest, part: Term, exactly: bool) -> Rest | None:
    """Take a term out of a sum that has each of its monomials with the same sign, or the same coefficient."""
    summands = dict(rest[0])
    for monomial, coefficient in part.summands.items():
        present = summands.pop(monomial, 0)
        if present * coefficient <= 0 or (exactly and present != coefficient):
            return None
        if present != coefficient:
            summands[monomial] = present - coefficient
    return summands, rest[1] - part.const


def common_literals(rest: Rest) -> list[int]:
    """Literals that the whole sum is a multiple of."""
    summands, const = rest
    if not summands:
        return [const] if const else []
    common = gcd(const, *summands.values())
    return [-common, common] if max(summands.values()) < 0 and const <= 0 else [common]


def partial_literals(rest: Rest, hints: list[int]) -> list[int]:
    """Literals that some summands are a multiple of, largest first, with those that they share with a hint."""
    found: set[int] = set()
    running = 0
    for coefficient in sorted(set(map(abs, rest[0].values())), reverse=True)[:_MAX_CHOICES]:
        running = gcd(running, coefficient)
        found.update((coefficient, running))
    found.update([gcd(number, hint) for number in found for hint in hints])
    found.discard(1)
    return sorted(found, reverse=True)


def common_factors(algebra: Algebra, rest: Rest) -> list[Term]:
    """Terms other than literals that the whole sum is a multiple of."""
    return list(dict.fromkeys(factors(algebra, algebra.sum(*rest))))[:_MAX_CHOICES]


def partial_factors(rest: Rest) -> list[Term]:
    """Atoms that multiply other atoms."""
    return list({atom: None for monomial in rest[0] if monomial.op is ops.MUL for atom in monomial.args})[:_MAX_CHOICES]


def single_summands(algebra: Algebra, rest: Rest, whole_first: bool) -> Iterator[tuple[Term, Rest]]:
    """Each summand alone, and all of them together, with what each choice leaves."""
    summands, const = rest
    if whole_first and (len(summands) > 1 or const):
        yield algebra.sum(summands, const), NOTHING
    for monomial in list(summands)[:_MAX_CHOICES]:
        others = dict(summands)
        yield algebra.sum({monomial: others.pop(monomial)}), (others, const)


def by_sign(algebra: Algebra, rest: Rest) -> Iterator[tuple[Term, Rest]]:
    """The positive summands, with the constant on either side."""
    summands, const = rest
    positive = {monomial: c for monomial, c in summands.items() if c > 0}
    negative = {monomial: c for monomial, c in summands.items() if c < 0}
    yield algebra.sum(positive, const), (negative, 0)
    if const:
        yield algebra.sum(positive), (negative, const)
