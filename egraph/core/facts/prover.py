"""Proving claims from facts: their logic, and case by case, within a budget of steps.

A claim is first looked up, then tried at the samples, and then taken apart by its logic down to inequalities. If that
fails, it is split on an atom that is defined by cases, and each case is proved in a narrower context. `abs(x) >= x`
becomes `x >= x` where `x >= 0`, and `-x >= x` where `x < 0`. Only a proof gives True, so a spent budget loses a rewrite
and is never wrong.
"""

from __future__ import annotations

from operator import le, lt

from quotient.core.facts import bounds
from quotient.core.facts.inequalities import Budget, Inequalities
from quotient.core.facts.knowledge import pushed_negation
from quotient.core.facts.samples import Samples
from quotient.core.facts.values import Value, between
from quotient.core.terms.algebra import Algebra, children_of
from quotient.core.terms.polynomials import divide, exact_quotient, factors
from quotient.core.terms.term import NONLINEAR, Term, is_comparison
from quotient.core.tuning import (
    EXTRA_SERIES,
    FIRST_STEPS,
    GUARD_STEPS,
    MAX_CASE_ATOMS,
    MAX_DIVISIBILITY_DEPTH,
    MAX_REFUTATIONS,
    MAX_SPLITS,
    SPLIT_STEPS,
)
from quotient.ir import ops
from quotient.ir.errors import ContradictionError
from quotient.ir.ops import BOOL, INT

_REMAINDERS = (ops.FLOORMOD, ops.TRUNCMOD, ops.EUCMOD)


class NoShortProofError(Exception):
    """A claim that looks true has no short proof. Raised only on request."""


class Facts(Inequalities):
    """A context: assumptions, and what can be proved from them. A failed proof says nothing."""

    def __init__(self, algebra: Algebra, parent: Facts | None = None, budget: Budget | None = None) -> None:
        super().__init__(algebra, parent, budget)
        self._more_samples: list[Samples] = []
        self._narrowed: dict[Term, Facts | None] = {}

    def assuming(self, *claims: Term) -> Facts | None:
        """Return a narrower context, or None if the claims plainly contradict this one."""
        claim = self.algebra.flatten(ops.AND, claims)
        if claim not in self._narrowed:
            narrower = Facts(self.algebra, self)
            try:
                narrower.assume(claims)
            except ContradictionError:
                self._narrowed[claim] = None
            else:
                self._narrowed[claim] = narrower
        return self._narrowed[claim]

    def check_consistent(self) -> None:
        """Raise ContradictionError if an assumption can be refuted. One sample shows that none can."""
        if self.samples.count:
            return
        for relation in list(self.relations)[:MAX_REFUTATIONS]:
            self._begin(GUARD_STEPS)
            if self._eliminate(self.algebra.scale(relation, -1, -1), 1):
                raise ContradictionError("the assumptions contradict each other")

    def holds(self, claim: Term, steps: int = 0) -> bool:
        """Whether the claim can be proved, in `steps` if that is more than a guard is allowed."""
        budget = self.budget
        steps = max(steps, budget.allowance)
        self._begin(min(steps, FIRST_STEPS))  # most true claims take few
        if self._holds(claim):
            return True
        gave_up = budget.steps <= 0
        if not (steps and (gave_up or budget.raises_when_stuck)) or self._failed.get(claim, 0) >= steps:
            return False
        if not all(self.samples.of(claim)) or self._has_counterexample(claim):
            return False
        if budget.raises_when_stuck:
            raise NoShortProofError
        self._begin(steps)
        return self._holds(claim)

    def _has_counterexample(self, claim: Term) -> bool:
        """Look at more points, which is cheaper than a long proof that fails."""
        for series in range(1, EXTRA_SERIES + 1):
            if len(self._more_samples) < series:
                self._more_samples.append(Samples(self, redraw=False, series=series))
            if not all(self._more_samples[series - 1].of(claim)):
                return True
        return False

    def draw_samples(self, all_series: bool) -> None:
        """Draw the samples now, and not at their first use."""
        if self.samples.count and all_series:
            self._has_counterexample(self.algebra.true)

    def at_most(self, a: Term, b: Term, strictly: bool = False) -> bool:
        """Whether `a <= b` is proved, without building the difference where values or samples settle it."""
        test = lt if strictly else le
        (low_a, high_a, _, _), (low_b, high_b, _, _) = self.value(a), self.value(b)
        if test(high_a, low_b):
            return True
        sample = self.samples.of
        if not test(low_a, high_b) or not all(map(test, sample(a), sample(b))):
            return False
        return self.holds(self.algebra.at_least(b, a, strictly))

    def equal(self, a: Term, b: Term) -> bool:
        """Whether two integers are proved equal, without building their difference where a sample refutes it."""
        if a is b:
            return True
        sample = self.samples.of
        return sample(a) == sample(b) and self.holds(self.algebra.compare(ops.EQ, self.algebra.subtract(a, b)))

    def constant(self, term: Term) -> Term | None:
        """Return the literal that an integer or boolean term is proved to equal."""
        algebra = self.algebra
        if term.sort == BOOL:
            truth = self.truth(term)
            return None if truth is None else algebra.constant(truth)
        if term.sort != INT:
            return None
        is_sampled = self.budget.allowance and (term.height > 1 or self.relations)
        sampled = self.samples.of(term) if is_sampled else ()
        if sampled and sampled.count(sampled[0]) < len(sampled):
            return None
        _, _, modulus, number = self.value(term)
        if modulus == 0:
            return algebra.literal(number)
        if self.budget.allowance and term.op in _REMAINDERS and self.equations and not any(self.samples.of(term)):
            self._begin(FIRST_STEPS)  # few points meet an assumed divisibility, too few for the test below
            if self._is_multiple(*term.args):
                return algebra.zero
        if len(sampled) > 2 and self.holds(algebra.compare(ops.EQ, algebra.shift(term, -sampled[0]))):
            return algebra.literal(sampled[0])
        return None

    def tightest_value(self, term: Term) -> Value:
        """Return `value`, narrowed to the extreme samples wherever those can be proved to be bounds."""
        low, high, modulus, remainder = self.value(term)
        if sampled := self.samples.of(term):
            least, most = self.algebra.literal(min(sampled)), self.algebra.literal(max(sampled))
            low = least.const if self.at_most(least, term) else low
            high = most.const if self.at_most(term, most) else high
        return between(low, high, modulus, remainder)

    def truth(self, claim: Term, steps: int = 0) -> bool | None:
        decided = self.decided(claim)
        if decided is not None or not self.budget.allowance:
            return decided
        sampled = self.samples.of(claim)
        if all(sampled) and self.holds(claim, steps):
            return True
        return False if not any(sampled) and self.holds(self.algebra.negate(claim), steps) else None

    def _holds(self, claim: Term) -> bool:
        decided = self.decided(claim)
        if decided is not None:
            return decided
        return all(self.samples.of(claim)) and self._attempt(claim, lambda: self._directly(claim) or self._split(claim))

    def _directly(self, claim: Term) -> bool:
        algebra, op, args = self.algebra, claim.op, claim.args
        if op is ops.AND:
            return all(map(self._holds, args))
        if op is ops.OR:
            goal = max(args, key=lambda arg: arg.cost)  # the plainer ones say more as conditions
            return any(map(self._holds, args)) or self._within([algebra.negate(a) for a in args if a is not goal], goal)
        if op is ops.NOT:
            return args[0].op in (ops.AND, ops.OR) and self._holds(pushed_negation(algebra, args[0]))
        if not is_comparison(claim):
            if op not in (ops.EQ, ops.NE):
                return False
            if args[0].sort != BOOL:
                return op is ops.EQ and args[0] is args[1]
            other = args[1] if op is ops.EQ else algebra.negate(args[1])
            return self._within([args[0]], other) and self._within([other], args[0])
        term = args[0]
        if op is ops.GE:
            return self._nonnegative(term)
        if op is ops.EQ:
            return (term.op in _REMAINDERS and self._is_multiple(*term.args)) or self._is_zero(term)
        if self._nonnegative(algebra.shift(term, -1)) or self._nonnegative(algebra.scale(term, -1, -1)):
            return True
        parts = factors(algebra, term) if term.shape & NONLINEAR else []
        if len(parts) > 1 and all(self._holds(algebra.compare(ops.NE, part)) for part in parts):
            return True
        return self._within([algebra.negate(claim)], algebra.false)

    def _is_multiple(self, term: Term, divisor: Term, *, depth: int = MAX_DIVISIBILITY_DEPTH) -> bool:
        """Whether a term is a multiple of a divisor, by ring arithmetic and the remainders that are assumed to be 0.

        Given `b % s == 0`, the term `b * k + rest` is a multiple of whatever divides both `s * k` and `rest`.
        """
        algebra = self.algebra
        if exact_quotient(algebra, term, divisor) is not None:
            return True
        if term.op is ops.FLOORDIV and self._is_multiple(
            term.args[0], algebra.multiply(term.args[1], divisor), depth=depth
        ):
            return True
        for zero in self.equations if depth else ():
            if zero.op in _REMAINDERS and self.budget.steps > 0:
                _, _, modulus, number = self.value(known := zero.args[0])
                times, rest = divide(algebra, term, known)
                if times is algebra.zero and number and not modulus:  # the term may hold its value instead
                    times, rest = divide(algebra, term, algebra.literal(number))
                    times = algebra.shift(times, rest.const // number)
                    rest = algebra.combine(((term, 1), (times, -number)))
                if times is not algebra.zero:
                    self._spend(1)
                    part = algebra.multiply(times, zero.args[1])
                    if all(self._is_multiple(each, divisor, depth=depth - 1) for each in (part, rest)):
                        return True
        return False

    def _within(self, conditions: list[Term], claim: Term) -> bool:
        """Whether the claim holds wherever the conditions do."""
        conditions = [condition for condition in conditions if self.decided(condition) is not True]
        if not conditions:
            return self._holds(claim)
        if not self._spend(SPLIT_STEPS):
            return False
        narrower = self.assuming(*conditions)
        if narrower is None:
            return True
        narrower._in_proof = True
        try:
            if (holds := narrower._holds(claim)) or narrower.samples.count:
                return holds
            refuted = len(conditions) == 1 and self._refutes(conditions[0])
            return refuted or any(map(narrower._is_zero, narrower.nonzero))
        except ContradictionError:
            return True

    def _refutes(self, condition: Term) -> bool:
        return condition.op is ops.GE and self._nonnegative(self.algebra.scale(condition.args[0], -1, -1))

    def _split(self, claim: Term) -> bool:
        """Prove a claim case by case."""
        budget = self.budget
        if budget.steps <= 0 or budget.splits >= MAX_SPLITS:
            return False
        budget.splits += 1
        try:
            return self._by_cases(claim)
        finally:
            budget.splits -= 1

    def _by_cases(self, claim: Term) -> bool:
        atoms = _atoms_outermost_first(claim)
        self.algebra.work += 3 * len(atoms)
        for atom in sorted(atoms, key=lambda atom: atom.height):  # so that no condition holds an atom with cases
            if pieces := bounds.cases(self, atom):
                return self._in_each(pieces, atom, claim)
        for disjunction in self.disjunctions:
            if disjunction.leaves & claim.leaves and not any(map(self.decided, disjunction.args)):
                return all(self._within([case], claim) for case in disjunction.args)
        choices = [(pieces, atom) for atom in atoms if atom.sort == INT and (pieces := bounds.enumerated(self, atom))]
        if choices:
            pieces, atom = min(choices, key=lambda choice: (choice[1].height > 0, len(choice[0])))
            return self._in_each(pieces, atom, claim)
        flag = next((atom for atom in atoms if atom.sort == BOOL and atom.op.total is None), None)
        algebra = self.algebra
        return flag is not None and self._in_each(
            [(flag, algebra.true), (algebra.negate(flag), algebra.false)], flag, claim
        )

    def _in_each(self, pieces: list[bounds.Case], atom: Term, claim: Term) -> bool:
        substitute = self.algebra.substitute
        return all(self._within([condition], substitute(claim, {atom: piece})) for condition, piece in pieces)


def _atoms_outermost_first(claim: Term) -> list[Term]:
    found, seen = [claim], {claim}
    for term in found:
        # No one case covers all the values that a bound variable takes.
        for child in () if term.op is ops.LET or term.op is ops.LAMBDA else children_of(term):
            if child not in seen and len(found) < MAX_CASE_ATOMS:
                seen.add(child)
                found.append(child)
    return [term for term in found if term.op not in (ops.ADD, ops.MUL, ops.CONST)]
