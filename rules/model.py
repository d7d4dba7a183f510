"""What a `.rules` file says, once it is loaded and checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import Expr
from quotient.ir.source import Span


class Stage(Enum):
    """When lowering applies a rule. Saturation runs rules of every stage, but uphill ones only at max effort."""

    EAGER = "eager"  # `eager rule`: whenever it matches, even if the result costs more
    PLAIN = "plain"  # `rule`: when the result is cheaper
    LATE = "late"  # `late rule`: when the result is cheaper, after the eager rules have finished
    UPHILL = "uphill"  # `uphill rule`: never


def is_literal_variable(node: Expr) -> bool:
    """Whether this is a `$c`, which matches only a literal."""
    return node.op is ops.VAR and bool(node.value.startswith("$"))


@dataclass(frozen=True, eq=False)
class Rule:
    """The statement `lhs => rhs if guard`. Every variable in a pattern is a pattern variable."""

    name: str
    lhs: Expr
    rhs: Expr
    guard: Expr | None
    span: Span  # the whole statement
    both_ways: bool = False
    stage: Stage = Stage.PLAIN
    comment: str = ""  # the comment lines directly above it
    dual_of: str = ""  # the name of the rule from which a `dual` statement derived it

    @cached_property
    def text(self) -> str:
        """The rule as its file has it. A dual is written out as the `rule` statement that it stands for."""
        if not self.dual_of:
            return self.span.text
        stage = "" if self.stage is Stage.PLAIN else f"{self.stage.value} "
        guard = "" if self.guard is None else f" if {self.guard}"
        return f"{stage}rule {self.name}: {self.lhs} {'<=>' if self.both_ways else '=>'} {self.rhs}{guard}"

    @cached_property
    def rewrites(self) -> tuple[Rewrite, ...]:
        forward = Rewrite(self, self.lhs, self.rhs, backward=False)
        return (forward, Rewrite(self, self.rhs, self.lhs, backward=True)) if self.both_ways else (forward,)


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One direction of a rule."""

    rule: Rule
    lhs: Expr
    rhs: Expr
    backward: bool


@dataclass(frozen=True)
class RuleTest:
    """The statement `test expr => expected assuming ... by rule`. `expected` is None for `stays`."""

    expr: Expr
    expected: Expr | None
    assumptions: tuple[Expr, ...]
    by: str | None
    span: Span


@dataclass(frozen=True, eq=False)
class RuleSet:
    """The rules, tests and declarations of some files and of all that they include, in the order read."""

    rules: tuple[Rule, ...] = ()
    tests: tuple[RuleTest, ...] = ()
    sorts: tuple[str, ...] = ()
    operators: tuple[DeclaredOp, ...] = ()
    declared_at: Mapping[str, Span] = field(default_factory=dict, repr=False)  # by the operator's name

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)
