"""Finding mistakes in sound rules: a guard that never holds, and a property without facts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from quotient.ir.declared import Property
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr, postorder
from quotient.rules import witnesses
from quotient.rules.meaning import conjunction, negation
from quotient.rules.model import Rule, RuleSet
from quotient.rules.solver import Point, satisfy
from quotient.rules.verifier import guard_of

_POINTS = 1_000


def guard_never_holds(rule: Rule) -> bool:
    try:
        return _is_impossible(guard_of(rule))
    except LimitError:
        return False


def guard_implies(rule: Rule, claim: Expr) -> bool:
    """Tell whether Z3 shows that a claim holds wherever a rule's guard does."""
    return _is_impossible(conjunction([guard_of(rule), negation(guard_of(replace(rule, guard=claim)))]))


def point_where(rule: Rule) -> Point | None:
    """Return a point where a rule's guard holds, if one is found. A variable that it leaves out may have any value."""
    guard = guard_of(rule)
    point = witnesses.search(guard, _POINTS)
    return satisfy(guard, thorough=False).point if point is None else point


def _is_impossible(claim: Expr) -> bool:
    return witnesses.search(claim, _POINTS) is None and satisfy(claim, thorough=False).impossible


def properties_without_facts(rules: RuleSet) -> Iterator[tuple[Property, str]]:
    """Yield each property that is read but that no fact states, with the first rule, fact or cost that reads it."""
    readers = [(f"`{rule.name}`", [rule.rhs, rule.guard, rule.unless]) for rule in rules]
    readers += [(f"the fact at {fact.span}", [*fact.lhs.args, fact.rhs, fact.guard]) for fact in rules.facts]
    readers += [(f"the cost of `{op.name}`", [op.formula]) for op in rules.operators]
    passed_over = {fact.lhs.op for fact in rules.facts}
    for reader, parts in readers:
        for node in postorder(*[part for part in parts if part is not None]):
            if isinstance(node.op, Property) and node.op not in passed_over:
                passed_over.add(node.op)
                yield node.op, reader
