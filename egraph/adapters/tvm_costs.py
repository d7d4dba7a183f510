"""An estimate of what a TVM loop nest spends on divisions and choices, for each iteration of its innermost loops.

LLVM computes each distinct operation once, in the outermost loop that has all its variables. So in a nest of 8 by 100
iterations, a division of the outer variable counts a hundredth as much as one of the inner. Short loops are
unrolled first: an operation then has a copy for each value of their variables, and each copy is hoisted by itself.

Any change to a nest may alter how LLVM unrolls and vectorises it, for better or worse. A change that saves little
cannot pay for that risk, so it is not made.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.tvm_nodes import find, is_call, is_power_of_two, mentions, unrolled
from quotient.adapters.tvm_types import IF_THEN_ELSE
from quotient.adapters.tvm_writer import DIVISIONS

UNKNOWN_EXTENT = 16  # what an extent that is not a literal counts as
_LEAST_SAVING = 1 / 8  # for each iteration, where a shift costs 1
_RARE = 1 / 256  # divisions for each iteration
_SHORT = 32  # iterations of a nest that LLVM unrolls of itself
_CHOICES = (tirx.Min, tirx.Max, tirx.Select, tirx.IfThenElse, tvm.ir.Call)


def divides_often(loop: Any) -> bool:
    """Tell whether a nest divides often enough for a split to gain something."""
    return _per_iteration(loop, DIVISIONS, lambda node: 1) > _RARE


def is_worthwhile(old: Any, new: Any) -> bool:
    """Tell whether a nest should replace another: it saves enough, or it removes the last of the divisions."""
    if not find(old, *DIVISIONS):
        return True
    before, after = (_per_iteration(loop, (*DIVISIONS, *_CHOICES), _price) for loop in (old, new))
    return before - after >= _LEAST_SAVING or (after < before and not find(new, *DIVISIONS))


def _price(node: Any) -> int:
    if isinstance(node, DIVISIONS):
        return 1 if is_power_of_two(node.b) else 3
    if isinstance(node, tvm.ir.Call):
        return int(is_call(node, IF_THEN_ELSE))
    return 2 if isinstance(node, tirx.Select) else 1


def _per_iteration(root: Any, kinds: tuple[Any, ...], price: Callable[[Any], int]) -> float:
    """Return the price of the nodes of some kinds that a nest executes, over the number of its iterations."""
    changes: dict[int, int] = {}  # how often each variable or buffer takes a new value
    short = []
    for loop in reversed(find(root, tirx.For)):
        count = changes.get(loop.loop_var.__chandle__(), 1) * _extent(loop)
        declared = [node.var for node in find(loop.body, tirx.Bind, tirx.Let)]
        declared += [inner.loop_var for inner in find(loop, tirx.For)]
        stored = [store.buffer for store in find(loop.body, tirx.BufferStore)]
        changes |= {variable.__chandle__(): count for variable in (*declared, *stored)}
        if isinstance(loop.extent, tirx.IntImm) and _iterations(loop) <= _SHORT and not loop.same_as(root):
            short.append(loop)
    costs = {}
    for node in filter(price, find(root, *kinds)):
        for copy in _copies(_computed(node), short):
            counts = (changes.get(variable.__chandle__(), 1) for variable in find(copy, tvm.ir.Var))
            costs[tvm_ffi.StructuralKey(copy)] = price(node) * max(counts, default=0)
    return sum(costs.values()) / _iterations(root)


def _computed(node: Any) -> Any:
    """Return the condition of a branch, and any other node itself."""
    if isinstance(node, tirx.IfThenElse):
        return node.condition
    return node.args[0] if is_call(node, IF_THEN_ELSE) else node


def _copies(node: Any, loops: Sequence[Any]) -> list[Any]:
    """Return an expression at each iteration of some loops."""
    copies = [node]
    for loop in loops:
        if mentions(node, loop.loop_var):
            copies = [new for copy in copies for new in unrolled(copy, loop)]
    return copies


def _extent(loop: Any) -> int:
    return max(int(loop.extent), 1) if isinstance(loop.extent, tirx.IntImm) else UNKNOWN_EXTENT


def _iterations(root: Any) -> int:
    """Return how often the busiest body within a loop is run."""
    counts: dict[int, int] = {}
    for loop in find(root, tirx.For):
        within = max((counts[inner.__chandle__()] for inner in find(loop.body, tirx.For)), default=1)
        counts[loop.__chandle__()] = within * _extent(loop)
    return counts[root.__chandle__()]
