"""Picking a query's result: the cheapest safe term under its cost model."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable

from quotient.extraction.costs import FunctionPrices
from quotient.extraction.enodes import as_written, enodes
from quotient.extraction.problem import Clock, Node, Problem, total, uniform
from quotient.extraction.solve import checked_sum, solve
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, with_args
from quotient.lowering.lowering import Lowering
from quotient.options import Options
from quotient.saturation.cheapest import cheapest_terms, form_rank
from quotient.saturation.search import Search


def require_solver(options: Options) -> None:
    """Report a missing HiGHS at once, and not only on the queries that turn out to need it."""
    if options.exact and options.cost == "dag":
        importlib.import_module("quotient.extraction.program")


class Selection:
    """`best` is the input until a safe term that costs no more is offered. Terms have the lowering's identities."""

    __slots__ = ("_default", "_options", "best", "cost", "lowering", "optimal")

    def __init__(self, lowering: Lowering, options: Options) -> None:
        self.lowering = lowering
        self._options = options
        self._default = options.default_cost
        self.best = lowering.input
        self.cost = self.best.cost if self._default else self._measure(self.best)
        self.optimal = False  # whether the e-graph is proved to hold nothing cheaper

    def offer(self, candidate: Expr) -> bool:
        """Take a term that is equal to the input, unless it costs more or is unsafe. Ties go by the default cost."""
        cost = candidate.cost if self._default else self._measure(candidate)
        if cost > self.cost or (cost == self.cost and candidate.cost > self.best.cost):
            return False
        if self.lowering.hazard(self.lowering.input, candidate, one_step=False):
            return False
        self.best, self.cost = candidate, cost
        return True

    def search(self, search: Search, seconds: float | None) -> None:
        """Offer the best of a finished search."""
        root = search.graph.classes[search.root]
        if self._default:
            # Classes mix terms that are defined in different places. Failing all, try those with no doubtful division.
            if not self.offer(search.cheapest):
                sure = cheapest_terms(search.graph, search.preferred, self._is_sure).get(root)
                if sure is not None:
                    self.offer(sure)
            self.optimal = self.cost <= search.cheapest.cost
            return
        clock = Clock(seconds)
        found = self._extract(search, clock, None)
        assert found is not None  # the input is a finite term
        term, cost, optimal = found
        if not self.offer(term) and (retried := self._extract(search, clock, self._is_sure)) is not None:
            self.offer(retried[0])
        self.offer(search.cheapest)  # at equal cost, the form that people write
        self.optimal = optimal and (self.cost <= cost or math.isclose(self.cost, cost, rel_tol=1e-12))

    def _is_sure(self, node: Expr) -> bool:
        lowering = self.lowering
        claim = lowering.algebra.compare(ops.NE, lowering.convert(node.args[1])) if node.op.divides else None
        return claim is None or bool(lowering.facts.decided(claim))

    def _extract(
        self, search: Search, clock: Clock, allowed: Callable[[Expr], bool] | None
    ) -> tuple[Expr, float, bool] | None:
        """The root's best term of `allowed` nodes, the cost that the extractor gave it, and whether that is least."""
        graph, options = search.graph, self._options
        simplest = cheapest_terms(graph, search.preferred)
        # Over its children's simplest terms, a node shows a cost function each literal that is known.
        rows = [
            (with_args(term, [simplest[kid] for kid in kids]), own, kids)
            for term, own, kids in enodes(graph)
            if allowed is None or allowed(term)
        ]
        rows = [(term, own, kids if term.args else ()) for term, own, kids in rows]  # a negated literal is a leaf
        rows.sort(key=lambda row: (row[0].cost, form_rank(row[0], search.preferred)))
        prices = self._prices([term for term, _, _ in rows])
        nodes = {number: Node(own, kids, prices[number]) for number, (_, own, kids) in enumerate(rows)}
        root = graph.classes[search.root]
        solution = solve(Problem(nodes, (root,)), dag=options.cost == "dag", exact=options.exact, clock=clock)
        if solution is None:
            return None
        built: dict[int, Expr] = {}
        for own, number in solution.choices.items():
            built[own] = with_args(rows[number][0], [built[kid] for kid in nodes[number].children])
        return built[root], solution.cost, solution.optimal

    def _prices(self, nodes: list[Expr]) -> list[float]:
        prices = self._options.prices
        if prices is None:
            return [node.op.cost for node in nodes]
        shown = as_written(nodes, self.lowering) if isinstance(prices, FunctionPrices) else nodes
        return uniform([prices(node) for node in shown])

    def _measure(self, term: Expr) -> float:
        nodes = list(postorder(term))
        prices = self._prices(nodes)
        if self._options.cost == "dag":
            return total(prices)
        costs: dict[Expr, float] = {}
        for node, price in zip(nodes, prices, strict=True):
            costs[node] = price + sum([costs[arg] for arg in node.args])
        return checked_sum(costs[term])
