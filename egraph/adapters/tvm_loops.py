"""Splitting the loops of a TVM function so that the divisions in its indices vanish.

A schedule that fuses loops pays for it with divisions: `for f in range(12): A[f // 4 * 5 + f % 4]`. `split_loops`
undoes that, and keeps the order of the iterations. This module tells it which loops it may change, and writes its nest
back.

A schedule that goes on to split the fused loop by 5 runs it to 15, under the predicate `o * 5 + i < 12`. Since 4 does
not divide 15, such a nest is also tried as the one loop to 12 that it came from.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import tvm
from tvm import tirx

from quotient.adapters.guards import Guards
from quotient.adapters.tvm_converter import SORTS, Converter
from quotient.adapters.tvm_costs import UNKNOWN_EXTENT, divides_often
from quotient.adapters.tvm_nodes import READS, effect, find, mentions, operands_of, substituted, with_range
from quotient.adapters.tvm_scope import Scope, conjuncts
from quotient.adapters.tvm_types import BITS, RANGES, dtype_of
from quotient.adapters.tvm_writer import OPERATORS
from quotient.engine.entry import is_proved
from quotient.ir import ops
from quotient.ir.build import eq
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr, const, replace
from quotient.ir.ratios import product
from quotient.loops import LoopNest, split_loops
from quotient.loops.model import digits

_SERIAL, _PARALLEL = tirx.ForKind.SERIAL, tirx.ForKind.PARALLEL
_PARALLEL_ITERATIONS = 256  # that a parallel loop keeps, so that the cores of a large machine get even shares
_JUMPS = [tvm.ir.Op.get(f"tirx.{name}_loop") for name in ("break", "continue")]


def split_nest(root: Any, scope: Scope) -> tuple[Any, int]:
    """Return a loop that does the same with fewer divisions if there is one, and how many nested loops that settles."""
    loops = _perfect_nest(root)
    if loops and divides_often(root) and not _jumps(root):
        with suppress(QuotientError):
            return _Splitter(loops, scope).best()
    return root, len(loops) or 1


def _perfect_nest(node: Any) -> list[Any]:
    """Return the loops from this one inwards that count plainly from 0, to extents that are known beforehand."""
    loops: list[Any] = []
    while isinstance(node, tirx.For) and dtype_of(node.loop_var) in BITS and not node.annotations:
        counts = _is_literal(node.min, 0) and (node.step is None or _is_literal(node.step, 1))
        if not counts or effect(node.extent) >= READS or any(mentions(node.extent, loop.loop_var) for loop in loops):
            break
        loops.append(node)
        node = node.body
    return loops


def _is_literal(node: Any, value: int) -> bool:
    return isinstance(node, tirx.IntImm) and node.value == value


def _jumps(node: Any) -> bool:
    """Tell whether a statement has a `break` or a `continue`, which would leave only the innermost of the pieces."""
    calls = find(node, tvm.ir.Call)
    return bool(find(node, tirx.Break, tirx.Continue)) or any(call.op.same_as(op) for call in calls for op in _JUMPS)


class _Splitter:
    """Reads a perfect nest, finds the best nest for its indices, and writes that back."""

    def __init__(self, loops: Sequence[Any], scope: Scope) -> None:
        self._body, self._converter = loops[-1].body, Converter()
        read = self._converter.to_quotient
        self._facts = [read(fact) for fact in scope.facts]
        for inner in find(self._body, tirx.For):
            if _is_literal(inner.min, 0) and isinstance(inner.extent, tirx.IntImm) and inner.extent.value > 0:
                self._facts += [read(inner.loop_var) >= 0, read(inner.loop_var) < int(inner.extent)]
        self._options = {**scope.options, "assume": self._facts}
        self._originals = {read(loop.loop_var): loop for loop in loops}
        self._kinds = {name: loop.kind for name, loop in self._originals.items()}  # of the new loops too
        self._dtypes = {name: dtype_of(loop.loop_var) for name, loop in self._originals.items()}
        extents = {name: read(loop.extent) for name, loop in self._originals.items()}
        indices = tuple(dict.fromkeys(map(read, _arithmetic(self._body))))
        self._start = LoopNest(extents, indices, {name: name for name in extents})

    def best(self) -> tuple[Any, int]:
        nest = self._start
        if nest.divisions:
            nests = [self._split(start) for start in (nest, *self._without_predicates())]
            nest = min(nests, key=lambda found: found.divisions)
        return self._written(nest), len(nest.loops)

    def _split(self, nest: LoopNest, keep: Sequence[Expr] = ()) -> LoopNest:
        keep = [*keep, *(name for name in nest.loops if self._kinds[name] not in (_SERIAL, _PARALLEL))]
        runs: list[list[Expr]] = []
        for run in self._runs(nest):
            is_free = all(set(run).isdisjoint(other) for other in runs)
            if is_free and self._fits(product([nest.loops[name] for name in run]), run[0]):
                runs.append(run)
        fuse = [name for run in runs for name in run[1:]]
        found = split_loops(nest.loops, nest.indices, keep=keep, fuse=fuse, **self._options)
        names = {name: name for name in found.loops if name in nest.loops}
        for old, value in found.definitions.items():
            names |= {new: self._variable(new.value, old) for new in found.variables_of(value) if new not in names}
        values = {old: replace(value, names) for old, value in found.definitions.items()}
        loops = {names[name]: extent for name, extent in found.loops.items()}
        split = LoopNest(loops, found.substituted(names).indices, nest.substituted(values).definitions)
        for old in nest.loops:
            if self._kinds[old] == _PARALLEL and old not in split.loops:
                shared = _shared_pieces({name: split.loops[name] for name in split.variables_of(values[old])})
                if not shared:
                    return self._split(nest, [*keep, old])
                split = self._fused(split, shared, product([split.loops[name] for name in shared]), _PARALLEL)
        return split

    def _runs(self, nest: LoopNest) -> list[list[Expr]]:
        """Return each run of adjacent serial loops of one type, the longest first. Their extents are not negative."""
        names = list(nest.loops)
        plain = {name for name in names if self._kinds[name] == _SERIAL and self._proves(nest.loops[name] >= 0)}
        runs = (names[first : last + 1] for first, last in combinations(range(len(names)), 2))
        alike = (run for run in runs if plain.issuperset(run) and len({self._dtypes[name] for name in run}) == 1)
        return sorted(alike, key=len, reverse=True)

    def _without_predicates(self) -> list[LoopNest]:
        """Return the nest with each run of loops that a predicate cuts short as one loop, if there is such a run."""
        nest, body = self._start, self._body
        if not isinstance(body, tirx.IfThenElse) or body.else_case is not None or effect(body.condition) >= READS:
            return []
        for predicate in map(self._converter.to_quotient, conjuncts(body.condition, True)):
            if predicate.op not in (ops.LT, ops.LE):
                continue
            count, bound = predicate.args
            bound = bound + 1 if predicate.op is ops.LE else bound
            run = self._start.variables_of(count)
            if run not in self._runs(nest) or self._start.variables_of(bound) or Guards(self._proves).needed(bound):
                continue
            position = const(0)
            for name in run:
                position = position * nest.loops[name] + name
            is_shorter = self._proves(bound <= product([nest.loops[name] for name in run]))
            if is_shorter and self._proves(eq(count, position)) and self._fits(bound, run[0]):
                nest = self._fused(nest, run, bound, _SERIAL)
        return [] if nest is self._start else [nest]

    def _fits(self, extent: Expr, variable: Expr) -> bool:
        """Tell whether an extent fits a variable's type. A buffer's size fits its own, as TVM computes it there."""
        dtype = self._dtypes[variable]
        buffers = (access.buffer for access in find(self._body, tirx.BufferStore))
        sizes = (size for buffer in buffers for size in buffer.shape if dtype_of(size) == dtype)
        limits = dict.fromkeys([const(RANGES[dtype][1]), *map(self._converter.to_quotient, sizes)])
        return any(self._proves(extent <= limit) for limit in limits)

    def _fused(self, nest: LoopNest, run: Sequence[Expr], extent: Expr, kind: int) -> LoopNest:
        """Return the nest with one loop in the place of some adjacent ones."""
        fused = self._variable(run[0].value, run[0], kind)
        loops = dict((fused, extent) if name in run else (name, old) for name, old in nest.loops.items())
        values = digits(fused, {name: nest.loops[name] for name in run})
        return LoopNest(loops, nest.indices, nest.definitions).substituted(values)

    def _variable(self, name: str, like: Expr, kind: int = _SERIAL) -> Expr:
        """Return a variable for a new loop, with the type of another."""
        new = self._converter.to_quotient(tirx.Var(re.sub("#[0-9]+", "", name), self._dtypes[like]))
        self._kinds[new], self._dtypes[new] = kind, self._dtypes[like]
        return new

    def _proves(self, claim: Expr) -> bool:
        return is_proved(claim, self._facts)

    def _written(self, nest: LoopNest) -> Any:
        write, dtypes = self._converter.from_quotient, self._dtypes
        gone = [(name, old.loop_var) for name, old in self._originals.items() if name not in nest.loops]
        body = substituted(self._body, [(old, write(nest.definitions[name], dtypes[name])) for name, old in gone])
        for name, extent in reversed(list(nest.loops.items())):
            if (old := self._originals.get(name)) is not None:
                body = with_range(old, old.min, old.extent, body)
            else:
                variable, start, count = (write(part, dtypes[name]) for part in (name, const(0), extent))
                body = tirx.For(variable, start, count, self._kinds[name], body)
        return body


def _shared_pieces(pieces: Mapping[Expr, Expr]) -> list[Expr]:
    """Return the outermost pieces of a parallel loop that must stay parallel, or none if that leaves no other."""
    sizes = [extent.value if extent.op is ops.CONST else UNKNOWN_EXTENT for extent in pieces.values()]
    counts = (count for count in range(1, len(sizes)) if math.prod(sizes[:count]) >= _PARALLEL_ITERATIONS)
    return list(pieces)[: next(counts, 0)]


def _arithmetic(body: Any) -> Iterator[Any]:
    """Yield each integer expression or condition in a statement that is not an operand of another."""
    nodes = [node for node in find(body, *OPERATORS, tirx.Cast) if dtype_of(node) in SORTS]
    inner = {operand.__chandle__() for node in nodes for operand in operands_of(node)}
    return (node for node in nodes if node.__chandle__() not in inner)
