"""How much work a query may do, and why it stopped."""

from __future__ import annotations

import time

from quotient.core.matching.library import CompiledRule
from quotient.core.tuning import (
    BASE_MATCHES,
    BASE_SIZE,
    GUARD_STEPS,
    MATCHES_PER_NODE,
    PRICED_ALLOWANCE,
    SHIPPED_ALLOWANCE,
    SIZE_PER_NODE,
    UPHILL_ALLOWANCE,
    USERS_ALLOWANCE,
    Allowance,
)
from quotient.query.options import Options
from quotient.query.report import Stop
from quotient.rules.model import Stage


class Limits:
    """One query's allowance. Its clock starts when it is made."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._allow(
            USERS_ALLOWANCE if options.explores else SHIPPED_ALLOWANCE if options.default_cost else PRICED_ALLOWANCE, 0
        )
        self.goes_uphill = False
        self._prunes = options.builtin and options.default_cost
        self.is_fast = options.effort == "fast"
        self.proof_steps = 0 if self.is_fast else GUARD_STEPS
        self.matches = BASE_MATCHES  # that lowering may still try
        self.size = BASE_SIZE  # of all the terms that it may make
        self.passed_over = False  # whether a term was too wide to match rules in
        self.timed = options.timeout is not None
        self._deadline = time.monotonic() + (options.timeout or 0.0)

    def _allow(self, allowance: Allowance, done: int) -> None:
        most = self._options.max_iterations
        self.iterations = done + allowance.iterations if most is None else most
        self.lowerings = allowance.lowerings
        self.alternatives = allowance.alternatives
        self._added_nodes = allowance.nodes

    def go_uphill(self, iterations: int) -> None:
        """Begin the further search of max effort, after so many iterations of the usual one."""
        self._allow(USERS_ALLOWANCE if self._options.explores else UPHILL_ALLOWANCE, iterations)
        self.goes_uphill = True
        self.matches = max(self.matches, 0) + BASE_MATCHES
        self.size += BASE_SIZE

    def prunes(self, rule: CompiledRule) -> bool:
        """Whether the rule is followed only where it leads to nothing dearer, as suits most shipped ones."""
        return self._prunes and rule.is_shipped and rule.stage is not Stage.UPHILL

    def allow_for(self, nodes: int) -> None:
        self.matches += nodes * MATCHES_PER_NODE
        self.size += nodes * SIZE_PER_NODE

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
