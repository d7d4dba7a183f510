"""`quotient shapes`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from quotient.ir.errors import UsageError
from quotient.shapes import Compatibility, Shape, ShapeError, broadcast, compatible, most_specific, reshape
from quotient.tools.arguments import add_common_flags, keywords
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] SHAPE SHAPE..."
    parser.add_argument(
        "shapes", nargs="+", metavar="SHAPE", help="a list such as '[n, ?, 4]', or an MLIR type: 'tensor<?x4xf32>'"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--broadcast", action="store_true", help="print the shape that they broadcast to, by NumPy's rules")
    add("--most-specific", action="store_true", help="print the most specific shape that fits them all")
    add("--reshape", action="store_true", help="reshape the first to the second, and print that with its -1 inferred")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    answer = _answer(args)
    write_line(json.dumps(_fields(answer)) if args.json else "\n".join(_lines(answer)))
    return Status.DONE if answer else Status.NEGATIVE


def _answer(args: Namespace) -> Compatibility | Shape:
    shapes, options = args.shapes, keywords(args)
    if len(shapes) < 2 or (args.reshape and len(shapes) > 2):
        raise UsageError(f"expected {'' if args.reshape else 'at least '}two shapes, got {len(shapes)}")
    try:
        if args.reshape:
            return reshape(shapes[0], shapes[1], **options)
        if args.broadcast:
            return broadcast(*shapes, **options)
        return most_specific(*shapes, **options) if args.most_specific else compatible(*shapes, **options)
    except ShapeError as error:
        return Compatibility(proved=False, reason=str(error), axis=error.axis)


def _lines(answer: Compatibility | Shape) -> list[str]:
    lines = ["compatible" if isinstance(answer, Compatibility) and answer else str(answer)]
    for condition, axis in zip(answer.conditions, answer.condition_axes, strict=True):
        lines.append(f"check{'' if axis is None else f' axis {axis}'}: {condition}")
    return lines


def _fields(answer: Compatibility | Shape) -> dict[str, object]:
    fields: dict[str, object] = {
        "compatible": bool(answer),
        "proved": answer.proved,
        "conditions": list(map(str, answer.conditions)),
        "condition_axes": answer.condition_axes,
    }
    if isinstance(answer, Shape):
        listed = answer.dims is not None
        fields["shape"] = [dim if isinstance(dim, int) else str(dim) for dim in answer] if listed else str(answer)
    elif not answer:
        fields |= {"axis": answer.axis, "reason": answer.reason}
    return fields
