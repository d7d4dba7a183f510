"""Patterns as the atoms of an egglog query.

Each node of a pattern is one atom over the names of its e-class and its children's, so `f(x, $c)` becomes
`(= n2 (Op7 x0 x1)) (= x1 (Num v1))`. A part that several patterns of one rule share is joined once.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.expr import Expr, is_literal, postorder
from quotient.rules.model import Premise, PremiseKind, is_literal_variable
from quotient.rules.patterns import variables_in
from quotient.saturation.literals import TABLES
from quotient.saturation.properties import PropertyTable, SortTable
from quotient.saturation.schema import Schema, call


class Skeleton(NamedTuple):
    """A pattern with its variables erased, from which the number of its matches can be bounded."""

    table: str
    children: tuple[Skeleton | None, ...] = ()
    literal: int | None = None


ONE_MATCH = Skeleton("Epoch")  # a table that always has one row


class Lookup(NamedTuple):
    """A table in which a query looks for rows when some of their columns are known, and may find several."""

    table: str
    width: int  # with the output, unless it is a relation
    known: tuple[int, ...]
    is_relation: bool


class _Atom(NamedTuple):
    table: str
    columns: tuple[Expr, ...]
    is_relation: bool = False
    is_function: bool = True  # of the columns before the last


class Join:
    """Names the parts of one rule's patterns. Each method returns the atoms that it adds to the query."""

    def __init__(self, schema: Schema, holes: Sequence[Expr]) -> None:
        self.classes = {hole: f"x{place}" for place, hole in enumerate(holes)}
        self.values = {hole: f"v{place}" for place, hole in enumerate(holes) if is_literal_variable(hole)}
        self.names = dict(self.classes)  # of the e-class of each node
        self._schema = schema
        self._joined: set[Expr] = set()
        self._ranging: list[_Atom] = []

    def has(self, node: Expr) -> bool:
        return node in self._joined

    def match(self, pattern: Expr, name: str | None = None) -> str:
        """Match a pattern, in the e-class of a given name if it is no variable."""
        names, atoms = self.names, []
        if name is not None:
            names[pattern] = name
        for node in list(postorder(pattern, skip=self._joined)):
            self._joined.add(node)
            own = names.setdefault(node, f"n{len(names)}")
            if is_literal(node) or node in self.values:
                atoms.append(f"(= {own} {self.literal(node)})")
            elif node.op is not ops.VAR:
                args, twins = self._arguments(node.args, own)
                atoms.append(" ".join([f"(= {own} {call(self._schema.table(node).matched, *args)})", *twins]))
        # Parents go first, or egglog 13 starts a large join with a cross product of unrelated children.
        return " ".join(reversed(atoms))

    def range_over(self, variable: Expr, table: SortTable, name: str | None = None) -> str:
        """Match a variable with every e-class of its sort, which also gets a given name."""
        self._joined.add(variable)
        self._ranging.append(_Atom(table.name, (variable, variable)))
        own = self.classes[variable]
        return f"(= {name or f'{own}_'} ({table.name} {own}))"

    def same(self, term: Expr, pattern: Expr) -> str:
        """Match two patterns in one e-class."""
        first, name = self.match(term), self.names[term]
        is_new = not self.has(pattern)
        if is_new and pattern.op is not ops.VAR and term not in set(postorder(pattern)):
            return f"{first} {self.match(pattern, name)}"
        test = "=" if is_new and pattern.op is ops.VAR else "value-eq"
        return f"{first} {self.match(pattern)} ({test} {name} {self.names[pattern]})"

    def read(self, term: Expr, value: Expr, table: PropertyTable) -> str:
        """Match a property's arguments, and its value unless it is a relation."""
        patterns = [*term.args, *[value] * (not table.op.is_relation)]
        atoms = list(map(self.match, patterns))
        args, twins = self._arguments(patterns, f"r{len(self._joined)}{table.name}")
        own = table.extreme(args[:-1], self.values[value]) if table.op.merge else call(table.name, *args)
        return " ".join([own, *twins, *atoms])

    def _arguments(self, patterns: Sequence[Expr], prefix: str) -> tuple[list[str], list[str]]:
        """Return distinct names for an atom's columns, and the tests that make those of one pattern equal."""
        args, twins = list[str](), []
        for name in map(self.names.__getitem__, patterns):
            args.append(f"{prefix}_{len(args)}" if name in args else name)
            if args[-1] != name:  # egglog 13 matches deleted rows if an atom has a variable twice
                twins.append(f"(value-eq {args[-1]} {name})")
        return args, twins

    def code(self, node: Expr) -> str:
        """Return the code of a literal, or the name of a `$` variable's."""
        return self.values.get(node) or str(self._schema.codes.of(node))

    def literal(self, node: Expr, code: str | None = None) -> str:
        """Return the e-class of a literal or a `$` variable, or of the literal of its sort that has some code."""
        return call(TABLES[node.sort], code or self.code(node))

    def lookups(
        self, matched: Iterable[Expr], premises: Sequence[Premise], properties: Mapping[Property, PropertyTable]
    ) -> tuple[Lookup, ...]:
        """Return the lookups by which all that has been joined extends one match of some patterns.

        Once `x` is known, `product(p, x, v)` has at most as many matches as that table has rows for any one `x`. The
        atoms are taken in the order that leaves least unknown, and one that has a single match is not listed.
        """
        known = {*postorder(*matched), *filter(is_literal, self.names)}
        atoms = [_Atom("", (p.term, p.value)) for p in premises if p.kind is PremiseKind.IS]
        atoms += [_Atom("", atom.columns[::-1]) for atom in atoms]
        for kind, term, value, _ in premises:
            if kind is PremiseKind.CALL:
                atoms.append(_Atom("", (*variables_in(term), value)))
            elif isinstance(op := term.op, Property):
                columns = (*term.args, *[value] * (not op.is_relation))
                atoms.append(_Atom(properties[op].name, columns, True, not op.is_relation))
        for node in filter(self.has, self.names):
            if node.args:
                atoms.append(_Atom(self._schema.table(node).matched, (*node.args, node)))
            elif node in self.values:
                atoms.append(_Atom(TABLES[node.sort], (node, node), is_function=False))
        atoms += self._ranging
        found = []
        while atoms := [atom for atom in atoms if not known.issuperset(atom.columns)]:
            single = next((atom for atom in atoms if atom.is_function and known.issuperset(atom.columns[:-1])), None)
            atom = single or max((a for a in atoms if a.table), key=lambda a: len(known.intersection(a.columns)))
            if single is None:
                places = tuple(place for place, column in enumerate(atom.columns) if column in known)
                found.append(Lookup(atom.table, len(atom.columns), places, atom.is_relation))
            known.update(atom.columns)
        return tuple(found)

    def skeleton(self, node: Expr, refined: dict[Expr, Expr]) -> Skeleton | None:
        """Return a pattern's skeleton, in which a variable is replaced once by the pattern that it is `refined` to."""
        if is_literal(node) or node in self.values:
            return Skeleton(TABLES[node.sort], (), self._schema.codes.of(node) if is_literal(node) else None)
        if node.op is ops.VAR:
            return self.skeleton(refined.pop(node), refined) if node in refined else None
        return Skeleton(self._schema.table(node).matched, tuple([self.skeleton(arg, refined) for arg in node.args]))
