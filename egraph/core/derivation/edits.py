"""Changes to one subterm at a time, and chains of them. Expressions here have the core's identities."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from quotient.core.context import Context
from quotient.core.matching.library import CompiledRule
from quotient.core.rewriting.steps import Builtin
from quotient.core.tuning import EDIT_WORK, MAX_CHAIN_WORK
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.paths import Path, at, put


class Support(NamedTuple):
    """What met a premise of a rule: two terms in one e-class, or a property and its value."""

    term: Expr
    value: Expr
    statement: tuple[Expr, Expr, Any] | None  # for a property: equal terms, and the `Use` of the fact that stated it


class Use(NamedTuple):
    """A rule at some bindings."""

    rule: CompiledRule
    bindings: dict[Expr, Expr]
    # Each clause of the guard that was proved only through the e-graph, with the equal claim that the prover was given.
    restated: tuple[tuple[Expr, Expr], ...] = ()
    negated: bool = False  # whether the subterm is the negation of the rule's side
    lemmas: tuple[tuple[Expr, list[Edit]], ...] = ()  # from a clause of the guard to the claim that was proved for it
    supports: tuple[Support, ...] = ()


class Edit(NamedTuple):
    """The subterm at `path` goes from `old` to `new`, by a rule or a built-in step."""

    path: Path
    old: Expr
    new: Expr
    reason: Use | Builtin
    branch: Context | None = None  # in which it was made, unless the query's own facts are all that hold there
    backward: bool = False

    @property
    def key(self) -> Hashable:
        """Equal for edits that can be told as one step."""
        if isinstance(self.reason, Use):
            return self.reason.rule, *self.reason.bindings.values(), self.reason.negated, self.backward
        return self.reason if self.reason is Builtin.NORMALISE else (self.reason, self.old, self.new)


def undone(edits: list[Edit]) -> list[Edit]:
    """Return the edits that lead back."""
    return [edit._replace(old=edit.new, new=edit.old, backward=not edit.backward) for edit in reversed(edits)]


class Chain:
    """`current` is what the edits so far make of the start."""

    def __init__(self, start: Expr) -> None:
        self.current = start
        self.edits: list[Edit] = []
        self._work = 0

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_CHAIN_WORK:
            raise LimitError("the explanation is too long to write out; explain a part of the expression")

    def edit(self, path: Path, new: Expr, reason: Use | Builtin, branch: Context | None = None) -> None:
        old = at(self.current, path)
        if new is not old:
            self.extend((), [Edit(path, old, new, reason, branch)])

    def extend(self, prefix: Path, edits: Iterable[Edit]) -> None:
        """Carry out, on the subterm at `prefix`, edits that were made for it alone."""
        for edit in edits:
            path = prefix + edit.path
            self.spend(EDIT_WORK + len(path))
            self.edits.append(edit._replace(path=path) if prefix else edit)
            self.current = put(self.current, path, edit.new)
