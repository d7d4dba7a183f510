"""A finished query."""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.limits import Stop
from quotient.lowering.lowering import Lowering
from quotient.options import Options
from quotient.query import Query
from quotient.report import Report
from quotient.saturation.search import Search


class Run:
    """The result, why the run stopped, its report, and the e-graph if one was built."""

    def __init__(
        self, query: Query, options: Options, lowering: Lowering, search: Search | None, best: Expr, report: Report
    ) -> None:
        self.input = query.expr
        self.result = lowering.restore(best)
        self.report = report
        self._query = query
        self._options = options
        self._lowering = lowering
        self._search = search
        self._best = best

    @property
    def cost(self) -> int:
        return self.result.cost

    @property
    def stop(self) -> Stop:
        return self.report.stop

    @property
    def verdict(self) -> bool | None:
        """The truth of a claim, if it was decided."""
        return bool(self.result.value) if self.result.op is ops.CONST and self.result.sort == ops.BOOL else None

    def extract(self) -> Expr:
        """The cheapest term found."""
        return self.result

    def __repr__(self) -> str:
        return f"<run: {self.result!r}, {self.stop}>"
