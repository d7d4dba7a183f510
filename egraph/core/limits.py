"""How much work a query may do, and why it stopped.

Whatever builds, evaluates, matches or proves adds to one counter, `Ring.work`. The rewriter compares that with the
allowance before each step, and once it is spent only puts terms in normal form, which takes linear time. Within a step,
a search, a proof, a factoring and a safety check each watch the same counter and have a cap of their own, so none of
them can run far past the allowance. Nothing here reads the clock unless the user has set a timeout.
"""

from __future__ import annotations

import time

from quotient.core.matching.library import CompiledRule
from quotient.core.tuning import (
    BASE_WORK,
    GUARD_STEPS,
    MATCH_WORK,
    MAX_SHIPPED_REQUESTS,
    PRICED_ALLOWANCE,
    SHIPPED_ALLOWANCE,
    UPHILL_ALLOWANCE,
    USERS_ALLOWANCE,
    WORK_PER_NODE,
    Allowance,
)
from quotient.query.options import Options
from quotient.query.report import Stop
from quotient.rules.model import Stage


class Limits:
    """One query's allowance. Its clock starts when it is made, and its count at the work that is already `done`."""

    def __init__(self, options: Options, done: int = 0) -> None:
        self._options = options
        self._allow(
            USERS_ALLOWANCE if options.explores else SHIPPED_ALLOWANCE if options.default_cost else PRICED_ALLOWANCE, 0
        )
        self.goes_uphill = False
        self._prunes = options.builtin and options.default_cost
        self.is_fast = options.effort == "fast"
        self.proof_steps = 0 if self.is_fast else GUARD_STEPS
        self._start = self._done = done
        self._requests = 0
        self._end = done + BASE_WORK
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
        self.extend()

    def extend(self) -> None:
        """Allow as much work again as a query starts with, however much has been done."""
        self._end = max(self._end, self._done) + BASE_WORK

    def prunes(self, rule: CompiledRule) -> bool:
        """Whether the rule is followed only where it leads to nothing dearer, as suits most shipped ones."""
        return self._prunes and rule.is_shipped and rule.stage is not Stage.UPHILL

    def allow_for(self, nodes: int) -> None:
        """Add to the allowance for so many more nodes of the input or the e-graph."""
        self._end += nodes * WORK_PER_NODE

    def count_match(self) -> None:
        """Count a match that was tried outside lowering."""
        self._end -= MATCH_WORK

    def take_request(self) -> bool:
        """Count a request that a shipped rule makes in saturation, and return whether it may be answered."""
        self._requests += 1
        return self._requests <= MAX_SHIPPED_REQUESTS

    def is_spent(self, work: int, share: float = 1) -> bool:
        """Note the work done so far, and return whether it has reached a share of the allowance or the time is up."""
        self._done = work
        return work - self._start >= (self._end - self._start) * share or (self.timed and self.out_of_time)

    def nodes(self, initial: int) -> int:
        """Return the size at which a graph that starts with so many nodes stops growing."""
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
        return Stop.TIME_LIMIT if self.out_of_time else Stop.NODE_LIMIT if self._done >= self._end else None
