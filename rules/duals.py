"""Deriving a rule's dual, which is the same law with some operators swapped.

Many laws come in pairs, as those of `min` and `max` or of `and` and `or` do. A file states one and names the other:

    rule min-decided: min(x, y) => x if x <= y
    dual max-decided: swap min with max, <= with >=

The second line stands for `rule max-decided: max(x, y) => x if x >= y`. Nothing is taken on trust from the original:
a dual is an ordinary rule from here on, and is verified by itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import Expr, make, postorder
from quotient.ir.ops import Op
from quotient.ir.source import Span
from quotient.rules.model import Rule

Symbol: TypeAlias = Op | Expr  # an operator or a literal
Swaps: TypeAlias = Mapping[Symbol, Symbol]  # each pair stands in it both ways round


def signature(symbol: Symbol) -> str:
    """Return a symbol's sorts as a declaration writes them. Swapping two of one signature keeps a rule well sorted."""
    if isinstance(symbol, Expr):
        return symbol.sort
    return f"({', '.join(symbol.params or ())}) -> {symbol.result}".replace(ops.SAME, "any")


def dual(original: Rule, swaps: Swaps, name: str, span: Span, comment: str) -> Rule:
    """Return the dual of a rule. A guard keeps its `and` and `or`, which join conditions and are no part of the law."""
    lhs, rhs, guard = _swapped(original.lhs, swaps), _swapped(original.rhs, swaps), original.guard
    if guard is not None:
        guard = _swapped(guard, {old: new for old, new in swaps.items() if old is not ops.AND and old is not ops.OR})
    return replace(
        original, name=name, lhs=lhs, rhs=rhs, guard=guard, span=span, comment=comment, dual_of=original.name
    )


def changes(rule: Rule, swaps: Swaps) -> bool:
    """Whether the swaps make any difference to a rule."""
    other = dual(rule, swaps, rule.name, rule.span, "")
    return other.lhs is not rule.lhs or other.rhs is not rule.rhs or other.guard is not rule.guard


def _swapped(pattern: Expr, swaps: Swaps) -> Expr:
    done: dict[Expr, Expr] = {}
    for node in postorder(pattern):
        new = swaps.get(node if node.op is ops.CONST else node.op, node.op)
        args = tuple(done[arg] for arg in node.args)
        done[node] = new if isinstance(new, Expr) else make(new, args, node.value, node.sort)
    return done[pattern]
