"""Extraction from the egraph-serialize format, which egg and egglog write."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from quotient.extraction.costs import checked_cost
from quotient.extraction.problem import Clock, Node, Problem, uniform
from quotient.extraction.solve import solve
from quotient.extraction.tree import cheapest_trees
from quotient.ir import limits
from quotient.ir.errors import LimitError, UsageError
from quotient.options import CostModel, check

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Roots: TypeAlias = str | int | Iterable[str | int] | None


class Extracted(NamedTuple):
    cost: float
    optimal: bool  # whether it is proved that nothing is cheaper
    choices: dict[str, str]  # the node of each class that the roots use, children first


def extract(
    source: Source, *, cost: CostModel = "tree", exact: bool = False, timeout: float | None = None, roots: Roots = None
) -> Extracted:
    """The cheapest terms of the roots of an e-graph: a JSON file's path, or what `json.load` makes of one."""
    for name, value in (("cost", cost), ("exact", exact), ("timeout", timeout)):
        check(name, value)
    if not isinstance(source, str | os.PathLike | Mapping):
        raise UsageError(f"extract takes a path or a mapping in the egraph-serialize format, not {_kind(source)}")
    clock = Clock(timeout)
    try:
        graph = _Reader(source if isinstance(source, Mapping) else _load(source))
        problem = graph.problem(roots)
    except UsageError as error:
        if isinstance(source, Mapping):
            raise
        raise UsageError(f"{os.fspath(source)}: {error}") from None
    solution = solve(problem, dag=cost == "dag", exact=exact, clock=clock)
    assert solution is not None  # the reader has checked the roots
    classes, nodes = list(graph.classes), list(graph.nodes)
    return Extracted(solution.cost, solution.optimal, {classes[c]: nodes[n] for c, n in solution.choices.items()})


def _load(path: str | os.PathLike[str]) -> object:
    try:
        with open(path, "rb") as file:
            content = file.read(limits.MAX_EGRAPH_BYTES + 1)
        if len(content) > limits.MAX_EGRAPH_BYTES:
            raise LimitError(f"{os.fspath(path)} is larger than the limit of {limits.MAX_EGRAPH_BYTES:,} bytes")
        return json.loads(content, object_pairs_hook=_without_repeats)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"cannot read the file: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"bad JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"byte {error.start + 1} is not UTF-8") from None
    except ValueError as error:  # a number of thousands of digits, or a null character in the path
        raise UsageError(f"cannot read the file: {error}") from None
    except RecursionError:
        raise UsageError("bad JSON: nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise UsageError(f"the key {key!r} has two different values in one object")
        found[key] = value
    return found


def _kind(value: object) -> str:
    return "null" if value is None else type(value).__name__


def _identifier(value: object, subject: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UsageError(f"{subject} must be a string, not {_kind(value)}")
    return str(value)


class _Reader:
    """Checks a graph, and numbers its nodes and classes in the order written."""

    def __init__(self, data: object) -> None:
        if not isinstance(data, Mapping) or not isinstance(data.get("nodes"), Mapping):
            raise UsageError('expected an e-graph in the egraph-serialize format: an object with an object "nodes"')
        self._listed_roots = data.get("root_eclasses")
        self.nodes = {str(name): node for name, node in data["nodes"].items()}
        self.classes: dict[str, int] = {}
        self._owners: dict[str, int] = {}
        for name, node in self.nodes.items():
            if not isinstance(node, Mapping):
                raise UsageError(f"node {name!r} must be an object, not {_kind(node)}")
            if "eclass" not in node:
                raise UsageError(f'node {name!r} has no "eclass"')
            own = _identifier(node["eclass"], f'the "eclass" of node {name!r}')
            self._owners[name] = self.classes.setdefault(own, len(self.classes))

    def problem(self, roots: Roots) -> Problem:
        costs = uniform([self._cost(name) for name in self.nodes])
        nodes = {}
        for number, name in enumerate(self.nodes):
            children, subsumed = self._children(name), self.nodes[name].get("subsumed", False)
            if not isinstance(subsumed, bool):
                raise UsageError(f'"subsumed" of node {name!r} must be true or false, not {_kind(subsumed)}')
            if not subsumed:
                nodes[number] = Node(self._owners[name], children, costs[number])
        names = self._root_names(roots)
        problem = Problem(nodes, tuple(self.classes[name] for name in names))
        finite = cheapest_trees(problem)[0]
        for name in names:
            if self.classes[name] not in finite:
                obstacle = "a cycle" if len(nodes) == len(self.nodes) else "a cycle or a subsumed node"
                raise UsageError(f"the root class {name!r} has no finite term: every choice leads to {obstacle}")
        return problem

    def _cost(self, name: str) -> float:
        return checked_cost(self.nodes[name].get("cost", 1), lambda: f"the cost of node {name!r}")

    def _children(self, name: str) -> tuple[int, ...]:
        listed = self.nodes[name].get("children", [])
        if not isinstance(listed, list | tuple):
            raise UsageError(f'the "children" of node {name!r} must be a list, not {_kind(listed)}')
        children = []
        for item in listed:
            child = _identifier(item, f"a child of node {name!r}")
            own = self._owners.get(child, self.classes.get(child))
            if own is None:
                raise UsageError(f"node {name!r} has the child {child!r}, which is neither a node nor a class")
            children.append(own)
        return tuple(children)

    def _root_names(self, roots: Roots) -> list[str]:
        if roots is None:
            listed = [] if self._listed_roots is None else self._listed_roots
            if not isinstance(listed, list | tuple):
                raise UsageError(f'"root_eclasses" must be a list, not {_kind(listed)}')
        else:
            listed = list(roots) if isinstance(roots, Iterable) and not isinstance(roots, str) else [roots]
        if not listed:
            raise UsageError('the e-graph has no root: list classes in "root_eclasses", or give --root CLASS (roots=)')
        names = [_identifier(root, "a root") for root in listed]
        for name in names:
            if name not in self.classes:
                hint = f"; that is a node, of class {self.nodes[name]['eclass']!r}" if name in self.nodes else ""
                raise UsageError(f"the root {name!r} is not a class of the e-graph{hint}")
        return names
