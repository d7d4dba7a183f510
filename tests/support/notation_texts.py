"""Seeded random expressions over every operator, and random texts in C, for the tests of the notations."""

from quotient.ir import ops
from quotient.ir.expr import apply, const, var

NAMES = ("a", "b", "c")
DIVISIONS = tuple(op for op in ops.BUILTIN.values() if op.divides)
ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.MIN, ops.MAX, ops.ABS, ops.SELECT, *DIVISIONS)
BITS = (ops.BITAND, ops.BITOR, ops.BITXOR, ops.BITNOT, ops.SHL, ops.SHR)
AFFINE = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.FLOORDIV, ops.FLOORMOD, ops.CEILDIV)
_CONDITIONS = (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE, ops.AND, ops.OR, ops.NOT, ops.SELECT)


def expression(rng, depth, operators=ARITHMETIC + BITS, sort=ops.INT):
    if sort == ops.INT and (depth <= 0 or rng.random() < 0.1):
        return var(rng.choice(NAMES)) if rng.random() < 0.7 else const(rng.randint(-5, 9))
    op = rng.choice(operators if sort == ops.INT else _CONDITIONS if depth > 0 else _CONDITIONS[:4])
    same = sort if op is ops.SELECT else rng.choice((ops.INT, ops.INT, ops.BOOL))
    args = [expression(rng, depth - 1, operators, same if param == ops.SAME else param) for param in op.params]
    if op.shifts or (operators is AFFINE and (op.divides or op is ops.MUL)):
        args[1] = const(rng.randint(1, 4))
    elif op.divides and rng.random() < 0.5:
        args[1] = const(rng.choice((2, 3, 4, 7, -1, -3)))
    return apply(op, *args)


def c_text(rng, depth, wide=False):
    """Return C with few parentheses, so that its precedence matters."""

    def part():
        return c_text(rng, depth - 1, wide)

    if depth <= 0:
        return rng.choice((*NAMES, *NAMES, "0", "1", "2", "4", "7", "0x10", "010", *(("4L", "(long)a") * wide)))
    match rng.randrange(12):
        case 0:
            return f"{rng.choice(('!', '- ', '~', '+ ', '(int)' if not wide else '(long)'))}({part()})"
        case 1:
            return f"{rng.choice(('!', '- ', '~'))}{part()}"
        case 2:
            return f"{part()} ? {part()} : {part()}"
        case 3:
            return f"{rng.choice(('min', 'max'))}({part()}, {part()})"
        case 4:
            return f"({part()} {rng.choice(('<<', '>>'))} {rng.randint(0, 3)})"
        case 5 | 6:
            return f"({part()})"
    symbols = "+ - * / % + - * / % < <= > >= == != & | ^ && ||"
    return f"{part()} {rng.choice(symbols.split())} {part()}"
