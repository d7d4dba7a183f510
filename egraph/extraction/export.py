"""A run's e-graph in other programs' forms."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from quotient.core import Core
from quotient.extraction.enodes import as_written
from quotient.ir import names, ops
from quotient.ir.expr import Expr, with_args
from quotient.saturation.cheapest import cheapest_terms
from quotient.saturation.graph import Graph, properties_in

if TYPE_CHECKING:
    import networkx as nx


def serialize(graph: Graph, core: Core, price: Callable[[Expr], float]) -> dict[str, Any]:
    """Return a graph in the egraph-serialize format. Node `c.i` is the ith of class `c`, and both count from 0."""
    nodes = graph.enodes()
    simplest = cheapest_terms(nodes)
    terms = [with_args(term, [simplest[kid] for kid in kids]) for term, _, kids in nodes]
    terms = [term if term.op is node.term.op else node.term for term, node in zip(terms, nodes, strict=True)]
    ids = {own: str(place) for place, own in enumerate(dict.fromkeys(node.owner for node in nodes))}
    sizes = dict.fromkeys(ids, 0)
    written, classes = {}, {}
    for (first, own, kids), term, shown in zip(nodes, terms, as_written(terms, core), strict=True):
        written[f"{ids[own]}.{sizes[own]}"] = {
            "op": _label(shown),
            "children": [f"{ids[kid]}.0" for kid in kids],
            "eclass": ids[own],
            "cost": price(term),
        } | ({"subsumed": True} if first in graph.replaced else {})
        classes[ids[own]] = {"type": term.sort}
        sizes[own] += 1
    root = graph.classes[graph.numbers[core.input]]
    serialized = {"nodes": written, "root_eclasses": [ids[root]], "class_data": classes}
    properties = _properties(graph, core, ids) if graph.stated else []
    return serialized | {"properties": properties} if properties else serialized


def _properties(graph: Graph, core: Core, ids: dict[int, str]) -> list[dict[str, Any]]:
    """Return each property with the classes of its arguments and, if it has a value, with that and its class."""
    contents, found = graph.contents(), []
    for op, args, value in properties_in(contents):
        found.append({"name": op.name, "args": [ids[arg] for arg in args]})
        if value is not None:
            found[-1] |= {"eclass": ids[value], "value": str(core.restore(contents.simplest(value)))}
    return found


def _label(node: Expr) -> str:
    if node.op is ops.MARK:
        return "mark " + names.quote(node.value, '"')
    if node.op is ops.PROJECT:
        return f"[{node.value}]"
    if node.op is ops.NEG:
        return node.op.name
    return str(node) if not node.args and node.op.params is None else node.op.symbol or node.op.name


def to_networkx(serialized: dict[str, Any]) -> nx.DiGraph[str]:
    """Return a graph in which each class has an edge to its nodes, and each node to its children's classes."""
    import networkx as nx

    nodes, roots = serialized["nodes"], serialized["root_eclasses"]
    graph: nx.DiGraph[str] = nx.DiGraph(root=roots[0])
    for own, data in serialized["class_data"].items():
        graph.add_node(own, kind="class", sort=data["type"])
    for name, node in nodes.items():
        children = tuple(nodes[child]["eclass"] for child in node["children"])
        graph.add_node(name, kind="node", op=node["op"], cost=node["cost"], eclass=node["eclass"], children=children)
        graph.add_edge(node["eclass"], name)
        graph.add_edges_from((name, child) for child in children)
    return graph
