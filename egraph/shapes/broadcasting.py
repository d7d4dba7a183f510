"""NumPy's broadcasting."""

from __future__ import annotations

from functools import reduce
from itertools import combinations
from typing import Unpack

from quotient.ir import build
from quotient.ir.expr import Expr
from quotient.query.options import Keywords
from quotient.shapes.inquiry import ONE, Dim, Inquiry, is_volatile, vagueness
from quotient.shapes.model import Shape, ShapeLike


def broadcast(*shapes: ShapeLike, **keywords: Unpack[Keywords]) -> Shape:
    """Return the shape of an elementwise operation's result: axes align at the right, and a dimension of 1 stretches.

    A mismatch is a `ShapeError`, whose axis is one of the result's.
    """
    inquiry = Inquiry(shapes, keywords)
    ranked = {shape.number: shape.dims for shape in inquiry.shapes if shape.dims is not None}
    rank = max(map(len, ranked.values()), default=0)
    result = []
    for axis in range(rank):
        column = [Dim(dims[axis - rank], number) for number, dims in ranked.items() if len(dims) >= rank - axis]
        result.append(_stretch(inquiry, column, axis))
    unranked = [shape for shape in inquiry.shapes if shape.dims is None and not shape.scalar]
    if unranked:
        return inquiry.result(unranked[0], complete=len(unranked) == 1 and all(dim is ONE.expr for dim in result))
    return inquiry.result(result if ranked else inquiry.shapes[0])


def _stretch(inquiry: Inquiry, column: list[Dim], axis: int) -> Expr:
    dims: list[Dim] = []
    for dim in sorted(column, key=vagueness):
        if not any(inquiry.equal(dim.expr, other.expr) for other in (ONE, *dims)):
            dims.append(dim)
    if len(dims) < 2:
        return inquiry.tidy(dims[0].expr) if dims else ONE.expr
    # A dimension that cannot be 1 is the result, and it is enough that each other fits that one.
    anchor = next((dim for dim in dims if inquiry.equal(dim.expr, ONE.expr) is False), None)
    clauses = [[(a, ONE), (b, ONE), (a, b)] for a, b in combinations(sorted(dims, key=lambda dim: dim.shape), 2)]
    for clause in clauses:
        inquiry.narrow(clause, axis)
    inquiry.require([clause for clause in clauses if anchor is None or anchor in clause[-1]], axis)
    if anchor is not None:
        return inquiry.tidy(anchor.expr)
    sizes = [dim.expr for dim in dims]
    if any(map(is_volatile, sizes)):
        return build.Any()
    if all(inquiry.decide(size >= 1) for size in sizes):  # otherwise `max` is wrong: 0 with 1 gives 0
        return inquiry.tidy(build.max(*sizes))
    return inquiry.tidy(reduce(lambda rest, size: build.select(build.eq(size, 1), rest, size), reversed(sizes)))
