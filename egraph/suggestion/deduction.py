"""Working back from the wanted values to the top of a term, whose operands are among those already enumerated.

Enumeration alone reaches only small terms, and only the literals that it was given. But if the wanted values are those
of `a + b`, then `b` can be looked up for each `a`; if they are those of `min(a, b)`, both are upper bounds and one is
tight at each point; and the literals of `a * 3 + 7`, `(a + 5) // 12` or `a < 37` can be solved for. What is found here
is a guess that fits the sample, or most of it, and still has to be checked.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations_with_replacement, compress, permutations, product, repeat
from typing import NamedTuple, TypeAlias

from quotient.ir import deadline, ops
from quotient.ir.expr import Expr, apply, const
from quotient.suggestion.enumeration import Entry, Values, combine

Cover: TypeAlias = dict[int, Expr]  # the cheapest term that is right at each set of points, which has a byte for each

_MASKS = (ops.BITAND, ops.BITOR, ops.BITXOR)
_ORDERS = (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE)
_FEW = 120  # terms of one kind that are tried in pairs
_SOME = 1500  # terms that are tried as the operands of `min`, `max`, `select`, `and` and `or`


class Operands(NamedTuple):
    """What a guess may be made of. The terms come cheapest first."""

    numbers: Sequence[Entry]
    truths: Sequence[Entry]
    operators: Sequence[ops.Op]
    divisors: Sequence[int]

    def first(self, count: int) -> Operands:
        return self._replace(numbers=self.numbers[:count], truths=self.truths[:count])


def guesses(wanted: Values, operands: Operands) -> Iterator[Expr]:
    """Yield terms that may have the wanted values."""
    numbers, truths, operators, divisors = operands
    is_truth = isinstance(wanted[0], bool)
    if len(set(wanted)) == 1:
        yield const(wanted[0])
        return
    yield from (term for term, row in (truths if is_truth else numbers) if row == wanted)
    varying = [(term, row) for term, row in numbers if term.op is not ops.CONST]
    if is_truth:
        yield from _conditions(wanted, varying, truths)
    else:
        yield from _sums(wanted, varying)
        yield from _products(wanted, numbers)
        yield from _divisions(wanted, varying, divisors)
        yield from _masks(wanted, varying, operators)
        yield from _extremes(wanted, varying[:_SOME])
    yield from _applications(wanted, operands)
    constants = [(const(value), (value,) * len(wanted)) for value in dict.fromkeys(wanted)]
    yield from _selects(wanted, [*constants, *(truths if is_truth else numbers)[:_SOME]], truths[:_FEW], varying[:_FEW])


def guesses_around(wanted: Values, operands: Operands, part: Entry) -> Iterator[Expr]:
    """Yield guesses that add a given part to a guess for the rest, or subtract it, or take the rest from it."""
    term, row = part
    yield from (rest + term for rest in guesses(combine(ops.SUB, [wanted, row]), operands))
    yield from (rest - term for rest in guesses(combine(ops.ADD, [wanted, row]), operands))
    yield from (term - rest for rest in guesses(combine(ops.SUB, [row, wanted]), operands))


def _checking(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        deadline.check()
        yield entry


def _set(truths: Iterable[bool]) -> int:
    return int.from_bytes(bytes(truths))


def _linear(parts: Iterable[tuple[int, Expr]], offset: int = 0) -> Expr:
    """Return the sum of some multiples of terms and a literal, with no negation if one can be avoided."""
    terms = []
    for factor, term in parts:
        if term.op is ops.NEG or (term.op is ops.SUB and term.args[0].op is ops.CONST):
            offset += 0 if term.op is ops.NEG else factor * term.args[0].value
            factor, term = -factor, term.args[-1]
        terms.append((factor, term))
    terms += [(1 if offset > 0 else -1, const(abs(offset)))] if offset else []
    (factor, first), *rest = sorted(terms, key=lambda term: (term[0] < 0, term[0] == -1 and term[1].op != ops.CONST))
    result = first if factor == 1 else -first if factor == -1 else first * factor
    for factor, term in rest:
        result = apply(ops.ADD if factor > 0 else ops.SUB, result, term if abs(factor) == 1 else term * abs(factor))
    return result


def _direction(row: Sequence[int]) -> tuple[Values, int]:
    """Return what a row shares with every `row * k + c`, and its own factor, which is 0 if it is constant."""
    first = row[0]
    steps = [value - first for value in row]
    factor = math.gcd(*steps) * (1 if next(filter(None, steps), 0) > 0 else -1)
    return tuple(steps if factor in (0, 1) else [step // factor for step in steps]), factor


def _sums(wanted: Values, numbers: Sequence[Entry]) -> Iterator[Expr]:
    """Yield each `b * k + c`, alone or with some `a` added or subtracted."""
    index: dict[Values, list[tuple[Expr, int, int]]] = {}
    for term, row in _checking(numbers):
        direction, factor = _direction(row)
        if factor and len(alike := index.setdefault(direction, [])) < 4:
            alike.append((term, factor, row[0]))

    def completed(rest: Sequence[int], parts: list[tuple[int, Expr]]) -> Iterator[Expr]:
        direction, factor = _direction(rest)
        for term, own, first in index.get(direction, ()):
            if factor % own == 0:
                times = factor // own
                yield _linear([*parts, (times, term)], rest[0] - times * first)

    yield from completed(wanted, [])
    for term, row in _checking(numbers[:_SOME]):
        yield from completed(list(map(operator.sub, wanted, row)), [(1, term)])
        yield from completed(list(map(operator.add, wanted, row)), [(-1, term)])


def _products(wanted: Values, numbers: Sequence[Entry]) -> Iterator[Expr]:
    factors = [
        (term, row)
        for term, row in _checking(numbers)
        if all(value % own == 0 if own else value == 0 for value, own in zip(wanted, row, strict=True))
    ]
    for (a, first), (b, second) in combinations_with_replacement(factors[:_FEW], 2):
        if all(map(operator.eq, wanted, map(operator.mul, first, second))):
            yield a * b


def _divisions(wanted: Values, numbers: Sequence[Entry], divisors: Sequence[int]) -> Iterator[Expr]:
    """Yield each `(a + c) // k` and `(a + c) % k + d`."""
    least, most = min(wanted), max(wanted)
    low, high, span = wanted.index(least), wanted.index(most), most - least
    moduli = dict.fromkeys([span + 1, *(abs(k) for k in divisors if abs(k) > span)])
    for term, row in _checking(numbers):
        rise = row[high] - row[low]
        for k in {rise // span, rise // span + 1, *divisors}:
            if abs(k * span - rise) < abs(k) > 1:
                gaps = [value * k - own for value, own in zip(wanted, row, strict=True)]
                first, last = (max(gaps), min(gaps) + k - 1) if k > 0 else (max(gaps) + k + 1, min(gaps))
                if first <= last:
                    yield _linear([(1, term)], min(max(0, first), last)) // k
        for k in moduli:
            if (rise - span) % k == 0 and len({(a - b) % k for a, b in zip(wanted, row, strict=True)}) == 1:
                for base in {least, 0}:
                    yield _linear([(1, _linear([(1, term)], (least - base - row[low]) % k) % k)], base)
                yield _linear([(1, term)], (least - row[low]) % k) % -k


def _masks(wanted: Values, numbers: Sequence[Entry], operators: Sequence[ops.Op]) -> Iterator[Expr]:
    """Yield each `a & c`, `a | c` and `a ^ c`, if there are bit operators."""
    if ops.BITWISE.isdisjoint(operators):
        return
    sometimes, always = reduce(operator.or_, wanted), reduce(operator.and_, wanted)
    for term, row in _checking(numbers):
        for op, mask in ((ops.BITAND, sometimes), (ops.BITOR, always), (ops.BITXOR, wanted[0] ^ row[0])):
            if op.total is not None and all(map(operator.eq, wanted, map(op.total, row, repeat(mask)))):
                yield apply(op, term, mask)


def _applications(wanted: Values, operands: Operands) -> Iterator[Expr]:
    """Yield each division, bit operator or comparison of a term with a small one. Most fail within a few points."""
    numbers, is_truth = operands.numbers, isinstance(wanted[0], bool)
    small = list(numbers[: _FEW // 3])
    small += [(const(k), (k,) * len(wanted)) for k in ([] if is_truth else operands.divisors)]
    rarest = sorted(range(len(wanted)), key=lambda place: wanted.count(wanted[place]))
    order = [rarest[0], rarest[-1], *rarest[1:-1]]
    columns = list(zip(*(row for _, row in numbers[:_SOME]), strict=True))
    tried = [op for op in operands.operators if op.divides or op in _MASKS or op is ops.SHR]
    for op in _ORDERS if is_truth else tried:
        assert op.total is not None
        for second, row in _checking(small if columns else ()):
            places = list(range(len(columns[0])) if all(map(op.accepts, row)) else ())
            for point in order:
                if places:
                    results = map(op.total, map(columns[point].__getitem__, places), repeat(row[point]))
                    places = list(compress(places, map(operator.eq, results, repeat(wanted[point]))))
            yield from (apply(op, numbers[place][0], second) for place in places[:4])


def _note(cover: Cover, points: int, term: Expr) -> None:
    if points not in cover or term.cost < cover[points].cost:
        cover[points] = term


def _pairs(op: ops.Op, cover: Cover, needed: int) -> Iterator[Expr]:
    """Yield the operator on each two terms of which one is right at every needed point, or likewise on three."""
    cheapest = sorted(cover.items(), key=lambda item: (item[1].cost, -item[0].bit_count()))
    widest = sorted(cheapest, key=lambda item: -item[0].bit_count())
    useful = list(dict(cheapest[:_FEW] + widest[: _FEW // 4]).items())
    found = [(a, b) for (p, a), (q, b) in combinations_with_replacement(useful, 2) if p | q == needed and a is not b]
    for pair in sorted(found, key=lambda pair: pair[0].cost + pair[1].cost)[: _FEW // 4]:
        yield apply(op, *sorted(pair, key=lambda term: term.op is ops.CONST))
    for (p, a), (q, b), (r, c) in combinations_with_replacement(cheapest[: _FEW // 6], 3):
        if p | q | r == needed and needed not in (p | q, p | r, q | r):
            yield apply(op, apply(op, c, b), a)


def _extremes(wanted: Values, numbers: Sequence[Entry]) -> Iterator[Expr]:
    """Yield each `min` and `max` of terms that are moved by a literal until they touch the wanted values."""
    for op, touching in ((ops.MIN, max), (ops.MAX, min)):
        bound = touching(wanted)
        cover = {_set(value == bound for value in wanted): const(bound)}
        for term, row in _checking(numbers):
            gaps = list(map(operator.sub, wanted, row))
            if gaps.count(offset := touching(gaps)) > (offset != 0):
                points = _set([gap == offset for gap in gaps])
                if points not in cover or term.cost < cover[points].cost:
                    _note(cover, points, _linear([(1, term)], offset))
        yield from _pairs(op, cover, _set([True] * len(wanted)))


def _compared(op: ops.Op, term: Expr, bound: int) -> Expr:
    """Return the comparison of a term with a literal, in which `a - b < 1` is `a <= b`."""
    if term.op is ops.SUB:
        for other, offset in ((op, 0), *{ops.LT: [(ops.LE, 1)], ops.GT: [(ops.GE, -1)]}.get(op, [])):
            if bound == offset:
                return apply(other, *term.args)
    return apply(op, term, bound)


def _conditions(wanted: Values, numbers: Sequence[Entry], truths: Sequence[Entry]) -> Iterator[Expr]:
    """Yield the comparisons with a literal that fit, and each `or` of sufficient conditions or `and` of needed ones."""
    opposite = tuple(not truth for truth in wanted)
    for op, inside, outside in ((ops.OR, wanted, opposite), (ops.AND, opposite, wanted)):
        # Each part must decide the result at some of the points inside, and at none outside.
        needed, is_or = _set(inside), op is ops.OR
        cover: Cover = {}
        for term, row in _checking(truths):
            points = _set(row if is_or else map(operator.not_, row))
            if points and points | needed == needed:
                _note(cover, points, term)
        for place, (term, row) in enumerate(_checking(numbers)):
            ins, outs = list(compress(row, inside)), set(compress(row, outside))
            least, most = min(outs), max(outs)
            tests = [(ops.LT, least, ops.GT, least - 1), (ops.GT, most, ops.LT, most + 1)]
            if place >= _SOME:
                tests = list(compress(tests, (max(ins) < least, min(ins) > most)))
            if least == most:
                tests.append((ops.NE, least, ops.EQ, least))
            if (common := max(ins[:3], key=ins.count)) not in outs and (place < _FEW or len(set(ins)) == 1):
                tests.append((ops.EQ, common, ops.NE, common))
            for test, bound, negated, other in tests:
                assert test.total is not None
                points = _set(map(test.total, row, repeat(bound)))
                if points == needed or (points and (points not in cover or term.cost < cover[points].cost)):
                    part = _compared(test, term, bound) if is_or else _compared(negated, term, other)
                    if points == needed:
                        yield part
                    _note(cover, points, part)
        cover.pop(needed, None)
        yield from _pairs(op, cover, needed)
    yield from (~term for term, row in truths if row == opposite)
    known = {row: term for term, row in truths}
    for (term, row), op in product(truths[:_FEW], (ops.EQ, ops.NE)):
        if (other := known.get(combine(op, [wanted, row]))) is not None:
            yield apply(op, term, other)


def _selects(
    wanted: Values, branches: Sequence[Entry], conditions: Sequence[Entry], numbers: Sequence[Entry]
) -> Iterator[Expr]:
    """Yield each `select` whose branches fit a known condition, or whose condition `a < c` fits two cheap branches."""
    cover: Cover = {}
    for term, row in _checking(branches):
        _note(cover, _set(map(operator.eq, wanted, row)), term)
    cheapest = sorted(cover.items(), key=lambda item: item[1].cost)
    everywhere = _set([True] * len(wanted))
    for condition, row in conditions:
        sides = (taken := _set(row)), everywhere ^ taken
        then, otherwise = (next((term for points, term in cheapest if points & s == s), None) for s in sides)
        if then is not None and otherwise is not None and then is not otherwise:
            yield apply(ops.SELECT, condition, then, otherwise)
    for (p, then), (q, otherwise) in permutations(cheapest[: _FEW // 6], 2):
        if p | q == everywhere and everywhere not in (p, q):
            only_then, only_otherwise = ((everywhere ^ points).to_bytes(len(wanted)) for points in (q, p))
            for term, row in _checking(numbers):
                if max(compress(row, only_then)) < (bound := min(compress(row, only_otherwise))):
                    yield apply(ops.SELECT, _compared(ops.LT, term, bound), then, otherwise)
                    break
