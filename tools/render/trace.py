"""A run from start to end, and its profile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from rich.table import Table

from quotient.debug.model import Event, Phase, Trace
from quotient.debug.tracer import BUILT_IN
from quotient.ir.expr import Expr, postorder
from quotient.query.report import Outcome, Stop
from quotient.tools.render.events import WORDS, show_event, show_fact, show_step
from quotient.tools.render.lines import Lines, counted, printable
from quotient.tools.render.rules import RULE

# What fits a screen.
_STEPS, _STEPS_BEFORE_ITERATIONS = 6, 3
_ITERATIONS = 3
_FIRED = 2
_FACTS = 2
_CHOSEN = 8  # of a rule that was asked for
_PROFILED = 12

STOPS = {
    Stop.SETTLED: "nothing more to gain",
    Stop.LOWERED: "fast effort stops before saturation",
    Stop.SATURATED: "no rule adds anything",
    Stop.GOAL: "the two terms are equal",
    Stop.ITERATION_LIMIT: "--max-iterations allows more",
    Stop.NODE_LIMIT: "--max-nodes allows more, and --profile names the rules that grew the graph",
    Stop.TIME_LIMIT: "--timeout allows more",
}


class TraceView:
    """With `only`, just the events of those rules."""

    def __init__(self, lines: Lines, trace: Trace, only: Collection[str] = ()) -> None:
        self._lines = lines
        self._trace = trace
        self._only = only
        self._has_cut = False

    def show(self) -> None:
        lines, trace = self._lines, self._trace
        lines.put(("lowering", "bold"), (f"  from cost {trace.input_cost}", "dim"))
        self._show_steps()
        self.show_left(trace.lowering)
        if trace.iterations:
            lines.put(
                (f"the e-graph starts with {_size(trace.lowering)}, at cost {trace.lowering.cost}", "dim"),
                indent=2,
            )
        self.show_facts(trace.lowering, _FACTS)
        skipped: list[Phase] = []
        shown = self._iterations_to_show()
        for phase in trace.iterations:
            if phase.iteration in shown:
                self._show_skipped(skipped)
                self.show_iteration(phase)
                skipped = []
            else:
                skipped.append(phase)
        self._show_skipped(skipped)
        self.show_end()
        for name in self._only:
            if all(event.rule != name for event in trace.events):
                hint = "" if name.startswith("fact ") else f"; `quotient why-not {name} EXPR` tells why"
                lines.put((f"{name} is nowhere in this run{hint}", "dim"))
        if self._has_cut:
            lines.put(("-v shows everything, and --rule NAME one rule", "dim"))

    def show_end(self) -> None:
        lines, trace = self._lines, self._trace
        lines.put(("stop", "bold"), f"    {trace.stop}", (f": {STOPS[trace.stop]}", "dim"))
        lines.put(
            ("result", "bold"),
            "  ",
            (printable(lines.write(trace.result)), "bold green"),
            (f"  cost {trace.cost}", "dim"),
        )

    def _chosen(self, events: Sequence[Event]) -> list[Event]:
        return [event for event in events if not self._only or event.rule in self._only]

    def _first(self, events: Sequence[Event], most: int) -> Sequence[Event]:
        shown = events if self._lines.whole else events[: _CHOSEN if self._only else most]
        self._has_cut |= len(shown) < len(events)
        return shown

    def _show_steps(self) -> None:
        lines, trace = self._lines, self._trace
        steps = trace.lowering.fired
        chosen = self._chosen(steps)
        shown = self._first(chosen, _STEPS_BEFORE_ITERATIONS if trace.iterations else _STEPS)
        wanted = set(map(id, shown))
        start: Expr | None = trace.input
        for number, step in enumerate(steps, 1):
            if id(step) in wanted:
                show_step(lines, number, start, step)
            start = step.whole
        if rest := chosen[len(shown) :]:
            names = lines.counts(Counter(step.rule for step in rest))
            lines.put((f"{counted(len(rest), 'more step')}: {names}", "dim"), indent=2)
        if start is not None and (shown or not self._only):
            last = shown[-1].whole if self._only else start
            lines.put(lines.term(start if last is None else last, 2), indent=2)
        cost = steps[-1].cost if steps and trace.lowering.best is trace.input else None
        if cost is not None and cost > trace.input_cost and not (self._only or any(step.replacing for step in steps)):
            lines.put((f"that costs {cost}, so the input stays the best", "dim"), indent=2)

    def show_facts(self, phase: Phase, most: int) -> None:
        """Print the values that properties were given in a phase."""
        facts = self._chosen(phase.facts)
        shown = self._first(facts, most)
        for fact in shown:
            show_fact(self._lines, fact)
        if counts := Counter(fact.before.op.name for fact in facts[len(shown) :] if fact.before is not None):
            self._lines.put((f"{'more ' * bool(shown)}facts: {self._lines.counts(counts)}", "dim"), indent=2)

    def show_left(self, phase: Phase) -> None:
        """Print the matches that did not fire. Most of the shipped rules' never could, so few are told in full."""
        lines = self._lines
        left = self._chosen([event for event in phase.events if event.outcome is not Outcome.FIRED])
        telling = left if lines.whole or self._only else _telling(left, self._trace)
        shown = self._first(telling, 1 if self._trace.iterations else 2)
        for event in shown:
            show_event(lines, event)
        told = set(map(id, shown))
        for outcome, (words, _) in WORDS.items():
            if counts := Counter(event.rule for event in left if event.outcome is outcome and id(event) not in told):
                self._has_cut = True
                lines.put((f"{words}: {lines.counts(counts)}", "dim"), indent=2)

    def _improves(self, phase: Phase) -> bool:
        return phase.cost < (self._trace.lowering, *self._trace.iterations)[phase.iteration - 1].cost

    def _iterations_to_show(self) -> set[int]:
        phases = self._trace.iterations
        if self._only:
            phases = tuple(
                p for p in phases if self._chosen(p.events + p.facts) or not p.held_back.keys().isdisjoint(self._only)
            )
        numbers = [phase.iteration for phase in phases]
        if self._lines.whole:
            return set(numbers)
        improving = [phase.iteration for phase in phases if self._improves(phase)]
        return set(list(dict.fromkeys([*reversed(improving), *numbers[:1], *numbers[-1:], *numbers]))[:_ITERATIONS])

    def _show_skipped(self, phases: Sequence[Phase]) -> None:
        if not phases or self._only:
            return
        self._has_cut = True
        first, last = phases[0].iteration, phases[-1].iteration
        name = f"iteration {first}" if first == last else f"iterations {first} to {last}"
        self._lines.put((name, "bold"), (f"  {_size(phases[-1])}", "dim"))
        if counts := Counter(event.rule for phase in phases for event in phase.fired):
            self._lines.put((f"fired: {self._lines.counts(counts)}", "dim"), indent=2)
        if any(map(self._improves, phases)):
            self.show_best(phases[-1])

    def show_iteration(self, phase: Phase) -> None:
        lines = self._lines
        lines.put((f"iteration {phase.iteration}", "bold"), (f"  {_size(phase)}", "dim"))
        fired = self._chosen(phase.fired)
        if not lines.whole:
            fired.sort(key=lambda event: event.rule in BUILT_IN)
        shown = self._first(fired, _FIRED)
        for event in shown:
            show_event(lines, event)
        if rest := fired[len(shown) :]:
            lines.put((f"also fired: {lines.counts(Counter(event.rule for event in rest))}", "dim"), indent=2)
        if not (fired or phase.facts or self._only):
            lines.put(("nothing new", "dim"), indent=2)
        self.show_facts(phase, 0)
        self.show_left(phase)
        held = {name: count for name, count in phase.held_back.items() if not self._only or name in self._only}
        if held:
            lines.put(("held back", "magenta"), f": {lines.counts(held)}", indent=2)
        if self._improves(phase):
            self.show_best(phase)

    def show_best(self, phase: Phase) -> None:
        note = f"  cost {phase.cost}"
        self._lines.put(("best", "green"), "  ", self._lines.term(phase.best, 20), (note, "dim"), indent=2)


def _size(phase: Phase) -> str:
    return f"{counted(phase.nodes, 'node')} in {counted(phase.classes, 'class', 'classes')}"


def _telling(left: Sequence[Event], trace: Trace) -> list[Event]:
    """Return the events that the user can do something about, at subterms that are still in the result."""
    remaining = set(postorder(trace.result))
    blocked = [event for event in left if event.outcome is Outcome.UNSAFE or event.assume]
    by_place: dict[Expr | None, Event] = {
        event.before: event for event in reversed(blocked) if event.before in remaining
    }
    return [event for event in blocked if by_place.get(event.before) is event]


def show_profile(lines: Lines, trace: Trace, only: Collection[str] = ()) -> None:
    profile = [work for work in trace.profile if not only or work.rule in only]
    shown = profile if lines.whole else profile[:_PROFILED]
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("rule", style=RULE, overflow="fold")
    for heading in ("matches", "useful", "nodes", "ms"):
        table.add_column(heading, justify="right", no_wrap=True)
    for work in shown:
        table.add_row(work.rule, str(work.matches), str(work.useful), str(work.nodes), f"{work.seconds * 1000:.2f}")
    lines.console.print(table)
    if len(shown) < len(profile):
        lines.put((f"and {counted(len(profile) - len(shown), 'more rule')}; -v shows all", "dim"))
    spent = sum(work.seconds for work in trace.profile)
    lines.put((f"{spent * 1000:.1f} ms in rules, of {trace.seconds * 1000:.1f} ms with loading and matching", "dim"))
    if trace.profile and (top := trace.profile[0]).nodes:
        lines.put(
            (top.rule, RULE), f" grew the graph most: {top.nodes} of {sum(w.nodes for w in trace.profile)} new nodes"
        )
