"""The record of a run."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from quotient.limits import Stop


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
    """One round of saturation. Sizes and the cost are those at its end."""

    applied: Counter[str] = field(default_factory=Counter)  # matches that added something, by rule
    blocked: Counter[str] = field(default_factory=Counter)  # matches that a guard or a hazard stopped
    held_back: Counter[str] = field(default_factory=Counter)  # matches put off to a later round
    nodes: int = 0
    classes: int = 0
    cost: int = 0
    seconds: float = 0.0


@dataclass
class Report:
    input_cost: int
    lowered_cost: int
    stop: Stop
    iterations: list[Iteration] = field(default_factory=list)
