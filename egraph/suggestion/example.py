"""The example from which a rule is made, and what the engine can do with a rule there."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from quotient.core import CompiledRule, Core
from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import TRUE, Expr, postorder
from quotient.ir.scope import bound_by, free_variables
from quotient.ir.source import Source, Span
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter, conjunction
from quotient.rules.model import Rule
from quotient.rules.patterns import clauses_of, instance
from quotient.rules.solver import satisfy
from quotient.suggestion.drafts import Draft, can_be_a_rule
from quotient.suggestion.points import Points, Row, Sampler
from quotient.suggestion.specification import SORTS
from quotient.suggestion.subterms import differing_arguments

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
        """Return the example as a rule under its own facts, with a variable for each call of an unknown function."""
        assert self.query.goal is not None
        before, after = _within_unknowns(self.query.expr, self.query.goal, self.query.assumptions)
        written = Draft(before, after, before, after, {}, [], hints=self.query.assumptions)
        named, free = dict[Expr, Expr](), set(free_variables(before, *written.hints))
        for node in postorder(before, *written.hints):
            if node.sort in SORTS and _is_unknown(node) and free.issuperset(free_variables(node)):
                named[node] = written.fresh(node.sort, taken=named.values())
        lhs, rhs, *facts = (exprs.replace(term, named) for term in (before, after, *written.hints))
        meanings, variables = {variable: node for node, variable in named.items()}, free_variables(lhs)
        draft = replace(written, lhs=lhs, rhs=rhs, bindings={v: meanings.get(v, v) for v in variables}, hints=facts)

        interpret = Interpreter()
        is_defined = interpret(lhs).defined
        context = conjunction([*[part for fact in map(interpret, facts) for part in fact], is_defined])
        clauses = [clause for claim in (*facts, is_defined) for clause in clauses_of(claim)]
        guard = conjunction(clause for clause in clauses if draft.bindings.keys() >= {*free_variables(clause)})
        has_values = all(variable.sort in SORTS for variable in free_variables(context, lhs))
        is_computable = has_values and can_be_a_rule(lhs, rhs) and witnesses.is_computable(context, draft.is_right)
        return replace(draft, guard=guard, rows=_rows(variables, context, lhs) if is_computable else [])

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


def _within_unknowns(expr: Expr, goal: Expr, facts: Sequence[Expr]) -> tuple[Expr, Expr]:
    """Return the parts in which two terms differ, below whatever has no value to compute, such as a `lambda`."""
    while expr.sort not in SORTS or _is_unknown(expr):
        parts = differing_arguments(expr, goal)
        if parts is None or not can_be_a_rule(*parts) or {*bound_by(expr)} & {*free_variables(*facts)}:
            break
        expr, goal = parts
    return expr, goal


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
