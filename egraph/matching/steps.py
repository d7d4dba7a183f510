"""A matcher under construction: a list of steps, each of which calls the next once for every way that it matches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from quotient.ir.expr import Expr, postorder
from quotient.matching.templates import ACCEPT, FIRST_SLOT, Builder, Registers, Slots, builder, calculator, variables_in
from quotient.normal.algebra import Algebra
from quotient.normal.spelling import Spelling
from quotient.normal.term import Term

Step = Callable[[Registers], bool]  # True ends the search


class Steps:
    """Tracks which variables are bound so far, and tests each numeric clause of the guard as early as it can."""

    def __init__(self, lhs: Expr, slots: Slots, numeric_clauses: Iterable[Expr]) -> None:
        self.patterns = Algebra()  # patterns are themselves kept in normal form
        self.slots = slots
        self.uses = Counter(arg for node in postorder(lhs) for arg in node.args)
        self.size = FIRST_SLOT + len(slots)
        self.bound: set[Expr] = set()
        self._spell = Spelling()
        self._links: list[Callable[[Step], Step]] = []
        self._waiting = list(numeric_clauses)
        self._test_ready_clauses()

    def register(self) -> int:
        self.size += 1
        return self.size - 1

    def unbound(self, pattern: Term) -> list[Expr]:
        return [variable for variable in variables_in(self._spell(pattern)) if variable not in self.bound]

    def builder(self, pattern: Term) -> Builder:
        return builder(self._spell(pattern), self.slots)

    def now_bound(self, variable: Expr) -> None:
        self.bound.add(variable)
        self._test_ready_clauses()

    def _test_ready_clauses(self) -> None:
        for clause in [clause for clause in self._waiting if self.bound.issuperset(variables_in(clause))]:
            self._waiting.remove(clause)
            self.require(calculator(clause, self.slots))

    def add(self, link: Callable[[Step], Step]) -> None:
        self._links.append(link)

    def require(self, test: Callable[[Registers], Any]) -> None:
        self.add(lambda then: lambda r: bool(test(r)) and then(r))

    def compute(self, function: Callable[[Registers], Any], target: int | None = None) -> int:
        """Store a value, or fail if it is None."""
        register = self.register() if target is None else target

        def link(then: Step) -> Step:
            def step(r: Registers) -> bool:
                value = r[register] = function(r)
                return value is not None and then(r)

            return step

        self.add(link)
        return register

    def choose(self, choices: Callable[[Registers], Iterable[Any]], target: int | None = None) -> int:
        """Store each of several values in turn."""
        register = self.register() if target is None else target

        def link(then: Step) -> Step:
            def step(r: Registers) -> bool:
                for r[register] in choices(r):  # noqa: B020, SIM110 (a loop is faster)
                    if then(r):
                        return True
                return False

            return step

        self.add(link)
        return register

    def choose_pair(self, choices: Callable[[Registers], Iterable[tuple[Any, Any]]]) -> tuple[int, int]:
        first, second = self.register(), self.register()

        def link(then: Step) -> Step:
            def step(r: Registers) -> bool:
                for r[first], r[second] in choices(r):  # noqa: B020, SIM110 (a loop is faster)
                    if then(r):
                        return True
                return False

            return step

        self.add(link)
        return first, second

    def finish(self) -> Step:
        def accept(r: Registers) -> bool:
            return r[ACCEPT](r)  # type: ignore[no-any-return]

        step: Step = accept
        for link in reversed(self._links):
            step = link(step)
        return step
