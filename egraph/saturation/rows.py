"""Terms as rows of the egglog program's tables, and those rows as e-nodes again. `schema` describes the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from quotient.ir.expr import Expr, is_literal, postorder
from quotient.saturation import schema
from quotient.saturation.backend import Handle, Row
from quotient.saturation.cheapest import ENode
from quotient.saturation.literals import TABLES, Codes
from quotient.saturation.program import Program
from quotient.saturation.schema import FLAGS, HASH, LINK, LITERAL_ROWS, MAX_SCORE, UNIT, Head, Table, head_of


class NewRows(NamedTuple):
    rows: list[Row]  # of `Rows`
    tables: dict[str, None]  # those that gain from them


class Rows:
    """The numbers that Python has given to the terms of one e-graph, and to their literals and operators."""

    def __init__(self, program: Program) -> None:
        self.numbers: dict[Expr, int] = {}  # of the terms that Python has added, from 1
        self.flags = 0  # that any of those has
        self.codes = Codes(program.schema.codes)
        self.samples: dict[int, Expr] = {}  # for the code of each kind of node that has no table, one such node
        self._program = program
        self._scores: dict[int, int] = {}  # of the terms and links, by number
        self._heads: dict[Head, int] = {}  # the codes of `samples`

    @property
    def growing(self) -> tuple[dict[Any, Any], ...]:
        """All that is kept here. It only grows, so to drop its last items is to go back."""
        return self.numbers, self.codes, self.samples, self._scores, self._heads

    def add(self, terms: Iterable[Expr], unions: Sequence[tuple[Expr, Expr]]) -> NewRows:
        """Number the terms that are new, and return the rows that add them and make some pairs equal."""
        numbers, scores = self.numbers, self._scores
        rows, loaded = new = NewRows([], {})

        def row(code: int, weight: int, own: int, left: int, right: int, score: int, flags: int) -> int:
            number = len(scores)
            scores[number] = min(MAX_SCORE, score)
            rows.append((number, code, weight, own, left, right, scores[number], flags))
            return number

        def link(left: int, right: int) -> int:
            return row(LINK, 0, 0, left, right, scores[left] + scores[right], FLAGS)

        if not scores:
            row(schema.NOTHING, 0, 0, 0, 0, 0, 0)
        for node in postorder(*terms, *[side for pair in unions for side in pair], skip=numbers):
            if not node.args and is_literal(node):
                name, value = TABLES[node.sort], self.codes.of(node)
                numbers[node] = row(LITERAL_ROWS[name], 0, 0, value, 0, schema.literal_score(value), 0)
                loaded[name] = None
                continue
            if (table := self._program.table(node)) is not None:
                code, weight = table.code, table.weight
                loaded[table.name] = None
            else:
                code = self._heads.setdefault(head_of(node), -1 - len(self._heads))
                weight = _weight(self.samples.setdefault(code, node), code)
                loaded["Given"] = None
            left, right = schema.pair_up([numbers[arg] for arg in node.args], link, 0)
            score, flags = weight + scores[left] + scores[right], node.flags & FLAGS
            numbers[node] = row(code, weight, schema.own_flags(node), left, right, score, flags)
            self.flags |= flags
        pairs = dict.fromkeys((numbers[before], numbers[after]) for before, after in unions)
        rows += [(first, schema.UNION, 0, 0, second, 0, MAX_SCORE, FLAGS) for first, second in pairs]
        return new

    def find(self, root: Expr, found: dict[Expr, Handle | None], lookup: Callable[..., Handle | None]) -> None:
        """Put the e-class of a term and of each of its subterms in `found`, or None for one that has none."""

        def given(code: int, weight: int, own: int, left: Handle | None, right: Handle | None) -> Handle | None:
            return None if left is None or right is None else lookup("Given", code, weight, own, left, right)

        for node in postorder(root, skip=found):
            args = [found[arg] for arg in node.args]
            kids = [arg for arg in args if arg is not None]
            if node in self.numbers:
                found[node] = lookup("Term", self.numbers[node])
            elif is_literal(node):
                found[node] = lookup(TABLES[node.sort], self.codes.of(node)) if self.codes.knows(node) else None
            elif (table := self._program.table(node)) is not None:
                found[node] = lookup(table.matched, *kids) if len(kids) == len(args) else None
            elif (code := self._heads.get(head_of(node))) is not None:
                pair = schema.pair_up(args, lambda left, right: given(LINK, 0, 0, left, right), lookup("Term", 0))
                found[node] = given(code, _weight(node, code), schema.own_flags(node), *pair)
            else:
                found[node] = None

    def enodes(self, read: Mapping[str, list[Row]], tables: Sequence[Table], prefix: str) -> list[ENode]:
        """Return the e-nodes in the tables that were read, or in those that have their names after a prefix."""
        given, *operators = (read[prefix + name] for name in ("Given", *[table.name for table in tables]))
        if prefix:  # there the e-class is a column, and the output says nothing
            given, *operators = ([row[:-1] for row in rows] for rows in (given, *operators))
        decode = self.codes.decoder()
        nodes = [
            ENode(decode(code, sort), owner, ()) for sort, name in TABLES.items() for code, owner in sorted(read[name])
        ]
        links = {owner: (left, right) for code, _, _, left, right, owner in given if code == LINK}
        samples = self.samples | {table.code: table.sample for table in tables}

        def unpaired(owner: int) -> tuple[int, ...]:
            return (*unpaired(links[owner][0]), *unpaired(links[owner][1])) if owner in links else (owner,)

        for code, _, _, left, right, owner in sorted(given, reverse=True):  # two boxes tie in the order of their codes
            if code < 0 or (prefix and code != LINK):
                sample = samples[code]
                nodes.append(ENode(sample, owner, (*unpaired(left), *unpaired(right))[: len(sample.args)]))
        for table, rows in zip(tables, operators, strict=True):
            nodes += [ENode(table.sample, row[-1], row[:-1]) for row in rows]
        return nodes


def _weight(node: Expr, code: int) -> int:
    return node.op.cost * UNIT + (code * code * 397 & HASH)
