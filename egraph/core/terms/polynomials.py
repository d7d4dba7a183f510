"""Dividing and factoring polynomials.

Division is long division by the leading monomial. Factoring is a greedy search in the manner of Horner's rule: it tries
a few divisors, factors the quotient and the rest in turn, and keeps the cheapest form. In `a * x + a * y + b`, the atom
`a` is shared, which gives `(x + y) * a + b`. Every form that it tries equals the polynomial, so stopping early loses
only cost.
"""

from __future__ import annotations

from collections import Counter
from math import gcd
from typing import Any

from quotient.core.terms.ring import Ring
from quotient.core.terms.term import NONLINEAR, Summands, Term, factors_of
from quotient.core.tuning import (
    FACTORING_BREADTH,
    MAX_DIVISION_STEPS,
    MAX_FACTORED_SUMMANDS,
    MAX_FACTORING_WORK,
    WIDELY_FACTORED_SUMMANDS,
)
from quotient.ir import ops
from quotient.ir.expr import UNIQUE


def content(term: Term) -> int:
    """Return the greatest common divisor of the coefficients and the constant."""
    return gcd(term.const, *term.summands.values())


def _monomial_quotient(ring: Ring, monomial: Term, divisor: Term) -> Term | None:
    if monomial is divisor:
        return ring.one
    if monomial.op is not ops.MUL or divisor.leaves & ~monomial.leaves:
        return None
    left = list(monomial.args)
    for atom in factors_of(divisor):
        if atom not in left:
            return None
        left.remove(atom)
    return ring.monomial(left)


def split_by_atom(ring: Ring, summands: Summands, atom: Term, shape: int) -> tuple[Term, Summands]:
    """Return `(k, rest)` such that some summands, of a sum with this shape, are `k * atom + rest`."""
    if not shape & NONLINEAR:
        others = summands.copy()
        return ring.literal(others.pop(atom, 0)), others
    cofactor: Summands = {}
    rest: Summands = {}
    const = 0
    ring.work += len(summands) >> 2
    for monomial, coefficient in summands.items():
        if monomial is atom:
            const = coefficient
        elif monomial.op is ops.MUL and (quotient := _monomial_quotient(ring, monomial, atom)) is not None:
            cofactor[quotient] = coefficient
        else:
            rest[monomial] = coefficient
    return ring.sum(cofactor, const) if cofactor else ring.literal(const), rest


def cofactor(ring: Ring, term: Term, atom: Term) -> Term:
    if term.shape & NONLINEAR:
        return split_by_atom(ring, term.summands, atom, term.shape)[0]
    return ring.literal(term.summands.get(atom, 0))


def _rank(monomial: Term) -> tuple[int, tuple[Any, ...]]:
    """Order monomials by their degree, and then by the keys of their factors."""
    return (len(monomial.args), monomial.key[3]) if monomial.op is ops.MUL else (1, (monomial.key,))


def _quotient_by_monomial(ring: Ring, term: Term, divisor: Term) -> Term | None:
    """Divide exactly by one scaled monomial, which takes no long division."""
    if term.const:
        return None
    ((lead, scale),) = divisor.summands.items()
    parts: list[tuple[Term, int]] = []
    for monomial, coefficient in term.summands.items():
        if coefficient % scale or (quotient := _monomial_quotient(ring, monomial, lead)) is None:
            return None
        parts.append((quotient, coefficient // scale))
    return ring.combine(parts)


def exact_quotient(ring: Ring, term: Term, divisor: Term) -> Term | None:
    """Return `k` such that `term` is `k * divisor`, if there is one."""
    if divisor is ring.one:
        return term
    if term is divisor:
        return ring.one
    if not divisor.summands:
        number = divisor.const
        if number and not term.summands:
            return None if term.const % number else ring.literal(term.const // number)
        if number == 0 or content(term) % number:
            return None
        return ring.sum({monomial: c // number for monomial, c in term.summands.items()}, term.const // number)
    if divisor.leaves & ~term.leaves:
        return ring.zero if term is ring.zero else None
    if len(divisor.summands) == 1 and not divisor.const:
        return _quotient_by_monomial(ring, term, divisor)
    lead = max(divisor.summands, key=_rank)
    parts: list[tuple[Term, int]] = []
    while term.summands and len(parts) < MAX_DIVISION_STEPS:
        top = max(term.summands, key=_rank)
        ring.work += len(term.summands)
        monomial = _monomial_quotient(ring, top, lead)
        coefficient, remainder = divmod(term.summands[top], divisor.summands[lead])
        if monomial is None or remainder:
            return None
        parts.append((monomial, coefficient))
        term = ring.combine(((term, 1), (ring.multiply(monomial, divisor), -coefficient)))
    return ring.combine(parts) if term is ring.zero else None


def divide(ring: Ring, term: Term, divisor: Term) -> tuple[Term, Term]:
    """Return `(k, rest)` such that `term` is `k * divisor + rest`, where `k` takes the evident multiples."""
    if not divisor.summands:
        number = divisor.const
        multiples = {monomial: c // number for monomial, c in term.summands.items() if number and c % number == 0}
        if not multiples:
            return ring.zero, term
        rest = {monomial: c for monomial, c in term.summands.items() if monomial not in multiples}
        return ring.sum(multiples), ring.sum(rest, term.const)
    if divisor.leaves & ~term.leaves or len(term.summands) > MAX_FACTORED_SUMMANDS:
        return ring.zero, term
    if len(divisor.summands) + bool(divisor.const) > 1:
        exact = exact_quotient(ring, term, divisor)
        if exact is not None:
            return exact, ring.zero
    lead = max(divisor.summands, key=_rank)
    parts: list[tuple[Term, int]] = []
    rest, const = dict(term.summands), term.const
    ring.work += 2 * len(rest)
    for top in sorted(rest, key=_rank, reverse=True):
        coefficient, remainder = divmod(rest.get(top, 0), divisor.summands[lead])
        if not coefficient or remainder or (monomial := _monomial_quotient(ring, top, lead)) is None:
            continue
        product = ring.multiply(monomial, divisor)
        if all(map(rest.get, product.summands)):
            parts.append((monomial, coefficient))
            const -= product.const * coefficient
            for other, c in product.summands.items():
                rest[other] -= c * coefficient
    return ring.combine(parts), ring.sum({m: c for m, c in rest.items() if c}, const) if parts else term


def _common_atoms(term: Term) -> list[Term]:
    if term.const or not term.summands:
        return []
    first, *others = term.summands
    if not set(first.atoms).intersection(*[monomial.atoms for monomial in others]):
        return []
    common = Counter(factors_of(first))
    for monomial in others:
        common &= Counter(factors_of(monomial))
    return list(common.elements())


def _kernel(ring: Ring, term: Term) -> Term:
    """Return the term without its content and common atoms."""
    common = ring.scale(ring.monomial(_common_atoms(term)), content(term))
    return exact_quotient(ring, term, common) or term


def _derivative(ring: Ring, term: Term, atom: Term) -> Term:
    """Return the derivative of a polynomial with respect to one of its atoms."""
    return ring.combine(
        (quotient, coefficient * factors_of(monomial).count(atom))
        for monomial, coefficient in term.summands.items()
        if (quotient := _monomial_quotient(ring, monomial, atom)) is not None
    )


def factors(ring: Ring, term: Term) -> list[Term]:
    """Return factors other than literals. Their product is the term, up to its content. They may be reducible."""
    found = _common_atoms(term)
    pending = [_kernel(ring, term)] if term.summands else []
    while pending:
        rest = pending.pop()
        for atom in rest.atoms if rest.shape & NONLINEAR else ():
            part = _kernel(ring, cofactor(ring, rest, atom))
            if part.summands and (other := exact_quotient(ring, rest, part)) is not None:
                pending += [part, other]
                break
        else:
            if rest.summands:
                found.append(rest)
    return found


class Factoring:
    """Finds a cheap way to write a polynomial as sums and products, with each inner sum a group."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._best: dict[Term, Term] = {}
        self._start = 0  # the ring's work when the present search began

    def cheapest(self, term: Term) -> Term:
        """Return the cheapest form of a term that a search of bounded work finds."""
        self._start = self._ring.work
        return self._search(term)

    def _search(self, term: Term) -> Term:
        if not term.shape & NONLINEAR or term.op is not ops.ADD or len(term.args) > MAX_FACTORED_SUMMANDS:
            return term
        best = self._best.get(term)
        if best is None:
            best = self._best[term] = term
            ring = self._ring
            for divisor in self._divisors(term) if ring.work - self._start < MAX_FACTORING_WORK else ():
                candidate = self._pull_out(term, divisor)
                if candidate.cost < best.cost:
                    best = candidate
                if best is not term and ring.work - self._start > MAX_FACTORING_WORK // 2:
                    break
            self._best[term] = best
        return best

    def _divisors(self, term: Term) -> list[Term]:
        """Return divisors to try: shared atoms, the sums that they multiply, factors of the input, and squares."""
        ring = self._ring
        ring.work += 4 * len(term.args) + len(ring.factors_seen) // 4
        seen = [factor for factor in ring.factors_seen if not (factor.leaves & ~term.leaves or factor.flags & UNIQUE)]
        is_wide = len(term.args) > WIDELY_FACTORED_SUMMANDS
        exact = [f for f in seen[:FACTORING_BREADTH] if f is not term and exact_quotient(ring, term, f) is not None]
        if exact and len(term.args) > FACTORING_BREADTH + 1:
            return exact[:1]
        counts = Counter(atom for monomial in term.summands for atom in dict.fromkeys(factors_of(monomial)))
        shared = [atom for atom, count in counts.items() if count > 1 and not atom.flags & UNIQUE]
        shared.sort(key=lambda atom: (1 - counts[atom]) * (atom.cost + 1))
        breadth = 1 if is_wide else FACTORING_BREADTH
        divisors = dict.fromkeys(shared[:breadth])
        for atom in shared[: breadth + 1]:
            kernel = _kernel(ring, cofactor(ring, term, atom))
            if kernel.summands and not kernel.flags & UNIQUE:
                divisors[kernel] = None
        divisors |= dict.fromkeys(seen[:breadth])
        for atom in shared[:breadth]:
            if any(monomial.args.count(atom) > 1 for monomial in term.summands if monomial.op is ops.MUL):
                kernel = _kernel(ring, _derivative(ring, term, atom))  # which a repeated factor divides
                if kernel.summands and not kernel.flags & UNIQUE:
                    divisors[kernel] = None
        return list(divisors)

    def _pull_out(self, term: Term, divisor: Term) -> Term:
        ring = self._ring
        quotient, rest = divide(ring, term, divisor)
        if not quotient.summands or len(rest.summands) >= len(term.summands):
            return term
        common = content(quotient) * (-1 if max(quotient.summands.values()) < 0 and quotient.const <= 0 else 1)
        divisor, rest = self._search(divisor), self._search(rest)
        candidates = []
        for scale in dict.fromkeys((1, common)):  # outside the group, the content may join an equal coefficient
            reduced = exact_quotient(ring, quotient, ring.literal(scale))
            assert reduced is not None
            product = ring.grouped_product(self._search(reduced), divisor)
            candidates.append(ring.combine(((product, scale), (rest, 1))))
        return min(candidates, key=lambda candidate: candidate.cost)
