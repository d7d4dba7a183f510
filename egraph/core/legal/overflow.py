"""Finding where an expression may overflow, and writing it another way if that avoids it.

Wrapping in `+`, `-` and `*` is undone when the total fits, so a polynomial may be regrouped at will. What must fit is
each literal, each atom, and each whole sum that another operator takes. That leaves two choices which the normal form
does not make with care. A comparison may be split into sides in many ways: `x + 5 < y` is safe where the input had it,
and `x < y - 5` is not. And in `a and b`, b is evaluated only where a holds, so their order matters.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

from quotient.core.legal.fitting import RING, Conditions, Fitting, entering, evaluated_arguments
from quotient.core.terms.spelling import joined
from quotient.core.tuning import (
    MAX_FITTED_VISITS,
    MAX_NEIGHBOURS,
    MAX_PARTIAL_SUM_COST,
    MAX_PROVED_SPLITS,
    MAX_SPLITS_OF_SUM,
    MAX_SUSPECTS,
)
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, IMPURE, Expr, postorder, with_args
from quotient.ir.paths import negation
from quotient.ir.scope import bound_by
from quotient.ir.sums import Sum, compared, compares_integers, difference
from quotient.ir.walking import Steps, Walk


class Overflow:
    """Judges expressions that equal the start of one `Fitting`, or equal parts of it."""

    def __init__(self, fitting: Fitting) -> None:
        self.fitting = fitting
        self._suspects: dict[Conditions | None, dict[Expr, tuple[Expr, ...]]] = {None: {}, (): {}}
        self._rewrite = Walk(self._rewritten, lambda item: item)
        self._visits = 0

    def introduced(self, old: Expr, new: Expr) -> Expr | None:
        """Return a value in `new` that may overflow, if `old` has none like it. This is a guess for one step.

        The step's place in the whole is not known, so every subterm of the start is taken to fit.
        """
        found = self._unfit(new, None)
        return next((value for value in found if value not in self._unfit(old, None)), None) if found else None

    def is_safe(self, node: Expr) -> bool:
        """Whether a node's own operands fit, or can be made to, by the same guess."""
        return next(self._own_unfit(node, None), None) is None

    def legalised(self, expr: Expr) -> tuple[Expr, Expr | None]:
        """Return an equal of the start, as regrouped to avoid overflow, and a value in it that may still overflow."""
        self._visits = 0
        if expr.op is ops.CONST:
            return expr, None
        return self._rewrite((expr, ()))

    def _unfit(self, root: Expr, conditions: Conditions | None) -> tuple[Expr, ...]:
        """Return a few values within an expression that may not fit, whatever branches they are in."""
        done = self._suspects[conditions]
        for node in postorder(root, skip=done):
            found = [*self._own_unfit(node, conditions), *[value for arg in node.args for value in done[arg]]]
            done[node] = tuple(islice(dict.fromkeys(found), MAX_SUSPECTS))
        return done[root]

    def _own_unfit(self, node: Expr, conditions: Conditions | None) -> Iterator[Expr]:
        unfit = [arg for arg in node.args if _must_fit(node, arg) and not self.fitting.fits(arg, conditions)]
        if unfit and not (conditions is None and compares_integers(node) and self._resplit(node, None) is not None):
            yield from unfit

    def _rewritten(self, item: tuple[Expr, Conditions]) -> Steps[tuple[Expr, Expr | None]]:
        """Return a node with its subterms made safe, and a value that is not. Its own value is its user's concern."""
        node, conditions = item
        if not node.flags & HAS_BINDER and not self._unfit(node, ()):
            return node, None
        self._visits += 1
        if self._visits > MAX_FITTED_VISITS:
            return node, self._unfit(node, ())[0] if self._unfit(node, ()) else node
        if node.op in (ops.AND, ops.OR) and not node.flags & IMPURE:
            return (yield from self._reordered(node, conditions))
        args = list(node.args)
        for place, arg in evaluated_arguments(node):
            inner = entering(node, place, conditions)
            new, unfit = yield arg, inner
            if node.op is ops.LET and place == 2:  # whose name stands for its value here, so it cannot be rewritten
                new, unfit = node.args[2], unfit if new is arg else next(iter(self._unfit(arg, ())), arg)
            elif unfit is None and not compares_integers(node) and _must_fit(node, new):
                unfit = None if self.fitting.fits(new, inner) else new
            if unfit is not None:
                return node, unfit
            args[place] = new
        node = with_args(node, args)
        if compares_integers(node) and (unfit := next(self._own_unfit(node, conditions), None)) is not None:
            resplit = self._resplit(node, conditions)
            return (node, unfit) if resplit is None else (resplit, None)
        return node, None

    def _reordered(self, junction: Expr, conditions: Conditions) -> Steps[tuple[Expr, Expr | None]]:
        """Take next the first operand of an `and` or an `or` that is safe behind those taken so far."""
        waiting, stack = list[Expr](), [junction]
        while stack and len(waiting) + len(stack) < MAX_NEIGHBOURS:
            if (node := stack.pop()).op is junction.op:
                stack += reversed(node.args)
            else:
                waiting.append(node)
        waiting += reversed(stack)
        taken: list[Expr] = []
        while waiting:
            first = None
            for operand in waiting:
                new, unfit = yield operand, conditions
                if unfit is None:
                    break
                first = unfit if first is None else first
            else:
                return junction, first
            waiting.remove(operand)
            taken.append(new)
            conditions = (*conditions, new if junction.op is ops.AND else negation(new))
        return joined(junction.op, taken), None

    def _resplit(self, comparison: Expr, conditions: Conditions | None) -> Expr | None:
        """Return the cheapest equal comparison that is found whose sides fit."""
        if comparison.flags & IMPURE or comparison.cost > MAX_PARTIAL_SUM_COST:
            return None
        fits = self.fitting.fits
        if any(side.op not in RING | {ops.CONST} and not fits(side, conditions) for side in comparison.args):
            return None  # an atom must fit wherever it stands

        def is_safe(choice: Expr, proves: bool) -> bool:
            sides = all(fits(side, conditions, proves) for side in choice.args)
            return sides and all(fits(n, conditions) for n in postorder(*choice.args) if n.op is ops.CONST)

        choices = sorted(dict.fromkeys(self._splits(comparison, conditions)), key=lambda choice: choice.cost)
        return next((c for place, c in enumerate(choices) if is_safe(c, place < MAX_PROVED_SPLITS)), None)

    def _splits(self, comparison: Expr, conditions: Conditions | None) -> Iterator[Expr]:
        """Yield a comparison with some summands moved across, and its constant on either side or shared out."""
        op, (parts, offset) = difference(comparison)
        numbers = range(len(parts))
        moves = (moved for count in range(len(parts) + 1) for moved in combinations(numbers, count))
        for moved in islice(moves, MAX_SPLITS_OF_SUM):
            is_left = [(sign > 0) != (number in moved) for number, (_, sign) in enumerate(parts)]
            greater = Sum([part for part, left in zip(parts, is_left, strict=True) if left])
            lesser = Sum([part for part, left in zip(parts, is_left, strict=True) if not left]).negated()
            above, below = (self.fitting.offsets(s.written(), conditions) if s.parts else [] for s in (greater, lesser))
            for kind, gap in ((ops.GE, offset), (ops.GT, offset + 1)) if op is ops.GE else ((op, offset),):
                for left in (gap, 0, *above, *[right + gap for right in below]):
                    yield compared(kind, Sum(greater.parts, left), Sum(lesser.parts, left - gap))


def _must_fit(node: Expr, arg: Expr) -> bool:
    is_count = node.op is ops.SHL and arg is node.args[1]
    return arg.sort == ops.INT and (is_count or not (node.op in RING and arg.op in RING)) and arg not in bound_by(node)
