"""The one module that talks to HiGHS: a minimisation over variables that are 0 or 1."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from quotient.ir.errors import EngineError, UsageError

try:
    import highspy
except ImportError:
    raise UsageError("exact DAG extraction needs the package highspy: pip install 'quotient-egraph[exact]'") from None


class SolverResult(NamedTuple):
    values: list[float] | None  # of the best solution found
    bound: float  # below which there is no solution
    finished: bool  # False if the time ran out


class IntegerProgram:
    def __init__(self, costs: list[float]) -> None:
        self._highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._columns = list(range(len(costs)))
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.addVars(len(costs), [0.0] * len(costs), [1.0] * len(costs))
        highs.changeColsCost(len(costs), self._columns, costs)
        for column in self._columns:
            highs.changeColIntegrality(column, highspy.HighsVarType.kInteger)
        highs.HandleUserInterrupt = True

    def require(self, plus: Iterable[int], minus: Iterable[int] = (), least: int = 0, exactly: bool = False) -> None:
        """Require that the sum of the variables `plus`, less that of the variables `minus`, is at least `least`."""
        row = dict.fromkeys(plus, 1.0)
        for column in minus:
            row[column] = row.get(column, 0.0) - 1.0
        self._highs.addRow(least, least if exactly else highspy.kHighsInf, len(row), list(row), list(row.values()))

    def suggest(self, ones: set[int]) -> None:
        """Start from the solution in which just these variables are 1."""
        self._highs.setSolution(len(self._columns), self._columns, [float(c in ones) for c in self._columns])

    def solve(self, seconds: float) -> SolverResult:
        highs = self._highs
        highs.setOptionValue("time_limit", seconds)
        with ThreadPoolExecutor(1) as thread:  # so that this one is free to see Ctrl-C
            try:
                thread.submit(highs.run).result()
            except BaseException:
                highs.cancelSolve()  # type: ignore[no-untyped-call]
                raise
        status, info, solution = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
        finished = status == highspy.HighsModelStatus.kOptimal
        if not finished and status != highspy.HighsModelStatus.kTimeLimit:
            raise EngineError(f"HiGHS failed: {highs.modelStatusToString(status)}")
        return SolverResult(list(solution.col_value) if solution.value_valid else None, info.mip_dual_bound, finished)
