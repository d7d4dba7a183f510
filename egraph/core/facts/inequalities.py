"""Proving that a polynomial is at least 0, by eliminating its atoms one at a time.

This is Fourier-Motzkin elimination as a depth-first search. A multiple of a known inequality is subtracted from the
goal so that one atom cancels, which leaves a goal that implies the first. To prove `n - i >= 0` given `n - j >= 0` and
`j - i >= 0`, subtracting the first leaves `j - i`, and the second leaves 0. A goal is done when its interval is not
negative, and is dropped when a sample refutes it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from math import gcd, inf

from quotient.core.facts import bounds
from quotient.core.facts.knowledge import Knowledge
from quotient.core.facts.relaxation import holds_when_relaxed
from quotient.core.facts.samples import Samples
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.polynomials import cofactor, exact_quotient, factors
from quotient.core.terms.term import NONLINEAR, Term
from quotient.core.tuning import (
    GUARD_STEPS,
    MAX_PROOF_DEPTH,
    MAX_PROOF_SUMMANDS,
    SUMMANDS_PER_STEP,
    TERM_WORK,
    WORK_PER_STEP,
)
from quotient.ir import ops


class Budget:
    """The steps of the present proof, which a context shares with all that narrow it."""

    def __init__(self, allowance: int = GUARD_STEPS) -> None:
        self.allowance = allowance  # for one guard; with 0, only values decide
        self.steps = 0
        self.end = 0  # the algebra's work at which the present proof is given up, whatever steps are left
        self.splits = 0  # cases entered, one within another
        self.raises_when_stuck = False


class Inequalities(Knowledge):
    """The arithmetic under `Facts`. Every attempt spends the budget's steps."""

    def __init__(self, algebra: Algebra, parent: Inequalities | None, budget: Budget | None) -> None:
        super().__init__(algebra, parent)
        self._parent = parent
        self.budget: Budget = parent.budget if parent else budget or Budget()
        self._in_proof = False
        self._proved: set[Term] = set()  # claims, and integer terms shown to be >= 0
        self._failed: dict[Term, int] = {}  # with the steps that the attempt had

    @cached_property
    def samples(self) -> Samples:
        """The points that meet the assumptions. They are drawn at first use, so assume everything before that."""
        outer = vars(self._parent).get("samples") if self._parent is not None and self._parent.claims else None
        return Samples(self, outer, redraw=bool(self.budget.allowance) and not self._in_proof)

    def _begin(self, steps: int) -> None:
        """Start a proof that may take so many steps."""
        self.budget.steps, self.budget.end = steps, self.algebra.work + steps * WORK_PER_STEP

    def _spend(self, steps: int) -> bool:
        """Count steps of the present proof, and return whether any are left."""
        budget, algebra = self.budget, self.algebra
        algebra.work += 2 * TERM_WORK
        budget.steps = budget.steps - steps if algebra.work < budget.end else 0
        return budget.steps > 0

    def _attempt(self, goal: Term, prove: Callable[[], bool]) -> bool:
        if goal in self._proved:
            return True
        if self._failed.get(goal, 0) >= self.budget.steps:
            return False
        self._failed[goal] = self.budget.steps  # set first, so that a goal is not its own subgoal
        self._spend(1)
        if prove():
            self._proved.add(goal)
            return True
        return False

    def _is_zero(self, term: Term) -> bool:
        return self._nonnegative(term) and self._nonnegative(self.algebra.scale(term, -1))

    def _nonnegative(self, term: Term, depth: int = 0) -> bool:
        verdict = self._screen(term)
        if verdict is not None:
            return verdict
        if depth > MAX_PROOF_DEPTH or len(term.summands) > MAX_PROOF_SUMMANDS:
            return False
        if not depth and self.budget.steps > 0 and holds_when_relaxed(self, term):
            return True
        goal = self._tightened(term)
        return self._attempt(goal, lambda: self._eliminate(goal, depth + 1))

    def _screen(self, term: Term) -> bool | None:
        """Whether `term >= 0` is evident, or evidently not provable."""
        low, high, _, _ = self.value(term)
        if low >= 0:
            return True
        return False if high < 0 or min(self.samples.of(term), default=0) < 0 else None

    def _tightened(self, term: Term) -> Term:
        """Return an equivalent goal that uses integrality: `4 * x + 3 >= 0` is `x >= 0`."""
        common = gcd(*term.summands.values())
        if common == 1:
            return term
        return self.algebra.sum({monomial: c // common for monomial, c in term.summands.items()}, term.const // common)

    def _eliminate(self, goal: Term, depth: int) -> bool:
        """Replace one atom by a bound on it, outermost atoms first, and prove what is left."""
        if self.value(goal)[0] >= 0:
            return True
        open_goals: list[Term] = []
        for atom in sorted(goal.atoms, key=lambda atom: -atom.height):
            if self.budget.steps <= 0:
                return False
            if not (atom.args or goal.shape & NONLINEAR or self.relations_on(atom)):
                continue
            weight = cofactor(self.algebra, goal, atom)
            sign = self._sign(weight, depth)
            if atom.op is (ops.MIN if sign > 0 else ops.MAX) and sign:
                # The goal holds just if it holds for each operand, so only an assumption on the atom can do better.
                rest = self.algebra.subtract(goal, self.algebra.multiply(weight, atom))
                each = (self.algebra.add(rest, self.algebra.multiply(weight, operand)) for operand in atom.args)
                if all(self._nonnegative(case, depth) for case in each):
                    return True
                if not self.relations_on(atom):
                    return False
            for subgoal in self._weakenings(goal, atom, weight, sign, depth) if sign else ():
                self._spend(1 + len(subgoal.args) // SUMMANDS_PER_STEP)
                verdict = self._screen(subgoal)
                if verdict:
                    return True
                if verdict is None:
                    open_goals.append(subgoal)
        open_goals.sort(key=lambda subgoal: subgoal.cost)
        if any(self._nonnegative(subgoal, depth) for subgoal in open_goals):
            return True
        return bool(goal.shape & NONLINEAR) and self._by_signs_of_factors(goal, depth)

    def _by_signs_of_factors(self, goal: Term, depth: int) -> bool:
        parts = factors(self.algebra, goal)
        odd = [part for part in parts if parts.count(part) % 2]
        if len(parts) > 1:
            signs = [self._sign(part, depth) for part in dict.fromkeys(odd)]
            product = self.algebra.one
            for part in parts:
                product = self.algebra.multiply(product, part)
            scale = exact_quotient(self.algebra, goal, product)
            return (
                scale is not None
                and not scale.summands
                and all(signs)
                and (signs.count(-1) + (scale.const < 0)) % 2 == 0
            )
        return False

    def _sign(self, term: Term, depth: int) -> int:
        """Return 1 if the term is proved to be at least 0, -1 if at most 0, and otherwise 0."""
        if not term.summands:
            return 1 if term.const >= 0 else -1
        if self._nonnegative(term, depth):
            return 1
        return -1 if self._nonnegative(self.algebra.scale(term, -1), depth) else 0

    def _weakenings(self, goal: Term, atom: Term, weight: Term, sign: int, depth: int) -> Iterator[Term]:
        """Yield terms without the atom, each of which implies the goal if it is at least 0."""
        algebra = self.algebra
        known = bounds.inequalities(self, atom, sign < 0, lambda term: self._nonnegative(term, depth))
        known += self.relations_on(atom)
        end = self.value(atom)[sign < 0]
        if end not in (inf, -inf) and (weight.summands or atom.args):
            known.append(algebra.scale(atom, sign, -sign * int(end)))
        for fact in known:
            algebra.work += TERM_WORK
            if algebra.work > self.budget.end:
                return
            slope = cofactor(algebra, fact, atom)
            low, high, _, _ = self.value(slope)
            if (low < 0 if sign > 0 else high > 0) or slope is algebra.zero:
                continue
            if not (weight.summands or slope.summands):
                common = gcd(weight.const, slope.const)
                stretch, times = abs(slope.const) // common, abs(weight.const) // common
                yield algebra.combine(((goal, stretch), (fact, -times)), stretch - 1)
                continue
            ratio = exact_quotient(algebra, weight, slope)
            if ratio is not None and self.value(ratio)[0] >= 0:
                yield algebra.subtract(goal, algebra.multiply(ratio, fact))
            elif low > 0 or high < 0:
                # goal >= 0 follows from |slope| * (goal + 1) > 0.
                stretched = algebra.multiply(slope, algebra.shift(goal, 1))
                yield algebra.combine(((stretched, sign), (algebra.multiply(weight, fact), -sign)), -1)
