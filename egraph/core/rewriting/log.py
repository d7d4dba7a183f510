"""Everything that a traced run tried. Writing here builds no term and proves nothing, so the run stays the same."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import NamedTuple, Protocol

from quotient.core.matching.library import CompiledRule
from quotient.core.matching.templates import Judge
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import History, Match
from quotient.core.terms.term import Term
from quotient.ir.expr import Expr
from quotient.query.report import Outcome


class Judged(History, Judge, Protocol):
    """A rewriter, as the log knows it."""


class Turn(NamedTuple):
    """Lowering looked for a rule's matches in `subject`, which is the term or its negation."""

    context: Judged
    rule: CompiledRule
    term: Term
    subject: Term
    iteration: int


class Blocked(NamedTuple):
    """A match that lowering did not apply, for a clause of its guard or for a hazard."""

    context: Judged
    rule: CompiledRule
    term: Term
    bindings: tuple[Term, ...]
    cause: Expr | Hazard
    iteration: int


class Trial(NamedTuple):
    """A match that lowering was free to apply. It did, if this is the context's step from the term."""

    context: Judged
    term: Term
    match: Match
    cost: int  # of the right side, with its children rewritten
    iteration: int


class Unmet(NamedTuple):
    """A premise or an `unless` that stood against a match, in the user's own names."""

    clause: Expr  # as the rule has it
    claim: Expr  # at the match's bindings
    reason: str
    open: bool = False  # whether to assume the claim would meet it


class Application(NamedTuple):
    """A match in an expression, and what came of it."""

    rule: CompiledRule
    before: Expr
    bindings: tuple[Expr, ...]  # of as many of its variables as were bound
    outcome: Outcome
    after: Expr | None
    cause: Expr | Hazard | Unmet | None
    iteration: int


class Log:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.blocked: list[Blocked] = []
        self.trials: list[Trial] = []
        self.applications: list[Application] = []
        self.iteration = 0  # of saturation; 0 before the first
        self.seconds: defaultdict[CompiledRule | None, float] = defaultdict(float)  # without the rules tried meanwhile
        self.rule: CompiledRule | None = None  # whose clock is running
        self._since = time.process_time()

    def charge_to(self, rule: CompiledRule | None) -> None:
        now = time.process_time()
        self.seconds[self.rule] += now - self._since
        self.rule, self._since = rule, now

    def turn(self, context: Judged, rule: CompiledRule, term: Term, subject: Term) -> None:
        self.turns.append(Turn(context, rule, term, subject, self.iteration))
        if rule not in self.seconds:  # compiling it, once in a process, is not work on this query
            self.charge_to(None)
            _ = rule.matcher, rule.symbolic_checks, rule.build
        self.charge_to(rule)

    def block(
        self, context: Judged, rule: CompiledRule, term: Term, bindings: tuple[Term, ...], cause: Expr | Hazard
    ) -> None:
        self.blocked.append(Blocked(context, rule, term, bindings, cause, self.iteration))

    def trial(self, context: Judged, term: Term, match: Match, cost: int) -> None:
        self.trials.append(Trial(context, term, match, cost, self.iteration))
