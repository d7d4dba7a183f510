"""A chain in the making: changes to one subterm at a time, in the lowering's own identities."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from quotient.core import Builtin, CompiledRule
from quotient.core.facts.prover import Facts
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.paths import Path, at, put

_MAX_WORK = 1_000_000  # in one chain: nodes rebuilt or looked at
_EDIT_WORK = 40


class Use(NamedTuple):
    """A rule at some bindings."""

    rule: CompiledRule
    bindings: dict[Expr, Expr]
    negated: bool = False
    lemmas: tuple[tuple[Expr, list[Edit]], ...] = ()  # from a clause of the guard to the claim that was proved for it


class Edit(NamedTuple):
    path: Path
    old: Expr
    new: Expr
    reason: Use | Builtin
    facts: Facts | None = None  # of the branch, if the edit was made in one
    backward: bool = False

    @property
    def key(self) -> Hashable:
        """Equal for edits that can be told as one step."""
        if isinstance(self.reason, Use):
            return self.reason.rule, *self.reason.bindings.values(), self.reason.negated, self.backward
        return self.reason if self.reason is Builtin.NORMALISE else (self.reason, self.old, self.new)


def undone(edits: list[Edit]) -> list[Edit]:
    return [edit._replace(old=edit.new, new=edit.old, backward=not edit.backward) for edit in reversed(edits)]


class Chain:
    """`current` is what the edits so far make of the start."""

    def __init__(self, start: Expr) -> None:
        self.current = start
        self.edits: list[Edit] = []
        self._work = 0

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise LimitError("the explanation is too long to write out; explain a part of the expression")

    def edit(self, path: Path, new: Expr, reason: Use | Builtin, facts: Facts | None = None) -> None:
        old = at(self.current, path)
        if new is not old:
            self.extend((), [Edit(path, old, new, reason, facts)])

    def extend(self, prefix: Path, edits: Iterable[Edit]) -> None:
        """Carry out, on the subterm at `prefix`, edits that were made for it alone."""
        for edit in edits:
            path = prefix + edit.path
            self.spend(_EDIT_WORK + len(path))
            self.edits.append(edit._replace(path=path) if prefix else edit)
            self.current = put(self.current, path, edit.new)
