"""A claim about bit operators as one about integers, which is true wherever the first is.

Z3's integers have no bits, but much of what the operators do is arithmetic. A shift is a product with a power of two,
and a mask by a literal a sum of remainders. Bit by bit, `x | y` is `x + y - x * y`, so any nest of `& | ^ ~` is one
linear combination of `&`s of its operands: `(x | y) ^ x` is `y - (x & y)`. That form is unique, so it settles every
identity of boolean algebra. What is left, `1 << k` and `x & y`, are unknown functions with a few axioms.

So if the new claim is impossible, the old one is, at any width. A point that meets the new one may be spurious.
"""

from __future__ import annotations

from functools import reduce
from itertools import permutations
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import Expr, const, postorder, with_args
from quotient.rules.meaning import conjunction, equality, implication, opaque
from quotient.rules.patterns import folded

# A coefficient for the `&` of each set of operands. That of no operands is -1, which has every bit.
_Combination: TypeAlias = dict[frozenset[Expr], int]

_ALL_ONES: _Combination = {frozenset(): 1}
_OVERLAPS = {ops.BITOR: -1, ops.BITXOR: -2}  # what `x & y` counts for beside `x + y`
_MAX_SUMMANDS = 32  # of a combination, which doubles with each operand
_MAX_EDGES = 16  # between the zeros and ones of a literal, each of which takes a remainder
_MAX_RELATED_POWERS = 6  # each pair has axioms


def without_bits(claim: Expr) -> Expr:
    """Return a claim with no bit operator that can be met if this one, made as `meaning` makes them, can."""
    translation = _Translation()
    for node in postorder(claim):
        translation.add(node)
    return conjunction([translation.done[claim], *translation.axioms()])


class _Translation:
    def __init__(self) -> None:
        self.done: dict[Expr, Expr] = {}
        self._combinations: dict[Expr, _Combination] = {}
        self._order: dict[Expr, int] = {}
        self._conjunctions: dict[frozenset[Expr], Expr] = {frozenset(): const(-1)}
        self._powers: dict[Expr, Expr] = {}
        self._axioms: list[Expr] = []

    def add(self, node: Expr) -> None:
        new = with_args(node, [self.done[arg] for arg in node.args])
        if node.args and (literal := folded(new)) is not None:
            new = literal
        elif node.op.shifts:
            power = self._power(new.args[1])
            new = new.args[0] * power if node.op is ops.SHL else new.args[0] // power
        elif node.op in ops.BITWISE:
            combination = self._combinations[node] = self._combination(node)
            new = sum((self._conjunction(operands) * c for operands, c in combination.items()), const(0))
        self.done[node] = new

    def axioms(self) -> list[Expr]:
        pairs = permutations(list(self._powers.items())[:_MAX_RELATED_POWERS], 2)
        for (k, p), (j, q) in pairs:
            self._axioms.append(implication((k < j) & (j > 0), p * 2 <= q))
            self._axioms.append(implication(equality(k + 1, j) & (j > 0), equality(p * 2, q)))
        return self._axioms

    def _combination(self, node: Expr) -> _Combination:
        parts = []
        for arg in node.args:
            known = self._combinations.get(arg)
            self._order.setdefault(self.done[arg], len(self._order))
            parts.append({frozenset([self.done[arg]]): 1} if known is None or len(known) > _MAX_SUMMANDS else known)
        a, b = parts[0], parts[-1]
        if node.op is ops.BITNOT:
            summands = [*_ALL_ONES.items(), *[(operands, -c) for operands, c in a.items()]]
        else:
            summands = [(x | y, c * d * _OVERLAPS.get(node.op, 1)) for x, c in a.items() for y, d in b.items()]
            summands += [*a.items(), *b.items()] if node.op in _OVERLAPS else []
        total: _Combination = {}
        for operands, c in summands:
            total[operands] = total.get(operands, 0) + c
        return {operands: c for operands, c in total.items() if c}

    def _conjunction(self, operands: frozenset[Expr]) -> Expr:
        """Return the `&` of some operands."""
        if operands in self._conjunctions:
            return self._conjunctions[operands]
        ordered = sorted(operands, key=self._order.__getitem__)
        literals = [operand for operand in ordered if operand.op is ops.CONST]
        mask = reduce(int.__and__, [literal.value for literal in literals], -1)
        if len(ordered) == 1:
            value = ordered[0]
        elif literals and (mask ^ mask << 1).bit_count() <= _MAX_EDGES:
            value = _masked(self._conjunction(operands.difference(literals)), mask)
        else:
            value = self._unknown_and(self._conjunction(frozenset(ordered[:-1])), ordered[-1])
        self._conjunctions[operands] = value
        return value

    def _unknown_and(self, x: Expr, y: Expr) -> Expr:
        """The bits in both, only in x, only in y and in neither make four numbers, of which one is negative."""
        both = opaque(ops.BITAND, (x, y), ops.INT)
        quarters = (
            (both, (x < 0) & (y < 0)),
            (x - both, (x < 0) & (y >= 0)),
            (y - both, (x >= 0) & (y < 0)),
            (both - x - y - 1, (x >= 0) & (y >= 0)),
        )
        self._axioms += [equality(part < 0, is_negative) for part, is_negative in quarters]
        self._axioms.append(implication(equality(x, y), equality(both, x)))
        self._axioms.append(implication(equality(x + y, const(-1)), equality(both, const(0))))
        return both

    def _power(self, count: Expr) -> Expr:
        if count.op is ops.CONST and (literal := folded(1 << count)) is not None:
            return literal
        if count not in self._powers:
            power = self._powers[count] = opaque(ops.SHL, (count,), ops.INT)
            self._axioms += [power > 0, power > count, implication(count <= 0, equality(power, const(1)))]
        return self._powers[count]


def _masked(x: Expr, mask: int) -> Expr:
    """Return `x & mask`. The ones from bit 2 up to bit 5 give `x % 32 - x % 4`, and those from bit 2 on `x - x % 4`."""
    total, edges = x if mask < 0 else const(0), mask ^ mask << 1
    while edge := edges & -edges:
        total, edges = total + x % edge * (-1 if mask & edge else 1), edges - edge
    return total
