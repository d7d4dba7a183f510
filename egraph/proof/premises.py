"""What a step's claims rest on, in the user's terms."""

from __future__ import annotations

from collections.abc import Iterator

from quotient.core import clauses_of
from quotient.core.facts.prover import Facts
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.safety import always_evaluated_divisions
from quotient.core.terms.conversion import Conversion
from quotient.ir import ops
from quotient.ir.errors import ContradictionError
from quotient.ir.expr import Expr, const, make
from quotient.ir.scope import free_variables
from quotient.proof.model import Fact
from quotient.proof.wording import told_bounds, told_congruence

_MAX_SHOWN_COST = 40  # of a part whose bounds are worth a line


class Premises:
    def __init__(self, lowering: Lowering, assumptions: tuple[Expr, ...]) -> None:
        self._lowering = lowering
        self._convert = Conversion(lowering.algebra)  # which, unlike the lowering's, rewrites nothing
        self._bare = Facts(lowering.algebra)
        self._assumptions = assumptions
        self._given: dict[Expr, set[Expr]] | None = None

    def fact(self, claim: Expr, facts: Facts | None, conditions: list[Expr]) -> Fact:
        restore = self._lowering.restore
        variables = set(free_variables(claim))
        if not variables or claim.op is ops.KNOWN:
            return Fact(restore(claim))
        known = tuple(bound for bound in self._bounds(claim, facts or self._lowering.facts) if bound != repr(claim))
        if self._bare.decided(self._convert(claim)):
            return Fact(restore(claim), (), known)
        local = {part: set(free_variables(part)) for condition in conditions for part in clauses_of(condition)}
        candidates = self._everywhere() | local
        # What bounds the claim's variables, and what bounds those bounds.
        near = variables.union(*[own for own in candidates.values() if not own.isdisjoint(variables)])
        given = [fact for fact, own in candidates.items() if not own.isdisjoint(variables) or (own and own <= near)]
        return Fact(restore(claim), tuple(map(restore, given)), known)

    def _everywhere(self) -> dict[Expr, set[Expr]]:
        if self._given is None:
            claims = [part for assumption in self._assumptions for part in clauses_of(assumption)]
            assumed = Facts(self._lowering.algebra)
            divisions = always_evaluated_divisions(self._lowering.input)
            if divisions:
                assumed.assume(map(self._convert, claims))
            nonzero = [make(ops.NE, (division.args[1], const(0)), None, ops.BOOL) for division in divisions]
            claims += [claim for claim in nonzero if not assumed.decided(self._convert(claim))]
            self._given = {claim: set(free_variables(claim)) for claim in claims}
        return self._given

    def _bounds(self, claim: Expr, facts: Facts) -> Iterator[str]:
        """Of the sides of a comparison, or of the dividend in a claim about a remainder."""
        claim = claim.args[0] if claim.op is ops.NOT else claim
        for side in claim.args if claim.op.precedence is ops.Precedence.COMPARISON else ():
            periodic = side.op is ops.FLOORMOD and claim.op in (ops.EQ, ops.NE)
            part = side.args[0] if periodic else side
            if part.sort != ops.INT or part.op is ops.CONST or part.cost > _MAX_SHOWN_COST:
                continue
            try:
                value = facts.value(self._convert(part))
            except ContradictionError:  # a branch that is never taken
                continue
            shown = self._lowering.restore(part)
            congruence = list(told_congruence(shown, value)) if periodic else []
            yield from congruence or told_bounds(shown, value)
