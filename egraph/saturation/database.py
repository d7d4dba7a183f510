"""One e-graph in egglog: adding terms to it, running rules on it, and looking terms up.

Every change is an entry that `perform` carries out and appends to the journal. The engine always agrees with the
journal, or else it is closed and can be built again from it. Analyses such as the least cost are worked out only when
they are read, and go stale with the next change. `schema` describes the tables.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.expr import TRUE, Expr
from quotient.saturation import pool
from quotient.saturation.backend import Engine, Handle, Row
from quotient.saturation.compiler import EgglogRule, Pruning
from quotient.saturation.journal import (
    Add,
    Apply,
    Assume,
    Choose,
    Derive,
    Entry,
    Grant,
    Grants,
    Journal,
    Push,
    Rank,
    Read,
    Result,
    Results,
)
from quotient.saturation.literals import TABLES
from quotient.saturation.merges import Merge
from quotient.saturation.program import Program
from quotient.saturation.properties import digits_of
from quotient.saturation.rows import Rows
from quotient.saturation.schema import LITERAL_ROWS, RANKS, UNIT, Table, head_of

_SMALL = 600  # nodes beyond the given ones, up to which reading them all is quicker than extracting in egglog


class Database:
    """An e-graph that is being worked on. Close it when done; a `threaded` one may grow large and be shared."""

    def __init__(self, program: Program, threaded: bool) -> None:
        self.program = program
        self.journal = Journal(program, threaded, [])
        self.rows = Rows(program)
        self.numbers = self.rows.numbers
        self.called: dict[tuple[EgglogRule, Row], None] = {}  # the requests to compute that have been met
        self.assumed: dict[Merge, None] = {}
        self.is_derived = False  # whether the facts have nothing to add
        self.is_incomplete = False  # whether a fact has matched too often to run, or a literal was too long to make
        self.seconds = 0.0  # that the entries took, and would take again
        self.size = 0  # the number of e-nodes
        self.sizes: dict[str, int] = {}  # of the tables that have rows
        self._engine: Engine | None = pool.take(program, threaded)
        self._with_digits = 0  # how many of the numbered literals egglog knows the values of
        self._answered: dict[EgglogRule, None] = {}
        self._current: set[str] = set()  # the analyses that are up to date
        self._bound = -1
        self._pushed: list[tuple[int, ...]] = []

    @classmethod
    def from_journal(cls, journal: Journal) -> Database:
        """Build the e-graph of a journal again, and go on writing in that journal."""
        database = cls(journal.program, journal.threaded)
        for entry in journal.entries:
            database.perform(entry)
        database.journal = journal
        return database

    @property
    def engine(self) -> Engine:
        assert self._engine is not None
        return self._engine

    @property
    def is_open(self) -> bool:
        return self._engine is not None and self._engine.is_open

    def abandon(self) -> None:
        """Give the engine up without waiting for egglog, whose state is unknown after an interrupt."""
        if self.is_open:
            self.engine.close()

    def close(self) -> None:
        """Give the engine up, or empty it for the next query."""
        engine, self._engine = self._engine, None
        if engine is not None:
            pool.give_back(engine, self.program, self.size)

    @property
    def flags(self) -> int:
        """Those that any added term has."""
        return self.rows.flags

    @property
    def tables(self) -> list[Table]:
        """The operators' tables that have rows."""
        tables = self.program.schema.tables
        return sorted((tables[name] for name in self.sizes if name in tables), key=lambda table: table.code)

    @property
    def is_small(self) -> bool:
        """Whether reading the whole e-graph costs little more than it did to add its first terms."""
        return self.size <= _SMALL + 2 * len(self.numbers)

    @property
    def has_clash(self) -> bool:
        """Whether two literals have been made equal."""
        return "Clash" in self.sizes

    @property
    def has_symbols(self) -> bool:
        """Whether some term has a sort with literals and is not one, so that a property's value may be such a term."""
        samples = [*self.rows.samples.values(), *[table.sample for table in self.tables]]
        return any(sample.sort in ops.LITERALS for sample in samples)

    @property
    def largest_literal(self) -> int:
        return self.engine.integer("Largest") or 0

    def perform(self, entry: Entry) -> bool:
        """Carry an entry out and add it to the journal. Tell whether rules changed the e-graph in it."""
        engine, changed, started = self.engine, False, time.monotonic()
        try:
            match entry:
                case Add(terms, merges):
                    self._add(terms, merges)
                case Grants(answers):
                    self._answer(answers)
                case Results(results):
                    self._give(results)
                case Assume(values):
                    self._assume(values)
                case Read(values):
                    self._add((), values)
                case Derive(rules):
                    changed = engine.run([f"rule-{rule.number}" for rule in rules])
                case Rank():
                    self.analyse("score")
                case Choose(low, high):
                    engine.set("Ranks", low * RANKS + high - 1)
                    engine.run_in_turn(["wipe-Chosen", "next-epoch", "choose"])
                case Apply(rules):
                    self.prepare(rules)
                    changed = engine.run(entry.rulesets("rule"))
                case Push():
                    engine.push()
                    self._pushed.append((len(self.journal.entries), self.flags, *map(len, self._growing)))
            if changed:
                self._settle()
        except BaseException:
            engine.close()  # it no longer agrees with the journal
            raise
        self.journal.entries.append(entry)
        self.seconds += time.monotonic() - started
        return changed

    def undo(self) -> None:
        """Take the last entry out of the journal. egglog cannot take it back, so the engine is given up."""
        self.abandon()
        self.journal.entries.pop()

    def rewind(self, length: int) -> None:
        """Go back to when the journal had some length, by building the e-graph again in a new engine."""
        self.abandon()
        del self.journal.entries[length:]
        vars(self).update(vars(Database.from_journal(self.journal)), is_incomplete=self.is_incomplete)

    def pop(self) -> None:
        """Undo the last `Push` and all that followed it."""
        entries, self.rows.flags, *counts = self._pushed.pop()
        del self.journal.entries[entries:]
        for grown, count in zip(self._growing, counts, strict=True):
            while len(grown) > count:
                grown.popitem()
        self.is_derived, self._with_digits = False, 0
        if self.is_open:
            self.engine.pop()
            self._count()
            self._bound = -1
            self._current.clear()

    @property
    def _growing(self) -> tuple[dict[Any, Any], ...]:
        return *self.rows.growing, self._answered, self.called, self.assumed

    def awaits_an_answer(self, rule: EgglogRule) -> bool:
        """Tell whether a rule cannot match because its guard has never been proved."""
        return rule.guard is not None and rule.guard not in self._answered

    def prepare(self, rules: Sequence[EgglogRule]) -> None:
        """Bring up to date the analyses that some rules read."""
        if any(rule.reads_flags for rule in rules):
            self.analyse("flags")
        if any(rule.pruning in (Pruning.LEAVES, Pruning.DEARER) for rule in rules):
            self.analyse("score")
        if any(rule.pruning is Pruning.CONSTANTS for rule in rules):
            self.analyse("constants")

    def analyse(self, kind: str, may_go_on: Callable[[], bool] = lambda: True) -> bool:
        """Run the rulesets of one kind, such as `score`, on every table until they change nothing.

        Tell whether they got there. If not, a later call goes on from where this one stopped.
        """
        names = [*[name for name in (*LITERAL_ROWS, "Given") if name in self.sizes], *[t.name for t in self.tables]]
        if kind == "score" and self.program.schema.replaces and "wiped" not in self._current:
            self.engine.run_in_turn(["wipe-Score", "next-epoch", "start-scores"])
            self._current.add("wiped")
        while kind not in self._current and may_go_on():
            if not self.engine.run([f"{kind}-{name}" for name in names]):
                self._current.add(kind)
        return kind in self._current

    def discard(self, kind: str) -> None:
        """Have the next `analyse` of some kind run again, though the e-graph is as it was."""
        self._current.discard(kind)

    def ask(self, rules: Sequence[EgglogRule]) -> list[str]:
        """Let rules leave their requests, and return the names of the tables that hold open ones."""
        self.prepare(rules)
        if self.engine.run([f"rule-{rule.number}" for rule in rules]):
            self._count()
        if names := [name for name in self.sizes if name.startswith("Asked")]:
            self.engine.run_in_turn([f"close-{name}" for name in names])
            self._count()
        return [name for name in names if name in self.sizes]

    def find(self, root: Expr, found: dict[Expr, Handle | None] | None = None) -> Handle | None:
        """Return the e-class that holds a term, if one does, and put those of its subterms in `found`."""
        found = {} if found is None else found
        self.rows.find(root, found, self.engine.lookup)
        return found[root]

    def are_equal(self, first: Expr, second: Expr) -> bool:
        """Tell whether two terms are in one e-class, or would be by congruence if they were added.

        This adds nothing.
        """
        owners: dict[Expr, Handle | None] = {}
        keys: dict[Expr, int] = {}
        numbers: dict[object, int] = {}
        for term in (first, second):
            self.find(term, owners)
        for node, owner in owners.items():
            args = [keys[arg] for arg in node.args]
            absent = (*head_of(node), *(sorted(args) if node.op.commutative else args))
            keys[node] = numbers.setdefault(absent if owner is None else owner, len(numbers))
        return keys[first] == keys[second]

    def score(self, term: Expr) -> int:
        """Return the score of an added term's e-class."""
        if self.program.schema.replaces:
            self.analyse("score")
        if "score" not in self._current:
            # Only e-classes that cost no more than the term can be part of a cheaper one.
            bound = self._score(term) | UNIT - 1
            if bound > self._bound or (bound < self._bound * 0.9 and "bounded" not in self._current):
                self._bound = bound
                self.engine.set("Bound", bound)
                self._current.discard("bounded")
            self.analyse("bounded")
        return self._score(term)

    def count_classes(self) -> int:
        self.analyse("score")
        sizes = self.engine.sizes()
        return sizes.get("Score", 0) - sizes.get("Filler", 0)

    def _score(self, term: Expr) -> int:
        owner = self.engine.lookup("Term", self.numbers[term])
        assert owner is not None
        return self.engine.integer("Score", owner) or 0

    def _add(self, terms: Iterable[Expr], merges: Sequence[Merge] = ()) -> None:
        known = len(self.numbers)
        rows, loaded = self.rows.add(terms, [merge[:2] for merge in merges])
        if not rows:
            return
        self.engine.load("Rows", rows)
        literals = [name for name in loaded if name in LITERAL_ROWS]  # first, since `load-rows` deletes the rows
        self.engine.run_in_turn([f"load-{name}" for name in dict.fromkeys([*literals, "rows", *loaded])])
        for sort, table in self.program.sorts.items():
            new = islice(self.numbers.items(), known, None)
            self._load(f"Stated{table.name}", [(number, 0) for term, number in new if term.sort == sort])
        self._settle()

    def _load(self, table: str, rows: Sequence[Sequence[int | str]]) -> None:
        """Add rows to a table that a ruleset named after it copies to their place."""
        if rows:
            self.engine.load(table, rows)
            self.engine.run([f"load-{table}"])

    def _count(self) -> None:
        self.sizes, tables = self.engine.sizes(), self.program.schema.tables
        self.size = sum(n for name, n in self.sizes.items() if name in tables or name in (*LITERAL_ROWS, "Opaque"))

    def _settle(self) -> None:
        """Finish a change: put commutative nodes in both orders, negate literals, and look at the new rows."""
        self._current.clear()
        self.is_derived = False
        self._count()
        program, tables = self.program, self.tables
        closing = [t.name for t in tables if t.sample.op.commutative or t.sample.op is ops.NEG]
        closing += [*LITERAL_ROWS, *[table.name for table in program.properties.values() if not table.op.is_relation]]
        rulesets = [f"close-{name}" for name in closing if name in self.sizes]
        for sort, listed in program.sorts.items():
            rulesets += [listed.filling(t.name, len(t.sample.args)) for t in tables if t.sample.sort == sort]
            rulesets += [listed.filling(TABLES[sort], 1)] if sort in TABLES else []
        numbered = list(islice(self.rows.codes.items(), self._with_digits, None)) if program.merged_sorts else []
        self._with_digits += len(numbered)
        for sort in program.merged_sorts:
            self._load(f"DigitsOf{TABLES[sort]}", digits_of(numbered, sort))
        while self.engine.run(rulesets):
            self._count()

    def _answer(self, answers: Sequence[Grant]) -> None:
        self._add([term for answer in answers for term in answer.terms])
        rows: dict[int, dict[Row, None]] = {}
        for rule, terms, _ in answers:
            self._answered[rule] = None
            rows.setdefault(len(terms), {})[rule.number, *[self.numbers[term] for term in terms], 0] = None
        for width, found in rows.items():
            self._load(f"Grants{width}", list(found))
        self.is_derived = False

    def _give(self, results: Sequence[Result]) -> None:
        """Add what Python has computed. A test leaves a row only if it passed, and no literal."""
        self._add([value for rule, _, value in results if value is not None and not rule.is_test])
        rows: dict[int, list[Row]] = {}
        for rule, codes, value in results:
            self.called[rule, codes] = None
            if value is not None and (value is TRUE or not rule.is_test):
                rows.setdefault(rule.number, []).append((*codes, self.rows.codes.of(value)))
        for number, found in rows.items():
            self.engine.load(f"Results{number}", found)

    def _assume(self, values: Sequence[Merge]) -> None:
        for stated in values:
            op = stated.before.op
            assert isinstance(op, Property)
            self._add(terms := [*stated.before.args, *[stated.after] * (not op.is_relation)])
            self._load(f"Stated{self.program.properties[op].name}", [(*map(self.numbers.__getitem__, terms), 0)])
            self.assumed[stated] = None
        self._settle()
