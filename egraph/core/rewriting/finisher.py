"""The second pass: from the normal form to the cheapest way of writing it.

The normal form multiplies products out and moves constants out of quotients, so that parts can cancel. What has not
cancelled is now put together again: `i * n + j * n` becomes `(i + j) * n`, and `(x + 1) // 4 + 2` becomes
`(x + 9) // 4`. Products are not multiplied out again here, and a late rule applies only if it lowers the cost.
"""

from __future__ import annotations

from itertools import repeat

from quotient.core.facts.prover import Facts
from quotient.core.rewriting.rewriter import Rewriter, Workspace
from quotient.core.rewriting.steps import Builtin, Change, Descent, Match, Plain, RewriteStep
from quotient.core.terms.algebra import children_of
from quotient.core.terms.polynomials import Factoring
from quotient.core.terms.term import NONLINEAR, Term, is_comparison, moves_a_constant
from quotient.core.tuning import FINISHING_SHARE
from quotient.ir import ops


class Finisher(Rewriter):
    """Factors polynomials and applies late rules."""

    def __init__(self, workspace: Workspace, facts: Facts) -> None:
        library, is_fast = workspace.library, workspace.limits.is_fast
        super().__init__(workspace, facts, library.quick_finishing if is_fast else library.finishing)
        self._trial_index = library.quick_finishing if is_fast else library.finishing_trials
        self._share = FINISHING_SHARE
        self._factoring = Factoring(workspace.algebra)

    _at_root = Rewriter._apply_a_rule

    def _deserves_a_trial(self, term: Term, match: Match) -> bool:
        """Whether a match may pay once its children are rewritten. Moving a constant to a dearer place does not."""
        after = match.after
        is_futile = after.cost > term.cost and after.const != term.const and moves_a_constant(term, after)
        return not (is_futile and self.workspace.limits.prunes(match.rule))

    def _descend(self, term: Term) -> RewriteStep | None:
        if not term.args:
            return None
        if is_comparison(term):
            return self._compared(term)
        may_factor = term.shape & NONLINEAR and not self._is_spent()
        if may_factor and (factored := self._factoring.cheapest(term)) is not term:
            return Plain(factored, Builtin.NORMALISE)
        children = children_of(term)
        new = tuple([self.rewrite(child) for child in children])
        if new == children:
            return None
        after = self._algebra.rebuild(term, new, expand=False)
        return Descent(after, list(map(Change, children, new, repeat(self))))

    def _compared(self, claim: Term) -> RewriteStep | None:
        """Finish what a comparison compares, with and without its constant, which may go on the other side."""
        algebra, side = self._algebra, claim.args[0]
        best: Descent | None = None
        for offset in dict.fromkeys((-side.const, 0, 1) if claim.op is ops.GE else (-side.const, 0)):
            before = algebra.shift(side, offset)
            finished = self.rewrite(before)
            after = algebra.compare(claim.op, algebra.shift(finished, -offset))
            if after.cost < (claim if best is None else best.after).cost:
                best = Descent(after, [Change(before, finished, self)], offset)
        return best
