"""An index of the e-nodes that an e-graph had at one moment, in which terms are looked up and patterns matched.

An e-node is keyed by its operator and the e-classes of its children. So a term is found from its leaves up, even if it
was never added as such: once `a` and `b` are in one e-class, the e-node of `f(a)` is that of `f(b)` too. The e-nodes
are read out of egglog by `reading`, or come from a `Graph`.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.expr import TRUE, Expr, is_literal, postorder, with_args
from quotient.rules.model import is_literal_variable
from quotient.saturation.cheapest import ENode, cheapest_first, cheapest_terms, numbered
from quotient.saturation.ematching import EMatcher


class ClassMatch(NamedTuple):
    owner: int
    term: Expr  # the pattern over the cheapest terms of its variables
    bindings: dict[Expr, Expr]


class Contents:
    """The whole e-graph or, if it is large, just the nodes that the cheapest terms of some e-classes are made of.

    If they were read out of egglog, e-classes have its ids, which differ from one reading to the next and from process
    to process. So nothing may depend on their values, or on the order of `nodes` and of the rows in `tables`.
    """

    def __init__(
        self,
        nodes: list[ENode],
        preferred: Container[Expr] = (),
        is_whole: bool = True,
        replaced: Set[ENode] = frozenset(),
    ) -> None:
        self.nodes = nodes
        self.is_whole = is_whole
        self.replaced = replaced  # the nodes that a replacing rule has matched
        self.literals = {node.owner: node.term for node in nodes if not node.children and is_literal(node.term)}
        # For each property, the e-classes of the arguments in each of its rows and then, if it has one, of the value.
        self.stated: dict[Property, list[tuple[int, ...]]] = {}
        self.tables: dict[str, list[tuple[int, ...]]] = {}  # the rows that were read out of egglog, by table
        self.roots: list[int] = []  # the e-classes of the terms that were asked for
        self.given: dict[Expr, int] = {}  # the numbers of the terms that Python added
        self.preferred = preferred
        self._found: dict[Expr, int | None] = {}

    @cached_property
    def best(self) -> dict[int, Expr]:
        """The cheapest term of each e-class."""
        return cheapest_terms(self.usable, self.preferred)

    @cached_property
    def usable(self) -> list[ENode]:
        """The nodes that may be extracted. A replaced one is among them only if its e-class has no term without it."""
        if not self.replaced:
            return self.nodes
        replaced = self.replaced
        usable = dict(enumerate(self.nodes))
        needed = {usable[n] for _, n in cheapest_first(usable, lambda number: usable[number] in replaced)}
        return [node for node in self.nodes if node not in replaced or node in needed]

    @cached_property
    def values(self) -> dict[Property, dict[tuple[int, ...], list[int]]]:
        """The e-classes that each property has as values, by those of its arguments. A relation that holds has none.

        One with `merge` has just its least or its greatest. Any other has more than one only if they are yet to meet.
        """
        values: dict[Property, dict[tuple[int, ...], list[int]]] = {}
        for op, rows in self.stated.items():
            own = values[op] = {}
            for row in rows:
                if op.is_relation:
                    own[row] = []
                elif not op.merge or row[-1] in self.literals:
                    own.setdefault(row[:-1], []).append(row[-1])
            for found in own.values():
                if len(found) > 1 and op.merge:
                    found[:] = [(min if op.merge == "min" else max)(found, key=lambda v: self.literals[v].value)]
                elif len(found) > 1:
                    found.sort(key=lambda owner: (owner not in self.literals, self.order[owner]))
        return values

    def value(self, read: Expr) -> Expr | None:
        """Return a property's value at some terms, or None if it has none. A relation that holds has `True`."""
        assert isinstance(read.op, Property)
        owners = [owner for arg in read.args if (owner := self.find(arg)) is not None]
        found = self.values[read.op].get(tuple(owners))  # a key that lacks an argument is no row's
        return None if found is None else TRUE if not found else self.simplest(found[0])

    def simplest(self, owner: int) -> Expr:
        """Return an e-class's literal, or else its cheapest term."""
        return self.literals[owner] if owner in self.literals else self.best[owner]

    @cached_property
    def members(self) -> dict[int, list[ENode]]:
        """The e-nodes of each e-class that can be matched."""
        members: dict[int, list[ENode]] = {}
        for node in self.nodes:
            members.setdefault(node.owner, []).append(node)
        for node in self.replaced:
            members[node.owner].remove(node)
        return members

    @cached_property
    def _index(self) -> dict[tuple[object, ...], dict[tuple[int | None, ...], ENode]]:
        """The e-nodes by operator and then by children, which makes no key for each of a large e-graph's."""
        index: dict[tuple[object, ...], dict[tuple[int | None, ...], ENode]] = {}
        term, negations = None, []
        for node in self.nodes:
            if term is None or node.term is not term:
                alike = index.setdefault(enode_key(term := node.term, ()), {})
            alike[node.children] = node
            if term.op is ops.NEG and node.children[0] in self.literals:
                negations.append(node)
        for node in negations:  # the negation of a literal is read as a literal, which may have no node yet
            index.setdefault(enode_key(-self.literals[node.children[0]], ()), {}).setdefault((), node)
        return index

    def _lookup(self, term: Expr, children: Iterable[int | None]) -> ENode | None:
        alike = self._index.get(enode_key(term, ()))
        return None if alike is None else alike.get(tuple(children))

    def enode(self, term: Expr) -> ENode | None:
        """Return the e-node at the top of a term, with a commutative operator's operands in either order."""
        node = self._lookup(term, kids := list(map(self.find, term.args)))
        return self._lookup(term, reversed(kids)) if node is None and term.op.commutative else node

    def find(self, root: Expr) -> int | None:
        """Return the e-class that holds a term, if one does."""
        found = self._found
        if root not in found:
            for term in postorder(root, skip=found):
                found[term] = None if (node := self.enode(term)) is None else node.owner
        return found[root]

    def are_equal(self, first: Expr, second: Expr) -> bool:
        """Tell whether one e-class holds both terms."""
        return (owner := self.find(second)) is not None and owner == self.find(first)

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
        return with_args(node.term, [self.best[kid] for kid in node.children])

    def in_order(self, nodes: Iterable[ENode]) -> list[ENode]:
        """Return some nodes with the cheapest first, in an order that is the same in any process."""
        terms = {node: self.term(node) for node in nodes}
        numbers = self.numbers(terms.values())
        return sorted(terms, key=lambda node: (terms[node].cost, numbers[terms[node]]))

    def terms(self, owner: int) -> list[Expr]:
        """Return each node of an e-class over the cheapest terms of its children, cheapest first."""
        return sorted(dict.fromkeys(map(self.term, self.members[owner])), key=lambda term: term.cost)

    def binding(self, hole: Expr, owner: int) -> Expr:
        """Return the term that stands for an e-class in a match. For `$c` it is the literal, cheapest or not."""
        return self.simplest(owner) if is_literal_variable(hole) else self.best[owner]

    def matches(self, pattern: Expr) -> Iterator[ClassMatch]:
        """Yield the matches of a pattern, once for each e-class and each choice of e-classes for its variables."""
        matcher = EMatcher(self.members.__getitem__, self.binding)
        for owner in self.members:
            seen: set[tuple[int, ...]] = set()
            for holes, term in matcher.match(pattern, owner, {}):
                if (key := tuple(holes.values())) not in seen:
                    seen.add(key)
                    yield ClassMatch(owner, term, {hole: self.binding(hole, own) for hole, own in holes.items()})

    def matched_term(self, pattern: Expr, holes: Mapping[Expr, int], terms: Mapping[Expr, Expr]) -> Expr:
        """Return the term of a match that egglog found: the pattern over `terms`, ordered as in the e-graph."""
        owners: dict[Expr, int | None] = dict(holes)
        done = dict(terms)
        for part in postorder(pattern, skip=terms):
            args = part.args
            node = self._lookup(part, map(owners.get, args))
            if node is None and part.op.commutative:
                node = self._lookup(part, map(owners.get, args[::-1]))
                args = args if node is None else args[::-1]
            owners[part], done[part] = None if node is None else node.owner, with_args(part, [done[a] for a in args])
        return done[pattern]

    def numbers(self, terms: Iterable[Expr]) -> dict[Expr, int]:
        """Return a number for each of some terms, by which they are in the same order in any process."""
        return numbered(terms, self.given)


def enode_key(term: Expr, children: Iterable[int | None]) -> tuple[object, ...]:
    """Return what two e-nodes share if they are congruent, given the e-classes of a term's children."""
    return term.op, term.value, term.sort, *children
