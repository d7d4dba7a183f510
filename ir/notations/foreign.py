"""Noticing that a text which is read in the default notation was written in another.

`Mod(s0, 2)` and `(int)(x)` are valid calls of unknown functions, and `!x == 1` is `not (x == 1)`. They keep those
meanings, so all that can be done is to warn. A text that fails to parse gets the same advice as a hint.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from quotient.ir import ops
from quotient.ir.errors import ParseError
from quotient.ir.lexer import Tokens
from quotient.ir.source import Source

_SYMPY = """Mod PythonMod Eq Ne Lt Le Gt Ge And Or Not Xor ITE Implies Equivalent Piecewise Where Identity floor ceiling
    CleanDiv ModularIndexing Pow PowByNatural Rational Integer IntTrueDiv FloorToInt CeilToInt TruncToInt LShift RShift
    BitwiseFn_bitwise_and BitwiseFn_bitwise_or BitwiseFn_bitwise_xor"""
_C = "int long unsigned short char bool size_t int8_t int16_t int32_t int64_t uint32_t uint64_t div_floor_integer"
_CALLS = {
    name: notation
    for names, notation in ((_SYMPY, "sympy"), (_C, "c"), ("if_then_else", "tvm"))
    for name in names.split()
}
_WORD = re.compile(r"[A-Za-z]\w+")
_NEAR = 1_000  # characters on each side of an error in which signs are looked for

# What only a text in another notation has, and the default one does not parse.
_SIGNS = {
    "mlir": r"affine_(map|set)\b|[\w)]\s+(floordiv|ceildiv|mod)\s+[-\w(]",
    "tvm": r"\bT\.\w+\(",
    "sympy": rf"\b({'|'.join(_SYMPY.split())}|FloorDiv|CeilDiv|Max|Min|Abs)\(|\*\*",
    "c": rf"\(\s*({'|'.join(_C.split())})\b|static_cast|::|\b(thread|block)(Idx|Dim)\.|\b\d+[uUlL]+\b|\?.*:|![\w(]",
}
_COMPARISONS = {op.symbol for op in ops.BUILTIN.values() if op.precedence is ops.Precedence.COMPARISON}
_LOOSER = {"and", "or", "&&", "||", ",", "in"}


class NotationWarning(UserWarning):
    """A text that has a meaning, but probably not the one that its author had in mind."""


def warn(notes: Iterable[str]) -> None:
    """Issue each note as a warning about the line that called into Quotient."""
    for note in notes:
        frame, level = sys._getframe(), 1
        while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "quotient":
            frame, level = frame.f_back, level + 1
        warnings.warn(note, NotationWarning, stacklevel=level)


def with_advice(error: ParseError) -> ParseError:
    """Return an error with one more hint, if its text looks like another notation's."""
    first, *others = error.diagnostics
    near = first.span.source.text[max(0, first.span.start - _NEAR) : first.span.start + _NEAR]
    for name, signs in _SIGNS.items():
        if re.search(signs, near):
            return ParseError(replace(first, hint="\n    hint: ".join(filter(None, (first.hint, _use(name))))), *others)
    return error


def is_suspect(text: str) -> bool:
    """Tell quickly whether `notes_on` may find anything."""
    return ("!" in text and text.count("!") > text.count("!=")) or (
        "(" in text and not _CALLS.keys().isdisjoint(_WORD.findall(text))
    )


def notes_on(text: str, declared: Container[str]) -> Iterator[str]:
    """Yield a warning for each thing in a valid text that another notation would read otherwise."""
    texts = Tokens(Source("", text), comments=True).texts
    negated = [False]  # for each open bracket, whether a `!` stands before the operand being read
    for at, token in enumerate(texts[:-1]):
        is_cast = _CALLS.get(token) == "c" and texts[at + 1 : at + 3] == [")", "("]
        if token in _CALLS and token not in declared and (is_cast or texts[at + 1] == "("):
            yield f"`{token}` is read as an unknown function; {_use(_CALLS[token])}"
        elif token == "(":
            negated.append(False)
        elif token == ")":
            negated.pop()
        elif token == "!" or token in _LOOSER:
            negated[-1] = token == "!"
        elif token in _COMPARISONS and negated[-1]:
            yield f"`!a {token} b` is read as `not (a {token} b)`, where C means `(!a) {token} b`; {_use('c')}"


def _use(notation: str) -> str:
    title = {"c": "C", "mlir": "MLIR", "sympy": "SymPy's or PyTorch's", "tvm": "TVMScript"}[notation]
    return f"if this is {title}, give --notation {notation} (notation={notation!r} in Python)"
