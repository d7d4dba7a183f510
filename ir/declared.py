"""Operators that users declare."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from itertools import count
from typing import Any

from quotient.ir.expr import HAS_BINDER, IMPURE, PARTIAL, Expr, postorder, replace, var
from quotient.ir.ops import VAR, Op, Sort
from quotient.ir.scope import rename_binders


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class DeclaredOp(Op):
    """An operator of the user's own. Only `declare` makes them, so that equal declarations are one object."""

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
        impure=impure or (definition is not None and bool(definition.flags & IMPURE)),
        partial=definition is not None and bool(definition.flags & PARTIAL),
        variables=variables,
        definition=definition,
    )
    with _declaring:
        return _declared.setdefault(op.__reduce__()[1], op)


def unfold(node: Expr) -> Expr | None:
    """Return the definition of the node's operator at its arguments, if it has one. It captures no variable.

    An argument is copied to each use, so the result is equal only for arguments that are pure and defined.
    """
    op = node.op
    if not isinstance(op, DeclaredOp) or op.definition is None:
        return None
    definition, parameters = op.definition, op.variables
    if definition.flags & HAS_BINDER:
        clashing = {part.value for part in postorder(*parameters, *node.args) if part.op is VAR}
        taken = clashing | {part.value for part in postorder(definition) if part.op is VAR}

        def apart(binder: Expr) -> Expr:
            if binder.value not in clashing:
                return binder
            taken.add(name := next(name for n in count(1) if (name := f"{binder.value}_{n}") not in taken))
            return var(name, binder.sort)

        definition = rename_binders(definition, apart)
    return replace(definition, dict(zip(parameters, node.args, strict=True)))
