"""Running the `test` lines of rule files on the engine.

A test passes if its expression is shown equal to the expected one and the result costs no more than that. With `by
RULE`, that rule alone must get there, so that the test fails when the rule breaks, whatever other rules can do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache

from quotient.check.report import TestResult
from quotient.core import Builtin, Use
from quotient.engine.entry import solve_query, whole
from quotient.engine.run import Run, record_of
from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr, make, postorder
from quotient.ir.paths import with_standard_binders
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.query.report import Stop
from quotient.rules.model import Rule, RuleSet, RuleTest, Stage

_SOME_ANY = make(ops.ANY, (), 0, ops.INT)


def run_tests(tests: Sequence[tuple[RuleTest, Rule | None]], options: Options) -> list[TestResult]:
    """Return the result of each test, which comes with the rule that its `by` names."""
    results, uphill = [], {rule.span.source.name for rule in options.rules if rule.stage is Stage.UPHILL}
    for test, rule in tests:
        is_uphill = test.span.source.name in uphill if rule is None else rule.stage is Stage.UPHILL
        own = replace(options, effort="max") if is_uphill else options
        fired: set[str] = set()
        try:
            run = _run(_query(test), own)
            fired.update(_fired(run))
            failure = _failure(test, rule, run, own)
        except QuotientError as error:
            failure = str(error)
        results.append(
            TestResult(test.span, failure, frozenset(fired | {rule.name} if rule and not failure else fired))
        )
    return results


def _query(test: RuleTest) -> Query:
    return Query(test.expr, test.assumptions, goal=test.expected)


def _failure(test: RuleTest, rule: Rule | None, run: Run, options: Options) -> str:
    goal, got = test.expected, run.result
    cost = run.cost if options.computes_costs else got.cost
    if goal is None:
        replacing = {rule.name for rule in options.rules if rule.replacing}
        is_replaced = bool(replacing) and not _alike(got, test.expr) and not replacing.isdisjoint(_fired(run))
        before = run.report.input_cost
        return f"it became {got!r}, of cost {cost}, from {before}" if cost < before or is_replaced else ""
    if rule is not None and (failure := _failure_alone(test, goal, rule, options)):
        return failure
    if rule is None and not _alike(got, goal) and not any(equal for _, equal in _comparisons(test, goal, options)):
        return f"got {got!r}, which was not shown equal to {goal!r}"
    most: float = goal.cost
    if options.computes_costs:
        most = _run(Query(goal, test.assumptions), replace(options, max_iterations=0)).report.input_cost
    return f"got {got!r}, of cost {cost}, where {goal!r} costs {most}" if cost > most else ""


def _failure_alone(test: RuleTest, goal: Expr, rule: Rule, options: Options) -> str:
    """Return why one rule alone does not reach the goal, with the normal form or without it; or "" if it does."""
    alone = replace(options, rules=_only(rule, options.rules), user_rules=True)
    modes = [replace(alone, effort="fast"), replace(alone, builtin=False), alone] if options.builtin else [alone]
    fired, got = False, test.expr
    for mode in modes:
        run = _run(_query(test), mode)
        got = run.result
        for attempt, equal in _chain(run, _alike(got, goal), _comparisons(test, goal, mode)):
            if rule.name in _fired(attempt):
                fired = True
                if equal:
                    return ""
    if fired:
        return f"`{rule.name}` alone gives {got!r}, which was not shown equal to {goal!r}"
    return f"`{rule.name}` did not fire"


def _chain(run: Run, equal: bool, others: Iterator[tuple[Run, bool]]) -> Iterator[tuple[Run, bool]]:
    yield run, equal
    yield from others


@lru_cache(maxsize=8)
def _only(rule: Rule, language: RuleSet) -> RuleSet:
    return replace(language, rules=(rule,), tests=())


def _comparisons(test: RuleTest, goal: Expr, options: Options) -> Iterator[tuple[Run, bool]]:
    """Yield runs over both terms, each with whether it shows them equal."""
    pair, met = (make(ops.TUPLE, (first, goal), None, ops.TUPLE_SORT) for first in (test.expr, goal))
    run = _run(Query(pair, test.assumptions, goal=met), options)
    equal = run.stop is Stop.GOAL or (run.result.op is ops.TUPLE and _alike(*run.result.args))
    record = record_of(run)
    if not equal and record.search is not None:
        sides = record.core.input.args  # with the run's own names for bound variables
        with closing(search := record.search):
            equal = search.are_equal(*sides) or (options.builtin and search.are_equal(*map(search.core.lower, sides)))
    yield run, equal
    if options.builtin:
        run = _run(Query(make(ops.EQ, (test.expr, goal), None, ops.BOOL), test.assumptions, proving=True), options)
        yield run, run.verdict is True


def _run(query: Query, options: Options) -> Run:
    return solve_query(query, options, whole)


def _alike(first: Expr, second: Expr) -> bool:
    """Whether two terms differ only in the names of bound variables and in which `?` stands at each place."""
    return _anonymous(first) is _anonymous(second)


def _anonymous(root: Expr) -> Expr:
    unknowns = {node: _SOME_ANY for node in postorder(root) if node.op is ops.ANY}
    return with_standard_binders(exprs.replace(root, unknowns), "test")


def _fired(run: Run) -> Iterator[str]:
    """Yield the names of the rules that rewrote something, in any context of lowering or in saturation."""
    record = record_of(run)
    for edit in record.core.derivation.every_step(set(), lambda reason: not isinstance(reason, Builtin)):
        assert isinstance(edit.reason, Use)
        yield edit.reason.rule.name
    for merge in record.search.history().merges if record.search is not None else ():
        if merge.rule is not None:
            yield merge.rule.name
