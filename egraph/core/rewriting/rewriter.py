"""The greedy loop: children first, then the first rule that helps, until nothing changes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from quotient.core.facts.prover import Facts
from quotient.core.limits import Limits
from quotient.core.matching.library import CompiledRule, Index, Library, failed_clause
from quotient.core.matching.templates import Registers
from quotient.core.rewriting.log import Log
from quotient.core.rewriting.safety import Hazard, Safety
from quotient.core.rewriting.steps import Match, Step
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.spelling import Spelling
from quotient.core.terms.term import COMPARISONS, Term
from quotient.core.tuning import (
    MAX_GROWN_HEIGHT,
    MAX_LOOKAHEAD,
    MAX_NESTING,
    MAX_RIVALS,
    MAX_UPHILL_MATCHES,
    MAX_WIDTH,
    NARROW_SUM,
    TRIAL_PASSES,
    WIDTH_PER_MATCH,
)
from quotient.ir import deadline, ops
from quotient.ir.expr import Expr
from quotient.rules.model import Stage


@dataclass
class Workspace:
    """What all the contexts of one query share."""

    algebra: Algebra
    library: Library
    limits: Limits
    safety: Safety
    spell: Spelling = field(default_factory=Spelling)
    may_be_unsafe: bool = True  # whether a step can be unsafe, and so must be checked
    has_pruned: bool = False  # whether a match was dropped for its cost alone
    has_matched_users_rule: bool = False
    nesting: int = 0
    lookahead: int = 0
    guards: int = 0  # being proved by rewriting, one within another
    log: Log | None = None  # kept only for a trace

    def is_spent(self) -> bool:
        """Whether a limit is reached. From then on terms are only put in normal form, in linear time."""
        limits = self.limits
        if self.algebra.size > limits.size:
            limits.matches = 0
        return limits.matches <= 0 or (limits.timed and limits.out_of_time)


class Rewriter(ABC):
    """Rewrites terms under one set of facts, each term once."""

    def __init__(self, workspace: Workspace, facts: Facts, index: Index) -> None:
        self.workspace = workspace
        self.facts = facts
        self.results: dict[Term, Term] = {}
        self.steps: dict[Term, Step] = {}
        self.declined: dict[Term, list[Match]] = {}  # matches that came close to making the term cheaper
        self._algebra = workspace.algebra
        self._index = index
        self.restriction: Callable[[Expr, Expr], Hazard | None] | None = None  # on steps, by a width or a target

    def __call__(self, term: Term) -> Term:
        results = self.results
        result = results.get(term)
        if result is not None:
            return result
        if term.op is ops.CONST:
            return term
        workspace = self.workspace
        if workspace.nesting > MAX_NESTING:
            return term
        deadline.check()
        workspace.nesting += 1
        passed = []
        try:
            while result is None:
                results[term] = term  # a term met again on the way is left as it is, which ends any cycle
                step = self._descend(term) or self._at_root(term)
                if step is None or step.after.height > max(term.height, MAX_GROWN_HEIGHT):
                    result = term
                else:
                    passed.append(term)
                    self.steps[term] = step
                    term = step.after
                    result = results.get(term)
        finally:
            workspace.nesting -= 1
        for earlier in passed:
            results[earlier] = result
        return result

    def proves(self, claim: Term) -> bool:
        return self.facts.holds(claim)

    def below(self, term: Term) -> Step | None:
        """Return the step that rewrites a term's children and leaves its root alone, if any of them changes."""
        return self._descend(term)

    @abstractmethod
    def _descend(self, term: Term) -> Step | None:
        """Rewrite the children."""

    def _at_root(self, term: Term) -> Step | None:
        return self._apply_a_rule(term)

    def _apply_a_rule(self, term: Term) -> Match | None:
        """A comparison is also matched negated, so that a rule about `>=` or `==` serves `<` or `!=`."""
        match = self._first_helpful(term, term)
        if match is None and term.op in COMPARISONS:
            return self._first_helpful(term, self._algebra.negate(term))
        return match

    def _first_helpful(self, term: Term, subject: Term) -> Match | None:
        rules = self._index.candidates(subject)
        limits = self.workspace.limits
        if not rules or self.workspace.is_spent():
            return None
        if len(term.args) > MAX_WIDTH:
            limits.passed_over = True
            return None
        workspace, algebra, sample = self.workspace, self._algebra, self.facts.samples.of
        may_try, log = workspace.lookahead < MAX_LOOKAHEAD, workspace.log
        is_wide = len(term.args) > NARROW_SUM
        for rule in rules:
            if not (may_try or rule.stage is Stage.EAGER):
                break  # the eager ones come first
            if is_wide and rule.is_shipped and rule.matcher.scans > 2:
                continue
            if log is not None:
                outer = log.rule
                log.turn(self, rule, term, subject)
            matches = rule.matcher.search(algebra, subject, sample)
            first = next(matches, None)
            best = None if first is None else self._best_of(rule, term, chain((first,), matches))
            if log is not None:
                log.charge_to(outer)
            if best is not None:
                return best
        return None

    def _best_of(self, rule: CompiledRule, term: Term, matches: Iterator[Registers]) -> Match | None:
        limits = self.workspace.limits
        best: tuple[int, Match] | None = None
        rivals = 0
        for r in matches:
            limits.matches -= 1 + len(term.args) // WIDTH_PER_MATCH
            found = self._helpful(rule, term, r)
            if found is not None and (best is None or found[0] < best[0]):
                best = found
            rivals += best is not None
            if rivals > (0 if rule.stage is Stage.EAGER else MAX_RIVALS) or limits.matches <= 0:
                break
        return None if best is None else best[1]

    def matches(self, term: Term, index: Index) -> Iterator[Match]:
        """Yield the safe matches of some rules in a term whose guards are proved, whatever they cost."""
        algebra, limits = self._algebra, self.workspace.limits
        for subject in (term, algebra.negate(term)) if term.op in COMPARISONS else (term,):
            for rule in index.candidates(subject) if len(term.args) <= MAX_WIDTH else ():
                if len(term.args) > NARROW_SUM and rule.matcher.scans > 1:
                    continue
                for r in islice(rule.matcher.search(algebra, subject, self.facts.samples.of), MAX_UPHILL_MATCHES):
                    if self.workspace.is_spent():
                        return
                    limits.matches -= 1 + len(term.args) // WIDTH_PER_MATCH
                    if (match := self._allowed(rule, term, r)) is not None:
                        yield match

    def _allowed(self, rule: CompiledRule, term: Term, r: Registers) -> Match | None:
        """The match, if its guard is proved and it makes a safe change."""
        clause = failed_clause(rule.symbolic_checks, self, r)
        if clause is not None:
            self._note_blocked(rule, term, r, clause)
            return None
        after = rule.matcher.in_place(r, rule.build(r))
        negated = r[1] is not term
        if negated and after.sort == term.sort:
            after = self._algebra.negate(after)
        if after is term or after.sort != term.sort or after.height > MAX_GROWN_HEIGHT:
            return None
        self.workspace.has_matched_users_rule |= not rule.is_shipped
        hazard = self._hazard(term, after)
        if hazard is not None:
            self._note_blocked(rule, term, r, hazard)
            return None
        return Match(after, rule, rule.bindings(r), *rule.matcher.surroundings(r), negated)

    def _helpful(self, rule: CompiledRule, term: Term, r: Registers) -> tuple[int, Match] | None:
        """The match and how it changes the cost, if it is to be applied."""
        if (match := self._allowed(rule, term, r)) is None:
            return None
        after = match.after
        cost = after.cost if rule.stage is Stage.EAGER else self._trial_cost(after)
        if self.workspace.log is not None:
            self.workspace.log.trial(self, term, match, cost)
        if rule.stage is Stage.EAGER:
            return 0, match
        excess = cost - term.cost
        if excess < 0:
            return excess, match
        if excess == 0 or not self.workspace.limits.prunes(rule):
            self.declined.setdefault(term, []).append(match)
        else:
            self.workspace.has_pruned = True
        return None

    def _hazard(self, term: Term, after: Term) -> Hazard | None:
        workspace = self.workspace
        hazard = None
        if workspace.may_be_unsafe and term.flags | after.flags:
            hazard = workspace.safety.hazard(self.facts, workspace.spell(term), workspace.spell(after))
        if hazard is None and self.restriction is not None:
            return self.restriction(workspace.spell(term), workspace.spell(after))
        return hazard

    def _trial_cost(self, after: Term) -> int:
        """The cost of a term once its children are rewritten."""
        self.workspace.lookahead += 1
        try:
            for _ in range(TRIAL_PASSES):
                step = self._descend(after) or (self._eagerly(after) if after.op.lazy else None)
                if step is None:
                    break
                after = step.after
        finally:
            self.workspace.lookahead -= 1
        return after.cost

    def _eagerly(self, term: Term) -> Match | None:
        self.workspace.lookahead += MAX_LOOKAHEAD
        try:
            return self._apply_a_rule(term)
        finally:
            self.workspace.lookahead -= MAX_LOOKAHEAD

    def _note_blocked(self, rule: CompiledRule, term: Term, r: Registers, cause: Expr | Hazard) -> None:
        if self.workspace.log is not None:
            self.workspace.log.block(self, rule, term, rule.bindings(r), cause)
