"""What a shape environment guarantees about sizes: their ranges, divisibility and guards. Its hints are never read.

Tracing one `view` leaves dozens of guards, nearly all of them consequences of one fact such as `h % 7 == 0`, which may
itself be missing. So such facts are derived first, and a guard is kept only if it is short and says something new.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import islice
from typing import Any

import sympy

from quotient.adapters.inductor.indices import IndexConverter, proves
from quotient.ir import ops
from quotient.ir.build import eq
from quotient.ir.expr import HAS_BOX, Expr, postorder, var
from quotient.ir.scope import free_variables
from quotient.loops import LoopNest

_MAX_GUARD_NODES = 9  # as in `h // (h // 7) == 7` and `a * b % c == 0`, with room for a factor
_USEFUL = (sympy.Eq, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)


class SizeFacts:
    """The facts as they stand when scheduling starts. Each holds for every shape that the compiled code accepts."""

    def __init__(self, shape_env: Any) -> None:
        self._ranges = dict(shape_env.var_to_range)
        self._replacements = dict(shape_env.replacements)
        self._guards = [guard.expr for guard in shape_env.guards]
        self._guards += sorted((sympy.Eq(rest, 0, evaluate=False) for rest in shape_env.divisible), key=str)

    def about(self, symbols: Set[Any]) -> tuple[Expr, ...]:
        """Return the facts that mention only these symbols. A symbol's variable has its name."""
        names = {var(symbol.name) for symbol in symbols}
        return (*self._bounds(symbols), *(_within(self._relations, names) if names else ()))

    def _bounds(self, symbols: Set[Any]) -> Iterator[Expr]:
        for symbol in sorted((symbol for symbol in symbols if symbol.is_integer), key=str):
            known = self._ranges.get(symbol)
            low, high = (0 if symbol.is_nonnegative else None, None) if known is None else (known.lower, known.upper)
            if isinstance(low, int | sympy.Integer):
                yield var(symbol.name) >= int(low)
            if isinstance(high, sympy.Integer):
                yield var(symbol.name) <= int(high)

    @cached_property
    def _relations(self) -> list[Expr]:
        short = (guard for guard in dict.fromkeys(self._guards) if isinstance(guard, _USEFUL) and _is_short(guard))
        bounds, converter = tuple(self._bounds(self._ranges.keys())), IndexConverter()
        claims = []
        for guard in (guard.xreplace(self._replacements) for guard in short):
            known = _within(bounds, {var(symbol.name) for symbol in guard.free_symbols})
            claims.append(converter.read(guard, LoopNest({}, (), {}, known)))
        claims = sorted((c for c in dict.fromkeys(claims) if c.args and not c.flags & HAS_BOX), key=lambda c: c.cost)
        kept: list[Expr] = []
        for claim in (*_multiples(claims, bounds), *claims):
            if not proves(claim, _within([*bounds, *kept], set(free_variables(claim)))):
                kept.append(claim)
        return kept


def _multiples(claims: Sequence[Expr], bounds: Sequence[Expr]) -> Iterator[Expr]:
    """Yield `size % c == 0` for each size that the claims divide by a literal and show to be a multiple of it."""
    equations = [claim for claim in claims if claim.op is ops.EQ]
    for node in postorder(*equations):
        if node.op is ops.FLOORDIV and node.args[0].op is ops.VAR and node.args[1].op is ops.CONST:
            size, factor = node.args
            facts = _within([*bounds, *equations], {size})
            if proves(eq(size % factor, 0), facts) or proves(eq(node * factor, size), facts):
                yield eq(size % factor, 0)


def _within(facts: Sequence[Expr], names: Set[Expr]) -> tuple[Expr, ...]:
    return tuple(fact for fact in facts if names >= set(free_variables(fact)))


def _is_short(guard: Any) -> bool:
    return next(islice(sympy.preorder_traversal(guard), _MAX_GUARD_NODES, None), None) is None
