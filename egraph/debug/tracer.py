"""Putting a recording in order: lowering's steps, each iteration, and each rule's work."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from quotient.core import Alternative, Application, Builtin, Chain, CompiledRule, Edit, Use
from quotient.debug.events import Events
from quotient.debug.model import Event, Phase, Trace, Work
from quotient.debug.recording import Recording
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.forms import Forms
from quotient.ir.paths import Path
from quotient.proof.tidy import as_steps
from quotient.query.report import Outcome
from quotient.saturation.history import Snapshot
from quotient.saturation.merges import Lowered, Merge

LOWERING = "lowering"  # names a term's merge with its lowered form, where that took no step not told before
BUILT_IN = frozenset((*(step.value for step in Builtin), LOWERING))  # the steps that are not rules
_MAX_WHOLE = 2_000  # the cost of an input
_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}


def trace_of(recording: Recording) -> Trace:
    run, tracer = recording.run, Tracer(recording)
    lowering, iterations = tracer.lowering(), tuple(tracer.iterations())
    profile = _profile(recording, [*tracer.local_steps(), *[event for phase in iterations for event in phase.fired]])
    return Trace(
        run.input,
        run.result,
        run.cost,
        run.stop,
        lowering,
        iterations,
        profile,
        recording.seconds,
        run.report.input_cost,
    )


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
            cost = recording.run.cost if recording.options.computes_costs else None
            return Phase(0, events, recording.run.result, computed_cost=cost)
        first, nodes = recording.search.snapshots[0], len(recording.classes(0).nodes)
        return replace(self._phase(0, events, first, {}, nodes), facts=self._stated(0, first.stated, 0))

    def _phase(
        self, number: int, events: tuple[Event, ...], end: Snapshot, held_back: dict[str, int], nodes: int
    ) -> Phase:
        cost = end.cost if self._recording.options.computes_costs else None
        return Phase(number, events, self._events.restore(end.best), held_back, nodes, len(set(end.classes)), cost)

    def _stated(self, start: int, end: int, number: int) -> tuple[Event, ...]:
        """Return the events of some of the values that the facts have given to properties."""
        assert self._recording.search is not None
        merges = self._recording.search.stated.merges[start:end] if self._only is None else []
        reasons = ["assumed" if m.rule is None else f"by {m.rule.rewrite.rule.title}" for m in merges]
        return tuple(replace(self._merged(m, number), reason=why) for m, why in zip(merges, reasons, strict=True))

    def _steps(self) -> list[Event]:
        """Return lowering's steps on the whole expression, unless that is too long to write out at each step."""
        if self._recording.core.input.cost <= _MAX_WHOLE:
            with suppress(LimitError):
                return list(self._whole_steps())
        steps = self.local_steps()
        return steps[:-1] + [self._with_whole(last, self._recording.lowered) for last in steps[-1:]]

    def _with_whole(self, step: Event, whole: Expr, paths: tuple[Path, ...] = ()) -> Event:
        return replace(step, whole=self._events.restore(whole), paths=paths, cost=self._recording.cost(whole))

    def local_steps(self) -> list[Event]:
        """Return lowering's steps, each on its own subterm."""
        steps = list(map(self._events.fired, self._recording.steps))
        return steps + [self._merged(merge, 0) for merge in self._recording.greedy]

    def _whole_steps(self) -> Iterator[Event]:
        recording, start, forms = self._recording, self._recording.core.input, Forms()
        chain = Chain(start)
        for merge in recording.greedy:
            _apply_everywhere(chain, merge)
        edits = recording.core.derivation.chain(start, forms) if recording.options.builtin else chain.edits
        for _, whole, group in as_steps(start, edits, forms):
            yield self._with_whole(self._events.fired(group[0]), whole, tuple(edit.path for edit in group))

    def left_in_lowering(self) -> list[Event]:
        """Return, for each rule and subterm where the rule matched and did not fire, the match that came closest."""
        found = [self._events.tried(*attempt) for attempt in self._recording.attempts.unfired(self._wants)]
        return sorted([*found, *self._left(0)], key=promise)

    def _left(self, iteration: int) -> Iterator[Event]:
        for application in self._applications[iteration]:
            if application.outcome is not Outcome.FIRED and self._wants(application.rule):
                yield self._events.tried(application)

    def iterations(self) -> Iterator[Phase]:
        recording, search = self._recording, self._recording.search
        if search is None:
            return
        seen = set(recording.seen)
        for number, (before, after) in enumerate(pairwise(search.snapshots), 1):
            merges = search.merges[before.merges : after.merges]
            events = (*self._fired(merges, number, seen), *sorted(self._left(number), key=promise))
            nodes, held_back = recording.run.report.iterations[number - 1].nodes, dict(+search.held_back[number])
            facts = self._stated(before.stated, after.stated, number)
            yield replace(self._phase(number, events, after, held_back, nodes), facts=facts)

    def _fired(self, merges: Sequence[Merge], number: int, seen: set[Any]) -> Iterator[Event]:
        derivation = self._recording.core.derivation
        for merge in merges:
            if merge.rule is not None and merge.rule.rewrite.rule.is_fact:  # told when it was stated
                continue
            steps = derivation.steps(merge.before, seen) if isinstance(merge.reason, Lowered) else []
            yield from [self._events.fired(step, number) for step in steps] or [self._merged(merge, number)]

    def _merged(self, merge: Merge, number: int) -> Event:
        (before, after, reason), events = merge, self._events
        if isinstance(reason, Alternative):
            return events.event(reason.rule, Outcome.FIRED, before, after, reason.bindings, number)
        if isinstance(reason, Lowered):
            return Event(LOWERING, Outcome.FIRED, number, events.restore(before), events.restore(after))
        return events.fired(Edit((), before, after, reason), number)


def promise(event: Event) -> tuple[int, bool, float, int]:
    """Return a key that orders events by how close they came to firing."""
    share = min([need._share for need in event.needs], default=0.0)
    return _RANKS[event.outcome], bool(event.needs) and not event.assume, -share, len(event.needs)


def _apply_everywhere(chain: Chain, merge: Merge) -> None:
    before, after, reason = merge
    assert isinstance(reason, Use | Builtin)
    stack: list[tuple[Path, Expr]] = [((), chain.current)]
    while stack:
        path, node = stack.pop()
        chain.spend(1 + len(path) // 8)
        if node is before:
            chain.edit(path, after, reason)
        elif node.depth > before.depth:
            stack += [((*path, place), arg) for place, arg in reversed(list(enumerate(node.args)))]


def _profile(recording: Recording, fired: Sequence[Event]) -> tuple[Work, ...]:
    log = recording.log
    matches = Counter(rule.name for rule in recording.attempts.matched_rules)
    matches.update(application.rule.name for application in log.applications)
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
