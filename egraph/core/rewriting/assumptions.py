"""Reading a query's assumptions into facts, before its input is looked at.

An assumption about a compound term serves best in normal form: `(i * 4 + j) // 4 < n` says more as `i < n`, which is
how the input's own subterms will be written. But normalising assumptions costs more than most queries do. So they are
first taken as written, and normalised only when that is asked for. Shifts and masks are the exception: they become
arithmetic at once, so that `i < n << 3` says just what `i < n * 8` does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from quotient.core.facts.inequalities import Budget
from quotient.core.facts.prover import Facts
from quotient.core.limits import Limits
from quotient.core.matching.library import library_for
from quotient.core.rewriting.checkpoint import Checkpoint
from quotient.core.rewriting.log import Log
from quotient.core.rewriting.normaliser import Normaliser
from quotient.core.rewriting.rewriter import Workspace
from quotient.core.rewriting.safety import Safety, always_evaluated_partial_nodes
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import Term, is_comparison
from quotient.core.tuning import MANY_ASSUMPTIONS
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, UndefinedError
from quotient.ir.expr import HAS_BINDER, HAS_BITS, PARTIAL, Expr
from quotient.ir.identities import Identities
from quotient.query.model import Query
from quotient.query.options import Options


class Assumed:
    """The terms of some assumptions, and the context in which they hold as `written`."""

    def __init__(self, exprs: Sequence[Expr], identities: Identities, options: Options, limits: Limits) -> None:
        self.exprs = exprs
        self.algebra = Algebra()
        self.convert = Conversion(self.algebra)
        safety = Safety(self.convert, identities.scopes)
        library = library_for(options.rules).without_new_masks
        self.workspace = Workspace(self.algebra, library, limits, safety, may_be_unsafe=False)
        self.workspace.log = Log() if options.traced else None
        self._identities = identities
        claims = [part for claim in map(self.convert, exprs) for part in _conjuncts(claim)]
        self.size = len(self.algebra)  # as written
        limits.allow_for(self.size)
        if any(expr.flags & HAS_BITS for expr in exprs):
            reader = Normaliser(
                self.workspace, Facts(self.algebra, budget=Budget(0)), reads_assumptions=True, index=library.respelling
            )
            claims = [part for claim in claims for part in _conjuncts(reader(claim))]
        self._simple = [claim for claim in claims if _is_simple(claim)]
        self._compound = [claim for claim in claims if not _is_simple(claim)]
        self.may_gain_by_normalising = bool(self._compound and limits.proof_steps)
        facts = Facts(self.algebra, budget=Budget(limits.proof_steps))
        if claims:
            facts.assume(self._simple + self._compound)
        self.written = self.where_defined(Normaliser(self.workspace, facts), exprs, identities)
        if facts.relations and limits.proof_steps and not self._compound:
            facts.check_consistent()

    @cached_property
    def normalised(self) -> Facts:
        """The facts, with each compound assumption normalised under the bounds on variables."""
        self.workspace.may_be_unsafe = False  # an assumption's normal form is never evaluated
        bounds = Facts(self.algebra, budget=self.written.facts.budget)
        bounds.assume(self._simple)
        reader = Normaliser(self.workspace, bounds, reads_assumptions=True)
        normal = [part for claim in self._compound for part in _conjuncts(reader(claim))]
        facts = Facts(self.algebra, bounds)
        facts.assume([claim for claim in normal if claim is not self.algebra.true])
        facts.check_consistent()
        return self.where_defined(Normaliser(self.workspace, facts), self.exprs, self._identities).facts

    def where_defined(self, context: Normaliser, exprs: Sequence[Expr], identities: Identities) -> Normaliser:
        """Return a context in which what the expressions always evaluate is defined, or raise UndefinedError."""
        algebra, restore = self.algebra, identities.restore
        claims: dict[Term, Expr] = {}
        for expr in exprs:
            for node, needed in always_evaluated_partial_nodes(expr) if expr.flags & PARTIAL else ():
                claim = self.workspace.safety.claim(needed)
                if not context.facts.decided(claim):
                    normal = context(claim)
                    if normal is algebra.false:
                        raise UndefinedError(f"{node.op.failure}: {restore(node)!r} is always evaluated")
                    claims[claim] = claims[normal] = node
        if not claims:
            return context
        facts = Facts(algebra, context.facts)
        try:
            facts.assume(claims)
        except ContradictionError:
            shown = ", ".join(dict.fromkeys(repr(restore(node)) for node in claims.values()))
            failures = " or ".join(dict.fromkeys(node.op.failure for node in claims.values()))
            raise UndefinedError(f"{failures}: at every point, one of {shown} is undefined") from None
        return Normaliser(self.workspace, facts, context)


def read_query(query: Query, options: Options, limits: Limits) -> tuple[Identities, Assumed]:
    """Return the query's input with its identities, and its assumptions as facts.

    The assumptions come from the query's `assumption_cache`, if it has one and they have been read before.
    """
    cache = query.assumption_cache
    if cache is None or query.expr.flags & HAS_BINDER:  # whose variables must be told from the assumptions'
        identities = Identities([query.expr, *query.assumptions])
        return identities, Assumed(identities.exprs[1:], identities, options, limits)
    identities = Identities([query.expr])
    if options.rules in cache:
        assumed: Assumed = cache[options.rules].restore()
        assumed.workspace.limits = limits
        limits.allow_for(assumed.size)
        return identities, assumed
    assumed = Assumed(query.assumptions, Identities([]), options, limits)
    for facts in (assumed.written.facts, *([assumed.normalised] if assumed.may_gain_by_normalising else [])):
        facts.draw_samples(all_series=len(facts.claims) > MANY_ASSUMPTIONS)  # so that they are kept too
    if not limits.out_of_time:
        cache[options.rules] = Checkpoint(assumed)
    return identities, assumed


def _conjuncts(claim: Term) -> tuple[Term, ...]:
    return claim.args if claim.op is ops.AND else (claim,)


def _is_simple(claim: Term) -> bool:
    """Whether a claim is about variables alone, so that it is its own normal form."""
    return not any(atom.args for atom in claim.args[0].atoms) if is_comparison(claim) else not claim.args
