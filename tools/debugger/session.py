"""A recorded run, a place in it, and the settings from which it is made anew."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from quotient.debug.model import Event, Phase
from quotient.debug.recording import Recording
from quotient.debug.tracer import trace_of
from quotient.ir.errors import UnsoundRuleError
from quotient.ir.expr import Expr
from quotient.ir.notations.frames import unframed
from quotient.rules.loader import read_rules


class Session:
    """`position` counts what is done: lowering's steps, then iterations. A change that fails changes nothing."""

    def __init__(self, expr: str, keywords: Mapping[str, Any]) -> None:
        self.files: list[str] = list(keywords.get("rules", ()))
        self.breakpoints: dict[str, None] = {}
        self._expr = expr
        # Files are read only on request, so one that is half edited spoils no other command.
        self.keywords = {"assume": [], "disable": [], **keywords, "rules": read_rules(self.files)}
        self.change()

    def change(self, **changes: Any) -> None:
        """Run again with other keywords, and go back to the start."""
        keywords, fault = self.keywords | changes, None
        try:
            recording = Recording(self._expr, keywords)
        except UnsoundRuleError as error:  # the very thing to step through
            recording, fault = Recording(self._expr, keywords | {"validate": False}, blames=False), error
        self.trace = trace_of(recording)
        self.keywords, self.recording, self.fault = keywords, recording, fault
        self.steps = self.trace.lowering.fired
        self.position = 0

    def reload(self) -> None:
        rules = read_rules(self.files)
        gone = {rule.name for rule in self.keywords["rules"]} - {rule.name for rule in rules}
        self.change(rules=rules, disable=[name for name in self.keywords["disable"] if name not in gone])

    @property
    def end(self) -> int:
        return len(self.steps) + len(self.trace.iterations)

    @property
    def iteration(self) -> int:
        """The last one that is done."""
        return max(0, self.position - len(self.steps))

    @property
    def phase(self) -> Phase:
        return (self.trace.lowering, *self.trace.iterations)[self.iteration]

    @property
    def has_graph(self) -> bool:
        return self.recording.search is not None and self.position >= len(self.steps)

    def term_at(self, position: int) -> Expr | None:
        """Return the whole expression after so many steps of lowering, unless it was too long to keep."""
        return self.steps[position - 1].whole if position else self.trace.input

    @property
    def current(self) -> Expr:
        """What lowering has made of the input so far, or the e-graph's best term."""
        term = self.phase.best if self.iteration else self.term_at(self.position)
        return self.trace.input if term is None else term

    @property
    def best(self) -> Expr:
        if self.position == self.end:
            return self.trace.result
        if self.has_graph:
            return self.phase.best
        return self._best_in_lowering()[0]

    @property
    def best_cost(self) -> float:
        if self.position == self.end:
            is_computed = self.recording.options.computes_costs
            return self.trace.cost if is_computed else unframed(self.trace.result)[0].cost
        return self.phase.cost if self.has_graph else self._best_in_lowering()[1]

    def _best_in_lowering(self) -> tuple[Expr, float]:
        steps = [(s.whole, s.cost) for s in self.steps[: self.position] if s.whole is not None and s.cost is not None]
        return min(reversed([(self.trace.input, self.trace.input_cost), *steps]), key=lambda pair: pair[1])

    def fired(self) -> list[Event]:
        """Return what fired in the step or the iteration that was just done."""
        if self.iteration:
            return [*self.phase.fired, *self.phase.facts]
        return self.steps[self.position - 1 : self.position]

    def move(self, count: int) -> None:
        self.position = max(0, min(self.end, self.position + count))

    def proceed(self) -> list[str]:
        """Go on until a rule with a breakpoint fires, or to the end. Gives the rules that stopped it."""
        while self.position < self.end:
            self.position += 1
            if hits := [event.rule for event in self.fired() if event.rule in self.breakpoints]:
                return list(dict.fromkeys(hits))
        return []
