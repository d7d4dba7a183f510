"""Proving that a value fits a machine integer, from the facts and from the input's own subterms.

The promise of a width holds only at points where every subterm that the input evaluates fits. So each of those is a
fact: from `(a - 1) // 128` we know that a and `a - 1` fit, and hence that `a - 1 + 1` does, but not that `a + 127`
does. A subterm behind a condition gives its fact only where that condition holds.

A result's subterms are written otherwise than the input's, so both are compared in normal form. Most questions end
there, or at an interval. The rest go to the prover.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

from quotient.core.facts.prover import Facts
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.normaliser import Normaliser
from quotient.core.terms.term import Term
from quotient.core.tuning import (
    FITTING_STEPS,
    MAX_FITTED_CONDITIONS,
    MAX_FITTED_FACTS,
    MAX_FITTED_SPLITS,
    MAX_FITTED_VISITS,
    MAX_FITTING_PROOFS,
    MAX_HEIGHT,
    MAX_PARTIAL_SUM_COST,
)
from quotient.ir import ops
from quotient.ir.errors import ContradictionError
from quotient.ir.expr import Expr, var
from quotient.ir.expr import replace as substitute
from quotient.ir.identities import tagged
from quotient.ir.paths import evaluated_if, negation
from quotient.ir.scope import bound_by

Conditions: TypeAlias = tuple[Expr, ...]  # that hold where a subterm is evaluated, outermost first

RING = frozenset((ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.SHL))  # whose wrapping is undone if the total fits


def entering(node: Expr, place: int, conditions: Conditions) -> Conditions:
    """Return the conditions under which an argument of a node is evaluated."""
    if (truth := evaluated_if(node, place)) is not None:
        return (*conditions, node.args[0] if truth else negation(node.args[0]))
    if node.op is ops.LAMBDA:  # the condition that it is called, of which nothing is known
        return (*conditions, tagged(var("called", ops.BOOL), [parameter.value for parameter in node.args[:-1]]))
    return conditions


def evaluated_arguments(node: Expr) -> Iterator[tuple[int, Expr]]:
    """Yield the arguments that have a value, with their places. A let's body has the value in place of the name."""
    if node.op is ops.LET:
        name, value, body = node.args
        yield from ((1, value), (2, substitute(body, {name: value})))
    else:
        yield from list(enumerate(node.args))[len(bound_by(node)) :]


class Fitting:
    """Tells which values fit, where all that `start` evaluates does."""

    def __init__(self, lowering: Lowering, start: Expr, width: int) -> None:
        self.low, self.high = -(1 << width - 1), (1 << width - 1) - 1
        self._lowering = lowering
        self._facts = lowering.facts
        self._start = start
        self.proofs = 0  # tried so far
        is_free = lowering.normalise.restriction is None
        self._normaliser = lowering.normalise if is_free else Normaliser(lowering.workspace, lowering.facts)
        self._places: dict[Conditions | None, _Place] = {}

    @cached_property
    def given(self) -> dict[Conditions, dict[Expr, None]]:
        """The integer subterms of the start, by the conditions under which they are evaluated."""
        found: dict[Conditions, dict[Expr, None]] = {(): {}}
        seen: set[tuple[Expr, Conditions]] = set()
        stack: list[tuple[Expr, Conditions, bool]] = [(self._start, (), False)]
        while stack and len(seen) < MAX_FITTED_VISITS:
            node, conditions, is_partial_sum = stack.pop()
            if (node, conditions) in seen or (node, ()) in seen or len(conditions) > MAX_FITTED_CONDITIONS:
                continue
            seen.add((node, conditions))
            if node.sort == ops.INT and not (is_partial_sum and node.cost > MAX_PARTIAL_SUM_COST):
                found.setdefault(conditions, {})[node] = None
            for place, arg in evaluated_arguments(node):
                stack.append((arg, entering(node, place, conditions), node.op in RING and arg.op in RING))
        return found

    @cached_property
    def always_overflows(self) -> bool:
        """Whether the start plainly overflows at every point, so that the width promises nothing of it."""
        values = (self._facts.value(self._lowering.read(part)) for part in self.given[()] if part.depth <= MAX_HEIGHT)
        return any(high < self.low or low > self.high for low, high, _, _ in values)

    def fits(self, value: Expr, conditions: Conditions | None, proves: bool = True) -> bool:
        """Whether a value fits where some conditions hold. With None for those, every branch is taken to be reached.

        Unless `proves`, only what is plain to see counts.
        """
        if value in self.given[()] or self._is_small(self._facts, self._lowering.read(value)):
            return True
        return self._at(conditions).fits(value, proves) or (
            proves and conditions is not None and self._fits_either_way(value, conditions, MAX_FITTED_SPLITS)
        )

    def needs(self, value: Expr) -> list[Expr]:
        """Return the bounds on a value that are not proved."""
        place = self._at(None)
        return [claim for claim in (value >= self.low, value <= self.high) if not place.proves(claim)]

    def offsets(self, value: Expr, conditions: Conditions | None) -> list[int]:
        """Return the constants that make a value into a subterm of the start, when they are added to it."""
        place = self._at(conditions)
        term = place.forms(value)[-1]
        return [known.const - term.const for known in place.known if known.summands == term.summands]

    def _fits_either_way(self, value: Expr, conditions: Conditions, splits: int) -> bool:
        """A value may be evaluated in both branches of the start, as x is in `select(c, x + 1, x + 2)`."""
        leaves, read = self._lowering.read(value).leaves, self._lowering.read
        closed = (
            own for own in self._at(conditions).unreached if any(read(n).leaves & leaves for n in self.given[own])
        )
        for condition in list(dict.fromkeys(closed_by for own in closed for closed_by in own))[: splits + 1]:
            cases = [(*conditions, condition), (*conditions, negation(condition))]
            if condition not in conditions and all(
                self._at(case).fits(value, True) or (splits > 1 and self._fits_either_way(value, case, splits - 1))
                for case in cases
            ):
                return True
        return False

    def _at(self, conditions: Conditions | None) -> _Place:
        conditions = conditions and conditions[:MAX_FITTED_CONDITIONS]
        if conditions not in self._places:
            self._places[conditions] = _Place(self, conditions)
        return self._places[conditions]

    def _normal(self, conditions: list[Term], term: Term) -> Term:
        """Return a term's normal form under some conditions. This is no part of the lowering that may be under way."""
        if not self._lowering.normalises:
            return term
        workspace = self._lowering.workspace
        state = workspace.log, workspace.lookahead, workspace.guards
        workspace.log, workspace.lookahead, workspace.guards = None, 0, 0
        try:
            return self._normaliser.where(conditions, term)
        finally:
            workspace.log, workspace.lookahead, workspace.guards = state

    def _is_small(self, facts: Facts, term: Term) -> bool:
        low, high, _, _ = facts.value(term)
        return self.low <= low and high <= self.high


class _Place:
    """What is known to fit where some conditions hold. Where they cannot hold, everything does."""

    def __init__(self, fitting: Fitting, conditions: Conditions | None) -> None:
        self._fitting = fitting
        self._read = fitting._lowering.read
        self._conditions = list(map(self._read, conditions or ()))
        self._verdicts: dict[Expr, bool] = {}
        self.known: dict[Term, None] = {}
        self.unreached: list[Conditions] = []  # of the start's subterms that are not known to be evaluated here
        claims = [form for condition in conditions or () for form in self.forms(condition, [])]
        self._reached = fitting._facts.assuming(*claims) if claims else fitting._facts
        try:
            for own, values in fitting.given.items() if self._reached is not None else ():
                if conditions is None or all(map(self._holds, own)):
                    around = [] if conditions is None else list(map(self._read, own))
                    self.known.update({term: None for value in values for term in self.forms(value, around)})
                else:
                    self.unreached.append(own)
        except ContradictionError:
            self._reached = None

    def forms(self, expr: Expr, around: list[Term] | None = None) -> list[Term]:
        """Return an expression as it is read, in normal form, and in normal form under some conditions or these."""
        around = self._conditions if around is None else around
        term, normal = self._read(expr), self._fitting._normal
        if expr.depth > MAX_HEIGHT:
            return [term]
        return list(dict.fromkeys([term, normal([], term), *([normal(around, term)] if around else [])]))

    def fits(self, value: Expr, proves: bool) -> bool:
        try:
            if self._reached is None or any(term in self.known for term in self.forms(value)) or self._facts is None:
                return True
            if any(self._fitting._is_small(self._facts, term) for term in self.forms(value)):
                return True
        except ContradictionError:
            return True
        if proves and value not in self._verdicts:
            self._verdicts[value] = self.proves(value >= self._fitting.low) and self.proves(value <= self._fitting.high)
        return proves and self._verdicts[value]

    def proves(self, claim: Expr) -> bool:
        """Whether a bound on a value is proved. The claim is not normalised, which would take its side apart."""
        facts, algebra = self._facts, self._read.algebra
        self._fitting.proofs += 1
        if facts is None or self._fitting.proofs > MAX_FITTING_PROOFS:
            return facts is None
        try:
            bound = self._read(claim.args[1])
            forms = reversed(self.forms(claim.args[0]))
            return any(facts.holds(algebra.apply(claim.op, (form, bound), ops.BOOL), FITTING_STEPS) for form in forms)
        except ContradictionError:
            return True

    @cached_property
    def _facts(self) -> Facts | None:
        if (reached := self._reached) is None:
            return None
        fitting, algebra = self._fitting, self._read.algebra
        wide = [term for term in self.known if term.height <= MAX_HEIGHT and not fitting._is_small(reached, term)]
        wide = sorted(wide, key=lambda term: term.cost)[:MAX_FITTED_FACTS]
        low, high = algebra.literal(fitting.low), algebra.literal(fitting.high)
        claims = [claim for term in wide for claim in (algebra.at_least(term, low), algebra.at_least(high, term))]
        return reached.assuming(*claims) if claims else reached

    def _holds(self, condition: Expr) -> bool:
        assert self._reached is not None
        return any(form in self._conditions or self._reached.holds(form) for form in self.forms(condition))
