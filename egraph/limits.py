"""How much work a query may do, and why it stopped."""

from __future__ import annotations

import time
from enum import StrEnum

from quotient.facts.inequalities import GUARD_STEPS
from quotient.matching.library import Law
from quotient.options import Options

# The shipped rules do most of their work in lowering; a user's rules may need long chains.
_SHIPPED_ITERATIONS, _USER_ITERATIONS = 3, 30
_SHIPPED_NODES, _USER_NODES = 24, 5_000
_BASE_MATCHES = 30_000
_MATCHES_PER_NODE = 10
_BASE_SIZE = 400_000
_SIZE_PER_NODE = 30


class Stop(StrEnum):
    SETTLED = "settled"  # nothing more to gain, or the claim decided
    LOWERED = "lowered"  # fast effort
    SATURATED = "saturated"  # no rule has anything to add, and none is held back
    ITERATION_LIMIT = "iteration-limit"
    NODE_LIMIT = "node-limit"
    TIME_LIMIT = "time-limit"


class Limits:
    """One query's allowance. The clock runs only while the query is being worked on."""

    def __init__(self, options: Options) -> None:
        own = options.explores
        self.iterations = _USER_ITERATIONS if own else _SHIPPED_ITERATIONS
        if options.max_iterations is not None:
            self.iterations = options.max_iterations
        self._prunes = options.builtin and options.default_cost
        self.is_fast = options.effort == "fast"
        self.proof_steps = 0 if self.is_fast else GUARD_STEPS
        self._max_nodes = options.max_nodes
        self._added_nodes = _USER_NODES if own else _SHIPPED_NODES
        self.matches = _BASE_MATCHES  # that lowering may still try
        self.size = _BASE_SIZE  # of all the terms that it may make
        self.passed_over = False  # whether a term was too wide to match rules in
        self.timed = options.timeout is not None
        self._seconds_left = options.timeout or 0.0
        self._deadline = 0.0
        self.resume()

    def prunes(self, law: Law) -> bool:
        """Whether the law is followed only where it leads to nothing dearer, as the shipped ones are written to be."""
        return self._prunes and law.is_shipped

    def allow_for(self, nodes: int) -> None:
        self.matches += nodes * _MATCHES_PER_NODE
        self.size += nodes * _SIZE_PER_NODE

    def nodes(self, initial: int) -> int:
        """The size at which a graph that starts with so many nodes stops growing."""
        return initial + self._added_nodes if self._max_nodes is None else self._max_nodes

    def resume(self) -> None:
        self._deadline = time.monotonic() + self._seconds_left

    def pause(self) -> None:
        self._seconds_left = self._deadline - time.monotonic()

    def charge(self, seconds: float) -> None:
        """Count shared work, done while the clock was paused."""
        self._seconds_left -= seconds

    @property
    def seconds_left(self) -> float | None:
        """None without a timeout. Ask while the clock is paused, or has just been resumed."""
        return max(0.0, self._seconds_left) if self.timed else None

    @property
    def out_of_time(self) -> bool:
        return self.timed and time.monotonic() > self._deadline

    @property
    def reached(self) -> Stop | None:
        """The limit that has cut lowering short, if any."""
        return (
            Stop.TIME_LIMIT if self.out_of_time else Stop.NODE_LIMIT if self.matches <= 0 or self.passed_over else None
        )
