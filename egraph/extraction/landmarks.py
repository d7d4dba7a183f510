"""Lower bounds on DAG cost, from sets of nodes of which every solution uses one.

Least DAG cost is the cost of an optimal delete-free plan, with nodes for actions and classes for facts. So this is the
landmark-cut method of Helmert and Domshlak.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

from quotient.extraction.problem import Clock, ExtractionProblem

_STEPS = 300_000  # nodes visited; stopping early only weakens the bound


class Landmarks(NamedTuple):
    """A solution costs at least `bound` plus the `surplus` of each of its nodes."""

    sets: list[list[int]]
    bound: float
    surplus: dict[int, float]


def find_landmarks(problem: ExtractionProblem, clock: Clock) -> Landmarks:
    """Return sets of nodes of which every solution uses one, and their bound. Every class must have a finite term."""
    surplus = {number: node.cost for number, node in problem.nodes.items()}
    sets: list[list[int]] = []
    bound: float = 0
    while clock.left and len(sets) * len(surplus) < _STEPS:
        heights, dearest = _dearest_paths(problem, surplus)
        goal = max(problem.roots, key=heights.__getitem__)
        if not heights[goal]:
            break
        cut = _cut(problem, goal, dearest, surplus)
        least = min(surplus[number] for number in cut)
        for number in cut:
            surplus[number] -= least
        bound += least
        sets.append(cut)
    return Landmarks(sets, bound, surplus)


def _dearest_paths(problem: ExtractionProblem, costs: dict[int, float]) -> tuple[dict[int, float], dict[int, int]]:
    """Return each class's least cost if only a node's dearest child counts, and that child for each node.

    `cheapest_first` does not serve here, since it passes over the nodes of a class that is settled.
    """
    nodes, users = problem.nodes, problem.users
    missing = {number: len(children) for number, children in problem.needs.items()}
    queue = [(costs[number], node.owner) for number, node in nodes.items() if not node.children]
    heapq.heapify(queue)
    heights: dict[int, float] = {}
    dearest: dict[int, int] = {}
    while queue:
        height, own = heapq.heappop(queue)
        if own not in heights:
            heights[own] = height
            for user in users.get(own, ()):
                missing[user] -= 1
                if not missing[user]:
                    dearest[user] = own
                    heapq.heappush(queue, (height + costs[user], nodes[user].owner))
    return heights, dearest


def _cut(problem: ExtractionProblem, goal: int, dearest: dict[int, int], costs: dict[int, float]) -> list[int]:
    """Return the nodes by which a term can first enter the classes from which the goal is free."""
    zone, inside = [goal], {goal}
    for own in zone:
        for number in problem.members[own]:
            if not costs[number] and dearest[number] not in inside:
                inside.add(dearest[number])
                zone.append(dearest[number])
    return entries(problem, inside)


def entries(problem: ExtractionProblem, classes: set[int]) -> list[int]:
    """Return the nodes of these classes whose children have terms outside them. A term in the classes needs one."""
    missing = {number: len(children) for number, children in problem.needs.items()}
    ready = [number for number, count in missing.items() if not count]
    reached: set[int] = set()
    found = []
    for number in ready:
        own = problem.nodes[number].owner
        if own in classes:
            found.append(number)
        elif own not in reached:
            reached.add(own)
            for user in problem.users.get(own, ()):
                missing[user] -= 1
                if not missing[user]:
                    ready.append(user)
    return found
