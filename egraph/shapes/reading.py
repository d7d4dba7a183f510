"""Users' shapes and assumptions as expressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.errors import SortError, UsageError
from quotient.ir.expr import Expr
from quotient.ir.lexer import Tokens
from quotient.ir.parser import Item, Language, parse_together
from quotient.ir.source import Source
from quotient.query.model import as_facts, as_term
from quotient.shapes.mlir import VSCALE, parse_type
from quotient.shapes.model import Shape

_CLOSERS = {"[": "]", "(": ")"}


class Given(NamedTuple):
    """One argument. Messages and conditions number them from 1."""

    number: int
    dims: list[Expr] | None  # None for an unranked type or a scalar
    scalar: bool
    text: str  # how a type without dimensions was written


def read(shapes: Sequence[object], assume: object, language: Language) -> tuple[list[Given], list[Expr]]:
    """Return the shapes and the assumptions, in which one name is one variable."""
    if not shapes:
        raise UsageError("expected at least one shape")
    written = [_written(shape, number) for number, shape in enumerate(shapes, 1)]
    items: dict[str, Item] = {}
    for number, (dims, _, _) in enumerate(written, 1):
        for axis, dim in enumerate(dims or ()):
            name = f"<shape {number}, axis {axis}>"
            items[name] = (_term(dim, name), ops.INT)
    for number, fact in enumerate(as_facts(assume), 1):
        items[f"<assumption {number}>"] = (fact, ops.BOOL)
    parsed = iter(parse_together(list(items.values()), language, names=list(items)))
    given = [
        Given(number, None if dims is None else [next(parsed) for _ in dims], scalar, text)
        for number, (dims, scalar, text) in enumerate(written, 1)
    ]
    # Only the text of a type has dimensions that are expressions already.
    typed = (dims or () for shape, (dims, _, _) in zip(shapes, written, strict=True) if isinstance(shape, str))
    is_scalable = any(isinstance(dim, Expr) and VSCALE in dim.args for dims in typed for dim in dims)
    return given, [*parsed, *([VSCALE >= 1] if is_scalable else [])]


def _written(shape: object, number: int) -> tuple[Sequence[object] | None, bool, str]:
    if isinstance(shape, Shape) and shape.dims is None:
        shape = str(shape)
    if isinstance(shape, str):
        source = Source(f"<shape {number}>", shape)
        if shape.lstrip()[:1] in _CLOSERS:
            return _split(source), False, ""
        return *parse_type(source), shape.strip()
    if isinstance(shape, Expr) and shape.op is ops.TUPLE:
        return shape.args, False, ""
    if isinstance(shape, Iterable) and not isinstance(shape, bytes | Mapping | Set):
        with suppress(TypeError):  # an array of rank 0 only claims to be iterable
            return list(shape), False, ""
    kind = type(shape).__name__
    raise SortError(f"<shape {number}>: expected a list of dimensions or the text of a shape, got {kind}")


def _term(dim: object, name: str) -> Expr | str:
    try:
        return as_term(dim)
    except SortError as error:
        hint = '; write "?" for an unknown dimension' if dim is None else ""
        raise SortError(f"{name}: {error}{hint}") from None


def _split(source: Source) -> list[str]:
    """Return the text of each dimension of `[a, b, ...]`."""
    tokens = Tokens(source)
    last = len(tokens.texts) - 2
    opened: list[int] = []
    dims: list[str] = []
    first = 1
    for at, token in enumerate(tokens.texts):
        if token in _CLOSERS:
            opened.append(at)
        elif token in _CLOSERS.values() and token != (wanted := _CLOSERS[tokens.texts[opened.pop()]]):
            raise tokens.error(at, f"expected `{wanted}`")
        if not opened or (token == "," and len(opened) == 1):
            if at > first:
                dims.append(tokens.span(first, at - 1).text)
            elif opened:
                raise tokens.error(at, "expected a dimension before this `,`")
            first = at + 1
        if not opened:
            if at < last:
                raise tokens.error(at + 1, "unexpected text after the shape", "give each shape separately")
            return dims
    hint = "in a shell, put the whole shape in quotes"
    raise tokens.error(opened[-1], f"this `{tokens.texts[opened[-1]]}` is never closed", hint)
