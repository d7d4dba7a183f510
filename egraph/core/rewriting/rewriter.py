"""The greedy loop: children first, then the first rule that helps, until nothing changes.

An eager rule helps wherever its guard is proved. Any other is put on trial: the children of its right side are
rewritten, and it helps if the outcome is cheaper. So `select(c, 4, 8) // 4` takes the division into the branches, since
`select(c, 4 // 4, 8 // 4)` then folds to `select(c, 1, 2)`. Each result is remembered with the step that led to it, and
a term that is met again on the way is left as it is, which ends any cycle.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

from quotient.core.facts.prover import Facts
from quotient.core.limits import Limits
from quotient.core.matching.library import CompiledRule, Index, Library, failed_clause
from quotient.core.matching.templates import Registers
from quotient.core.matching.windows import Window, narrowed, widened, windows
from quotient.core.rewriting.log import Log
from quotient.core.rewriting.safety import Hazard, Safety
from quotient.core.rewriting.steps import Match, RewriteStep
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.spelling import Spelling
from quotient.core.terms.term import COMPARISONS, Term
from quotient.core.tuning import (
    MATCH_WORK,
    MAX_BLOCKED,
    MAX_GROWN_HEIGHT,
    MAX_LOOKAHEAD,
    MAX_NESTING,
    MAX_RIVALS,
    MAX_UPHILL_MATCHES,
    NARROW_SUM,
    TERM_WORK,
    TRIAL_PASSES,
    USERS_MATCH_WORK,
    WIDE_TERM,
)
from quotient.ir import deadline, ops
from quotient.ir.expr import Expr
from quotient.ir.ops import Op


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
    matched_users_rules: set[str] = field(default_factory=set)
    nesting: int = 0
    lookahead: int = 0
    guards: int = 0  # being proved by rewriting, one within another
    log: Log | None = None  # kept only for a trace

    def is_spent(self) -> bool:
        """Whether a limit is reached. From then on terms are only put in normal form, in linear time."""
        return self.limits.is_spent(self.algebra.work)


class Rewriter(ABC):
    """Rewrites terms under one set of facts, each term once."""

    def __init__(self, workspace: Workspace, facts: Facts, index: Index) -> None:
        self.workspace = workspace
        self.facts = facts
        self.results: dict[Term, Term] = {}
        self.steps: dict[Term, RewriteStep] = {}
        self.declined: dict[Term, list[Match]] = {}  # matches that came close to making the term cheaper
        self._algebra = workspace.algebra
        self.restriction: Callable[[Expr, Expr], Hazard | None] | None = None  # on steps, by a width or a target
        self._index = self._trial_index = index  # the second serves within the trial of a rule
        self._share = 1.0  # of the query's allowance, at which this rewriter stops
        self._searched: set[tuple[Window, Op, bool]] = set()  # windows in which no rule, or no eager one, helps

    def rewrite(self, term: Term) -> Term:
        """Return the term at which no step helps any more. Calling the rewriter itself does the same."""
        results = self.results
        result = results.get(term)
        if result is not None:
            return result
        if term.op is ops.CONST:
            return term
        if term.op is ops.VAR and not self.facts.claims:
            results[term] = term
            return term
        workspace = self.workspace
        if workspace.nesting > MAX_NESTING:
            return term
        if workspace.limits.timed:
            deadline.check()
        workspace.nesting += 1
        passed = []
        try:
            while result is None:
                results[term] = term  # a term met again on the way is left as it is, which ends any cycle
                self._algebra.work += TERM_WORK + len(term.args)
                step = self._descend(term) or self._at_root(term)
                if step is None or term.height < step.after.height > MAX_GROWN_HEIGHT:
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

    __call__ = rewrite

    def proves(self, claim: Term) -> bool:
        return self.facts.holds(claim)

    def below(self, term: Term) -> RewriteStep | None:
        """Return the step that rewrites a term's children and leaves its root alone, if any of them changes."""
        return self._descend(term)

    @abstractmethod
    def _descend(self, term: Term) -> RewriteStep | None:
        """Rewrite the children."""

    @abstractmethod
    def _at_root(self, term: Term) -> RewriteStep | None:
        """Return a step at the root of a term whose children are done, if any helps."""

    def _is_spent(self) -> bool:
        return self.workspace.limits.is_spent(self._algebra.work, self._share)

    def _apply_a_rule(self, term: Term) -> Match | None:
        """Return a helpful match. A comparison is also matched negated, so that a rule for `==` serves `!=`."""
        eager_only = self.workspace.lookahead >= MAX_LOOKAHEAD
        is_wide = len(term.args) > WIDE_TERM and term.op.associative and term.op is not ops.MUL
        match = (is_wide and self._among_neighbours(term, eager_only)) or self._first_helpful(term, term, eager_only)
        if match is None and term.op in COMPARISONS:
            return self._first_helpful(term, self._algebra.negate(term), eager_only)
        return match

    def _among_neighbours(self, term: Term, eager_only: bool) -> Match | None:
        """Return a helpful match that lies within one window of a wide term. Eager rules go first, as ever."""
        each = windows(term) if self._index.candidates(term) else []
        for is_eager in (True,) if eager_only else (True, False):
            for window in each:
                if (window, term.op, is_eager) not in self._searched and not self._is_spent():
                    match = self._first_helpful(term, narrowed(self._algebra, term, window), is_eager)
                    if match is not None:
                        return match
                    self._searched.add((window, term.op, is_eager))
        return None

    def _first_helpful(self, term: Term, subject: Term, eager_only: bool) -> Match | None:
        """Return a match of the first rule that helps. It is sought in the term, its negation or one of its windows."""
        workspace, algebra = self.workspace, self._algebra
        rules = (self._trial_index if workspace.lookahead else self._index).candidates(subject)
        if not rules or workspace.limits.is_spent(algebra.work, self._share):
            return None
        sample, log = self.facts.samples.of, workspace.log
        algebra.work += len(rules) * (2 + len(subject.args) // 8)
        is_window = len(subject.args) < len(term.args) and term.op.associative
        for rule in rules:
            if eager_only and not rule.is_eager:
                break  # the eager ones come first
            if term.cost > rule.max_cost:
                continue
            if log is not None:
                outer = log.rule
                log.turn(self, rule, term, term if is_window else subject)
            best = None
            for first in (rest := rule.matcher.search(algebra, subject, sample)):
                matches = chain((first,), rest)
                best = self._best_of(rule, term, map(partial(widened, term), matches) if is_window else matches)
                break
            if log is not None:
                log.charge_to(outer)
            if best is not None:
                return best
        return None

    def _best_of(self, rule: CompiledRule, term: Term, matches: Iterator[Registers]) -> Match | None:
        best: tuple[int, Match] | None = None
        rivals = blocked = 0
        for r in matches:
            match = self._allowed(rule, term, r)
            blocked += match is None and rule.is_shipped
            found = None if match is None else self._helpful(term, match)
            if found is not None and (best is None or found[0] < best[0]):
                best = found
            rivals += best is not None
            if rivals > (0 if rule.is_eager else MAX_RIVALS) or blocked > MAX_BLOCKED or self._is_spent():
                break
        return None if best is None else best[1]

    def subjects(self, term: Term) -> tuple[Term, ...]:
        """Return what rules are matched against: the term and, for a comparison, its negation."""
        return (term, self._algebra.negate(term)) if term.op in COMPARISONS else (term,)

    def matches(self, term: Term, index: Index) -> Iterator[Match]:
        """Yield the safe matches of some rules in a term whose guards are proved, whatever they cost."""
        algebra = self._algebra
        for subject in self.subjects(term):
            for rule in index.candidates(subject):
                if len(term.args) > NARROW_SUM and rule.matcher.scans > 1:
                    continue
                for r in islice(rule.matcher.search(algebra, subject, self.facts.samples.of), MAX_UPHILL_MATCHES):
                    if self._is_spent():
                        return
                    if (match := self._allowed(rule, term, r)) is not None:
                        yield match

    def _allowed(self, rule: CompiledRule, term: Term, r: Registers) -> Match | None:
        """Return the match, if its guard is proved and it makes a safe change."""
        self._algebra.work += MATCH_WORK if rule.is_shipped else USERS_MATCH_WORK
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
        if not rule.is_shipped:
            self.workspace.matched_users_rules.add(rule.name)
        hazard = self._hazard(term, after)
        if hazard is not None:
            self._note_blocked(rule, term, r, hazard)
            return None
        return Match(after, rule, rule.bindings(r), *rule.matcher.surroundings(r), negated)

    def _helpful(self, term: Term, match: Match) -> tuple[int, Match] | None:
        """Return how a match changes the cost, and the match, if it is to be applied."""
        after, rule = match.after, match.rule
        cost = self._trial_cost(after) if not rule.is_eager and self._deserves_a_trial(term, match) else after.cost
        if self.workspace.log is not None:
            self.workspace.log.trial(self, term, match, cost)
        if rule.is_eager:
            return 0, match
        excess = cost - term.cost
        if excess < 0:
            return excess, match
        if excess == 0 or not self.workspace.limits.prunes(rule):
            self.declined.setdefault(term, []).append(match)
        else:
            self.workspace.has_pruned = True
        return None

    def _deserves_a_trial(self, term: Term, match: Match) -> bool:
        return True

    def _hazard(self, term: Term, after: Term) -> Hazard | None:
        workspace = self.workspace
        hazard = None
        if workspace.may_be_unsafe and term.flags | after.flags:
            hazard = workspace.safety.hazard(self.facts, workspace.spell(term), workspace.spell(after))
        if hazard is None and self.restriction is not None:
            return self.restriction(workspace.spell(term), workspace.spell(after))
        return hazard

    def _trial_cost(self, after: Term) -> int:
        """Return the cost of a term once its children are rewritten."""
        self.workspace.lookahead += 1
        try:
            for _ in range(TRIAL_PASSES):
                self._algebra.work += TERM_WORK + len(after.args)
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
