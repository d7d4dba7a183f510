"""What makes a nonlinear problem easy: changes of unknowns, and true statements about its products.

To show `(x * y + z) // y == x + z // y`, write `z` as `y * q + r` and count the outer quotient from `x + q`. The
multiples of `y` then cancel, and one product is left: `y` times the gap between the quotients. A linear solver can take
that product for an unknown of its own, once it is told how the signs of two integers bound their product.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import combinations

from quotient.rules import polynomial as poly
from quotient.rules.encoding import MAX_DEGREE, MAX_TERMS, Division, Problem, Script
from quotient.rules.polynomial import Monomial, Polynomial

_MAX_PRODUCTS = 400
_MAX_FACTORS = 150


class Order(Enum):
    """Which division's equation is used first."""

    INNERMOST = auto()
    LARGEST_DIVISOR = auto()
    LAST = auto()


def eliminate(problem: Problem, order: Order) -> Problem:
    """Return the problem in other unknowns: `x` is written as `d * q + r`, so that multiples of `d` cancel."""
    problem = replace(problem, polynomials=list(problem.polynomials))
    polynomials = problem.polynomials
    for place in problem.zeros:
        _solve(problem, polynomials[place], sorted(poly.solvable_for(polynomials[place]), reverse=True))

    def urgency(division: Division) -> tuple[bool, int]:
        size = poly.degree(polynomials[division.divisor]) if order is Order.LARGEST_DIVISOR else 0
        return bool(polynomials[division.remainder]), -size  # exact divisions come first

    waiting = problem.divisions[::-1] if order is Order.LAST else list(problem.divisions)
    done: list[Division] = []
    while waiting:
        division = min(waiting, key=urgency)
        waiting.remove(division)
        _use_exact_products(problem, division, done)
        done.append(division)
        _take_out_multiples(problem, division)
        balance = problem.balance(division)
        remainders = _unknowns(problem, [other.remainder for other in problem.divisions])
        divisors = _unknowns(problem, [other.divisor for other in problem.divisions])
        own = _unknowns(problem, [division.remainder])
        # A remainder's bounds, and a divisor's sign, are of most use while it is one unknown.
        choices = [u for u in poly.solvable_for(balance) if not own or u in own or u not in remainders | divisors]
        _solve(problem, balance, sorted(choices, key=lambda u: (u in remainders, u in divisors, u)))
    return problem


def _unknowns(problem: Problem, places: list[int]) -> set[int]:
    polynomials = [problem.polynomials[place] for place in places]
    return {unknown for p in polynomials if len(p) == 1 for monomial in p for unknown in monomial}


def _use_exact_products(problem: Problem, division: Division, done: list[Division]) -> None:
    """Where a product is known to be `d * q`, as `y * k % d == 0` says, write it so in the dividend."""
    if any(division.dividend in other for other in done):  # their equations must stay as they are
        return
    polynomials = problem.polynomials
    for other in done:
        product = polynomials[other.dividend]
        if len(product) == 1 and poly.degree(product) > 1 and not polynomials[other.remainder]:
            multiple = poly.evident_multiple(polynomials[division.dividend], product)
            zero = poly.multiply(multiple, problem.balance(other))
            polynomials[division.dividend] = poly.add(polynomials[division.dividend], zero, -1)


def _take_out_multiples(problem: Problem, division: Division) -> None:
    """Where the dividend is `k * d + rest`, count the quotient from `k`."""
    dividend, divisor, quotient, _ = (problem.polynomials[place] for place in division)
    multiple = poly.evident_multiple(dividend, divisor)
    for unknown in poly.solvable_for(quotient) if multiple and len(quotient) == 1 else ():
        if not any(unknown in monomial for monomial in multiple):  # or the change could not be undone
            _substitute(problem, unknown, poly.add({(unknown,): 1}, multiple, quotient[unknown,]))


def _solve(problem: Problem, zero: Polynomial, choices: list[int]) -> None:
    for unknown in choices[:1]:
        _substitute(problem, unknown, poly.add({(unknown,): 1}, zero, -zero[unknown,]))


def _substitute(problem: Problem, unknown: int, value: Polynomial) -> None:
    """Replace an unknown throughout the problem, unless the result would be too large."""
    power = max((monomial.count(unknown) for p in problem.polynomials for monomial in p), default=0)
    if len(value) ** power <= MAX_TERMS:
        changed = [poly.substitute(p, unknown, value) for p in problem.polynomials]
        if all(len(p) <= MAX_TERMS and poly.degree(p) <= MAX_DEGREE for p in changed):
            problem.polynomials[:] = changed


def product_lemmas(problem: Problem, script: Script, novelty: int) -> Iterator[str]:
    """Yield bounds on products by the signs of their factors, each with at most `novelty` new monomials."""
    monomials = {monomial: None for p in problem.facts() for monomial in p if len(monomial) > 1}
    multipliers = _distinct([*(problem.polynomials[d.divisor] for d in problem.divisions), *_factors(monomials)])
    others = _distinct([*multipliers, *(problem.polynomials[place] for place in problem.compared), *_gaps(problem)])
    found = []
    for place, a in enumerate(multipliers[:_MAX_FACTORS]):
        for b in others[place:_MAX_FACTORS]:
            product = poly.multiply(a, b)
            products = [monomial for monomial in product if len(monomial) > 1]
            new = sum(monomial not in monomials for monomial in products)
            if new <= novelty and new < len(products):
                found.append((new, (a, b, product)))
    for _, polynomials in sorted(found, key=lambda item: item[0])[:_MAX_PRODUCTS]:
        yield "(let ((a {}) (b {}) (p {})) {})".format(*map(script.term, polynomials), _SIGNS)


# With a and b at least 1, (a - 1) * (b - 1) >= 0; and so on in each quadrant.
_SIGNS = """(and
(=> (or (= a 0) (= b 0)) (= p 0))
(=> (and (> a 0) (> b 0)) (>= p (+ a b (- 1)))) (=> (and (< a 0) (< b 0)) (>= p (- (- a) b 1)))
(=> (and (> a 0) (< b 0)) (<= p (+ (- a) b 1))) (=> (and (< a 0) (> b 0)) (<= p (+ a (- b) 1)))
(=> (= a 1) (= p b)) (=> (= b 1) (= p a)) (=> (= a (- 1)) (= p (- b))) (=> (= b (- 1)) (= p (- a))))"""


def _factors(monomials: dict[Monomial, None]) -> Iterator[Polynomial]:
    for monomial in monomials:
        for place, unknown in enumerate(monomial):
            yield {(unknown,): 1}
            yield {monomial[:place] + monomial[place + 1 :]: 1}


def _gaps(problem: Problem) -> Iterator[Polynomial]:
    """Yield what multiplies a divisor in each comparison, and how quotients differ. These make a quotient unique."""
    polynomials = problem.polynomials
    divisors = _distinct([polynomials[division.divisor] for division in problem.divisions])
    for p in [*(polynomials[place] for place in problem.compared), *map(problem.balance, problem.divisions)]:
        for divisor in divisors:
            yield poly.evident_multiple(p, divisor)
    for first, second in combinations(problem.divisions, 2):
        for sign in (1, -1):
            if polynomials[first.divisor] == poly.add({}, polynomials[second.divisor], sign):
                yield poly.add(polynomials[first.quotient], polynomials[second.quotient], -1)
                yield poly.add(polynomials[first.quotient], polynomials[second.quotient])


def _distinct(polynomials: list[Polynomial]) -> list[Polynomial]:
    """Return the polynomials that are not constant, without repeats up to sign."""
    found: dict[frozenset[tuple[Monomial, int]], Polynomial] = {}
    for p in polynomials:
        if not poly.is_constant(p):
            found.setdefault(frozenset(poly.add({}, p, 1 if p[max(p)] > 0 else -1).items()), p)
    return list(found.values())
