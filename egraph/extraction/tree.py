"""The least tree cost, exactly: Knuth's generalisation of Dijkstra's algorithm."""

from __future__ import annotations

import heapq

from quotient.extraction.problem import Choices, Problem


def cheapest_trees(problem: Problem) -> tuple[Choices, dict[int, float]]:
    """The best node and the cost of every class that has a finite term, children first."""
    nodes, users = problem.nodes, problem.users
    missing = {number: len(children) for number, children in problem.needs.items()}
    queue = [(node.cost, number) for number, node in nodes.items() if not node.children]
    heapq.heapify(queue)
    choices: Choices = {}
    costs: dict[int, float] = {}
    while queue:
        cost, number = heapq.heappop(queue)
        own = nodes[number].owner
        if own in choices:
            continue
        choices[own], costs[own] = number, cost
        for user in users.get(own, ()):
            missing[user] -= 1
            node = nodes[user]
            if not missing[user] and node.owner not in choices:
                heapq.heappush(queue, (node.cost + sum([costs[child] for child in node.children]), user))
    return choices, costs
