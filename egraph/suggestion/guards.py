"""Learning a guard from sample points: one that allows no point where the rule is wrong, and as many others as it can.

A beam search joins some of the `clauses` with `and`, led by the information gain of Quinlan's FOIL. If no conjunction
allows all that it must, or much is left that is right, further ones are joined with `or`. The guard is then tried on
new points near those that it allows. Any at which the rule is wrong join the sample, and the search starts again.

For `(x * a + y) % b => y % b`, the clause `a == b * 2` allows no wrong point, but `a % b == 0` allows far more.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import reduce
from operator import and_, or_
from typing import NamedTuple, TypeAlias

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, TRUE, Expr, const, postorder
from quotient.ir.paths import is_number
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter, conjunction, negation
from quotient.rules.patterns import clauses_of, is_numeric
from quotient.rules.solver import satisfy
from quotient.suggestion.clauses import Clause, Scope, clauses_for, is_varied
from quotient.suggestion.drafts import Draft
from quotient.suggestion.points import Points, Row, Sampler

_Conjunction: TypeAlias = tuple[Clause, ...]

_FIRST_POINTS, _MORE_POINTS, _KEPT_POINTS = 900, 1_200, 120
_BOX_POINTS = 8_000
_ROUNDS = 7
_BEAM, _MAX_CLAUSES, _MAX_ALTERNATIVES = 5, 6, 3
_MAX_CLAUSES_IN_ALTERNATIVE = 2
_LEAST_GAIN = 0.08  # of the right points, for which one more alternative is worth its length
_FIXING_WORTH = 0.6  # the share of its points that a guard is taken to be worth for each variable that it fixes


class Alternatives(Enum):
    """When a guard may have an `or`."""

    NEVER = auto()
    IF_NEEDED = auto()
    IF_WEAKER = auto()


class Learned(NamedTuple):
    guard: Expr
    rows: list[Row]  # some that it allows


def learn(
    draft: Draft, unproved: Callable[[Expr], Iterable[Expr]], alternatives: Alternatives, scope: Scope
) -> Learned | None:
    """Return a guard that allows the draft's rows, or None if none is found.

    `unproved` tells which clauses of a guard the engine cannot prove of the example.
    """
    variables, sampler = draft.variables, Sampler(draft.variables, [draft.lhs, draft.rhs, *draft.hints])
    rows, banned = [*draft.rows, *sampler.sample(draft.rows, _FIRST_POINTS, draft.lhs).rows], set[Expr]()
    rows += sampler.evenly(_FIRST_POINTS) if alternatives is Alternatives.IF_WEAKER else []
    clauses: list[Clause] | None = None
    for _ in range(_ROUNDS):
        if clauses is None:
            points = Points(variables, list(dict.fromkeys(rows)))
            right, needed = points.where(draft.is_right), (1 << len(draft.rows)) - 1
            if needed & ~right:
                return None
            clauses = [] if right == points.all else clauses_for(draft, points, scope)
        usable = [clause for clause in clauses if not banned or clause.claim not in banned]
        if (found := _Search(usable, draft, points, right).alternatives(needed, alternatives)) is None:
            return None
        allowed = points.where(guard := _written(found))
        more = sampler.sample(points.among(allowed), _MORE_POINTS, draft.lhs, guard)
        if more.where(guard) & ~more.where(draft.is_right):
            rows, clauses = [*rows, *more.rows], None
        elif failed := [part for claim in unproved(guard) for part in _leaves(claim)]:
            banned.add(max(failed, key=lambda part: part.cost))
        elif (wrong := _counterexample(draft, guard)) is not None:
            rows, clauses = [*rows, wrong, *sampler.around([wrong], _FIRST_POINTS // 2)], None
        else:
            defined = more.where(guard) & more.where(Interpreter()(draft.lhs).defined)
            kept = dict.fromkeys([*draft.rows[: _KEPT_POINTS // 2], *more.among(defined)])
            return Learned(guard, list(kept)[:_KEPT_POINTS])
    return None


def _counterexample(draft: Draft, guard: Expr) -> Row | None:
    """Return a point that a guard allows and at which the draft is wrong, if Z3 finds one with little effort."""
    fault = conjunction([Interpreter()(guard).value, negation(draft.is_right)])
    if (point := witnesses.search(fault, _BOX_POINTS) or satisfy(fault, thorough=False).point) is None:
        return None
    row = tuple(map(int, witnesses.completed(witnesses.shrink(fault, point), draft.variables).values()))
    return row if Points(draft.variables, [row]).where(fault) else None


def _leaves(claim: Expr) -> list[Expr]:
    return [leaf for arg in claim.args for leaf in _leaves(arg)] if claim.op in (ops.AND, ops.OR) else [claim]


class _Search:
    """Chooses among clauses by their sets of points alone."""

    def __init__(self, clauses: Sequence[Clause], draft: Draft, points: Points, right: int) -> None:
        everywhere, distinct = points.all, dict[int, Clause]()
        for clause in sorted(clauses, key=lambda clause: -clause.worth):
            distinct.setdefault(clause.points, clause)
        self._wrong, self._right, self._all = everywhere ^ right, right, everywhere
        self._clauses = [c for c in distinct.values() if c.points & right and self._wrong & ~c.points]
        self._varied = [points.where(is_varied(v, term)) for v, term in draft.bindings.items() if is_number(term)]
        divisors = [
            node.args[1] for node in postorder(draft.lhs) if node.op.divides and not draft.lhs.flags & HAS_BINDER
        ]
        self._telling = right & points.where(conjunction(abs(divisor) > 1 for divisor in divisors))

    def alternatives(self, needed: int, when: Alternatives) -> list[_Conjunction] | None:
        """Return conjunctions that between them allow the points that are needed."""
        if not self._wrong:
            return [()]
        whole = self._conjunction(needed, self._right, _MAX_CLAUSES)
        if when is Alternatives.NEVER or (when is Alternatives.IF_NEEDED and whole is not None):
            return None if whole is None else [whole]
        starts = [[]] if whole is None else [[whole], []]
        found = (self._extended(start, needed, when is Alternatives.IF_WEAKER) for start in starts)
        return max(filter(None, found), key=self._value, default=None)

    def _extended(self, found: list[_Conjunction], needed: int, goes_on: bool) -> list[_Conjunction] | None:
        while len(found) < _MAX_ALTERNATIVES:
            left = self._right & ~self._union(found)
            if not ((missing := needed & left) or (goes_on and left)):
                break
            # One that is needed must allow the first point that is missing. What all share is no part of its length.
            shared = self._shared(found[0], needed) if found else ()
            best = self._conjunction(missing & -missing, missing or left, _MAX_CLAUSES_IN_ALTERNATIVE, shared)
            if best is None or not (missing or self._is_worthwhile(best, left)):
                break
            found = [*found, best]
        return None if needed & ~self._union(found) else found

    def _is_worthwhile(self, alternative: _Conjunction, left: int) -> bool:
        """Tell whether an alternative allows a good part of the points, and is about more than one value."""
        points = self._points(alternative)
        is_special = any(c.op is ops.EQ and is_number(c.right) for c in alternative) or self._fixed(points)
        return (
            not is_special
            and (points & left & self._telling).bit_count() >= _LEAST_GAIN * self._telling.bit_count() > 0
        )

    def _shared(self, first: _Conjunction, needed: int) -> _Conjunction:
        return tuple(clause for clause in first if is_numeric(clause.claim) and not needed & ~clause.points)

    def _points(self, clauses: Iterable[Clause]) -> int:
        return reduce(and_, (clause.points for clause in clauses), self._all)

    def _union(self, alternatives: Sequence[_Conjunction]) -> int:
        return reduce(or_, map(self._points, alternatives), 0)

    def _fixed(self, points: int) -> int:
        """Return how many variables have just the example's value at some points."""
        return sum(not points & others for others in self._varied)

    def _value(self, alternatives: Sequence[_Conjunction]) -> float:
        clauses = {clause for found in alternatives for clause in found}
        return self._union(alternatives).bit_count() * math.prod(clause.worth for clause in clauses)

    def _conjunction(self, needed: int, wanted: int, length: int, start: _Conjunction = ()) -> _Conjunction | None:
        """Return the conjunction of most value that allows what is needed and no wrong point."""
        clauses = [clause for clause in self._clauses if not needed & ~clause.points]
        wrong, best, most = self._wrong, None, 0.0
        if self._points(clauses) & wrong or not self._points(start) & wanted:
            return None

        def value(chosen: _Conjunction) -> float:
            points = self._points(chosen)
            count = (points & wanted).bit_count() + (points & self._right).bit_count() / 8
            return count * math.prod(clause.worth for clause in chosen) * _FIXING_WORTH ** self._fixed(points)

        beam = [(start, self._points(start))]
        for _ in range(length):
            ranked: dict[int, tuple[float, _Conjunction]] = {}
            complete: list[tuple[float, _Conjunction]] = []
            for chosen, points in beam:
                good, bad = points & wanted, points & wrong
                before = math.log(1 + bad.bit_count() / good.bit_count())
                for clause in clauses:
                    if (still := bad & clause.points) == bad or not (kept := (good & clause.points).bit_count()):
                        continue
                    if not still:
                        complete.append((kept * clause.worth, (*chosen, clause)))
                    elif kept > most * 0.8:
                        gain = kept * clause.worth**2 * (before - math.log(1 + still.bit_count() / kept))
                        ranked.setdefault(points & clause.points, (gain, (*chosen, clause)))
            for _, chosen in sorted(complete, key=lambda pair: -pair[0])[:3]:
                if value(chosen := self._improved(chosen, clauses, value)) > most:
                    best, most = chosen, value(chosen)
            beam = [(ranked[key][1], key) for key in sorted(ranked, key=lambda key: -ranked[key][0])[:_BEAM]]
        return best

    def _improved(
        self, chosen: _Conjunction, clauses: Sequence[Clause], value: Callable[[_Conjunction], float]
    ) -> _Conjunction:
        """Drop a clause or put another in its place, for as long as that gains."""
        for clause in chosen:
            others = tuple(other for other in chosen if other is not clause)
            bad = self._points(others) & self._wrong
            changed = [(*others, other) for other in clauses if not bad & other.points] if bad else [others]
            if value(better := max(changed, key=value, default=chosen)) > value(chosen) * 1.0001:
                return self._improved(better, clauses, value)
        return chosen


def _written(alternatives: Sequence[_Conjunction]) -> Expr:
    """Return the guard, with the clauses that all alternatives share in front, and those on literals first."""

    def joined(clauses: Iterable[Clause]) -> Expr:
        claims = (part for clause in clauses for part in clauses_of(clause.claim))
        return conjunction(
            sorted(claims, key=lambda claim: (not is_numeric(claim), claim.cost, const(0) not in claim.args))
        )

    shared = [clause for clause in alternatives[0] if all(clause in other for other in alternatives)]
    own = [joined(clause for clause in found if clause not in shared) for found in alternatives]
    return conjunction([*clauses_of(joined(shared)), TRUE if TRUE in own else reduce(or_, own)])
