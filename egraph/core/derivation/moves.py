"""Walking lowering's steps.

Each context keeps the one step that it took from each term, which may be to rewrite the term's children, each in a
context of its own. Following those steps from a term therefore gives, in order, just what led to its result, and none
of the steps that were taken within guards and trials.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple, TypeAlias

from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.steps import Descent, History, Inherited, Match, Plain, RewriteStep
from quotient.core.terms.term import Term
from quotient.ir.expr import Expr

Place: TypeAlias = tuple[History, Term]


class Move(NamedTuple):
    """The step that a context took from a term."""

    context: History
    term: Term
    step: RewriteStep

    @property
    def name(self) -> str | None:
        """The name of the rule or the built-in step; None if this only passes on what others did."""
        step = self.step
        return step.rule.name if isinstance(step, Match) else step.reason.value if isinstance(step, Plain) else None


def moves(
    context: History, term: Term, goal: Term | None, seen: set[Place], skipped: Container[Place] = ()
) -> Iterator[Move]:
    """Yield the moves from a term to `goal` or, without one, as far as they go.

    Those in `seen` are passed over, and the others are added to it. Children in `skipped` are not entered.
    """
    stack = [(context, term, goal)]
    while stack:
        context, term, goal = stack.pop()
        if term is goal or (context, term) in seen or (step := context.steps.get(term)) is None:
            continue
        seen.add((context, term))
        yield Move(context, term, step)
        stack.append((context, step.after, goal))
        if isinstance(step, Descent):
            stack += [(inner, old, new) for old, new, inner in reversed(step.changes) if (inner, old) not in skipped]
        elif isinstance(step, Inherited):
            stack.append((step.context, term, step.after))


def lowering_moves(lowering: Lowering, expr: Expr, seen: set[Place]) -> Iterator[Move]:
    """Yield the moves of both passes over an expression that has been lowered."""
    layers = lowering.shortened.values() if expr is lowering.input else ()
    for term in (*layers, *map(lowering.convert, lowering.rounds(expr))):
        for context in (lowering.normalise, lowering.finish):
            goal = context.results.get(term, term)
            yield from moves(context, term, goal, seen)
            term = goal


def cycles(context: History) -> Iterator[list[Term]]:
    """Yield the terms of each series of a context's steps that ends where it began."""
    seen: set[Term] = set()
    for term in context.steps:
        walked = []
        while term in context.steps and term not in seen:
            seen.add(term)
            walked.append(term)
            term = context.steps[term].after
        if term in walked:
            yield walked[walked.index(term) :]
