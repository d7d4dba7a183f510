"""From the engine's records to events in the user's terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from quotient.core import Application, CompiledRule, Context, Edit, Hazard, Unmet, Use
from quotient.debug.model import Event, Need
from quotient.debug.recording import Recording
from quotient.debug.state import has_computed_cost
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, LimitError
from quotient.ir.expr import HAS_ANY, UNIQUE, Expr
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_value
from quotient.query.report import Outcome
from quotient.rules.model import label_of
from quotient.rules.patterns import clauses_of, instance, is_numeric, substituted

_MAX_SIDE = 20  # the cost of a compared term whose bounds are worth telling
_MAX_KNOWN = 8
ANY_IS_UNKNOWN = "each `?` is a dimension unknown until run time, and no two are known to be equal"
IMPURE_IS_UNIQUE = "an impure term may give another value each time, and no two are ever merged"


class Events:
    """Tells the records of one run in the user's own objects and names."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._core = recording.core
        self.restore = recording.core.restore

    @cached_property
    def _assumed(self) -> list[tuple[Expr, set[Expr]]]:
        parts = [part for assumption in self._recording.query.assumptions for part in clauses_of(assumption)]
        return [(part, set(free_variables(part))) for part in parts if not _is_a_bound(part)]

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
        named = {label_of(variable): restore(term) for variable, term in zip(rule.variables, bindings, strict=False)}
        shown = None if after is None else restore(after)
        more["replacing"] = rule.rewrite.rule.replacing
        return Event(rule.name, outcome, iteration, restore(before), shown, named, rule.rewrite.backward, **more)

    def fired(self, edit: Edit, iteration: int = 0) -> Event:
        """Return the event of a step that was taken."""
        reason, conditions = edit.reason, self._conditions(edit.branch)
        if isinstance(reason, Use):
            bindings = [reason.bindings[variable] for variable in reason.rule.variables]
            return self.event(
                reason.rule, Outcome.FIRED, edit.old, edit.new, bindings, iteration, conditions=conditions
            )
        before, after = self.restore(edit.old), self.restore(edit.new)
        return Event(reason.value, Outcome.FIRED, iteration, before, after, conditions=conditions)

    def tried(self, application: Application, branch: Context | None = None, cost: int | None = None) -> Event:
        """Return the event of a match, with the reason why it did not fire. The arguments are those of an `Attempt`."""
        rule, before, bindings, outcome, after, cause, iteration = application
        reason, needs = "", tuple[Need, ...]()
        if isinstance(cause, Hazard):
            outcome, after = Outcome.UNSAFE, None
            reason, needs = self.hazard(cause, branch)
        elif isinstance(cause, Unmet):
            outcome, reason = Outcome.GUARD, cause.reason
            needs = (Need(cause.clause, cause.claim, (), cause.open, is_premise=True),)
        elif cause is not None:
            needs = self._needs(application, cause, branch or self._core.context)
            outcome, reason = Outcome.GUARD, _told(needs)
            if unique := [need.claim for need in needs if need.clause.op is ops.KNOWN]:
                outcome, reason, needs = Outcome.UNSAFE, f"needs {unique[0]!r}, but {why_unique(unique[0])}", ()
        elif outcome is Outcome.COST and after is not None:
            reason = _dearer(before.cost, cost or after.cost)
            reason = reason if cost in (None, after.cost) else f"with its parts simplified, {reason}"
            reason += ", as lowering counts a computed cost as 1" * has_computed_cost(before, after)
        more = {"reason": reason, "needs": needs, "conditions": self._conditions(branch)}
        return self.event(rule, outcome, before, after, bindings, iteration, **more)

    def hazard(self, hazard: Hazard, branch: Context | None = None) -> tuple[str, tuple[Need, ...]]:
        """Return a hazard in words, with the bounds that would lift it."""
        context, scopes, needs = branch or self._core.context, self._core.scopes, []
        for claim in hazard.needs():
            is_local = claim.flags & UNIQUE or scopes.free_in(claim) & scopes.binders
            is_open = not is_local and context.assuming(claim) is not None
            needs.append(Need(self.restore(claim), self.restore(claim), tuple(self._known(claim, context)), is_open))
        claims = " and ".join(repr(need.claim) for need in needs)
        return hazard.value + (f": needs {claims}" if needs else ""), tuple(needs)

    def _conditions(self, branch: Context | None) -> tuple[Expr, ...]:
        return () if branch is None else tuple(map(self.restore, branch.conditions))

    def _needs(self, application: Application, cause: Expr, context: Context) -> tuple[Need, ...]:
        """Return every clause that is not proved. The engine stops at the first, but an assumption must mend all."""
        rule, failed = application.rule, {cause}
        bindings = dict(zip(rule.variables, application.bindings, strict=False))
        if not is_numeric(cause):
            with suppress(ContradictionError, LimitError):
                failed.update(context.unproved(rule, bindings, application.before))
        clauses = sorted(filter(failed.__contains__, rule.clauses), key=lambda clause: not is_numeric(clause))
        needs = (self._need(clause, bindings, context) for clause in clauses)
        return tuple(replace(need, clause=substituted(need.clause, rule.rewrite.written)) for need in needs)

    def _need(self, clause: Expr, bindings: dict[Expr, Expr], context: Context) -> Need:
        given = claim = instance(clause, bindings)
        if is_numeric(clause):
            values = tuple(f"{variable} = {bindings[variable]!r}" for variable in free_variables(clause))
            return Need(clause, claim, values, open=False)
        scopes = self._core.scopes
        is_local = claim.flags & UNIQUE or (scopes.free_in(claim) & scopes.binders)
        try:
            if clause.op is not ops.KNOWN:
                forms = [
                    claim,
                    *[form for form in (self._core.ring_form(claim), context.simplified(claim)) if form.args],
                ]
                claim = min(forms, key=lambda form: form.cost)
            known, sampled = tuple(self._known(claim, context)), context.sampled(given)
            is_open = not is_local and context.assuming(given) is not None
        except (ContradictionError, LimitError):  # a branch that is never taken; a literal too long to hold
            return Need(clause, self.restore(claim), (), open=False)
        return Need(clause, self.restore(claim), known, is_open, _share=sum(map(bool, sampled)) / max(1, len(sampled)))

    def _known(self, claim: Expr, context: Context) -> Iterator[str]:
        """Yield the values of a claim's sides and variables, and the assumptions that say more than those."""
        variables = list(free_variables(claim))
        sides = claim.args if claim.op.precedence is ops.Precedence.COMPARISON else ()
        if claim.op in (ops.EQ, ops.NE):  # of divisibility, the remainder's bounds say nothing
            sides = tuple(side.args[0] if side.op is ops.FLOORMOD else side for side in sides)
        for part in dict.fromkeys([*[side for side in sides if side.cost <= _MAX_SIDE], *variables]):
            if part.sort == ops.INT and part.op is not ops.CONST:
                yield from told_value(self.restore(part), context.value(part))
        yield from (repr(part) for part, own in self._assumed if not own.isdisjoint(variables))


def _is_a_bound(fact: Expr) -> bool:
    return fact.op in (ops.LT, ops.LE, ops.GT, ops.GE) and {arg.op for arg in fact.args} == {ops.VAR, ops.CONST}


def why_unique(expr: Expr) -> str:
    return ANY_IS_UNKNOWN if expr.flags & HAS_ANY else IMPURE_IS_UNIQUE


def _dearer(before: int, after: int) -> str:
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
