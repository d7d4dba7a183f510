"""Rewriting the loops and indices of one C++ kernel.

A kernel is one loop nest around the bodies of some scheduler nodes, or several such parts that share their outer loops.
All their indices go to `split_loops` together, so that the bodies still agree on the loops afterwards. A bounds check
goes along as a claim, and is dropped if that becomes true.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from torch._inductor.utils import sympy_index_symbol
from torch._inductor.virtualized import V
from torch.utils._sympy.functions import FloorDiv, Mod, ModularIndexing, PythonMod
from torch.utils._sympy.symbol import SymT, symbol_is_type

from quotient.adapters.inductor.indices import IndexConverter
from quotient.adapters.inductor.log import log_changes, logger
from quotient.adapters.inductor.masks import Comparison, claims, conditions_of
from quotient.adapters.inductor.sizes import SizeFacts
from quotient.adapters.inductor.vectors import SHORTEST_VECTOR, accesses_of, is_cheap, max_strided
from quotient.ir import ops
from quotient.ir.errors import QuotientError
from quotient.ir.expr import HAS_BOX, TRUE, Expr, postorder, replace
from quotient.ir.scope import free_variables
from quotient.loops import LoopNest, split_loops
from quotient.loops.splitting import keeping_digits

# The prices of `target="cpu"` would also keep the digits, but only by a saturation for each index.
_OPTIONS = keeping_digits({"width": 64})
_DIVISIONS = (FloorDiv, ModularIndexing, Mod, PythonMod, sympy.Mod)


@dataclass(frozen=True)
class Rewritten:
    shared: int  # how many loops the parts now have in common
    had_divisions: bool  # that depend on a loop, so that the order of accesses now looks different to Inductor


@dataclass(frozen=True)
class _Body:
    """A scheduler node, read."""

    node: Any
    variables: Sequence[Expr]  # of its loops, which are the first few of its part's, or all
    conditions: Mapping[str, Sequence[Comparison]]
    indices: Mapping[str, Expr]
    checks: Mapping[Any, Expr]  # the claim of each bounds check


def rewrite_kernel(parts: Sequence[Sequence[Any]], shared: int, facts: SizeFacts) -> Rewritten | None:
    """Rewrite some lists of nodes that have their first `shared` loops in common, or return None and leave them."""
    bodies = [node._body for part in parts for node in part]
    if not any(map(_may_gain, bodies)) or any(map(_finds_a_position, bodies)):
        return None
    try:
        return _Kernel(parts, shared, facts).rewrite()
    except QuotientError as error:
        logger.info("a kernel stays as it was: %s", error)
        return None


def loops_of(part: Sequence[Any]) -> Any:
    """Return the extents of a part's plain loops, and those of its reductions."""
    return max((node.group[1] for node in part), key=lambda extents: len(extents[1]))


def _may_gain(body: Any) -> bool:
    """Tell whether a body has a bounds check, or a division that is not just of a size by a literal."""
    return body.has_op("check_bounds") or any(
        node.has(*body.var_ranges) or not all(divisor.is_Integer for divisor in node.args[1:])
        for expr in _expressions(body)
        for node in expr.atoms(*_DIVISIONS)
    )


def _finds_a_position(body: Any) -> bool:
    """Tell whether a body has an argmax or an argmin, whose lanes Inductor numbers wrongly in an outer loop."""
    return any(node.target == "reduction" and node.args[3].startswith("arg") for node in body.get_nodes())


def _expressions(body: Any) -> list[Any]:
    return [sympy.sympify(expr) for expr in (*body.indexing_exprs.values(), *body.var_ranges.values())]


class _Kernel:
    def __init__(self, parts: Sequence[Sequence[Any]], shared: int, facts: SizeFacts) -> None:
        self._shared, self._converter = shared, IndexConverter()
        bodies = [node._body for part in parts for node in part]
        sizes = set().union(*(e.free_symbols - body.var_ranges.keys() for body in bodies for e in _expressions(body)))
        self._outside = LoopNest({}, (), {}, facts.about(sizes))
        for symbol in sorted(sizes, key=str):  # so that a fact may bring any of them into a result
            self._converter.read(symbol, self._outside)
        self._loops: dict[Expr, Expr] = {}
        self._bodies: list[_Body] = []
        self._fusable: list[Expr] = []
        self._vectorised: list[Expr] = []
        for number, part in enumerate(parts):
            self._read_part(part, number)

    def rewrite(self) -> Rewritten:
        indices = (expr for body in self._bodies for expr in (*body.indices.values(), *body.checks.values()))
        old = LoopNest(self._loops, tuple(dict.fromkeys(indices)), {}, self._outside.assumptions)
        shortest = dict.fromkeys(self._vectorised, SHORTEST_VECTOR)
        new = split_loops(
            old.loops, old.indices, assume=old.assumptions, fuse=self._fusable, shortest=shortest, **_OPTIONS
        )
        results = dict(zip(old.indices, new.indices, strict=True))
        written = [self._written(body, new, results) for body in self._bodies]  # all first, since one may fail
        log_changes(old, new)
        for body, (extents, indexing) in zip(self._bodies, written, strict=True):
            _install(body.node, extents, indexing)
            for check, claim in body.checks.items():
                if results[claim] is TRUE:
                    check.graph.erase_node(check)
        return Rewritten(len(_pieces(self._bodies[0].variables[: self._shared], new)), bool(old.varying_divisions()))

    def _read_part(self, part: Sequence[Any], number: int) -> None:
        plain, reduced = loops_of(part)
        variables = []
        for depth, extent in enumerate([*plain, *reduced]):
            name = f"x{depth}" if depth < self._shared or not number else f"x{depth}_of_{number}"
            variables.append(self._converter.read(sympy_index_symbol(name), self._outside))
            self._loops[variables[-1]] = self._converter.read(sympy.sympify(extent), self._outside)
            if depth not in (0, self._shared, len(plain)):
                self._fusable.append(variables[-1])
        bodies = [self._read_body(node, variables[: len(node._body.var_ranges)]) for node in part]
        self._bodies += bodies
        if not is_cheap(part):
            accesses = [body.indices[name] for body in bodies for name in accesses_of(body.node)]
            for variable in (*variables[self._shared : len(plain)][-1:], *variables[len(plain) :][-1:]):
                if sum(_is_linear(index, variable) for index in accesses) > max_strided(part):
                    self._vectorised.append(variable)

    def _read_body(self, node: Any, variables: Sequence[Expr]) -> _Body:
        body, read = node._body, self._converter.read
        names = {read(symbol, self._outside): name for symbol, name in zip(body.var_ranges, variables, strict=True)}
        nest = LoopNest({own: self._loops[name] for own, name in names.items()}, (), {}, self._outside.assumptions)
        conditions, own = conditions_of(body), dict[str, Expr]()
        for name, comparisons in conditions.items():
            own[name] = read(body.indexing_exprs[name], nest, claims(comparisons, own))
        indices = {name: replace(index, names) for name, index in own.items()}
        checks = {}
        for check in (check for check in body.get_nodes() if check.target == "check_bounds"):
            (index, size), (lower, upper) = (indices[operand.args[0]] for operand in check.args[1:3]), check.args[3:]
            if index.sort == size.sort == ops.INT:
                checks[check] = (index >= 0 if lower else TRUE) & (index < size if upper else TRUE)
        return _Body(node, variables, conditions, indices, checks)

    def _written(self, body: _Body, nest: LoopNest, results: Mapping[Expr, Expr]) -> tuple[Any, dict[str, Any]]:
        """Return a body's new extents, plain and reduced, and its new indices."""
        converter, outside, old = self._converter, self._outside, body.node._body
        groups = (
            _pieces(body.variables[: len(old.iter_vars)], nest),
            _pieces(body.variables[len(old.iter_vars) :], nest),
        )
        extents = [[converter.write(nest.loops[piece], outside) for piece in group] for group in groups]
        names = {piece: converter.read(_counter(depth), outside) for depth, piece in enumerate(groups[0] + groups[1])}
        inside = LoopNest({own: nest.loops[piece] for piece, own in names.items()}, (), {}, outside.assumptions)
        indices = {name: replace(results[index], names) for name, index in body.indices.items()}
        values = {}
        if any(index.flags & HAS_BOX for index in indices.values()):
            for symbol, variable in zip(old.var_ranges, body.variables, strict=True):
                values[symbol] = converter.write(replace(nest.definitions[variable], names), inside)
        return extents, {
            name: converter.write(index, inside, claims(body.conditions[name], indices), values)
            for name, index in indices.items()
        }


def _is_linear(index: Expr, variable: Expr) -> bool:
    """Tell whether an index mentions a variable, and divides nothing that does."""
    divisions = (node for node in postorder(index) if node.op.divides)
    return variable in free_variables(index) and variable not in free_variables(*divisions)


def _pieces(variables: Sequence[Expr], nest: LoopNest) -> list[Expr]:
    """Return the new loops that stand for some of the old ones."""
    return nest.variables_of(*(nest.definitions[variable] for variable in variables))


def _counter(depth: int) -> Any:
    return sympy_index_symbol(f"p{depth}")


def _precomputed(expr: Any) -> Any:
    """Return an expression in which sizes such as `w // 2` are arguments of the kernel. GCC does not hoist them."""
    quotients = sorted((node for node in expr.atoms(FloorDiv) if node.args[1].is_Integer), key=str)
    sizes = [node for node in quotients if all(symbol_is_type(name, SymT.SIZE) for name in node.free_symbols)]
    return expr.xreplace({size: V.graph.sizevars.lookup_precomputed_size(size) for size in sizes})


def _install(node: Any, extents: Sequence[list[Any]], indices: dict[str, Any]) -> None:
    body, (plain, reduced) = node._body, ([_precomputed(extent) for extent in group] for group in extents)
    counters = [_counter(depth) for depth in range(len(plain) + len(reduced))]
    body.iter_vars, body.reduce_vars = counters[: len(plain)], counters[len(plain) :]
    body.var_ranges = dict(zip(counters, [*plain, *reduced], strict=True))
    body.sizes = tuple(plain), tuple(reduced)
    body.indexing_exprs = {name: _precomputed(index) for name, index in indices.items()}
    node._sizes, node.group = (plain, reduced), (node.group[0], body.sizes)
