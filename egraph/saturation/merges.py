"""An equality between two terms, with the reason for it."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from quotient.core import Alternative, Builtin, CompiledRule, Use
from quotient.ir.expr import Expr


class Lowered(NamedTuple):
    """The term after both passes of lowering."""


Reason: TypeAlias = Use | Alternative | Lowered | Builtin


class Merge(NamedTuple):
    before: Expr
    after: Expr
    reason: Reason

    @property
    def rule(self) -> CompiledRule | None:
        return self.reason.rule if isinstance(self.reason, Use | Alternative) else None
