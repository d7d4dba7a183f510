"""What a shape environment guarantees about sizes: their ranges and guards. Its hints are never read.

Tracing one `view` leaves dozens of guards, nearly all of them consequences of one fact such as `h % 7 == 0`, which may
itself be missing. So such facts are derived first, and a guard is kept only if it is short and says something new.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import islice
from typing import Any

import sympy
import torch

from quotient.adapters.inductor.indices import IndexConverter, proves
from quotient.ir import ops
from quotient.ir.build import eq
from quotient.ir.expr import HAS_BOX, Expr, postorder, var
from quotient.ir.scope import free_variables
from quotient.loops import LoopNest

_MAX_GUARD_NODES = 9  # as in `h // (h // 7) == 7` and `a * b % c == 0`, with room for a factor
_USEFUL = (sympy.Eq, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)


class SizeFacts:
    """The facts as they stand when scheduling starts. Each holds for every shape that the compiled code accepts.

    Inductor's caches serve that code to any call that passes the guards on the graph's own integer inputs. A guard on
    another symbol, such as one that has since been unified with an input, is not checked there, and so is no fact.
    """

    def __init__(self, graph: Any) -> None:
        while (parent := getattr(graph, "parent", None)) is not None:  # as a branch of `torch.cond` has
            graph = parent
        shape_env = graph.sizevars.shape_env
        inputs = [size for size in graph.example_inputs if isinstance(size, torch.SymInt) and size.node.has_hint()]
        checked = {size.node.expr for size in inputs}
        self._guards = [guard.expr for guard in shape_env.get_pruned_guards(inputs)]
        # The range of a size that depends on data is asserted within the graph.
        ranges = shape_env.var_to_range.items()
        self._ranges = {name: known for name, known in ranges if name in checked or shape_env.is_unbacked_symint(name)}

    def about(self, symbols: Set[Any]) -> tuple[Expr, ...]:
        """Return the facts that mention only these symbols. A symbol's variable has its name."""
        names = {var(symbol.name) for symbol in symbols}
        return (*self._bounds(symbols), *(_within(self._relations, names) if names else ()))

    def _bounds(self, symbols: Set[Any]) -> Iterator[Expr]:
        for symbol in sorted((symbol for symbol in symbols if symbol.is_integer), key=str):
            known = self._ranges.get(symbol)
            least = 1 if symbol.is_positive else 0 if symbol.is_nonnegative else None
            low, high = (least, None) if known is None else (known.lower, known.upper)
            if isinstance(low, int | sympy.Integer):
                yield var(symbol.name) >= int(low)
            if isinstance(high, sympy.Integer):
                yield var(symbol.name) <= int(high)

    @cached_property
    def _relations(self) -> list[Expr]:
        short = (guard for guard in dict.fromkeys(self._guards) if isinstance(guard, _USEFUL) and _is_short(guard))
        bounds, converter = tuple(self._bounds(self._ranges.keys())), IndexConverter()
        claims = []
        for guard in short:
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
