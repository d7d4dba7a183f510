"""MLIR's affine expressions, maps and sets."""

from __future__ import annotations

import re

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.notations.model import Notation, infix, python_operators, refusals
from quotient.ir.ops import Precedence
from quotient.ir.sums import compares_integers

_BARE_NAME = r"[^\W\d][\w$.]*"
_PRODUCTS = {"*": ops.MUL, "floordiv": ops.FLOORDIV, "ceildiv": ops.CEILDIV, "mod": ops.FLOORMOD}
_AFFINE = (ops.ADD, ops.SUB, ops.NEG, ops.AND, ops.TUPLE, *_PRODUCTS.values())

MLIR = Notation(
    title="MLIR",
    words=[
        *(infix(name, op, Precedence.PRODUCT, operands=Precedence.NEGATION) for name, op in _PRODUCTS.items()),
        *python_operators(ops.ADD, ops.SUB, ops.NEG, ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ),
        # MLIR has no conditions outside a set, so assumptions and claims borrow these.
        *python_operators(ops.NE, ops.AND, ops.OR, ops.NOT),
        infix("&&", ops.AND),
        infix("||", ops.OR),
    ],
    name=rf"symbol\(%[\w$.]+\)|%[\w$.]+(?:\#\d+)?|{_BARE_NAME}",
    symbols=r"//[^\n]*|\#[\w$.]+|->|&&|\|\||[<>=!]=",
    comments=("//",),
    truths={"true": True, "false": False, "True": True, "False": False},
    refused={
        "/": ("MLIR has no `/`", "write `floordiv` or `ceildiv`"),
        "%": ("MLIR has no `%`", "write `mod`"),
        **refusals("min( max(", ("`{}` is not affine", "make each operand a result of one `affine_map`")),
    },
    has_loads=False,
    has_unknown_functions=False,
)


def has_affine_operator(node: Expr) -> bool:
    """Tell whether a node's own operator can stand in a map or a set."""
    return not node.args or node.op in _AFFINE or (compares_integers(node) and node.op is not ops.NE)


class Header:
    """The text of a map or a set up to its body, such as `#map = affine_map<(d0, d1)[s0] ->`."""

    def __init__(self, text: str) -> None:
        dimensions, _, symbols = text.partition("<")[2].partition(")")
        self.is_set = text.endswith(":")
        self._dimensions = set(re.findall(_BARE_NAME, dimensions))
        self._names = self._dimensions.union(re.findall(_BARE_NAME, symbols))
        self._has_dimension: dict[Expr, bool] = {}

    def fault(self, node: Expr) -> str | None:
        """Return why a node, whatever is wrong within its operands, cannot stand under this header."""
        if node.op is ops.VAR and node.value not in self._names:
            return "it is neither a dimension nor a symbol of the header"
        if node.op is ops.VAR and node.sort != ops.INT:
            return "a constraint must be a comparison"
        if node.op is ops.MUL and all(map(self._varies, node.args)):
            return "both factors depend on dimensions"
        if node.op.divides and self._varies(node.args[1]):
            return "the divisor depends on a dimension"
        return None if has_affine_operator(node) else "a map or a set has no such operator"

    def _varies(self, root: Expr) -> bool:
        known = self._has_dimension
        for node in postorder(root, skip=known):
            known[node] = (node.op is ops.VAR and node.value in self._dimensions) or any(map(known.get, node.args))
        return known[root]
