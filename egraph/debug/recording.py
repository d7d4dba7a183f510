"""A run that was made with its log on."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from quotient.core import Core
from quotient.core.facts.prover import Facts
from quotient.core.terms.term import Term
from quotient.debug.classes import Classes
from quotient.debug.way import Move, lowering_moves, subterms
from quotient.engine.entry import solve_query, whole
from quotient.engine.run import record_of
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr
from quotient.query.model import as_facts, make_query
from quotient.query.options import resolve


class Recording:
    """Expressions here have the lowering's identities, which `lowering.restore` takes back."""

    def __init__(self, expr: object, keywords: Mapping[str, Any], blames: bool = True) -> None:
        self.keywords = {**keywords, "assume": as_facts(keywords.get("assume"))}
        for name in ("rules", "disable"):  # an iterator would be used up by the first of several runs
            if hasattr(self.keywords.get(name), "__next__"):
                self.keywords[name] = list(self.keywords[name])
        self.options = resolve(self.keywords)
        if self.options.smt:
            raise UsageError("smt is an option of prove and prove_many: a solver decides claims, and leaves no trace")
        self.query = make_query(expr, self.keywords["assume"], self.options.rules, proving=False)
        started = time.process_time()
        self.run = run = solve_query(self.query, replace(self.options, traced=True, blames=blames), whole)
        self.seconds = time.process_time() - started
        kept = record_of(run)
        self.lowering, self.best, self.core = kept.lowering, kept.best, Core(kept.lowering, self.options.builtin)
        self.greedy = [] if self.options.builtin else list(kept.greedy)  # fast effort's merges without the normal form
        workspace = self.lowering.workspace
        assert workspace.log is not None
        self.log, workspace.log = workspace.log, None  # looking into the run is no part of it
        self.search = None if kept.search is None else kept.search.history(detailed=True)
        if self.search is not None:
            self.log.applications += self.search.applications
        self.seen: set[tuple[int, Term]] = set()
        self.way: list[Move] = []
        self.lowered = self.lowering.input
        if self.options.builtin:
            self.way = lowering_moves(self.lowering, self.lowering.input, self.seen)
            self.lowered = kept.greedy[0].after
        elif self.search is None:
            self.lowered = self.best

    @cached_property
    def terms(self) -> dict[Term, None]:
        """Every subterm of every form that the input took in lowering."""
        if not self.options.builtin:
            return {}
        start = self.lowering.convert(self.lowering.input)
        return subterms([start, *[term for move in self.way for term in (move.term, move.step.after)]])

    def conditions(self, facts: Facts) -> tuple[Expr, ...] | None:
        """What a context assumes beyond the query. None for one that only served to read the assumptions."""
        lowering, base = self.lowering, self.lowering.facts.claims
        if facts.claims[: len(base)] != base:
            return None
        return tuple(lowering.spell(claim) for claim in facts.claims[len(base) :])

    def classes(self, iteration: int) -> Classes:
        """The e-graph at the end of an iteration, or as lowering left it."""
        assert self.search is not None
        snapshots = self.search.snapshots
        classes = snapshots[min(iteration, len(snapshots) - 1)].classes
        return Classes(self.search.graph, classes, self.search.preferred)
