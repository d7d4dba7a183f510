"""The steps that lowering takes, one from each term that changes.

A step is a rule's `Match`, a `Plain` built-in step, a `Descent` into the children, or what was `Inherited` from a wider
context. Every run keeps them, and `derivation/` tells them in expressions.
"""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple, Protocol

from quotient.core.facts.prover import Facts
from quotient.core.matching.library import CompiledRule
from quotient.core.terms.term import Term


class Builtin(StrEnum):
    """The steps that are not rules."""

    NORMALISE = "normalise"  # ring arithmetic, the order of operands, the sides of a comparison
    FOLD = "fold"  # an operator over literals
    FACTS = "facts"  # a term that the facts fix to one value
    ASSUMPTION = "assumption"  # a term replaced by one that is assumed equal
    PROJECT = "project"  # a field of a written-out tuple
    INLINE = "inline"  # a let, or a call of a written-out function


class History(Protocol):
    """A context, and the step that it took from each term."""

    facts: Facts
    steps: dict[Term, RewriteStep]


class Plain(NamedTuple):
    after: Term
    reason: Builtin


class Match(NamedTuple):
    """The term is `scale * lhs + others[0]`, or an associative operator over `lhs` and `others`, or `not lhs`."""

    after: Term
    rule: CompiledRule
    bindings: tuple[Term, ...]
    scale: Term | None
    others: tuple[Term, ...]
    negated: bool


class Change(NamedTuple):
    before: Term
    after: Term
    context: History


class Descent(NamedTuple):
    """Children were rewritten, in this order. A comparison's child is its argument plus `offset`."""

    after: Term
    changes: list[Change]
    offset: int = 0


class Inherited(NamedTuple):
    """A wider context had already rewritten the term."""

    after: Term
    context: History


RewriteStep = Plain | Match | Descent | Inherited
