"""Finding small points where a claim is true, by evaluation. That is quick, and Z3 is poor at it for products.

A claim is tried on a small box of points and then on random ones, and the smallest that satisfies it is shrunk toward
0. Each node is evaluated at all the points at once, which was measured to be 25 times as fast as `evaluate` at each.
A rational takes whole values at some of the points and fractions at others. A string takes the claim's own literals.
"""

from __future__ import annotations

import random
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import compress, islice, product
from string import ascii_lowercase
from typing import Any

from quotient.ir import deadline, limits, ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import BOOL, RATIONAL, STRING
from quotient.ir.rationals import RationalOp
from quotient.rules.encoding import conjuncts

_Row = tuple[Any, ...]
_ZEROS = {BOOL: False, RATIONAL: Fraction(0), STRING: ""}
_DENOMINATORS = (1, 2, 2, 3, 4)
_MAX_EVALUATIONS = 3_000_000  # of one node at one point, in one search
_SHRINKING_ROUNDS = 200
_COUNT_WIDTHS = (2, 3, 4, 5, 7)
_WIDTHS = (*_COUNT_WIDTHS, 12, 20, 33, 70, 130)


def inputs_of(*claims: Expr) -> list[Expr]:
    return [node for node in postorder(*claims) if node.op is ops.VAR or node.op is ops.ANY]


def is_computable(*claims: Expr) -> bool:
    """Tell whether values for the inputs give every node a value."""
    leaves = (ops.VAR, ops.ANY, ops.TUPLE, *ops.LITERALS.values())
    return all(n.op.total is not None or n.op in leaves or isinstance(n.op, RationalOp) for n in postorder(*claims))


def completed(point: Mapping[Expr, Any], inputs: Iterable[Expr]) -> dict[Expr, Any]:
    """Return the value of each input, which is 0, or its like in another sort, if the point has none."""
    return {node: point.get(node, _ZEROS.get(node.sort, 0)) for node in inputs}


def other_strings(taken: Container[str]) -> Iterator[str]:
    """Yield short strings without end, leaving out those that are taken."""
    suffix = 0
    while True:
        yield from (text for letter in ascii_lowercase if (text := f"{letter}{suffix or ''}") not in taken)
        suffix += 1


def small_points(inputs: Sequence[Expr], terms: Sequence[Expr], count: int) -> Iterator[dict[Expr, Any]]:
    """Yield the points at which `search` would try some terms, smallest first."""
    return (_point(inputs, row) for row in sorted(_rows_for(inputs, terms, count), key=_size))


def search(claim: Expr, count: int) -> dict[Expr, Any] | None:
    """Return a small point among `count` fixed ones where a claim, made as `meaning` makes them, is true."""
    if not is_computable(claim):
        return None
    inputs = inputs_of(claim)
    count = min(count, 1 + _MAX_EVALUATIONS // sum(1 for _ in postorder(claim)))
    found = satisfying(claim, inputs, _rows_for(inputs, [claim], count))
    return shrink(claim, _point(inputs, min(found, key=_size))) if found else None


def search_wide(claim: Expr, count: int) -> dict[Expr, Any] | None:
    """Return a point where a claim is true, among `count` fixed ones with inputs of many widths, up to 130 bits."""
    inputs = inputs_of(claim)
    if not is_computable(claim) or any(node.sort in (RATIONAL, STRING) for node in inputs):
        return None
    counts = set(inputs_of(*[node.args[1] for node in postorder(claim) if node.op is ops.SHL]))
    generator = random.Random(0)

    def value(node: Expr) -> int:
        width = generator.choice(_COUNT_WIDTHS if node in counts else _WIDTHS)  # a long shift would fill the memory
        number = generator.getrandbits(width) if generator.random() < 0.75 else 1 << generator.randrange(width)
        return -number if generator.random() < 0.25 else number

    count = min(count, 1 + _MAX_EVALUATIONS // sum(1 for _ in postorder(claim)))
    try:
        found = satisfying(claim, inputs, [tuple(map(value, inputs)) for _ in range(count)])
        return shrink(claim, _point(inputs, min(found, key=_size))) if found else None
    except LimitError:
        return None


def is_met(claim: Expr, point: Mapping[Expr, Any]) -> bool:
    """Tell whether evaluation shows a claim true at a point, where an input that is left out is 0."""
    inputs = inputs_of(claim)
    try:
        return is_computable(claim) and bool(satisfying(claim, inputs, [tuple(completed(point, inputs).values())]))
    except LimitError:
        return False


def shrink(claim: Expr, point: Mapping[Expr, Any]) -> dict[Expr, Any]:
    """Move toward 0 while the claim stays true."""
    if not is_computable(claim):
        return dict(point)
    inputs, row = list(point), tuple(int(value) if isinstance(value, bool) else value for value in point.values())
    rounds = _MAX_EVALUATIONS // (1 + 12 * len(row) * sum(1 for _ in postorder(claim)))
    for _ in range(min(rounds, _SHRINKING_ROUNDS)):
        nearby = [tuple(map(_half, row))]
        for place, value in enumerate(row):
            if isinstance(value, str):
                continue
            toward = value - (value > 0) + (value < 0)
            rounded = [value.limit_denominator(d) for d in (1, 2, 3, 10, 1000)] if isinstance(value, Fraction) else []
            for smaller in (0, 1, -1, 2, -2, 3, 4, _half(value), value - _half(_half(value)), toward, -value, *rounded):
                nearby.append((*row[:place], smaller, *row[place + 1 :]))
        found = satisfying(claim, inputs, [other for other in nearby if _size(other) < _size(row)])
        if not found:
            break
        row = min(found, key=_size)
    return _point(inputs, row)


def satisfying(claim: Expr, inputs: Sequence[Expr], rows: Sequence[_Row]) -> Sequence[_Row]:
    """Return the rows at which a computable claim is true. Each conjunct sees only those that passed the others."""
    for part, truth in conjuncts(claim):
        columns: dict[Expr, list[Any]] = {}
        for node in inputs_of(part):
            place = inputs.index(node)
            columns[node] = [row[place] for row in rows]
            if not _is_plain(node):
                columns[node] = [_fitted(node, value) for value in columns[node]]
        rows = list(compress(rows, [value == truth for value in column(part, columns, len(rows))]))
    return rows


def column(term: Expr, columns: dict[Expr, list[Any]], count: int) -> list[Any]:
    """Return a computable term's values at some points. `columns` has those of its inputs, and gains its parts'."""
    for node in list(postorder(term, skip=columns)):
        deadline.check()
        args = [columns[arg] for arg in node.args]
        if node.op.total is not None:
            values = list(map(node.op.total, *args))
            if node.op in (ops.MUL, ops.SHL) and max(map(abs, values), default=0) > limits.MAX_LITERAL:
                raise LimitError(f"a product has more than the limit of {limits.MAX_DIGITS:,} digits")
        elif isinstance(node.op, RationalOp):
            values = list(map(node.op.compute, *args))
            if any(map(limits.is_too_long, values)):
                raise LimitError(f"a rational has more than the limit of {limits.MAX_DIGITS:,} digits")
        elif node.op is ops.TUPLE:
            values = list(zip(*args, strict=True)) if args else [()] * count
        else:
            values = [node.value] * count
        columns[node] = values
    return columns[term]


def _is_plain(node: Expr) -> bool:
    return node.op is ops.VAR and node.sort != BOOL and node.sort != RATIONAL


def _fitted(node: Expr, value: Any) -> Any:
    if node.sort == RATIONAL:
        return Fraction(value)
    return value if _is_plain(node) else value > 0 if node.sort == BOOL else abs(value)


def _point(inputs: Sequence[Expr], row: _Row) -> dict[Expr, Any]:
    return {node: _fitted(node, value) for node, value in zip(inputs, row, strict=True)}


def _half(value: Any) -> Any:
    if isinstance(value, str):
        return value
    return value // 2 if value > 0 else -(-value // 2)


def _size(row: _Row) -> tuple[int, int]:
    numbers = [value for value in row if not isinstance(value, str)]
    return sum(abs(n.numerator) + n.denominator - 1 for n in numbers), sum(n < 0 for n in numbers)


def _rows_for(inputs: Sequence[Expr], terms: Sequence[Expr], count: int) -> list[_Row]:
    """Return about `count` rows with a value of the right sort for each input of some terms."""
    if not any(node.sort in (RATIONAL, STRING) for node in inputs):
        return _rows(len(inputs), count)
    strings = [node.value for node in postorder(*terms) if node.op is ops.TEXT]
    strings += islice(other_strings(set(strings)), sum(node.sort == STRING for node in inputs))
    generator = random.Random(0)

    def value(node: Expr, number: int, is_whole: bool) -> Any:
        if node.sort == RATIONAL:
            return Fraction(number, 1 if is_whole else generator.choice(_DENOMINATORS))
        return strings[number % len(strings)] if node.sort == STRING else number

    rows = [
        tuple(value(node, number, is_whole) for node, number in zip(inputs, row, strict=True))
        for is_whole in (True, False, False)
        for row in _rows(len(inputs), 1 + count // 3)
    ]
    return list(dict.fromkeys(rows))


@lru_cache(maxsize=32)
def _rows(width: int, count: int) -> list[_Row]:
    """Return every point of a small box, and then random ones. Guards ask most often for positive values."""
    radius = max(r for r in range(20) if r == 0 or (2 * r + 1) ** width <= count // 2)
    rows = list(product(range(-radius, radius + 1), repeat=width))
    generator = random.Random(0)
    pools = [range(-2, 4), range(5), range(-4, 9), range(1, 9), range(-12, 25), [-1, 0, 1, 2, 2, 3, 4, 4, 6, 8, 12]]
    rows += [tuple(generator.choices(pools[n % len(pools)], k=width)) for n in range(count - len(rows))]
    return list(dict.fromkeys(rows))
