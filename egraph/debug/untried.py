"""The places where a rule matches and the run never tried it, and what was in the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from quotient.core import Builtin, CompiledRule
from quotient.core.matching.library import failed_clause
from quotient.core.terms.term import COMPARISONS, Term
from quotient.debug.events import Events, failure_rank
from quotient.debug.model import Event
from quotient.debug.recording import Recording
from quotient.debug.way import Move, moves
from quotient.ir.expr import Expr, postorder, replace
from quotient.query.report import Outcome, Stop
from quotient.rules.model import Stage
from quotient.saturation.greedy import written_matches
from quotient.saturation.instances import Refusal, attempt, right_side
from quotient.saturation.merges import Instance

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
        self._lowering = recording.lowering
        self._events = Events(recording)
        self._normal = recording.lowering.normalise.results
        self._moves: dict[Term, Move] = {}
        for move in recording.way:
            self._moves.setdefault(move.term, move)

    def in_normal_forms(self, rule: CompiledRule) -> Iterator[Event]:
        """As lowering would have matched, had the rule's turn come."""
        recording, lowering, events = self._recording, self._lowering, self._events
        library, algebra = lowering.workspace.library, lowering.algebra
        is_late = rule.stage is Stage.LATE
        index, context = (library.finishing, lowering.finish) if is_late else (library.normalising, lowering.normalise)
        tried = {turn.term for turn in recording.log.turns if turn.rule is rule}
        for term in recording.terms:
            for subject in (term, algebra.negate(term)) if term.op in COMPARISONS else (term,):
                if term in tried or rule not in index.candidates(subject):
                    continue
                found = [
                    (bindings, failing or self._unproved(rule, subject, bindings))
                    for bindings, failing in events.screened(context, rule, subject)
                ]
                if found:
                    bindings, failing = min(found, key=lambda match: failure_rank(match[1]) if match[1] else (False, 0))
                    if failing:
                        yield events.blocked(context, rule, term, bindings, failing[0])
                    else:
                        yield self._passed_over(rule, lowering.spell(term), term, list(map(lowering.spell, bindings)))

    def _unproved(self, rule: CompiledRule, subject: Term, bindings: Sequence[Term]) -> list[Expr]:
        lowering = self._lowering
        clause = failed_clause(rule.checks, lowering.normalise, [lowering.algebra, subject, None, *bindings])
        return [] if clause is None else [clause]

    def as_written(self, rule: CompiledRule) -> Iterator[Event]:
        """In the input and the result, where the normal form may hide the pattern."""
        recording = self._recording
        nodes = postorder(self._lowering.input, *[merge.before for merge in recording.greedy], recording.best)
        found = (
            (node, bindings) for node in nodes for bindings in islice(written_matches(rule.rewrite.lhs, node, {}), 2)
        )
        for node, bindings in islice(found, _MAX_PLACES):
            yield self._judged(rule, node, bindings, in_graph=False)

    def in_last_graph(self, rule: CompiledRule) -> Iterator[Event]:
        """What a further iteration would have found."""
        recording = self._recording
        if recording.search is None or recording.run.stop not in LIMITS:
            return
        classes = recording.classes(len(recording.run.report.iterations))
        for owner, node, bindings in islice(classes.matches(rule.rewrite.lhs), _MAX_PLACES * 50):
            if classes.find(right_side(recording.core, rule, bindings, node)) != owner:
                yield self._judged(rule, node, bindings, in_graph=True)
                return

    def _judged(self, rule: CompiledRule, node: Expr, bindings: dict[Expr, Expr], in_graph: bool) -> Event:
        terms = [bindings[variable] for variable in rule.variables]
        after = attempt(self._recording.core, rule, bindings, node)
        if isinstance(after, Refusal):
            return self._events.refused(rule, node, terms, after.cause, 0)
        if in_graph:
            return self._events.event(rule, Outcome.LIMIT, node, after, terms, reason=self._not_reached(rule))
        return self._passed_over(rule, node, self._lowering.convert(node), terms)

    def _passed_over(self, rule: CompiledRule, node: Expr, term: Term, bindings: list[Expr]) -> Event:
        """A match whose guard holds."""
        recording, lowering, events = self._recording, self._lowering, self._events
        winner, became = self._winner(rule, node, term, bindings)
        if winner is None:
            is_late_form = term not in self._normal and term in recording.terms and self._is_indexed(rule, term)
            if is_late_form and rule.stage is not Stage.LATE and recording.run.stop not in LIMITS:
                reason = "the term took this form only among the late rules, when lowering was done with this one"
                return events.event(rule, Outcome.PREEMPTED, node, None, bindings, reason=reason)
            left_out = recording.run.stop is Stop.LOWERED and self._is_for_full_effort(rule, term)
            reason = "fast effort leaves this rule out" if left_out else self._not_reached(rule)
            return events.event(rule, Outcome.LIMIT, node, None, bindings, reason=reason)
        if winner not in _BUILT_IN:
            self.rivals[winner] = None
        reason = f"{_BUILT_IN.get(winner, f'`{winner}`')} got there first"
        if became is not node:
            reason += f", and made it `{lowering.restore(became)!r}`"
        elif recording.options.builtin:
            reason = "both sides have one normal form, so there is nothing to do"
        return events.event(rule, Outcome.PREEMPTED, node, None, bindings, reason=reason)

    def _winner(self, rule: CompiledRule, node: Expr, term: Term, bindings: list[Expr]) -> tuple[str | None, Expr]:
        """The step that changed the term before the rule's turn, and what it made of it."""
        recording, lowering = self._recording, self._lowering
        if not recording.options.builtin:
            parts = set(postorder(node))
            for before, after, reason in recording.greedy:
                if before in parts:
                    name = reason.rule.name if isinstance(reason, Instance) else Builtin.FOLD.value
                    return name, replace(node, {before: after})
            return None, node
        spelled = lowering.spell(term)
        still_matches = spelled is node or any(True for _ in written_matches(rule.rewrite.lhs, spelled, {}))
        move = self._moves.get(term)
        if move is not None and (still_matches or self._is_indexed(rule, term)):
            names = (step.name for step in moves(move.context, term, move.step.after, set()))
            return next(filter(None, names), Builtin.NORMALISE.value), lowering.spell(move.step.after)
        registers = [lowering.algebra, term, None, *map(lowering.convert, bindings)]
        if not still_matches or rule.build(registers) is term:
            return Builtin.NORMALISE.value, spelled
        if term not in recording.terms and node not in set(postorder(recording.best)):  # read as a part of a larger sum
            return Builtin.NORMALISE.value, recording.lowered
        return None, node

    def _is_indexed(self, rule: CompiledRule, term: Term) -> bool:
        library = self._lowering.workspace.library
        return rule in library.normalising.candidates(term) or rule in library.finishing.candidates(term)

    def _is_for_full_effort(self, rule: CompiledRule, term: Term) -> bool:
        library = self._lowering.workspace.library
        return rule in library.normalising.candidates(term) and rule not in library.quick.candidates(term)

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
