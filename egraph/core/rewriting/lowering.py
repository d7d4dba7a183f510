"""Lowering: rewriting an expression greedily, in two passes over its normal form.

The first pass, the normaliser, multiplies out and applies rules so that equal parts meet and cancel. The second, the
finisher, finds the cheapest way to write what is left. With `0 <= j < 4`, the input `(i * 4 + j) // 4 * n + k * n` is
read as the polynomial `n * ((4 * i + j) // 4) + k * n`, normalised to `i * n + k * n`, and finished as `(i + k) * n`.

This module sets up both passes under a query's assumptions, and runs them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from quotient.core.facts.prover import Facts, NoShortProofError
from quotient.core.limits import Limits
from quotient.core.matching.library import Library, library_for
from quotient.core.rewriting.assumptions import read_query
from quotient.core.rewriting.finisher import Finisher
from quotient.core.rewriting.normaliser import Normaliser
from quotient.core.rewriting.rewriter import Rewriter
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import Builtin, Match, Plain
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import Term, moves_a_constant
from quotient.core.tuning import MAX_EXPLORED_COST, MAX_HEIGHT, MAX_READ_HEIGHT, MAX_ROUNDS
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, HAS_BITS, IMPURE, PARTIAL, UNIQUE, Expr, postorder
from quotient.query.model import Query
from quotient.query.options import Options


class Lowering:
    """The terms, facts and rewriters of one query. `convert` makes a term of an expression, and `spell` goes back.

    With `lazily`, the assumptions are taken as written until a proof about the input gets stuck. They are then
    normalised, and `normalise`, `facts` and `finish` change.
    """

    def __init__(self, query: Query, options: Options, limits: Limits, lazily: bool) -> None:
        self.identities, assumed = read_query(query, options, limits)
        self.input, self.assumptions = self.identities.exprs[0], assumed.exprs
        self.normalises = options.builtin
        self.algebra, self.convert, self.workspace = assumed.algebra, assumed.convert, assumed.workspace
        self.spell = self.workspace.spell
        library = library_for(options.rules)
        self._has_mask = _has_mask(self.input)
        self._library = self.workspace.library = library if self._has_mask else library.without_new_masks
        self.shortened: dict[Expr, Term] = {}  # tall parts of the input, and the terms that they first were
        self._assumed = assumed
        self._rounds = [self.input]  # the input, and each of its results that became cheaper when lowered again
        self._may_get_stuck = assumed.may_gain_by_normalising
        self._enter(assumed.written)
        if self._may_get_stuck and (not lazily or self.input.depth > MAX_HEIGHT or not self.facts.samples.count):
            self._normalise_assumptions()
        self.convert.shorten = self._shorten

    def _enter(self, context: Normaliser) -> None:
        workspace, flags = self.workspace, self.input.flags
        workspace.may_be_unsafe = False
        self.normalise = self._assumed.where_defined(context, [self.input], self.identities)
        self.facts = self.normalise.facts
        self.finish = Finisher(workspace, self.facts)
        workspace.may_be_unsafe = bool(flags & (UNIQUE | HAS_BINDER)) or (
            bool(flags & PARTIAL) and workspace.safety.may_be_undefined(self.facts, self.input)
        )

    def _normalise_assumptions(self) -> None:
        self._may_get_stuck = False
        self._enter(Normaliser(self.workspace, self._assumed.normalised, self.normalise))

    def _shorten(self, expr: Expr, tall: Term) -> Term:
        """Finish the lower part of a very deep input now, and seal it if it stays tall."""
        self.workspace.limits.allow_for(MAX_HEIGHT)
        self.shortened[expr] = tall
        normal = self.normalise(tall)
        if normal.height <= MAX_HEIGHT // 2:
            return normal
        finished = self.spell(self.finish(normal))
        sealed = self.algebra.leaf(finished, sealed=True)
        if sealed.sort == ops.INT and sealed.op is not ops.CONST:
            self.facts.bound(sealed, self.facts.value(normal))
        return sealed

    @cached_property
    def read(self) -> Conversion:
        """Makes terms for questions about expressions. Unlike `convert`, it rewrites nothing however tall they are."""
        leaf = self.algebra.leaf
        return Conversion(self.algebra, lambda expr, tall: tall if tall.height < MAX_READ_HEIGHT else leaf(expr, True))

    def conditions(self, facts: Facts) -> list[Term] | None:
        """Return what some facts assume beyond the query; None for those that only served to read its assumptions."""
        base = self.facts.claims
        return facts.claims[len(base) :] if facts.claims[: len(base)] == base else None

    def normal_form(self, expr: Expr) -> Term:
        """Return what the first pass makes of an expression."""
        if expr is not self.input:
            return self.normalise(self.convert(expr))
        known = len(self.convert.terms)
        term = self.convert(expr)
        self.workspace.limits.allow_for(len(self.convert.terms) - known)
        budget = self.facts.budget
        if self._may_get_stuck:
            budget.raises_when_stuck = True
            try:
                return self.normalise(term)
            except NoShortProofError:
                budget.raises_when_stuck = False
                self._normalise_assumptions()
            finally:
                budget.raises_when_stuck = False
        return self.normalise(term)

    def restrict(self, restriction: Callable[[Expr, Expr], Hazard | None]) -> None:
        """Forget what was lowered, and from now on take no step that a restriction finds a hazard in."""
        self._start_over(restriction, self._library)

    def keep_masks(self) -> None:
        """Forget what was lowered, and from now on write no mask as a multiple."""
        self._start_over(self.normalise.restriction, self._library.keeping_masks)

    def _start_over(self, restriction: Callable[[Expr, Expr], Hazard | None] | None, library: Library) -> None:
        self.workspace.library = library
        self.normalise, self.finish = Normaliser(self.workspace, self.facts), Finisher(self.workspace, self.facts)
        self.normalise.restriction = self.finish.restriction = restriction
        self._rounds = [self.input]
        if self.shortened:  # whose lower parts were rewritten while they were read
            self.convert.terms.clear()
            self.shortened.clear()
        if (log := self.workspace.log) is not None:
            log.turns, log.blocked, log.trials, log.applications = [], [], [], []

    def rounds(self, expr: Expr) -> Sequence[Expr]:
        """Return the expressions that are lowered in turn on the way from this one to its result."""
        return self._rounds if expr is self.input else (expr,)

    def lower(self, expr: Expr) -> Expr:
        """Return what both passes make of an expression."""
        return self.spell(self.finish(self.normal_form(self.rounds(expr)[-1])))

    def lower_input(self, steps: int) -> Expr:
        """Lower the input, with so many steps to decide it as a whole.

        A mask is written as arithmetic so that it can cancel, but what the rules make of that may have no way back:
        `(i * 16 + j) & 56` falls into two fields. So an input with a mask is also lowered with its masks kept whole.
        """
        workspace = self.workspace
        result = self._in_rounds(steps)
        if not (self._has_mask and result.args) or self.shortened or workspace.is_spent():
            return result
        first = self.normalise, self.finish, self._rounds, workspace.log
        workspace.log = None
        try:
            self.keep_masks()
            is_better = self._in_rounds(steps).cost < result.cost and not workspace.is_spent()
        finally:
            self.normalise, self.finish, self._rounds, workspace.log = first
            self.facts, workspace.library = self.normalise.facts, self._library
        if not is_better:
            return result
        self.keep_masks()
        return self._in_rounds(steps)

    def _in_rounds(self, steps: int) -> Expr:
        """Lower the input until that makes it no cheaper.

        Late rules build terms that the first pass has not seen. For `-z == (z + 1) * 4 // 3` the first round ends in
        `z >= 0 and z < 0`, and only the second in `False`.
        """
        normal = self._normalise_and_prove(self.input, steps)
        finished = self.finish(normal)
        while finished is not normal and len(self._rounds) < MAX_ROUNDS and not self.shortened:
            result = self.spell(finished)
            if result.depth > MAX_HEIGHT or self.normalise(self.convert(result)) is normal:
                break
            normal = self._normalise_and_prove(result, steps)
            again = self.finish(normal)
            if again.cost >= finished.cost or self.hazard(self.input, self.spell(again), one_step=False):
                break
            self._rounds.append(result)
            finished = again
        return self.spell(finished)

    def has_ties(self, expr: Expr) -> bool:
        """Whether a rule came close to helping somewhere in an expression's lowered forms."""
        normal = self.normal_form(expr)
        if self.finish(normal).cost > MAX_EXPLORED_COST:
            return False
        for root, rewriter in ((normal, self.normalise), (self.finish(normal), self.finish)):
            seen, stack = {root}, [root] if rewriter.declined else []
            while stack:
                term = stack.pop()
                if any(self._may_lead_on(root, term, tie, rewriter) for tie in rewriter.declined.get(term, ())):
                    return True
                stack += [arg for arg in term.args if arg not in seen]
                seen.update(term.args)
        return False

    def _may_lead_on(self, root: Term, term: Term, tie: Match, rewriter: Rewriter) -> bool:
        """Whether a tie is of a kind from which saturation has been seen to gain. A search costs six usual queries."""
        is_late = rewriter is self.finish
        if is_late and moves_a_constant(term, tie.after):
            return False
        other = self.algebra.substitute(root, {term: tie.after})
        normal = self.normalise(other)
        if min(self.finish(normal).cost, self.finish(other).cost) < self.finish(root).cost:
            return True
        if is_late:  # lowering cannot follow a tie that the first pass undoes
            return self.finish(normal) is root
        return normal is not root and term.op not in (ops.MIN, ops.MAX)

    def _normalise_and_prove(self, expr: Expr, steps: int) -> Term:
        """Return an expression's normal form or, for a claim that is decided in so many steps, its truth."""
        normal = self.normal_form(expr)
        if (
            not (steps and normal.sort == ops.BOOL and normal.args)
            or normal.flags & IMPURE
            or self.workspace.is_spent()
        ):
            return normal
        if (truth := self.facts.truth(normal, steps)) is None:
            return normal
        result = self.algebra.constant(truth)
        if self.hazard(self.spell(normal), self.spell(result)) is not None:
            return normal
        self.normalise.steps[normal] = Plain(result, Builtin.FACTS)
        self.normalise.results[normal] = self.normalise.results[self.convert(expr)] = result
        return result

    def hazard(self, old: Expr, new: Expr, one_step: bool = True) -> Hazard | None:
        if old is new or not (old.flags | new.flags or self.identities.scopes.binders):
            return None
        return self.workspace.safety.hazard(self.facts, old, new, one_step, None if one_step else self.normalise.where)


def _has_mask(root: Expr) -> bool:
    """Whether an expression has a `&` that is more than a remainder by a literal in another spelling."""
    if not root.flags & HAS_BITS:
        return False
    read = Conversion(Algebra())

    def is_low_mask(operand: Expr) -> bool:
        term = read(operand)
        return term.op is ops.CONST and term.const >= 0 and not term.const & term.const + 1

    return any(node.op is ops.BITAND and not any(map(is_low_mask, node.args)) for node in postorder(root))
