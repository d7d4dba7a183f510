"""Traces and diagnoses as data. Expressions are in the user's own objects and names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from quotient.ir.expr import Expr
from quotient.query.report import Outcome, Stop
from quotient.rules.model import Rule


@dataclass(frozen=True)
class Need:
    """A clause of a guard that was not proved."""

    clause: Expr  # as the rule has it
    claim: Expr  # at the match's bindings
    known: tuple[str, ...]
    open: bool  # whether an assumption could make it true
    is_premise: bool = field(default=False, repr=False, compare=False)  # if so, another assumption might meet it
    _share: float = field(default=0.0, repr=False, compare=False)  # of the sample points at which it is true

    def to_json(self) -> dict[str, Any]:
        return {"clause": str(self.clause), "claim": str(self.claim), "known": list(self.known), "open": self.open}


@dataclass(frozen=True)
class Event:
    """What came of a rule, or of a built-in step such as `normalise`, at one subterm."""

    rule: str
    outcome: Outcome
    iteration: int = 0  # 0 is lowering
    before: Expr | None = None
    after: Expr | None = None
    bindings: Mapping[str, Expr] = field(default_factory=dict)
    backward: bool = False  # from right to left
    reason: str = ""  # in words, unless it simply fired
    conditions: tuple[Expr, ...] = ()  # of the branch that the subterm is in
    needs: tuple[Need, ...] = ()
    pattern: Expr | None = None  # in a near miss, the part of the rule that failed
    whole: Expr | None = None  # after a step of lowering: the whole expression, which changed at `paths`
    paths: tuple[tuple[int, ...], ...] = ()
    cost: float | None = None  # of `whole`, unless it is computed and not known
    replacing: bool = False  # whether the rule is a replacing one

    @property
    def assume(self) -> tuple[Expr, ...]:
        """Assumptions under which the guard would pass, if there can be any."""
        return tuple(need.claim for need in self.needs) if all(need.open for need in self.needs) else ()

    def to_json(self) -> dict[str, Any]:
        """Return the fields that apply, for `json.dump`."""
        terms = {"before": self.before, "after": self.after, "pattern": self.pattern, "whole": self.whole}
        optional = {
            "bindings": {name: str(value) for name, value in self.bindings.items()},
            "backward": self.backward,
            "replacing": self.replacing,
            "reason": self.reason,
            "conditions": list(map(str, self.conditions)),
            "needs": [need.to_json() for need in self.needs],
            "paths": list(map(list, self.paths)),
        }
        return (
            {"rule": self.rule, "outcome": self.outcome.value, "iteration": self.iteration}
            | {name: str(term) for name, term in terms.items() if term is not None}
            | {name: value for name, value in optional.items() if value}
        )


@dataclass(frozen=True)
class Phase:
    """Lowering, or one iteration. The best term and the sizes are those at its end."""

    iteration: int
    events: tuple[Event, ...]  # those that fired, in order; then those that did not
    best: Expr
    held_back: Mapping[str, int] = field(default_factory=dict)  # matches put off, by rule
    nodes: int = 0  # of the e-graph; 0 if there is none
    classes: int = 0
    computed_cost: float | None = None  # of `best`, where that is not `best.cost`
    facts: tuple[Event, ...] = ()  # each leads from a property, `before`, to the value that it was given, `after`

    @property
    def cost(self) -> float:
        return self.best.cost if self.computed_cost is None else self.computed_cost

    @property
    def fired(self) -> list[Event]:
        return [event for event in self.events if event.outcome is Outcome.FIRED]

    def to_json(self) -> dict[str, Any]:
        return {
            "iteration": self.iteration,
            "events": [event.to_json() for event in self.events],
            "held_back": dict(self.held_back),
            "nodes": self.nodes,
            "classes": self.classes,
            "best": str(self.best),
            "cost": self.cost,
        } | ({"facts": [fact.to_json() for fact in self.facts]} if self.facts else {})


@dataclass(frozen=True)
class Work:
    """One rule's share of a run."""

    rule: str
    matches: int  # that were looked at, also within guards and trials of other rules
    useful: int  # steps of lowering and merges that added something
    nodes: int  # added to the e-graph
    seconds: float  # in Python, and in egglog's search for its matches


@dataclass(frozen=True)
class Trace:
    input: Expr
    result: Expr
    cost: float
    stop: Stop
    lowering: Phase
    iterations: tuple[Phase, ...]
    profile: tuple[Work, ...]  # the rule that grew the graph most comes first; then by time
    seconds: float
    input_cost: float

    @property
    def events(self) -> Iterator[Event]:
        return (event for phase in (self.lowering, *self.iterations) for event in (*phase.events, *phase.facts))

    def of_rules(self, *names: str) -> Trace:
        """Return the trace with the events and the work of these rules alone."""

        def narrowed(phase: Phase) -> Phase:
            held_back = {name: count for name, count in phase.held_back.items() if name in names}
            events, facts = (tuple(e for e in own if e.rule in names) for own in (phase.events, phase.facts))
            return replace(phase, events=events, held_back=held_back, facts=facts)

        profile = tuple(work for work in self.profile if work.rule in names)
        iterations = tuple(map(narrowed, self.iterations))
        return replace(self, lowering=narrowed(self.lowering), iterations=iterations, profile=profile)

    def to_json(self, profile: bool = False) -> dict[str, Any]:
        """Return what `trace --json` prints, for `json.dump`. Without the profile, it is the same in every run."""
        data = {
            "input": str(self.input),
            "result": str(self.result),
            "cost": self.cost,
            "stop": self.stop.value,
            "lowering": self.lowering.to_json(),
            "iterations": [phase.to_json() for phase in self.iterations],
        }
        return data | {"profile": list(map(asdict, self.profile)), "seconds": self.seconds} if profile else data


@dataclass(frozen=True)
class Remedy:
    """Keywords to add, and what came of the rule in a run with them."""

    keywords: Mapping[str, Any]
    outcome: Outcome
    result: Expr

    def to_json(self) -> dict[str, Any]:
        return {"keywords": dict(self.keywords), "outcome": self.outcome.value, "result": str(self.result)}


@dataclass(frozen=True)
class WhyNot:
    rule: Rule = field(repr=False)
    findings: tuple[Event, ...]  # at least one; the closest to firing comes first
    result: Expr
    stop: Stop
    remedy: Remedy | None = None

    @property
    def outcome(self) -> Outcome:
        return self.findings[0].outcome

    @property
    def reason(self) -> str:
        return self.findings[0].reason

    def to_json(self) -> dict[str, Any]:
        """Return what `why-not --json` prints, for `json.dump`."""
        return {
            "rule": self.rule.name,
            "outcome": self.outcome.value,
            "reason": self.reason,
            "findings": [finding.to_json() for finding in self.findings],
            "remedy": None if self.remedy is None else self.remedy.to_json(),
            "result": str(self.result),
            "stop": self.stop.value,
        }
