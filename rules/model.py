"""What a `.rules` file says, once it is loaded and checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp, Property
from quotient.ir.expr import Expr
from quotient.ir.source import Span
from quotient.rules.externals import UsersFunction, checked_calls


class Stage(Enum):
    """When lowering applies a rule. Saturation runs rules of every stage, but uphill ones only at max effort."""

    EAGER = "eager"  # `eager rule`: whenever it matches, even if the result costs more
    PLAIN = "plain"  # `rule`: when the result is cheaper
    LATE = "late"  # `late rule`: when the result is cheaper, after the eager rules have finished
    UPHILL = "uphill"  # `uphill rule`: never


def is_literal_variable(node: Expr) -> bool:
    """Whether this is a `$c`, which matches only a literal."""
    return node.op is ops.VAR and bool(node.value.startswith("$"))


def label_of(variable: Expr) -> str:
    """Return the name under which a binding is shown. One that stands for `rows(m)` has that name, with no `$`."""
    name: str = variable.value
    return name if name[1:].isidentifier() else name.removeprefix("$")


@dataclass(frozen=True, eq=False)
class Rule:
    """The statement `lhs => rhs if guard`. Every variable in a pattern is a pattern variable.

    The statement `fact rows(t) = value` is a rule too. It has a property at the top of its left side, and the name
    `fact rows`. That of a relation has the right side `True`.
    """

    name: str
    lhs: Expr
    rhs: Expr
    guard: Expr | None
    span: Span  # the whole statement
    both_ways: bool = False
    stage: Stage = Stage.PLAIN
    comment: str = ""  # the comment lines directly above it
    dual_of: str = ""  # the name of the rule from which a `dual` statement derived it
    unless: Expr | None = None  # it does not fire where this is proved
    replacing: bool = False  # whether the node that it matched is no longer matched or extracted

    @property
    def is_fact(self) -> bool:
        return isinstance(self.lhs.op, Property)

    @property
    def title(self) -> str:
        """What a message calls it."""
        place = f"{self.span.source.name}:{self.span.line}"
        return f"the fact at {place}" if self.is_fact else f"rule `{self.name}` ({place})"

    @cached_property
    def text(self) -> str:
        """The rule as its file has it. A dual is written out as the `rule` statement that it stands for."""
        if not self.dual_of:
            return self.span.text
        stage = "" if self.stage is Stage.PLAIN else f"{self.stage.value} "
        guard = "" if self.guard is None else f" if {self.guard}"
        guard += "" if self.unless is None else f" unless {self.unless}"
        stage = f"replacing {stage}" if self.replacing else stage
        return f"{stage}rule {self.name}: {self.lhs} {'<=>' if self.both_ways else '=>'} {self.rhs}{guard}"

    @cached_property
    def rewrites(self) -> tuple[Rewrite, ...]:
        forward = Rewrite(self, self.lhs, self.rhs, False, self.guard)
        return (forward, Rewrite(self, self.rhs, self.lhs, True, self.guard)) if self.both_ways else (forward,)


class PremiseKind(Enum):
    IS = auto()  # the term and the value, both patterns, match in one e-class
    READ = auto()  # the term is a property, which has the value; for a relation, that is `True`
    CALL = auto()  # Python computes the term from literals, and gets the value; for a test, that is `True`


class Premise(NamedTuple):
    """What a rule asks of the e-graph or of Python, beside its left side. See `premises`."""

    kind: PremiseKind
    term: Expr
    value: Expr
    written: Expr  # the clause, or the part of the rule, from which it was made


class Need(Enum):
    """What an e-graph must hold for a rewrite to find anything that another of its rule does not."""

    SYMBOLS = auto()  # a term that is no literal, of a sort that has literals
    LARGE_LITERALS = auto()  # those on which egglog's arithmetic might overflow


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One direction of a rule. The fields after `guard` are set by `premises.with_premises`."""

    rule: Rule
    lhs: Expr
    rhs: Expr
    backward: bool
    guard: Expr | None
    premises: tuple[Premise, ...] = ()
    in_guard: int = 0  # how many of the premises come from the guard; the others serve the right side
    written: Mapping[Expr, Expr] = field(default_factory=dict)  # the part of the rule for each variable of a premise
    unless_about: tuple[Expr, ...] | None = None  # the variables on which its rule's `unless` depends
    finds_exceptions: bool = False  # whether it rewrites nothing, and its guard is that `unless`
    need: Need | None = None

    @property
    def needs_egraph(self) -> bool:
        """Whether only saturation can apply it."""
        return bool(self.premises) or self.unless_about is not None or self.lhs.op is ops.VAR or self.rule.is_fact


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
    facts: tuple[Rule, ...] = ()  # of the properties, which are among the `operators`
    functions: Mapping[str, UsersFunction] = field(default_factory=dict, repr=False)  # of the external operators

    @cached_property
    def computes_costs(self) -> bool:
        """Whether the cost of some operator is a formula."""
        return any(op.formula is not None for op in self.operators)

    @cached_property
    def replaces(self) -> bool:
        return any(rule.replacing for rule in self.rules)

    def calls(self) -> dict[str, Callable[..., Any]]:
        """Return a point for `evaluate` that computes each external operator, once for any arguments."""
        return checked_calls(self.operators, self.functions)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)
