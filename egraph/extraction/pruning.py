"""Leaving out nodes while keeping some cheapest DAG.

A node goes if it has no finite term, if no root leads to it, if it could only be used in a cycle, or if another node of
its class costs no more and needs no other children. So in the class {`x`, `x * 1`}, only `x` stays.
"""

from __future__ import annotations

import networkx as nx

from quotient.extraction.problem import ExtractionProblem

_MAX_RIVALS = 200  # that a node is compared with, so that a huge class takes linear time
_ABOVE_ROOTS = -1


def prune(problem: ExtractionProblem) -> ExtractionProblem:
    """Return a smaller problem in which every class has a finite term. Every root must have one."""
    problem = _reachable(_finite(problem))
    return _finite(_reachable(problem.only(_undominated(problem))))


def class_graph(problem: ExtractionProblem) -> nx.DiGraph[int]:
    """Return the graph with an edge from each class to the children of its nodes."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(problem.members)
    graph.add_edges_from(
        dict.fromkeys((node.owner, child) for node in problem.nodes.values() for child in node.children)
    )
    return graph


def _finite(problem: ExtractionProblem) -> ExtractionProblem:
    finite = problem.trees[0]
    return problem.only(n for n, children in problem.needs.items() if all(child in finite for child in children))


def _reachable(problem: ExtractionProblem) -> ExtractionProblem:
    """Keep the nodes that a root leads to, except those with a child through which every path to them goes."""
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


def _undominated(problem: ExtractionProblem) -> list[int]:
    """Return the nodes for which no other of their class costs no more and needs no other children."""
    kept: list[int] = []
    for members in problem.members.values():
        rivals: list[frozenset[int]] = []
        for number in sorted(members, key=lambda n: (problem.nodes[n].cost, len(problem.needs[n]))):
            children = frozenset(problem.needs[number])
            if not any(rival <= children for rival in rivals[:_MAX_RIVALS]):
                rivals.append(children)
                kept.append(number)
    return kept
