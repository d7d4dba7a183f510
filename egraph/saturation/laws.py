"""Which laws a search runs in egglog, and how each is pruned."""

from __future__ import annotations

from collections.abc import Container
from itertools import islice
from typing import TypeAlias

from quotient.core import Core, Law
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import Op
from quotient.rules.model import Stage
from quotient.saturation.compiler import Pruning
from quotient.saturation.greedy import written_matches

Laws: TypeAlias = tuple[tuple[Law, Pruning], ...]

_WRITTEN_NODES = 200  # of the input, in which the shipped rules are looked for as they are written


def named_laws(core: Core, names: Container[str]) -> Laws:
    """Return the laws of these names, to be run on every match."""
    return tuple((law, Pruning.NONE) for law in core.laws if law.name in names)


def usual_laws(core: Core, narrowed_to: Expr | None) -> Laws:
    """Return the laws that the core's limits call for.

    A search with just the shipped rules is `narrowed_to` its input. Lowering tries those rules on every term that it
    makes, so egglog needs only the ones that match the input as it is written, which lowering never sees.
    """
    written: dict[Op, list[Expr]] = {}
    for node in () if narrowed_to is None else islice(postorder(narrowed_to), _WRITTEN_NODES):
        written.setdefault(node.op, []).append(node)

    def runs(law: Law) -> bool:
        if law.stage is Stage.UPHILL:
            return core.limits.goes_uphill
        if narrowed_to is None or not law.is_shipped:
            return True
        nodes = () if law.stage is Stage.EAGER else written.get(law.rewrite.lhs.op, ())
        return any(True for node in nodes for _ in written_matches(law.rewrite.lhs, node, {}))

    def pruning(law: Law) -> Pruning:
        if not (law.is_shipped and core.normalises):
            return Pruning.NONE
        return Pruning.DEARER if core.limits.prunes(law) else Pruning.LEAVES

    return tuple((law, pruning(law)) for law in core.laws if runs(law))
