"""The e-graph at one moment, and matching in it."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, with_args
from quotient.rules.model import is_literal_variable
from quotient.saturation.cheapest import ENode, cheapest_terms
from quotient.saturation.graph import Graph

Holes = dict[Expr, int]


class Found(NamedTuple):
    owner: int
    term: Expr  # the pattern over the cheapest terms of its variables
    bindings: dict[Expr, Expr]


class Classes:
    """A graph only grows, so an earlier state of it is the classes that its first terms then had."""

    def __init__(self, final: Graph, classes: list[int], preferred: Container[Expr] = ()) -> None:
        self.graph = Graph(final.terms[: len(classes)])
        self.graph.classes = classes
        nodes = self.graph.enodes()
        self.best = cheapest_terms(nodes, preferred)
        self.members: dict[int, list[ENode]] = {}
        self._owners = {(term.op, term.value, kids): owner for term, owner, kids in nodes}
        for node in nodes:
            self.members.setdefault(node.owner, []).append(node)

    def terms(self, owner: int) -> list[Expr]:
        """Each node of a class over the cheapest terms of its children, cheapest first."""
        return sorted(dict.fromkeys(map(self.cheapest_with, self.members[owner])), key=lambda term: term.cost)

    def cheapest_with(self, node: ENode) -> Expr:
        return with_args(node.term, [self.best[child] for child in node.children])

    def find(self, expr: Expr) -> int | None:
        """The class that holds an expression, in whatever form the graph has its parts."""
        owners = self._owners
        found: dict[Expr, int] = {}
        for node in postorder(expr):
            kids = tuple([found[arg] for arg in node.args])
            owner = owners.get((node.op, node.value, kids))
            if owner is None and node.op.commutative:
                owner = owners.get((node.op, node.value, kids[::-1]))
            if owner is None:
                return None
            found[node] = owner
        return found[expr]

    def matches(self, pattern: Expr) -> Iterator[Found]:
        for owner in self.members:
            seen: set[tuple[int, ...]] = set()
            for holes, term in self._match(pattern, owner, {}):
                if (key := tuple(holes.values())) not in seen:
                    seen.add(key)
                    yield Found(owner, term, {hole: self._bound(hole, own) for hole, own in holes.items()})

    def _literal(self, owner: int) -> Expr | None:
        return next((node.term for node in self.members[owner] if node.term.op is ops.CONST), None)

    def _bound(self, hole: Expr, owner: int) -> Expr:
        literal = self._literal(owner) if is_literal_variable(hole) else None
        return self.best[owner] if literal is None else literal

    def _match(self, pattern: Expr, owner: int, holes: Holes) -> Iterator[tuple[Holes, Expr]]:
        if pattern.sort not in (self.best[owner].sort, ops.SAME):
            return
        if pattern.op is ops.VAR:
            if holes.get(pattern, owner) == owner and not (
                is_literal_variable(pattern) and self._literal(owner) is None
            ):
                yield {**holes, pattern: owner}, self._bound(pattern, owner)
            return
        for term, _, kids in self.members[owner]:
            if term.op is pattern.op and term.value == pattern.value and len(kids) == len(pattern.args):
                for step in (1, -1) if term.op.commutative else (1,):
                    for extended, args in self._match_all(pattern.args, kids[::step], holes):
                        yield extended, with_args(term, args[::step])

    def _match_all(
        self, patterns: Sequence[Expr], owners: Sequence[int], holes: Holes
    ) -> Iterator[tuple[Holes, tuple[Expr, ...]]]:
        if not patterns:
            yield holes, ()
            return
        for first, term in self._match(patterns[0], owners[0], holes):
            for rest, terms in self._match_all(patterns[1:], owners[1:], first):
                yield rest, (term, *terms)
