"""What saturation may ask of lowering and the prover, for one query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from quotient.core.limits import Limits
from quotient.core.matching.library import CompiledRule
from quotient.core.rewriting.log import Log
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.rewriter import Rewriter
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import Match, Step
from quotient.core.terms.algebra import children_of
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import TRUE, Expr


class Declined(NamedTuple):
    """A match that lowering found and did not apply. Only the core and explanations look inside it."""

    term: Term
    match: Match
    is_normal: bool  # whether the term is part of a normal form, and not of a finished one
    descent: Step | None = None  # which normalised the children of the right side before it was finished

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
    derivation: Declined


class Core:
    """Lowering and the prover under one query's assumptions.

    Expressions have the lowering's identities: each `?`, impure term and bound variable is a node of its own. Without
    `normalises`, as under `--no-builtin`, no rule is applied on the way to a proof.
    """

    def __init__(self, lowering: Lowering, normalises: bool) -> None:
        self._lowering = self.lowering = lowering
        self.input, self.restore = lowering.input, lowering.restore
        self._workspace = lowering.workspace
        self.normalises = normalises
        self.scopes = lowering.scopes
        self.assumptions = lowering.assumptions
        self.rules = lowering.workspace.library.rules

    @property
    def limits(self) -> Limits:
        return self._workspace.limits

    @property
    def log(self) -> Log | None:
        """The log of what lowering tries, which only a traced run keeps."""
        return self._workspace.log

    @property
    def has_pruned(self) -> bool:
        """Whether lowering has dropped a match for its cost alone."""
        return self._workspace.has_pruned

    def lower(self, expr: Expr) -> Expr:
        """Return what both greedy passes make of an expression. It is equal, but may be dearer or unsafe."""
        lowering = self._lowering
        return lowering.spell(lowering.finish(lowering.normal_form(expr)))

    def normal_form(self, expr: Expr) -> Expr:
        """Return what the first greedy pass makes of an expression."""
        return self._lowering.spell(self._lowering.normal_form(expr))

    def declined(self, source: Expr | Declined, seen: set[object], uphill: bool) -> Iterator[Declined]:
        """Yield the matches that lowering declined, and with `uphill` those of uphill rules.

        They lie in both lowered forms of an expression, or in the finished right side of an earlier match. They are
        found modulo the order and grouping of sums, which matching in the e-graph is not. Subterms in `seen` are passed
        over, and the others are added to it.
        """
        lowering = self._lowering
        places: list[tuple[Term, Rewriter]]
        if isinstance(source, Declined):
            places = [(lowering.finish(source.after), lowering.finish)]
        else:
            normal = lowering.normal_form(source)
            places = [(normal, lowering.normalise), (lowering.finish(normal), lowering.finish)]
        for place in places:
            term, rewriter = place
            if not term.args or place in seen:
                continue
            seen.add(place)
            places += [(child, rewriter) for child in (children_of(term) if uphill else term.args)]
            matches = list(rewriter.declined.get(term, ()))
            if uphill and term not in seen:
                seen.add(term)
                matches += lowering.normalise.matches(term, self._workspace.library.uphill)
            yield from (Declined(term, match, rewriter is not lowering.finish) for match in matches)

    def subject(self, declined: Declined) -> Expr:
        """Return the term in which a match was found, as it stood."""
        return self._lowering.spell(declined.term)

    def alternative(self, declined: Declined, uphill: bool) -> Alternative:
        """Return both sides of a match, finished.

        Normalising the right side would undo many an uphill rule, so with `uphill` only its children are normalised.
        """
        lowering, match = self._lowering, declined.match
        if uphill and declined.is_normal:
            declined = declined._replace(descent=lowering.normalise.below(match.after))
        before, after = (lowering.spell(lowering.finish(side)) for side in (declined.term, declined.after))
        return Alternative(match.rule, before, after, tuple(map(lowering.spell, match.bindings)), declined)

    def unproved(self, rule: CompiledRule, bindings: Mapping[Expr, Expr], matched: Expr = TRUE) -> Iterator[Expr]:
        """Yield the clauses of a rule's guard that are not proved, numeric ones first.

        A variable that the guard does not use needs no binding. `matched` tells the sort of a call that the rule leaves
        open.
        """
        lowering = self._lowering
        # The facts were normalised, so the terms that they are asked about must be too.
        read = lowering.normal_form if self.normalises else lowering.convert
        terms = [read(bindings[variable]) if variable in bindings else None for variable in rule.variables]
        registers = [lowering.algebra, lowering.convert(matched), None, *terms]
        judge = lowering.normalise if self.normalises else lowering.finish
        return (clause for clause, check in rule.checks if not check(judge, registers))

    def proves(self, claim: Expr) -> bool:
        """Whether a claim is shown true at every point that meets the assumptions."""
        lowering = self._lowering
        if self.normalises:
            return lowering.normal_form(claim) is lowering.algebra.true
        return lowering.facts.holds(lowering.convert(claim))

    def is_defined(self, node: Expr) -> bool:
        """Whether the node itself, whatever its arguments do, is known never to divide by zero."""
        lowering = self._lowering
        claim = lowering.algebra.compare(ops.NE, lowering.convert(node.args[1])) if node.op.divides else None
        return claim is None or bool(lowering.facts.decided(claim))

    def hazard(self, old: Expr, new: Expr, one_step: bool = True) -> Hazard | None:
        """Return what stands against writing `new` for the equal `old`, if anything does."""
        return self._lowering.hazard(old, new, one_step)
