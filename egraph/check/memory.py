"""What one check of some files leaves for the next, so that only what an edit may have changed is checked again.

A result is filed under all that it depends on, and nothing else: not a name, a comment or a place. Terms and declared
operators are interned, so an operator whose definition was edited is another operator, and its rules are other rules.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import Expr, postorder
from quotient.query.options import Options
from quotient.rules.model import Rule, RuleSet, RuleTest, Stage

Memory: TypeAlias = dict[Hashable, Any]


def rule_key(rule: Rule, language: RuleSet) -> Hashable:
    """Return what a rule's verdict depends on."""
    return _parts(rule), rule.both_ways, _functions(_declared(_parts(rule)), language)


class TestKeys:
    """Tells what a test's result depends on: the test, and the rules that may come to match in it.

    A rule cannot match until each declared operator of its left side has come up, in the test or by another rule.
    """

    def __init__(self, options: Options) -> None:
        self._language = rules = options.rules
        self._rules = [
            (_identity(rule), [_declared([way.lhs], deep=False) for way in rule.rewrites], _declared(_parts(rule)))
            for rule in rules
        ]
        self._in_facts = _declared(part for fact in rules.facts for part in _parts(fact))
        self._common = tuple(map(_identity, rules.facts)), options.user_rules, rules.computes_costs, rules.replaces
        self._uphill = {rule.span.source.name for rule in rules if rule.stage is Stage.UPHILL}

    def __call__(self, test: RuleTest, cited: Rule | None) -> Hashable:
        own = [test.expr, test.expected, *test.assumptions]
        reached = self._in_facts | _declared([*own, *(() if cited is None else _parts(cited))])
        while True:
            active = [(rule, made) for rule, sides, made in self._rules if any(side <= reached for side in sides)]
            if (more := reached.union(*[made for _, made in active])) == reached:
                break
            reached = more
        setting = self._common, test.span.source.name in self._uphill, _functions(reached, self._language)
        return test.span.text, cited and _identity(cited), reached, tuple(rule for rule, _ in active), setting


def _parts(rule: Rule) -> tuple[Expr | None, ...]:
    return rule.lhs, rule.rhs, rule.guard, rule.unless


def _identity(rule: Rule) -> Hashable:
    return rule.name, _parts(rule), rule.both_ways, rule.stage, rule.replacing


def _declared(roots: Iterable[Expr | None], deep: bool = True) -> frozenset[DeclaredOp]:
    """Return the declared operators in some terms and, if `deep`, those in their definitions and costs."""
    found: set[DeclaredOp] = set()
    waiting = list(roots)
    while waiting:
        for node in () if (root := waiting.pop()) is None else postorder(root):
            if isinstance(node.op, DeclaredOp) and node.op not in found:
                found.add(node.op)
                waiting += [node.op.definition, node.op.formula] if deep else []
    return frozenset(found)


def _functions(operators: Iterable[DeclaredOp], language: RuleSet) -> Hashable:
    return frozenset((op.name, language.functions.get(op.name)) for op in operators if op.external)
