"""An equality between two terms, with the reason for it."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from quotient.core import Alternative, Builtin, CompiledRule
from quotient.ir.expr import Expr


class Instance(NamedTuple):
    """A rule applied at a match."""

    rule: CompiledRule
    bindings: dict[Expr, Expr]
    # Each clause of the guard that was proved only through the e-graph, with the equal claim that the prover was given.
    restated: tuple[tuple[Expr, Expr], ...] = ()


class Lowered(NamedTuple):
    """The term after both passes of lowering."""


Reason: TypeAlias = Instance | Alternative | Lowered | Builtin


class Merge(NamedTuple):
    before: Expr
    after: Expr
    reason: Reason

    @property
    def rule(self) -> CompiledRule | None:
        return self.reason.rule if isinstance(self.reason, Instance | Alternative) else None
