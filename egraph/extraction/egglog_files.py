"""What egglog's own extraction knows, as far as its files show it in the names of their nodes and in `class_data`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

# egglog calls a node `function-ROW-NAME` or `primitive-SORT-VALUE`, and `split_classes` prefixes the copies it makes.
_COPY = re.compile(r"(?:split-\d+-)*")
_FUNCTION = re.compile(r"function-\d+-(.+)")
_PRIMITIVE = re.compile(r"primitive-(.+)-\d+")
_BASE_SORTS = frozenset({"i64", "f64", "bool", "String", "Unit", "BigInt", "BigRat", "Rational", "PyObject"})
_COST_TABLE = "cost_table_"


class FileNode(NamedTuple):
    """A node of a file, with the names that the file uses."""

    op: str
    owner: str
    children: tuple[str, ...]  # classes
    cost: float
    excluded: str  # why it is never chosen; empty if it may be


def written_by_egglog(rows: dict[str, FileNode]) -> bool:
    return any(_function(name) or _primitive_sort(name) for name in rows)


def let_names(class_data: object) -> dict[str, str]:
    """Return the class of each name that `let` bound. The copies of a split class repeat its names."""
    found: dict[str, str] = {}
    for own, data in class_data.items() if isinstance(class_data, Mapping) else ():
        names = data.get("let") if isinstance(data, Mapping) else None
        for name in names.split(", ") if isinstance(names, str) else ():
            if name not in found or _is_copy(found[name]):
                found[name] = str(own)
    return found


def operator_names(name: str, row: FileNode) -> set[str]:
    """Return the names that a user may call a node's operator by: its label, and its name in egglog."""
    return set() if _primitive_sort(name) else {row.op, _function(name)} - {""}


def as_egglog_extracts(rows: dict[str, FileNode]) -> tuple[dict[str, FileNode], dict[str, str]]:
    """Return the nodes as egglog prices and admits them, and the class that each split class came from."""
    origins = _split_classes(rows)
    rows = {
        name: row._replace(
            owner=origins.get(row.owner, row.owner), children=tuple(origins.get(kid, kid) for kid in row.children)
        )
        for name, row in sorted(rows.items(), key=lambda item: _is_copy(item[0]))  # ties go to the original
    }
    values = {row.owner: row.op for name, row in rows.items() if _primitive_sort(name)}
    set_costs = _set_costs(rows, values)
    for name, row in rows.items():
        sort, function = _primitive_sort(name), _function(name)
        if sort and sort not in _BASE_SORTS:
            # A container is written with cost 1, but costs only its elements. Inlining adds those to the 1.
            rows[name] = row._replace(cost=max(row.cost - 1, 0))
        elif function and row.owner in values:
            rows[name] = row._replace(excluded=row.excluded or f"node {name!r} is a function's row, not a constructor")
        elif function:
            cost = set_costs.get((function, row.children, row.op), set_costs.get((function, row.children, None)))
            rows[name] = row if cost is None else row._replace(cost=cost)
    return rows, origins


def _original(name: str) -> str:
    prefix = _COPY.match(name)
    return name[prefix.end() :] if prefix else name


def _is_copy(name: str) -> bool:
    return _original(name) != name


def _function(name: str) -> str:
    found = _FUNCTION.fullmatch(_original(name))
    return found[1] if found else ""


def _primitive_sort(name: str) -> str:
    found = _PRIMITIVE.fullmatch(_original(name))
    return found[1] if found else ""


def _split_classes(rows: dict[str, FileNode]) -> dict[str, str]:
    """Return the class from which each split class came.

    A split class is named after the copy that it holds. If inlining took the original, the first copy stands in.
    """
    homes = {name: row.owner for name, row in rows.items() if _function(name) or _primitive_sort(name)}
    copies = [name for name, own in homes.items() if name == own and _is_copy(name)]
    origins = {name: homes.setdefault(_original(name), name) for name in copies}
    for name, own in origins.items():
        seen = {name}
        while own in origins and own not in seen:  # the original may itself have been moved to a split class
            seen.add(own)
            own = origins[own]
        origins[name] = own
    return origins


def _set_costs(
    rows: dict[str, FileNode], values: dict[str, str]
) -> dict[tuple[str, tuple[str, ...], str | None], float]:
    """Return what `set-cost` stored, by constructor, children and label. Only the label shows inlined children."""
    found: dict[tuple[str, tuple[str, ...], str | None], float] = {}
    for name, row in rows.items():
        table, value = _function(name), values.get(row.owner, "")
        if table.startswith(_COST_TABLE) and re.fullmatch(r"[0-9]{1,20}", value) and not row.excluded:
            inlined = max(row.cost - 1, 0)
            label = row.op.removeprefix(_COST_TABLE) if inlined or row.op.startswith(f"{table}(") else None
            found[table.removeprefix(_COST_TABLE), row.children, label] = int(value) + inlined
    return found
