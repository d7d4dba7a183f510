"""Small expressions, built bottom up by cost and told apart by their values at sample points.

A new expression's values are combined from those of its operands, which `evaluate` cannot do. A test holds the two to
the same answers.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress, islice, product
from typing import Any, TypeAlias

from quotient.ir import deadline, ops
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr, apply, const, make, postorder

Point: TypeAlias = dict[str, int]
Values: TypeAlias = tuple[Any, ...]  # one for each point; None where the expression is undefined
Entry: TypeAlias = tuple[Expr, Values]

_RANGES = ((-2, 2), (0, 5), (-6, 6), (-13, 13), (-40, 40), (-300, 300))
_MAX_SHIFT = 512  # a longer left shift counts as undefined, since its value could fill the memory
_TINY = 3  # up to this cost, a term also stands for those that are defined at fewer points


def combine(op: ops.Op, args: Sequence[Values]) -> Values:
    """Return an operator's values, given those of its operands."""
    total = op.total
    assert total is not None
    if op.shifts:
        most = _MAX_SHIFT if op is ops.SHL else math.inf
        args = [args[0], tuple(count if count is not None and 0 <= count <= most else None for count in args[1])]
    if not (any(None in arg for arg in args) or (op.divides and 0 in args[1])):
        return tuple(map(total, *args))
    rows = zip(*args, strict=True)
    if op is ops.SELECT:
        return tuple(None if c is None else a if c else b for c, a, b in rows)
    if op.lazy:
        return tuple(a if a is None or a == (op is ops.OR) else b for a, b in rows)
    return tuple(None if None in row or (op.divides and not row[1]) else total(*row) for row in rows)


def values(expr: Expr, points: Sequence[Point]) -> Values:
    """Return the values of an expression that has only variables, literals and built-in operators."""
    done: dict[Expr, Values] = {}
    for node in postorder(expr):
        deadline.check()
        if node.args:
            done[node] = combine(node.op, [done[arg] for arg in node.args])
        else:
            name = node.value
            done[node] = tuple([point[name] for point in points]) if node.op is ops.VAR else (name,) * len(points)
    return done[expr]


def sample_points(names: Sequence[str], facts: Sequence[Expr], count: int, rng: random.Random) -> list[Point]:
    """Return up to `count` points that meet the facts."""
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
    """Return a point where `expr` is defined and `other` is undefined or differs."""
    rows = zip(points, values(expr, points), values(other, points), strict=True)
    return next((point for point, wanted, got in rows if wanted is not None and got != wanted), None)


class Enumeration:
    """Keeps the cheapest expression for each row of values. Only those become operands."""

    def __init__(self, leaves: Mapping[Expr, Values], operators: Sequence[ops.Op], *, linear: bool = False) -> None:
        if not all(leaves.values()):
            raise UsageError("found no point that meets the assumptions")
        self.operators = operators
        self.linear = linear  # whether products and divisions must be by a literal
        self.cheapest: dict[tuple[ops.Sort, Values], Expr] = {}
        self.levels: dict[tuple[ops.Sort, int], list[Entry]] = defaultdict(list)
        self.tiny: dict[tuple[bool, ...], dict[tuple[ops.Sort, Values], Expr]] = {}  # by where the input is defined
        for leaf, row in leaves.items():
            self._keep(leaf, row)

    def extend(self, cost: int, width: int) -> int:
        """Try up to `width` expressions of this cost, keep the new ones that are defined, and return how many it tried.

        Operators whose operands can be chosen in the fewest ways come first, and one that commutes takes one order.
        """
        shapes = [
            (op, pools)
            for op, pools in self._shapes(cost)
            if not op.commutative or pools[0][0][0].cost >= pools[1][0][0].cost
        ]
        shapes.sort(key=lambda shape: math.prod(map(len, shape[1])))
        tried = 0
        for op, operands in islice(((op, chosen) for op, pools in shapes for chosen in product(*pools)), width):
            deadline.check()
            tried += 1
            args, rows = zip(*operands, strict=True)
            row, sort = combine(op, rows), args[-1].sort if op.result == ops.SAME else op.result
            if (known := self.cheapest.get((sort, row))) is not None and known.cost <= cost:
                continue
            if None not in row and row.count(row[0]) < len(row):
                self.cheapest[sort, row] = expr = make(op, args, None, sort)
                self._keep(expr, row)
        return tried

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

    def _shapes(self, cost: int) -> list[tuple[ops.Op, list[list[Entry]]]]:
        """Return each way to reach a cost: an operator, and the choices for each of its operands."""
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
        return shapes

    def _candidates(self, cost: int, width: int, rng: random.Random) -> Iterator[tuple[ops.Op, Sequence[Entry]]]:
        shapes = self._shapes(cost)
        sizes = list(accumulate(math.prod(map(len, pools)) for _, pools in shapes))
        if not shapes or sizes[-1] <= width:
            yield from ((op, operands) for op, pools in shapes for operands in product(*pools))
        else:
            for op, pools in rng.choices(shapes, cum_weights=sizes, k=width):
                yield op, [rng.choice(pool) for pool in pools]
