"""C, C++ and CUDA, with an `int` of 32 bits and a `long` of 64."""

from __future__ import annotations

import re

from quotient.ir import ops
from quotient.ir.lexer import brief
from quotient.ir.notations.model import (
    EFFECT,
    FLOAT,
    POINTER,
    Notation,
    RefusalError,
    Type,
    calls,
    infix,
    itself,
    output,
    prefix,
    refusals,
)

# Above all of Python's, so that none is taken for that of a chain of comparisons.
_CONDITIONAL, _OR, _AND, _BITOR, _BITXOR, _BITAND, _EQUALITY, _ORDER, _SHIFT, _SUM, _PRODUCT, UNARY = range(20, 32)

INT = Type("int", 32)
_UNSIGNED, _LONG, _LONG_LONG = Type("unsigned", 32, False), Type("long", 64), Type("long long", 64)
_TYPES = [
    *(INT, _UNSIGNED, _LONG, _LONG_LONG, Type("bool", 1), Type("_Bool", 1), Type("short", 16), Type("char", 8)),
    *(Type(f"unsigned {name}", bits, False) for name, bits in (("char", 8), ("short", 16))),
    *(Type(name, 64, False) for name in ("unsigned long", "unsigned long long", "size_t", "uintptr_t")),
    *(Type(name, 64) for name in ("ssize_t", "ptrdiff_t", "intptr_t")),
    *(Type(f"{sign}int{bits}_t", bits, not sign) for sign in ("", "u") for bits in (8, 16, 32, 64)),
    Type("uint", 32, False),
]
_MODIFIERS = ("const", "signed", "int")  # which say nothing beside another word
_LITERAL = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,19})(u?l{0,2}|l{1,2}u)")

CUDA_INDICES = frozenset(
    f"{name}.{axis}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim") for axis in "xyz"
)

_MATH = (
    "sqrt rsqrt cbrt pow exp exp2 log log2 log10 sin cos tan tanh floor ceil round trunc rint fabs fmin fmax fmod fma"
)
_ATOMICS = " ".join(f"atomic{name}(" for name in ("Add", "Sub", "Min", "Max", "Inc", "Dec", "And", "Or", "Exch", "CAS"))

C = Notation(
    title="C",
    words=[
        output("?", ops.SELECT, "{} ? {} : {}", (_OR, _OR, _CONDITIONAL), _CONDITIONAL),
        infix("||", ops.OR, _OR),
        infix("&&", ops.AND, _AND),
        # Few people remember how these bind, and compilers warn unless their operands are in parentheses.
        infix("|", ops.BITOR, _BITOR, operands=UNARY),
        infix("^", ops.BITXOR, _BITXOR, operands=UNARY),
        infix("&", ops.BITAND, _BITAND, operands=UNARY),
        *(infix(op.symbol, op, _EQUALITY, operands=_SHIFT) for op in (ops.EQ, ops.NE)),
        *(infix(op.symbol, op, _ORDER) for op in (ops.LT, ops.LE, ops.GT, ops.GE)),
        *(infix(op.symbol, op, _SHIFT, operands=UNARY) for op in (ops.SHL, ops.SHR)),
        *(infix(op.symbol, op, _SUM) for op in (ops.ADD, ops.SUB)),
        infix("*", ops.MUL, _PRODUCT),
        infix("/", ops.TRUNCDIV, _PRODUCT),
        infix("%", ops.TRUNCMOD, _PRODUCT),
        prefix("-", ops.NEG, UNARY),
        prefix("~", ops.BITNOT, UNARY),
        prefix("!", ops.NOT, UNARY),
        prefix("+", itself, UNARY),
        *calls("std::min ::min MIN", ops.MIN, echo=True),
        *calls("std::max ::max MAX", ops.MAX, echo=True),
        *calls("std::abs llabs labs", ops.ABS, echo=True),
        *calls("min", ops.MIN),
        *calls("max", ops.MAX),
        *calls("abs", ops.ABS),
        *calls("c10::div_floor_integer at::native::div_floor_integer div_floor_integer", ops.FLOORDIV, echo=True),
    ],
    name=r"(?:::)?[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*",
    symbols=r"//[^\n]*|/\*[\s\S]*?\*/|/\*|\+\+|--|->|&&|\|\||(?:<<|>>)=?|[-+*/%&|^<>=!]=",
    comments=("//", "/*"),
    truths={"1": True, "0": False, "true": True, "false": False},
    refused={
        **refusals(f"++ -- = += -= *= /= %= &= |= ^= <<= >>= rand( clock( printf( {_ATOMICS}", EFFECT),
        **refusals("-> reinterpret_cast nullptr NULL", POINTER),
        **refusals("float double __half __nv_bfloat16 INFINITY NAN M_PI", FLOAT),
        **refusals(" ".join(f"{name}( {name}f( __{name}f( std::{name}(" for name in _MATH.split()), FLOAT),
        "sizeof": ("`sizeof` is not supported: it depends on the machine, and is unsigned", "write the size itself"),
        "/*": ("this comment is never closed", "end it with `*/`"),
    },
    conditional=("?", ":"),
    has_tuples=False,
    has_booleans=False,
    types={kind.name: kind for kind in _TYPES},
    widening={"long": ("{}L", "(long){}"), "int64_t": ("{}L", "(int64_t){}"), "long long": ("{}LL", "(long long){}")},
)


def is_type_word(token: str) -> bool:
    """Tell whether a token can be a part of a type's name."""
    return token in _MODIFIERS or token.removeprefix("std::") in C.types


def named_type(words: list[str]) -> Type | None:
    """Return the type that some words name, such as `const unsigned long int`."""
    kept = sorted((word.removeprefix("std::") for word in words if word not in _MODIFIERS), key="unsigned".__ne__)
    return C.types.get(" ".join(kept) or "int")


def literal(token: str) -> tuple[int, Type] | None:
    """Return the value of an integer literal and its type: the first that its suffix allows and in which it fits."""
    match = _LITERAL.fullmatch(token.lower().replace("'", ""))
    if match is None:
        if token.isdecimal():
            raise RefusalError(f"`{brief(token)}` is {'not octal' if token[0] == '0' else 'too large for C'}")
        return None
    digits, suffix = match.groups()
    value = int(digits, 0 if digits[:2] in ("0x", "0b") or digits[0] != "0" else 8)
    longer = _LONG_LONG if "ll" in suffix else _LONG
    for kind in (INT, _UNSIGNED, longer, C.types[f"unsigned {longer.name}"])["l" in suffix and 2 :]:
        is_allowed = "u" not in suffix if kind.signed else "u" in suffix or digits[0] == "0"
        if is_allowed and value < 1 << kind.bits - kind.signed:
            return value, kind
    raise RefusalError(f"`{brief(token)}` is too large for C")
