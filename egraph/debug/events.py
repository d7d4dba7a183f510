"""From the engine's records to events in the user's terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from quotient.core import Application, CompiledRule, Hazard, clauses_of, is_numeric
from quotient.core.facts.prover import Facts
from quotient.core.matching.templates import Registers
from quotient.core.rewriting.log import Context
from quotient.core.rewriting.steps import Match
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import Term
from quotient.debug.model import Event, Need
from quotient.debug.recording import Recording
from quotient.debug.way import Move
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, LimitError
from quotient.ir.expr import HAS_ANY, UNIQUE, Expr
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_value
from quotient.query.report import Outcome
from quotient.saturation.instances import instance

_MAX_GROUPINGS = 40  # of one term for one pattern, among which the most hopeful is picked
_MAX_SIDE = 20  # the cost of a compared term whose bounds are worth telling
_MAX_KNOWN = 8
ANY_IS_UNKNOWN = "each `?` is a dimension unknown until run time, and no two are known to be equal"
IMPURE_IS_UNIQUE = "an impure term may give another value each time, and no two are ever merged"


class Events:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._lowering = lowering = recording.lowering
        self._convert = Conversion(lowering.algebra)  # which, unlike the lowering's, rewrites nothing
        self._assumed: list[tuple[Expr, set[Expr]]] | None = None
        self.restore = lowering.restore

    def event(
        self,
        rule: CompiledRule,
        outcome: Outcome,
        before: Expr,
        after: Expr | None,
        bindings: Iterable[Expr],
        iteration: int = 0,
        **more: Any,
    ) -> Event:
        restore = self.restore
        named = {variable.value: restore(term) for variable, term in zip(rule.variables, bindings, strict=True)}
        shown = None if after is None else restore(after)
        return Event(rule.name, outcome, iteration, restore(before), shown, named, rule.rewrite.backward, **more)

    def matched(self, term: Term, match: Match, outcome: Outcome, iteration: int = 0, **more: Any) -> Event:
        spell = self._lowering.spell
        bindings = map(spell, match.bindings)
        return self.event(match.rule, outcome, spell(term), spell(match.after), bindings, iteration, **more)

    def moved(self, move: Move, iteration: int = 0) -> Event:
        """A step that has a name."""
        assert move.name is not None
        conditions = self.branch(move.context.facts)
        if isinstance(move.step, Match):
            return self.matched(move.term, move.step, Outcome.FIRED, iteration, conditions=conditions)
        before, after = (self.restore(self._lowering.spell(term)) for term in (move.term, move.step.after))
        return Event(move.name, Outcome.FIRED, iteration, before, after, conditions=conditions)

    def branch(self, facts: Facts) -> tuple[Expr, ...]:
        return tuple(map(self.restore, self._recording.conditions(facts) or ()))

    def applied(self, application: Application) -> Event:
        rule, before, bindings, outcome, after, cause, iteration = application
        if cause is not None:
            return self.refused(rule, before, bindings, cause, iteration)
        reason = dearer(before.cost, after.cost) if outcome is Outcome.COST and after is not None else ""
        return self.event(rule, outcome, before, after, bindings, iteration, reason=reason)

    def refused(
        self, rule: CompiledRule, before: Expr, bindings: Sequence[Expr], cause: Expr | Hazard, iteration: int
    ) -> Event:
        """A match on an expression, judged as saturation judges it."""
        lowering, normalises = self._lowering, self._recording.options.builtin
        terms = list(map(lowering.normal_form if normalises else lowering.convert, bindings))
        context = lowering.normalise if normalises else lowering.finish
        return self._blocked(context, rule, before, bindings, terms, cause, iteration)

    def blocked(
        self, context: Context, rule: CompiledRule, term: Term, bindings: Sequence[Term], cause: Expr | Hazard
    ) -> Event:
        spell = self._lowering.spell
        return self._blocked(context, rule, spell(term), list(map(spell, bindings)), bindings, cause, 0)

    def _blocked(
        self,
        context: Context,
        rule: CompiledRule,
        before: Expr,
        bindings: Sequence[Expr],
        terms: Sequence[Term],
        cause: Expr | Hazard,
        iteration: int,
    ) -> Event:
        more: dict[str, Any] = {"conditions": self.branch(context.facts)}
        if isinstance(cause, Hazard):
            return self.event(rule, Outcome.UNSAFE, before, None, bindings, iteration, reason=cause.value, **more)
        registers = [self._lowering.algebra, self._lowering.convert(before), None, *terms]
        failed = [cause]
        if not is_numeric(cause):  # the engine stops at the first clause that fails, and an assumption must mend all
            with suppress(ContradictionError, LimitError):
                failed = [clause for clause, check in rule.checks if clause is cause or not check(context, registers)]
        named = dict(zip(rule.variables, bindings, strict=True))
        needs = tuple(self._need(context, rule, clause, named, registers) for clause in failed)
        unique = [need.claim for need in needs if need.clause.op is ops.KNOWN]
        if unique:
            reason = f"needs {unique[0]!r}, but {why_unique(unique[0])}"
            return self.event(rule, Outcome.UNSAFE, before, None, bindings, iteration, reason=reason, **more)
        return self.event(
            rule, Outcome.GUARD, before, None, bindings, iteration, reason=_told(needs), needs=needs, **more
        )

    def _need(
        self, context: Context, rule: CompiledRule, clause: Expr, bindings: dict[Expr, Expr], registers: Registers
    ) -> Need:
        claim = instance(clause, bindings)
        if is_numeric(clause):
            values = tuple(f"{variable} = {bindings[variable]!r}" for variable in free_variables(clause))
            return Need(clause, claim, values, open=False)
        lowering, facts = self._lowering, context.facts
        term = dict(rule.claims)[clause](registers)
        is_local = claim.flags & UNIQUE or (lowering.scopes.free_in(claim) & lowering.scopes.binders)
        try:
            simpler = lowering.spell(context(term))
            if simpler.args and simpler.cost < claim.cost:
                claim = simpler
            known, sampled = tuple(self._known(claim, facts)), facts.samples.of(term)
            is_open = not is_local and facts.assuming(term) is not None
        except (ContradictionError, LimitError):  # a branch that is never taken; a literal too long to hold
            return Need(clause, self.restore(claim), (), open=False)
        return Need(clause, self.restore(claim), known, is_open, sum(map(bool, sampled)) / max(1, len(sampled)))

    def _known(self, claim: Expr, facts: Facts) -> Iterator[str]:
        """The values of a claim's sides and variables, and the assumptions that say more than those."""
        variables = list(free_variables(claim))
        sides = claim.args if claim.op.precedence is ops.Precedence.COMPARISON else ()
        if claim.op in (ops.EQ, ops.NE):  # of divisibility, the remainder's bounds say nothing
            sides = tuple(side.args[0] if side.op is ops.FLOORMOD else side for side in sides)
        for part in dict.fromkeys([*[side for side in sides if side.cost <= _MAX_SIDE], *variables]):
            if part.sort == ops.INT and part.op is not ops.CONST:
                yield from told_value(self.restore(part), facts.value(self._convert(part)))
        if self._assumed is None:
            parts = [part for assumption in self._recording.query.assumptions for part in clauses_of(assumption)]
            self._assumed = [(part, set(free_variables(part))) for part in parts if not _is_a_bound(part)]
        yield from (repr(part) for part, own in self._assumed if not own.isdisjoint(variables))

    def screened(
        self, context: Context, rule: CompiledRule, subject: Term
    ) -> Iterator[tuple[tuple[Term, ...], list[Expr]]]:
        """A rule's matches in a term, whatever its guard says, each with the clauses that fail at a sample."""
        sample = context.facts.samples.of
        with suppress(ContradictionError, LimitError):  # a branch that is never taken; a literal too long to hold
            for r in islice(rule.unscreened_matcher.search(self._lowering.algebra, subject, sample), _MAX_GROUPINGS):
                failing = [c for c, check in rule.checks if is_numeric(c) and not check(context, r)]
                yield rule.bindings(r), failing or [c for c, claim in rule.claims if not all(sample(claim(r)))]


def failure_rank(failing: Sequence[Expr]) -> tuple[bool, int]:
    """Orders the ways in which a guard can fail at one term."""
    return is_numeric(failing[0]), len(failing)


def _is_a_bound(fact: Expr) -> bool:
    return fact.op in (ops.LT, ops.LE, ops.GT, ops.GE) and {arg.op for arg in fact.args} == {ops.VAR, ops.CONST}


def why_unique(expr: Expr) -> str:
    return ANY_IS_UNKNOWN if expr.flags & HAS_ANY else IMPURE_IS_UNIQUE


def dearer(before: int, after: int) -> str:
    return f"that costs {after}, " + ("the same as before" if after == before else f"against {before} before")


def _told(needs: Sequence[Need]) -> str:
    if is_numeric(needs[0].clause):
        return f"needs {needs[0].clause}" + (f", but {', '.join(needs[0].known)}" if needs[0].known else "")
    claims = " and ".join(f"({n.claim!r})" if n.claim.op is ops.OR and needs[1:] else repr(n.claim) for n in needs)
    facts = list(dict.fromkeys(fact for need in needs for fact in need.known))
    known = ", ".join(facts[:_MAX_KNOWN]) + (f" and {len(facts) - _MAX_KNOWN} more" if facts[_MAX_KNOWN:] else "")
    names = dict.fromkeys(str(variable) for need in needs for variable in free_variables(need.claim))
    if known:
        return f"needs {claims}; known {known}"
    if names:
        return f"needs {claims}; nothing is assumed of {', '.join(names)}"
    return f"needs {claims}, which is " + ("not known" if any(n.claim.flags & UNIQUE for n in needs) else "false")
