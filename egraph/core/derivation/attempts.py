"""The matches that did not fire in the lowering of a traced run's input.

The log has the matches that lowering looked at. It lacks those that a matcher passed over because their guard fails at
a sample, and those in terms that another step changed before the rule's turn. Both kinds are looked for afterwards, in
the terms that the input went through, so that tracing never changes the run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeAlias

from quotient.core.context import Context, Contexts
from quotient.core.derivation.moves import lowering_moves, moves
from quotient.core.matching.library import CompiledRule, failed_clause
from quotient.core.matching.templates import Judge
from quotient.core.rewriting.log import Application, Log
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import Builtin, History, Match
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_SHOWN_GROUPINGS
from quotient.ir.errors import ContradictionError, LimitError
from quotient.ir.expr import Expr
from quotient.query.report import Outcome
from quotient.rules.model import Stage
from quotient.rules.patterns import is_numeric

_Screened: TypeAlias = tuple[tuple[Term, ...], list[Expr]]  # a match's bindings, and the clauses that fail


class Attempt(NamedTuple):
    """A match that did not fire."""

    application: Application
    branch: Context | None = None  # in which it lies, unless the query's own facts are all that hold there
    cost: int | None = None  # of its right side once the children of that were rewritten, if it was tried


class Obstacles(NamedTuple):
    """What lowering did with a subterm in which a rule matches and did not fire."""

    form: Expr  # in which lowering read the subterm
    was_met: bool  # whether that is among the terms that the input went through
    first_step: tuple[str, Expr] | None  # the name of the step that changed it, and what it became
    is_candidate: bool  # whether lowering tries the rule on such a term
    is_late_form: bool  # whether only the second pass met it
    needs_full_effort: bool  # whether fast effort leaves the rule out
    changes_nothing: bool  # whether both sides of the match have one normal form


class Attempts:
    """What a traced run tried. `log` also has what saturation tried, and each rule's time."""

    def __init__(self, lowering: Lowering, contexts: Contexts, log: Log) -> None:
        self.log = log
        self._lowering = lowering
        self._contexts = contexts
        self._moves = list(lowering_moves(lowering, lowering.input, set())) if lowering.normalises else []
        self._matched: dict[Expr, Term] = {}  # a factored term is not what its spelling is read as

    @cached_property
    def _terms(self) -> dict[Term, None]:
        found: dict[Term, None] = {}
        stack = [term for move in reversed(self._moves) for term in (move.step.after, move.term)]
        stack += [self._lowering.convert(self._lowering.input)] if self._lowering.normalises else []
        while stack:
            if (term := stack.pop()) not in found:
                found[term] = None
                stack += reversed(term.args)
        return found

    @property
    def subterms(self) -> Iterator[Expr]:
        """Every subterm of every form that the input took, in the order in which they were met."""
        return map(self._lowering.spell, self._terms)

    @property
    def matched_rules(self) -> list[CompiledRule]:
        """The rule of each match that lowering looked at, also within guards and the trials of other rules."""
        return [blocked.rule for blocked in self.log.blocked] + [trial.match.rule for trial in self.log.trials]

    def unfired(self, wanted: Callable[[CompiledRule], bool]) -> Iterator[Attempt]:
        """Yield, for each `wanted` rule and each subterm where it was tried and did not fire, the closest match."""
        log, lowering = self.log, self._lowering
        done = {(move.step.rule, move.term) for move in self._moves if isinstance(move.step, Match)}

        def counts(context: History, rule: CompiledRule, term: Term, iteration: int) -> bool:
            is_new = not iteration and term in self._terms and (rule, term) not in done
            return is_new and wanted(rule) and lowering.conditions(context.facts) is not None

        for context, term, match, cost, iteration in sorted(log.trials, key=lambda trial: trial.cost):
            if counts(context, match.rule, term, iteration) and context.steps.get(term) is not match:
                done.add((match.rule, term))
                yield self._attempt(context, match.rule, term, match.bindings, Outcome.COST, None, match.after, cost)
        hazards = [blocked for blocked in log.blocked if isinstance(blocked.cause, Hazard)]
        for context, rule, term, bindings, cause, iteration in (*hazards, *log.blocked):
            if counts(context, rule, term, iteration):
                done.add((rule, term))
                outcome = Outcome.UNSAFE if isinstance(cause, Hazard) else Outcome.GUARD
                yield self._attempt(context, rule, term, bindings, outcome, cause)
        for judge, rule, term, subject, iteration in reversed(log.turns):
            if rule.clauses and counts(judge, rule, term, iteration):
                blocked = [match for match in self._screened(judge, rule, subject) if match[1]]
                if blocked:
                    done.add((rule, term))
                    bindings, failing = min(blocked, key=_failure_rank)
                    yield self._attempt(judge, rule, term, bindings, Outcome.GUARD, failing[0])

    def untried(self, rule: CompiledRule) -> Iterator[Attempt]:
        """Yield the closest match in each term in which lowering would have tried a rule, had its turn come."""
        lowering, library = self._lowering, self._lowering.workspace.library
        is_late = rule.stage is Stage.LATE
        index, judge = (library.finishing, lowering.finish) if is_late else (library.normalising, lowering.normalise)
        tried = {turn.term for turn in self.log.turns if turn.rule is rule}
        for term in self._terms:
            for subject in () if term in tried else judge.subjects(term):
                screened = self._screened(judge, rule, subject) if rule in index.candidates(subject) else ()
                found = [(terms, failing or self._unproved(rule, subject, terms)) for terms, failing in screened]
                if found:
                    bindings, failing = min(found, key=_failure_rank)
                    self._matched[lowering.spell(term)] = term
                    outcome = Outcome.GUARD if failing else Outcome.PREEMPTED
                    yield self._attempt(judge, rule, term, bindings, outcome, failing[0] if failing else None)

    def obstacles(self, rule: CompiledRule, node: Expr, bindings: Sequence[Expr]) -> Obstacles:
        """Return what lowering did with a subterm, in which a rule matches with these bindings."""
        lowering, library = self._lowering, self._lowering.workspace.library
        term = self._matched.get(node) or lowering.convert(node)
        first_step = None
        if (move := next((move for move in self._moves if move.term is term), None)) is not None:
            names = (step.name for step in moves(move.context, term, move.step.after, set()))
            first_step = next(filter(None, names), Builtin.NORMALISE.value), lowering.spell(move.step.after)
        is_early = rule in library.normalising.candidates(term)
        return Obstacles(
            form=lowering.spell(term),
            was_met=term in self._terms,
            first_step=first_step,
            is_candidate=is_early or rule in library.finishing.candidates(term),
            is_late_form=term in self._terms and term not in lowering.normalise.results,
            needs_full_effort=is_early and rule not in library.quick.candidates(term),
            changes_nothing=rule.build([lowering.algebra, term, None, *map(lowering.convert, bindings)]) is term,
        )

    def _attempt(
        self,
        context: History,
        rule: CompiledRule,
        term: Term,
        bindings: Sequence[Term],
        outcome: Outcome,
        cause: Expr | Hazard | None,
        after: Term | None = None,
        cost: int | None = None,
    ) -> Attempt:
        spell = self._lowering.spell
        shown = None if after is None else spell(after)
        tried = Application(rule, spell(term), tuple(map(spell, bindings)), outcome, shown, cause, 0)
        return Attempt(tried, self._contexts.branch(context.facts), cost)

    def _screened(self, judge: Judge, rule: CompiledRule, subject: Term) -> Iterator[_Screened]:
        """Yield a rule's matches in a term, whatever its guard says, each with the clauses that fail at a sample."""
        sample = judge.facts.samples.of
        with suppress(ContradictionError, LimitError):  # a branch that is never taken; a literal too long to hold
            found = rule.unscreened_matcher.search(self._lowering.algebra, subject, sample)
            for r in islice(found, MAX_SHOWN_GROUPINGS):
                failing = [c for c, check in rule.checks if is_numeric(c) and not check(judge, r)]
                yield rule.bindings(r), failing or [c for c, claim in rule.claims if not all(sample(claim(r)))]

    def _unproved(self, rule: CompiledRule, subject: Term, bindings: Sequence[Term]) -> list[Expr]:
        lowering = self._lowering
        clause = failed_clause(rule.checks, lowering.normalise, [lowering.algebra, subject, None, *bindings])
        return [] if clause is None else [clause]


def _failure_rank(match: _Screened) -> tuple[bool, int]:
    """Order matches by their failing clauses: those that an assumption could mend first, and then the fewest."""
    failing = match[1]
    return bool(failing) and is_numeric(failing[0]), len(failing)
