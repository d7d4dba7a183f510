"""Choosing the extractor."""

from __future__ import annotations

import sys

from quotient.extraction.greedy import greedy_dag
from quotient.extraction.problem import Clock, ExtractionProblem, Solution
from quotient.ir.errors import LimitError


def solve(problem: ExtractionProblem, *, dag: bool, exact: bool, clock: Clock) -> Solution | None:
    """Return the choices of least tree or DAG cost that are found in time, or None if some root has no finite term."""
    choices, costs = problem.trees
    if any(root not in choices for root in problem.roots):
        return None
    if not dag:
        return Solution(problem.used(choices), checked_sum(sum([costs[root] for root in problem.roots])), True)
    from quotient.extraction.pruning import prune  # loads networkx

    problem = prune(problem)
    choices, optimal = greedy_dag(problem, clock), False
    if exact:
        from quotient.extraction.exact import exact_dag  # loads HiGHS

        choices, optimal = exact_dag(problem, choices, clock)
    return Solution(problem.used(choices), problem.dag_cost(choices), optimal)


def checked_sum(cost: float) -> float:
    if cost > sys.float_info.max:
        raise LimitError("the tree cost is too large for a float; the DAG cost counts each shared subterm once")
    return cost
