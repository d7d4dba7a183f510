"""One query's part of the e-graph, as Python sees it."""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder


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

    def __len__(self) -> int:
        return len(self.terms)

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

    @property
    def has_news(self) -> bool:
        return bool(self.unions) or self.loaded < len(self.terms)
