"""Operators that users declare."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

from quotient.ir.expr import PARTIAL, Expr, replace
from quotient.ir.ops import Op, Sort


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class DeclaredOp(Op):
    """Made by `declare` alone, so that equal declarations are one object."""

    variables: tuple[Expr, ...] = ()  # the parameters, as `definition` names them
    definition: Expr | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        traits = (self.cost, self.commutative, self.impure, self.variables, self.definition)
        return declare, (self.name, self.params, self.result, *traits)


_declared: dict[tuple[Any, ...], DeclaredOp] = {}
_declaring = threading.Lock()


def declare(
    name: str,
    params: tuple[Sort, ...],
    result: Sort,
    cost: int = 1,
    commutative: bool = False,
    impure: bool = False,
    variables: tuple[Expr, ...] = (),
    definition: Expr | None = None,
) -> DeclaredOp:
    op = DeclaredOp(
        name,
        params,
        result,
        cost,
        commutative=commutative,
        impure=impure,
        partial=definition is not None and bool(definition.flags & PARTIAL),
        variables=variables,
        definition=definition,
    )
    with _declaring:
        return _declared.setdefault(op.__reduce__()[1], op)


def unfold(node: Expr) -> Expr | None:
    """The definition of the node's operator at its arguments, if it has one."""
    op = node.op
    if isinstance(op, DeclaredOp) and op.definition is not None:
        return replace(op.definition, dict(zip(op.variables, node.args, strict=True)))
    return None
