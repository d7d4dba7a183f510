"""The tables of the egglog program, and the rules that keep its analyses up to date.

There is one egglog sort, `E`, of e-classes. Each operator that a rule can match has a constructor `Op{n}` for each way
of sorting its arguments, so that a pattern is a plain join. A commutative one also has `Either{n}`, with each node in
both orders: patterns match there, and congruence there makes the two orders one e-class. Each sort of literal
has a constructor too; see `literals`.

Python names its terms by number: `(Term n)` is the e-class of term n. Every node that Python adds is also a row of
`Given`, as a code over two e-classes; more arguments are paired up under `LINK`, and `(Term 0)` fills an empty place.
A node that no rule can match, such as a variable, has a negative code and no other row. So no user's name or text
enters the program.

Three analyses are lattices on e-classes, and are brought up to date only when something needs them:

- `Flags` has the bits of `Expr.flags` that every term of the e-class has.
- `Constant` is 1 if the e-class has a node such as `num(0)`, which only wraps numbers or truths, and otherwise 0.
- `Score` is the least tree cost times `UNIT`, plus small amounts that break ties: toward nodes that were given, and
  otherwise by a hash. Extraction marks an e-class as `Wanted`, and then follows only the nodes that attain its score.
  A `replacing` rule can raise a score, so in a program that has one, scores are worked out anew after each change.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Any, TypeAlias, TypeVar

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import HAS_ANY, IMPURE, PARTIAL, Expr, var, with_args
from quotient.saturation.literals import TABLES, Codes

T = TypeVar("T")
Head: TypeAlias = tuple[Any, ...]

UNIT = 1 << 20  # the score of a cost of 1; egglog is far slower on integers past 2^31
MAX_SCORE = 1 << 61  # scores stop growing here, so that no sum overflows
HASH = 127  # the mask of what a node adds to tell e-classes of one cost apart
_NOT_GIVEN = 128  # what a node adds if a rule made it
RANKS = 1021  # an e-class's score `s` gives it a pseudo-random rank below this prime
RANK_OF_SCORE = f"(% (* 631 (% s {RANKS})) {RANKS})"
FLAGS = HAS_ANY | IMPURE | PARTIAL

# What a row of `Rows` adds, if it is not a node.
LITERAL_ROWS = {name: code for code, name in enumerate(TABLES.values())}
UNION, NOTHING, LINK, _FIRST_CODE = range(len(LITERAL_ROWS), len(LITERAL_ROWS) + 4)


def head_of(node: Expr) -> Head:
    """Return what two nodes must share to be congruent."""
    return node.op, node.value, node.sort, *[arg.sort for arg in node.args]


def own_flags(node: Expr) -> int:
    """Return the flags that a node has whatever its arguments are. Any division counts as one that may fail."""
    if not node.args:
        return node.flags & FLAGS
    return (IMPURE if node.op.impure else 0) | (PARTIAL if node.op.partial or node.op.restricts else 0)


def pair_up(operands: Sequence[T], link: Callable[[T, T], T], nothing: T) -> Sequence[T]:
    """Reduce operands to exactly two. The tree is balanced, because congruence closure climbs one level a pass."""
    while len(operands) > 2:
        odd = operands[len(operands) // 2 * 2 :]
        operands = [*map(link, operands[::2], operands[1::2]), *odd]
    return [*operands, nothing, nothing][:2]


@dataclass(frozen=True, eq=False)
class Table:
    """The constructor of one operator at some sorts."""

    code: int
    sample: Expr  # any node with that operator and those sorts
    weight: int  # what a given node adds to the score

    @property
    def name(self) -> str:
        return f"Op{self.code}"

    @property
    def matched(self) -> str:
        """The name of the table that patterns join."""
        return f"Either{self.code}" if self.sample.op.commutative else self.name


class Schema:
    """The declarations of the program. They grow as operators are met, and threads may share them."""

    def __init__(self, literals: Iterable[Expr], replaces: bool) -> None:
        self.replaces = replaces  # whether rules may take nodes out of use
        self.codes = Codes()  # of the rules' literals, which come first among an e-graph's
        for literal in literals:
            self.codes.of(literal)
        self.declarations: dict[str, str] = {}  # by the name that each declares
        self.tables: dict[str, Table] = {}  # by name
        self._by_head: dict[Head, Table] = {}
        self._numbers = count(_FIRST_CODE)
        self._declare_terms()
        self._declare_analyses()

    def number(self) -> int:
        """Return a number that no name has yet."""
        return next(self._numbers)

    def constructor(self, name: str, inputs: Sequence[str]) -> None:
        self._table(name, inputs, f"(constructor {name} ({' '.join(inputs)}) E)")

    def function(self, name: str, inputs: Sequence[str], merge: str, output: str = "i64") -> None:
        self._table(name, inputs, f"(function {name} ({' '.join(inputs)}) {output} :merge {merge})")

    def relation(self, name: str, inputs: Sequence[str]) -> None:
        """Declare a table with no output. Unlike egglog's own relations, it takes no id for each row."""
        self._table(name, inputs, f"(function {name} ({' '.join(inputs)}) Unit :no-merge)")

    def _table(self, name: str, inputs: Sequence[str], declaration: str) -> None:
        self.declarations[name] = declaration
        row = call(name, *columns("x", len(inputs)))
        self.ruleset(f"wipe-{name}", (f"(= y {row})", f"(delete {row})"))

    def ruleset(self, name: str, *rules: tuple[str, str]) -> None:
        """Declare a ruleset, from the premises and the actions of each rule."""
        texts = [f"(rule ({body}) ({head}) :ruleset {name})" for body, head in rules]
        self.declarations[name] = " ".join([f"(ruleset {name})", *texts])

    def table(self, node: Expr) -> Table:
        """Return the table for nodes like this one."""
        head = head_of(node)
        table = self._by_head.get(head)
        if table is None:
            sample = with_args(node, [var("x", arg.sort) for arg in node.args])  # which keeps no query alive
            table = Table(self.number(), sample, node.op.cost * UNIT + (zlib.crc32(node.op.name.encode()) & HASH))
            self._declare_operator(table)
            self.tables[table.name] = table
            table = self._by_head.setdefault(head, table)
        return table

    def counter(self, name: str, atoms: str, classes: list[str]) -> None:
        """Declare a function that `count-{name}` sets to the number of matches of some atoms over these e-classes."""
        self.function(name, [], "(+ old new)")
        self.ruleset(f"count-{name}", (f"(= e (Epoch)) {atoms}", f"{using(classes)} (set ({name}) 1)"))

    def requests(self, width: int) -> None:
        """Declare the tables of requests about so many e-classes. The first column says which rule asks."""
        if f"want-Asked{width}" in self.declarations:
            return
        classes, numbers = columns("x", width), columns("n", width)
        asked, answered = (call(f"{name}{width}", "r", *classes) for name in ("Asked", "Answered"))
        answer, terms = call(f"Grants{width}", "r", *numbers), [f"(Term {number})" for number in numbers]
        self.relation(f"Asked{width}", ["i64", *["E"] * width])
        self.relation(f"Answered{width}", ["i64", *["E"] * width])
        self.function(f"Grants{width}", ["i64"] * (1 + width), "old")
        loading = f"(set {call(f'Answered{width}', 'r', *terms)} ()) (delete {answer})"
        self.ruleset(f"load-Grants{width}", (f"(= y {answer})", loading))
        self.ruleset(f"close-Asked{width}", (f"{asked} {answered}", f"(delete {asked})"))
        self.ruleset(f"want-Asked{width}", (f"(= e (Epoch)) {asked}", _wanting(classes)))

    def _declare_terms(self) -> None:
        self.declarations["E"] = "(sort E)"
        for name in ("Term", *LITERAL_ROWS):
            self.constructor(name, ["i64"])
        self.constructor("Given", ["i64", "i64", "i64", "E", "E"])  # code, weight, own flags, arguments
        self.relation("Opaque", ["i64", "E", "E"])  # those given nodes that have no other row, to count them
        self.relation("Filler", ["E"])  # the e-classes that stand for no term
        self.relation("Clash", [])  # whether two literals are in one e-class
        self.function("Largest", [], "(max old new)")  # the greatest magnitude of a literal
        self.function("Epoch", [], "(max old new)")  # a rule that reads it runs on all rows again when it goes up
        self.ruleset("next-epoch", ("(= e (Epoch))", "(set (Epoch) (+ e 1))"))
        self.function("Rows", ["i64"] * 7, "old")

        def row(code: object) -> str:
            return f"(= flags (Rows n {code} weight own a b score))"

        seed = "(set (Score (Term n)) score) (set (Flags (Term n)) flags) (delete (Rows n code weight own a b score))"
        node = "(union (Term n) (Given code weight own (Term a) (Term b)))"
        self.ruleset(
            "load-rows",
            (row("code"), seed),
            (row(UNION), "(union (Term n) (Term a))"),
            (row(NOTHING), "(set (Epoch) 0) (set (Filler (Term n)) ())"),
            (row(LINK), "(set (Filler (Term n)) ())"),
            (f"{row('code')} (>= code {LINK})", node),
            (f"{row('code')} (< code 0)", node),
        )
        self.ruleset("load-Given", ("(= c (Given code weight own a b)) (< code 0)", "(set (Opaque code a b) ())"))
        for name, code in LITERAL_ROWS.items():
            self.ruleset(f"load-{name}", (row(code), f"(union (Term n) ({name} a))"))
            clash = f"(= c ({name} a)) (= c ({name} b)) (< a b)", "(set (Clash) ())"
            largest = [("(= c (Num a))", "(set (Largest) (abs a))")] if name == "Num" else []
            self.ruleset(f"close-{name}", clash, *largest)

    def _declare_analyses(self) -> None:
        self.function("Score", ["E"], "(min old new)")
        self.function("Flags", ["E"], "(& old new)")
        self.function("Constant", ["E"], "(max old new)")
        self.function("Bound", [], "new")  # the greatest score that `bounded-` rulesets work out
        self.function("Ranks", [], "new")  # the first and the last that are chosen, as two digits in base `RANKS`
        self.relation("Chosen", ["E"])
        ranked = f"(= e (Epoch)) (= ranks (Ranks)) (= s (Score c)) (= rank {RANK_OF_SCORE})"
        within = f"(>= rank (/ ranks {RANKS})) (<= rank (% ranks {RANKS}))"
        self.ruleset("choose", (f"{ranked} {within}", "(set (Chosen c) ())"))
        self.relation("Wanted", ["E"])
        self.function("WantedTerms", ["i64"], "old")
        self.ruleset("want-terms", ("(= y (WantedTerms n))", _wanting(["(Term n)"])))
        self.ruleset("start-scores", ("(= e (Epoch))", "(set (Score (Term 0)) 0)"))
        for name in LITERAL_ROWS:
            self._analyse(name, ["v"], [], f"(+ {UNIT} (& v {HASH}))", "0")
        self._analyse("Given", ["code", "weight", "own"], ["a", "b"], "weight", "own")

    def _declare_operator(self, table: Table) -> None:
        name, sample = table.name, table.sample
        args = columns("x", len(sample.args))
        node = call(name, *args)
        self.constructor(name, ["E"] * len(args))
        links, atoms = count(), []

        def link(left: str, right: str) -> str:
            atoms.append(f"(= l{(number := next(links))} (Given {LINK} 0 0 {left} {right}))")
            return f"l{number}"

        first, second = pair_up(args, link, "")
        given = f"(= c (Given {table.code} weight own {first or 'a'} {second or 'b'}))"
        self.ruleset(f"load-{name}", (" ".join([given, *atoms]), f"(union c {node})"))
        if sample.op.commutative:
            self.constructor(either := table.matched, ["E", "E"])
            closing = [(f"(= c {node})", f"(union c ({either} x0 x1)) (union c ({either} x1 x0))")]
            if self.replaces:
                # A rule cannot tell which order has a row, and egglog 13 stops at the subsuming of one that has none.
                self.relation(replaced := f"Replaced{table.code}", ["E", "E"])
                closing.append((f"({replaced} x0 x1) (= c {node})", f"(subsume {node})"))
            self.ruleset(f"close-{name}", *closing)
        if sample.op is ops.NEG:  # of a literal, it is a literal, as in `Expr`
            self.ruleset(f"close-{name}", (f"(= c {node}) (= x0 (Num v))", "(union c (Num (- 0 v)))"))
        # A division by a literal other than 0 cannot fail, nor a shift by one that is not negative.
        accepted = "(>= v 0)" if sample.op.shifts else "(!= v 0)"
        sure = [(f"(= c {node}) (= x1 (Num v)) {accepted} (= f (Flags x0))", "(set (Flags c) f)")]
        weight = str(min(MAX_SCORE, table.weight + _NOT_GIVEN))
        self._analyse(name, [], args, weight, str(own_flags(sample)), sure if sample.op.restricts else [])
        if wraps_numbers(sample):
            literals = " ".join(f"(= {x} ({TABLES[a.sort]} v{x}))" for x, a in zip(args, sample.args, strict=True))
            marking = (f"(= c {node}) {literals}", "(set (Constant c) 1)")
            self.ruleset(f"constants-{name}", (f"(= c {node})", "(set (Constant c) 0)"), marking)

    def _analyse(
        self,
        name: str,
        integers: list[str],
        args: list[str],
        weight: str,
        own: str,
        more_flags: Sequence[tuple[str, str]] = (),
    ) -> None:
        """Declare the rules by which a table's rows feed the analyses, and by which they are extracted."""
        node = f"(= c {call(name, *integers, *args)})"
        self.ruleset(f"constants-{name}", (node, "(set (Constant c) 0)"))
        flags = " ".join(f"(= f{arg} (Flags {arg}))" for arg in args)
        joined = reduce(lambda bits, arg: f"(| {bits} f{arg})", args, own)
        self.ruleset(f"flags-{name}", (f"{node} {flags}", f"(set (Flags c) {joined})"), *more_flags)
        scores = " ".join(f"(= s{arg} (Score {arg}))" for arg in args)
        if self.replaces:  # a leaf must give its score again, and a node's row in `Given` outlives its replacement
            scores += " (= e (Epoch))" if not args else f" (<= code {LINK})" if name == "Given" else ""
        total = reduce(lambda score, arg: f"(min {MAX_SCORE} (+ {score} s{arg}))", args, weight)
        self.ruleset(f"score-{name}", (f"{node} {scores}", f"(set (Score c) {total})"))
        total = reduce(lambda score, arg: f"(+ {score} s{arg})", args, weight)  # an overflow here only skips the match
        bounded = f"{node} {scores} (= bound (Bound)) (= s {total}) (<= s bound)"
        self.ruleset(f"bounded-{name}", (bounded, "(set (Score c) s)"))
        self.relation(f"Best{name}", [*["i64"] * len(integers), *["E"] * len(args), "E"])
        best = f"(set {call(f'Best{name}', *integers, *args, 'c')} ()) {_wanting(args)}"
        self.ruleset(f"best-{name}", (f"(Wanted c) {node} (= s (Score c)) {scores} (<= {total} s)", best))


def literal_score(code: int) -> int:
    """Return the score that the program gives the literal with this code."""
    return ops.CONST.cost * UNIT + (code & HASH)


def using(classes: Sequence[str]) -> str:
    """Return an action that reads some variables. egglog counts matches as one if they differ only in unread ones."""
    return f"(let used {reduce(lambda first, second: f'(ordering-min {first} {second})', classes)})"


def wraps_numbers(node: Expr) -> bool:
    """Tell whether a node makes a term of a declared sort from numbers or truths alone, as `num(0)` does."""
    numbers = all(arg.sort in (ops.INT, ops.RATIONAL, ops.BOOL) for arg in node.args)
    return bool(node.args) and numbers and isinstance(node.op, DeclaredOp) and node.sort not in ops.LITERALS


def call(name: str, *args: object) -> str:
    return f"({' '.join(map(str, (name, *args)))})"


def columns(prefix: str, number: int) -> list[str]:
    return [f"{prefix}{place}" for place in range(number)]


def _wanting(classes: Sequence[str]) -> str:
    return " ".join(f"(set (Wanted {name}) ())" for name in classes)
