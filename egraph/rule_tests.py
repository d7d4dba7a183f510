"""Running the `test` lines of rule files on the engine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from quotient.engine import solve
from quotient.explanation.places import with_standard_binders
from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr, make, postorder
from quotient.ir.source import Span
from quotient.lowering.steps import Descent, History, Inherited, Match
from quotient.options import Options
from quotient.query import Query
from quotient.rules.model import Rule, RuleSet, RuleTest
from quotient.run import Run, workings
from quotient.saturation.search import Declined, Instance

_SOME_ANY = make(ops.ANY, (), 0, ops.INT)


@dataclass(frozen=True)
class TestResult:
    span: Span
    failure: str  # empty if it passed
    fired: frozenset[str]  # the names of rules

    @property
    def passed(self) -> bool:
        return not self.failure


def run_tests(tests: Sequence[tuple[RuleTest, Rule | None]], options: Options) -> list[TestResult]:
    """Each test comes with the rule that its `by` names."""
    runs = solve([Query(test.expr, test.assumptions) for test, _ in tests], options)
    results = []
    for (test, rule), run in zip(tests, runs, strict=True):
        try:
            failure = _failure(test, rule, _succeeded(run), options)
        except QuotientError as error:
            failure = str(error)
        fired = set() if isinstance(run, QuotientError) else set(_fired(run))
        results.append(
            TestResult(test.span, failure, frozenset(fired | {rule.name} if rule and not failure else fired))
        )
    return results


def _failure(test: RuleTest, rule: Rule | None, run: Run, options: Options) -> str:
    goal, got = test.expected, run.result
    if goal is None:
        return f"it became {got!r}, of cost {got.cost}, from {test.expr.cost}" if got.cost < test.expr.cost else ""
    if rule is not None and (failure := _failure_alone(test, goal, rule, options)):
        return failure
    if rule is None and not _alike(got, goal) and not any(equal for _, equal in _comparisons(test, goal, options)):
        return f"got {got!r}, which was not shown equal to {goal!r}"
    return f"got {got!r}, of cost {got.cost}, where {goal!r} costs {goal.cost}" if got.cost > goal.cost else ""


def _failure_alone(test: RuleTest, goal: Expr, rule: Rule, options: Options) -> str:
    """With the normal form and the facts, or else as in a textbook. Lowering alone is quickest, and mostly enough."""
    alone = replace(options, rules=_only(rule, options.rules), user_rules=True)
    modes = [replace(alone, effort="fast"), replace(alone, builtin=False), alone] if options.builtin else [alone]
    fired, got = False, test.expr
    for mode in modes:
        run = _run(Query(test.expr, test.assumptions), mode)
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
    """Runs over both terms, each with whether it shows them equal."""
    run = _run(Query(make(ops.TUPLE, (test.expr, goal), None, ops.TUPLE_SORT), test.assumptions), options)
    equal = run.result.op is ops.TUPLE and _alike(*run.result.args)
    kept = workings(run)
    if not equal and kept.search is not None:
        first, second = map(kept.search.graph.class_of, kept.lowering.input.args)
        equal = first is not None and first == second
    yield run, equal
    if options.builtin:
        run = _run(Query(make(ops.EQ, (test.expr, goal), None, ops.BOOL), test.assumptions, proving=True), options)
        yield run, run.verdict is True


def _run(query: Query, options: Options) -> Run:
    return _succeeded(solve([query], options)[0])


def _succeeded(run: Run | QuotientError) -> Run:
    if isinstance(run, QuotientError):
        raise run
    return run


def _alike(first: Expr, second: Expr) -> bool:
    """The same but for the names of bound variables. A `?` in a test's goal stands for whichever is in its place."""
    return _anonymous(first) is _anonymous(second)


def _anonymous(root: Expr) -> Expr:
    unknowns = {node: _SOME_ANY for node in postorder(root) if node.op is ops.ANY}
    return with_standard_binders(exprs.replace(root, unknowns), "test")


def _fired(run: Run) -> Iterator[str]:
    """The rules that rewrote something, in any context of lowering or in saturation."""
    kept = workings(run)
    contexts: list[History] = [kept.lowering.normalise, kept.lowering.finish]
    seen = set(contexts)
    while contexts:
        for step in contexts.pop().steps.values():
            if isinstance(step, Match):
                yield step.law.name
            reached = [step.context] if isinstance(step, Inherited) else []
            for context in [change.context for change in step.changes] if isinstance(step, Descent) else reached:
                if context not in seen:
                    seen.add(context)
                    contexts.append(context)
    for merge in kept.search.merges if kept.search is not None else ():
        if isinstance(merge.reason, Instance | Declined):
            yield (merge.reason if isinstance(merge.reason, Instance) else merge.reason.match).law.name
