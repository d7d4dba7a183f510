"""What a step's claims rest on, in the user's terms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from quotient.core import Context, Core
from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.scope import free_variables
from quotient.proof.model import Fact
from quotient.proof.wording import told_bounds, told_congruence
from quotient.rules.patterns import clauses_of

_MAX_SHOWN_COST = 40  # of a part whose bounds are worth a line


class Premises:
    """Finds the assumptions, branch conditions and bounds to show beside a claim."""

    def __init__(self, core: Core, assumptions: tuple[Expr, ...]) -> None:
        self._core = core
        self._bare = core.context.without_assumptions()
        self._assumptions = assumptions

    def fact(self, claim: Expr, branch: Context | None, conditions: list[Expr]) -> Fact:
        """Return a claim with what it rests on, in a branch that has these conditions."""
        restore = self._core.restore
        variables = set(free_variables(claim))
        if not variables or claim.op is ops.KNOWN:
            return Fact(restore(claim))
        known = tuple(bound for bound in self._bounds(claim, branch or self._core.context) if bound != repr(claim))
        if self._bare.decided(claim):
            return Fact(restore(claim), (), known)
        local = {part: set(free_variables(part)) for condition in conditions for part in clauses_of(condition)}
        candidates = self._everywhere | local
        # What bounds the claim's variables, and what bounds those bounds.
        near = variables.union(*[own for own in candidates.values() if not own.isdisjoint(variables)])
        given = [fact for fact, own in candidates.items() if not own.isdisjoint(variables) or (own and own <= near)]
        return Fact(restore(claim), tuple(map(restore, given)), known)

    @cached_property
    def _everywhere(self) -> dict[Expr, set[Expr]]:
        """What is given throughout the query, with its variables."""
        claims = [part for assumption in self._assumptions for part in clauses_of(assumption)]
        if required := self._core.requirements:
            assumed = self._bare.assuming(*claims)
            claims += [claim for claim in required if assumed is not None and not assumed.decided(claim)]
        return {claim: set(free_variables(claim)) for claim in claims}

    def _bounds(self, claim: Expr, context: Context) -> Iterator[str]:
        """Yield the bounds on the sides of a comparison, or on the dividend in a claim about a remainder."""
        claim = claim.args[0] if claim.op is ops.NOT else claim
        for side in claim.args if claim.op.precedence is ops.Precedence.COMPARISON else ():
            periodic = side.op is ops.FLOORMOD and claim.op in (ops.EQ, ops.NE)
            part = side.args[0] if periodic else side
            if part.sort != ops.INT or part.op is ops.CONST or part.cost > _MAX_SHOWN_COST:
                continue
            value = context.value(part)
            shown = self._core.restore(part)
            congruence = list(told_congruence(shown, value)) if periodic else []
            yield from congruence or told_bounds(shown, value)
