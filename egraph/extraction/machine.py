"""What a term costs once a compiler has emitted it, and within loops.

The prices are in units of one addition, and come from `benchmarks/compiled.py`. A variable or a literal is free. A
division by a power of two is a shift, one by another literal a multiplication and a shift, and only one by a variable
is a real division. Each needs a fix-up where the machine's rounding is not the operator's.

Within loops, a node that does not depend on the innermost variable is hoisted, so it runs less often. That works only
if such summands and factors stand together, which `hoisted` sees to.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby

from quotient.ir import ops
from quotient.ir.expr import IMPURE, Expr, postorder, with_args
from quotient.ir.sums import Sum, added_to, compared, compares_integers, difference, summands

_SHIFT, _MULTIPLY = 1, 2
_BY_LITERAL, _BY_VARIABLE = 4, 14  # a quotient; the remainder by a literal takes a multiplication more
_FIX_UP, _SHIFT_FIX_UP = 4, 2
_OTHERS = {ops.MIN: 2, ops.MAX: 2, ops.ABS: 2, ops.SELECT: 2, ops.NEG: 1, ops.CALL: 1}
_TRIPS = 16  # that a loop is taken to make
_MAX_REGROUPED_COST = 10_000  # a shared sum is written out to be regrouped

_REMAINDER_OF = {ops.FLOORDIV: ops.FLOORMOD, ops.TRUNCDIV: ops.TRUNCMOD, ops.EUCDIV: ops.EUCMOD}


def cpu_price(node: Expr, is_nonnegative: Callable[[Expr], bool]) -> int:
    """Return a node's own price on a CPU."""
    op = node.op
    if not node.args:
        return 0
    if op is ops.MUL:
        return _SHIFT if any(map(_is_power_of_two, node.args)) else _MULTIPLY
    if not op.divides:
        return _OTHERS.get(op, op.cost if op.total is None else 1)
    dividend, divisor = node.args
    truncates = op in (ops.TRUNCDIV, ops.TRUNCMOD)
    if _is_power_of_two(divisor):  # a shift rounds down
        price = _SHIFT + _SHIFT_FIX_UP * (truncates and not is_nonnegative(dividend))
    else:
        price = _BY_LITERAL + _MULTIPLY * (op in _REMAINDER_OF.values()) if divisor.op is ops.CONST else _BY_VARIABLE
        price += _FIX_UP * (not truncates and not (is_nonnegative(dividend) and is_nonnegative(divisor)))
    return price + (op is ops.CEILDIV)


def shared_remainders(nodes: Sequence[Expr]) -> set[Expr]:
    """Return a term's remainders by a variable whose quotient it has too. One instruction gives both."""
    quotients = {(_REMAINDER_OF[node.op], node.args) for node in nodes if node.op in _REMAINDER_OF}
    return {node for node in nodes if (node.op, node.args) in quotients and node.args[1].op is not ops.CONST}


def _is_power_of_two(node: Expr) -> bool:
    return node.op is ops.CONST and node.value > 0 and node.value.bit_count() == 1


def with_plain_signs(root: Expr) -> Expr:
    """Return an expression in whose comparisons no side is a negation: `i * 16 + j > 0` for `i * -16 < j`.

    The second has fewer nodes, but it is no faster, and it hides the index that the code beside it computes too.
    """
    done: dict[Expr, Expr] = {}
    for node in postorder(root):
        new = done[node] = with_args(node, [done[arg] for arg in node.args])
        if compares_integers(new) and not new.flags & IMPURE and new.cost <= _MAX_REGROUPED_COST:
            sides = list(map(summands, new.args))
            if any(side.parts and not side.offset and all(sign < 0 for _, sign in side.parts) for side in sides):
                op, (parts, offset) = difference(new)
                if op is ops.GE and offset == -1:
                    op, offset = ops.GT, 0
                greater = sorted((part for part in parts if part[1] > 0), key=lambda part: -part[0].cost)
                lesser = Sum([part for part in parts if part[1] < 0]).negated().parts
                left = offset if lesser else 0
                done[node] = compared(op, Sum(greater, left), Sum(lesser, left - offset))
    return done[root]


class Loops:
    """The loops around an expression, by the names of their variables, outermost first."""

    def __init__(self, names: Sequence[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(names, 1)}
        self._innermost = len(names)
        self._levels: dict[Expr, int] = {}

    def level(self, root: Expr) -> int:
        """Return the number of the innermost loop in which an expression must be computed; 0 if it needs none."""
        levels = self._levels
        for node in postorder(root, skip=levels):
            own = self._numbers.get(node.value, 0) if node.op is ops.VAR else 0
            levels[node] = self._innermost if node.flags & IMPURE else max([own, *[levels[arg] for arg in node.args]])
        return levels[root]

    def share(self, node: Expr) -> float:
        """Return how often a node is computed, for each run of the innermost loop's body."""
        return float(_TRIPS ** (self.level(node) - self._innermost))

    def hoisted(self, root: Expr) -> Expr:
        """Return an expression regrouped so that what changes least is computed first: `k + 4 + i` for `i + k + 4`."""
        if root.flags & IMPURE or root.cost > _MAX_REGROUPED_COST:
            return root
        done: dict[Expr, Expr] = {}
        for node in postorder(root):
            new = with_args(node, [done[arg] for arg in node.args])
            if node.op in (ops.ADD, ops.SUB):
                new = self._sum(summands(new))
            elif node.op is ops.MUL:
                new = self._product(new)
            elif compares_integers(node):
                new = self._comparison(new)
            done[node] = new
        return done[root]

    def _sum(self, whole: Sum) -> Expr:
        parts = sorted(whole.parts, key=lambda part: self.level(part[0]))
        groups = [Sum(list(group)) for _, group in groupby(parts, lambda part: self.level(part[0]))]
        if len(groups) < 2:
            return whole.written()
        total = Sum(groups[0].parts, whole.offset).written()
        for group in groups[1:]:
            total = added_to(total, group)
        return total

    def _product(self, product: Expr) -> Expr:
        factors, stack = [], [product]
        while stack:
            if (node := stack.pop()).op is ops.MUL:
                stack += reversed(node.args)
            else:
                factors.append(node)
        if len(factors) < 3:
            return product
        total, *others = sorted(factors, key=lambda factor: (self.level(factor), factor.op is ops.CONST))
        for factor in others:
            total = factor * total if total.op is ops.CONST else total * factor
        return total

    def _comparison(self, comparison: Expr) -> Expr:
        """Put what changes in the innermost loop on one side, and all else on the other."""
        op, (parts, offset) = difference(comparison)
        inner = Sum([part for part in parts if self.level(part[0]) == self.level(comparison)])
        outer = Sum([part for part in parts if part not in inner.parts], offset)
        if not outer.parts:
            return comparison
        if op is ops.GE and offset < 0:
            op, outer = ops.GT, Sum(outer.parts, offset + 1)
        if any(sign > 0 for _, sign in inner.parts):
            return compared(op, inner, outer.negated())
        return compared(op, outer, inner.negated())
