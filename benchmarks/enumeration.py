"""Small expressions, built bottom up by cost and told apart by their values at sample points.

A new expression's values are combined from those of its operands, which `evaluate` cannot do. A test holds the two to
the same answers.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, product
from typing import Any, TypeAlias

from quotient.ir import ops
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr, apply, const, postorder
from support import Point

Values: TypeAlias = tuple[Any, ...]  # one for each point; None where the expression is undefined

FAMILIES = {
    "ring": (ops.ADD, ops.SUB, ops.MUL, ops.NEG),
    "floor": (ops.FLOORDIV, ops.FLOORMOD),
    "trunc": (ops.TRUNCDIV, ops.TRUNCMOD),
    "euclid": (ops.EUCDIV, ops.EUCMOD),
    "ceil": (ops.CEILDIV,),
    "minmax": (ops.MIN, ops.MAX),
    "abs": (ops.ABS,),
    "compare": (ops.LT, ops.LE, ops.EQ, ops.NE),
    "logic": (ops.AND, ops.OR, ops.NOT),
    "select": (ops.SELECT,),
}
_RANGES = ((-2, 2), (0, 5), (-6, 6), (-13, 13), (-40, 40), (-300, 300))
_TINY = 3  # up to this cost, a term also stands for those that are defined at fewer points


def combine(op: ops.Op, args: Sequence[Values]) -> Values:
    total = op.total
    assert total is not None
    if not (any(None in arg for arg in args) or (op.divides and 0 in args[1])):
        return tuple(map(total, *args))
    rows = zip(*args, strict=True)
    if op is ops.SELECT:
        return tuple(None if c is None else a if c else b for c, a, b in rows)
    if op.lazy:
        return tuple(a if a is None or a == (op is ops.OR) else b for a, b in rows)
    return tuple(None if None in row or (op.divides and not row[1]) else total(*row) for row in rows)


def values(expr: Expr, points: Sequence[Point]) -> Values:
    done: dict[Expr, Values] = {}
    for node in postorder(expr):
        if node.args:
            done[node] = combine(node.op, [done[arg] for arg in node.args])
        else:
            done[node] = tuple(point[node.value] if node.op is ops.VAR else node.value for point in points)
    return done[expr]


def sample_points(names: Sequence[str], facts: Sequence[Expr], count: int, rng: random.Random) -> list[Point]:
    """Up to `count` points that meet the facts."""
    found: list[Point] = []
    for _ in range(20):
        drawn = [{name: rng.randint(*rng.choice(_RANGES)) for name in names} for _ in range(count)]
        for fact in facts:
            drawn = list(compress(drawn, values(fact, drawn)))
        found += drawn
        if len(found) >= count:
            break
    return found[:count]


def counterexample(expr: Expr, other: Expr, points: Sequence[Point]) -> Point | None:
    """A point where `expr` is defined and `other` is undefined or differs."""
    rows = zip(points, values(expr, points), values(other, points), strict=True)
    return next((point for point, wanted, got in rows if wanted is not None and got != wanted), None)


class Enumeration:
    """Keeps the cheapest expression for each row of values. Only those become operands."""

    def __init__(
        self, leaves: Sequence[Expr], operators: Sequence[ops.Op], points: Sequence[Point], *, linear: bool
    ) -> None:
        if not points:
            raise UsageError("found no point that meets the assumptions")
        self.operators = operators
        self.linear = linear  # whether products and divisions must be by a literal
        self.cheapest: dict[tuple[ops.Sort, Values], Expr] = {}
        self.levels: dict[tuple[ops.Sort, int], list[tuple[Expr, Values]]] = defaultdict(list)
        self.tiny: dict[tuple[bool, ...], dict[tuple[ops.Sort, Values], Expr]] = {}  # by where the input is defined
        for leaf in leaves:
            self._keep(leaf, values(leaf, points))

    def grow(self, cost: int, width: int, rng: random.Random) -> list[tuple[Expr, Expr]]:
        """Try about `width` expressions of this cost; give those that look equal to a cheaper one, each with it."""
        reducible = {}
        for op, operands in self._candidates(cost, width, rng):
            args, rows = zip(*operands, strict=True)
            if all(arg.op is ops.CONST for arg in args):
                continue
            row = combine(op, rows)
            if row.count(None) * 2 > len(row):
                continue
            expr = apply(op, *args)
            equal = self._equal(expr.sort, row)
            if equal is None:
                self._keep(expr, row)
            elif equal.cost < cost:
                reducible[expr] = equal
        return list(reducible.items())

    def _keep(self, expr: Expr, row: Values) -> None:
        self.cheapest.setdefault((expr.sort, row), expr)
        self.levels[expr.sort, expr.cost].append((expr, row))

    def _equal(self, sort: ops.Sort, row: Values) -> Expr | None:
        if len(distinct := set(row) - {None}) == 1:
            return const(distinct.pop())
        if None not in row:
            return self.cheapest.get((sort, row))
        defined = tuple(value is not None for value in row)
        if defined not in self.tiny:
            self.tiny[defined] = {
                (sort, tuple(compress(other, defined))): expr
                for cost in range(_TINY, 0, -1)
                for sort in (ops.INT, ops.BOOL)
                for expr, other in self.levels[sort, cost]
            }
        return self.tiny[defined].get((sort, tuple(compress(row, defined))), self.cheapest.get((sort, row)))

    def _candidates(
        self, cost: int, width: int, rng: random.Random
    ) -> Iterator[tuple[ops.Op, Sequence[tuple[Expr, Values]]]]:
        shapes = []
        for op in self.operators:
            sorts = [ops.INT if sort == ops.SAME else sort for sort in op.params or ()]
            for costs in product(range(1, cost), repeat=len(sorts)):
                if sum(costs) + op.cost == cost:
                    pools = [self.levels[key] for key in zip(sorts, costs, strict=True)]
                    if self.linear and (op.divides or op is ops.MUL):
                        pools[1] = [entry for entry in pools[1] if entry[0].op is ops.CONST] if costs[1] == 1 else []
                    if all(pools):
                        shapes.append((op, pools))
        sizes = list(accumulate(math.prod(map(len, pools)) for _, pools in shapes))
        if not shapes or sizes[-1] <= width:
            yield from ((op, operands) for op, pools in shapes for operands in product(*pools))
        else:
            for op, pools in rng.choices(shapes, cum_weights=sizes, k=width):
                yield op, [rng.choice(pool) for pool in pools]
