"""Each division and remainder in terms of the one pair that a language has.

The pair is computed on the operands as they are, and then corrected by one step where the remainder shows that it
rounded the other way. So nothing overflows unless the result does, which `(a + b - 1) / b` could not promise.
"""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.expr import Expr, apply, const

_REMAINDERS = (ops.FLOORMOD, ops.TRUNCMOD, ops.EUCMOD)


def is_divisibility_test(node: Expr) -> bool:
    """Tell whether a node is `a % b == 0` or `a % b != 0` for a positive literal b, where rounding does not matter."""
    if (node.op is not ops.EQ and node.op is not ops.NE) or node.args[0].op is not ops.FLOORMOD:
        return False
    divisor = node.args[0].args[1]
    return node.args[1] is const(0) and divisor.op is ops.CONST and bool(divisor.value > 0)


def by_truncation(node: Expr) -> Expr:
    """Return a division or a remainder in terms of `truncdiv` and `truncmod`."""
    op, (a, b) = node.op, node.args
    quotient, remainder = apply(ops.TRUNCDIV, a, b), apply(ops.TRUNCMOD, a, b)
    if op is ops.FLOORDIV:
        return quotient - _if(_has_sign_of(remainder, b, False), 1)
    if op is ops.CEILDIV:
        return quotient + _if(_has_sign_of(remainder, b, True), 1)
    if op is ops.EUCDIV:
        return quotient - _if(remainder < 0, _by_sign(b, const(1), const(-1)))
    if op is ops.FLOORMOD:
        corrected = remainder + _if(_has_sign_of(remainder, b, False), b)
    else:
        corrected = apply(ops.SELECT, remainder < 0, _by_sign(b, remainder + b, remainder - b), remainder)
    # The least integer has a remainder by -1, but a machine traps on the quotient that comes with it.
    if b.op is ops.CONST:
        return a * 0 if b.value == -1 else corrected
    return apply(ops.SELECT, apply(ops.EQ, b, -1), 0, corrected)


def by_floor(node: Expr) -> Expr:
    """Return a division or a remainder in terms of `//` and `%`."""
    op, (a, b) = node.op, node.args
    remainder = a % b
    if op is ops.CEILDIV:
        is_short = apply(ops.NE, remainder, 0)
    elif op is ops.TRUNCDIV or op is ops.TRUNCMOD:
        is_short = apply(ops.NE, remainder, 0) & _has_sign_of(a, b, False)
    elif b.op is ops.CONST and b.value > 0:
        return remainder if op in _REMAINDERS else a // b
    else:
        is_short = remainder < 0
    return remainder - _if(is_short, b) if op in _REMAINDERS else a // b + _if(is_short, 1)


def _if(condition: Expr, value: Expr | int) -> Expr:
    return apply(ops.SELECT, condition, value, 0)


def _by_sign(divisor: Expr, if_positive: Expr, if_negative: Expr) -> Expr:
    if divisor.op is ops.CONST:
        return if_positive if divisor.value > 0 else if_negative
    return apply(ops.SELECT, divisor > 0, if_positive, if_negative)


def _has_sign_of(value: Expr, divisor: Expr, same: bool) -> Expr:
    """Return the condition that a value is not 0, and has the divisor's sign or else the opposite one."""
    return _by_sign(divisor, value > 0, value < 0) if same else _by_sign(divisor, value < 0, value > 0)
