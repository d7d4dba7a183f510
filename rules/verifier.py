"""Whether a rule is sound: under its guard the sides are equal, and the new side is defined wherever the old one is.

Each way for a rule to be wrong is written as a claim, called a fault. For `x // x => 1` one fault is `x // x != 1`. A
fault is tried at small points, which finds `x = 0` here, and then handed to Z3. The rule is proved if no fault can be
true, and refuted only if the evaluator confirms a counterexample. If Z3 gives up on products of variables, enough of
them are given each value in a small range to leave linear problems, and the verdict is `bounded`.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, product
from typing import Any

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import EvaluationError, LimitError, UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import HAS_BINDER, TRUE, Expr, apply, const, make, postorder, replace, requirement
from quotient.ir.ops import BOOL, INT, Op, Sort
from quotient.ir.scope import bound_by, free_variables
from quotient.ir.source import Span
from quotient.rules import witnesses
from quotient.rules.encoding import conjuncts
from quotient.rules.meaning import OPAQUE, Interpreter, Meaning, conjunction, equality, negation
from quotient.rules.model import Rule, is_literal_variable
from quotient.rules.solver import Point, satisfy

_FEW_POINTS = 1_000
_MANY_POINTS = 30_000
_SAMPLES = 100
_SAMPLE_VALUES: dict[Sort, Sequence[Any]] = {
    BOOL: (False, True),
    ops.TUPLE_SORT: ((0, 1), (1, 0), (0, 1, 2), (2, 1, 0, -1), (False, True), (True, False)),
}
_MAX_CASES = 800  # of a bounded check
_MAX_RADIUS = 8
_MAX_OFFERS_TRIED = 4
_TOTAL_DIVISION = "a quotient by zero is 0 and its remainder is the dividend"
_TOTAL_SHIFT = f"a negative shift is a shift by 0, {_TOTAL_DIVISION}"


class Verdict(StrEnum):
    PROVED = "proved"
    BOUNDED = "bounded"
    UNCHECKED = "unchecked"
    REFUTED = "refuted"


@dataclass(frozen=True)
class Counterexample:
    """A point at which a rule is wrong, with each side's total value. If the two are equal, a side is undefined."""

    point: Mapping[str, Any]
    left: Any
    right: Any


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    reason: str = ""  # what is wrong, the range that was checked, or why nothing was
    counterexample: Counterexample | None = None
    guard: str | None = None  # a whole guard, stronger than its own, under which the rule is proved


def verify(rule: Rule) -> Verification:
    try:
        return _Verifier(rule).verify()
    except LimitError as error:
        return Verification(Verdict.UNCHECKED, str(error))


def commutativity(op: DeclaredOp, span: Span) -> Rule:
    """Return the rule that the word `commutative` claims of an operator's definition."""
    return Rule(op.name, apply(op, *op.variables), apply(op, *reversed(op.variables)), None, span)


def guard_of(rule: Rule) -> Expr:
    return TRUE if rule.guard is None else Interpreter()(rule.guard).value


class _Verifier:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._variables = free_variables(rule.lhs, rule.rhs)
        depends = _dependencies(rule)
        # An interpreter for each side, so that the nth impure term of one is the nth of the other.
        left, right = (Interpreter(depends)(side) for side in (rule.lhs, rule.rhs))
        guard = guard_of(rule)
        self._faults = [conjunction([guard, fault]) for fault in _faults(left, right, rule.both_ways)]
        # To look for a counterexample, let every variable be known, as a number is.
        known = {node: TRUE for node in postorder(guard) if node.op is OPAQUE and node.value is ops.KNOWN}
        self._concrete = {fault: replace(fault, known) for fault in self._faults}
        self._defined = conjunction([left.defined, right.defined])

    def verify(self) -> Verification:
        if refutation := self._search(self._faults, _FEW_POINTS):
            return refutation
        doubtful, widths = [], []
        for fault in self._faults:
            finding = satisfy(fault)
            if finding.point is not None and (refutation := self._refutation(fault, finding.point)):
                return refutation
            if not finding.impossible:
                doubtful.append(fault)
                widths.append(finding.width)
        if not doubtful:
            return Verification(Verdict.PROVED)
        if not witnesses.is_computable(*(self._concrete[fault] for fault in doubtful)):
            return self._sampled() or Verification(Verdict.UNCHECKED, _what_is_opaque(doubtful))
        if width := min(widths):
            reason = f"it is not proved at every width, but holds where each variable and literal has {width} bits"
            return Verification(Verdict.BOUNDED, reason)
        return self._search(doubtful, _MANY_POINTS) or self._bounded(doubtful)

    def _search(self, faults: list[Expr], count: int) -> Verification | None:
        for fault in faults:
            point = witnesses.search(self._concrete[fault], count)
            if point is not None and (refutation := self._refutation(fault, point)):
                return refutation
        return None

    def _sampled(self) -> Verification | None:
        """Evaluate the rule at random points. This serves for tuples and binders, which are opaque to the solver."""
        generator = random.Random(0)
        for _ in range(_SAMPLES):
            point = {v.value: generator.choice(_SAMPLE_VALUES.get(v.sort, (0, 1, 2, -1))) for v in self._variables}
            if refutation := self._confirmed(point):
                return refutation
        return None

    def _refutation(self, fault: Expr, found: Point) -> Verification | None:
        # A rule that is wrong even without a zero divisor needs more than `!= 0`, so that is the better thing to show.
        telling = conjunction([self._defined, self._concrete[fault]])
        small = witnesses.search(telling, _FEW_POINTS) or witnesses.shrink(self._concrete[fault], found)
        return self._confirmed({v.value: small.get(v, False if v.sort == BOOL else 0) for v in self._variables})

    def _confirmed(self, point: Mapping[str, Any]) -> Verification | None:
        """Return a refutation if the evaluator, which shares nothing with the encoding, finds the rule wrong here."""
        rule = self._rule
        try:
            if rule.guard is not None and not evaluate(rule.guard, point, total=True):
                return None
            left, right = (evaluate(side, point, total=True) for side in (rule.lhs, rule.rhs))
            defined = _is_defined(rule.lhs, point), _is_defined(rule.rhs, point)
        except EvaluationError:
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
            return None
        try:
            guard = self._missing_guard(point)
        except LimitError:  # the refutation stands without a hint
            guard = None
        return Verification(Verdict.REFUTED, reason, Counterexample(point, left, right), guard)

    def _missing_guard(self, counterexample: Mapping[str, Any]) -> str | None:
        """Return the guard with one or two simple conditions added, if the rule is then proved and can still apply."""
        rule = self._rule
        divisors = [node.args[1] for node in postorder(rule.lhs, rule.rhs) if node.op.restricts]
        subjects = [*divisors, *self._variables]
        subjects = [s for s in dict.fromkeys(subjects) if s.sort == INT and s.op is not ops.CONST]
        subjects = [s for s in subjects if set(free_variables(s)) <= set(self._variables)]
        simple = [apply(op, subject, 0) for op in (ops.NE, ops.GE, ops.GT) for subject in subjects]
        pairs = [a & b for a, b in combinations(simple, 2) if a.args[0] is not b.args[0]]
        tried = 0
        for offer in [*simple, *pairs[:300]]:
            condition = Interpreter()(offer).value
            if not witnesses.is_computable(condition) or evaluate(offer, counterexample, total=True):
                continue
            if any(witnesses.search(condition & f, _FEW_POINTS) is not None for f in self._concrete.values()):
                continue
            if all(satisfy(conjunction([condition, fault])).impossible for fault in self._faults):
                if not satisfy(conjunction([condition, guard_of(rule)]), thorough=False).impossible:
                    return str(offer if rule.guard is None else _extended(rule.guard, offer))
            elif (tried := tried + 1) == _MAX_OFFERS_TRIED:
                break
        return None

    def _bounded(self, faults: list[Expr]) -> Verification:
        """Try each value in a range for the literals, the divisors and enough factors to leave a linear problem."""
        gave_up = Verification(Verdict.UNCHECKED, "Z3 gave up, and no counterexample was found")
        fixed = _nonlinear_variables(faults)
        guard = conjunction(
            part if truth else negation(part)
            for part, truth in conjuncts(guard_of(self._rule))
            if witnesses.is_computable(part) and set(witnesses.inputs_of(part)) <= set(fixed)
        )
        for radius in range(_MAX_RADIUS, 1, -1) if fixed else ():
            if (2 * radius + 1) ** len(fixed) <= _MANY_POINTS:
                box = list(product(*((0, 1) if v.sort == BOOL else range(-radius, radius + 1) for v in fixed)))
                if len(cases := witnesses.satisfying(guard, fixed, box)) <= _MAX_CASES:
                    break
        else:
            return gave_up
        for case in sorted(cases, key=lambda case: sum(map(abs, case))):
            values = {v: bool(value) if v.sort == BOOL else value for v, value in zip(fixed, case, strict=True)}
            for fault in faults:
                finding = satisfy(_instance(fault, values), thorough=False)
                if not finding.impossible:
                    return (finding.point is not None and self._refutation(fault, finding.point | values)) or gave_up
        names = ", ".join(str(v) for v in fixed if v.sort != BOOL)
        reason = f"Z3 gave up, but it holds for {names} in {-radius}..{radius}, whatever the rest"
        return Verification(Verdict.BOUNDED, reason) if cases else gave_up


def _extended(guard: Expr, offer: Expr) -> Expr:
    return guard & offer.args[0] & offer.args[1] if offer.op is ops.AND else guard & offer


def _faults(left: Meaning, right: Meaning, both_ways: bool) -> Iterator[Expr]:
    """Yield claims that are true exactly where the rule is wrong."""
    if left.value.sort == BOOL:  # one way at a time, so that a side's equations can be used
        yield conjunction([left.value, negation(right.value)])
        yield conjunction([right.value, negation(left.value)])
    else:
        yield negation(equality(left.value, right.value))
    for old, new in [(left, right), (right, left)][: 1 + both_ways]:
        if not set(conjuncts(new.defined)) <= {(TRUE, True), *conjuncts(old.defined)}:
            yield conjunction([old.defined, negation(new.defined)])


def _dependencies(rule: Rule) -> dict[Expr, Sequence[Expr]]:
    """Return the binders that each pattern variable may mention. The engine never carries one out of its scope."""
    if not (rule.lhs.flags | rule.rhs.flags) & HAS_BINDER:
        return {}
    depends: dict[Expr, Sequence[Expr]] = {}
    carried = free_variables(rule.rhs)
    stack: list[tuple[Expr, tuple[Expr, ...]]] = [(rule.rhs, ()), (rule.lhs, ())]
    while stack:
        node, scope = stack.pop()
        if node.op is ops.VAR and node not in scope and not is_literal_variable(node):
            earlier = depends.get(node, scope)
            depends[node] = [
                b for b in dict.fromkeys([*earlier, *scope]) if node not in carried or (b in earlier and b in scope)
            ]
        binders = bound_by(node)
        stack += [(arg, scope) for arg in node.args[len(binders) : -1]]
        stack += [(arg, scope + binders) for arg in node.args[-1:]]
    return depends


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


def _is_defined(side: Expr, point: Mapping[str, Any]) -> bool:
    try:
        evaluate(side, point)
    except UndefinedError:
        return False
    return True


def _what_is_opaque(faults: list[Expr]) -> str:
    names = [node.value for node in postorder(*faults) if node.op is OPAQUE]
    operators = [op for name in names if isinstance(op := name[0] if isinstance(name, tuple) else name, Op)]
    declared = dict.fromkeys(op for op in operators if op.name not in ops.BUILTIN or op is not ops.BUILTIN[op.name])
    reasons = [f"`{op.name}` {'is impure' if op.impure else 'has no definition'}" for op in declared]
    return ", ".join(reasons) or "it is not proved for every function, tuple and bound variable that it may match"


def _nonlinear_variables(faults: list[Expr]) -> list[Expr]:
    nodes = list(postorder(*faults))
    roots = [node for node in nodes if is_literal_variable(node)] + [n.args[1] for n in nodes if n.op.restricts]
    fixed = dict.fromkeys(witnesses.inputs_of(*roots))
    for node in nodes:
        if node.op is ops.MUL:
            free = [[v for v in witnesses.inputs_of(arg) if v not in fixed] for arg in reversed(node.args)]
            fewest: list[Expr] = min(free, key=len)
            fixed.update(dict.fromkeys(fewest))
    return list(fixed)


def _instance(claim: Expr, values: Point) -> Expr:
    """Return the claim with some variables given, and with whatever that makes constant folded."""
    done = {variable: const(value) for variable, value in values.items()}
    for node in postorder(claim, skip=set(done)):
        args = tuple(done[arg] for arg in node.args)
        value = node.op.folded(*(arg.value for arg in args)) if all(arg.op is ops.CONST for arg in args) else None
        done[node] = make(node.op, args, node.value, node.sort) if value is None else const(value)
    return done[claim]
