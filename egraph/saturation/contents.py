"""E-nodes that were read out of egglog at one moment, with the cheapest term of each of their e-classes."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from functools import cached_property

from quotient.ir import ops
from quotient.ir.expr import Expr, make, postorder
from quotient.rules.model import is_literal_variable
from quotient.saturation.cheapest import ENode, cheapest_terms, numbered


class Contents:
    """The whole e-graph or, if it is large, just the nodes that the cheapest terms of some e-classes are made of.

    E-classes have egglog's ids, which differ from one reading to the next and from process to process. So nothing may
    depend on their values, or on the order of `nodes` and of the rows in `tables`.
    """

    def __init__(
        self,
        nodes: list[ENode],
        tables: dict[str, list[tuple[int, ...]]],
        given: dict[Expr, int],
        preferred: Container[Expr],
        is_whole: bool,
    ) -> None:
        self.nodes = nodes
        self.tables = tables  # the rows that were read, by the name of their table
        self.is_whole = is_whole
        self.roots: list[int] = []  # the e-classes of the terms that were asked for
        self.best = cheapest_terms(nodes, preferred)
        self.literals = {node.owner: node.term for node in nodes if node.term.op is ops.CONST}
        self._given = given
        self._found: dict[Expr, int | None] = {}

    @cached_property
    def _owners(self) -> dict[tuple[object, ...], int]:
        owners = {(term.op, term.value, term.sort, *kids): owner for term, owner, kids in self.nodes}
        for owner, term in self.best.items():
            if term.op is ops.CONST:  # a negation of a literal is read as a literal, which may have no node yet
                owners.setdefault((term.op, term.value, term.sort), owner)
        return owners

    def find(self, root: Expr) -> int | None:
        """Return the e-class that holds a term, if one does."""
        found, owners = self._found, self._owners
        if root not in found:
            for node in postorder(root, skip=found):
                kids = [found[arg] for arg in node.args]
                owner = owners.get((node.op, node.value, node.sort, *kids))
                if owner is None and node.op.commutative:
                    owner = owners.get((node.op, node.value, node.sort, *reversed(kids)))
                found[node] = owner
        return found[root]

    def missing(self, root: Expr, counted: set[Expr] | None = None) -> int:
        """Return how many nodes it takes to add a term. Those in `counted` are left out, and the others put there."""
        counted = set() if counted is None else counted
        self.find(root)
        size, stack = len(counted), [root]
        while stack:
            if self._found[node := stack.pop()] is None and node not in counted:
                counted.add(node)
                stack += node.args
        return len(counted) - size

    @cached_property
    def order(self) -> dict[int, tuple[int, int]]:
        """A key for each e-class that puts cheap ones first, and is the same in any process."""
        numbers = self.numbers(self.best.values())
        return {owner: (term.cost, numbers[term]) for owner, term in self.best.items()}

    def term(self, node: ENode) -> Expr:
        """Return a node over the cheapest terms of its children."""
        return make(node.term.op, tuple([self.best[kid] for kid in node.children]), node.term.value, node.term.sort)

    def binding(self, hole: Expr, owner: int) -> Expr:
        """Return the term that stands for an e-class in a match. For `$c` it is the literal, cheapest or not."""
        return self.literals[owner] if is_literal_variable(hole) else self.best[owner]

    def matched(self, pattern: Expr, holes: Mapping[Expr, int], terms: Mapping[Expr, Expr]) -> Expr:
        """Return a pattern over `terms`, with its operands in the order in which the e-graph has them."""
        owners: dict[Expr, int | None] = dict(holes)
        done = dict(terms)
        for node in postorder(pattern, skip=terms):
            head, args = (node.op, node.value, node.sort), node.args
            if node.op.commutative and (*head, *map(owners.get, args)) not in self._owners:
                args = args[::-1] if (*head, *map(owners.get, args[::-1])) in self._owners else args
            owners[node] = self._owners.get((*head, *map(owners.get, args)))
            done[node] = make(node.op, tuple([done[arg] for arg in args]), node.value, node.sort)
        return done[pattern]

    def numbers(self, terms: Iterable[Expr]) -> dict[Expr, int]:
        """Return a number for each of some terms, by which they are in the same order in any process."""
        return numbered(terms, self._given)
