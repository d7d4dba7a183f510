"""The operator table. Everything that is true of an operator in every context is stated here."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from quotient.ir import limits
from quotient.ir.errors import LimitError

Sort = str
INT: Sort = "int"
BOOL: Sort = "bool"
TUPLE_SORT: Sort = "tuple"
FUNCTION_SORT: Sort = "function"
NONE_SORT: Sort = "none"
RATIONAL: Sort = "rational"
STRING: Sort = "string"
SORTS = (INT, BOOL, TUPLE_SORT, FUNCTION_SORT, NONE_SORT, RATIONAL, STRING)
SAME: Sort = "*"  # in a signature: any sort, the same at each place


class Precedence(IntEnum):
    """Python's, loosest first."""

    BINDER = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    BITOR = 5
    BITXOR = 6
    BITAND = 7
    SHIFT = 8
    SUM = 9
    PRODUCT = 10
    NEGATION = 11
    ATOM = 12


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Op:
    """An operator or a kind of node. Equal operators are one object."""

    name: str
    params: tuple[Sort, ...] | None = None  # None for the kinds of node that have no fixed signature
    result: Sort = SAME
    cost: int = 1
    symbol: str = ""  # infix or prefix spelling; without one the operator is written as a function
    precedence: Precedence = Precedence.ATOM
    total: Callable[..., Any] | None = None  # its value, with division by zero and negative shifts made total
    commutative: bool = False
    associative: bool = False
    divides: bool = False  # undefined where the second argument is zero
    shifts: bool = False  # undefined where the second argument is negative
    lazy: bool = False  # the first argument decides which of the others are evaluated
    impure: bool = False
    partial: bool = False  # its definition may be undefined

    @property
    def restricts(self) -> bool:
        """Whether some values of the second argument leave the operator undefined."""
        return self.divides or self.shifts

    @property
    def failure(self) -> str:
        """What it is called when the operator is undefined."""
        return "negative shift" if self.shifts else "division by zero"

    def accepts(self, second: int) -> bool:
        """Tell whether the operator is defined at this value of its second argument."""
        return second != 0 if self.divides else second >= 0 or not self.shifts

    def folded(self, *operands: Any) -> Any:
        """Return the value on literals, or None where there is none or it is too large to be worth writing out."""
        is_huge = self is SHL and operands[0] and operands[1] > limits.MAX_FOLDED_SHIFT
        return None if self.total is None or is_huge else self.total(*operands)

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _builtin, (self.name,)


BUILTIN: dict[str, Op] = {}


def _builtin(name: str) -> Op:
    return BUILTIN[name]


def _define(name: str, params: tuple[Sort, ...] | None = None, result: Sort = SAME, **traits: Any) -> Op:
    BUILTIN[name] = Op(name, params, result, **traits)
    return BUILTIN[name]


def _floordiv(a: int, b: int) -> int:
    return a // b if b else 0


def _truncdiv(a: int, b: int) -> int:
    return _floordiv(a, b) if (a < 0) == (b < 0) else -_floordiv(-a, b)


def _eucdiv(a: int, b: int) -> int:
    return a // b if b > 0 else -_floordiv(a, -b)


def _shl(a: int, b: int) -> int:
    if a and b > limits.MAX_BITS:  # refused before it is computed: `1 << 10**12` would fill the memory
        raise LimitError(f"a shifted value has more than the limit of {limits.MAX_DIGITS:,} digits")
    return a << b if a and b > 0 else a


def _shr(a: int, b: int) -> int:
    return a >> b if b > 0 else a


def _arithmetic(name: str, total: Callable[[int, int], int], **traits: Any) -> Op:
    return _define(name, (INT, INT), INT, total=total, **traits)


def _division(name: str, total: Callable[[int, int], int], cost: int = 4, **traits: Any) -> Op:
    return _arithmetic(name, total, cost=cost, divides=True, **traits)


def _comparison(name: str, symbol: str, sort: Sort = INT) -> Op:
    traits = {"symbol": symbol, "precedence": Precedence.COMPARISON, "commutative": sort == SAME}
    return _define(name, (sort, sort), BOOL, total=getattr(operator, name), **traits)


_AC = {"commutative": True, "associative": True}

# Leaves. `Expr.value` holds the name, the literal, the Any's token or the `Boxed` object.
VAR = _define("variable")
CONST = _define("constant")
ANY = _define("any")
BOX = _define("box")
NONE = _define("none")
FRACTION = _define("fraction")
TEXT = _define("text")
LITERALS = {INT: CONST, BOOL: CONST, RATIONAL: FRACTION, STRING: TEXT}  # the sorts that have literals, and their kind

# Structure. The variable of a call or a let stands for the node's cost of 1.
CALL = _define("call", cost=0)  # args: callee, *arguments
TUPLE = _define("tuple")  # args: *fields
PROJECT = _define("project")  # args: tuple; value: the index
LET = _define("let", cost=0, precedence=Precedence.BINDER)  # args: variable, value, body
LAMBDA = _define("lambda", precedence=Precedence.BINDER)  # args: *parameters, body
MARK = _define("mark")  # args: term; value: the name

NEG = _define("neg", (INT,), INT, cost=2, symbol="-", precedence=Precedence.NEGATION, total=operator.neg)
ADD = _arithmetic("add", operator.add, symbol="+", precedence=Precedence.SUM, **_AC)
SUB = _arithmetic("sub", operator.sub, symbol="-", precedence=Precedence.SUM)
MUL = _arithmetic("mul", operator.mul, symbol="*", precedence=Precedence.PRODUCT, **_AC)
FLOORDIV = _division("floordiv", _floordiv, symbol="//", precedence=Precedence.PRODUCT)
FLOORMOD = _division("floormod", lambda a, b: a % b if b else a, symbol="%", precedence=Precedence.PRODUCT)
TRUNCDIV = _division("truncdiv", _truncdiv)
TRUNCMOD = _division("truncmod", lambda a, b: a - b * _truncdiv(a, b))
EUCDIV = _division("eucdiv", _eucdiv)
EUCMOD = _division("eucmod", lambda a, b: a % abs(b) if b else a)
CEILDIV = _division("ceildiv", lambda a, b: -_floordiv(-a, b), cost=6)
MIN = _arithmetic("min", min, **_AC)
MAX = _arithmetic("max", max, **_AC)
ABS = _define("abs", (INT,), INT, cost=2, total=abs)

# On two's complement of unlimited width, as in Python. `&` and `>>` cost as much as the divisions that they stand for.
BITAND = _arithmetic("bitand", operator.and_, cost=4, symbol="&", precedence=Precedence.BITAND, **_AC)
BITOR = _arithmetic("bitor", operator.or_, symbol="|", precedence=Precedence.BITOR, **_AC)
BITXOR = _arithmetic("bitxor", operator.xor, symbol="^", precedence=Precedence.BITXOR, **_AC)
BITNOT = _define("bitnot", (INT,), INT, cost=2, symbol="~", precedence=Precedence.NEGATION, total=operator.invert)
SHL = _arithmetic("shl", _shl, symbol="<<", precedence=Precedence.SHIFT, shifts=True)
SHR = _arithmetic("shr", _shr, cost=4, symbol=">>", precedence=Precedence.SHIFT, shifts=True)
BITWISE = frozenset((BITAND, BITOR, BITXOR, BITNOT, SHL, SHR))

LT = _comparison("lt", "<")
LE = _comparison("le", "<=")
GT = _comparison("gt", ">")
GE = _comparison("ge", ">=")
EQ = _comparison("eq", "==", SAME)
NE = _comparison("ne", "!=", SAME)

# `and` and `or` commute in value only: swapping them can expose a division by zero.
NOT = _define("not", (BOOL,), BOOL, symbol="not", precedence=Precedence.NOT, total=operator.not_)
AND = _define("and", (BOOL, BOOL), BOOL, symbol="and", precedence=Precedence.AND, total=operator.and_, lazy=True, **_AC)
OR = _define("or", (BOOL, BOOL), BOOL, symbol="or", precedence=Precedence.OR, total=operator.or_, lazy=True, **_AC)
SELECT = _define("select", (BOOL, SAME, SAME), SAME, total=lambda c, a, b: a if c else b, lazy=True)

# What `& | ^ ~` stand for when their operands are booleans.
ON_BOOLEANS = {BITAND: AND, BITOR: OR, BITXOR: NE, BITNOT: NOT}

# Only in guards: the argument equals a term with no `?` and nothing impure.
KNOWN = _define("known", (SAME,), BOOL)
# Only in guards: the e-class of the first argument has a match of the second.
IS = _define("is", (SAME, SAME), BOOL, symbol="is", precedence=Precedence.COMPARISON)

FUNCTIONS: dict[str, Op] = {
    op.name: op for op in (FLOORDIV, FLOORMOD, TRUNCDIV, TRUNCMOD, EUCDIV, EUCMOD, CEILDIV, MIN, MAX, ABS, SELECT)
}
