"""A finished query."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from quotient import notebook
from quotient.core import Core
from quotient.extraction import export
from quotient.extraction.enodes import graph_of_equals
from quotient.extraction.terms import Selection, require_solver
from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.notations.frames import framed
from quotient.query.costs import Costs
from quotient.query.model import ExprLike, Query
from quotient.query.options import CostModel, Options, with_cost
from quotient.query.report import Report, Stop
from quotient.saturation.merges import Merge
from quotient.saturation.search import Search

if TYPE_CHECKING:
    import networkx as nx

    from quotient.proof.model import Explanation

Solve: TypeAlias = Callable[[Query, Options], "Run"]


class Extraction(NamedTuple):
    result: Expr
    cost: float  # in the model that was asked for
    optimal: bool  # whether the e-graph is proved to hold nothing cheaper


class RunRecord(NamedTuple):
    """What a run leaves for the tools that look into it. Expressions here have the core's identities."""

    query: Query
    options: Options
    core: Core
    greedy: Sequence[Merge]  # how the input was rewritten before any search
    search: Search | None
    best: Expr


def record_of(run: Run) -> RunRecord:
    """Return what a run keeps for our own tools. This is no member of `Run`, whose members are public for good."""
    return RunRecord(run._query, run._options, run._core, run._greedy, run._search, run._best)


class Run:
    """The result, why the run stopped, its report, and the e-graph if one was built."""

    def __init__(
        self,
        query: Query,
        options: Options,
        selection: Selection,
        search: Search | None,
        report: Report,
        solve: Solve,
        greedy: Sequence[Merge] = (),
    ) -> None:
        self.input = query.expr
        self._last_edits = selection.last_edits()
        self.result = framed(selection.result(self._last_edits), query.frame)
        self.cost = selection.cost  # in the run's cost model
        self.optimal = selection.optimal
        self.report = report
        self._query = query
        self._options = options
        self._core = selection.core
        self._search = search
        self._greedy = greedy
        self._best = selection.best
        self._price = selection.own_cost
        self._solve = solve
        self._wider: Run | None = None

    @property
    def stop(self) -> Stop:
        return self.report.stop

    @property
    def verdict(self) -> bool | None:
        """The truth of a claim, if it was decided."""
        return bool(self.result.value) if self.result.op is ops.CONST and self.result.sort == ops.BOOL else None

    def extract(
        self,
        cost: CostModel | Costs | None = None,
        *,
        costs: Costs | None = None,
        exact: bool | None = None,
        timeout: float | None = None,
    ) -> Expr:
        """Return the cheapest term found. An option that is not given is as in the run."""
        return self.extraction(cost, costs=costs, exact=exact, timeout=timeout).result

    def extraction(
        self,
        cost: CostModel | Costs | None = None,
        *,
        costs: Costs | None = None,
        exact: bool | None = None,
        timeout: float | None = None,
    ) -> Extraction:
        """Return what `extract` gives, with its cost and whether that is proved least."""
        options = with_cost(self._options, {"cost": cost, "costs": costs, "exact": exact, "timeout": timeout})
        if options == self._options or (options.default_cost and self._options.default_cost):
            return Extraction(self.result, self.cost, self.optimal)
        require_solver(options)
        if self._search is not None and self._search.explores:
            return self._select(options, self._search)
        # This run passed over terms that another model may want, so search again, widely.
        if self._wider is not None and self._wider._search is not None:
            found = self._wider._select(options, self._wider._search)
        else:
            wider = self._solve(self._query, options)
            self._wider = wider if options.explores else None
            found = Extraction(wider.result, wider.cost, wider.optimal)
        own = self._select(options, None)
        return own._replace(optimal=found.optimal) if own.cost < found.cost else found

    def _select(self, options: Options, search: Search | None) -> Extraction:
        selection = Selection(self._core, options, self._core.input)
        selection.offer(self._best)
        if search is not None:
            with closing(search):
                selection.search(search, search.cheapest(self._core.input), options.timeout)
        else:
            selection.price_alone()
        return Extraction(framed(selection.result(), self._query.frame), selection.cost, selection.optimal)

    def explain(self, other: ExprLike | None = None) -> Explanation:
        """Return a chain of single steps from the input to the result, or to `other`.

        Equality with `other` is searched for, and a QuotientError says so if it is not shown.
        """
        from quotient.proof.equality import explain_equality  # so that runs without it do not load it
        from quotient.proof.explainer import Explainer
        from quotient.proof.reading import read_pair

        explainer, start = Explainer(self._query, self._options, self._core), self._core.input
        merges = list(self._greedy)
        if other is None:
            is_lowered = self._best is start or any(merge.after is self._best for merge in merges[:1])
            if self._search is not None and not is_lowered:
                merges += self._search.history().merges
            edits = explainer.between(start, self._best, merges)
            assert edits is not None
            return explainer.explanation(start, edits + self._last_edits)
        _, goal = read_pair(self.input, other, self._query.assumptions, self._options)
        return explain_equality(explainer, self._best, merges, self._search, goal)

    def serialize(self) -> dict[str, Any]:
        """Return the e-graph in the egraph-serialize format. Without a search, it has the input and the result."""
        graph = graph_of_equals(self._core.input, self._best) if self._search is None else self._search.graph()
        return export.serialize(graph, self._core, self._price)

    def to_networkx(self) -> nx.DiGraph[str]:
        """Return the e-graph of `serialize`, with edges from each class to its nodes and on to their children."""
        return export.to_networkx(self.serialize())

    def __repr__(self) -> str:
        return f"<run: {self.result!r}, {self.stop}>"

    def _repr_html_(self) -> str:
        rows: list[list[str]] = [["input", notebook.code(self.input, notebook.WHOLE)]]
        if assumptions := self._query.assumptions:
            rows.append(["assuming", notebook.listed(assumptions, notebook.code)])
        rows.append(["result", notebook.code(self.result, notebook.WHOLE)])
        rows.append(["cost", f"{notebook.number(self.report.input_cost)} → {notebook.number(self.cost)}"])
        rows.append(["stop", f"{self.stop}: {self.stop.meaning}"])
        if iterations := self.report.iterations:
            nodes = notebook.counted(iterations[-1].nodes, "node")
            rows.append(["e-graph", f"{nodes} after {notebook.counted(len(iterations), 'iteration')}"])
        return notebook.table("Run", rows)
