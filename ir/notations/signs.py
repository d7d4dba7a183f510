"""Which values are plainly not negative. Unsigned arithmetic means what ours does only on those."""

from __future__ import annotations

from collections.abc import Iterable

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.notations.c import CUDA_INDICES
from quotient.ir.sums import clauses, compares_integers, difference

_IF_ALL = (ops.ADD, ops.MUL, ops.MIN, ops.BITOR, ops.BITXOR, ops.FLOORDIV, ops.TRUNCDIV, ops.CEILDIV)
_IF_ANY = (ops.MAX, ops.BITAND)
_IF_FIRST = (ops.TRUNCMOD, ops.SHL, ops.SHR)


def depends_on_sign(op: ops.Op) -> bool:
    """Tell whether an operator gives other bits when a negative operand is taken as unsigned."""
    return op.divides or op in (ops.LT, ops.LE, ops.GT, ops.GE, ops.MIN, ops.MAX, ops.ABS, ops.SHR)


class Signs:
    """Goes by the form of an expression alone, and by those facts that bound one term from below, as `i >= 0` does."""

    def __init__(self, facts: Iterable[Expr] = ()) -> None:
        self._known: dict[Expr, bool] = {}
        for comparison in filter(compares_integers, (part for fact in facts for part in clauses(fact))):
            op, (parts, offset) = difference(comparison)
            if op is not ops.NE and len(parts) == 1 and parts[0][1] > 0 and offset <= 0:
                self._known[parts[0][0]] = True

    def is_nonnegative(self, root: Expr) -> bool:
        known = self._known
        for node in postorder(root, skip=known):
            known[node] = _is_nonnegative(node, [known[arg] for arg in node.args])
        return known[root]


def _is_nonnegative(node: Expr, operands: list[bool]) -> bool:
    op = node.op
    if node.sort == ops.BOOL or op is ops.ABS or op is ops.EUCMOD:
        return True
    if op is ops.CONST or op is ops.VAR:
        return bool(node.value >= 0 if op is ops.CONST else node.value in CUDA_INDICES)
    if op in _IF_ALL or op is ops.SELECT:
        return all(operands)
    return any(operands) if op in _IF_ANY else operands[0] if op in _IF_FIRST else op is ops.FLOORMOD and operands[1]
