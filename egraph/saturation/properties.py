"""The tables of the egglog program that hold properties, and those that list the e-classes of a sort.

A property has the relation `Holds{n}`, over the e-classes of its arguments and, unless it is a relation itself, of its
value. Facts only ever add rows, so the value is an e-class like any other and may be a term such as `n + 1`.

- Without `merge`, a second value for the same arguments leaves a row in `Rivals{n}`. The two may yet turn out equal,
  but if both are literals they set `Conflict`.
- With `merge`, `Extreme{n}` keeps the least or the greatest of the values that are literals. Codes do not have the
  order of their literals, so it holds one of egglog's own rationals, and `ValueOfNum` or `ValueOfRatio` leads back.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from quotient.ir.declared import Property
from quotient.ir.expr import Expr
from quotient.ir.names import integer_text
from quotient.ir.ops import INT, RATIONAL, Sort
from quotient.saturation.literals import BIG, TABLES
from quotient.saturation.schema import Schema, call, columns


class PropertyTable:
    """The tables of one property. `close-{name}` brings the others up to date with the rows of `name`."""

    def __init__(self, schema: Schema, op: Property) -> None:
        number = schema.number()
        self.op = op
        self.name, self.rivals, self._extreme = f"Holds{number}", f"Rivals{number}", f"Extreme{number}"
        self.counted = self._extreme if op.merge else self.name  # which grows only by what is new, not by a change
        args = columns("x", len(op.params or ()))
        numbers = columns("n", width := len(args) + (not op.is_relation))
        schema.relation(self.name, ["E"] * width)
        schema.function(stated := f"Stated{self.name}", ["i64"] * width, "old")  # by Python, of its terms
        holding = f"(set {call(self.name, *[f'(Term {n})' for n in numbers])} ())"
        schema.ruleset(f"load-{stated}", (f"(= y {call(stated, *numbers)})", holding))
        closing = () if op.is_relation else self._merging(schema, args) if op.merge else self._comparing(schema, args)
        schema.ruleset(f"close-{self.name}", *closing)

    def _comparing(self, schema: Schema, args: Sequence[str]) -> Iterator[tuple[str, str]]:
        schema.relation(self.rivals, ["E", "E"])
        schema.relation("Conflict", [])
        yield f"{call(self.name, *args, 'v')} {call(self.name, *args, 'w')} (!= v w)", f"(set ({self.rivals} v w) ())"
        if table := TABLES.get(self.op.result):
            yield f"({self.rivals} v w) (= v ({table} a)) (= w ({table} b)) (< a b)", "(set (Conflict) ())"

    def _merging(self, schema: Schema, args: Sequence[str]) -> Iterator[tuple[str, str]]:
        table = TABLES[self.op.result]
        schema.function(self._extreme, ["E"] * len(args), f"({self.op.merge} old new)", "BigRat")
        schema.function(values := f"ValueOf{table}", ["i64"], "old", "BigRat")
        schema.function(digits := f"DigitsOf{table}", ["i64", "String", "String"], "old")
        exact = f"(set ({values} a) (bigrat (from-string above) (from-string below)))"
        schema.ruleset(f"load-{digits}", (f"(= y ({digits} a above below))", exact))
        stated = f"{call(self.name, *args, 'v')} (= v ({table} a))"
        yield f"{stated} (= q ({values} a))", f"(set {call(self._extreme, *args)} q)"
        if table == "Num":
            yield f"{stated} (< (abs a) {BIG})", f"(set ({values} a) (bigrat (bigint a) (bigint 1)))"

    def extreme(self, args: Sequence[str], code: str) -> str:
        """Return the atoms that give the name `code` to the code of a merged property's value."""
        return f"(= q{code} {call(self._extreme, *args)}) (= q{code} (ValueOf{TABLES[self.op.result]} {code}))"


def digits_of(numbered: Iterable[tuple[Expr, int]], sort: Sort) -> list[tuple[int | str, ...]]:
    """Return the rows of `DigitsOfNum` or `DigitsOfRatio` for some literals and their numbers."""
    own = [(literal.value, number) for literal, number in numbered if literal.sort == sort]
    if sort == INT:
        own = [(value * sign, (BIG + number) * sign) for value, number in own for sign in (1, -1)]
    assert sort in (INT, RATIONAL)
    return [(code, integer_text(value.numerator), integer_text(value.denominator), 0) for value, code in own]


class SortTable:
    """A constructor that maps each e-class of a sort to itself, which makes a bare variable a pattern like others."""

    def __init__(self, schema: Schema, sort: Sort) -> None:
        self.name = f"Sort{schema.number()}"
        self.sort = sort
        self._schema = schema
        schema.constructor(self.name, ["E"])
        schema.function(stated := f"Stated{self.name}", ["i64"], "old")  # by Python, of its terms
        schema.ruleset(f"load-{stated}", (f"(= y ({stated} n))", f"(union (Term n) ({self.name} (Term n)))"))

    def filling(self, table: str, width: int) -> str:
        """Return the ruleset that adds the e-classes of a table's rows."""
        if (name := f"sort-{table}") not in self._schema.declarations:
            self._schema.ruleset(name, (f"(= c {call(table, *columns('x', width))})", f"(union c ({self.name} c))"))
        return name
