"""Examples that only take one branch of a `min`, `max`, `abs` or `select`, or move what is around it into both.

Such rules need no learning, and hold whatever stands around the choice. To take a branch is right exactly where that
branch is the one chosen, or where the other gives the same result. So `min(x, 11) < 10 => x < 10` becomes
`min(x, y) * $k + z >= 0 => x * $k + z >= 0 if x <= y or (y * $k + z >= 0) == (x * $k + z >= 0)`. Anything moves into a
`select`, and whatever is monotone moves into a `min` or a `max`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, TRUE, Expr, apply, make, with_args
from quotient.ir.ops import Sort
from quotient.ir.paths import Path, at, put
from quotient.ir.sums import compares_integers
from quotient.rules.meaning import conjunction, negation
from quotient.suggestion.drafts import RING, Draft, NormalForm, places, tidied

_CHOICES = (ops.MIN, ops.MAX, ops.SELECT, ops.ABS)
_MAX_CHOICES = 12


def with_exact_guard(draft: Draft, normal_form: NormalForm) -> Iterator[Draft]:
    """Yield a draft that takes a branch, with the guard that says just where it is right."""
    for path in _choices(draft):
        for taken in _taking(draft, path):
            if normal_form(taken.rhs) is normal_form(draft.rhs):
                is_chosen, is_alike = taken.guard.args
                yield replace(draft, guard=is_chosen | apply(ops.EQ, tidied(is_alike.args[0]), draft.rhs))


def in_any_context(draft: Draft, normal_form: NormalForm) -> Iterator[Draft]:
    """Yield a draft that takes a branch or moves into both, with just the operators that lead down to the choice."""
    goal = normal_form(draft.rhs)
    for path in _choices(draft):
        wider, inner, factors = _skeleton(draft, path)
        if any(normal_form(taken.rhs) is goal for taken in _taking(draft, path)):
            yield from _taking(wider, inner)
        elif any(normal_form(_moved_in(draft.lhs, path, op)) is goal for op in _joins(draft.lhs, path)):
            yield from _moving_in(wider, inner, factors)


def _choices(draft: Draft) -> Iterator[Path]:
    paths = (path for path, node in places(draft.lhs) if path and node.op in _CHOICES)
    return islice(paths, 0 if draft.lhs.flags & HAS_BINDER else _MAX_CHOICES)


def _branches(choice: Expr) -> list[tuple[Expr, Expr]]:
    """Return the two values that a choice may have, each with a claim under which it has it."""
    *_, last = choice.args
    if choice.op is ops.ABS:
        return [(last, last >= 0), (-last, last <= 0)]
    if choice.op is ops.SELECT:
        return [(choice.args[1], choice.args[0]), (last, negation(choice.args[0]))]
    return [(a, a <= b if choice.op is ops.MIN else a >= b) for a, b in (choice.args, choice.args[::-1])]


def _taking(draft: Draft, path: Path) -> Iterator[Draft]:
    branches = _branches(at(draft.lhs, path))
    for (own, is_chosen), (other, _) in zip(branches, branches[::-1], strict=True):
        rhs = put(draft.lhs, path, own)
        yield replace(draft, rhs=rhs, guard=is_chosen | apply(ops.EQ, put(draft.lhs, path, other), rhs))


def _joins(lhs: Expr, path: Path) -> tuple[ops.Op, ...]:
    """Return the operators that may join the two branches. For a `min` or `max`, the first keeps their order."""
    op = at(lhs, path).op
    if op is ops.SELECT or op is ops.ABS:
        return (op,) * (op is ops.SELECT)
    pair = (ops.MIN, ops.MAX) if lhs.sort == ops.INT else (ops.AND, ops.OR) if lhs.sort == ops.BOOL else ()
    return pair if op is ops.MIN else pair[::-1]


def _moved_in(lhs: Expr, path: Path, op: ops.Op) -> Expr:
    choice = at(lhs, path)
    return make(op, (*choice.args[:-2], *[put(lhs, path, arg) for arg in choice.args[-2:]]), None, lhs.sort)


def _moving_in(draft: Draft, path: Path, factors: list[Expr]) -> Iterator[Draft]:
    """Yield the rule with every scale and divisor positive, and the one whose innermost scale is negative."""
    for is_reversed, op in enumerate(_joins(draft.lhs, path)):
        signs = [factor < 0 if is_reversed and factor is factors[0] else factor > 0 for factor in factors]
        guard = TRUE if op is ops.SELECT else conjunction(signs)
        yield replace(draft, rhs=_moved_in(draft.lhs, path, op), guard=guard)


def _skeleton(draft: Draft, path: Path) -> tuple[Draft, Path, list[Expr]]:
    """Return the widest left side with the same operators above a choice, its place there, and the factors on it."""
    made: list[Expr] = []
    factors: list[Expr] = []

    def fresh(sort: Sort = ops.INT, is_literal: bool = False) -> Expr:
        made.append(draft.fresh(sort, is_literal, taken=made))
        return made[-1]

    choice = at(draft.lhs, path)
    lhs, inner = with_args(choice, [fresh(arg.sort) for arg in choice.args]), tuple[int, ...]()
    for length in reversed(range(len(path))):
        node, place = at(draft.lhs, path[:length]), path[length]
        if node.op in RING and length:
            continue
        if lhs.sort == ops.INT and not (node.op.restricts and place == 1):
            factors.append(fresh(is_literal=True))
            lhs, inner = lhs * factors[-1] + fresh(), (0, 0, *inner)
        if compares_integers(node):
            lhs, inner = apply(ops.EQ if node.op.commutative else ops.GE, lhs, 0), (0, *inner)
        elif node.op not in RING:
            args = [lhs if number == place else fresh(arg.sort) for number, arg in enumerate(node.args)]
            lhs, inner = with_args(node, args), (place, *inner)
            factors += args[1:] if node.op.divides else []
    return replace(draft, lhs=lhs, rows=(), is_as_written=False), inner, factors
