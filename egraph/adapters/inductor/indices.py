"""Inductor's indices as Quotient's expressions, and back."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, Identity, ModularIndexing, Where

from quotient.adapters.conversion import Reading
from quotient.adapters.definitions import UnwritableError
from quotient.adapters.sympy import Converter
from quotient.engine.entry import is_proved
from quotient.ir import ops
from quotient.ir.build import select
from quotient.ir.errors import ContradictionError, UndefinedError
from quotient.ir.expr import Expr, postorder, with_args
from quotient.loops import LoopNest


class IndexConverter(Converter):
    """Converts the indices of one kernel. The signs that PyTorch's functions need are proved within its loops."""

    def __init__(self) -> None:
        super().__init__()
        self._nest = LoopNest({}, (), {})
        self._conditions: Sequence[Expr] = ()
        self._values: Mapping[Any, Any] = {}

    def read(self, index: Any, nest: LoopNest, conditions: Sequence[Expr] = ()) -> Expr:
        """Return an expression that equals an index in the loops of a nest, wherever the conditions hold."""
        self._nest, self._conditions = nest, conditions
        return self.to_quotient(index)

    def write(self, expr: Expr, nest: LoopNest, conditions: Sequence[Expr] = (), values: Mapping[Any, Any] = {}) -> Any:
        """Do the reverse of `read`. `values` replaces the symbols within the terms that could not be read."""
        self._nest, self._conditions, self._values = nest, conditions, values
        # PyTorch folds `x // a // b` into `x // (a * b)` whatever the signs.
        if any(node.op.divides and self._proves(node.args[1] < 0) for node in postorder(expr)):
            raise UnwritableError(f"`{expr}` has a negative divisor")
        self._torch.seen = {kind.__name__: kind for kind in (FloorDiv, ModularIndexing, Where)}
        node = self.from_quotient(self._without_wrapping_remainders(expr))
        return sympy.expand(node)  # which is how Inductor reads strides

    def _without_wrapping_remainders(self, expr: Expr) -> Expr:
        """Return an expression that compares where a remainder wraps at most once, as that of `torch.roll` does."""
        new: dict[Expr, Expr] = {}
        for node in postorder(expr):
            new[node] = with_args(node, [new[arg] for arg in node.args])
            if node.op is ops.FLOORMOD and self._nest.variables_of(node):
                new[node] = self._unwrapped(node, new[node])
        return new[expr]

    def _unwrapped(self, remainder: Expr, rebuilt: Expr) -> Expr:
        """Return `rebuilt`, which is the remainder over new operands, without its division if the facts allow."""
        (a, b), (dividend, divisor) = remainder.args, rebuilt.args
        if b.op is ops.CONST and b.value.bit_count() == 1:  # which is a mask
            return rebuilt
        is_natural, is_below = self._proves(a >= 0), self._proves(a < b)
        if is_natural and is_below:
            return dividend
        if is_natural and self._proves(a < b * 2):
            return dividend - select(dividend < divisor, 0, divisor)
        if is_below and self._proves(a + b >= 0):
            return dividend + select(dividend < 0, divisor, 0)
        return rebuilt

    def _operation(self, node: Any, operands: Sequence[Reading]) -> Expr | None:
        if isinstance(node, Identity) and operands[0].expr.sort == ops.INT:
            return operands[0].expr
        return super()._operation(node, operands)

    def _opaque(
        self, node: Any, head: Hashable, operands: Sequence[Reading], sort: ops.Sort, impure: bool = False
    ) -> Reading:
        """Tell boxes apart by their whole terms: operands that read alike under a mask may differ elsewhere."""
        return super()._opaque(node, node, (), sort, impure)

    def _original(self, leaf: Expr) -> Any:
        node = super()._original(leaf)
        return node.xreplace(self._values) if leaf.op is ops.BOX else node

    def _proves(self, claim: Expr) -> bool:
        if all(arg.op is ops.CONST for arg in claim.args):
            return super()._proves(claim)
        nest = self._nest
        facts = (*nest.facts_at(nest.variables_of(claim, *self._conditions)), *self._conditions)
        return proves(claim, facts)


@lru_cache(4096)
def proves(claim: Expr, facts: tuple[Expr, ...]) -> bool:
    """Tell whether a claim is proved. Nothing is, about an index that is never used."""
    try:
        return is_proved(claim, facts)
    except (ContradictionError, UndefinedError):
        return False
