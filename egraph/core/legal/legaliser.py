"""Holding the results of one query to its width, its target and its notation.

Lowering first runs freely, since a way to a legal result may lead through forms that are not, and most results are
legal as they come. If this one is not, lowering runs again and declines each step that brings in a possible overflow
or an unwanted node. That judgement of a step is only a guess. The one that counts is made of each whole result.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from quotient.core.context import Context
from quotient.core.derivation.edits import Edit
from quotient.core.legal.fitting import Fitting
from quotient.core.legal.overflow import Overflow
from quotient.core.legal.unwanted import TRUNCATING_RULES, Unwanted
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.safety import Hazard
from quotient.core.tuning import MAX_FITTED_VISITS
from quotient.ir import ops
from quotient.ir.expr import Expr, make
from quotient.ir.paths import at, put, surroundings, toward
from quotient.query.options import Options


class Legaliser:
    """Judges the expressions that may take the place of `start`."""

    def __init__(self, lowering: Lowering, context: Context, start: Expr, options: Options) -> None:
        self._context = context
        self._start = start
        self._width = options.width
        self._truncates = options.notation == "c"
        self._unwanted = Unwanted(context, lowering.identities.scopes, lowering.workspace.library.rules, options, start)
        self._overflow = None if options.width is None else Overflow(Fitting(lowering, start, options.width))

    def legalised(self, expr: Expr) -> Expr | Hazard:
        """Return an equal of the start as it may be computed, which is the same but for regrouping, or its hazard."""
        if expr is self._start:
            return expr
        if (kind := self._unwanted.introduced(self._start, expr)) is not None:
            return _unwanted(kind)
        if self._overflow is None:
            return expr
        if self._overflow.fitting.always_overflows:  # as `1 << 31` does, which is there to wrap
            return Hazard(f"the input itself always overflows {self._width} bits")
        regrouped, unfit = self._overflow.legalised(expr)
        return regrouped if unfit is None else self._overflowing(unfit)

    def step_hazard(self, old: Expr, new: Expr) -> Hazard | None:
        """Return what is likely to stand against the whole result if one subterm is rewritten so."""
        if (kind := self._unwanted.introduced(old, new)) is not None:
            return _unwanted(kind)
        unfit = None if self._overflow is None else self._overflow.introduced(old, new)
        return None if unfit is None else self._overflowing(unfit)

    def allows(self, node: Expr) -> bool:
        """Whether a node, whatever lies below its arguments, is likely to be legal in a result."""
        return self._unwanted.is_wanted(node) and (self._overflow is None or self._overflow.is_safe(node))

    def division_edits(self, root: Expr) -> Iterator[Edit]:
        """Yield the edits that write each division as the machine is to have it.

        For C it rounds toward zero, where that is proved the same. If the input has bit operators, one by a power of
        two whose dividend may be negative is a shift or a mask.
        """
        if not (self._truncates or self._unwanted.may_shift):
            return
        places = toward(root, lambda node: node.op in TRUNCATING_RULES, last_first=True)
        found = list(islice((path for path, node in places if node.op in TRUNCATING_RULES), MAX_FITTED_VISITS))
        for path in reversed(found):  # children first
            node = at(root, path)
            branch = None
            use = self._unwanted.shifting(node)
            if use is not None and self._context.is_nonnegative(node.args[0]):
                use = None
            if use is None and self._truncates:
                use = next(self._unwanted.truncations(node, self._context), None)
                if use is None and (branch := self._context.assuming(*surroundings(root, path)[0])) is not None:
                    use = next(self._unwanted.truncations(node, branch), None)
            if use is not None:
                new = make(use.rule.rewrite.lhs.op, tuple(use.bindings.values()), None, ops.INT)
                root = put(root, path, new)
                yield Edit(path, node, new, use, branch, backward=True)

    def _overflowing(self, value: Expr) -> Hazard:
        assert self._overflow is not None
        fitting = self._overflow.fitting
        return Hazard(
            f"it might overflow {self._width} bits", lambda: fitting.needs(value) if value.sort == ops.INT else []
        )


def _unwanted(kind: str) -> Hazard:
    return Hazard(f"it would bring in {kind}")
