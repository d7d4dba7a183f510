"""One query's part of the e-graph, as Python sees it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, make, postorder
from quotient.ir.ops import SAME


class Graph:
    """Every term that was added, numbered with children first, and the class that egglog last put it in.

    A class is named by its lowest term. `classes` lags behind `merge` until the next step of the backend.
    """

    def __init__(self) -> None:
        self.terms: list[Expr] = []
        self.numbers: dict[Expr, int] = {}
        self.children: list[tuple[int, ...]] = []
        self.classes: list[int] = []
        self.literals: list[int] = []
        self.loaded = 0  # terms that the backend has
        self.unions: list[tuple[int, int]] = []  # that it does not have yet
        # The first term of each sort for an operator and its value over classes. Stale after a step until `index`.
        self.nodes: dict[tuple[Any, ...], list[int]] = {}
        self._congruent = 0

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def size(self) -> int:
        """The number of e-nodes. A term counts as one until `index` finds it congruent to an earlier term."""
        return len(self.terms) - self._congruent

    def add(self, root: Expr) -> int:
        numbers = self.numbers
        if root not in numbers:
            for node in postorder(root, skip=numbers):
                number = numbers[node] = len(self.terms)
                self.terms.append(node)
                self.children.append(tuple([numbers[arg] for arg in node.args]))
                self.classes.append(number)
                if node.op is ops.CONST:
                    self.literals.append(number)
        return numbers[root]

    def merge(self, number: int, expr: Expr) -> bool:
        """Add a term to a class. False if it is known to be there already."""
        other = self.add(expr)
        if self.classes[number] == self.classes[other]:
            return False
        self.unions.append((number, other))
        return True

    def class_of(self, expr: Expr) -> int | None:
        number = self.numbers.get(expr)
        return None if number is None else self.classes[number]

    def index(self) -> None:
        classes, terms = self.classes, self.terms
        self.nodes = {}
        nodes = self.nodes
        for number, children in enumerate(self.children):
            term = terms[number]
            alike = nodes.setdefault((term.op, term.value, *[classes[child] for child in children]), [])
            if not alike or all(terms[other].sort != term.sort for other in alike):
                alike.append(number)
        self._congruent = len(terms) - sum(map(len, nodes.values()))

    def find(self, pattern: Expr, holes: Mapping[Expr, int]) -> int | None:
        """The class that has a pattern over these classes, exactly as it is written."""
        if pattern.op is ops.VAR:
            return holes.get(pattern)
        alike = self.nodes.get((pattern.op, pattern.value, *[self.find(arg, holes) for arg in pattern.args]), ())
        for number in alike:
            if pattern.sort in (self.terms[number].sort, SAME):
                return self.classes[number]
        return None

    def matched(self, pattern: Expr, holes: Mapping[Expr, int], terms: Mapping[Expr, Expr]) -> dict[int, Expr]:
        """By class, a pattern over `terms`, with its sorts and the order of its operands as the graph has them."""
        op = pattern.op
        if op is ops.VAR:
            return {holes[pattern]: terms[pattern]}
        found: dict[int, Expr] = {}
        for parts in product(*[self.matched(arg, holes, terms).items() for arg in pattern.args]):
            for ordered in (parts, parts[::-1]) if op.commutative else (parts,):
                for number in self.nodes.get((op, pattern.value, *[own for own, _ in ordered]), ()):
                    sort, own = self.terms[number].sort, self.classes[number]
                    if own not in found and pattern.sort in (sort, SAME):
                        found[own] = make(op, tuple([arg for _, arg in ordered]), pattern.value, sort)
        return found

    def unload(self) -> None:
        """Prepare to give all terms and classes to another backend."""
        self.loaded = 0
        self.unions += [(number, own) for number, own in enumerate(self.classes) if own != number]

    @property
    def has_news(self) -> bool:
        return bool(self.unions) or self.loaded < len(self.terms)
