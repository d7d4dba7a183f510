"""Checking the arguments of `split_loops`, and reading their texts."""

from __future__ import annotations

from collections.abc import Mapping

from quotient.ir import ops
from quotient.ir.errors import SortError, UsageError
from quotient.ir.expr import HAS_BINDER, UNIQUE, Expr, var
from quotient.ir.parser import parse_input
from quotient.ir.scope import free_variables
from quotient.loops.model import LoopNest
from quotient.query.model import as_facts, as_term
from quotient.query.options import Options, one_or_several


def read_nest(loops: object, indices: object, assume: object, options: Options) -> LoopNest:
    if not isinstance(loops, Mapping):
        raise UsageError(f"the loops must be a dict from each variable to its extent, not {type(loops).__name__}")
    if indices is None:
        raise UsageError("the indices must be a list of expressions, not None")
    groups = [
        ("index", None, as_facts(indices)),
        ("variable of loop", ops.INT, loops),
        ("extent of loop", ops.INT, loops.values()),
        ("assumption", ops.BOOL, as_facts(assume)),
    ]
    items = {}
    for kind, sort, values in groups:
        for number, value in enumerate(values, 1):
            try:
                items[f"<{kind} {number}>"] = as_term(value), sort
            except SortError as error:
                raise SortError(f"<{kind} {number}>: {error}") from None
    exprs = parse_input(list(items.values()), options.rules, options.notation, names=list(items))[0]
    if any(expr.flags & HAS_BINDER for expr in exprs):
        raise UsageError("cannot split loops around a `let` or a `lambda`: write its value in its place")
    rest = iter(exprs)
    ours, names, extents, facts = (tuple(next(rest) for _ in values) for _, _, values in groups)
    for name, extent in zip(names, extents, strict=True):
        if name.op is not ops.VAR:
            raise SortError(f"a loop counts with a variable, not with {name!r}")
        if names.count(name) > 1:
            raise UsageError(f"two loops count with `{name}`")
        if extent.flags & UNIQUE or not set(names).isdisjoint(free_variables(extent)):
            raise UsageError(f"the extent of `{name}` must be fixed before the loops start, but it is {extent!r}")
    return LoopNest(dict(zip(names, extents, strict=True)), ours, {name: name for name in names}, facts)


def chosen_loops(keyword: str, given: object, nest: LoopNest) -> list[Expr]:
    """Return the loop variables that a keyword names."""
    items = one_or_several(given, (str, Expr), f"`{keyword}` takes a loop's variable or a list of them")
    names = [var(name) if isinstance(name, str) else name for name in items]
    for name in names:
        if name not in nest.loops:
            raise UsageError(f"`{keyword}` has `{name}`, which is not the variable of a loop")
    return names


def least_extents(shortest: object, nest: LoopNest) -> dict[Expr, int]:
    if shortest is None:
        return {}
    if not isinstance(shortest, Mapping) or not all(type(n) is int and n > 0 for n in shortest.values()):
        raise UsageError(f"`shortest` must be a dict from loop variables to positive integers, not {shortest!r}")
    return dict(zip(chosen_loops("shortest", list(shortest), nest), shortest.values(), strict=True))
