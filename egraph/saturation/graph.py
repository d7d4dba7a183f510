"""A copy of an e-graph in Python, for the tools that look into it and for extraction under other costs."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator

from quotient.ir.declared import Property
from quotient.ir.expr import Expr, postorder
from quotient.saturation.cheapest import ENode
from quotient.saturation.contents import Contents, enode_key


class Graph:
    """Terms, numbered with children first, and the e-class of each, which is named by its lowest term.

    It only grows, so an earlier state is the e-classes that its first terms then had.
    """

    def __init__(self, terms: Iterable[Expr] = ()) -> None:
        self.terms: list[Expr] = []
        self.numbers: dict[Expr, int] = {}
        self.children: list[tuple[int, ...]] = []
        self.classes: list[int] = []
        self.replaced: set[Expr] = set()  # the terms whose top node a replacing rule has matched
        self.stated: dict[Property, list[tuple[int, ...]]] = {}  # as in `Contents`, with a term for each e-class
        for term in terms:
            self.add(term)

    def __len__(self) -> int:
        return len(self.terms)

    def add(self, root: Expr) -> int:
        """Add a term and its subterms, each in an e-class of its own, and return its number."""
        numbers = self.numbers
        if root not in numbers:
            for node in postorder(root, skip=numbers):
                number = numbers[node] = len(self.terms)
                self.terms.append(node)
                self.children.append(tuple([numbers[arg] for arg in node.args]))
                self.classes.append(number)
        return numbers[root]

    def enodes(self) -> list[ENode]:
        """Return each e-node once, with the first term that it stands for, in the order in which they were added."""
        found: dict[object, ENode] = {}
        for term, own, children in zip(self.terms, self.classes, self.children, strict=True):
            kids = tuple([self.classes[child] for child in children])
            found.setdefault((own, enode_key(term, kids)), ENode(term, own, kids))
        return list(found.values())

    def contents(self, preferred: Container[Expr] = ()) -> Contents:
        """Return an index of the e-nodes as they are now."""
        nodes = self.enodes()
        contents = Contents(nodes, preferred, replaced={node for node in nodes if node.term in self.replaced})
        contents.stated = {op: [tuple(self.classes[n] for n in row) for row in own] for op, own in self.stated.items()}
        return contents

    def update(self, contents: Contents) -> None:
        """Catch up with a whole e-graph: add a term for each e-node that has none, and take over the e-classes."""
        find = contents.find
        known = {enode_key(term, map(find, term.args)) for term in self.terms}
        new = [contents.term(node) for node in contents.nodes if enode_key(node.term, node.children) not in known]
        for term in sorted(new, key=contents.numbers(new).__getitem__):
            self.add(term)
        self.regroup(find)
        if contents.stated:
            lowest = dict(zip(map(find, self.terms), self.classes, strict=True))
            rows = contents.stated.items()
            self.stated = {op: sorted(tuple(lowest[owner] for owner in row) for row in own) for op, own in rows}
        if contents.replaced:
            self.replaced = {term for term in self.terms if contents.enode(term) in contents.replaced}

    def regroup(self, find: Callable[[Expr], int | None]) -> None:
        """Put terms in one e-class if `find` gives them one number. A term for which it gives None stands alone."""
        lowest: dict[int, int] = {}
        self.classes = [
            number if (owner := find(term)) is None else lowest.setdefault(owner, number)
            for number, term in enumerate(self.terms)
        ]


def properties_in(contents: Contents) -> Iterator[tuple[Property, tuple[int, ...], int | None]]:
    """Yield each property with the e-classes of some arguments, and that of its value there unless it is a relation."""
    for op, rows in contents.values.items():
        for args, values in rows.items():
            yield op, args, values[0] if values else None
