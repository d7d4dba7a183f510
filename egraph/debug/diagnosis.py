"""Why a rule did not fire.

The run's own records come first: the matches that lowering and saturation looked at. If none fired, the matches that
the run never tried are looked for, and if there are none, the subterm that comes nearest to the pattern. A remedy is
never guessed: each change of options that might help is run, and the first that gets the rule further is reported.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from quotient.core import CompiledRule, Hazard
from quotient.debug.catalog import rule_named
from quotient.debug.events import Events
from quotient.debug.model import Event, Remedy, WhyNot
from quotient.debug.nearest import Nearest, operator_of
from quotient.debug.recording import Recording
from quotient.debug.tracer import Tracer, promise
from quotient.debug.untried import Untried
from quotient.ir import ops
from quotient.ir.errors import LimitError, QuotientError, UsageError
from quotient.ir.expr import Expr, postorder, with_args
from quotient.ir.notations.frames import framed
from quotient.ir.notations.text import to_text
from quotient.query.report import Outcome, Stop
from quotient.rules.loader import is_shipped
from quotient.rules.model import Rule, Stage

_MAX_CANDIDATES = 5_000  # for the nearest miss
_MORE = 4  # by which a remedy multiplies a limit


def diagnose(name: str, recording: Recording) -> WhyNot:
    """Return what came of the rule of that name in a recorded run."""
    rule, run = rule_named(name, recording.keywords), recording.run
    case = _Case(rule, recording)
    findings = case.findings()
    return WhyNot(rule, findings, run.result, run.stop, _remedy(rule, recording, findings[0], case.rivals))


class _Case:
    """Gathers the events of one rule in a run, with those that came closest to firing first."""

    def __init__(self, rule: Rule, recording: Recording) -> None:
        self._rule = rule
        self._recording = recording
        self._events = Events(recording)
        self._untried = Untried(recording)
        self._compiled = [compiled for compiled in recording.core.rules if compiled.name == rule.name]
        # One for each direction, where a rule with premises has several.
        self._directions = list({way.rewrite.backward: way for way in reversed(self._compiled)}.values())[::-1]
        self.rivals = self._untried.rivals

    def findings(self) -> tuple[Event, ...]:
        if not self._directions and any(rule.name == self._rule.name for rule in self._recording.options.rules):
            reason = "it makes a mask, so it runs only on an expression that has a mask other than a low one"
            return (Event(self._rule.name, Outcome.LIMIT, reason=reason),)
        if not self._directions:
            is_left_out = is_shipped(self._rule) and not self._recording.options.builtin
            reason = "--no-builtin leaves out the shipped rules" if is_left_out else "--disable leaves it out"
            return (Event(self._rule.name, Outcome.DISABLED, reason=reason),)
        if self._rule.stage is Stage.UPHILL and self._recording.options.effort != "max":
            return (Event(self._rule.name, Outcome.LIMIT, reason="only max effort runs an uphill rule"),)
        found = [*self._in_lowering(), *self._in_saturation()]
        if self._recording.options.computes_costs:  # only saturation knows those, so its word on a place comes first
            found.sort(key=lambda event: event.outcome is Outcome.COST and not event.iteration)
        if all(event.outcome is not Outcome.FIRED for event in found):
            if self._directions[0].rewrite.needs_egraph:  # what stood against a match early on may not have lasted
                found = [event for event in found if event.outcome is not Outcome.GUARD]
            found += self._never_tried(found)
        by_place: dict[tuple[Expr | None, tuple[Expr, ...]], Event] = {}
        for event in sorted(found or self._nearest_misses(), key=promise):
            by_place.setdefault((event.before, event.conditions), event)
        return tuple(by_place.values())

    def _in_lowering(self) -> Iterator[Event]:
        recording, tracer = self._recording, Tracer(self._recording, self._rule.name)
        lowered, start = recording.lowered, recording.core.input
        cost, given = recording.cost(lowered), recording.cost(start)
        for event in tracer.local_steps():
            if event.rule != self._rule.name:
                continue
            if recording.best is start and cost is not None and given is not None and cost > given:
                shown = self._events.restore(lowered)
                reason = f"lowering ended at `{shown!r}`, which costs {cost}, against {given} as given"
                event = replace(event, outcome=Outcome.COST, reason=reason)
            elif recording.best is start and (hazard := self._hazard(lowered)):
                reason, needs = self._events.hazard(hazard)
                reason = f"lowering's result was not taken: {reason}"
                event = replace(event, outcome=Outcome.UNSAFE, reason=reason, needs=needs)
            yield event
        yield from tracer.left_in_lowering()

    def _hazard(self, result: Expr) -> Hazard | None:
        core = self._recording.core
        legaliser = core.legaliser(core.input)
        legal = result if legaliser is None else legaliser.legalised(result)
        return legal if isinstance(legal, Hazard) else core.hazard(core.input, legal, one_step=False)

    def _in_saturation(self) -> Iterator[Event]:
        recording, name = self._recording, self._rule.name
        events = [e for phase in Tracer(recording, name).iterations() for e in phase.events if e.rule == name]
        if not any(event.outcome is Outcome.FIRED for event in events) or self._is_used():
            yield from events
            return
        assert recording.search is not None
        state, graph = recording.state(len(recording.run.report.iterations)), recording.search.graph
        numbers: dict[Expr | None, int] = {self._events.restore(term): n for n, term in enumerate(graph.terms)}
        legaliser = recording.core.legaliser(recording.core.input)
        for event in events:
            if event.outcome is not Outcome.FIRED:
                yield event
                continue
            reason = "the result does not use it"
            number = numbers.get(event.after)
            if legaliser is not None and number is not None and (old := numbers.get(event.before)) is not None:
                hazard = legaliser.step_hazard(graph.terms[old], graph.terms[number])
                if hazard is not None:
                    reason, needs = self._events.hazard(hazard)
                    yield replace(event, outcome=Outcome.UNSAFE, reason=reason, needs=needs)
                    continue
            if number is not None and replace(recording.options, computes_costs=False).default_cost:
                best = state.best[graph.classes[number]]
                own = with_args(graph.terms[number], [state.best[graph.classes[n]] for n in graph.children[number]])
                if own is best:
                    yield replace(event, reason="the result was also reached without it")
                    continue
                cost, least, shown = state.cost(own), state.cost(best), self._events.restore(best)
                if state.contents.enode(own) in state.contents.replaced:
                    reason = f"a replacing rule then matched that, which leaves the equal `{shown!r}`"
                elif cost is not None:
                    rival = "no less than" if cost == least else f"against {least} for"
                    reason = f"at best that costs {cost}, {rival} the equal `{shown!r}`"
            yield replace(event, outcome=Outcome.COST, reason=reason)

    def _is_used(self) -> bool:
        with suppress(LimitError):
            return any(step.rule == self._rule.name for step in self._recording.run.explain().steps)
        return False

    def _never_tried(self, found: Sequence[Event]) -> Iterator[Event]:
        core, untried = self._recording.core, self._untried
        known = {core.ring_form(event.before) for event in found if event.before is not None}
        more: list[Event] = []
        for rule in self._directions:
            as_written = () if rule.solved else (untried.as_written, untried.in_last_graph)
            searches = (untried.with_premises,) if rule.rewrite.needs_egraph else (untried.in_normal_forms, *as_written)
            for search in (untried.replaced, *searches):
                fresh = [e for e in search(rule) if e.before is not None and core.ring_form(e.before) not in known]
                known.update(core.ring_form(event.before) for event in fresh if event.before is not None)
                more += fresh
        redundant = list(islice(self._redundant(), 1))
        if redundant:  # saturation did try them
            more = [event for event in more if event.outcome is not Outcome.LIMIT or event.after is not None]
        yield from more
        if not any(event.outcome is Outcome.PREEMPTED for event in more):
            yield from redundant

    def _redundant(self) -> Iterator[Event]:
        for application in self._recording.log.applications:
            if application.rule in self._compiled and application.outcome is Outcome.PREEMPTED:
                reason = "other steps had already shown it equal to the rule's other side"
                yield replace(self._events.tried(application), reason=reason)

    def _nearest_misses(self) -> list[Event]:
        recording, core = self._recording, self._recording.core
        forms = [core.input, recording.best, *islice(recording.attempts.subterms, _MAX_CANDIDATES)]
        forms += [] if recording.search is None else recording.search.graph.terms[:_MAX_CANDIDATES]
        candidates = list(islice(postorder(*forms), _MAX_CANDIDATES))
        return [self._nearest_miss(rule, candidates) for rule in self._directions]

    def _nearest_miss(self, rule: CompiledRule, candidates: Sequence[Expr]) -> Event:
        restore, pattern, backward = self._events.restore, rule.rewrite.lhs, rule.rewrite.backward
        miss = Nearest(restore, self._recording.options.builtin).miss(pattern, candidates)
        if miss is None:
            has_it = any(node.op is pattern.op for node in candidates)
            reason = f"nothing fits `{pattern}`" if has_it else f"no subterm has `{operator_of(pattern)}` at its top"
            reason = f"no subterm has the sort {pattern.sort}" if pattern.op is ops.VAR else reason
            return Event(rule.name, Outcome.NO_MATCH, backward=backward, reason=reason, pattern=pattern)
        node, (_, bindings, failure) = miss
        assert failure is not None
        named = {variable.value: restore(term) for variable, term in bindings.items() if variable is not failure.part}
        reason = failure.reason(restore)
        return Event(rule.name, failure.outcome, 0, restore(node), None, named, backward, reason, pattern=failure.part)


def _remedy(rule: Rule, recording: Recording, finding: Event, rivals: dict[str, None]) -> Remedy | None:
    """Return the first change of options with which a new run gets the rule further, if there is one."""
    order = list(Outcome)
    for change in _changes(rule, recording, finding, rivals):
        keywords = recording.keywords | change
        keywords["assume"] = [*recording.query.assumptions, *(finding.assume if "assume" in change else ())]
        if "disable" in change:
            given = recording.keywords.get("disable") or ()
            keywords["disable"] = [*([given] if isinstance(given, str) else given), *change["disable"]]
        try:
            again = Recording(framed(recording.query.expr, recording.query.frame), keywords)
            outcome = _Case(rule, again).findings()[0].outcome
        except QuotientError:  # an assumption that contradicts the others is no help
            continue
        helps = "assume" in change and again.run.cost < recording.run.cost
        if order.index(outcome) < order.index(finding.outcome) or helps:
            return Remedy(change, outcome, again.run.result)
    return None


def _changes(rule: Rule, recording: Recording, finding: Event, rivals: dict[str, None]) -> Iterator[dict[str, Any]]:
    run = recording.run
    if rule.stage is Stage.UPHILL and recording.options.effort != "max":
        yield {"effort": "max"}
    if finding.outcome in (Outcome.GUARD, Outcome.LIMIT) and run.stop is Stop.LOWERED:
        yield {"effort": "full"}
    if finding.assume:
        with suppress(UsageError):  # a fact that the notation cannot say is no help
            yield {"assume": [to_text(fact, recording.options.notation) for fact in finding.assume]}
    if finding.outcome is Outcome.PREEMPTED and rivals:
        yield {"disable": list(rivals)[:1]}
        if len(rivals) > 1:
            yield {"disable": list(rivals)}
    if finding.outcome in (Outcome.LIMIT, Outcome.NO_MATCH) and recording.search is not None:
        if run.stop is Stop.ITERATION_LIMIT:
            yield {"max_iterations": (len(run.report.iterations) + 1) * _MORE}
        elif run.stop is Stop.NODE_LIMIT and finding.outcome is Outcome.LIMIT:
            yield {"max_nodes": max(len(recording.search.graph.enodes()) * _MORE, 100)}
