"""A written sum or comparison as a list of signed summands, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import Expr, const, make

ORDERINGS = {ops.GE: (1, 0), ops.GT: (1, -1), ops.LE: (-1, 0), ops.LT: (-1, -1)}  # as `(a - b) * sign + offset >= 0`


class Sum(NamedTuple):
    """Summands, each with its sign, in the order in which they are written; and a constant."""

    parts: Sequence[tuple[Expr, int]]
    offset: int = 0

    def negated(self) -> Sum:
        return Sum([(part, -sign) for part, sign in self.parts], -self.offset)

    def written(self) -> Expr:
        """Return the sum with additions before subtractions, and the constant last if something is added."""
        parts = sorted(self.parts, key=lambda part: -part[1])
        if parts and parts[0][1] > 0:
            return added_to(parts[0][0], Sum(parts[1:], self.offset))
        if self.offset or not parts:
            return added_to(const(self.offset), Sum(parts))
        return added_to(-parts[0][0], Sum(parts[1:]))


def added_to(first: Expr, rest: Sum) -> Expr:
    """Return an expression with the parts of a sum added to it one by one, in their order."""
    offset = [(const(abs(rest.offset)), rest.offset)] if rest.offset else []
    for part, sign in (*rest.parts, *offset):
        first = make(ops.ADD if sign > 0 else ops.SUB, (first, part), None, ops.INT)
    return first


def summands(root: Expr) -> Sum:
    """Return the operands of the `+`, `-` and negations at an expression's top. `x * -3` is `x * 3`, subtracted."""
    parts, offset, stack = [], 0, [(root, 1)]
    while stack:
        node, sign = stack.pop()
        if node.op is ops.CONST:
            offset += sign * node.value
        elif node.op is ops.NEG:
            stack.append((node.args[0], -sign))
        elif node.op is ops.ADD or node.op is ops.SUB:
            stack += [(node.args[1], sign if node.op is ops.ADD else -sign), (node.args[0], sign)]
        elif node.op is ops.MUL and node.args[1].op is ops.CONST and node.args[1].value < 0:
            parts.append((node.args[0] * -node.args[1].value, -sign))
        else:
            parts.append((node, sign))
    return Sum(parts, offset)


def clauses(condition: Expr) -> list[Expr]:
    """Return the operands of the `and`s at a condition's top, from left to right."""
    found, stack = [], [condition]
    while stack:
        if (node := stack.pop()).op is ops.AND:
            stack += reversed(node.args)
        else:
            found.append(node)
    return found


def compares_integers(node: Expr) -> bool:
    return node.op.precedence is ops.Precedence.COMPARISON and node.args[0].sort == ops.INT


def difference(comparison: Expr) -> tuple[ops.Op, Sum]:
    """Return `>=`, `==` or `!=`, and the sum that a comparison of integers so compares with 0."""
    sign, offset = ORDERINGS.get(comparison.op, (1, 0))
    greater, lesser = map(summands, comparison.args[::sign])
    whole = Sum([*greater.parts, *lesser.negated().parts], greater.offset - lesser.offset + offset)
    return ops.GE if comparison.op in ORDERINGS else comparison.op, whole


def compared(op: ops.Op, greater: Sum, lesser: Sum) -> Expr:
    """Return `greater op lesser`, where `op` is no `<` or `<=`, with a literal on the right and otherwise as `<`."""
    sides = greater.written(), lesser.written()
    if not lesser.parts or (op in (ops.EQ, ops.NE) and greater.parts):
        return make(op, sides, None, ops.BOOL)
    return make({ops.GE: ops.LE, ops.GT: ops.LT}.get(op, op), sides[::-1], None, ops.BOOL)
