"""Which rules a search runs in egglog, and how each is pruned."""

from __future__ import annotations

from collections.abc import Container
from itertools import islice
from typing import TypeAlias

from quotient.core import CompiledRule, Core
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import Op
from quotient.rules.model import Need, Stage
from quotient.saturation.compiler import EgglogRule, Pruning
from quotient.saturation.database import Database
from quotient.saturation.ematching import written_matches

ActiveRules: TypeAlias = tuple[tuple[CompiledRule, Pruning], ...]

_WRITTEN_NODES = 200  # of the input, in which the shipped rules are looked for as they are written


def named_rules(core: Core, names: Container[str]) -> ActiveRules:
    """Return the rules of these names, to be run on every match."""
    return tuple((rule, Pruning.NONE) for rule in core.rules if rule.name in names and not rule.solved)


def facts_of(core: Core) -> ActiveRules:
    return tuple((rule, Pruning.NONE) for rule in core.rules if rule.rewrite.rule.is_fact)


def egglog_rules(database: Database, active: ActiveRules) -> list[EgglogRule]:
    """Return the egglog rules of some sources, and of constant folding, that may match in an e-graph as it is now."""
    if database.program.has_premises and not database.has_symbols:
        active = tuple(pair for pair in active if pair[0].rewrite.need is not Need.SYMBOLS)
    rules, largest = (
        database.program.active(active, frozenset(database.sizes), database.flags),
        database.largest_literal,
    )
    return [rule for rule in rules if rule.above < largest]


def usual_rules(core: Core, narrowed_to: Expr | None) -> ActiveRules:
    """Return the rules that the core's limits call for.

    A search with just the shipped rules is `narrowed_to` its input. Lowering tries those rules on every term that it
    makes, so egglog needs only the ones that match the input as it is written, which lowering never sees.
    """
    written: dict[Op, list[Expr]] = {}
    for node in () if narrowed_to is None else islice(postorder(narrowed_to), _WRITTEN_NODES):
        written.setdefault(node.op, []).append(node)

    def runs(rule: CompiledRule) -> bool:
        if rule.rewrite.rule.is_fact:
            return False
        if rule.stage is Stage.UPHILL:
            return core.limits.goes_uphill
        if narrowed_to is None or not rule.is_shipped:
            return True
        nodes = () if rule.stage is Stage.EAGER else written.get(rule.rewrite.lhs.op, ())
        return any(True for node in nodes for _ in written_matches(rule.rewrite.lhs, node))

    def pruning(rule: CompiledRule) -> Pruning:
        if not (rule.is_shipped and core.normalises):
            return Pruning.NONE
        return Pruning.DEARER if core.limits.prunes(rule) else Pruning.LEAVES

    return tuple((rule, pruning(rule)) for rule in core.rules if not rule.solved and runs(rule))
