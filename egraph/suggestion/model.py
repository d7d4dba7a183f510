"""What `suggest` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from quotient.ir.expr import Expr
from quotient.rules.model import Rule, RuleSet


@dataclass(frozen=True, repr=False)
class Suggestion:
    """A verified rule that turns `expr` into `goal`. If there is none, this is false and `reason` tells why."""

    expr: Expr
    goal: Expr | None  # None if none was given and nothing cheaper was found
    text: str = ""  # a `.rules` file, with the rule and its test
    rules: RuleSet | None = None  # that file, loaded
    reason: str = ""
    counterexample: Mapping[str, Any] | None = None  # a point at which the two differ
    # The rules by which the loaded ones get there already, which may be none if the normal form does; or else None.
    reached_by: tuple[str, ...] | None = None

    @property
    def rule(self) -> Rule | None:
        return None if self.rules is None else self.rules.rules[0]

    def to_json(self) -> dict[str, Any]:
        """Return what `suggest --json` prints."""
        rule = self.rule
        return {
            "input": str(self.expr),
            "goal": None if self.goal is None else str(self.goal),
            "name": None if rule is None else rule.name,
            "text": self.text or None,
            "reason": self.reason or None,
            "counterexample": None if self.counterexample is None else dict(self.counterexample),
            "reached_by": None if self.reached_by is None else list(self.reached_by),
        }

    def __bool__(self) -> bool:
        return self.rules is not None

    def __str__(self) -> str:
        return self.text or self.reason

    def __repr__(self) -> str:
        return f"<suggestion: {self.reason if self.rule is None else ' '.join(self.rule.text.split())}>"
