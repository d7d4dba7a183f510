"""How literals are written in the egglog program: as a 64-bit code, in the table of their sort.

A truth and an integer below `BIG` are their own code. Every other literal is numbered when it is first met, so egglog
can tell whether two are equal, and no digit or character of theirs enters the program.
"""

from __future__ import annotations

from collections.abc import Callable

from quotient.ir import ops
from quotient.ir.expr import Expr, const
from quotient.ir.ops import BOOL, INT, RATIONAL, STRING, Sort

TABLES = {INT: "Num", BOOL: "Truth", RATIONAL: "Ratio", STRING: "Text"}
BIG = 1 << 62  # `(Num BIG + i)` stands for the magnitude with the number i, and its negation for the negation


class Codes(dict[Expr, int]):
    """The number of each literal that is not its own code. A large integer stands here by its magnitude."""

    def of(self, literal: Expr) -> int:
        """Return a literal's code, which numbers it if need be."""
        if literal.op is not ops.CONST:
            return self.setdefault(literal, len(self))
        if abs(value := literal.value) < BIG:
            return int(value)
        return (BIG + self.setdefault(const(abs(value)), len(self))) * (1 if value > 0 else -1)

    def knows(self, literal: Expr) -> bool:
        """Tell whether a literal has a code already."""
        if literal.op is ops.CONST:
            return abs(literal.value) < BIG or const(abs(literal.value)) in self
        return literal in self

    def decoder(self) -> Callable[[int, Sort], Expr]:
        """Return the function that gives the literal for each of the present codes."""
        numbered = list(self)

        def decode(code: int, sort: Sort) -> Expr:
            if sort == BOOL or (sort == INT and abs(code) < BIG):
                return const(code if sort == INT else bool(code))
            if sort == INT:
                return numbered[code - BIG] if code > 0 else -numbered[-code - BIG]
            return numbered[code]

        return decode
