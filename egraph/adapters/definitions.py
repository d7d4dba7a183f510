"""The operators that a peer may lack, in terms of others."""

from __future__ import annotations

from collections.abc import Callable

from quotient.ir import ops
from quotient.ir.build import ceildiv, select, truncdiv
from quotient.ir.build import max as greatest
from quotient.ir.errors import UsageError
from quotient.ir.expr import IMPURE, Expr, const
from quotient.ir.lexer import brief
from quotient.ir.rationals import RationalOp
from quotient.rules.patterns import folded

Proves = Callable[[Expr], bool]


class UnwritableError(UsageError):
    """An expression that the peer has no faithful way to say."""


class MayOverflowError(UnwritableError):
    """An expression with an intermediate value that is not proved to fit the peer's type."""


def expanded(node: Expr, proves: Proves = lambda claim: False) -> Expr:
    """Return an equal expression with another operator on top. It is shorter where `proves` settles a sign."""
    match node.op, node.args:
        case ops.NEG, (a,):
            return 0 - a
        case ops.BITNOT, (a,):
            return -1 - a
        case ops.SHL, (a, b) if (power := folded(1 << b)) is not None and b.value >= 0:
            return a * power
        case ops.SHL, (a, b) if a is not const(1):
            return a * (1 << b)
        case ops.SHR, (a, b):
            return a // (1 << b)
        case ops.BITAND, (a, b) if b.op is ops.CONST and b.value >= 0 and not b.value & b.value + 1:
            return a % const(b.value + 1)
        case ops.ABS, (a,):
            return greatest(_repeatable(a), -a)
        case ops.CEILDIV, (a, b):
            if b.flags & IMPURE or not proves(b > 0):
                return -(-a // b)
            return (a + (const(b.value - 1) if b.op is ops.CONST else b - 1)) // b
        case ops.EUCMOD, (a, b):
            return a % (b if proves(b >= 0) else -b if proves(b <= 0) else abs(b))
        case ops.EUCDIV, (a, b):
            if proves(b >= 0):
                return a // b
            return -(a // -b) if proves(b <= 0) else (_repeatable(a) - a % abs(_repeatable(b))) // b
        case ops.TRUNCDIV, (a, b):
            alike = a >= 0 if proves(b >= 0) else a <= 0 if proves(b <= 0) else a * b >= 0
            return a // b if proves(alike) else select(_repeatable(alike), a // b, ceildiv(a, b))
        case ops.TRUNCMOD, (a, b):
            return a % b if proves((a >= 0) & (b >= 0)) else _repeatable(a) - truncdiv(a, _repeatable(b)) * b
    if node.op in (ops.FRACTION, ops.TEXT) or isinstance(node.op, RationalOp):
        raise UnwritableError(f"cannot convert `{brief(repr(node))}`: rationals and strings have no counterpart")
    raise UnwritableError(f"cannot convert `{node.op.name}`: only integer arithmetic and logic have a counterpart")


def _repeatable(operand: Expr) -> Expr:
    if operand.flags & IMPURE:
        raise UnwritableError("cannot convert an operator whose definition would repeat an impure term")
    return operand
