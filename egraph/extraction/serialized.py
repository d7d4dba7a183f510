"""Extraction from the egraph-serialize format, which egg and egglog write."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from quotient.extraction.egglog_files import FileNode, as_egglog_extracts, written_by_egglog
from quotient.extraction.problem import Choices, Clock, ExtractionProblem, PricedNode, uniform
from quotient.extraction.reader import EGraphFile, Roots, as_list, identifier, kind, load
from quotient.extraction.solve import solve
from quotient.ir.errors import UsageError
from quotient.query.options import CostModel, check

EGraphSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_REASONS_SHOWN = 3


class Extracted(NamedTuple):
    cost: float
    optimal: bool  # whether it is proved that nothing is cheaper
    choices: dict[str, str]  # the node of each class that the roots use, children first


def extract(
    source: EGraphSource,
    *,
    cost: CostModel = "tree",
    exact: bool = False,
    timeout: float | None = None,
    roots: Roots = None,
    unextractable: str | Iterable[str] | None = None,
    egglog: bool = False,
) -> Extracted:
    """Return the cheapest terms of the roots of an e-graph: a JSON file's path, or what `json.load` makes of one.

    A root is a class or a `let` name. No node of an `unextractable` operator is chosen. With `egglog`, nodes are priced
    as egglog's own `extract` prices them; a `let` name, a placeholder node and `unextractable` each imply it.
    """
    return extract_with_note(source, cost, exact, timeout, roots, unextractable, egglog)[0]


def extract_with_note(
    source: EGraphSource,
    cost: CostModel,
    exact: bool,
    timeout: float | None,
    roots: Roots,
    unextractable: str | Iterable[str] | None,
    egglog: bool,
) -> tuple[Extracted, str]:
    """Return the answer of `extract`, and a note if the file was taken as written and egglog would answer otherwise."""
    for name, value in (("cost", cost), ("exact", exact), ("timeout", timeout)):
        check(name, value)
    if not isinstance(egglog, bool):
        raise UsageError(f"egglog must be True or False, not {kind(egglog)}")
    if not isinstance(source, str | os.PathLike | Mapping):
        raise UsageError(f"extract takes a path or a mapping in the egraph-serialize format, not {kind(source)}")
    operators = [] if unextractable is None else as_list(unextractable)
    operators = [identifier(operator, "an unextractable operator") for operator in operators]
    clock = Clock(timeout)
    try:
        file = EGraphFile(source if isinstance(source, Mapping) else load(source))
        file.exclude(operators)
        names = file.root_names(roots)
        classes = [file.root_class(name) for name in names]
        egglog = egglog or bool(operators) or file.has_placeholders or names != classes
        graph = _NumberedFile(file.rows, classes, egglog)
        graph.check_roots(names)
    except UsageError as error:
        if isinstance(source, Mapping):
            raise
        raise UsageError(f"{os.fspath(source)}: {error}") from None
    note = ""
    if not egglog and written_by_egglog(file.rows):
        other = _NumberedFile(file.rows, classes, True)
        if other.tree_answer() != graph.tree_answer():
            note = "these are the costs as written; egglog's own extraction differs, and --egglog follows it"
    solution = solve(graph.problem, dag=cost == "dag", exact=exact, clock=clock)
    assert solution is not None  # the roots are checked
    return Extracted(solution.cost, solution.optimal, graph.named(solution.choices)), note


class _NumberedFile:
    """Numbers a file's nodes and classes in the order written, and names them again."""

    def __init__(self, written: dict[str, FileNode], roots: list[str], egglog: bool) -> None:
        self._written, self._roots = written, roots
        self._rows, origins = as_egglog_extracts(written) if egglog else (written, {})
        self._names = list(self._rows)
        numbers = {own: n for n, own in enumerate(dict.fromkeys(row.owner for row in self._rows.values()))}
        self._numbers = numbers | {copy: numbers[own] for copy, own in origins.items()}
        costs = uniform([row.cost for row in self._rows.values()])
        nodes = {
            number: PricedNode(numbers[row.owner], tuple(numbers[child] for child in row.children), costs[number])
            for number, row in enumerate(self._rows.values())
            if not row.excluded
        }
        self.problem = ExtractionProblem(nodes, tuple(self._numbers[root] for root in roots))
        self._choices, self._costs = self.problem.trees

    def check_roots(self, names: list[str]) -> None:
        for name, own, number in zip(names, self._roots, self.problem.roots, strict=True):
            if number not in self._choices:
                subject = f"the root class {own!r}" if name == own else f"the root {name!r}, of class {own!r},"
                raise UsageError(f"{subject} has no finite term: {self._obstacle(number)}")

    def _obstacle(self, root: int) -> str:
        """Say why a root has no term, by naming the nearest excluded nodes that it leads to."""
        members: dict[int, list[FileNode]] = {}
        for row in self._rows.values():
            members.setdefault(self._numbers[row.owner], []).append(row)
        queue, seen, reasons = [root], {root}, []
        for own in queue:
            for row in members[own]:
                if row.excluded:
                    reasons.append(row.excluded)
                    continue
                for child in map(self._numbers.__getitem__, row.children):
                    if child not in self._choices and child not in seen:
                        seen.add(child)
                        queue.append(child)
        if not reasons:
            return "every choice leads to a cycle"
        more = f"; and {len(reasons) - _REASONS_SHOWN} more" if len(reasons) > _REASONS_SHOWN else ""
        shown = "; ".join(reasons[:_REASONS_SHOWN])
        return f"every choice leads to a cycle or a node that is ruled out ({shown}{more})"

    def tree_answer(self) -> tuple[list[float], dict[str, str]] | None:
        """Return the roots' least tree costs and the operator chosen in each class, if every root has a term."""
        if any(root not in self._choices for root in self.problem.roots):
            return None
        choices = self.named(self.problem.used(self._choices))
        return [self._costs[root] for root in self.problem.roots], {own: self._rows[n].op for own, n in choices.items()}

    def named(self, choices: Choices) -> dict[str, str]:
        """Return the choices by name. A class that was split is listed under each name that leads to it."""
        used = [child for node in choices.values() for child in self._written[self._names[node]].children]
        aliases: dict[int, list[str]] = {}
        for own in dict.fromkeys([*used, *self._roots]):
            aliases.setdefault(self._numbers[own], []).append(own)
        return {own: self._names[node] for number, node in choices.items() for own in aliases[number]}
