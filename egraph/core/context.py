"""What is known at one place of a query, asked and answered in expressions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from quotient.core.facts import values
from quotient.core.facts.prover import Facts
from quotient.core.facts.samples import Samples
from quotient.core.facts.values import ANYTHING, Value
from quotient.core.matching.library import CompiledRule
from quotient.core.rewriting.finisher import Finisher
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.normaliser import Normaliser
from quotient.core.rewriting.rewriter import Rewriter
from quotient.core.tuning import CLAIM_STEPS, EXTRA_SERIES
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, LimitError
from quotient.ir.expr import TRUE, Expr


class Context:
    """The query's assumptions, with the conditions of the branches around a place.

    Asking applies no rule unless a method says so. A question may raise ContradictionError in a branch that is never
    taken, and LimitError for a literal too long to hold.
    """

    def __init__(self, lowering: Lowering, facts: Facts, wider: Context | None = None) -> None:
        self._lowering = lowering
        self._facts = facts
        self._wider = wider
        self._term = lowering.read

    @cached_property
    def _rewriter(self) -> Rewriter:
        lowering = self._lowering
        if not lowering.normalises:
            return lowering.finish if self._facts is lowering.facts else Finisher(lowering.workspace, self._facts)
        if self._facts is lowering.facts:
            return lowering.normalise
        wider = None if self._wider is None else self._wider._rewriter
        return Normaliser(lowering.workspace, self._facts, wider if isinstance(wider, Normaliser) else None)

    @property
    def claims(self) -> list[Expr]:
        """All that is assumed here, as the core has rewritten it."""
        return list(map(self._lowering.spell, self._facts.claims))

    @property
    def conditions(self) -> list[Expr]:
        """What is assumed here beyond the query's own assumptions."""
        return list(map(self._lowering.spell, self._lowering.conditions(self._facts) or ()))

    def assuming(self, *claims: Expr) -> Context | None:
        """Return a narrower context, or None if the claims plainly contradict this one."""
        facts = self._facts.assuming(*map(self._term, claims)) if claims else self._facts
        return None if facts is None else Context(self._lowering, facts, self)

    def without_assumptions(self) -> Context:
        """Return a context in which nothing is assumed."""
        return Context(self._lowering, Facts(self._lowering.algebra))

    def value(self, expr: Expr) -> Value:
        """Return an interval and a congruence that hold for an expression, with 0 and 1 for truths. It never raises."""
        try:
            if expr.sort == ops.BOOL and (truth := self.decided(expr)) is not None:
                return values.exactly(int(truth))
            return self._facts.value(self._term(expr)) if expr.sort == ops.INT else ANYTHING
        except (ContradictionError, LimitError):
            return ANYTHING

    def decided(self, claim: Expr) -> bool | None:
        """Return the truth of a claim if it is assumed or follows from intervals and congruences alone."""
        return self._facts.decided(self._term(claim))

    def truth(self, claim: Expr) -> bool | None:
        """Return the truth of a claim if the prover shows it with the work that a guard gets."""
        return self._facts.truth(self._term(claim))

    def is_nonnegative(self, expr: Expr) -> bool:
        """Whether an integer is shown never to be negative, with the work that a guard gets. It never raises."""
        try:
            return self._facts.at_most(self._lowering.algebra.zero, self._term(expr))
        except (ContradictionError, LimitError):
            return False

    def proves(self, claim: Expr, *, by_rules: bool = False, patience: int = 1) -> bool:
        """Whether the prover shows a claim, with `patience` times the work that a user's claim gets.

        With `by_rules`, the claim may be rewritten first.
        """
        term, steps = self._term(claim), CLAIM_STEPS * patience
        if self._facts.holds(term, steps):
            return True
        return by_rules and self._facts.holds(self._rewriter(term), steps)

    def simplified(self, expr: Expr) -> Expr:
        """Return what the rules make of an expression here, as they do of a guard. It may be unsafe to evaluate."""
        return self._lowering.spell(self._rewriter(self._term(expr)))

    def unproved(self, rule: CompiledRule, bindings: Mapping[Expr, Expr], matched: Expr = TRUE) -> Iterator[Expr]:
        """Yield the clauses of a rule's guard that are not proved, numeric ones first.

        A variable that the guard does not use needs no binding. `matched` tells the sort of a call that the rule leaves
        open.
        """
        lowering = self._lowering
        # The facts were normalised, so the terms that they are asked about must be too.
        read = lowering.normal_form if lowering.normalises else lowering.convert
        terms = [read(bindings[variable]) if variable in bindings else None for variable in rule.variables]
        registers = [lowering.algebra, lowering.convert(matched), None, *terms]
        return (clause for clause, check in rule.checks if not check(self._rewriter, registers))

    @property
    def has_samples(self) -> bool:
        """Whether a point is known that meets the assumptions, which shows that they are consistent."""
        return bool(self._facts.samples.count)

    def sampled(self, expr: Expr) -> Sequence[int]:
        """Return an expression's values at a few points that meet the assumptions."""
        return self._facts.samples.of(self._term(expr))

    def points(self, leaves: Sequence[Expr]) -> list[tuple[int, ...]]:
        """Return values for some variables and `?`s that are likely to meet the assumptions, many near their bounds."""
        terms = list(map(self._lowering.algebra.leaf, leaves))
        return [row for samples in self._series for row in zip(*map(samples.of, terms), strict=True)]

    @cached_property
    def _series(self) -> list[Samples]:
        return [Samples(self._facts, series=series) for series in range(1 + EXTRA_SERIES)]


class Contexts:
    """Gives one `Context` for each set of facts in a lowering."""

    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        self._made: dict[Facts, Context] = {}

    def of(self, facts: Facts) -> Context:
        if facts not in self._made:
            self._made[facts] = Context(self._lowering, facts)
        return self._made[facts]

    def branch(self, facts: Facts) -> Context | None:
        """Return the context of some facts, or None if they are just the query's own."""
        return None if facts is self._lowering.facts else self.of(facts)
