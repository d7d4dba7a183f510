"""TVMScript: Python, with TVM's other operators as functions of `T`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.notations.model import (
    EFFECT,
    FLOAT,
    POINTER,
    Notation,
    Type,
    Word,
    calls,
    itself,
    python_operators,
    refusals,
)
from quotient.ir.ops import BOOL, INT, SAME

CASTS = {"T.Cast": 0, "T.IntImm": 0, "T.cast": 1}  # with the place of the dtype among their arguments

_TYPES = [Type("bool", 1), *(Type(f"{u}int{bits}", bits, not u) for u in ("", "u") for bits in (8, 16, 32, 64))]
_FUNCTIONS = {
    "min Min": ops.MIN,
    "max Max": ops.MAX,
    "abs": ops.ABS,
    "if_then_else": ops.SELECT,
    "truncdiv Div div": ops.TRUNCDIV,
    "truncmod Mod": ops.TRUNCMOD,
    "floordiv FloorDiv indexdiv": ops.FLOORDIV,
    "floormod FloorMod indexmod": ops.FLOORMOD,
    "Add": ops.ADD,
    "Sub": ops.SUB,
    "Mul": ops.MUL,
    "And": ops.AND,
    "Or": ops.OR,
    "Not": ops.NOT,
    **{op.name.upper(): op for op in (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE)},
    "shift_left LShift": ops.SHL,
    "shift_right RShift": ops.SHR,
    "bitwise_and BitwiseAnd": ops.BITAND,
    "bitwise_or BitwiseOr": ops.BITOR,
    "bitwise_xor BitwiseXor": ops.BITXOR,
    "bitwise_not BitwiseNot": ops.BITNOT,
}


def _of_t(names: str, meaning: Any, *signature: Any, **traits: Any) -> Iterator[Word]:
    return calls(" ".join(f"T.{name}" for name in names.split()), meaning, *signature, **traits)


def _ceildiv(a: Expr, b: Expr) -> Expr:
    """Return what TVM builds, which rounds up only if the divisor is positive."""
    return (a + b - 1) // b


TVM = Notation(
    title="TVMScript",
    words=[
        *python_operators(ops.OR, ops.AND, eager=True),
        *python_operators(ops.NOT, ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE, ops.ADD, ops.SUB, ops.MUL, ops.NEG),
        *python_operators(ops.FLOORDIV, ops.FLOORMOD, ops.BITAND, ops.BITOR, ops.BITXOR, ops.BITNOT, ops.SHL, ops.SHR),
        *_of_t("Select", ops.SELECT, echo=True, eager=True),
        *(word for names, op in _FUNCTIONS.items() for word in _of_t(names, op, eager=op in (ops.AND, ops.OR))),
        *_of_t("ceildiv", _ceildiv, (INT, INT)),
        *_of_t("likely", itself, (BOOL,), BOOL),
        *(word for kind in _TYPES for word in _of_t(kind.name, kind, (SAME,), BOOL if kind.bits == 1 else INT)),
        *calls("min", ops.MIN),
        *calls("max", ops.MAX),
    ],
    name=r"[^\W\d]\w*(?:\.[^\W\d]\w*)*",
    symbols=r"\#[^\n]*|//|\*\*|<<|>>|[-+*<>=!]=",
    comments=("#",),
    truths={"T.bool(True)": True, "T.bool(False)": False, "True": True, "False": False},
    refused={
        **refusals("= += -= *= T.call_extern T.call_packed T.evaluate", EFFECT),
        **refusals("T.address_of T.tvm_access_ptr T.reinterpret", POINTER),
        **refusals("T.float16 T.float32 T.float64 T.bfloat16 T.exp T.log T.sqrt T.pow T.floor T.ceil T.round", FLOAT),
        **refusals("T.Ramp T.Broadcast T.Shuffle T.ramp T.broadcast :", ("`{}` makes a vector, not an integer", "")),
        "/": ("TVM has no `/` on integers", "write `a // b` to round down, or `T.truncdiv(a, b)` to round toward zero"),
    },
    conditional=("if", "else"),
    has_unknown_functions=False,
    types={kind.name: kind for kind in _TYPES},
    # TVMScript prints every conversion. So where it has an int64 literal and no cast, its variables are int64 too.
    widening={"T.Cast": ("T.int64({})", 'T.Cast("int64", {})'), "T.int64": ("T.int64({})", "")},
)
