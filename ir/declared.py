"""Operators and properties that users declare."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, TypeVar, cast

from quotient.ir.expr import HAS_BINDER, IMPURE, PARTIAL, Expr, postorder, replace, var
from quotient.ir.ops import BOOL, FRACTION, RATIONAL, STRING, TEXT, VAR, Op, Sort
from quotient.ir.scope import rename_binders

D = TypeVar("D", bound="DeclaredOp")

_PROPERTY_COST = 100  # so that a property's value is extracted, and not the question


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class DeclaredOp(Op):
    """An operator of the user's own. Only `declare` makes them, so that equal declarations are one object."""

    variables: tuple[Expr, ...] = ()  # the parameters, as `definition` and `formula` name them
    definition: Expr | None = None
    formula: Expr | None = None  # of its cost, if that is computed
    external: bool = False  # whether a Python function computes it

    def __reduce__(self) -> tuple[Any, ...]:
        traits = (self.cost, self.commutative, self.impure, self.variables, self.definition)
        return declare, (self.name, self.params, self.result, *traits, self.formula, self.external)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Property(DeclaredOp):
    """What facts say of e-classes: a value, or for a relation only that it holds. It is written like an operator."""

    is_relation: bool = False
    merge: Literal["min", "max"] | None = None  # which of several values counts; without it, two are an error

    def __reduce__(self) -> tuple[Any, ...]:
        return declare_property, (self.name, self.params, None if self.is_relation else self.result, self.merge)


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
    formula: Expr | None = None,
    external: bool = False,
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
        formula=formula,
        external=external,
    )
    return _unique(op)


def declare_property(
    name: str, params: tuple[Sort, ...], result: Sort | None, merge: Literal["min", "max"] | None
) -> Property:
    """Return the one property of this declaration. Without a `result`, it is a relation."""
    return _unique(Property(name, params, result or BOOL, _PROPERTY_COST, is_relation=result is None, merge=merge))


def _unique(op: D) -> D:
    with _declaring:
        return cast(D, _declared.setdefault(op.__reduce__(), op))


def formula_of(op: Op) -> Expr | None:
    """Return the expression that computes an operator's cost, unless that is a fixed number."""
    return op.formula if isinstance(op, DeclaredOp) else None


def is_external(op: Op) -> bool:
    return isinstance(op, DeclaredOp) and op.external


def is_merged(op: Op) -> bool:
    """Tell whether an operator is a property with `merge`, whose value depends on what is known to be equal."""
    return isinstance(op, Property) and op.merge is not None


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


def needs_egraph(op: Op) -> bool:
    """Tell whether an operator's terms may be simplified or priced in a way that lowering does not know."""
    has_other_literals = not {RATIONAL, STRING}.isdisjoint((*(op.params or ()), op.result))
    has_other_literals = has_other_literals or op is FRACTION or op is TEXT
    return has_other_literals or is_external(op) or formula_of(op) is not None or isinstance(op, Property)
