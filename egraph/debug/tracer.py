"""Putting a recording in order: lowering's steps, each iteration, and each rule's work."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from quotient.core import Alternative, Application, Builtin, CompiledRule, Hazard
from quotient.core.rewriting.log import Context
from quotient.core.rewriting.steps import Match
from quotient.core.terms.term import Term
from quotient.debug.events import Events, dearer, failure_rank
from quotient.debug.model import Event, Phase, Trace, Work
from quotient.debug.recording import Recording
from quotient.debug.way import lowering_moves
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, put
from quotient.proof.edits import Chain, Edit, Use
from quotient.proof.replay import Replay
from quotient.proof.tidy import grouped, narrowed
from quotient.query.report import Outcome
from quotient.saturation.merges import Instance, Lowered, Merge

LOWERING = "lowering"  # names a term's merge with its lowered form, where that took no step not told before
BUILT_IN = frozenset((*(step.value for step in Builtin), LOWERING))  # the steps that are not rules
_MAX_WHOLE = 2_000  # the cost of an input
_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}


def trace_of(recording: Recording) -> Trace:
    run, tracer = recording.run, Tracer(recording)
    lowering, iterations = tracer.lowering(), tuple(tracer.iterations())
    profile = _profile(recording, [*tracer.local_steps(), *[event for phase in iterations for event in phase.fired]])
    return Trace(run.input, run.result, run.cost, run.stop, lowering, iterations, profile, recording.seconds)


class Tracer:
    """With `only`, the matches that did not fire are worked out for that rule alone."""

    def __init__(self, recording: Recording, only: str | None = None) -> None:
        self._recording = recording
        self._only = only
        self._events = Events(recording)
        self._applications: defaultdict[int, list[Application]] = defaultdict(list)
        for application in recording.log.applications:
            if application.outcome is not Outcome.PREEMPTED:  # a match whose right side was there already
                self._applications[application.iteration].append(application)

    def _wants(self, rule: CompiledRule) -> bool:
        return self._only in (None, rule.name)

    def lowering(self) -> Phase:
        recording = self._recording
        events = (*self._steps(), *self.left_in_lowering())
        if recording.search is None:
            return Phase(0, events, recording.run.result)
        classes, best, _ = recording.search.snapshots[0]
        nodes = sum(map(len, recording.classes(0).members.values()))
        return Phase(0, events, self._events.restore(best), {}, nodes, len(set(classes)))

    def _steps(self) -> list[Event]:
        """On the whole expression, unless that is too long to write out at each step."""
        if self._recording.lowering.input.cost <= _MAX_WHOLE:
            with suppress(LimitError):
                return list(self._whole_steps())
        steps, lowered = self.local_steps(), self._events.restore(self._recording.lowered)
        return steps[:-1] + [replace(last, whole=lowered) for last in steps[-1:]]

    def local_steps(self) -> list[Event]:
        """Lowering's steps, each on its own subterm."""
        steps = [self._events.moved(move) for move in self._recording.way if move.name is not None]
        return steps + [self._merged(merge, 0) for merge in self._recording.greedy]

    def _whole_steps(self) -> Iterator[Event]:
        recording, restore, forms = self._recording, self._events.restore, Forms()
        current = recording.lowering.input
        replay = Replay(recording.lowering, forms, current)
        if recording.options.builtin:
            replay.lower(current)
        for merge in recording.greedy:
            _apply_everywhere(replay, merge)
        edits = [edit._replace(facts=None) if edit.facts is recording.lowering.facts else edit for edit in replay.edits]
        parts = [part for e in edits for part in (narrowed(e, forms) if e.reason is Builtin.NORMALISE else [e])]
        for group in grouped(parts):
            before = current
            for edit in group:
                current = put(current, edit.path, edit.new)
            if current is before:
                continue
            if group[0].reason is Builtin.NORMALISE:  # several regroupings, which may lie one within another
                group = narrowed(Edit((), before, current, Builtin.NORMALISE), forms)
            yield replace(self._edited(group[0]), whole=restore(current), paths=tuple(edit.path for edit in group))

    def _edited(self, edit: Edit) -> Event:
        events, reason = self._events, edit.reason
        conditions = () if edit.facts is None else events.branch(edit.facts)
        if isinstance(reason, Use):
            bindings = [reason.bindings[variable] for variable in reason.rule.variables]
            return events.event(reason.rule, Outcome.FIRED, edit.old, edit.new, bindings, conditions=conditions)
        before, after = events.restore(edit.old), events.restore(edit.new)
        return Event(reason.value, Outcome.FIRED, 0, before, after, conditions=conditions)

    def left_in_lowering(self) -> list[Event]:
        """For each rule and subterm where the rule matched and did not fire, the match that came closest."""
        recording, events, log = self._recording, self._events, self._recording.log
        done = {(move.step.rule, move.term) for move in recording.way if isinstance(move.step, Match)}

        def counts(context: Context, rule: CompiledRule, term: Term, iteration: int) -> bool:
            is_on_the_way = not iteration and term in recording.terms and (rule, term) not in done
            return is_on_the_way and self._wants(rule) and recording.conditions(context.facts) is not None

        found = []
        for context, term, match, cost, iteration in sorted(log.trials, key=lambda trial: trial.cost):
            if counts(context, match.rule, term, iteration) and context.steps.get(term) is not match:
                done.add((match.rule, term))
                more = {"reason": dearer(term.cost, cost), "conditions": events.branch(context.facts)}
                if cost != match.after.cost:
                    more["reason"] = f"with its parts simplified, {more['reason']}"
                found.append(events.matched(term, match, Outcome.COST, 0, **more))
        hazards = [blocked for blocked in log.blocked if isinstance(blocked.cause, Hazard)]
        for context, rule, term, bindings, cause, iteration in (*hazards, *log.blocked):
            if counts(context, rule, term, iteration):
                done.add((rule, term))
                found.append(events.blocked(context, rule, term, bindings, cause))
        # The matcher passes over what a guard is sure to block, so those matches are looked for now.
        for context, rule, term, subject, iteration in reversed(log.turns):
            if rule.clauses and counts(context, rule, term, iteration):
                blocked = [match for match in events.screened(context, rule, subject) if match[1]]
                if blocked:
                    done.add((rule, term))
                    bindings, failing = min(blocked, key=lambda match: failure_rank(match[1]))
                    found.append(events.blocked(context, rule, term, bindings, failing[0]))
        return sorted([*found, *self._left(0)], key=promise)

    def _left(self, iteration: int) -> Iterator[Event]:
        for application in self._applications[iteration]:
            if application.outcome is not Outcome.FIRED and self._wants(application.rule):
                yield self._events.applied(application)

    def iterations(self) -> Iterator[Phase]:
        recording, search = self._recording, self._recording.search
        if search is None:
            return
        seen = set(recording.seen)
        for number, (before, after) in enumerate(pairwise(search.snapshots), 1):
            merges = search.merges[before.merges : after.merges]
            events = (*self._fired(merges, number, seen), *sorted(self._left(number), key=promise))
            nodes, held_back = recording.run.report.iterations[number - 1].nodes, dict(+search.held_back[number])
            yield Phase(number, events, self._events.restore(after.best), held_back, nodes, len(set(after.classes)))

    def _fired(self, merges: Sequence[Merge], number: int, seen: set[tuple[int, Term]]) -> Iterator[Event]:
        for merge in merges:
            is_lowering = isinstance(merge.reason, Lowered)
            way = lowering_moves(self._recording.lowering, merge.before, seen) if is_lowering else []
            moves = [move for move in way if move.name is not None]
            yield from (self._events.moved(move, number) for move in moves)
            if not moves:
                yield self._merged(merge, number)

    def _merged(self, merge: Merge, number: int) -> Event:
        (before, after, reason), events = merge, self._events
        if isinstance(reason, Instance):
            bindings = [reason.bindings[variable] for variable in reason.rule.variables]
            return events.event(reason.rule, Outcome.FIRED, before, after, bindings, number)
        if isinstance(reason, Alternative):
            return events.event(reason.rule, Outcome.FIRED, before, after, reason.bindings, number)
        name = reason.value if isinstance(reason, Builtin) else LOWERING
        return Event(name, Outcome.FIRED, number, events.restore(before), events.restore(after))


def promise(event: Event) -> tuple[int, bool, float, int]:
    """Orders events by how close they came to firing."""
    share = min([need._share for need in event.needs], default=0.0)
    return _RANKS[event.outcome], bool(event.needs) and not event.assume, -share, len(event.needs)


def _apply_everywhere(chain: Chain, merge: Merge) -> None:
    before, after, reason = merge
    assert isinstance(reason, Instance | Builtin)
    stack: list[tuple[Path, Expr]] = [((), chain.current)]
    while stack:
        path, node = stack.pop()
        chain.spend(1 + len(path) // 8)
        if node is before:
            chain.edit(path, after, Use(reason.rule, reason.bindings) if isinstance(reason, Instance) else reason)
        elif node.depth > before.depth:
            stack += [((*path, place), arg) for place, arg in reversed(list(enumerate(node.args)))]


def _profile(recording: Recording, fired: Sequence[Event]) -> tuple[Work, ...]:
    log = recording.log
    matches = Counter(entry.rule.name for entries in (log.blocked, log.applications) for entry in entries)
    matches.update(trial.match.rule.name for trial in log.trials)
    useful = Counter(event.rule for event in fired)
    nodes: Counter[str] = Counter()
    seconds: defaultdict[str, float] = defaultdict(float)
    search = recording.search
    for rule, spent in [*log.seconds.items(), *(() if search is None else search.seconds.items())]:
        if rule is not None:
            seconds[rule.name] += spent
    for rule, added in () if search is None else search.nodes.items():
        nodes[rule.name] += added
    work = [Work(name, matches[name], useful[name], nodes[name], spent) for name, spent in seconds.items()]
    return tuple(sorted(work, key=lambda entry: (-entry.nodes, -entry.seconds)))
