"""The matches that lowering did not apply, which saturation may still follow.

Lowering is greedy, so it declines a match that does not pay at once, such as `(x + 3) // 4` for `(x - 1) // 4 + 1` in a
larger sum. It finds matches modulo the order and grouping of sums, which matching in the e-graph does not. So it keeps
them, and hands each over as a pair of equal expressions.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from quotient.core.matching.library import CompiledRule
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.rewriter import Rewriter
from quotient.core.rewriting.steps import Match, RewriteStep
from quotient.core.terms.algebra import children_of
from quotient.core.terms.term import Term
from quotient.ir.expr import Expr


class Declined(NamedTuple):
    """A match that lowering found and did not apply. Only the core looks inside it."""

    term: Term
    match: Match
    is_normal: bool  # whether the term is part of a normal form, and not of a finished one
    descent: RewriteStep | None = None  # which normalised the children of the right side before it was finished

    @property
    def rule(self) -> CompiledRule:
        return self.match.rule

    @property
    def after(self) -> Term:
        return (self.descent or self.match).after


class Alternative(NamedTuple):
    """Another way to write a subterm of a lowered expression, which lowering did not find cheaper."""

    rule: CompiledRule
    before: Expr
    after: Expr
    bindings: tuple[Expr, ...]
    declined: Declined


def declined(lowering: Lowering, source: Expr | Declined, seen: set[object], uphill: bool) -> Iterator[Declined]:
    """Yield the matches in both lowered forms of an expression, or in the finished right side of an earlier match."""
    places: list[tuple[Term, Rewriter]]
    if isinstance(source, Declined):
        places = [(lowering.finish(source.after), lowering.finish)]
    else:
        places = []
        for normal in map(lowering.normal_form, reversed(lowering.rounds(source))):
            places += [(normal, lowering.normalise), (lowering.finish(normal), lowering.finish)]
    for place in places:
        term, rewriter = place
        if not term.args or place in seen:
            continue
        seen.add(place)
        places += [(child, rewriter) for child in (children_of(term) if uphill else term.args)]
        matches = list(rewriter.declined.get(term, ()))
        if uphill and term not in seen:
            seen.add(term)
            matches += lowering.normalise.matches(term, lowering.workspace.library.uphill)
        yield from (Declined(term, match, rewriter is not lowering.finish) for match in matches)


def alternative(lowering: Lowering, declined: Declined, uphill: bool) -> Alternative:
    """Return both sides of a match, finished.

    Normalising the right side would undo many an uphill rule, so with `uphill` only its children are normalised.
    """
    match = declined.match
    if uphill and declined.is_normal:
        declined = declined._replace(descent=lowering.normalise.below(match.after))
    before, after = (lowering.spell(lowering.finish(side)) for side in (declined.term, declined.after))
    return Alternative(match.rule, before, after, tuple(map(lowering.spell, match.bindings)), declined)
