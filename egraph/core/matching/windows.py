"""Matching in a wide sum, `min`, `max`, `and` or `or`, a few neighbouring parts at a time.

A pattern with three parts can lie in 300 operands in 26 million ways, and the search starts again after each rewrite.
But parts that a rule combines nearly always have the same variables. So the parts are sorted by their variables and cut
into overlapping windows, and a match in a window is widened to a match in the whole term. In
`a // 4 * 4 + b // 4 * 4 + ... + a % 4 + b % 4 + ...`, the two parts with `a` fall in one window.
"""

from __future__ import annotations

from collections import Counter
from operator import attrgetter

from quotient.core.matching.templates import FIRST_BINDING, Registers
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.term import Term
from quotient.core.tuning import WINDOW
from quotient.ir import ops

Window = tuple[tuple[Term, ...], tuple[int, ...]]  # some parts, and in a sum their coefficients


def windows(term: Term) -> list[Window]:
    """Return the windows of a sum or an associative operator."""
    parts = tuple(sorted(term.args, key=attrgetter("leaves")))
    weights = tuple(map(term.summands.__getitem__, parts)) if term.op is ops.ADD else ()
    starts = range(0, len(parts) - WINDOW // 2, WINDOW // 2)
    return [(parts[start : start + WINDOW], weights[start : start + WINDOW]) for start in starts]


def narrowed(algebra: Algebra, term: Term, window: Window) -> Term:
    """Return the term with only the parts in a window."""
    parts, weights = window
    return algebra.sum(dict(zip(parts, weights, strict=True))) if weights else algebra.node(term.op, parts, term.sort)


def widened(term: Term, r: Registers) -> Registers:
    """Return a match in a narrowed term as a match in the whole one."""
    algebra, part, around = r[:FIRST_BINDING]
    algebra.work += len(term.args) // 4
    if term.op is ops.ADD:
        scale, summands, const = around
        outside = {monomial: c for monomial, c in term.summands.items() if monomial not in part.summands}
        around = scale, outside | summands, term.const + const
    else:
        others = list(term.args)
        for operand in (Counter(part.args) - Counter(around)).elements():
            others.remove(operand)
        around = tuple(others)
    return algebra, term, around, *r[FIRST_BINDING:]
