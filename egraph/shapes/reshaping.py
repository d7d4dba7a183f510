"""Reshaping, with one dimension inferred."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import Unpack

from quotient.ir import build, ops
from quotient.ir.errors import UsageError
from quotient.ir.expr import PARTIAL, Expr, const
from quotient.query.options import Keywords
from quotient.shapes.inquiry import Inquiry, is_volatile
from quotient.shapes.model import Shape, ShapeError, ShapeLike

_MAX_SPLIT_COST = 200  # a larger product is left whole: shared factors could be exponentially many


# Here `target` is the shape, as released. No machine target bears on a shape.
def reshape(shape: ShapeLike, target: ShapeLike, **keywords: Unpack[Keywords]) -> Shape:  # type: ignore[misc]
    """Return `target`, with its `-1`, if any, replaced so that it has as many elements as `shape`.

    If it is shown that it cannot have, that is a `ShapeError`.
    """
    inquiry = Inquiry([shape, target], keywords, inferring=True)
    old, new = inquiry.shapes
    for given in (old, new):
        if given.scalar:
            raise ShapeError(f"shape {given.number} is a scalar type; a tensor of one element has the shape []")
    if new.dims is None:
        return inquiry.result(new, complete=False)
    holes = [axis for axis, dim in enumerate(new.dims) if dim is const(-1)]
    if len(holes) > 1:
        raise UsageError(f"<shape 2>: only one dimension can be inferred, but axes {holes[0]} and {holes[1]} are -1")
    rest = [dim for dim in new.dims if dim is not const(-1)]
    dims = list(map(inquiry.tidy, rest))
    if holes and inquiry.equal(_product(rest), const(0)):
        raise ShapeError("the -1 cannot be inferred, because the other dimensions hold 0 elements", holes[0])
    if holes:
        dims.insert(holes[0], build.Any() if old.dims is None else _infer(inquiry, old.dims, rest, holes[0]))
    elif old.dims is not None:
        before, after = inquiry.tidy(_product(old.dims)), inquiry.tidy(_product(rest))
        claim, failure = build.eq(before, after), f"shape 1 has {before!r} elements, but shape 2 has {after!r}"
        if not inquiry.equal(before, after) and inquiry.is_open(claim, failure):
            inquiry.leave(inquiry.tidy(claim))
    return inquiry.result(dims, complete=old.dims is not None)


def _infer(inquiry: Inquiry, old: list[Expr], rest: list[Expr], axis: int) -> Expr:
    total, divisor = _cancel(old, rest)
    if divisor is const(1):
        return inquiry.tidy(total)
    quotient = build.Any() if is_volatile(divisor) else inquiry.tidy(total // divisor)
    if not quotient.flags & PARTIAL and inquiry.equal(quotient * divisor, total):
        return quotient

    def divides(by: Expr) -> Expr:
        whole = build.eq(total % by, 0)
        return whole if by.op is ops.CONST else build.ne(by, 0) & whole

    before, after = inquiry.tidy(_product(old)), inquiry.tidy(_product(rest))
    failure = f"shape 1 has {before!r} elements, which is not a multiple of {after!r}"
    if inquiry.is_open(divides(divisor), failure, axis):
        name = inquiry.fresh("d")
        volatile = is_volatile(divisor)
        inquiry.leave(build.let(name, divisor, divides(name)) if volatile else inquiry.tidy(divides(divisor)), axis)
    return quotient


def _cancel(above: Sequence[Expr], below: Sequence[Expr]) -> tuple[Expr, Expr]:
    """Return the two products without their common factors, so that what remains is spelt as the user spelt it."""
    (top, kept), (bottom, factors) = _factors(above), _factors(below)
    left = []
    for factor in factors:
        if factor in kept and not is_volatile(factor):
            kept.remove(factor)
        else:
            left.append(factor)
    common = math.gcd(top, bottom) or 1
    return _multiply(top // common, kept), _multiply(bottom // common, left)


def _factors(dims: Sequence[Expr]) -> tuple[int, list[Expr]]:
    coefficient, factors = 1, []
    stack = list(reversed(dims))
    while stack:
        node = stack.pop()
        if node.op is ops.CONST:
            coefficient *= node.value
        elif node.op is ops.MUL and node.cost <= _MAX_SPLIT_COST:
            stack += reversed(node.args)
        else:
            factors.append(node)
    return coefficient, factors


def _multiply(coefficient: int, factors: list[Expr]) -> Expr:
    if not factors or not coefficient:
        return const(coefficient)
    product: Expr = reduce(mul, factors)
    return product if coefficient == 1 else product * coefficient


def _product(dims: Sequence[Expr]) -> Expr:
    return _multiply(*_factors(dims))
