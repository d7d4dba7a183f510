"""What is known at a place in a TVM function, and the simplest form of an expression there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.conversion import Reading
from quotient.adapters.tvm_converter import SORTS, Converter
from quotient.adapters.tvm_nodes import READS, WRITES, effect, is_call
from quotient.adapters.tvm_types import IF_THEN_ELSE, RANGES, dtype_of
from quotient.ir.errors import QuotientError
from quotient.ir.walking import Steps

LIKELY = tvm.ir.Op.get("prim.likely")


@dataclass(frozen=True, eq=False)
class Scope:
    """The loops and the facts around a statement or an expression. Each fact is a TVM condition."""

    options: Mapping[str, Any]
    variables: tuple[Any, ...] = ()  # of the loops and the threads, outermost first
    facts: tuple[Any, ...] = ()
    memory_facts: tuple[Any, ...] = ()  # those that read memory, which hold only until something writes
    innermost: Any = None  # the innermost loop
    vectorised: Any = None  # the innermost vectorised loop

    def given(self, condition: Any, holds: bool = True) -> Scope:
        """Return the scope in which a condition has just been found true, or false."""
        if dtype_of(condition) != "bool" or effect(condition) >= WRITES:
            return self
        parts = [(part, effect(part) >= READS) for part in conjuncts(condition, holds)]
        return replace(
            self,
            facts=(*self.facts, *(part for part, reads in parts if not reads)),
            memory_facts=(*self.memory_facts, *(part for part, reads in parts if reads)),
        )

    def binding(self, variable: Any, value: Any) -> Scope:
        return self.given(tirx.EQ(variable, value)) if dtype_of(variable) in SORTS else self

    def looping(self, variable: Any, start: Any, extent: Any) -> Scope:
        """Return the scope of a body that is run for each value in a range. It may write before it is run again."""
        inner = self.given(in_range(variable, start, extent)) if dtype_of(variable) in RANGES else self
        known = any(map(variable.same_as, self.variables))  # as a thread that is launched twice is
        return replace(inner, variables=self.variables if known else (*self.variables, variable), memory_facts=())

    def after(self, node: Any) -> Scope:
        """Return the scope without what a statement or an expression may make false."""
        return replace(self, memory_facts=()) if self.memory_facts and effect(node) >= WRITES else self

    def simplify(self, node: Any) -> Any:
        """Return the cheapest form of an integer or a condition, whose loads and calls are taken as they are."""
        converter = _ShallowConverter()
        try:
            loops = [converter.to_quotient(variable) for variable in self.variables]
            return converter._simplify(node, self.facts + self.memory_facts, {**self.options, "loops": loops})
        except QuotientError:  # such as a division by zero, or facts that contradict each other, in dead code
            return node


def in_range(value: Any, start: Any, extent: Any) -> Any:
    return tirx.And(start <= value, value < start + extent)


def conjuncts(condition: Any, holds: bool) -> Iterator[Any]:
    """Yield conditions that are all true just where a condition is true, or just where it is false."""
    stack = [(condition, holds)]
    while stack:
        node, holds = stack.pop()
        if is_call(node, LIKELY):
            stack.append((node.args[0], holds))
        elif isinstance(node, tirx.Not):
            stack.append((node.a, not holds))
        elif isinstance(node, tirx.And if holds else tirx.Or):
            stack += [(node.b, holds), (node.a, holds)]
        elif not (isinstance(node, tirx.IntImm) and bool(node.value) == holds):
            yield node if holds else tirx.Not(node)


class _ShallowConverter(Converter):
    """Does not enter a load, a call or a `Let`: the pass has been there, with the facts that hold inside."""

    def _meaning(self, node: Any) -> Steps[Reading]:
        if not isinstance(node, tvm.ir.TensorLoad | tvm.ir.Call | tirx.Let) or (
            is_call(node, IF_THEN_ELSE) and dtype_of(node) in SORTS
        ):
            return (yield from super()._meaning(node))
        head = tvm_ffi.StructuralKey(node) if isinstance(node, tvm.ir.TensorLoad) else self._identity(node)
        return self._opaque(node, head, (), self._sort(node), self._is_impure(node))
