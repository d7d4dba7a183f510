"""What a replacement for a term must satisfy, as sample points and as a claim for Z3.

Points come in two sets. A few, the `sample`, tell terms apart in a search. The many of the `pool` refute most of the
terms that only look right, so that Z3 is seldom asked in vain. A point that refutes a term joins the sample, and the
search is run again: this is counterexample-guided synthesis. Whatever cannot be computed, such as a call of an unknown
function, counts as one more variable.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

from quotient.engine.entry import is_proved
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, LimitError, UndefinedError
from quotient.ir.expr import HAS_BITS, TRUE, Expr, const, make, postorder, var, with_args
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter, Meaning, conjunction, equality, negation
from quotient.rules.solver import satisfy
from quotient.suggestion.enumeration import Point, Values, combine, sample_points, values

SORTS = (ops.INT, ops.BOOL)

_POOL = 400
_SAMPLE = 20  # points at first, beside those that are chosen to show each side of each choice
_SEEDS = 4  # points asked of Z3, if random ones seldom meet the facts
_BISECTIONS = 12
_MAX_COST = 1000  # of a term with its lets and definitions expanded, which bounds the degree of its values too
_MAX_BITS = 256  # of a literal
_POINTS_PER_UNIT = 60  # at which one node is evaluated
_SOLVER_WORK = 2_500
_UNDECIDED_WORK = 30_000  # Z3 gives up only when it has used all its steps


@dataclass
class Budget:
    """The work that is left. A unit is about what it takes to build one term and find its values at the sample."""

    left: float


def is_computed(node: Expr) -> bool:
    """Tell whether a node is a built-in operator on integers and truths."""
    return node.op.total is not None and all(arg.sort in SORTS for arg in node.args)


class Specification:
    """A replacement must be defined and equal to `term` wherever that is defined and the facts hold."""

    def __init__(self, term: Expr, facts: Sequence[Expr], budget: Budget) -> None:
        self.term = term
        self.sample: list[Point] = []  # it stays empty if no point is found
        self._budget = budget
        self._rng = random.Random(0)
        self._interpret = Interpreter()
        self._plain: dict[Expr, Expr] = {}
        self._rows: dict[Expr, Values] = {}
        self._undecided: set[Expr] = set()
        self._value, defined = self._meaning(term)
        self._facts = [part for value, needs in map(self._meaning, facts) for part in (needs, value)] + [defined]
        self._facts = [fact for fact in self._facts if fact is not TRUE]
        nodes = list(postorder(self._value, *self._facts))
        self._inputs = [node for node in nodes if node.op is ops.VAR]
        self._literals = [node.value for node in nodes if node.op is ops.CONST and node.sort == ops.INT]
        if any(node.cost > _MAX_COST for node in nodes) or any(n.bit_length() > _MAX_BITS for n in self._literals):
            raise LimitError("the term is too large to search for a cheaper one")
        self._pool: list[Point] = []
        self._wanted: Values = ()
        self._fill_pool()
        self._choose_sample()

    def row(self, term: Expr) -> Values:
        """Return a term's values at the sample."""
        if term not in self._rows:
            self._rows[term] = self._values(term, self.sample)
        return self._rows[term]

    def charge(self, work: float) -> None:
        """Count work on values at the sample, which takes longer as that grows."""
        self._budget.left -= work * (0.5 + len(self.sample) / (2 * _SAMPLE))

    def add_to_sample(self, points: Iterable[Point]) -> None:
        self.sample += points
        self._rows.clear()

    def check(self, candidate: Expr) -> Point | bool:
        """Return True if a candidate is proved right, a point at which it is wrong, or False if neither is found."""
        rows = zip(self._pool, self._wanted, self._values(candidate, self._pool), strict=True)
        if (point := next((point for point, wanted, got in rows if got != wanted), None)) is not None:
            return point
        if candidate in self._undecided:
            return False
        value, defined = self._meaning(candidate)
        equal = equality(self._value, value)
        claim = conjunction([*self._facts, negation(conjunction([defined, equal]))])
        self._budget.left -= _SOLVER_WORK
        if (finding := satisfy(claim, thorough=False)).point is None and not finding.impossible:
            if defined is TRUE and self._is_proved(equal):
                return True
            self._budget.left -= _UNDECIDED_WORK
            if self._budget.left > 0 and not claim.flags & HAS_BITS:  # bit-vectors would take far longer
                self._budget.left -= _UNDECIDED_WORK
                finding = satisfy(claim)
        if finding.point is not None and (found := self._admit([self._read(claim, finding.point)])):
            self._admit([self._near(found[0]) for _ in range(_SAMPLE)])
            return found[0]
        if not finding.impossible:
            self._undecided.add(candidate)
        return finding.impossible

    def _is_proved(self, claim: Expr) -> bool:
        try:
            return is_proved(claim, self._facts)
        except (ContradictionError, UndefinedError):
            return False

    def _meaning(self, term: Expr) -> Meaning:
        """Return a term's meaning, with a variable for each integer or truth that cannot be computed."""
        meaning, plain = self._interpret(term), self._plain
        for node in list(postorder(*meaning, skip=plain)):
            if is_computed(node) and node.sort in SORTS:
                plain[node] = with_args(node, [plain[arg] for arg in node.args])
            else:
                is_kept = node.op in (ops.VAR, ops.CONST) or node.sort not in SORTS
                plain[node] = node if is_kept else var(f"#{len(plain)}", node.sort)
        return Meaning(plain[meaning.value], plain[meaning.defined])

    def _values(self, term: Expr, points: Sequence[Point]) -> Values:
        value, defined = self._meaning(term)
        if not set(witnesses.inputs_of(value, defined)).issubset(self._inputs):  # the term does not depend on it
            return (None,) * len(points)
        row = self._evaluate(value, points)
        if defined is TRUE:
            return row
        return combine(ops.SELECT, [self._evaluate(defined, points), row, (None,) * len(row)])

    def _evaluate(self, plain: Expr, points: Sequence[Point]) -> Values:
        self._budget.left -= plain.cost * (0.3 + len(points) / _POINTS_PER_UNIT)
        return values(plain, points)

    def _admit(self, points: list[Point]) -> list[Point]:
        """Add to the pool those of some points that meet the facts, and return them."""
        for fact in self._facts:
            points = list(compress(points, self._evaluate(fact, points)))
        row = self._evaluate(self._value, points)
        has_value = [value is not None for value in row]
        self._pool += (points := list(compress(points, has_value)))
        self._wanted += tuple(compress(row, has_value))
        return points

    def _fill_pool(self) -> None:
        """Draw small points, and then points near those that meet the facts, and on both sides of each choice."""
        self._admit(list(map(self._fitted, sample_points([v.value for v in self._inputs], (), _POOL // 2, self._rng))))
        for turn in range(_SEEDS if len(self._pool) < _SAMPLE else 0):
            # Each seed differs from the others in one input, so that their combinations spread.
            varied = self._inputs[turn % len(self._inputs) :][:1] if self._inputs else []
            others = [negation(equality(v, const(point[v.value]))) for v in varied for point in self._pool]
            self._budget.left -= _SOLVER_WORK
            if (point := satisfy(claim := conjunction([*self._facts, *others]), thorough=False).point) is not None:
                self._admit([self._read(claim, point)])
            elif not self._pool:
                self._budget.left -= _UNDECIDED_WORK
                return
        for _ in range(6):
            if 0 < len(self._pool) < _POOL:
                self._admit([self._near(point) for point in self._rng.choices(self._pool, k=_POOL // 3)])
        for choice in self._choices():
            self._admit(self._edge(choice))

    def _choices(self) -> list[Expr]:
        """Return the conditions on which the term's value turns: its truths, and which side a `min` or `max` takes."""
        found = []
        for node in postorder(self._value):
            if node.op in (ops.MIN, ops.MAX):
                found += [make(op, node.args, None, ops.BOOL) for op in (ops.LT, ops.GT)]
            elif node.sort == ops.BOOL and node.args:
                found.append(node)
        return found[::-1][:_SAMPLE]

    def _sides(self, choice: Expr) -> tuple[list[Point], list[Point]]:
        row = self._evaluate(choice, self._pool)
        return list(compress(self._pool, row)), list(compress(self._pool, [not truth for truth in row]))

    def _edge(self, choice: Expr) -> list[Point]:
        """Return pairs of neighbouring points on which a condition differs, found by bisection."""
        inside, outside = self._sides(choice)
        if not (inside and outside):
            return []
        inside, outside = self._rng.choices(inside, k=4), self._rng.choices(outside, k=4)
        for _ in range(_BISECTIONS):
            middles = [
                self._fitted({name: (a[name] + b[name]) // 2 for name in a})
                for a, b in zip(inside, outside, strict=True)
            ]
            for place, truth in enumerate(self._evaluate(choice, middles)):
                (inside if truth else outside)[place] = middles[place]
        return inside + outside

    def _choose_sample(self) -> None:
        if self._pool:
            by_value = list(dict(zip(self._wanted, self._pool, strict=True)).values())
            self.sample = self._rng.choices(self._pool, k=_SAMPLE // 2)
            self.sample += self._rng.sample(by_value, min(len(by_value), _SAMPLE // 2))
            for place, choice in enumerate(self._choices()[: _SAMPLE // 3]):
                for side in filter(None, self._sides(choice)):  # the last of each is on an edge
                    self.sample += [side[-1], *self._rng.choices(side, k=0 if place else _SAMPLE // 3)]

    def _near(self, point: Point) -> Point:
        rng = self._rng
        self._budget.left -= 1 + len(point) / 4
        if not point or rng.random() < 0.3:  # this keeps every linear equation and congruence that the pool meets
            a, b = rng.choices(self._pool, k=2)
            times = rng.choice((1, 1, 2, 3))
            return self._fitted({name: point[name] + times * (a[name] - b[name]) for name in point})
        near = dict(point)
        for name in rng.choices(list(point), k=rng.choice((1, 1, 2, len(point)))):
            size = rng.choice(self._literals or [1])
            near[name] = rng.choice(
                (
                    point[name] + rng.choice((-2, -1, 1, 2)),
                    rng.choice(list(point.values())) + rng.choice((-1, 0, 0, 1)),
                    size * rng.choice((-1, 1, 1, 2, 3)) + rng.choice((-1, 0, 0, 1)),
                    rng.randint(0, abs(size)),
                    rng.randint(-4, 4) * size + rng.randint(0, abs(size * rng.choice(self._literals or [1]))),
                )
            )
        return self._fitted(near)

    def _fitted(self, point: Point) -> Point:
        for node in self._inputs:
            if node.sort == ops.BOOL:
                point[node.value] = point[node.value] > 0
        return point

    def _read(self, claim: Expr, point: dict[Expr, int]) -> Point:
        small = witnesses.shrink(claim, witnesses.completed(point, self._inputs))
        return {node.value: value for node, value in small.items()}
