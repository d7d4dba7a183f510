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
from quotient.ir.declared import Property
from quotient.ir.expr import Expr, is_literal, literal, make, postorder
from quotient.ir.ops import Op
from quotient.ir.rationals import ON_RATIONALS
from quotient.ir.source import Span
from quotient.rules.model import Rule

Symbol: TypeAlias = Op | Expr  # an operator or a literal
Swaps: TypeAlias = Mapping[Symbol, Symbol]  # each pair stands in it both ways round


def signature(symbol: Symbol) -> str:
    """Return a symbol's sorts as a declaration writes them. Swapping two of one signature keeps a rule well sorted."""
    if isinstance(symbol, Expr):
        return symbol.sort
    kind = "property " if isinstance(symbol, Property) else ""
    result = "" if isinstance(symbol, Property) and symbol.is_relation else f" -> {symbol.result}"
    return f"{kind}({', '.join(symbol.params or ())}){result}".replace(ops.SAME, "any")


def dual(original: Rule, swaps: Swaps, name: str, span: Span, comment: str) -> Rule:
    """Return the dual of a rule. A guard keeps its `and` and `or`, which join conditions and are no part of the law."""
    twins = {_on_rationals(old): _on_rationals(new) for old, new in swaps.items()}
    swaps = {**swaps, **{old: new for old, new in twins.items() if signature(old) == signature(new)}}
    in_guards = {old: new for old, new in swaps.items() if old is not ops.AND and old is not ops.OR}
    guard, unless = (None if part is None else _swapped(part, in_guards) for part in (original.guard, original.unless))
    mirrored = replace(original, lhs=_swapped(original.lhs, swaps), rhs=_swapped(original.rhs, swaps), guard=guard)
    return replace(mirrored, unless=unless, name=name, span=span, comment=comment, dual_of=original.name)


def _on_rationals(symbol: Symbol) -> Symbol:
    if isinstance(symbol, Expr):
        return literal(symbol.value, ops.RATIONAL) if symbol.sort == ops.INT else symbol
    return ON_RATIONALS.get(symbol, symbol)


def changes(rule: Rule, swaps: Swaps) -> bool:
    """Whether the swaps make any difference to a rule."""
    other = dual(rule, swaps, rule.name, rule.span, "")
    return (other.lhs, other.rhs, other.guard, other.unless) != (rule.lhs, rule.rhs, rule.guard, rule.unless)


def _swapped(pattern: Expr, swaps: Swaps) -> Expr:
    done: dict[Expr, Expr] = {}
    for node in postorder(pattern):
        new = swaps.get(node if is_literal(node) else node.op, node.op)
        args = tuple(done[arg] for arg in node.args)
        done[node] = new if isinstance(new, Expr) else make(new, args, node.value, node.sort)
    return done[pattern]
