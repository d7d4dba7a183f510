"""Reading and checking a file in the egraph-serialize format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from quotient.extraction.egglog_files import FileNode, let_names, operator_names, written_by_egglog
from quotient.ir import limits
from quotient.ir.errors import LimitError, UsageError
from quotient.ir.mistakes import did_you_mean
from quotient.query.costs import checked_cost

Roots: TypeAlias = str | int | Iterable[str | int] | None

_NAMES_SHOWN = 10


def load(path: str | os.PathLike[str]) -> object:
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


def kind(value: object) -> str:
    return "null" if value is None else type(value).__name__


def identifier(value: object, subject: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UsageError(f"{subject} must be a string, not {kind(value)}")
    return str(value)


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


class EGraphFile:
    """Checks a file's nodes, and finds the classes and operators that a user names."""

    def __init__(self, data: object) -> None:
        if not isinstance(data, Mapping) or not isinstance(data.get("nodes"), Mapping):
            raise UsageError('expected an e-graph in the egraph-serialize format: an object with an object "nodes"')
        self._listed_roots = data.get("root_eclasses")
        self._lets = let_names(data.get("class_data"))
        nodes = {str(name): node for name, node in data["nodes"].items()}
        self._owners: dict[str, str] = {}
        for name, node in nodes.items():
            if not isinstance(node, Mapping):
                raise UsageError(f"node {name!r} must be an object, not {kind(node)}")
            if "eclass" not in node:
                raise UsageError(f'node {name!r} has no "eclass"')
            self._owners[name] = identifier(node["eclass"], f'the "eclass" of node {name!r}')
        self._classes = set(self._owners.values())
        self.rows = {name: self._row(name, node) for name, node in nodes.items()}
        self.has_placeholders = any(node.get("cost", 1) is None for node in nodes.values())

    def _row(self, name: str, node: Mapping[str, Any]) -> FileNode:
        written, subsumed = node.get("cost", 1), node.get("subsumed", False)
        if not isinstance(subsumed, bool):
            raise UsageError(f'"subsumed" of node {name!r} must be true or false, not {kind(subsumed)}')
        cost: float
        if written is None:  # JSON has no infinity
            cost, excluded = 0, f"the cost of node {name!r} is null, which marks a term deleted or left out of the file"
        else:
            cost = checked_cost(written, lambda: f"the cost of node {name!r}")
            excluded = f"node {name!r} is subsumed" if subsumed else ""
        op = node.get("op")
        op = op if isinstance(op, str) else ""
        return FileNode(op, self._owners[name], self._children(name, node.get("children", [])), cost, excluded)

    def _children(self, name: str, listed: object) -> tuple[str, ...]:
        if not isinstance(listed, list | tuple):
            raise UsageError(f'the "children" of node {name!r} must be a list, not {kind(listed)}')
        children = []
        for item in listed:
            child = identifier(item, f"a child of node {name!r}")
            if child not in self._owners and child not in self._classes:
                raise UsageError(f"node {name!r} has the child {child!r}, which is neither a node nor a class")
            children.append(self._owners.get(child, child))
        return tuple(children)

    def exclude(self, operators: list[str]) -> None:
        """Rule out the nodes of these operators."""
        known: set[str] = set()
        for name, row in self.rows.items() if operators else ():
            known |= (names := operator_names(name, row))
            if not names.isdisjoint(operators):
                self.rows[name] = row._replace(excluded=row.excluded or f"node {name!r} is unextractable")
        for operator in operators:
            if operator not in known:
                hint = did_you_mean(operator, sorted(known))
                raise UsageError(f"no node has the unextractable operator {operator!r}{hint and f'; {hint}'}")

    def root_names(self, roots: Roots) -> list[str]:
        if roots is None:
            listed = [] if self._listed_roots is None else self._listed_roots
            if not isinstance(listed, list | tuple):
                raise UsageError(f'"root_eclasses" must be a list, not {kind(listed)}')
        else:
            listed = as_list(roots)
        if not listed:
            advice = 'list classes in "root_eclasses", or give --root CLASS (roots=)'
            raise UsageError(f"the e-graph has no root: {advice}{self._known_lets()}")
        return [identifier(root, "a root") for root in listed]

    def root_class(self, name: str) -> str:
        """Return the class of this name, or else of the `let` of this name, with or without its `$`."""
        respelled = name[1:] if name.startswith("$") else f"${name}"
        for own in (name, self._lets.get(name), self._lets.get(respelled)):
            if own in self._classes:
                return own
        hint = self._known_lets()
        if name in self.rows:
            hint = f"; that is a node, of class {self._owners[name]!r}"
        elif written_by_egglog(self.rows):
            hint += "; egglog omits what is truncated or inlined, and a primitive that no row holds"
        raise UsageError(f"the root {name!r} is not a class of the e-graph{hint}")

    def _known_lets(self) -> str:
        names = sorted(name for name, own in self._lets.items() if own in self._classes)
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        return f"; its `let` names are {', '.join(map(repr, names[:_NAMES_SHOWN]))}{more}" if names else ""
