"""One query's saturation: what it adds to the e-graph between the backend's steps, and when it stops."""

from __future__ import annotations

import time
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, make, postorder
from quotient.ir.ops import SAME
from quotient.limits import Limits, Stop
from quotient.lowering.lowering import Lowering
from quotient.lowering.rewriter import Rewriter
from quotient.lowering.safety import Hazard
from quotient.lowering.steps import Builtin, Match
from quotient.matching.library import Law, failed_clause
from quotient.matching.templates import is_numeric
from quotient.normal.term import Term
from quotient.options import Options
from quotient.report import Iteration
from quotient.saturation.cheapest import cheapest_terms
from quotient.saturation.graph import Graph
from quotient.saturation.instances import folded, instantiate, keeps_scope

_ALLOWANCE = 48  # matches of one rule in one round; doubled each time that the rule is held back

Found = tuple[int, ...]  # the matched class, then the class of each variable


class Instance(NamedTuple):
    """A law applied at a match that egglog found."""

    law: Law
    bindings: dict[Expr, Expr]


class Declined(NamedTuple):
    """A law applied at a match that lowering found and left."""

    term: Term
    match: Match


class Lowered(NamedTuple):
    """The term after the finishing pass, and before it the normalising one if `normalised`."""

    normalised: bool


class Merge(NamedTuple):
    before: Expr
    after: Expr
    reason: Instance | Declined | Lowered | Builtin


class Search:
    """Call `advance` after each step of the backend, until `stop` is set."""

    def __init__(self, lowering: Lowering, options: Options, limits: Limits) -> None:
        self.lowering = lowering
        self.limits = limits
        self.graph = Graph()
        self.merges: list[Merge] = []
        self.iterations: list[Iteration] = []
        self.stop: Stop | None = None
        self.best: dict[int, Expr] = {}  # by class; stale after a step until `advance`
        self.found: list[tuple[Law, Found]] = []  # by the last step
        self._normalises = options.builtin
        self._keeps_all = options.user_rules or not options.builtin
        self._waiting: dict[Law, list[Found]] = {}
        self._seen: set[tuple[Law, Found]] = set()
        self._blocked: dict[tuple[Law, Found], list[Expr]] = {}  # with the terms that the guard was tried on
        self._allowances: dict[Law, int] = {}
        self._lowered: set[Expr] = set()
        self._explored: set[tuple[Term, Rewriter]] = set()
        self._frontier: list[tuple[Term, Rewriter]] = []
        self._exhausted: Stop | None = None
        self.root = self.graph.add(lowering.input)
        self.preferred = set(postorder(self._lower(lowering.input) if self._normalises else lowering.input))
        self._max_nodes = limits.nodes(len(self.graph))

    @property
    def wants_matches(self) -> bool:
        return self._exhausted is None and len(self.iterations) < self.limits.iterations

    @property
    def cheapest(self) -> Expr:
        return self.best[self.graph.classes[self.root]]

    def advance(self, renamed: bool) -> None:
        """Take in the backend's step, then stop or add the next round's terms."""
        started = time.perf_counter()
        graph = self.graph
        self.best = cheapest_terms(graph, self.preferred)
        cheapest = self.cheapest
        if self.iterations:
            last = self.iterations[-1]
            last.nodes, last.classes, last.cost = len(graph), len(self.best), cheapest.cost
        if cheapest.op is ops.CONST and not self._keeps_all:
            self.stop = Stop.SETTLED
            return
        if not self.wants_matches:
            self.stop = self._exhausted or Stop.ITERATION_LIMIT
            return
        iteration = Iteration(nodes=len(graph), classes=len(self.best), cost=cheapest.cost)
        self.iterations.append(iteration)
        self._queue_matches(renamed)
        if self._keeps_all:
            self._fold()
        if self._normalises:
            self._lower(cheapest)
            self._take_declined(iteration)
        self._apply_matches(iteration)
        if not (graph.has_news or self._frontier or any(self._waiting.values())):
            self.stop = self._exhausted or self.limits.reached or Stop.SATURATED
        iteration.seconds = time.perf_counter() - started

    def _may_grow(self) -> bool:
        if self._exhausted is None:
            self._exhausted = Stop.NODE_LIMIT if len(self.graph) >= self._max_nodes else self.limits.reached
        return self._exhausted is None

    def _merge(self, number: int, before: Expr, after: Expr, reason: Instance | Declined | Lowered | Builtin) -> bool:
        self.merges.append(Merge(before, after, reason))
        return self.graph.merge(number, after)

    def _lower(self, expr: Expr, number: int | None = None) -> Expr:
        """Merge a term, which is in class `number` or in the graph, with what lowering makes of it."""
        lowering = self.lowering
        normal = lowering.normal_form(expr)
        finished = lowering.finish(normal)
        lowered = lowering.spell(finished)
        if expr not in self._lowered:
            self._lowered.add(expr)
            self._frontier += [(normal, lowering.normalise), (finished, lowering.finish)]
            if lowered is not expr and lowering.hazard(expr, lowered, one_step=False) is None:
                self._merge(self.graph.add(expr) if number is None else number, expr, lowered, Lowered(True))
        return lowered

    def _fold(self) -> None:
        graph = self.graph
        literals = {graph.classes[number]: graph.terms[number] for number in graph.literals}
        for number in range(graph.loaded):
            term, kids = graph.terms[number], [graph.classes[child] for child in graph.children[number]]
            if (
                graph.classes[number] not in literals
                and term.op is not ops.VAR
                and all(kid in literals for kid in kids)
            ):
                node = make(term.op, tuple([literals[kid] for kid in kids]), term.value, term.sort)
                value = node if node.op is ops.CONST else folded(node)
                if value is not None:
                    literals[graph.classes[number]] = value
                    self._merge(number, node if node is not value else term, value, Builtin.FOLD)

    def _take_declined(self, iteration: Iteration) -> None:
        """Add what lowering matched but did not find cheaper at once."""
        lowering = self.lowering
        frontier, self._frontier = self._frontier, []
        for term, rewriter in frontier:
            if (term, rewriter) in self._explored:
                continue
            self._explored.add((term, rewriter))
            frontier += [(child, rewriter) for child in term.args]
            for match in rewriter.declined.get(term, ())[:_ALLOWANCE]:
                if not self._may_grow():
                    return
                before, after = (lowering.spell(lowering.finish(side)) for side in (term, match.after))
                if after.cost <= before.cost + self.limits.slack:
                    number = self.graph.add(before)
                    iteration.applied[match.law.name] += self._merge(number, before, after, Declined(term, match))
                    self._lower(after)

    def _queue_matches(self, renamed: bool) -> None:
        classes, best = self.graph.classes, self.best

        def current(found: Found) -> Found:
            return tuple([classes[number] for number in found])

        if renamed:
            self._seen = {(law, current(found)) for law, found in self._seen}
            self._waiting = {law: list(dict.fromkeys(map(current, queue))) for law, queue in self._waiting.items()}
            blocked, self._blocked = self._blocked, {}
            for (law, found), tried in blocked.items():
                found = current(found)
                if tried == [best[number] for number in found[1:]]:
                    self._blocked[law, found] = tried
                else:
                    self._waiting.setdefault(law, []).append(found)
        for law, found in sorted(set(self.found) - self._seen, key=lambda match: (match[0].number, match[1])):
            self._seen.add((law, found))
            self._waiting.setdefault(law, []).append(found)
        self.found = []

    def _apply_matches(self, iteration: Iteration) -> None:
        for law in sorted(self._waiting, key=lambda law: law.number):
            queue, allowance = self._waiting[law], self._allowances.get(law, _ALLOWANCE)
            done = added = 0
            while done < len(queue) and added < allowance and self._may_grow():
                added += self._apply(law, queue[done], iteration)
                done += 1
            del queue[:done]
            if added:
                iteration.applied[law.name] += added
            if queue:
                iteration.held_back[law.name] += len(queue)
                self._allowances[law] = 2 * allowance

    def _apply(self, law: Law, found: Found, iteration: Iteration) -> bool:
        """Whether the match added anything."""
        lowering, graph = self.lowering, self.graph
        terms = [self.best[number] for number in found[1:]]
        bindings = dict(zip(law.variables, terms, strict=True))
        sort = graph.terms[found[0]].sort
        if any(variable.sort not in (term.sort, SAME) for variable, term in bindings.items()):
            return False
        cause = self._failed_clause(law, terms, found[0])
        if cause is None:
            before = instantiate(law.rewrite.lhs, bindings, sort)
            after = instantiate(law.rewrite.rhs, bindings, sort, fold=True)
            if after.sort != sort or graph.class_of(after) == found[0]:
                return False
            cause = self._hazard(law, bindings, before, after)
        if cause is not None:
            iteration.blocked[law.name] += 1
            if isinstance(cause, Hazard) or not is_numeric(cause):
                self._blocked[law, found] = terms
            return False
        if self._keeps_all:
            added = self._merge(found[0], before, after, Instance(law, bindings))
            if self._normalises:
                self._lower(after)
            return added
        finished = lowering.spell(lowering.finish(lowering.convert(after)))
        if graph.class_of(finished) == found[0] or finished.cost > self.best[found[0]].cost + self.limits.slack:
            return False
        self.merges.append(Merge(before, after, Instance(law, bindings)))
        self._merge(found[0], after, finished, Lowered(False))
        self._lower(finished)
        return True

    def _failed_clause(self, law: Law, terms: list[Expr], root: int) -> Expr | Hazard | None:
        if not law.clauses:
            return None
        lowering = self.lowering
        # The facts were normalised, so the terms that they are asked about must be too.
        read = lowering.normal_form if self._normalises else lowering.convert
        registers = [lowering.algebra, lowering.convert(self.best[root]), None, *map(read, terms)]
        return failed_clause(law.checks, lowering.normalise if self._normalises else lowering.finish, registers)

    def _hazard(self, law: Law, bindings: dict[Expr, Expr], before: Expr, after: Expr) -> Hazard | None:
        rewrite = law.rewrite
        if (rewrite.lhs.flags | rewrite.rhs.flags) & HAS_BINDER and not keeps_scope(
            law, bindings, self.lowering.scopes
        ):
            return Hazard.SCOPE
        return self.lowering.hazard(before, after)
