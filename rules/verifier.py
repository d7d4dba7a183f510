"""Whether a rule is sound: under its guard the sides are equal, and the new side is defined wherever the old one is.

Each way for a rule to be wrong is written as a claim, called a fault. For `x // x => 1` one fault is `x // x != 1`. A
fault is tried at small points, which finds `x = 0` here, and then handed to Z3. The rule is proved if no fault can be
true, and refuted only if the evaluator confirms a counterexample. If Z3 gives up on products of variables, enough of
them are given each value in a small range to leave linear problems, and the verdict is `bounded`.

A rule with `unless G` fires wherever G is not proved, which may be anywhere. So it is proved only if it holds without.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, product
from operator import and_

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp, Property, is_external
from quotient.ir.errors import LimitError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import HAS_BINDER, IMPURE, TRUE, Expr, apply, const, is_literal, literal, make, postorder, var
from quotient.ir.ops import BOOL, INT, RATIONAL, Op
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS
from quotient.ir.scope import bound_by, free_variables
from quotient.ir.source import Span
from quotient.rules import witnesses
from quotient.rules.counterexamples import Trials
from quotient.rules.encoding import conjuncts
from quotient.rules.meaning import OPAQUE, Interpreter, Meaning, conjunction, equality, negation, with_equalities
from quotient.rules.model import Rule, is_literal_variable
from quotient.rules.patterns import Calls, clauses_of, variables_in
from quotient.rules.premises import is_relation
from quotient.rules.solver import Point, has_wide_point, satisfy
from quotient.rules.verdicts import Counterexample, Verdict, Verification

_FEW_POINTS = 1_000
_MANY_POINTS = 30_000
_MAX_CASES = 800  # of a bounded check
_MAX_RADIUS = 8
_MAX_OFFERS_TRIED = 4
_OPPOSITES = {ops.EQ: ops.NE, ops.LT: ops.GE, ops.LE: ops.GT}
_OPPOSITES |= {ON_RATIONALS[a]: ON_RATIONALS[b] for a, b in _OPPOSITES.items() if a in ON_RATIONALS}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}


def verify(rule: Rule, calls: Calls | None = None) -> Verification:
    """Return a rule's verdict. `calls` compute those external operators whose functions were given."""
    if rule.unless is not None:
        return _verify_with_unless(rule, rule.unless, calls)
    try:
        return _Verifier(rule, calls or {}).verify()
    except LimitError as error:
        return Verification(Verdict.UNCHECKED, str(error))


def is_proved(rule: Rule) -> bool:
    """Tell whether a rule without `unless` would be called proved, with none of the work of another verdict."""
    return all(satisfy(fault).impossible for fault in _Verifier(rule, {}).faults)


def fails_at_a_greater_width(rule: Rule) -> bool:
    """Tell whether a further search finds fault with a rule about bits that is called `bounded`."""
    return any(map(has_wide_point, _Verifier(rule, {}).faults))


def _commutativity(op: DeclaredOp, span: Span) -> Rule:
    """Return the rule that the word `commutative` claims of an operator's definition or function."""
    variables = op.variables or [var(name, sort) for name, sort in zip("ab", op.params or (), strict=True)]
    return Rule(op.name, apply(op, *variables), apply(op, *reversed(variables)), None, span)


def false_commutativity(op: DeclaredOp, span: Span, calls: Calls) -> Counterexample | None:
    """Return a point at which an operator that is declared `commutative` is not, if it has a meaning to show that."""
    has_meaning = op.definition is not None or op.name in calls
    return verify(_commutativity(op, span), calls).counterexample if op.commutative and has_meaning else None


def guard_of(rule: Rule) -> Expr:
    return TRUE if rule.guard is None else Interpreter()(with_equalities(rule.guard)).value


def _verify_with_unless(rule: Rule, unless: Expr, calls: Calls | None) -> Verification:
    plain = replace(rule, unless=None)
    without = verify(plain, calls)
    if without.verdict is Verdict.PROVED:
        return without
    # A clause with variables of its own is false only if no values of them meet it, which no one point can show.
    bound = set(free_variables(rule.lhs, rule.guard if rule.guard is not None else TRUE))
    closed = [clause for clause in clauses_of(unless) if bound.issuperset(variables_in(clause))]
    guard = without.guard
    if closed:
        opposite = _opposite(with_equalities(reduce(and_, closed)))
        guarded = replace(plain, guard=opposite if rule.guard is None else rule.guard & opposite)
        found = verify(guarded, calls)
        if found.verdict is Verdict.REFUTED:
            return replace(found, reason=f"{found.reason}, even where `{unless}` is false")
        can_be_written = not any(map(is_relation, postorder(opposite)))
        if found.verdict is Verdict.PROVED and can_be_written and _may_hold(guard_of(guarded)):
            guard = str(guarded.guard)
    reason = f"it fires whenever `{unless}` is not proved, even where that is true"
    if guard is not None:
        reason += f"; it is proved with the guard `if {guard}` and no `unless`"
    elif without.verdict is not Verdict.REFUTED:
        reason += f"; {without.reason}"
    return Verification(Verdict.UNCHECKED, reason, guard=guard)


def _opposite(claim: Expr) -> Expr:
    return make(_OPPOSITES[claim.op], claim.args, None, BOOL) if claim.op in _OPPOSITES else negation(claim)


def _may_hold(claim: Expr) -> bool:
    try:
        return not satisfy(claim, thorough=False).impossible
    except LimitError:
        return True


def _with_patterns_in_place(rule: Rule) -> Rule:
    """Return the rule with the pattern of each clause `x is pattern` in the place of `x`.

    `x` is then defined just where its pattern is, as it would be if the left side had the pattern in it.
    """
    if (rule.lhs.flags | rule.rhs.flags) & (HAS_BINDER | IMPURE):  # one name may then stand for several values
        return rule
    lhs, rhs, clauses = rule.lhs, rule.rhs, clauses_of(rule.guard)
    for place in range(len(clauses)):
        if (clause := clauses[place]).op is ops.IS and clause.args[0].op is ops.VAR and not clause.flags & IMPURE:
            variable, pattern = clause.args
            if variable not in variables_in(pattern):
                lhs, rhs, *clauses = (exprs.replace(part, {variable: pattern}) for part in (lhs, rhs, *clauses))
                clauses[place] = clause
    return (
        rule
        if clauses == clauses_of(rule.guard) and lhs is rule.lhs
        else replace(rule, lhs=lhs, rhs=rhs, guard=reduce(and_, clauses))
    )


class _Verifier:
    def __init__(self, rule: Rule, calls: Calls) -> None:
        self._written_guard = rule.guard
        self._rule = rule = _with_patterns_in_place(rule)
        self._calls = calls
        self._trials = Trials(rule, calls)
        depends = _dependencies(rule)
        # An interpreter for each side, so that the nth impure term of one is the nth of the other.
        left, right = (Interpreter(depends)(side) for side in (rule.lhs, rule.rhs))
        guard = guard_of(rule)
        self.faults = [conjunction([guard, fault]) for fault in faults_of(left, right, rule.both_ways)]
        # To look for a counterexample, let every variable be known, as a number is.
        known = {node: TRUE for node in postorder(guard) if node.op is OPAQUE and node.value is ops.KNOWN}
        self._concrete = {fault: exprs.replace(fault, known) for fault in self.faults}
        self._defined = conjunction([left.defined, right.defined])

    def verify(self) -> Verification:
        found = self._verdict()
        if found.counterexample is None:
            return found
        try:
            return replace(found, guard=self._missing_guard(found.counterexample))
        except LimitError:  # the refutation stands without a hint
            return found

    def _verdict(self) -> Verification:
        if refutation := self._search(self.faults, _FEW_POINTS):
            return refutation
        # Before Z3, which takes the word `commutative` on trust.
        has_functions = any(op.name in self._calls for op in _unknown_operators(self.faults))
        if has_functions and (refutation := self._trials.smallest_first()):
            return refutation
        doubtful, findings = [], []
        for fault in self.faults:
            finding = satisfy(fault)
            if finding.point is not None and (refutation := self._refutation(fault, finding.point)):
                return refutation
            if not finding.impossible:
                doubtful.append(fault)
                findings.append(finding)
        if not doubtful:
            return Verification(Verdict.PROVED)
        if not witnesses.is_computable(*(self._concrete[fault] for fault in doubtful)):
            return self._trials.at_random() or Verification(Verdict.UNCHECKED, self._what_is_opaque(doubtful))
        if width := min(finding.width for finding in findings):
            reason = f"it is not proved at every width, but holds where each variable and literal has {width} bits"
            return Verification(Verdict.BOUNDED, reason)
        if refutation := self._search(doubtful, _MANY_POINTS):
            return refutation
        if any(finding.is_rounded for finding in findings):
            return Verification(Verdict.UNCHECKED, "it fails at an irrational point, but no rational one was found")
        return self._bounded(doubtful)

    def _search(self, faults: list[Expr], count: int) -> Verification | None:
        for fault in faults:
            point = witnesses.search(self._concrete[fault], count)
            if point is not None and (refutation := self._refutation(fault, point)):
                return refutation
        return None

    def _refutation(self, fault: Expr, found: Point) -> Verification | None:
        # A rule that is wrong even without a zero divisor needs more than `!= 0`, so that is the better thing to show.
        telling = conjunction([self._defined, self._concrete[fault]])
        small = witnesses.search(telling, _FEW_POINTS) or witnesses.shrink(self._concrete[fault], found)
        return self._trials.at(small)

    def _what_is_opaque(self, faults: list[Expr]) -> str:
        reasons, sampled = [], False
        for op in _unknown_operators(faults):
            if isinstance(op, Property):
                reasons.append(f"it rests on the property `{op.name}`")
            elif is_external(op):
                sampled |= op.name in self._calls
                reasons.append(
                    f"`{op.name}` is external{'' if op.name in self._calls else ' and was given no function'}"
                )
            else:
                reasons.append(f"`{op.name}` {'is impure' if op.impure else 'has no definition'}")
        reason = ", ".join(reasons) or "it is not proved for every function, tuple and bound variable that it may match"
        if sampled and (count := len(self._trials.passed)):
            reason += f"; it holds at {count:,} sampled point{'s' * (count != 1)}"
        return f"{reason}; {self._trials.failure}" if sampled and self._trials.failure else reason

    def _missing_guard(self, counterexample: Counterexample) -> str | None:
        """Return the guard with one or two simple conditions added, if the rule is then proved and can still apply."""
        rule, written = self._rule, self._written_guard
        variables = free_variables(rule.lhs, rule.rhs)
        divisors = [n.args[1] for n in postorder(rule.lhs, rule.rhs) if n.op.restricts or n.op is DIVIDE]
        subjects = [s.args[0] if s.op is FROM_INTEGER else s for s in (*divisors, *variables)]
        subjects = [s for s in dict.fromkeys(subjects) if s.sort in (INT, RATIONAL) and not is_literal(s)]
        subjects = [s for s in subjects if set(free_variables(s)) <= set(variables)]
        simple = [_against_zero(op, subject) for op in (ops.NE, ops.GE, ops.GT) for subject in subjects]
        pairs = [a & b for a, b in combinations(simple, 2) if a.args[0] is not b.args[0]]
        tried = 0
        for offer in [*simple, *pairs[:300]]:
            condition = Interpreter()(offer).value
            if not witnesses.is_computable(condition) or evaluate(condition, counterexample.point, total=True):
                continue
            if any(witnesses.search(condition & f, _FEW_POINTS) is not None for f in self._concrete.values()):
                continue
            if all(satisfy(conjunction([condition, fault])).impossible for fault in self.faults):
                if _may_hold(conjunction([condition, guard_of(rule)])):
                    return str(offer if written is None else _extended(written, offer))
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


def _against_zero(op: Op, subject: Expr) -> Expr:
    return apply(ON_RATIONALS.get(op, op) if subject.sort == RATIONAL else op, subject, literal(0, subject.sort))


def _extended(guard: Expr, offer: Expr) -> Expr:
    return guard & offer.args[0] & offer.args[1] if offer.op is ops.AND else guard & offer


def faults_of(left: Meaning, right: Meaning, both_ways: bool) -> Iterator[Expr]:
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


def _unknown_operators(faults: list[Expr]) -> list[Op]:
    """Return the declared operators and properties that are unknown functions in some claims."""
    names = [node.value for node in postorder(*faults) if node.op is OPAQUE]
    operators = [op for name in names if isinstance(op := name[0] if isinstance(name, tuple) else name, Op)]
    return [op for op in dict.fromkeys(operators) if op is not ops.BUILTIN.get(op.name)]


def _nonlinear_variables(faults: list[Expr]) -> list[Expr]:
    nodes = list(postorder(*faults))
    roots = [node for node in nodes if is_literal_variable(node)] + [n.args[1] for n in nodes if n.op.restricts]
    fixed = dict.fromkeys(witnesses.inputs_of(*roots))
    for node in nodes:
        if node.op is ops.MUL:
            free = [[v for v in witnesses.inputs_of(arg) if v not in fixed] for arg in reversed(node.args)]
            fewest: list[Expr] = min(free, key=len)
            fixed.update(dict.fromkeys(fewest))
    return [v for v in fixed if v.sort not in (RATIONAL, ops.STRING)]  # no range of integers covers these


def _instance(claim: Expr, values: Point) -> Expr:
    """Return the claim with some variables given, and with whatever that makes constant folded."""
    done = {variable: const(value) for variable, value in values.items()}
    for node in postorder(claim, skip=set(done)):
        args = tuple(done[arg] for arg in node.args)
        value = node.op.folded(*(arg.value for arg in args)) if all(arg.op is ops.CONST for arg in args) else None
        done[node] = make(node.op, args, node.value, node.sort) if value is None else const(value)
    return done[claim]
