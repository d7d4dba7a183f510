"""The example from which a rule is made, and what the engine can do with a rule there."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import replace

from quotient.core import CompiledRule, Core
from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import TRUE, Expr, postorder
from quotient.ir.scope import free_variables
from quotient.ir.source import Source, Span
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter, conjunction
from quotient.rules.model import Rule
from quotient.rules.patterns import clauses_of, instance
from quotient.rules.solver import satisfy
from quotient.suggestion.drafts import Draft
from quotient.suggestion.points import Points, Row, Sampler

_NOWHERE = Span(Source("<suggestion>", ""), 0, 0)
_SLACK = 2  # by which the negation of a claim may cost more than the claim
_POINTS, _GENERATIONS = 90, 3


def as_rule(draft: Draft) -> Rule:
    return Rule("suggested", draft.lhs, draft.rhs, None if draft.guard is TRUE else draft.guard, _NOWHERE)


class Example:
    """A query with a goal. The engine is asked as it is by `test ... by RULE`: with no other rule loaded."""

    def __init__(self, query: Query, options: Options) -> None:
        self.query = query
        self.normalises = options.builtin
        self._core = Core(query, replace(options, rules=replace(options.rules, rules=(), tests=()), timeout=None))

    def draft(self) -> Draft:
        """Return the example as a rule, with a variable for each call of an unknown function, and no guard yet."""
        expr, goal, facts = self.query.expr, self.query.goal, self.query.assumptions
        assert goal is not None
        first = Draft(expr, goal, expr, goal, {}, [], hints=facts)
        named: dict[Expr, Expr] = {}
        for node in postorder(expr, *facts):
            if (
                node.sort in (ops.INT, ops.BOOL)
                and _is_unknown(node)
                and {*free_variables(node)} <= {*free_variables(expr, *facts)}
            ):
                named[node] = first.fresh(node.sort, taken=named.values())
        lhs, rhs, *hints = (exprs.replace(term, named) for term in (expr, goal, *facts))
        meanings = {variable: node for node, variable in named.items()}
        interpret, variables = Interpreter(), free_variables(lhs)
        needs = [part for fact in map(interpret, hints) for part in (fact.defined, fact.value)]
        context = conjunction([*needs, interpret(lhs).defined])  # where the two must be equal
        draft = Draft(lhs, rhs, expr, goal, {v: meanings.get(v, v) for v in variables}, [], hints=hints)
        own = [
            c
            for claim in (*hints, interpret(lhs).defined)
            for c in clauses_of(claim)
            if {*free_variables(c)} <= {*variables}
        ]
        can_be_sampled = witnesses.is_computable(context, draft.is_right) and all(
            v.sort in (ops.INT, ops.BOOL) for v in free_variables(context, lhs)
        )
        return replace(draft, guard=conjunction(own), rows=_rows(variables, context, lhs) if can_be_sampled else [])

    def unproved(self, draft: Draft) -> Iterator[Expr]:
        """Yield the clauses of a draft's guard that the engine does not prove of the example."""
        return self._core.unproved(CompiledRule(as_rule(draft).rewrites[0]), draft.bindings)

    def is_met_by(self, draft: Draft) -> bool:
        """Tell whether the engine matches a draft in the example, and proves its guard there."""
        if draft.is_as_written:
            return next(self.unproved(draft), None) is None
        core, rule = self._core, CompiledRule(as_rule(draft).rewrites[0])
        return any(
            core.ring_form(instance(draft.rhs, found)).cost <= core.ring_form(draft.after).cost + _SLACK
            and next(core.unproved(rule, found), None) is None
            for found in core.matches(rule, draft.before)
        )

    def normal_form(self, pattern: Expr) -> Expr:
        """Return a pattern with its sums and products collected."""
        return self._core.ring_form(pattern)


def _is_unknown(node: Expr) -> bool:
    is_undefined = isinstance(node.op, DeclaredOp) and node.op.definition is None
    return is_undefined or (node.op in (ops.CALL, ops.PROJECT) and node.args[0].op is ops.VAR)


def _rows(variables: list[Expr], context: Expr, term: Expr) -> list[Row]:
    """Return the values of some variables at points where a claim is true."""
    every = list(dict.fromkeys([*variables, *free_variables(context)]))
    first = witnesses.search(context, 1_000) or satisfy(context).point or {}
    rows, sampler = [tuple(map(int, witnesses.completed(first, every).values()))], Sampler(every, [term, context])
    for _ in range(_GENERATIONS):
        points = Points(every, list(dict.fromkeys([*sampler.sample(rows, 4 * _POINTS, term, context).rows, *rows])))
        if not (rows := points.among(points.where(context))):
            return []
    random.Random(0).shuffle(rows)
    return Points(every, rows).mapped(variables)[:_POINTS]
