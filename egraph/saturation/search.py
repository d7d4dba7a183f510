"""One query's saturation: what it adds to the e-graph between the backend's steps, and when it stops."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import HAS_BINDER, Expr, make, postorder, with_args
from quotient.ir.ops import SAME
from quotient.limits import Limits, Stop
from quotient.lowering.log import Application, Snapshot
from quotient.lowering.lowering import Lowering
from quotient.lowering.rewriter import Rewriter
from quotient.lowering.safety import Hazard
from quotient.lowering.steps import Builtin, Match
from quotient.matching.library import Law
from quotient.matching.templates import is_numeric
from quotient.normal.term import Term
from quotient.options import Options
from quotient.report import Iteration, Outcome
from quotient.rules.model import is_literal_variable
from quotient.saturation.allowances import Allowances
from quotient.saturation.cheapest import cheapest_terms
from quotient.saturation.graph import Graph
from quotient.saturation.instances import Refusal, attempt, folded

_LEAST_MATCHES, _MATCHES_PER_NODE = 250_000, 50  # that egglog may find in one query's graph
_HARMLESS_GROWTH = 200  # terms, within which the shipped rules' matches are not worth counting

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
        self.merge_counts: list[int] = []  # at each of a traced run's snapshots
        self.iterations: list[Iteration] = []
        self.stop: Stop | None = None
        self.best: dict[int, Expr] = {}  # by class; stale after a step until `advance`
        self.found: list[tuple[Law, Found]] = []  # by the last step
        self._log = lowering.workspace.log
        self._normalises = options.builtin
        self._keeps_all = options.explores
        self._waiting: dict[Law, list[Found]] = {}
        self._seen: set[tuple[Law, Found]] = set()
        self._blocked: dict[tuple[Law, Found], list[Expr]] = {}  # with the terms that the guard was tried on
        self._allowances = Allowances()
        self._lowered: set[Expr] = set()
        self._explored: set[tuple[Term, Rewriter]] = set()
        self._frontier: list[tuple[Term, Rewriter]] = []
        self._declined: list[Declined] = []  # those that are held back
        self._literals: dict[int, Expr] = {}  # by class, as `best`
        self._exhausted: Stop | None = None
        self.root = self.graph.add(lowering.input)
        self.preferred = set(postorder(self._lower(lowering.input) if self._normalises else lowering.input))
        self._initial_nodes = self.graph.size
        self._max_nodes = limits.nodes(self.graph.size)

    @property
    def wants_matches(self) -> bool:
        return self._exhausted is None and len(self.iterations) < self.limits.iterations

    @property
    def may_explode(self) -> bool:
        return self._keeps_all or self.graph.size > self._initial_nodes + _HARMLESS_GROWTH

    def expect(self, matches: int) -> bool:
        """Whether the backend may look for up to so many matches. If not, the graph has outgrown its limit."""
        if matches <= max(_LEAST_MATCHES, _MATCHES_PER_NODE * self._max_nodes):
            return True
        self._exhausted = Stop.NODE_LIMIT
        return False

    @property
    def cheapest(self) -> Expr:
        """In which no bound variable is free, as `x` would be if `x * 0` from within a function stood for a 0."""
        cheapest, scopes = self.best[self.graph.classes[self.root]], self.lowering.scopes
        if not (scopes.binders and (escaped := scopes.free_in(cheapest) & scopes.binders)):
            return cheapest
        bound = set(scopes.members(scopes.binders))
        closed = cheapest_terms(self.graph, self.preferred, lambda node: node not in bound)
        classes = {term: own for own, term in self.best.items()}
        mended: dict[Expr, Expr | None] = {}
        for node in postorder(cheapest):
            if not scopes.free[node] & escaped:
                mended[node] = node
                continue
            args = [part for arg in node.args if (part := mended[arg]) is not None]
            whole = args and len(args) == len(node.args)
            mended[node] = with_args(node, args) if whole else closed.get(classes.get(node, -1))
        result = mended[cheapest]
        return self.lowering.input if result is None or scopes.free_in(result) & scopes.binders else result

    def include(self, expr: Expr) -> int:
        """Add another term to be rewritten, before the first step, and give its number."""
        if self._normalises:
            self._lower(expr)
        return self.graph.add(expr)

    def advance(self, renamed: bool) -> None:
        """Take in the backend's step, then stop or add the next round's terms."""
        started = time.perf_counter()
        graph = self.graph
        self.best = cheapest_terms(graph, self.preferred)
        self._literals = {graph.classes[number]: graph.terms[number] for number in graph.literals}
        cheapest = self.cheapest
        if self._log is not None:
            self._log.snapshots.append(Snapshot(list(graph.classes), cheapest))
            self.merge_counts.append(len(self.merges))
        if self.iterations:
            last = self.iterations[-1]
            last.nodes, last.classes, last.cost = graph.size, len(self.best), cheapest.cost
        if cheapest.op is ops.CONST and not self._keeps_all:
            self._finish(Stop.SETTLED)
            return
        if not self.wants_matches:
            self._finish(self._exhausted or Stop.ITERATION_LIMIT)
            return
        iteration = Iteration(nodes=graph.size, classes=len(self.best), cost=cheapest.cost)
        self.iterations.append(iteration)
        self._queue_matches(renamed)
        self._allowances.begin(self._max_nodes - graph.size, self.limits.iterations - len(self.iterations) + 1)
        try:
            if self._keeps_all:
                self._fold()
            if self._normalises:
                self._lower(cheapest)
                self._take_declined(iteration)
            self._apply_matches(iteration)
        except LimitError:  # the rules built a literal too long to hold; what was found before still stands
            self._exhausted = Stop.NODE_LIMIT
        self._charge_to(None)
        held_back = self._frontier or self._declined or any(self._waiting.values())
        if not graph.has_news and (self._exhausted or not held_back):
            # A match that was dropped for its cost could still add something.
            self._finish(
                self._exhausted
                or self.limits.reached
                or (Stop.SETTLED if self.lowering.workspace.has_pruned else Stop.SATURATED)
            )
        iteration.seconds = time.perf_counter() - started

    def _finish(self, stop: Stop) -> None:
        self.stop = stop
        # A batch keeps its finished searches, and these can be far larger than the graph.
        self._seen, self._waiting, self.found = set(), {}, []

    def _charge_to(self, law: Law | None) -> None:
        if self._log is not None:
            self._log.charge_to(law)

    def _count(self, law: Law, nodes: int, iteration: Iteration) -> None:
        """Account for a match that added something."""
        iteration.applied[law.name] += 1
        self._allowances.spend(law, nodes)
        if self._log is not None:
            self._log.nodes[law] += nodes

    def _note(
        self,
        law: Law,
        bindings: Iterable[Expr],
        outcome: Outcome,
        before: Expr,
        after: Expr | None = None,
        cause: Expr | Hazard | None = None,
    ) -> None:
        if self._log is not None:
            self._log.applications.append(
                Application(law, before, tuple(bindings), outcome, after, cause, self._log.iteration)
            )

    def _may_grow(self) -> bool:
        if self._exhausted is None:
            self._exhausted = Stop.NODE_LIMIT if self.graph.size >= self._max_nodes else self.limits.reached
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
        literals = dict(self._literals)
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

    def _is_pruned(self, law: Law, before: Expr, after: Expr) -> bool:
        is_pruned = after.cost > before.cost and self.limits.prunes(law)
        self.lowering.workspace.has_pruned |= is_pruned
        return is_pruned

    def _take_declined(self, iteration: Iteration) -> None:
        """Add what lowering matched but did not find cheaper at once."""
        lowering = self.lowering
        frontier, self._frontier = self._frontier, []
        for term, rewriter in frontier:
            if (term, rewriter) in self._explored:
                continue
            self._explored.add((term, rewriter))
            frontier += [(child, rewriter) for child in term.args]
            self._declined += [Declined(term, match) for match in rewriter.declined.get(term, ())]
        waiting, self._declined = self._declined, []
        for declined in waiting:
            term, match = declined
            if not (self._allowances.left(match.law) and self._may_grow()):
                self._allowances.hold_back(match.law)
                iteration.held_back[match.law.name] += 1
                self._declined.append(declined)
                continue
            self._charge_to(match.law)
            before, after = (lowering.spell(lowering.finish(side)) for side in (term, match.after))
            bindings = map(lowering.spell, match.bindings)  # read only by a trace
            if self._is_pruned(match.law, before, after):
                self._note(match.law, bindings, Outcome.COST, before, after)
                continue
            if (hazard := lowering.hazard(before, after, one_step=False)) is not None:
                iteration.blocked[match.law.name] += 1
                self._note(match.law, bindings, Outcome.UNSAFE, before, after, hazard)
                continue
            size = self.graph.size
            added = self._merge(self.graph.add(before), before, after, declined)
            self._note(match.law, bindings, Outcome.FIRED if added else Outcome.PREEMPTED, before, after)
            self._lower(after)
            if added:
                self._count(match.law, self.graph.size - size, iteration)

    def _queue_matches(self, renamed: bool) -> None:
        classes = self.graph.classes

        def current(found: Found) -> Found:
            return tuple([classes[number] for number in found])

        if renamed:
            self._seen = {(law, current(found)) for law, found in self._seen}
            self._waiting = {law: list(dict.fromkeys(map(current, queue))) for law, queue in self._waiting.items()}
            blocked, self._blocked = self._blocked, {}
            for (law, found), tried in blocked.items():
                found = current(found)
                if tried == self._terms(law, found):
                    self._blocked[law, found] = tried
                else:
                    self._waiting.setdefault(law, []).append(found)
        for law, found in sorted(set(self.found) - self._seen, key=lambda match: (match[0].number, match[1])):
            self._seen.add((law, found))
            self._waiting.setdefault(law, []).append(found)
        self.found = []

    def _apply_matches(self, iteration: Iteration) -> None:
        graph, allowances = self.graph, self._allowances
        for law in sorted(self._waiting, key=lambda law: law.number):
            queue, done = self._waiting[law], 0
            self._charge_to(law)
            while done < len(queue) and allowances.left(law) and self._may_grow():
                size = graph.size
                if self._apply(law, queue[done], iteration):
                    self._count(law, graph.size - size, iteration)
                done += 1
            del queue[:done]
            if queue:
                iteration.held_back[law.name] += len(queue)
                allowances.hold_back(law)

    def _terms(self, law: Law, found: Found) -> list[Expr]:
        """The cheapest term for each variable, which for `$c` may not be the literal: an operator can cost 0."""
        pairs = zip(law.variables, found[1:], strict=True)
        return [(self._literals if is_literal_variable(variable) else self.best)[own] for variable, own in pairs]

    def _apply(self, law: Law, found: Found, iteration: Iteration) -> bool:
        """Whether the match added anything."""
        lowering, graph, root = self.lowering, self.graph, found[0]
        holes = dict(zip(law.variables, found[1:], strict=True))
        if not law.rewrite.rhs.flags & HAS_BINDER and graph.find(law.rewrite.rhs, holes) == root:
            if self._log is not None:
                self._note(law, self._terms(law, found), Outcome.PREEMPTED, self.best[root])
            return False
        terms = self._terms(law, found)
        bindings = dict(zip(law.variables, terms, strict=True))
        if any(variable.sort not in (term.sort, SAME) for variable, term in bindings.items()):
            return False
        before = graph.matched(law.rewrite.lhs, holes, bindings).get(root)
        if before is None:  # the same shape at another sort
            return False
        after = attempt(lowering, law, bindings, before, self._normalises)
        if isinstance(after, Refusal):
            iteration.blocked[law.name] += 1
            if isinstance(after.cause, Hazard) or not is_numeric(after.cause):
                self._blocked[law, found] = terms
            outcome = Outcome.UNSAFE if isinstance(after.cause, Hazard) else Outcome.GUARD
            self._note(law, terms, outcome, before, cause=after.cause)
            return False
        if after is before or graph.class_of(after) == root:
            self._note(law, terms, Outcome.PREEMPTED, before, after)
            return False
        if not self.limits.prunes(law):
            added = self._merge(root, before, after, Instance(law, bindings))
            self._note(law, terms, Outcome.FIRED if added else Outcome.PREEMPTED, before, after)
            if self._normalises:
                self._lower(after)
            return added
        finished = lowering.spell(lowering.finish(lowering.convert(after)))
        is_known = graph.class_of(finished) == root
        if is_known or self._is_pruned(law, self.best[root], finished):
            self._note(law, terms, Outcome.PREEMPTED if is_known else Outcome.COST, before, finished)
            return False
        if (hazard := lowering.hazard(after, finished, one_step=False)) is not None:
            self._note(law, terms, Outcome.UNSAFE, before, finished, hazard)
            return False
        self._note(law, terms, Outcome.FIRED, before, after)
        self.merges.append(Merge(before, after, Instance(law, bindings)))
        self._merge(root, after, finished, Lowered(False))
        self._lower(finished)
        return True
