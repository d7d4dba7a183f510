"""A run that was made with its log on."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from quotient.core import Edit
from quotient.debug.state import State, state_of
from quotient.engine.entry import solve_query, whole
from quotient.engine.run import record_of
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr
from quotient.query.model import as_facts, make_query
from quotient.query.options import resolve
from quotient.saturation.contents import Contents


class Recording:
    """Expressions here have the core's identities, which `core.restore` takes back."""

    def __init__(self, expr: object, keywords: Mapping[str, Any], blames: bool = True) -> None:
        self.keywords = {**keywords, "assume": as_facts(keywords.get("assume"))}
        for name in ("rules", "disable"):  # an iterator would be used up by the first of several runs
            if hasattr(self.keywords.get(name), "__next__"):
                self.keywords[name] = list(self.keywords[name])
        self.options = resolve(self.keywords)
        if self.options.smt:
            raise UsageError("smt is an option of prove and prove_many: a solver decides claims, and leaves no trace")
        self.query = make_query(
            expr, self.keywords["assume"], self.options.rules, proving=False, notation=self.options.notation
        )
        started = time.process_time()
        self.run = run = solve_query(self.query, replace(self.options, traced=True, blames=blames), whole)
        self.seconds = time.process_time() - started
        record = record_of(run)
        self.core, self.best = record.core, record.best
        self.greedy = (
            [] if self.options.builtin else list(record.greedy)
        )  # fast effort's merges without the normal form
        self.attempts = self.core.close_log()
        self.log = self.attempts.log
        self.search = None if record.search is None else record.search.history(detailed=True)
        if self.search is not None:
            self.log.applications += self.search.applications
        self._states: dict[int, State] = {}
        self.seen: set[Any] = set()
        self.steps: list[Edit] = []  # of the input's lowering, each on its own subterm
        self.lowered = self.core.input
        if self.options.builtin:
            self.steps = self.core.derivation.steps(self.core.input, self.seen)
            self.lowered = record.greedy[0].after
        elif self.search is None:
            self.lowered = self.best

    def classes(self, iteration: int) -> Contents:
        """Return the e-graph as it was at the end of an iteration or, for 0, as lowering left it."""
        assert self.search is not None
        return self.state(iteration).contents

    def state(self, iteration: int) -> State:
        """Return what `classes` does, with its costs. A run without a search has one too."""
        if iteration not in self._states:
            self._states[iteration] = state_of(record_of(self.run), iteration)
        return self._states[iteration]

    def cost(self, term: Expr) -> float | None:
        """Return the cost of a term that lowering made, unless that is computed and the run never did so."""
        return self.state(0).cost(term) if self.core.options.computes_costs else term.cost
