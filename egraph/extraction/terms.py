"""Picking a query's result: the cheapest safe term under its cost model.

Equality in the e-graph ignores where a term is defined, so the cheapest term may be unsafe: it may divide by zero where
the input does not. Each candidate is therefore checked against the input. If one fails, extraction is run again without
the doubtful nodes, and at worst the input stays.

A computed cost reads properties, so it is known only in an e-graph. Until there is one, such an operator counts as 1.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Container
from contextlib import closing, suppress

from quotient.core import Builtin, Core, Edit, Hazard
from quotient.extraction.enodes import as_written
from quotient.extraction.machine import Loops, cpu_price, shared_remainders, with_plain_signs
from quotient.extraction.problem import Clock, ExtractionProblem, PricedNode, total, uniform
from quotient.extraction.solve import checked_sum, solve
from quotient.ir import deadline
from quotient.ir.errors import CostError
from quotient.ir.expr import Expr, postorder, with_args
from quotient.ir.paths import put
from quotient.query.costs import FunctionPrices
from quotient.query.options import Options
from quotient.saturation.cheapest import ENode, cheapest_terms, form_rank
from quotient.saturation.costs import Formulas, reachable
from quotient.saturation.graph import Graph
from quotient.saturation.search import Search

_COPYING_SECONDS = 1.0  # past a timeout, for which a large e-graph may still be copied


def require_solver(options: Options) -> None:
    """Report a missing HiGHS at once, and not only on the queries that turn out to need it."""
    if options.exact and options.cost == "dag":
        importlib.import_module("quotient.extraction.program")


class Selection:
    """Keeps the `best` term, which is `start` until a safe one that costs no more is offered.

    `regrouped` is `best` as it must be computed under a width, or within loops, and is what `cost` is of.
    """

    def __init__(self, core: Core, options: Options, start: Expr) -> None:
        self.core = core
        self._options = options
        self._default = options.default_cost
        self._loops = Loops(options.loops) if options.loops else None
        self._formulas: Formulas | None = None
        self.best = self.regrouped = self._start = start
        self.cost = self._measure(start)
        self.optimal = False  # whether the e-graph is proved to hold nothing cheaper
        self.met_illegal = False  # whether a term was refused for the width, the target or the notation

    def offer(self, candidate: Expr) -> bool:
        """Take a term that is equal to the start, unless it costs more or is unsafe. Ties go by the default cost."""
        plain = candidate if self._options.target is None else with_plain_signs(candidate)
        is_taken = self._offer(candidate, plain)
        if self._loops is not None and (hoisted := self._loops.hoisted(plain)) is not plain:
            return (self._measure(hoisted) < self.cost and self._offer(candidate, hoisted)) or is_taken
        return is_taken

    def _offer(self, candidate: Expr, regrouped: Expr) -> bool:
        cost = self._measure(regrouped)
        if (cost, regrouped.cost) > (self.cost, self.regrouped.cost) or cost == math.inf:
            return False
        if (legaliser := self.core.legaliser(self._start)) is not None:
            legal = legaliser.legalised(regrouped)
            if isinstance(legal, Hazard) or (self._measure(legal), legal.cost) > (self.cost, self.regrouped.cost):
                self.met_illegal = True
                return False
            regrouped, cost = legal, self._measure(legal)
        if self.core.hazard(self._start, regrouped, one_step=False):
            return False
        self.best, self.regrouped, self.cost = candidate, regrouped, cost
        return True

    def last_edits(self) -> list[Edit]:
        """Return the edits from `best` to the result: its regrouping, and how its divisions are written."""
        edits = [Edit((), self.best, self.regrouped, Builtin.NORMALISE)] * (self.regrouped is not self.best)
        if (legaliser := self.core.legaliser(self._start)) is not None:
            edits += legaliser.division_edits(self.regrouped)
        return edits

    def result(self, edits: list[Edit] | None = None) -> Expr:
        """Return the result in the user's own objects and names. `edits` are the last ones, if they are at hand."""
        result = self.best
        for edit in self.last_edits() if edits is None else edits:
            result = put(result, edit.path, edit.new)
        return self.core.restore(result)

    def search(self, search: Search, cheapest: Expr, seconds: float | None) -> None:
        """Offer the best of a search, whose `cheapest` tree is known. Other terms take a copy of its whole e-graph."""
        self.optimal = False
        if self._options.rules.replaces:
            self.give_up_best()
        is_taken = self._default and self.offer(cheapest)
        try:
            with deadline.within(None if seconds is None else seconds + _COPYING_SECONDS):
                if not is_taken and (search.is_open or seconds is None or seconds > _COPYING_SECONDS):
                    self._price_in(search)
                    if self._formulas is not None and self._options.rules.replaces:
                        cheapest = search.cheapest(self._start)  # the one that was given may have been replaced
                    if not self._take_cheapest_tree():
                        self._look_through(search, cheapest, Clock(seconds))
        except deadline.OutOfTimeError:
            pass
        if self._formulas is None:
            self.price_alone(cheapest)
        if self._default:
            self.optimal = self.cost <= cheapest.cost and search.is_open
        elif self._formulas is None or self.cost_of(cheapest) is not None:
            self.offer(cheapest)  # at equal cost, the form that people write
        self.keep_best()

    def give_up_best(self) -> None:
        """Let the next safe term win whatever it costs, since a replacing rule may have matched `best`."""
        self.cost = math.inf

    def keep_best(self) -> None:
        """Undo `give_up_best` if nothing has been taken since."""
        self.cost = self._measure(self.regrouped) if self.cost == math.inf else self.cost

    def price_alone(self, *others: Expr) -> None:
        """Work out computed costs without a search, in an e-graph of just the start, the best term and any others."""
        if self._options.computes_costs:
            with closing(Search(self.core, self._options)) as search:
                for term in (self._start, best := self.best, *others):
                    search.add(term)
                search.derive()
                self._price_in(search)
            # The start's cost is unknown if it has a size such as `2 + 3`, which only lowering has worked out.
            if not self._options.rules.replaces and (cost := self.cost_of(self._start)) is not None:
                self.best, self.regrouped, self.cost = self._start, self._start, cost
                self.offer(best)

    def cost_of(self, term: Expr) -> float | None:
        """Return what a term costs in this model, or None if a computed cost in it is not known."""
        with suppress(CostError):
            return None if (cost := self._measure(term)) == math.inf else cost
        return None

    def own_cost(self, node: Expr) -> float:
        """Return a node's cost by its operator alone, or by its formula where that is known."""
        prices, formulas = self._options.prices, self._formulas
        with suppress(CostError):
            if formulas is not None and formulas.is_computed(node) and (price := formulas.price_of(node)) < math.inf:
                return price
        return (
            node.op.cost
            if prices is None
            else prices(self.core.restore(node) if isinstance(prices, FunctionPrices) else node)
        )

    def _price_in(self, search: Search) -> None:
        prices = self._options.prices
        if self._options.computes_costs and not isinstance(prices, FunctionPrices):
            self._formulas = Formulas(self.core, search.contents(), search.calls, prices)
            self.cost = self.cost if self.cost == math.inf else self._measure(self.regrouped)

    def _take_cheapest_tree(self) -> bool:
        """Offer the cheapest tree under computed costs, which needs no `Graph`, and tell whether it is taken."""
        options, formulas = self._options, self._formulas
        if formulas is None or options.cost != "tree" or options.target is not None or options.loops:
            return False
        root = formulas.contents.find(self._start)
        assert root is not None
        self.optimal = self.offer(formulas.cheapest(root)[0])
        return self.optimal

    def _look_through(self, search: Search, cheapest: Expr, clock: Clock) -> None:
        graph, legaliser = search.graph(), self.core.legaliser(self._start)
        given = set(postorder(self._start, self.best))

        # Classes mix terms that are safe in different places. If the cheapest is not, leave out the doubtful nodes.
        def is_sure(node: Expr) -> bool:
            return self.core.is_defined(node) and (legaliser is None or legaliser.allows(node))

        filters = (lambda node: node in given or is_sure(node), is_sure)
        nodes, root = graph.contents().usable, graph.classes[graph.numbers[self._start]]
        nodes = nodes if self._formulas is None else reachable(nodes, root)  # the cost of another may be unknown
        closed = _without_escaped_variables(cheapest, graph, search)
        if self._default:
            if closed is None or not self.offer(closed):
                for allowed in filters:
                    sure = cheapest_terms(nodes, search.preferred, allowed).get(root)
                    if sure is not None and self.offer(sure):
                        break
            return
        found = self._extract(nodes, root, search.preferred, clock, None)
        assert found is not None  # the start is a finite term
        term, cost, optimal = found
        for allowed in () if self.offer(term) else filters:
            if (retried := self._extract(nodes, root, search.preferred, clock, allowed)) and self.offer(retried[0]):
                break
        if closed is not None:
            self.offer(closed)
        self.optimal = optimal and (self.cost <= cost or math.isclose(self.cost, cost, rel_tol=1e-12))

    def _extract(
        self,
        enodes: list[ENode],
        root: int,
        preferred: Container[Expr],
        clock: Clock,
        allowed: Callable[[Expr], bool] | None,
    ) -> tuple[Expr, float, bool] | None:
        """Return the root's best term of `allowed` nodes, its cost, and whether that is proved least."""
        options, simplest = self._options, cheapest_terms(enodes, preferred)
        # Over its children's simplest terms, a node shows a cost function each literal that is known.
        rows = [
            (with_args(term, [simplest[kid] for kid in kids]), own, kids)
            for term, own, kids in enodes
            if allowed is None or allowed(term)
        ]
        rows = [(term, own, kids if term.args else ()) for term, own, kids in rows]  # a negated literal is a leaf
        rows.sort(key=lambda row: (row[0].cost, form_rank(row[0], preferred)))
        prices = self._prices([term for term, _, _ in rows])
        nodes = {number: PricedNode(own, kids, prices[number]) for number, (_, own, kids) in enumerate(rows)}
        solution = solve(ExtractionProblem(nodes, (root,)), dag=options.cost == "dag", exact=options.exact, clock=clock)
        if solution is None:
            return None
        built: dict[int, Expr] = {}
        for own, number in solution.choices.items():
            built[own] = with_args(rows[number][0], [built[kid] for kid in nodes[number].children])
        return built[root], solution.cost, solution.optimal

    def _prices(self, nodes: list[Expr], is_one_term: bool = False) -> list[float]:
        prices, own = self._options.prices, list[float]()
        if prices is not None:
            own = list(map(prices, as_written(nodes, self.core) if isinstance(prices, FunctionPrices) else nodes))
        elif self._options.target is not None:
            free = shared_remainders(nodes) if is_one_term else ()
            own = [0 if node in free else cpu_price(node, self.core.context.is_nonnegative) for node in nodes]
        else:
            own = [node.op.cost for node in nodes]
        if (formulas := self._formulas) is not None:
            own = [formulas.price_of(n) if formulas.is_computed(n) else c for n, c in zip(nodes, own, strict=True)]
        if self._loops is not None:
            own = [price * self._loops.share(node) for price, node in zip(own, nodes, strict=True)]
        return uniform(own)

    def _measure(self, term: Expr) -> float:
        if self._default:
            return term.cost
        nodes = list(postorder(term))
        prices = self._prices(nodes, is_one_term=True)
        if self._options.cost == "dag":
            return total(prices)
        costs: dict[Expr, float] = {}
        for node, price in zip(nodes, prices, strict=True):
            costs[node] = price + sum([costs[arg] for arg in node.args])
        return math.inf if math.inf in prices else checked_sum(costs[term])


def _without_escaped_variables(cheapest: Expr, graph: Graph, search: Search) -> Expr | None:
    """Return the cheapest term, mended so that no bound variable escapes its binder, if that can be done.

    One would escape if `x * 0` from within a function stood for a 0 outside it.
    """
    scopes = search.core.scopes
    if not (scopes.binders and (escaped := scopes.free_in(cheapest) & scopes.binders)):
        return cheapest
    contents, bound = graph.contents(), set(scopes.members(scopes.binders))
    closed = cheapest_terms(contents.usable, search.preferred, lambda node: node not in bound)
    mended: dict[Expr, Expr | None] = {}
    for node in postorder(cheapest):
        args = [part for arg in node.args if (part := mended[arg]) is not None]
        if not scopes.free[node] & escaped:
            mended[node] = node
        elif args and len(args) == len(node.args):
            mended[node] = with_args(node, args)
        else:
            mended[node] = None if (owner := contents.find(node)) is None else closed.get(owner)
    return mended[cheapest]
