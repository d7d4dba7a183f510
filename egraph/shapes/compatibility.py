"""Whether shapes can be the same at run time, as MLIR's `verifyCompatibleShape` asks."""

from __future__ import annotations

from itertools import combinations
from typing import Unpack

from quotient.ir import build, ops
from quotient.ir.expr import Expr
from quotient.query.options import Keywords
from quotient.shapes.inquiry import Dim, Inquiry, is_volatile, vagueness
from quotient.shapes.model import Compatibility, Shape, ShapeError, ShapeLike


def compatible(*shapes: ShapeLike, **keywords: Unpack[Keywords]) -> Compatibility:
    """Tell whether all the shapes can be one and the same at run time.

    The answer is false only if they are shown not to.
    """
    inquiry = Inquiry(shapes, keywords)
    try:
        _unify(inquiry)
    except ShapeError as error:
        return Compatibility(proved=False, reason=str(error), axis=error.axis)
    return Compatibility(proved=not inquiry.conditions, conditions=inquiry.conditions, condition_axes=inquiry.axes)


def most_specific(*shapes: ShapeLike, **keywords: Unpack[Keywords]) -> Shape:
    """Return the shape that compatible shapes share, with what is best known of each axis.

    A mismatch is a `ShapeError`.
    """
    inquiry = Inquiry(shapes, keywords)
    dims = _unify(inquiry)
    return inquiry.result(inquiry.shapes[0] if dims is None else map(inquiry.tidy, dims))


def _unify(inquiry: Inquiry) -> list[Expr] | None:
    """Require the shapes to be equal, and give the best dimensions if any is ranked."""
    scalars = [shape for shape in inquiry.shapes if shape.scalar]
    shaped = [shape for shape in inquiry.shapes if not shape.scalar]
    if scalars and shaped:
        raise ShapeError(f"shape {scalars[0].number} is a scalar type, but shape {shaped[0].number} is a shaped type")
    ranked = {shape.number: shape.dims for shape in shaped if shape.dims is not None}
    # Conditions speak of an unranked shape as a tuple that is known at run time.
    unranked = {
        shape.number: inquiry.fresh(f"shape{shape.number}", ops.TUPLE_SORT) for shape in shaped if shape.dims is None
    }
    if not ranked:
        for other in list(unranked.values())[1:]:
            inquiry.leave(build.eq(unranked[1], other))
        return None
    first = min(ranked)
    rank = len(ranked[first])
    for number, dims in ranked.items():
        if len(dims) != rank:
            raise ShapeError(f"shape {first} has rank {rank}, but shape {number} has rank {len(dims)}")
    for whole in unranked.values():
        inquiry.leave(build.eq(build.call(inquiry.fresh("len", ops.FUNCTION_SORT), whole), rank))
    best = []
    for axis in range(rank):
        written = [Dim(dims[axis], number) for number, dims in ranked.items()]
        best.append(min(written, key=vagueness).expr)
        _require_equal(inquiry, [*written, *(Dim(whole[axis], number) for number, whole in unranked.items())], axis)
    return best


def _require_equal(inquiry: Inquiry, column: list[Dim], axis: int) -> None:
    distinct: dict[Dim | Expr, Dim] = {}
    for dim in column:
        distinct.setdefault(dim if is_volatile(dim.expr) else dim.expr, dim)
    dims = list(distinct.values())
    for pair in combinations(dims, 2):  # two may clash though each could equal a third
        inquiry.narrow([pair], axis)
    anchor = min(dims, key=vagueness)
    pairs = [(dim, anchor) if dim.shape < anchor.shape else (anchor, dim) for dim in dims if dim is not anchor]
    inquiry.require([[pair] for pair in pairs], axis)
