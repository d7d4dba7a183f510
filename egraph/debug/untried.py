"""The places where a rule matches and the run never tried it, and what was in the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from quotient.core import Application, Builtin, CompiledRule, Obstacles, Use
from quotient.debug.events import Events
from quotient.debug.model import Event
from quotient.debug.recording import Recording
from quotient.ir.expr import Expr, postorder, replace
from quotient.query.report import Outcome, Stop
from quotient.rules.model import Stage
from quotient.saturation.ematching import written_matches
from quotient.saturation.instances import Refusal, attempt, right_side
from quotient.saturation.unmet import Inquiry

LIMITS = (Stop.ITERATION_LIMIT, Stop.NODE_LIMIT, Stop.TIME_LIMIT)
_MAX_PLACES = 200
_BUILT_IN = {
    Builtin.NORMALISE.value: "the normal form",
    Builtin.FOLD.value: "constant folding",
    Builtin.FACTS.value: "the facts, which fix its value,",
    Builtin.ASSUMPTION.value: "an assumed equality",
    Builtin.PROJECT.value: "taking a tuple's field",
    Builtin.INLINE.value: "inlining",
}


class Untried:
    """`rivals` gathers the rules that got to a match first."""

    def __init__(self, recording: Recording) -> None:
        self.rivals: dict[str, None] = {}
        self._recording = recording
        self._core = recording.core
        self._events = Events(recording)

    def in_normal_forms(self, rule: CompiledRule) -> Iterator[Event]:
        """Yield the matches that lowering would have found, had the rule's turn come."""
        for match, branch, _ in self._recording.attempts.untried(rule):
            if match.cause is None:
                yield self._passed_over(rule, match.before, match.bindings)
            else:
                yield self._events.tried(match, branch)

    def as_written(self, rule: CompiledRule) -> Iterator[Event]:
        """Yield the matches in the input and the result as they are written, which the normal form may hide."""
        for node, bindings in self._written(rule):
            yield self._judged(rule, node, bindings, in_graph=False)

    def in_last_graph(self, rule: CompiledRule) -> Iterator[Event]:
        """Yield a match that a further iteration would have found."""
        recording = self._recording
        if recording.search is None or recording.run.stop not in LIMITS:
            return
        classes = recording.classes(len(recording.run.report.iterations))
        for owner, node, bindings in islice(classes.matches(rule.rewrite.lhs), _MAX_PLACES * 50):
            if classes.find(right_side(recording.core, rule, bindings, node)) != owner:
                yield self._judged(rule, node, bindings, in_graph=True)
                return

    def with_premises(self, rule: CompiledRule) -> Iterator[Event]:
        """Yield what stands against each match, in the last e-graph, of a rule that only saturation can apply."""
        recording, lhs = self._recording, rule.rewrite.lhs
        if recording.search is None or (contents := recording.search.last) is None:
            for node, bindings in self._written(rule):
                yield self._events.event(
                    rule, Outcome.LIMIT, node, None, bindings.values(), reason=self._not_reached(rule)
                )
            return
        inquiry, matches = Inquiry(self._core, contents, recording.search.calls), list(contents.matches(lhs))
        numbers = contents.numbers(match.term for match in matches)
        for owner, node, bindings in sorted(matches, key=lambda m: (m.term.cost, numbers[m.term]))[:_MAX_PLACES]:
            way, bound, result = inquiry.verdict(rule, bindings, node)
            terms = tuple(bound[variable] for variable in takewhile(bound.__contains__, way.variables))
            if isinstance(result, Refusal):
                yield self._events.tried(Application(way, node, terms, result.outcome, None, result.cause, 0))
            elif contents.find(result) != owner:
                yield self._events.event(way, Outcome.LIMIT, node, result, terms, reason=self._not_reached(rule))

    def replaced(self, rule: CompiledRule) -> Iterator[Event]:
        """Yield the matches in the input and the result of which a replacing rule has taken a node out of use."""
        if (search := self._recording.search) is None or not search.graph.replaced:
            return
        for node, bindings in self._written(rule):
            own = postorder(node, skip=set(bindings.values()))
            if (gone := next((part for part in own if part in search.graph.replaced), None)) is not None:
                rivals = [r for r in self._core.rules if r.rewrite.rule.replacing and r.name != rule.name]
                names = dict.fromkeys(r.name for r in rivals if any(True for _ in written_matches(r.rewrite.lhs, gone)))
                self.rivals |= names
                winner = " or ".join(f"`{name}`" for name in names) or "a replacing rule"
                reason = f"{winner} has replaced `{self._events.restore(gone)!r}`, which is no longer matched"
                yield self._events.event(rule, Outcome.PREEMPTED, node, None, (), reason=reason)

    def _written(self, rule: CompiledRule) -> Iterator[tuple[Expr, dict[Expr, Expr]]]:
        recording = self._recording
        nodes = postorder(self._core.input, *[merge.before for merge in recording.greedy], recording.best)
        found = ((node, bindings) for node in nodes for bindings in islice(written_matches(rule.rewrite.lhs, node), 2))
        return islice(found, _MAX_PLACES)

    def _judged(self, rule: CompiledRule, node: Expr, bindings: dict[Expr, Expr], in_graph: bool) -> Event:
        terms = tuple(bindings[variable] for variable in rule.variables)
        after = attempt(self._recording.core, rule, bindings, node)
        if isinstance(after, Refusal):
            return self._events.tried(Application(rule, node, terms, Outcome.GUARD, None, after.cause, 0))
        if in_graph:
            return self._events.event(rule, Outcome.LIMIT, node, after, terms, reason=self._not_reached(rule))
        return self._passed_over(rule, node, terms)

    def _passed_over(self, rule: CompiledRule, node: Expr, bindings: Sequence[Expr]) -> Event:
        """Return the event of a match whose guard holds."""
        recording, events = self._recording, self._events
        obstacles = recording.attempts.obstacles(rule, node, bindings)
        winner, became = self._winner(rule, node, obstacles)
        if winner is None:
            is_late_form = obstacles.is_late_form and obstacles.is_candidate
            if is_late_form and rule.stage is not Stage.LATE and recording.run.stop not in LIMITS:
                reason = "the term took this form only among the late rules, when lowering was done with this one"
                return events.event(rule, Outcome.PREEMPTED, node, None, bindings, reason=reason)
            left_out = recording.run.stop is Stop.LOWERED and obstacles.needs_full_effort
            reason = "fast effort leaves this rule out" if left_out else self._not_reached(rule)
            return events.event(rule, Outcome.LIMIT, node, None, bindings, reason=reason)
        if winner not in _BUILT_IN:
            self.rivals[winner] = None
        reason = f"{_BUILT_IN.get(winner, f'`{winner}`')} got there first"
        if became is not node:
            reason += f", and made it `{events.restore(became)!r}`"
        elif recording.options.builtin:
            reason = "both sides have one normal form, so there is nothing to do"
        return events.event(rule, Outcome.PREEMPTED, node, None, bindings, reason=reason)

    def _winner(self, rule: CompiledRule, node: Expr, obstacles: Obstacles) -> tuple[str | None, Expr]:
        """Return the name of the step that changed the term before the rule's turn, and what it made of the term."""
        recording, form = self._recording, obstacles.form
        if not recording.options.builtin:
            parts = set(postorder(node))
            for before, after, reason in recording.greedy:
                if before in parts:
                    name = reason.rule.name if isinstance(reason, Use) else Builtin.FOLD.value
                    return name, replace(node, {before: after})
            return None, node
        still_matches = form is node or any(True for _ in written_matches(rule.rewrite.lhs, form))
        if obstacles.first_step is not None and (still_matches or obstacles.is_candidate):
            return obstacles.first_step
        if not still_matches or obstacles.changes_nothing:
            return Builtin.NORMALISE.value, form
        if not obstacles.was_met and node not in set(postorder(recording.best)):  # read as a part of a larger sum
            return Builtin.NORMALISE.value, recording.lowered
        return None, node

    def _not_reached(self, rule: CompiledRule) -> str:
        recording, stop = self._recording, self._recording.run.stop
        if stop in LIMITS:
            last = len(recording.run.report.iterations)
            waiting = 0 if recording.search is None else recording.search.held_back[last][rule.name]
            held = f", with {waiting} of its matches held back" if waiting else " before this match was tried"
            return f"the run stopped at its {stop.value.replace('-', ' ')}{held}"
        if stop is Stop.LOWERED:
            if rule.stage is Stage.LATE and recording.options.builtin:
                return "fast effort runs no late rule"
            return "only saturation tries this match, and fast effort stops before it"
        return "only saturation tries this match, and the run had settled without it"
