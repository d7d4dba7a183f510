"""Leaving out nodes while keeping some cheapest DAG."""

from __future__ import annotations

import networkx as nx

from quotient.extraction.problem import Problem

_MAX_RIVALS = 200  # that a node is compared with, so that a huge class takes linear time
_ABOVE_ROOTS = -1


def prune(problem: Problem) -> Problem:
    """Every root must have a finite term. So then has every class of the result."""
    problem = _reachable(_finite(problem))
    return _finite(_reachable(problem.only(_undominated(problem))))


def class_graph(problem: Problem) -> nx.DiGraph[int]:
    """An edge from each class to the children of its nodes."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(problem.members)
    graph.add_edges_from(
        dict.fromkeys((node.owner, child) for node in problem.nodes.values() for child in node.children)
    )
    return graph


def _finite(problem: Problem) -> Problem:
    finite = problem.trees[0]
    return problem.only(n for n, children in problem.needs.items() if all(child in finite for child in children))


def _reachable(problem: Problem) -> Problem:
    """Also without the nodes that lead back to a class through which every path to them goes."""
    graph = class_graph(problem)
    graph.add_edges_from((_ABOVE_ROOTS, root) for root in problem.roots)
    dominators = nx.immediate_dominators(graph, _ABOVE_ROOTS)
    tree = nx.DiGraph([(above, own) for own, above in dominators.items() if own != _ABOVE_ROOTS])
    entered = {own: place for place, own in enumerate(nx.dfs_preorder_nodes(tree, _ABOVE_ROOTS))}
    left = {own: place for place, own in enumerate(nx.dfs_postorder_nodes(tree, _ABOVE_ROOTS))}
    return problem.only(
        number
        for number, (own, children, _) in problem.nodes.items()
        if own in entered and not any(entered[c] <= entered[own] and left[c] >= left[own] for c in children)
    )


def _undominated(problem: Problem) -> list[int]:
    """A node is dominated by one of its class that costs no more and needs no other children."""
    kept: list[int] = []
    for members in problem.members.values():
        rivals: list[frozenset[int]] = []
        for number in sorted(members, key=lambda n: (problem.nodes[n].cost, len(problem.needs[n]))):
            children = frozenset(problem.needs[number])
            if not any(rival <= children for rival in rivals[:_MAX_RIVALS]):
                rivals.append(children)
                kept.append(number)
    return kept
