"""The first pass: toward the normal form, in which equal parts meet and cancel.

At each term it asks whether the facts fix its value, then inlines a `let` or a call, then tries the rules, and then the
assumed equations. A branch of a `select`, and an operand of `and` or `or`, is rewritten by a normaliser of its own,
which also assumes what must hold for it to matter. So `select(x > 0, abs(x), y)` becomes `select(x > 0, x, y)`. What a
wider context has found holds in a narrower one, and is reused.
"""

from __future__ import annotations

from itertools import repeat

from quotient.core.facts.prover import Facts
from quotient.core.matching.library import Index
from quotient.core.rewriting import structure
from quotient.core.rewriting.rewriter import Rewriter, Workspace
from quotient.core.rewriting.steps import Builtin, Change, Descent, Inherited, Plain, RewriteStep
from quotient.core.terms.algebra import children_of
from quotient.core.terms.term import Term, is_comparison
from quotient.core.tuning import (
    MATCH_WORK,
    MAX_CONDITIONS,
    MAX_INLINING_DEPTH,
    MAX_NEIGHBOURS,
    MAX_NESTED_GUARDS,
    READING_SHARE,
    SMALL_JUNCTION,
    TERM_WORK,
    WIDE_TERM,
)
from quotient.ir import ops
from quotient.ir.errors import ContradictionError
from quotient.ir.expr import HAS_BINDER, IMPURE, PARTIAL


class Normaliser(Rewriter):
    """Applies eager and plain rules and the facts. A branch is rewritten in a context of its own."""

    def __init__(
        self,
        workspace: Workspace,
        facts: Facts,
        wider: Normaliser | None = None,
        depth: int = 0,
        reads_assumptions: bool = False,
        index: Index | None = None,
    ) -> None:
        library = workspace.library
        super().__init__(
            workspace, facts, index or (library.quick if workspace.limits.is_fast else library.normalising)
        )
        self._reads_assumptions = reads_assumptions  # which are not worth trying to prove
        self._share = READING_SHARE if reads_assumptions else 1 if wider is None else wider._share
        self._wider = wider
        self.restriction = None if wider is None else wider.restriction
        self._depth = depth
        self._unfixed: set[Term] = set()  # wide terms that equal one which the facts did not fix to a value
        self._narrower: dict[Facts, Normaliser] = {}

    def proves(self, claim: Term) -> bool:
        """Whether a guard holds. What the guard itself divides or compares is normalised first."""
        workspace = self.workspace
        decided = self.facts.decided(claim)
        if decided is not None:
            return decided
        if not all(self.facts.samples.of(claim)):
            return False
        if workspace.guards >= MAX_NESTED_GUARDS:
            return self.facts.holds(claim)
        workspace.guards += 1
        try:
            return self(claim) is self._algebra.true
        finally:
            workspace.guards -= 1

    def _descend(self, term: Term) -> RewriteStep | None:
        if not term.args:
            return None
        wider = self._wider
        if wider is not None and (known := wider.results.get(term, term)) is not term:
            return Inherited(known, wider)
        if term.op is ops.SELECT:
            changes = self._branches(term)
        elif term.op.lazy:
            changes = self._junction(term)
        else:
            children = children_of(term)
            context = self._outside_of(term) if term.flags & HAS_BINDER else self
            new = tuple([context.rewrite(child) for child in children])
            if new == children:
                return None
            after = self._algebra.rebuild(term, new)
            return None if after is term else Descent(after, list(map(Change, children, new, repeat(context))))
        if all(change.before is change.after for change in changes):
            return None
        after = self._algebra.rebuild(term, [change.after for change in changes])
        return None if after is term else Descent(after, changes)

    def _outside_of(self, term: Term) -> Normaliser:
        """Return the nearest context whose conditions say nothing of a variable that the term binds anew."""
        bound = structure.bound_by(term)
        context = self
        while context._wider is not None and any(claim.leaves & bound for claim in context.facts.claims):
            context = context._wider
        return context

    def where(self, conditions: list[Term], term: Term) -> Term:
        return self._under(list(map(self, conditions)), term).after

    def _under(self, conditions: list[Term], term: Term) -> Change:
        """Rewrite a term where some conditions hold."""
        relevant = [c for c in conditions if c.leaves & term.leaves or (self.facts.relations and c.leaves)]
        if relevant and term.op is not ops.CONST and self._depth < MAX_CONDITIONS and not self._is_spent():
            self._algebra.work += MATCH_WORK
            facts = self.facts.assuming(*relevant)
            if facts is not None:
                if facts not in self._narrower:
                    self._narrower[facts] = Normaliser(self.workspace, facts, self, self._depth + 1)
                try:
                    return Change(term, self._narrower[facts](term), self._narrower[facts])
                except ContradictionError:  # the conditions never hold, so any equal term will do
                    del self._narrower[facts]
        return Change(term, self(term), self)

    def _branches(self, select: Term) -> list[Change]:
        condition = self(select.args[0])
        return [
            Change(select.args[0], condition, self),
            self._under([condition], select.args[1]),
            self._under([self._algebra.negate(condition)], select.args[2]),
        ]

    def _junction(self, junction: Term) -> list[Change]:
        """Rewrite each operand of `and` or `or` where the others do not decide the whole, as only there it matters."""
        # Where evaluating an operand can fail or has an effect, only the operands before it can be relied on.
        in_order = junction.flags & IMPURE or (self.workspace.may_be_unsafe and junction.flags & PARTIAL)
        if not in_order:
            changes = [Change(operand, self(operand), self) for operand in junction.args]
            if any(change.before is not change.after or change.after.op is ops.CONST for change in changes):
                return changes
        if self._is_spent():
            return [Change(operand, self(operand), self) for operand in junction.args]
        operands = list(junction.args)
        changes = []
        for place, operand in enumerate(junction.args):
            others = operands[max(0, place - MAX_NEIGHBOURS) : place]
            others += [] if in_order else operands[place + 1 : place + MAX_NEIGHBOURS]
            others = [other for other in others if other.leaves & operand.leaves]
            self._algebra.work += TERM_WORK + 3 * len(others)
            conditions = others if junction.op is ops.AND else list(map(self._algebra.negate, others))
            is_worth_a_context = (
                junction.cost <= SMALL_JUNCTION or not is_comparison(operand) or self._may_decide(conditions, operand)
            )
            changes.append(self._under(conditions if is_worth_a_context else [], operand))
            operands[place] = changes[-1].after
        return changes

    def _may_decide(self, conditions: list[Term], claim: Term) -> bool:
        """Whether a claim has one value at all the samples that meet the conditions."""
        sample = self.facts.samples.of
        return len({value for value, *met in zip(sample(claim), *map(sample, conditions), strict=True) if all(met)}) < 2

    def _at_root(self, term: Term) -> RewriteStep | None:
        if term.op is ops.CONST or (term.op is ops.VAR and not self.facts.claims):
            return None
        if not term.flags & IMPURE and term not in self._unfixed and (literal := self._fixed_value(term)) is not None:
            return Plain(literal, Builtin.FACTS)
        if term.op.total is None and term.args and (step := self._reduce(term)) is not None:
            return step
        match = self._apply_a_rule(term)
        if match is None:
            return self._use_an_equation(term) if self.facts.equations else None
        if len(match.after.args) > WIDE_TERM:
            self._unfixed.add(match.after)
        return match

    def _fixed_value(self, term: Term) -> Term | None:
        if self._is_spent():
            return None
        if self._reads_assumptions and term.sort == ops.BOOL and not self.workspace.guards:
            truth = self.facts.decided(term)
            return None if truth is None else self._algebra.constant(truth)
        return self.facts.constant(term)

    def _reduce(self, term: Term) -> Plain | None:
        step = None if self._is_spent() and term.op is not ops.PROJECT else structure.reduce(self._algebra, term)
        if step is None or self._hazard(term, step.after) is not None:
            return None
        if step.after.cost < term.cost:
            return step
        if self._depth > MAX_INLINING_DEPTH:
            return None
        return step if self(step.after).cost <= term.cost else None

    def _use_an_equation(self, term: Term) -> Plain | None:
        """Subtract a multiple of something that is assumed to be 0, if that leaves less."""
        if term.sort != ops.INT or term.flags & IMPURE:
            return None
        self._algebra.work += len(self.facts.equations)
        for zero in () if self._is_spent() else self.facts.equations:
            if len(zero.summands) < 2 or zero.flags & ~PARTIAL or (zero.flags and self.workspace.may_be_unsafe):
                continue
            for monomial, coefficient in zero.summands.items():
                times, remainder = divmod(term.summands.get(monomial, 0), coefficient)
                if times and not remainder:
                    after = self._algebra.combine(((term, 1), (zero, -times)))
                    if (after.cost, after.key) < (term.cost, term.key) and not (
                        self.restriction and self._hazard(term, after)
                    ):
                        return Plain(after, Builtin.ASSUMPTION)
        return None
