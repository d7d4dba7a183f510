"""Sample points for the variables of a rule, and the set of those at which a claim is true.

A guard such as `0 <= y < a and d % a == 0` holds at few random points, and its edges matter most. So new points are
made from known ones: by changing a value or two, which crosses one edge at a time, or by drawing all anew while keeping
some of the relations between them. From `a = 4, d = 8, y = 3` that gives `a = 5, d = 15, y = 4`.

A set of points is an integer with one bit for each, so that a conjunction is an `&`.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import TRUE, Expr, postorder
from quotient.ir.paths import is_number
from quotient.rules import witnesses
from quotient.rules.meaning import Interpreter
from quotient.rules.model import is_literal_variable

Row: TypeAlias = tuple[int, ...]  # a value for each variable, with 0 or 1 for a truth

_DIGITS = bytes.maketrans(b"\0\1", b"01")
_MAX_SHIFT, _RADIUS = 8, 12
_SMALL = (-5, -4, -3, -2, -2, -1, -1, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12)
_MAGNITUDES = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12, 15, 16, 21, 32)


class Points:
    """Evaluates terms at all of some rows at once, with division total."""

    def __init__(self, variables: Sequence[Expr], rows: Sequence[Row]) -> None:
        self.variables, self.rows = variables, rows
        self.all = (1 << len(rows)) - 1
        self._columns = {variable: [row[place] for row in rows] for place, variable in enumerate(variables)}
        self._sets: dict[Expr, int] = {}

    def values(self, term: Expr) -> list[int]:
        if term not in self._columns:
            meaning = term if witnesses.is_computable(term) else Interpreter()(term).value
            self._columns[term] = witnesses.column(meaning, self._columns, len(self.rows))
        return self._columns[term]

    def where(self, claim: Expr) -> int:
        """Return the set of the points at which a claim is true."""
        if (found := self._sets.get(claim)) is None:
            if claim.op is ops.NOT:
                found = self.all ^ self.where(claim.args[0])
            elif claim.op in (ops.AND, ops.OR):
                found = (operator.and_ if claim.op is ops.AND else operator.or_)(*map(self.where, claim.args))
            else:
                found = _as_set(self.values(claim))
            self._sets[claim] = found
        return found

    def compare(self, first: Expr, second: Expr) -> tuple[int, int]:
        """Return the points at which one term is less than another, and those at which the two are equal."""
        left, right = self.values(first), self.values(second)
        return _as_set(map(operator.lt, left, right)), _as_set(map(operator.eq, left, right))

    def among(self, chosen: int) -> list[Row]:
        """Return the rows of a set."""
        return [row for row, digit in zip(self.rows, f"{chosen:b}"[::-1], strict=False) if digit == "1"]

    def mapped(self, terms: Sequence[Expr]) -> list[Row]:
        """Return the distinct rows of the values of some terms."""
        columns = [list(map(int, self.values(term))) for term in terms]
        return list(dict.fromkeys(zip(*columns, strict=True))) if terms else [()]


def _as_set(truths: Iterable[int]) -> int:
    return int(b"0" + bytes(truths).translate(_DIGITS)[::-1], 2)


class Sampler:
    """Makes points near known ones. The literals of the `terms` that will be evaluated are among the values."""

    def __init__(self, variables: Sequence[Expr], terms: Sequence[Expr]) -> None:
        literals = [node.value for node in postorder(*terms) if is_number(node) and abs(node.value) > 4]
        self._pool = [*_SMALL, *[value + offset for value in literals[:8] for offset in (-1, 0, 1)]]
        self._reach = 2 * max([8, *map(abs, literals)])
        self._variables = variables
        self._is_truth = [variable.sort == ops.BOOL for variable in variables]
        self._is_literal = list(map(is_literal_variable, variables))
        self._random = random.Random(0)

    def sample(self, seeds: Sequence[Row], count: int, term: Expr, guard: Expr = TRUE) -> Points:
        """Return points in two generations, the second near those of the first that a guard allows.

        Two claims such as `x == y * 8` agree almost everywhere, so if the term is a claim, its rarer value is sought.
        """
        first = Points(self._variables, self.around(seeds, count // 2))
        chosen = first.where(guard)
        if term.sort == ops.BOOL:
            true = chosen & first.where(term)
            chosen = min(filter(None, (true, chosen ^ true)), key=int.bit_count, default=0)
        second = self.around(first.among(chosen) or seeds, count // 2)
        return Points(self._variables, list(dict.fromkeys([*first.rows, *second])))

    def around(self, seeds: Sequence[Row], count: int) -> list[Row]:
        ways = [self._moved] * 3 + [self._related] * 4 + [self._anywhere]
        choices = self._random.choices
        rows = (way(seed) for way, seed in zip(choices(ways, k=count), choices(seeds, k=count), strict=True))
        if any(self._is_truth):
            rows = ([v & 1 if is_truth else v for v, is_truth in zip(r, self._is_truth, strict=True)] for r in rows)
        return list(dict.fromkeys(map(tuple, rows)))

    def evenly(self, count: int) -> list[Row]:
        """Return points of a small box, which favour no case over another."""
        ranges = [range(2) if is_truth else range(-_RADIUS, _RADIUS + 1) for is_truth in self._is_truth]
        return [tuple(map(self._pick, ranges)) for _ in range(count)]

    def _pick(self, values: Sequence[int]) -> int:
        return values[int(self._random.random() * len(values))]

    def _anywhere(self, seed: Row) -> list[int]:
        return self._random.choices(self._pool, k=len(seed))

    def _moved(self, seed: Row) -> list[int]:
        row, pick = list(seed), self._pick
        for _ in range(pick((1, 1, 2)) if seed else 0):
            value = row[place := pick(range(len(row)))]
            far = self._random.randint(-self._reach, self._reach)
            row[place] = pick((value + 1, value - 1, -value, pick(row), pick(self._pool), pick(self._pool), far))
        return row

    def _related(self, seed: Row) -> list[int]:
        """Draw the literals and then the others, each from the smallest up, mostly by a relation to earlier ones."""
        row, pick, done = list(seed), self._pick, list[tuple[int, int]]()
        for place in sorted(range(len(seed)), key=lambda place: (not self._is_literal[place], abs(seed[place]))):
            value, ways = seed[place], list[int]()
            for old, new in done:
                if abs(value) == abs(old):
                    ways += [new if value == old else -new] * 4
                elif abs(abs(value) - abs(old)) == 1:
                    ways.append(new + value - old if value * old >= 0 else value + old - new)
                if abs(value) > abs(old) > 1 and value % old == 0:
                    ways += [new * (value // old), new * pick(_MAGNITUDES[:8]) * (1 if value // old > 0 else -1)]
                if 0 < old < _MAX_SHIFT and value == 1 << old:
                    ways += [1 << new % _MAX_SHIFT] * 2
                if not self._is_literal[place]:
                    ways.append(self._random.randrange(new) if 0 <= value < old and new > 0 else new + value - old)
            for (a, new_a), (b, new_b) in combinations(done, 2) if self._is_literal[place] else ():
                ways += [new_a * new_b] * (value == a * b) * 2 + [new_a + new_b] * (value == a + b)
            if not ways or self._random.random() < 0.2:
                ways = [pick(self._pool), *[pick(_MAGNITUDES) * (-1 if value < 0 else 1)] * 3]
            row[place] = pick(ways)
            done.append((value, row[place]))
        return row
