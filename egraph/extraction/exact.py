"""The least DAG cost, by an integer program.

There is a variable for each node and each class. Cycles are excluded by constraints that every acyclic solution
meets, added as they are found to be broken, so the optimum is never lost.
"""

from __future__ import annotations

import networkx as nx

from quotient.extraction.greedy import bottom_up
from quotient.extraction.landmarks import entries, find_landmarks
from quotient.extraction.problem import Choices, Clock, ExtractionProblem
from quotient.extraction.program import IntegerProgram
from quotient.extraction.pruning import class_graph

_TOLERANCE = 1e-9  # relative, for costs that are not whole
_SCALED_COST = 1e6  # what the best known cost becomes, so that HiGHS's absolute tolerances are negligible
_MAX_WHOLE = 1e9  # past this, HiGHS cannot be trusted to tell costs that differ by 1


def exact_dag(problem: ExtractionProblem, start: Choices, clock: Clock) -> tuple[Choices, bool]:
    """Return the best choices found, which are no dearer than `start`, and whether they are proved the cheapest."""
    search = _ExactSearch(problem, start, clock)
    proved = search.run()
    return search.best, proved


class _ExactSearch:
    def __init__(self, problem: ExtractionProblem, start: Choices, clock: Clock) -> None:
        self.best = problem.used(start)
        self._cost = problem.dag_cost(start)
        self._clock = clock
        self._whole = self._cost < _MAX_WHOLE and all(type(node.cost) is int for node in problem.nodes.values())
        self._scale = 1.0 if self._whole or not self._cost else self._cost / _SCALED_COST
        self._problem = problem

    def _is_reached(self, bound: float) -> bool:
        """Tell whether nothing that costs at least `bound` beats the best."""
        return bound > self._cost - (0.99 if self._whole else self._cost * _TOLERANCE) or bound >= self._cost

    def run(self) -> bool:
        problem, clock = self._problem, self._clock
        if len(problem.nodes) == len(problem.members):
            return True
        landmarks = find_landmarks(problem, clock)
        if self._is_reached(landmarks.bound):
            return True
        promising = [n for n, surplus in landmarks.surplus.items() if not self._is_reached(landmarks.bound + surplus)]
        problem = self._problem = problem.only({*promising, *self.best.values()})
        model = _Model(problem, self._scale)
        for landmark in landmarks.sets:
            model.require_one(landmark)
        while clock.left:
            model.suggest(self.best)
            values, bound, finished = model.program.solve(clock.left)
            if values is None:
                break
            chosen = [number for number, value in zip(problem.nodes, values, strict=False) if value > 0.5]
            self._repair(chosen)
            if self._is_reached(bound * self._scale) or (finished and not model.exclude_cycles(chosen)):
                return True
        return False

    def _repair(self, chosen: list[int]) -> None:
        """Take the nearest acyclic solution, if it is the best so far."""
        problem = self._problem
        costs = {number: node.cost + self._scale for number, node in problem.nodes.items()} | dict.fromkeys(chosen, 0)
        choices = bottom_up(problem, costs)
        if (cost := problem.dag_cost(choices)) < self._cost:
            self.best, self._cost = problem.used(choices), cost


class _Model:
    """The program of a problem. The nodes' variables come first, in their order."""

    def __init__(self, problem: ExtractionProblem, scale: float) -> None:
        self._problem = problem
        self._node = {number: column for column, number in enumerate(problem.nodes)}
        classes = dict.fromkeys([*problem.members, *problem.users])
        self._class = {own: column for column, own in enumerate(classes, len(self._node))}
        self.program = program = IntegerProgram(
            [node.cost / scale for node in problem.nodes.values()] + [0] * len(classes)
        )
        edges: dict[tuple[int, int], list[int]] = {}  # the nodes of one class that have another as a child
        for number, children in problem.needs.items():
            for child in children:
                edges.setdefault((problem.nodes[number].owner, child), []).append(self._node[number])
        for own, column in self._class.items():
            program.require([self._node[number] for number in problem.members.get(own, ())], [column], exactly=True)
        for root in dict.fromkeys(problem.roots):
            program.require([self._class[root]], least=1)
        for (own, child), columns in edges.items():
            # An edge needs its child, and excludes the edge back.
            program.require([self._class[child]], [*columns, *edges.get((child, own), ())])

    def suggest(self, choices: Choices) -> None:
        self.program.suggest({*map(self._class.__getitem__, choices), *map(self._node.__getitem__, choices.values())})

    def require_one(self, numbers: list[int]) -> None:
        self.program.require([self._node[number] for number in numbers if number in self._node], least=1)

    def exclude_cycles(self, chosen: list[int]) -> bool:
        """Forbid the cycles among these nodes, and tell whether there were any."""
        problem = self._problem
        components = [
            component
            for component in nx.strongly_connected_components(class_graph(problem.only(chosen)))
            if len(component) > 1
        ]
        for component in components:
            ways_in = [self._node[number] for number in entries(problem, component)]
            for own in sorted(component):
                self.program.require(ways_in, [self._class[own]])
        return bool(components)
