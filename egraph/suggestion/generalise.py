"""From one example to ever more general rules.

The first draft is the example itself, under its own facts. Each step proposes a draft of which the last is an
instance: with less context, with variables for subterms and for literals, or with more summands. A step is kept if a
guard is learned that allows all that the last draft did, and that the engine can prove of the example. Nothing is
proved here. The caller takes the last draft that Z3 proves.

`(x * 6 + y) % 3 => y % 3` becomes `(x * $a + y) % $b => y % $b`, for which the guard `$a % $b == 0` is learned. With
the normal form it goes on to `(x + y) % z => y % z if x % z == 0`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import TRUE, Expr, postorder
from quotient.ir.paths import is_number
from quotient.ir.scope import free_variables
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import clauses_of, is_numeric
from quotient.suggestion import sums
from quotient.suggestion.choices import in_any_context, with_exact_guard
from quotient.suggestion.clauses import Scope
from quotient.suggestion.drafts import RING, Draft, can_be_a_rule, is_linear
from quotient.suggestion.example import Example
from quotient.suggestion.formulas import size
from quotient.suggestion.guards import Alternatives, learn
from quotient.suggestion.literals import with_found_literals, with_literal_variables
from quotient.suggestion.operands import with_equations, with_other_variables
from quotient.suggestion.points import Points, Row
from quotient.suggestion.subterms import lone_subterms, restated, shared_subterms, without_context

_MAX_TRIALS = 40  # of proposals for which a guard is learned
_MAX_ADDITIONS = 4  # of summands and scales
_MAX_VARIABLES = 10
_MAX_COST = 200  # of a side
_MAX_PARTS = 6  # of the example, from the smallest up, in which the two may already be equal
_NODE_WORTH = 0.95  # the share of its points that a draft is taken to be worth for each node
# Of the points: that a draft is taken to allow if it has lost a variable, and past which no larger one is tried.
_NARROWED_SHARE, _AMPLE_SHARE = 0.1, 0.8


class Generaliser:
    """`drafts` are those that were kept, from the least general up."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._first = first = example.draft()
        self.drafts = [first] if _is_small(first) else []
        self._trials = 0

    def run(self) -> None:
        """Add to `drafts`. If the example cannot be evaluated at sample points, it stays the only one."""
        normalises, normal_form = self._example.normalises, self._example.normal_form
        if self._first.rows:
            self._find_the_part()
        if not (self._first.rows and self.drafts):
            return
        part = self._last
        self._keep(restated(part, normal_form) if normalises else ())
        self._abstract(shared_subterms)
        with_literals = self._last
        self._abstract_literals()
        if normalises and self._find_literals(with_literals):
            return
        if normalises:
            self._widen()
        # As it is written, a rule with a guard on literals alone runs wholly inside egglog.
        is_final = self._last.guard is TRUE or (not normalises and is_numeric(self._last.guard))
        if not (self._keep(with_exact_guard(self._last, normal_form)) or is_final):
            self._trials = 0
            self._take([self._last.widened(self._last.lhs, self._last.rhs, {})], Alternatives.IF_WEAKER)
        self._keep(in_any_context(part, normal_form) if normalises else ())

    def _find_the_part(self) -> None:
        """Keep the smallest part of the example in which the two sides are equal already."""
        first = self._first
        parts = [(first.lhs, first.rhs), *without_context(first.lhs, first.rhs, self._example.normalises)][::-1]
        smaller = (first.within(lhs, rhs) for lhs, rhs in parts[:_MAX_PARTS] if can_be_a_rule(lhs, rhs))
        guarded = (self._guarded(draft, Alternatives.IF_NEEDED, Scope.ALL) for draft in filter(_is_small, smaller))
        self.drafts += islice(filter(None, guarded), 1)

    def candidates(self) -> Iterator[list[Draft]]:
        """Yield the ways to write each draft, from the most general down. Those in one list say the same."""
        for draft in reversed(self.drafts):
            wider = self._on_any_terms(draft) if self._example.normalises else draft
            yield [draft] if wider is draft else [wider, draft]

    def _widen(self) -> None:
        """Take the steps that need the normal form."""
        while self._take(sums.with_factors(self._last)):
            self._abstract(shared_subterms)
        for _ in range(_MAX_ADDITIONS):
            if not self._keep(with_other_variables(self._last, self._example.normal_form)):
                break
            parts = reversed(list(without_context(self._last.lhs, self._last.rhs, in_any_order=True)))
            self._take(self._last.within(lhs, rhs) for lhs, rhs in parts if can_be_a_rule(lhs, rhs))
        while self._keep(with_equations(self._last)):
            pass
        self._abstract(lone_subterms)
        for _ in range(_MAX_ADDITIONS):
            if not self._take(sums.with_more(self._last)):
                break

    @property
    def _last(self) -> Draft:
        return self.drafts[-1]

    def _abstract(self, proposals: Callable[[Draft, Container[Expr]], Iterator[tuple[Expr, Draft]]]) -> None:
        tried: set[Expr] = set()
        while (proposal := next(proposals(self._last, tried), None)) is not None:
            node, draft = proposal
            tried.add(node)
            may_branch = node.sort == ops.BOOL or draft.lhs.op in (ops.MIN, ops.MAX)
            self._take([draft], Alternatives.IF_NEEDED if may_branch else None)

    def _abstract_literals(self) -> None:
        """Of each kind of proposal, keep the best if it leaves more literals free and its guard is not much longer."""
        first = self._last
        with suppress(LimitError):
            for proposals, points in with_literal_variables(first, self._example.normalises):
                best, longest = self._best(proposals, points), math.inf
                if self._last is not first:
                    longest = len(clauses_of(self._last.guard)) + (self._last.guard is not TRUE)
                if best and _freedom(best) > _freedom(self._last) and len(clauses_of(best.guard)) <= longest:
                    self.drafts.append(best)

    def _find_literals(self, draft: Draft) -> bool:
        """If a literal is left, try a rule whose guard finds a constant. Tell whether one was kept."""
        if draft.guard is TRUE or not any(
            is_number(node) and abs(node.value) > 1 for node in postorder(self._last.lhs)
        ):
            return False
        with suppress(LimitError):
            for proposals, _ in islice(with_literal_variables(draft, normalises=True, with_facts=True), 1):
                for proposal in proposals:
                    wider = self._guarded(proposal, None, Scope.LITERALS)
                    if (
                        wider
                        and wider.variables == proposal.variables
                        and self._keep(with_found_literals(proposal, wider))
                    ):
                        return True
        return False

    def _best(self, proposals: Sequence[Draft], points: Points) -> Draft | None:
        """Return the proposal that leaves most literals free and, of those, is simplest and allows most."""
        merits: dict[Draft, tuple[int, float]] = {}
        for proposal in proposals:
            if (draft := self._guarded(proposal, None, Scope.LITERALS)) is not None:
                is_whole = len(draft.variables) == len(proposal.variables)
                share = points.where(draft.guard).bit_count() / len(points.rows) if is_whole else _NARROWED_SHARE
                merits[draft] = _freedom(draft), share * _NODE_WORTH ** (size(draft.rhs) + size(draft.guard))
                if is_whole and share > _AMPLE_SHARE:
                    break
        return max(merits, key=merits.__getitem__, default=None)

    def _keep(self, drafts: Iterable[Draft]) -> bool:
        """Keep the first of some drafts that have their guards, if one applies to the example."""
        found = next(filter(self._example.is_met_by, drafts), None)
        self.drafts += [] if found is None else [found]
        return found is not None

    def _take(self, proposals: Iterable[Draft], alternatives: Alternatives | None = None) -> bool:
        """Keep the first proposal that gets a guard, and whose new variables that guard leaves free."""
        for proposal in proposals:
            if (draft := self._guarded(proposal, alternatives, Scope.ALL)) is not None:
                is_whole = len(draft.variables) == len(proposal.variables)
                if is_whole and _equations(draft.guard) <= _equations(self._last.guard):
                    self.drafts.append(draft)
                    return True
        return False

    def _guarded(self, draft: Draft, alternatives: Alternatives | None, scope: Scope) -> Draft | None:
        """Return a proposal with a guard if it then applies to the example. What the guard fixes is put back.

        With None for `alternatives`, the guard may have an `or` only if the last one had.
        """
        example, self._trials = self._example, self._trials + 1
        if (
            self._trials > _MAX_TRIALS
            or len(draft.variables) > _MAX_VARIABLES
            or not can_be_a_rule(draft.lhs, draft.rhs)
        ):
            return None
        if alternatives is None:
            has_some = any(clause.op is ops.OR for clause in clauses_of(self._last.guard))
            alternatives = Alternatives.IF_NEEDED if has_some else Alternatives.NEVER

        def unproved(guard: Expr) -> Iterator[Expr]:
            return example.unproved(replace(draft, guard=guard))

        found = None
        with suppress(LimitError):  # a shift that is too large at some point
            found = learn(draft, unproved, alternatives, scope)
        if found is None or _fixed(draft, found.rows):
            for exact in filter(example.is_met_by, with_exact_guard(draft, example.normal_form)):
                return exact
        if found is None:
            return None
        if values := _fixed(draft, found.rows):
            return self._guarded(draft.narrowed(values), alternatives, scope)
        guarded = replace(draft, guard=found.guard, rows=found.rows)
        return guarded if example.is_met_by(guarded) else None

    def _on_any_terms(self, draft: Draft) -> Draft:
        """Return a draft with a plain variable for each `$` one, where lowering still matches it in the example.

        One stays a literal if the right side computes a constant from it that the left side has no operator for.
        """
        moves_in = any(
            node.op in (ops.MIN, ops.MAX, ops.SELECT) and not is_numeric(node) for node in postorder(draft.lhs)
        )
        operators = {node.op for node in postorder(draft.lhs) if moves_in or not node.op.divides}
        computed = [n for n in postorder(draft.rhs) if n.args and n.op not in (*RING, *operators) and is_numeric(n)]
        needed = set(postorder(*computed))
        for old in [v for v in free_variables(draft.lhs) if is_literal_variable(v) and v not in needed]:
            names = {old: draft.fresh(old.sort)}
            lhs, rhs, guard = (exprs.replace(part, names) for part in (draft.lhs, draft.rhs, draft.guard))
            wider = replace(draft, lhs=lhs, rhs=rhs, guard=guard, is_as_written=False)
            draft = wider if self._example.is_met_by(wider) else draft
        return draft


def _is_small(draft: Draft) -> bool:
    return max(draft.lhs.cost, draft.rhs.cost) <= _MAX_COST


def _freedom(draft: Draft) -> int:
    return len(draft.variables) - _equations(draft.guard)


def _equations(guard: Expr) -> int:
    """Return how many clauses of a guard equate two sums, each of which takes away the freedom of one variable."""
    return sum(c.op is ops.EQ and c.args[0].sort == ops.INT and all(map(is_linear, c.args)) for c in clauses_of(guard))


def _fixed(draft: Draft, rows: Sequence[Row]) -> dict[Expr, Expr]:
    """Return the variables for literals that the rows hold to the example's value, or to an earlier variable's."""
    values: dict[Expr, Expr] = {}
    first: dict[tuple[int, ...], Expr] = {}
    for variable, column in zip(draft.variables, zip(*rows, strict=True), strict=True):
        if is_number(literal := draft.bindings[variable]):
            if {*map(abs, column)} <= {0, 1, abs(literal.value)}:
                values[variable] = literal
            elif first.setdefault(column, variable) is not variable:
                values[variable] = first[column]
    return values
