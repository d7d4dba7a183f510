"""The record of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import TYPE_CHECKING


class Stop(StrEnum):
    SETTLED = "settled"  # nothing more to gain, or the claim decided
    LOWERED = "lowered"  # fast effort
    SATURATED = "saturated"  # no rule has anything to add, and none is held back
    GOAL = "goal"  # the terms that were to be shown equal are
    ITERATION_LIMIT = "iteration-limit"
    NODE_LIMIT = "node-limit"  # or lowering's allowance of work is spent
    TIME_LIMIT = "time-limit"

    @property
    def meaning(self) -> str:
        """Why the run ended, in words for a reader who does not know the name."""
        return {
            Stop.SETTLED: "nothing more was worth trying, though rules may still match",
            Stop.LOWERED: "fast effort stops before saturation",
            Stop.SATURATED: "no rule adds anything to the e-graph",
            Stop.GOAL: "the two terms are equal",
            Stop.ITERATION_LIMIT: "the iterations ran out, and more might find a cheaper term",
            Stop.NODE_LIMIT: "the nodes or the work that was allowed ran out, and more might find a cheaper term",
            Stop.TIME_LIMIT: "the time ran out, and more might find a cheaper term",
        }[self]


class Outcome(StrEnum):
    """What came of a rule, at one place or in a whole run. Those that come closest to firing are first."""

    FIRED = "fired"
    COST = "lost-on-cost"  # it applied, and what it gave is no cheaper
    UNSAFE = "unsafe"  # a `?`, an impure term, a division by zero or a scope stands against it
    LIMIT = "limit"  # held back, or the run ended first
    PREEMPTED = "preempted"  # the normal form or another rule got to the term first
    GUARD = "guard"  # a clause was not proved
    NO_MATCH = "no-match"
    DISABLED = "disabled"


@dataclass
class Iteration:
    """One round of saturation. Sizes and the cost are those at its end.

    A run keeps only `nodes` and `seconds`. The first look at any other field does the run again, to count it.
    """

    applied: Counter[str] = field(init=False)  # matches that added something, by rule
    blocked: Counter[str] = field(init=False)  # matches that a guard or a hazard stopped
    held_back: Counter[str] = field(init=False)  # matches put off to a later round
    nodes: int = 0
    classes: int = field(init=False)
    cost: float = field(init=False)
    seconds: float = 0.0

    def defer(self, describe: Callable[[bool], None]) -> None:
        """Have `describe` set the missing fields when they are read. It is told whether matches must be counted."""
        self._describe = describe

    if not TYPE_CHECKING:  # or any misspelt name would pass

        def __getattr__(self, name: str) -> object:
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"an Iteration has no attribute {name!r}")
            self._describe(name not in ("classes", "cost"))
            return vars(self)[name]

    def __getstate__(self) -> dict[str, object]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}


@dataclass
class Report:
    input_cost: float
    lowered_cost: float
    stop: Stop
    iterations: list[Iteration] = field(default_factory=list)
