"""All that was done to an e-graph, as a list of entries.

What an entry does depends only on the terms in the e-graph, never on egglog's ids or on the order of its rows. So
playing a journal again gives the same e-graph, in any process. That is how a run is explained afterwards, and how an
e-graph outlives an interrupt.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, TypeAlias

from quotient.core import Application
from quotient.ir.expr import Expr
from quotient.saturation.compiler import EgglogRule
from quotient.saturation.merges import Merge
from quotient.saturation.program import Program


class Add(NamedTuple):
    """Python adds terms, and merges some."""

    terms: tuple[Expr, ...] = ()
    merges: tuple[Merge, ...] = ()


class Grant(NamedTuple):
    """A request is met: a guard holds of these terms, or Python has dealt with the match."""

    rule: EgglogRule
    terms: tuple[Expr, ...]
    restated: tuple[tuple[Expr, Expr], ...] = ()  # as in `Use`


class Grants(NamedTuple):
    answers: tuple[Grant, ...]


class Result(NamedTuple):
    """What Python has computed for a rule, from the literals with some codes. None stands for no value."""

    rule: EgglogRule
    codes: tuple[int, ...]
    value: Expr | None


class Results(NamedTuple):
    results: tuple[Result, ...]


class Assume(NamedTuple):
    """Properties get the values that the user has stated. Each merge is from a property to its value."""

    values: tuple[Merge, ...]


class Read(NamedTuple):
    """Properties that the user wrote as terms are merged with their values."""

    values: tuple[Merge, ...]


class Derive(NamedTuple):
    """Rules that merge nothing run once: facts, and those that mark where an `unless` holds."""

    rules: tuple[EgglogRule, ...]


class Rank(NamedTuple):
    """Every e-class gets a rank."""


class Choose(NamedTuple):
    """The e-classes are chosen whose rank is at least `low` and below `high`."""

    low: int
    high: int


class Apply(NamedTuple):
    """Rules apply all their matches at once, or only those in the chosen e-classes."""

    rules: tuple[EgglogRule, ...]
    only_chosen: bool = False

    def rulesets(self, kind: str) -> list[str]:
        return [f"{kind}{'-chosen' * self.only_chosen}-{rule.number}" for rule in self.rules]


class Push(NamedTuple):
    """The e-graph is kept for `pop` to go back to."""


class Begin(NamedTuple):
    """An iteration begins. This changes nothing."""


class Note(NamedTuple):
    """What Python knows of an iteration that egglog does not. This changes nothing."""

    rules: tuple[EgglogRule, ...]  # that may apply their matches
    applications: tuple[Application, ...]  # the matches that Python did not apply
    held_back: Counter[str]  # those that it put off, by rule


Entry: TypeAlias = Add | Grants | Results | Assume | Read | Derive | Rank | Choose | Apply | Push | Begin | Note


class Journal(NamedTuple):
    program: Program
    threaded: bool  # whether the e-graph may grow large, or be used from several threads
    entries: list[Entry]

    def copy(self) -> Journal:
        return self._replace(entries=list(self.entries))
