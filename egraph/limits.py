"""How much work a query may do, and why it stopped."""

from __future__ import annotations

import time
from enum import StrEnum
from typing import NamedTuple

from quotient.facts.inequalities import GUARD_STEPS
from quotient.matching.library import Law
from quotient.options import Options
from quotient.rules.model import Stage


class _Allowance(NamedTuple):
    iterations: int
    nodes: int  # that saturation may add
    lowerings: int  # of new terms in an iteration
    alternatives: int  # matches that lowering declined, of which so many are added in an iteration


# The shipped rules do most of their work in lowering; a user's rules may need long chains.
_SHIPPED, _USERS = _Allowance(3, 24, 24, 24), _Allowance(30, 5_000, 400, 400)
_UPHILL = _Allowance(2, 500, 8, 24)  # what max effort adds to that of the shipped rules
_BASE_MATCHES = 30_000
_MATCHES_PER_NODE = 10
_BASE_SIZE = 400_000
_SIZE_PER_NODE = 30


class Stop(StrEnum):
    SETTLED = "settled"  # nothing more to gain, or the claim decided
    LOWERED = "lowered"  # fast effort
    SATURATED = "saturated"  # no rule has anything to add, and none is held back
    GOAL = "goal"  # the terms that were to be shown equal are
    ITERATION_LIMIT = "iteration-limit"
    NODE_LIMIT = "node-limit"
    TIME_LIMIT = "time-limit"


class Limits:
    """One query's allowance. Its clock starts when it is made."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._allow(_USERS if options.explores else _SHIPPED, 0)
        self.goes_uphill = False
        self._prunes = options.builtin and options.default_cost
        self.is_fast = options.effort == "fast"
        self.proof_steps = 0 if self.is_fast else GUARD_STEPS
        self.matches = _BASE_MATCHES  # that lowering may still try
        self.size = _BASE_SIZE  # of all the terms that it may make
        self.passed_over = False  # whether a term was too wide to match rules in
        self.timed = options.timeout is not None
        self._deadline = time.monotonic() + (options.timeout or 0.0)

    def _allow(self, allowance: _Allowance, done: int) -> None:
        most = self._options.max_iterations
        self.iterations = done + allowance.iterations if most is None else most
        self.lowerings = allowance.lowerings
        self.alternatives = allowance.alternatives
        self._added_nodes = allowance.nodes

    def go_uphill(self, iterations: int) -> None:
        """Begin the further search of max effort, after so many iterations of the usual one."""
        self._allow(_USERS if self._options.explores else _UPHILL, iterations)
        self.goes_uphill = True
        self.matches = max(self.matches, 0) + _BASE_MATCHES
        self.size += _BASE_SIZE

    def prunes(self, law: Law) -> bool:
        """Whether the law is followed only where it leads to nothing dearer, as most shipped ones are written to be."""
        return self._prunes and law.is_shipped and law.stage is not Stage.UPHILL

    def allow_for(self, nodes: int) -> None:
        self.matches += nodes * _MATCHES_PER_NODE
        self.size += nodes * _SIZE_PER_NODE

    def nodes(self, initial: int) -> int:
        """The size at which a graph that starts with so many nodes stops growing."""
        return self._options.max_nodes or initial + self._added_nodes

    @property
    def seconds_left(self) -> float | None:
        """None without a timeout."""
        return max(0.0, self._deadline - time.monotonic()) if self.timed else None

    @property
    def out_of_time(self) -> bool:
        return self.timed and time.monotonic() > self._deadline

    @property
    def reached(self) -> Stop | None:
        """The limit that has cut lowering short, if any."""
        return (
            Stop.TIME_LIMIT if self.out_of_time else Stop.NODE_LIMIT if self.matches <= 0 or self.passed_over else None
        )
