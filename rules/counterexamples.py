"""Running a rule at points with the evaluator, which shares nothing with the solver's encoding.

No rule is refuted until it fails here. The evaluator also knows what is opaque to the solver: tuples, binders and the
functions of external operators. A rule that rests on those is sampled at small points.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from quotient.ir import deadline, ops
from quotient.ir.errors import EvaluationError, ExternalError, UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import TRUE, Expr, postorder, requirement
from quotient.ir.ops import BOOL, INT, Sort
from quotient.ir.scope import free_variables
from quotient.rules import witnesses
from quotient.rules.meaning import with_equalities
from quotient.rules.model import Rule
from quotient.rules.patterns import Calls, clauses_of
from quotient.rules.verdicts import Counterexample, Verdict, Verification

_SAMPLES = 100
_SAMPLES_OF_FUNCTIONS = 2_000
_SAMPLE_VALUES: dict[Sort, Sequence[Any]] = {
    BOOL: (False, True),
    ops.TUPLE_SORT: ((0, 1), (1, 0), (0, 1, 2), (2, 1, 0, -1), (False, True), (True, False)),
    ops.RATIONAL: (Fraction(0), Fraction(1), Fraction(1, 2), Fraction(-1)),
    ops.STRING: ("a", "b", "c"),
}
_TOTAL_DIVISION = "a quotient by zero is 0 and its remainder is the dividend"
_TOTAL_SHIFT = f"a negative shift is a shift by 0, {_TOTAL_DIVISION}"


class Trials:
    """Tries one rule at points. A point at which something has no value, or a user's function fails, shows nothing."""

    def __init__(self, rule: Rule, calls: Calls) -> None:
        self._rule = rule
        self._calls = calls
        self._guard = TRUE if rule.guard is None else with_equalities(rule.guard)
        self.variables = free_variables(rule.lhs, rule.rhs, self._guard)
        self.passed: set[tuple[Any, ...]] = set()  # the points at which the guard held and the rule was right
        self.failure = ""  # the first of an external operator's function

    def at_random(self) -> Verification | None:
        generator = random.Random(0)
        for _ in range(_SAMPLES):
            point = {v: generator.choice(_SAMPLE_VALUES.get(v.sort, (0, 1, 2, -1))) for v in self.variables}
            if refutation := self.at(point):
                return refutation
        return None

    def smallest_first(self) -> Verification | None:
        parts = self._rule.lhs, self._rule.rhs, self._guard
        for point in witnesses.small_points(self.variables, parts, _SAMPLES_OF_FUNCTIONS):
            deadline.check()
            if refutation := self.at(point) or self.at(self._solved(point)):
                return refutation
        return None

    def at(self, point: Mapping[Expr, Any]) -> Verification | None:
        """Return a refutation if the rule is wrong at a point, where a variable that is left out is 0 or the like."""
        rule, values = self._rule, witnesses.completed(point, self.variables)
        whole: dict[Any, Any] = {**self._calls, **values}
        try:
            if not evaluate(self._guard, whole, total=True):
                return None
            left, right = (evaluate(side, whole, total=True) for side in (rule.lhs, rule.rhs))
            defined = _is_defined(rule.lhs, whole), _is_defined(rule.rhs, whole)
        except EvaluationError:
            return None
        except ExternalError as error:
            self.failure = self.failure or str(error)
            return None
        if left != right and not _may_give_a_function(rule):
            reason = "the sides differ"
            if not all(defined):
                reason += f" (inside the engine, {_TOTAL_SHIFT if _shifts(rule.lhs, rule.rhs) else _TOTAL_DIVISION})"
        elif defined == (True, False):
            reason = f"the right side {_failure(rule.rhs)} where the left does not"
        elif defined == (False, True) and rule.both_ways:
            reason = f"the left side {_failure(rule.lhs)} where the right does not, and `<=>` runs both ways"
        else:
            self.passed.add(tuple(values.values()))
            return None
        by_name = {variable.value: value for variable, value in values.items()}
        return Verification(Verdict.REFUTED, reason, Counterexample(by_name, left, right))

    def _solved(self, point: Mapping[Expr, Any]) -> dict[Expr, Any]:
        """Return the point with `$g` set by each clause like `gcd($a, $b) == $g`, which few samples meet by chance."""
        solved = dict(point)
        for clause in clauses_of(self._guard):
            if clause.op is ops.EQ and (variables := [side for side in clause.args if side.op is ops.VAR]):
                term = clause.args[clause.args[0] is variables[-1]]
                whole: dict[Any, Any] = {**self._calls, **solved}
                try:
                    solved[variables[-1]] = evaluate(term, whole, total=True)
                except (EvaluationError, ExternalError):
                    break
        return solved


def _may_give_a_function(rule: Rule) -> bool:
    """Whether the rule gives or compares functions, of which the evaluator cannot tell if they are equal."""
    return any(
        node.sort not in (INT, BOOL) and any(part.sort == ops.FUNCTION_SORT for part in postorder(node))
        for node in [rule.lhs, rule.rhs, *_compared(rule)]
    )


def _compared(rule: Rule) -> Iterator[Expr]:
    for node in postorder(rule.lhs, rule.rhs):
        if node.op is ops.EQ or node.op is ops.NE:
            yield from node.args


def _shifts(*sides: Expr) -> bool:
    return any(node.op.shifts and requirement(node) is not None for node in postorder(*sides))


def _failure(side: Expr) -> str:
    return "is undefined" if _shifts(side) else "divides by zero"


def _is_defined(side: Expr, point: Mapping[Any, Any]) -> bool:
    try:
        evaluate(side, point)
    except UndefinedError:
        return False
    return True
