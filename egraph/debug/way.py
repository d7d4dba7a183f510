"""The steps of lowering that led somewhere, as against those that it took within guards and trials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.steps import Descent, History, Inherited, Match, Plain, Step
from quotient.core.terms.term import Term
from quotient.ir.expr import Expr


class Move(NamedTuple):
    context: History
    term: Term
    step: Step

    @property
    def name(self) -> str | None:
        """Of the rule or the built-in step; None if this only passes on what others did."""
        step = self.step
        return step.rule.name if isinstance(step, Match) else step.reason.value if isinstance(step, Plain) else None


def moves(context: History, term: Term, goal: Term, seen: set[tuple[int, Term]]) -> Iterator[Move]:
    """From a term to what it became, in order. Those in `seen` are passed over, and the others are added to it."""
    stack = [(context, term, goal)]
    while stack:
        context, term, goal = stack.pop()
        if term is goal or (id(context), term) in seen or (step := context.steps.get(term)) is None:
            continue
        seen.add((id(context), term))
        yield Move(context, term, step)
        stack.append((context, step.after, goal))
        if isinstance(step, Descent):
            stack += [(change.context, change.before, change.after) for change in reversed(step.changes)]
        elif isinstance(step, Inherited):
            stack.append((step.context, term, step.after))


def lowering_moves(lowering: Lowering, expr: Expr, seen: set[tuple[int, Term]]) -> list[Move]:
    """Both passes over an expression that has been lowered."""
    found: list[Move] = []
    roots = [*lowering.shortened.values()] if expr is lowering.input else []
    for term in (*roots, lowering.convert(expr)):
        for context in (lowering.normalise, lowering.finish):
            goal = context.results.get(term, term)
            found += moves(context, term, goal, seen)
            term = goal
    return found


def subterms(roots: Iterable[Term]) -> dict[Term, None]:
    """Each once, in the order in which they are met."""
    found: dict[Term, None] = {}
    for root in roots:
        stack = [root]
        while stack:
            term = stack.pop()
            if term not in found:
                found[term] = None
                stack += reversed(term.args)
    return found
