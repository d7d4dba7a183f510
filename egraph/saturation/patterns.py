"""A library's left sides as the backend's patterns, and expressions as its nodes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import SAME, Sort
from quotient.matching.library import Law
from quotient.rules.model import is_literal_variable
from quotient.saturation.terms import Hole, Shape

_NO_HEAD = -1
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
            any_sort = any(node.op in _SORT_IS_OWN and node.sort == SAME for node in postorder(lhs))
            for sort in every_sort if any_sort else [SAME]:
                shape = self._shape(lhs, law, sort)
                assert isinstance(shape, Shape)
                self.laws.append(law)
                self.shapes.append(shape)

    def _shape(self, node: Expr, law: Law, sort: Sort) -> Shape | Hole:
        if node.op is ops.VAR:
            return Hole(law.variables.index(node), is_literal_variable(node))
        head = self._heads.setdefault(leaf_key(node, sort if node.sort == SAME else node.sort), len(self._heads))
        return Shape(head, tuple(self._shape(arg, law, sort) for arg in node.args), node.op.commutative)

    def head(self, node: Expr) -> int:
        key = leaf_key(node, node.sort)
        head = self._heads.get(key)
        if head is not None:
            return head
        return self._other_heads.setdefault(key, len(self._heads) + len(self._other_heads)) if node.args else _NO_HEAD

    def forget_other_heads(self) -> None:
        self._other_heads.clear()
