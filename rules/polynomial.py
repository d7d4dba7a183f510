"""Polynomials over numbered integer unknowns, for the verifier. It shares no arithmetic with the engine it checks."""

from __future__ import annotations

from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # sorted, with repeats
Polynomial: TypeAlias = dict[Monomial, int]  # never changed once built; no coefficient is 0


def constant(value: int) -> Polynomial:
    return {(): value} if value else {}


def is_constant(p: Polynomial) -> bool:
    return not any(p)


def degree(p: Polynomial) -> int:
    return max(map(len, p), default=0)


def add(p: Polynomial, q: Polynomial, times: int = 1) -> Polynomial:
    """Return `p + q * times`."""
    total = dict(p)
    for monomial, coefficient in q.items():
        total[monomial] = total.get(monomial, 0) + coefficient * times
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for left, a in p.items():
        for right, b in q.items():
            monomial = tuple(sorted(left + right))
            total[monomial] = total.get(monomial, 0) + a * b
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def substitute(p: Polynomial, unknown: int, value: Polynomial) -> Polynomial:
    total = {monomial: coefficient for monomial, coefficient in p.items() if unknown not in monomial}
    for monomial, coefficient in p.items():
        if unknown in monomial:
            term = {tuple(factor for factor in monomial if factor != unknown): coefficient}
            for _ in range(monomial.count(unknown)):
                term = multiply(term, value)
            total = add(total, term)
    return total


def cofactor(monomial: Monomial, factor: Monomial) -> Monomial | None:
    """Return `monomial / factor`, if that is a monomial."""
    rest = list(monomial)
    for unknown in factor:
        if unknown not in rest:
            return None
        rest.remove(unknown)
    return tuple(rest)


def evident_multiple(p: Polynomial, divisor: Polynomial) -> Polynomial:
    """Return a `k` for which `p - k * divisor` has fewer terms than `p`, or else 0."""
    multiple: Polynomial = {}
    if divisor:
        leading = max(divisor, key=lambda monomial: (len(monomial), monomial))
        for monomial in sorted(p, key=lambda monomial: (len(monomial), monomial), reverse=True):
            rest = cofactor(monomial, leading)
            if rest is not None and monomial in p and p[monomial] % divisor[leading] == 0:
                term = {rest: p[monomial] // divisor[leading]}
                reduced = add(p, multiply(term, divisor), -1)
                if len(reduced) < len(p):
                    p, multiple = reduced, add(multiple, term)
    return multiple


def solvable_for(p: Polynomial) -> list[int]:
    """Return the unknowns that `p == 0` gives as polynomials in the others."""
    in_products = {unknown for monomial in p if len(monomial) > 1 for unknown in monomial}
    return [m[0] for m, coefficient in p.items() if len(m) == 1 and abs(coefficient) == 1 and m[0] not in in_products]
