"""The conditions under which a loop body uses each of its indices.

Padding and concatenation load within masked blocks. An index such as `(i - 1) % w` has a dividend that is negative only
where the mask is off, and knowing that lets C's remainder be read as Python's.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from quotient.ir import ops
from quotient.ir.expr import HAS_BOX, Expr, apply, const

_COMPARISONS = {"lt": ops.LT, "le": ops.LE, "gt": ops.GT, "ge": ops.GE}


class Comparison(NamedTuple):
    """Each side is the name of an index, or a literal."""

    op: ops.Op
    left: str | int
    right: str | int


def conditions_of(body: Any) -> dict[str, tuple[Comparison, ...]]:
    """Return what holds at every use of each index. An index that a condition names comes before those under it."""
    found: dict[str, tuple[Comparison, ...]] = {}

    def visit(block: Any, holding: tuple[Comparison, ...]) -> None:
        for node in block.graph.nodes:
            if node.op == "call_module" and node.target == "get_index":
                found[node.args[0]] = tuple(part for part in found.get(node.args[0], holding) if part in holding)
            elif node.op == "call_module" and node.target in body.subblocks:
                visit(body.subblocks[node.target], (*holding, *_comparisons(node.args[0])))

    visit(body.root_block, ())
    return found | {name: () for name in body.indexing_exprs if name not in found}


def claims(comparisons: Sequence[Comparison], indices: Mapping[str, Expr]) -> list[Expr]:
    """Return the comparisons as expressions, given those of the indices."""
    found = []
    for op, *sides in comparisons:
        operands = [indices[side] if isinstance(side, str) else const(side) for side in sides]
        if all(operand.sort == ops.INT and not operand.flags & HAS_BOX for operand in operands):
            found.append(apply(op, *operands))
    return found


def _comparisons(mask: Any) -> Iterator[Comparison]:
    if not isinstance(mask, torch.fx.Node):
        return
    if mask.target in ("and_", "logical_and"):
        for operand in mask.args[1:]:
            yield from _comparisons(operand)
    elif mask.target in _COMPARISONS:
        left, right = map(_side, mask.args[1:])
        if left is not None and right is not None:
            yield Comparison(_COMPARISONS[mask.target], left, right)


def _side(node: Any) -> str | int | None:
    # A narrower integer may have wrapped.
    if (
        not isinstance(node, torch.fx.Node)
        or node.target not in ("index_expr", "constant")
        or node.args[2] != torch.int64
    ):
        return None
    return str(node.args[1].args[0]) if node.target == "index_expr" else int(node.args[1])
