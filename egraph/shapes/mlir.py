"""The shape in the text of an MLIR type. Element types, layouts and encodings are checked only for their form."""

from __future__ import annotations

import re
from typing import NamedTuple

from quotient.ir import limits
from quotient.ir.errors import ParseError
from quotient.ir.expr import Expr, const, fresh_any, var
from quotient.ir.names import integer_value
from quotient.ir.source import Diagnostic, Source, Span

VSCALE = var("vscale")  # the factor of every scalable dimension, which is at least 1
_SHAPED = re.compile(r"\s*(tensor|memref|vector)\s*<\s*")
_UNRANKED = re.compile(r"\*\s*x\s*")
_DIMENSION = re.compile(r"(?:(\?)|(-?[0-9]+)|\[\s*([0-9]+)\s*\])\s*x\s*")
_SCALAR = r"(?:[su]?i[0-9]+|bf16|tf32|f(?:16|32|64|80|128)|f[468]E[0-9]M[0-9][A-Z0-9]*|index|none)\b|complex(?=\s*<)"
_SCALAR_TYPE = re.compile(rf"\s*(?:{_SCALAR})\s*")
_ELEMENT_TYPE = re.compile(rf"(?:{_SCALAR}|(?:tensor|memref|vector|tuple)(?=\s*<)|![\w$.-]+)\s*")
# An arrow, and a comparison in an affine set, hold no bracket.
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|->|[<>]=|[<>()\[\]{}]')
_CLOSERS = dict(zip("<([{", ">)]}", strict=True))
_FORMS = "write a list such as `[n, ?, 4]`, or a type such as `tensor<?x4xf32>`, `tensor<*xf32>` or `f32`"


class Type(NamedTuple):
    dims: list[Expr] | None  # None for an unranked type or a scalar
    scalar: bool = False


def parse_type(source: Source) -> Type:
    text = source.text
    if shaped := _SHAPED.match(text):
        dims, at = _dimensions(source, shaped[1], shaped.end())
        _check_element(source, at)
        _check_end(source, _past_brackets(source, text.index("<")))
        return Type(dims)
    if scalar := _SCALAR_TYPE.match(text):
        at = scalar.end()
        _check_end(source, _past_brackets(source, at) if "complex" in scalar[0] else at)
        return Type(None, scalar=True)
    if text.lstrip().startswith("!"):
        raise _error(source, 0, len(text), "a dialect's own type may or may not have a shape", _FORMS)
    raise _error(source, 0, len(text), "expected a shape", _FORMS)


def _dimensions(source: Source, kind: str, at: int) -> tuple[list[Expr] | None, int]:
    if unranked := _UNRANKED.match(source.text, at):
        if kind == "vector":
            raise _error(source, at, at + 1, "a vector cannot be unranked")
        return None, unranked.end()
    dims = []
    while found := _DIMENSION.match(source.text, at):
        dims.append(_dimension(source, kind, found))
        at = found.end()
    return dims, at


def _dimension(source: Source, kind: str, found: re.Match[str]) -> Expr:
    dynamic, fixed, scalable = found.groups()
    span = found.span(found.lastindex or 0)
    if dynamic:
        if kind == "vector":
            raise _error(source, *span, "a vector cannot have a dynamic dimension")
        return fresh_any()
    if len(fixed or scalable) > limits.MAX_DIGITS:
        raise _error(source, *span, f"a dimension has more than the limit of {limits.MAX_DIGITS:,} digits")
    if kind == "vector" and not (fixed or scalable).strip("0"):
        raise _error(source, *span, "a vector cannot have a dimension of 0")
    if scalable:
        if kind != "vector":
            raise _error(source, *span, "only a vector can have a scalable dimension")
        return VSCALE * integer_value(scalable)
    if fixed.startswith("-"):
        raise _error(source, *span, "a dimension cannot be negative", "write `?` for one that is unknown")
    return const(integer_value(fixed))


def _check_element(source: Source, at: int) -> None:
    text = source.text
    element = _ELEMENT_TYPE.match(text, at)
    if element is None:
        hint = "a type ends with its element, as in `tensor<?x4xf32>`; symbolic dimensions go in a list, as in `[n, 4]`"
        raise _error(source, at, at + 1, "expected a dimension and `x`, or an element type", hint)
    at = _past_brackets(source, element.end()) if text.startswith("<", element.end()) else element.end()
    rest = text[at:].lstrip()
    if rest[:1] not in ("", ",", ">"):
        raise _error(source, len(text) - len(rest), len(text), "expected `>` or `,` after the element type")


def _past_brackets(source: Source, start: int) -> int:
    """Return the place after the bracket that closes the one at `start`."""
    opened: list[int] = []
    for found in _BRACKET.finditer(source.text, start):
        if found[0] in _CLOSERS:
            opened.append(found.start())
        elif len(found[0]) == 1 and opened:
            wanted = _CLOSERS[source.text[opened.pop()]]
            if found[0] != wanted:
                raise _error(source, *found.span(), f"expected `{wanted}`")
            if not opened:
                return found.end()
    at = opened[-1] if opened else start
    raise _error(source, at, at + 1, f"this `{source.text[at]}` is never closed")


def _check_end(source: Source, at: int) -> None:
    if source.text[at:].strip():
        raise _error(source, at, len(source.text), "unexpected text after the type", "give each shape separately")


def _error(source: Source, start: int, end: int, message: str, hint: str = "") -> ParseError:
    return ParseError(Diagnostic(message, Span(source, start, end), hint))
