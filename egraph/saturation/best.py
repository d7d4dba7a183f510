"""The cheapest term that is known of each root of a search.

A run may be cut short by a timeout or an interrupt, when there is no time to extract. So it now and then puts the first
root's best term aside. When that happens depends on the clock, so a run that ends in the usual way does not use it.
"""

from __future__ import annotations

import math
import time
from collections.abc import Container, Sequence
from contextlib import suppress

from quotient.core import Core
from quotient.ir.errors import CostError
from quotient.ir.expr import Expr
from quotient.query.options import Options
from quotient.rules.patterns import Calls
from quotient.saturation.contents import Contents
from quotient.saturation.costs import Formulas
from quotient.saturation.database import Database
from quotient.saturation.reading import least_cost, read_cheapest, read_whole
from quotient.saturation.schedule import SCORING_SECONDS

# The best term is put aside before a step of so many matches, and every so often.
_LONG_STEP, _EXTRACTION_INTERVAL = 100_000, 3.0
_FIRST_EXTRACTION = 12_000  # nodes; it is cheap then, and its cost bounds the work of every later one
_PRICING_SECONDS = 20e-6  # for each node, to extract under computed costs


class BestTerms:
    """The roots of one search, and their best terms. A search that `is_persistent` puts none aside."""

    def __init__(
        self, core: Core, options: Options, preferred: Container[Expr], calls: Calls, is_persistent: bool
    ) -> None:
        self.roots: list[Expr] = []
        self.terms: dict[Expr, Expr] = {}  # for each root, as it was last extracted
        self._core = core
        self._options = options
        self._preferred = preferred
        self._calls = calls
        self._is_persistent = is_persistent
        self._aside: Expr | None = None  # of the first root
        self._scored = 0  # the size of the e-graph when that was put aside
        self._next_extraction = math.inf

    def add(self, term: Expr) -> None:
        """Make a term a root, unless it is one."""
        if term not in self.terms:
            self.roots.append(term)
            self.terms[term] = term

    def restore(self, terms: dict[Expr, Expr], preferred: Container[Expr]) -> None:
        """Go back to an earlier copy of `terms`, and of the terms that win ties."""
        self.roots, self.terms, self._preferred = list(terms), terms, preferred
        self._aside, self._scored = None, 0

    @property
    def so_far(self) -> Expr:
        """The first root's cheapest term when it was last extracted or put aside."""
        best = self.terms[self.roots[0]]
        is_stale = self._options.computes_costs or (self._options.rules.replaces and best is self.roots[0])
        return self._aside if self._aside is not None and (is_stale or self._aside.cost < best.cost) else best

    def extract(self, database: Database, term: Expr) -> Expr:
        """Return the cheapest term that equals an added one, and keep it if that is a root."""
        is_hurried = self._core.limits.timed and term in self.roots[:1]
        best = self._no_dearer_than(database, term, self.so_far if is_hurried else self.terms.get(term, term))
        if term in self.terms:
            self.terms[term] = best
            self._aside = None if self._options.rules.replaces else self._aside  # which may have been replaced since
        return best

    def read(self, database: Database, whole: bool, asked: Sequence[str] = ()) -> Contents:
        """Read the cheapest terms of the roots and of some requests, or the `whole` e-graph, and keep the roots'."""
        mirrors = [table.matched for table in database.tables if whole and table.matched != table.name]
        mirrors += [table.name for table in database.program.sorts.values()]
        contents = read_cheapest(database, self.roots, self._preferred, asked, whole, mirrors)
        self.terms.update(zip(self.roots, map(contents.best.__getitem__, contents.roots), strict=True))
        return contents

    def seconds_to_extract(self, size: int) -> float:
        """Return what it will take to extract from the nodes that are new, in an e-graph of this size."""
        seconds = 0 if self._is_persistent else (size - self._scored * 0.8) * SCORING_SECONDS
        return size * _PRICING_SECONDS if seconds and self._options.computes_costs else seconds

    def start_run(self) -> None:
        self._next_extraction = math.inf if self._is_persistent else time.monotonic() + _EXTRACTION_INTERVAL

    def put_aside_if_due(self, database: Database, matches: int) -> None:
        """Put the first root's best term aside, if that is called for before a step of so many matches."""
        timed = self._core.limits.timed
        is_long = timed and not self._is_persistent and matches > _LONG_STEP
        is_due = not (self._scored or self._is_persistent) and database.size > _FIRST_EXTRACTION
        is_worth_it = timed or not self._options.computes_costs  # under which all must be read
        if (is_long or is_due or time.monotonic() > self._next_extraction) and is_worth_it:
            self.put_aside(database)

    def put_aside(self, database: Database) -> None:
        if self._options.computes_costs:
            contents = read_whole(database, self._preferred)
            root = contents.find(self.roots[0])
            assert root is not None
            with suppress(CostError):  # a later iteration may yet make the cost known
                self._aside = Formulas(self._core, contents, self._calls).cheapest(root)[0]
        else:
            self._aside = self._no_dearer_than(database, self.roots[0], self.so_far)
        self._scored, self._next_extraction = database.size, time.monotonic() + _EXTRACTION_INTERVAL

    def _no_dearer_than(self, database: Database, term: Expr, known: Expr) -> Expr:
        """Return the cheapest equal of a term. In a large e-graph, that is `known` unless something costs less."""
        may_stay = not (database.is_small or self._options.rules.replaces)
        if may_stay and least_cost(database, term) == known.cost:
            return known
        contents = read_cheapest(database, [term], self._preferred)
        return contents.best[contents.roots[0]]
