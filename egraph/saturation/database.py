"""One e-graph in egglog: adding terms to it, running rules on it, and reading it back.

Every change is an entry that `perform` carries out and appends to the journal. The engine always agrees with the
journal, or else it is closed and can be built again from it. Analyses such as the least cost are worked out only when
they are read, and go stale with the next change. `schema` describes the tables.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from quotient.ir import ops
from quotient.ir.expr import Expr, const, postorder
from quotient.saturation import schema
from quotient.saturation.backend import Engine, Handle, Row
from quotient.saturation.cheapest import ENode
from quotient.saturation.compiler import EgglogRule, Pruning
from quotient.saturation.contents import Contents
from quotient.saturation.journal import Add, Apply, Choose, Entry, Grant, Grants, Journal, Push, Rank
from quotient.saturation.merges import Merge
from quotient.saturation.program import Program
from quotient.saturation.schema import BIG, FLAGS, HASH, LINK, MAX_SCORE, RANKS, UNIT, Head, Table, head_of

_SMALL = 600  # nodes beyond the given ones, up to which reading them all is quicker than extracting in egglog
_EXACT_SCORE = UNIT << 12  # in a dearer tree, what breaks ties could add up to a cost
_REUSED_NODES = 20_000  # an engine that held more is quicker to free than to empty
_MAX_WASTE = 8 << 20
_IDLE_ENGINES = 4


class _IdleEngines(dict[Program, Engine]):
    def __del__(self) -> None:
        """Free them as their thread ends, since no other may."""
        for engine in self.values():
            engine.close()


class _Engines(threading.local):
    """Emptied engines, which still have their rules compiled."""

    def __init__(self) -> None:
        self.idle = _IdleEngines()


_engines = _Engines()


class Database:
    """An e-graph that is being worked on. Close it when done; a `threaded` one may grow large and be shared."""

    def __init__(self, program: Program, threaded: bool) -> None:
        self.program = program
        self.journal = Journal(program, threaded, [])
        self.numbers: dict[Expr, int] = {}  # of the terms that Python has added, from 1
        self.flags = 0  # that any of those has
        self.size = 0  # the number of e-nodes
        self.sizes: dict[str, int] = {}  # of the tables that have rows
        idle = None if threaded else _engines.idle.pop(program, None)
        self._engine: Engine | None = idle or Engine(program.schema.declarations, threaded)
        self._scores: dict[int, int] = {}  # of the terms and links, by number
        self._codes: dict[Head, int] = {}  # of the nodes that have no table
        self._samples: dict[int, Expr] = {}  # a node for each of those codes
        self._big = dict(program.schema.big)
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
        engine, self._engine, idle = self._engine, None, _engines.idle
        if engine is None:
            return
        if engine.threaded or not engine.is_open or engine.waste > _MAX_WASTE or self.size > _REUSED_NODES:
            engine.close()
            return
        engine.run_in_turn([f"wipe-{name}" for name in engine.sizes()])
        if (other := idle.pop(self.program, None)) is not None:
            other.close()
        idle[self.program] = engine
        if len(idle) > _IDLE_ENGINES:
            idle.pop(next(iter(idle))).close()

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
    def largest_literal(self) -> int:
        return self.engine.integer("Largest") or 0

    def perform(self, entry: Entry) -> bool:
        """Carry an entry out and add it to the journal. Tell whether rules changed the e-graph in it."""
        engine, changed = self.engine, False
        try:
            match entry:
                case Add(terms, merges):
                    self._add(terms, merges)
                case Grants(answers):
                    self._answer(answers)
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
        return changed

    def undo(self) -> None:
        """Take the last entry out of the journal. egglog cannot take it back, so the engine is given up."""
        self.abandon()
        self.journal.entries.pop()

    def pop(self) -> None:
        """Undo the last `Push` and all that followed it."""
        entries, self.flags, *counts = self._pushed.pop()
        del self.journal.entries[entries:]
        for grown, count in zip(self._growing, counts, strict=True):
            while len(grown) > count:
                grown.popitem()
        if self.is_open:
            self.engine.pop()
            self._count()
            self._bound = -1
            self._current.clear()

    @property
    def _growing(self) -> tuple[dict[Any, Any], ...]:
        return self.numbers, self._scores, self._codes, self._samples, self._big, self._answered

    def awaits_an_answer(self, rule: EgglogRule) -> bool:
        """Tell whether a rule cannot match because its guard has never been proved."""
        return rule.guard is not None and rule.guard not in self._answered

    def prepare(self, rules: Sequence[EgglogRule]) -> None:
        """Bring up to date the analyses that some rules read."""
        if any(rule.reads_flags for rule in rules):
            self.analyse("flags")
        if any(rule.pruning is not Pruning.NONE for rule in rules):
            self.analyse("score")

    def analyse(self, kind: str, may_go_on: Callable[[], bool] = lambda: True) -> bool:
        """Run the rulesets of one kind, such as `score`, on every table until they change nothing.

        Tell whether they got there. If not, a later call goes on from where this one stopped.
        """
        names = [*[name for name in ("Num", "Truth", "Given") if name in self.sizes], *[t.name for t in self.tables]]
        while kind not in self._current and may_go_on():
            if not self.engine.run([f"{kind}-{name}" for name in names]):
                self._current.add(kind)
        return kind in self._current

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
        lookup, found = self.engine.lookup, {} if found is None else found

        def given(code: int, weight: int, own: int, left: Handle | None, right: Handle | None) -> Handle | None:
            return None if left is None or right is None else lookup("Given", code, weight, own, left, right)

        for node in postorder(root, skip=found):
            args = [found[arg] for arg in node.args]
            kids = [arg for arg in args if arg is not None]
            if node in self.numbers:
                found[node] = lookup("Term", self.numbers[node])
            elif node.op is ops.CONST:
                is_known = abs(node.value) < BIG or abs(node.value) in self._big
                name = "Num" if node.sort == ops.INT else "Truth"
                found[node] = lookup(name, schema.encoded(node.value, self._big)) if is_known else None
            elif (table := self.program.table(node)) is not None:
                found[node] = lookup(table.matched, *kids) if len(kids) == len(args) else None
            elif (code := self._codes.get(head_of(node))) is not None:
                pair = schema.pair_up(args, lambda left, right: given(LINK, 0, 0, left, right), lookup("Term", 0))
                found[node] = given(code, _weight(node, code), schema.own_flags(node), *pair)
            else:
                found[node] = None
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

    def contents(self, preferred: Container[Expr] = (), tables: Sequence[str] = ()) -> Contents:
        """Read the whole e-graph, and the rows of some other tables."""
        return self._read("", preferred, tables)

    def cheapest(
        self,
        terms: Sequence[Expr],
        preferred: Container[Expr] = (),
        asked: Sequence[str] = (),
        whole: bool = False,
        others: Sequence[str] = (),
    ) -> Contents:
        """Read at least the cheapest terms of some added terms, and of the e-classes that requests are about.

        The terms' e-classes are the `roots` of the contents. With the `whole` come the rows of `others`.
        """
        engine = self.engine
        if asked and not (whole or self.is_small):
            self.analyse("score")
        if whole or self.is_small or max(map(self.score, terms), default=0) >= _EXACT_SCORE:
            contents = self.contents(preferred, [*asked, *others, "Term"])
        else:
            engine.load("WantedTerms", [(self.numbers[term], 0) for term in dict.fromkeys(terms)])
            engine.run_in_turn(["next-epoch", "want-terms", *[f"want-{name}" for name in asked]])
            self.analyse("best")
            contents = self._read("Best", preferred, [*asked, "Term"])
            self._current.discard("best")
            engine.run_in_turn([f"wipe-{name}" for name in engine.sizes() if name.startswith(("Best", "Wanted"))])
        owners = {row[0]: row[1] for row in contents.tables["Term"]}
        contents.roots = [owners[self.numbers[term]] for term in terms]
        return contents

    def score(self, term: Expr) -> int:
        """Return the score of an added term's e-class."""
        if "score" not in self._current:
            # Only e-classes that cost no more than the term can be part of a cheaper one.
            bound = self._score(term) | UNIT - 1
            if bound > self._bound or (bound < self._bound * 0.9 and "bounded" not in self._current):
                self._bound = bound
                self.engine.set("Bound", bound)
                self._current.discard("bounded")
            self.analyse("bounded")
        return self._score(term)

    def least_cost(self, term: Expr) -> int | None:
        """Return the least cost in an added term's e-class, unless it is too great for the score to tell."""
        score = self.score(term)
        return score // UNIT if score < _EXACT_SCORE else None

    def count_classes(self) -> int:
        self.analyse("score")
        sizes = self.engine.sizes()
        return sizes.get("Score", 0) - sizes.get("Filler", 0)

    def _score(self, term: Expr) -> int:
        owner = self.engine.lookup("Term", self.numbers[term])
        assert owner is not None
        return self.engine.integer("Score", owner) or 0

    def _add(self, terms: Iterable[Expr], merges: Sequence[Merge] = ()) -> None:
        numbers, scores = self.numbers, self._scores
        rows: list[Row] = []
        loaded: dict[str, None] = {}

        def row(code: int, weight: int, own: int, left: int, right: int, score: int, flags: int) -> int:
            number = len(scores)
            scores[number] = min(MAX_SCORE, score)
            rows.append((number, code, weight, own, left, right, scores[number], flags))
            return number

        def link(left: int, right: int) -> int:
            return row(LINK, 0, 0, left, right, scores[left] + scores[right], FLAGS)

        if not scores:
            row(schema.NOTHING, 0, 0, 0, 0, 0, 0)
        for node in postorder(*terms, *[side for merge in merges for side in merge[:2]], skip=numbers):
            if node.op is ops.CONST:
                value = schema.encoded(node.value, self._big)
                code = schema.NUMBER if node.sort == ops.INT else schema.TRUTH
                numbers[node] = row(code, 0, 0, value, 0, schema.literal_score(value), 0)
                continue
            if (table := self.program.table(node)) is not None:
                code, weight = table.code, table.weight
                loaded[table.name] = None
            else:
                code = self._codes.setdefault(head_of(node), -1 - len(self._codes))
                weight = _weight(self._samples.setdefault(code, node), code)
                loaded["Given"] = None
            left, right = schema.pair_up([numbers[arg] for arg in node.args], link, 0)
            score, flags = weight + scores[left] + scores[right], node.flags & FLAGS
            numbers[node] = row(code, weight, schema.own_flags(node), left, right, score, flags)
            self.flags |= flags
        pairs = dict.fromkeys((numbers[before], numbers[after]) for before, after, _ in merges)
        rows += [(first, schema.UNION, 0, 0, second, 0, MAX_SCORE, FLAGS) for first, second in pairs]
        if rows:
            self.engine.load("Rows", rows)
            self.engine.run_in_turn(["load-rows", *[f"load-{name}" for name in loaded]])
            self._settle()

    def _count(self) -> None:
        self.sizes, tables = self.engine.sizes(), self.program.schema.tables
        self.size = sum(n for name, n in self.sizes.items() if name in tables or name in ("Num", "Truth", "Opaque"))

    def _settle(self) -> None:
        """Finish a change: put commutative nodes in both orders, negate literals, and look at the new ones."""
        self._current.clear()
        self._count()
        closing = [t.name for t in self.tables if t.sample.op.commutative or t.sample.op is ops.NEG]
        rulesets = [f"close-{name}" for name in (*closing, "Num", "Truth") if name in self.sizes]
        while self.engine.run(rulesets):
            self._count()

    def _answer(self, answers: Sequence[Grant]) -> None:
        self._add([term for answer in answers for term in answer.terms])
        rows: dict[int, dict[Row, None]] = {}
        for rule, terms, _ in answers:
            self._answered[rule] = None
            rows.setdefault(len(terms), {})[rule.number, *[self.numbers[term] for term in terms], 0] = None
        for width, found in rows.items():
            self.engine.load(f"Grants{width}", list(found))
            self.engine.run([f"load-Grants{width}"])

    def _read(self, prefix: str, preferred: Container[Expr], others: Sequence[str]) -> Contents:
        """Read the tables of nodes or, with the prefix `Best`, those into which extraction has copied some."""
        tables = {table.code: table for table in self.tables}
        names = ["Given", *[table.name for table in tables.values()]]
        read = self.engine.read(["Num", "Truth", *[prefix + name for name in names], *others])
        numbers, truths = sorted(read["Num"]), sorted(read["Truth"])
        given, *operators = (read[prefix + name] for name in names)
        if prefix:  # there the e-class is a column, and the output says nothing
            given, *operators = ([row[:-1] for row in rows] for rows in (given, *operators))
        big = {sign * number: sign * value for value, number in self._big.items() for sign in (1, -1)}
        nodes = [ENode(const(big.get(value, value)), owner, ()) for value, owner in numbers]
        nodes += [ENode(const(bool(value)), owner, ()) for value, owner in truths]
        links = {owner: (left, right) for code, _, _, left, right, owner in given if code == LINK}

        def unpaired(owner: int) -> tuple[int, ...]:
            return (*unpaired(links[owner][0]), *unpaired(links[owner][1])) if owner in links else (owner,)

        for code, _, _, left, right, owner in sorted(given, reverse=True):  # two boxes tie in the order of their codes
            if code < 0 or (prefix and code != LINK):
                sample = self._samples[code] if code < 0 else tables[code].sample
                nodes.append(ENode(sample, owner, (*unpaired(left), *unpaired(right))[: len(sample.args)]))
        for table, rows in zip(tables.values(), operators, strict=True):
            nodes += [ENode(table.sample, row[-1], row[:-1]) for row in rows]
        contents = Contents(nodes, preferred, is_whole=not prefix)
        contents.tables, contents.given = read, self.numbers
        return contents


def _weight(node: Expr, code: int) -> int:
    return node.op.cost * UNIT + (code * code * 397 & HASH)
