"""An e-graph as the extractors see it: numbered nodes and classes, with costs."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from quotient.saturation.cheapest import cheapest_first

Choices: TypeAlias = dict[int, int]  # the node of each class; following them never leads round a cycle


class PricedNode(NamedTuple):
    owner: int  # its class
    children: tuple[int, ...]  # classes
    cost: float  # finite and at least 0


class Solution(NamedTuple):
    choices: Choices  # for the classes that the roots use, children first
    cost: float
    optimal: bool  # whether it is proved that nothing is cheaper


@dataclass(frozen=True)
class ExtractionProblem:
    """An e-graph and its roots. Ties go to the node with the lower number, and leaving one out renumbers no other."""

    nodes: dict[int, PricedNode]
    roots: tuple[int, ...]

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The nodes of each class."""
        found: dict[int, list[int]] = {}
        for number, node in self.nodes.items():
            found.setdefault(node.owner, []).append(number)
        return found

    @cached_property
    def needs(self) -> dict[int, tuple[int, ...]]:
        """Each node's children, without repeats."""
        return {number: tuple(dict.fromkeys(node.children)) for number, node in self.nodes.items()}

    @cached_property
    def users(self) -> dict[int, list[int]]:
        """The nodes that have each class as a child."""
        found: dict[int, list[int]] = {}
        for number, children in self.needs.items():
            for child in children:
                found.setdefault(child, []).append(number)
        return found

    @cached_property
    def trees(self) -> tuple[Choices, dict[int, float]]:
        """The node and the cost of the cheapest tree of every class that has a finite term, children first."""
        nodes, choices, costs = self.nodes, dict[int, int](), dict[int, float]()

        def price(number: int) -> tuple[float, int]:
            return nodes[number].cost + sum([costs[child] for child in nodes[number].children]), number

        for (cost, _), number in cheapest_first(nodes, price):
            choices[nodes[number].owner], costs[nodes[number].owner] = number, cost
        return choices, costs

    def only(self, numbers: Iterable[int]) -> ExtractionProblem:
        return ExtractionProblem({number: self.nodes[number] for number in sorted(numbers)}, self.roots)

    def used(self, choices: Choices) -> Choices:
        """Return the choices that the roots lead to, children first."""
        found: Choices = {}
        stack = [(root, False) for root in reversed(self.roots)]
        while stack:
            own, expanded = stack.pop()
            if expanded:
                found[own] = choices[own]
            elif own not in found:
                stack.append((own, True))
                stack += [(child, False) for child in reversed(self.needs[choices[own]])]
        return found

    def dag_cost(self, choices: Choices) -> float:
        return total([self.nodes[number].cost for number in self.used(choices).values()])


def uniform(costs: list[float]) -> list[float]:
    """Return the costs as all ints or all floats, since a tree's cost can grow into an int too large for a float."""
    return costs if all(type(cost) is int for cost in costs) else list(map(float, costs))


def total(costs: Sequence[float]) -> float:
    """Return a sum that does not depend on the order, and is an int if every cost is."""
    return sum(costs) if all(type(cost) is int for cost in costs) else math.fsum(costs)


class Clock:
    """A time limit, or none."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())
