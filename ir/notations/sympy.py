"""What SymPy and PyTorch print. `/` is exact, so a value may be a fraction until it is rounded or compared."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, apply
from quotient.ir.notations import fractions
from quotient.ir.notations.model import (
    EFFECT,
    FLOAT,
    Notation,
    Word,
    calls,
    infix,
    itself,
    output,
    prefix,
    python_operators,
    refusals,
)
from quotient.ir.ops import BOOL, INT, SAME, Precedence

POWER = Precedence.ATOM  # it binds tighter than a minus on its left

_QUOTIENT = (Precedence.PRODUCT, Precedence.NEGATION)
_FLOATS = "sqrt exp log log2 sin cos tan tanh Float float ToFloat FloatTrueDiv FloatPow TruncToFloat RoundDecimal"


def _modular_indexing(index: Expr, stride: Expr, size: Expr) -> Expr:
    return (index if stride.op is ops.CONST and stride.value == 1 else index // stride) % size


def _implies(premise: Expr, conclusion: Expr) -> Expr:
    return apply(ops.OR, apply(ops.NOT, premise), conclusion)


def _on_fractions(names: str, function: Any, count: int) -> Iterator[Word]:
    return calls(names, function, (INT,) * count, fractional=True)


SYMPY = Notation(
    title="SymPy",
    words=[
        infix("|", ops.OR, Precedence.BITOR, eager=True),
        infix("&", ops.AND, Precedence.BITAND, eager=True),
        prefix("~", ops.NOT, Precedence.NEGATION),
        *calls("Xor", ops.NE, (BOOL, BOOL), on_booleans=True, associative=True),
        *calls("Equivalent", ops.EQ, (BOOL, BOOL), on_booleans=True),
        *calls("Eq", ops.EQ),
        *calls("Ne", ops.NE),
        *python_operators(ops.LT, ops.LE, ops.GT, ops.GE, ops.ADD, ops.SUB, ops.NEG),
        infix("*", ops.MUL, gap=""),
        *calls("FloorDiv", ops.FLOORDIV, echo=True),
        output("//", ops.FLOORDIV, "({}//{})", (Precedence.ATOM,) * 2, echo=("//", "ModularIndexing", "CleanDiv")),
        output("floor", ops.FLOORDIV, "floor({}/{})", _QUOTIENT),
        *calls("CeilDiv", ops.CEILDIV, echo=True),
        output("ceiling", ops.CEILDIV, "ceiling({}/{})", _QUOTIENT),
        *calls("PythonMod", ops.FLOORMOD, echo=True),
        *calls("Mod", ops.FLOORMOD),
        *calls("Min min", ops.MIN),
        *calls("Max max", ops.MAX),
        *calls("Abs abs", ops.ABS),
        *calls("Where", ops.SELECT, echo=True),
        *calls("ITE", ops.SELECT, on_booleans=True),
        output("Piecewise", ops.SELECT, "", ()),  # which the writer lays out for a whole chain
        *calls("BitwiseFn_bitwise_and", ops.BITAND),
        *calls("BitwiseFn_bitwise_or", ops.BITOR),
        *calls("BitwiseFn_bitwise_xor", ops.BITXOR),
        *calls("LShift", ops.SHL),
        *calls("RShift", ops.SHR),
        # The rest are only read.
        *python_operators(ops.FLOORDIV, ops.FLOORMOD, ops.EQ, ops.NE, ops.NOT, ops.SHL, ops.SHR),
        *python_operators(ops.AND, ops.OR, echo=True),
        infix("^", ops.NE, Precedence.BITXOR, params=(BOOL, BOOL)),
        infix("/", fractions.divided, Precedence.PRODUCT, fractional=True),
        infix("**", fractions.power, POWER, fractional=True),
        prefix("+", itself, Precedence.NEGATION, fractional=True),
        *_on_fractions("floor FloorToInt math.floor", fractions.floor, 1),
        *_on_fractions("ceiling CeilToInt math.ceil", fractions.ceiling, 1),
        *_on_fractions("TruncToInt math.trunc", fractions.truncated, 1),
        *_on_fractions("Rational IntTrueDiv", fractions.divided, 2),
        *_on_fractions("Pow PowByNatural", fractions.power, 2),
        *calls("Identity Integer", itself, (SAME,), SAME, fractional=True),
        *calls("CleanDiv", ops.FLOORDIV),
        *calls("ModularIndexing", _modular_indexing, (INT, INT, INT)),
        *calls("BitwiseFn_bitwise_not", operator.invert, (INT,)),
        *calls("And", ops.AND, eager=True),
        *calls("Or", ops.OR, eager=True),
        *calls("Not", ops.NOT),
        *calls("Implies", _implies, (BOOL, BOOL), BOOL),
        *(word for op in (ops.LT, ops.LE, ops.GT, ops.GE) for word in calls(op.name.title(), op)),
    ],
    # PyTorch's guards name a size by its source: `L['x'].size()[0]`.
    name=r"[LG]\['\w+'\](?:\.\w+(?:\(\))?|\[(?:\d+|'\w+')\])*|[^\W\d]\w*(?:\.[^\W\d]\w*)*",
    symbols=r"\#[^\n]*|//|\*\*|<<|>>|[-+*<>=!]=",
    comments=("#",),
    truths={"True": True, "False": False, "true": True, "false": False},
    refused={
        **refusals("= += -= *=", EFFECT),
        **refusals(" ".join(f"{name}( math.{name}( OpaqueUnaryFn_{name}(" for name in _FLOATS.split()), FLOAT),
        **refusals("RoundToInt( round(", FLOAT),
        **refusals("oo zoo nan int_oo pi", ("`{}` is not an integer", "leave out a bound that is infinite")),
        **refusals("Sum( Product( Integral( Derivative( Lambda(", ("`{}` binds a symbol, which is not supported", "")),
    },
    conditional=("if", "else"),
)
