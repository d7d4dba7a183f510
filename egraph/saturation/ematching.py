"""Matching a pattern in Python, against an expression as it is written or against the e-classes of an e-graph.

This is backtracking e-matching: a variable binds an e-class, and an operator tries each e-node of its e-class, in both
orders if it commutes. An expression is the special case in which each subterm is an e-class with one e-node. No normal
form is involved, so `x * $c` matches `2 * (a + b)` but not `2 * a + 2 * b`.

Saturation does not match here, since egglog does that. Nor does lowering, whose matcher regroups sums.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from quotient.ir import ops
from quotient.ir.expr import Expr, is_literal, with_args
from quotient.rules.model import is_literal_variable

C = TypeVar("C")  # what stands for an e-class


@dataclass(frozen=True)
class EMatcher(Generic[C]):
    enodes: Callable[[C], Iterable[tuple[Expr, C, Sequence[C]]]]  # those of an e-class, laid out as `ENode` is
    binding: Callable[[Expr, C], Expr]  # the term that a variable takes from an e-class

    def match(self, pattern: Expr, owner: C, holes: dict[Expr, C]) -> Iterator[tuple[dict[Expr, C], Expr]]:
        """Yield each way to extend `holes` to a match in an e-class, with the term that is matched."""
        if pattern.op is ops.VAR:
            term = self.binding(pattern, owner)
            fits = pattern.sort in (term.sort, ops.SAME) and (is_literal(term) or not is_literal_variable(pattern))
            if fits and holes.get(pattern, owner) == owner:
                yield {**holes, pattern: owner}, term
            return
        for term, _, kids in self.enodes(owner):
            is_alike = term.op is pattern.op and term.value == pattern.value and len(kids) == len(pattern.args)
            if is_alike and pattern.sort in (term.sort, ops.SAME):
                for step in (1, -1) if term.op.commutative and kids[0] != kids[1] else (1,):
                    for extended, args in self.match_all(pattern.args, kids[::step], holes):
                        yield extended, with_args(term, args[::step])

    def match_all(
        self, patterns: Sequence[Expr], owners: Sequence[C], holes: dict[Expr, C]
    ) -> Iterator[tuple[dict[Expr, C], tuple[Expr, ...]]]:
        if not patterns:
            yield holes, ()
            return
        for first, term in self.match(patterns[0], owners[0], holes):
            for rest, terms in self.match_all(patterns[1:], owners[1:], first):
                yield rest, (term, *terms)


_AS_WRITTEN = EMatcher[Expr](lambda node: [(node, node, node.args)], lambda _, node: node)


def written_matches(pattern: Expr, node: Expr) -> Iterator[dict[Expr, Expr]]:
    """Yield the bindings of each match of a pattern at the top of an expression."""
    for bindings, _ in _AS_WRITTEN.match(pattern, node, {}):
        yield bindings
