"""What the tools show of an e-graph beside its nodes: properties, and costs that may be computed from them.

A cost that is not known at some moment, such as that of a term which the run did not keep, is None and no error.
"""

from __future__ import annotations

import math
from contextlib import closing, suppress
from functools import cached_property

from quotient.engine.run import RunRecord
from quotient.ir.declared import formula_of
from quotient.ir.errors import CostError, ExternalError, QuotientError
from quotient.ir.expr import Expr, postorder
from quotient.ir.stand_ins import original
from quotient.saturation.cheapest import cheapest_first, cheapest_terms
from quotient.saturation.contents import Contents
from quotient.saturation.costs import Formulas
from quotient.saturation.graph import Graph
from quotient.saturation.search import Search


class State:
    """One e-graph at one moment. Costs are those of trees: by `formulas` if there are any, else the default ones."""

    def __init__(self, contents: Contents, formulas: Formulas | None = None) -> None:
        self.contents = contents
        self._formulas = formulas

    def own_cost(self, node: Expr) -> float | None:
        """Return the cost of a term's top node if that is computed and known."""
        cost = self._price(node) if _has_formula(node) and self._formulas is not None else math.inf
        return None if cost == math.inf else cost

    def cost(self, term: Expr) -> float | None:
        """Return the cost of a whole term, if it is known."""
        if self._formulas is None:
            return term.cost
        costs: dict[Expr, float] = {}
        for node in postorder(term):
            costs[node] = self._price(node) + sum(costs[arg] for arg in node.args)
        return None if costs[term] == math.inf else costs[term]

    @cached_property
    def best(self) -> dict[int, Expr]:
        """The cheapest term of each e-class. One whose cost is not known comes last."""
        contents = self.contents
        if self._formulas is None:
            return contents.best
        nodes, costs = dict(enumerate(contents.usable)), dict[int, float]()
        own = [self._price(node.term) for node in nodes.values()]

        def total(number: int) -> float:
            return own[number] + sum(costs[child] for child in nodes[number].children)

        for cost, number in cheapest_first(nodes, total):
            costs[nodes[number].owner] = cost
        return cheapest_terms([node for n, node in nodes.items() if total(n) == costs[node.owner]], contents.preferred)

    def _price(self, node: Expr) -> float:
        assert self._formulas is not None
        with suppress(CostError, ExternalError):
            return self._formulas.price_of(node) if self._formulas.is_computed(node) else node.op.cost
        return math.inf


def has_computed_cost(*terms: Expr) -> bool:
    return any(map(_has_formula, postorder(*terms)))


def _has_formula(node: Expr) -> bool:
    return formula_of(original(node.op)) is not None


def state_of(record: RunRecord, iteration: int) -> State:
    """Return a run's e-graph at the end of an iteration or, for 0, as lowering left it.

    A run without a search has one only to compute the costs of its input and its result, and otherwise an empty one.
    """
    core, search, contents = record.core, record.search, Graph().contents()
    if search is not None:
        contents = search.history(detailed=True).graph_after(iteration).contents(search.preferred)
    elif core.options.computes_costs:
        with suppress(QuotientError), closing(alone := Search(core, core.options)):
            for term in (core.input, *[merge.after for merge in record.greedy[:1]], record.best):
                alone.add(term)
            alone.derive()
            contents = alone.graph().contents()
    if not core.options.computes_costs:
        return State(contents)
    return State(contents, Formulas(core, contents, core.options.rules.calls() if search is None else search.calls))
