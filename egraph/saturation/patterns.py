"""A library's left sides as the backend's patterns, and expressions as its nodes."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import SAME, Sort
from quotient.matching.library import Law
from quotient.rules.model import is_literal_variable
from quotient.saturation.graph import Graph
from quotient.saturation.terms import Hole, Shape

_NO_HEAD = -1
_FREE_SORTS = 2  # calls and fields of open sort in one pattern that may differ; any further ones agree with the last
_SORT_IS_OWN = (ops.CALL, ops.PROJECT)  # any other node's sort follows from its children


def leaf_key(node: Expr, sort: Sort) -> tuple[Any, ...]:
    """Equal for two nodes with equal children just if they are the same node."""
    return node.op, len(node.args), node.value, sort if node.op in _SORT_IS_OWN or not node.args else None


class Patterns:
    """`shapes[i]` is the left side of `laws[i]`."""

    def __init__(self, laws: Iterable[Law], sorts: Iterable[Sort]) -> None:
        self._heads: dict[tuple[Any, ...], int] = {}
        self._other_heads: dict[tuple[Any, ...], int] = {}
        self.laws: list[Law] = []
        self.shapes: list[Shape] = []
        every_sort = [*ops.SORTS, *sorts]
        for law in laws:
            lhs = law.rewrite.lhs
            unsorted = [node for node in postorder(lhs) if node.op in _SORT_IS_OWN and node.sort == SAME]
            for choice in product(every_sort, repeat=min(len(unsorted), _FREE_SORTS)):
                shape = self._shape(lhs, law, {n: choice[min(at, _FREE_SORTS - 1)] for at, n in enumerate(unsorted)})
                assert isinstance(shape, Shape)
                self.laws.append(law)
                self.shapes.append(shape)

    def _shape(self, node: Expr, law: Law, sorts: dict[Expr, Sort]) -> Shape | Hole:
        if node.op is ops.VAR:
            return Hole(law.variables.index(node), is_literal_variable(node))
        head = self._heads.setdefault(leaf_key(node, sorts.get(node, node.sort)), len(self._heads))
        return Shape(head, tuple(self._shape(arg, law, sorts) for arg in node.args), node.op.commutative)

    def head(self, node: Expr) -> int:
        key = leaf_key(node, node.sort)
        head = self._heads.get(key)
        if head is not None:
            return head
        return self._other_heads.setdefault(key, len(self._heads) + len(self._other_heads)) if node.args else _NO_HEAD

    def most_matches(self, graph: Graph) -> int:
        """A bound on the matches in an indexed graph, in time linear in its size. Repeated holes count as distinct."""
        classes = graph.classes
        rows: dict[int, list[tuple[int, tuple[int, ...]]]] = {}
        for key, numbers in graph.nodes.items():
            for number in numbers:
                rows.setdefault(self.head(graph.terms[number]), []).append((classes[number], key[2:]))
        holes = (dict.fromkeys(classes, 1), {classes[number]: 1 for number in graph.literals})
        counted: dict[Shape, dict[int, int]] = {}

        def ways(shape: Shape | Hole) -> dict[int, int]:
            if isinstance(shape, Hole):
                return holes[shape.literal]
            if shape.head not in rows:
                return {}
            if shape not in counted:
                parts = list(map(ways, shape.children))
                total = counted[shape] = {}
                for own, kids in rows[shape.head] if all(parts) else ():
                    for ordered in (kids, kids[::-1]) if shape.commutative else (kids,):
                        if count := prod([part.get(kid, 0) for part, kid in zip(parts, ordered, strict=True)]):
                            total[own] = total.get(own, 0) + count
            return counted[shape]

        return sum(sum(ways(shape).values()) for shape in self.shapes)

    def forget_other_heads(self) -> None:
        self._other_heads.clear()
