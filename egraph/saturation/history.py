"""The log of a saturation, made by doing it again.

A plain run logs nothing. Its journal is played into a new e-graph, and just before rules apply their matches, those
matches are read out and written down as merges of terms. Reading changes no e-node, so the two e-graphs stay the same.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, suppress
from itertools import takewhile
from typing import NamedTuple

from quotient.core import Alternative, Application, Builtin, CompiledRule, Core, Hazard, Unmet, Use
from quotient.ir.declared import Property
from quotient.ir.errors import ContradictionError, CostError, LimitError
from quotient.ir.expr import Expr
from quotient.query.report import Iteration, Outcome
from quotient.rules.patterns import folded
from quotient.saturation.backend import Row
from quotient.saturation.compiler import FINDERS, EgglogRule, Kind, Pruning
from quotient.saturation.contents import Contents
from quotient.saturation.costs import Formulas
from quotient.saturation.database import Database
from quotient.saturation.graph import Graph
from quotient.saturation.instances import Refusal, attempt, right_side
from quotient.saturation.journal import (
    Add,
    Apply,
    Assume,
    Begin,
    Derive,
    Entry,
    Grant,
    Grants,
    Journal,
    Note,
    Read,
    Results,
)
from quotient.saturation.merges import Merge
from quotient.saturation.reading import read_cheapest, read_whole
from quotient.saturation.stated import Stated
from quotient.saturation.unmet import Inquiry


class Snapshot(NamedTuple):
    """The e-graph before an iteration or after the last."""

    classes: list[int]  # of each term that it then had
    best: Expr  # the cheapest term of the first root
    merges: int  # made so far
    cost: float  # of `best`
    stated: int  # how many statements the facts have made so far
    replaced: frozenset[Expr]  # the terms whose top node a replacing rule has matched
    properties: dict[Property, list[tuple[int, ...]]]  # see `Graph.stated`


class SearchHistory:
    """The log of a search. `merges` are the equalities that its journal led to, in order.

    The rest is filled in only if it is `detailed`: the e-graph's states, and what came of every match.
    """

    def __init__(self, core: Core, journal: Journal, preferred: Container[Expr], detailed: bool) -> None:
        self.merges: list[Merge] = []
        self.stated = Stated()
        self.last: Contents | None = None  # the whole e-graph at the end
        self.calls = journal.program.rules.calls()
        self.preferred = preferred
        self.graph = Graph()
        self.root = -1  # the first root's number in `graph`
        self.snapshots: list[Snapshot] = []
        self.applications: list[Application] = []
        self.held_back: defaultdict[int, Counter[str]] = defaultdict(Counter)  # by iteration and by rule
        self.nodes: Counter[CompiledRule] = Counter()  # that each rule added
        self.seconds: defaultdict[CompiledRule, float] = defaultdict(float)  # that egglog took to match each rule
        self._core = core
        self._detailed = detailed
        self._answers: list[Grant] = []
        self._facts: dict[EgglogRule, None] = {}  # those whose matches have not been read yet
        self._noted: set[tuple[CompiledRule, Expr, Outcome]] = set()
        self._due: dict[EgglogRule, list[Merge]] = {}  # the matches that would add something, until they are applied
        self._database = Database(journal.program, journal.threaded)
        with closing(self._database):
            for entry in journal.entries:
                self._observe(entry)
                self._database.perform(entry)
            self._observe(Begin())

    def graph_after(self, iteration: int) -> Graph:
        """Return the e-graph at the end of an iteration, or before the first if that is 0."""
        snapshot = self.snapshots[min(iteration, len(self.snapshots) - 1)]
        graph = Graph(self.graph.terms[: len(snapshot.classes)])
        graph.classes, graph.replaced, graph.stated = snapshot.classes, set(snapshot.replaced), snapshot.properties
        return graph

    def _observe(self, entry: Entry) -> None:
        if self._facts and not isinstance(entry, Derive | Results):
            self._read_facts()
        match entry:
            case Add(terms, merges):
                for term in terms if self._detailed else ():
                    number = self.graph.add(term)
                    self.root = number if self.root < 0 else self.root
                if any(merge.rule is not None and merge.rule.rewrite.premises for merge in merges):
                    contents = self._read([])
                    entry = Add(terms, tuple(self.stated.supported(merge, contents) for merge in merges))
                for merge in entry.merges:
                    self._merge(merge, None)
            case Read(values):  # the statement is an equality now, from which the term's follows by congruence
                contents = self._read([])
                for term, value, _ in values:
                    self._merge(self.stated.statement(term, value, contents), None)
            case Assume(values):
                self.stated.assume(values)
            case Derive(rules):  # which merges nothing, so that the matches of many rounds can be read at once
                facts = tuple(rule for rule in rules if rule.kind is Kind.FACT)
                self._database.engine.run(Apply(facts).rulesets(FINDERS["Found"]))
                self._facts |= dict.fromkeys(facts)
            case Grants(answers):
                self._answers += answers
            case Apply(rules):
                contents = self._find(entry, "Found")
                for rule in rules:
                    self._fire(rule, contents, contents.tables[f"Found{rule.number}"])
            case Note(rules, applications, held_back) if self._detailed:
                self.held_back[len(self.snapshots)] += held_back
                for application in applications:
                    self._note(application)
                self._note_blocked([rule for rule in rules if rule.source is not None])
            case Begin() if self._detailed:
                self._take_snapshot()

    def _read_facts(self) -> None:
        rules, self._facts = tuple(self._facts), {}
        contents = self._read([f"Found{rule.number}" for rule in rules])
        matches = [found for r in rules for found in self._matches(r, contents, contents.tables[f"Found{r.number}"])]
        uses = [(before, use) for _, before, use in matches if use is not None]
        self.stated.add([Merge(b, right_side(self._core, u.rule, u.bindings, b), u) for b, u in uses], contents)

    def _find(self, run: Apply, *tables: str) -> Contents:
        """Read the e-graph with the matches that some rules have gained since they were last read."""
        engine = self._database.engine
        self._database.prepare(run.rules)
        for table in tables:
            for rule, ruleset in zip(run.rules, run.rulesets(FINDERS[table]), strict=True):
                started = time.perf_counter()
                engine.run([ruleset])
                if rule.source is not None:
                    self.seconds[rule.source] += time.perf_counter() - started
        return self._read([f"{table}{rule.number}" for table in tables for rule in run.rules])

    def _read(self, names: Sequence[str]) -> Contents:
        """Read the e-graph with some tables of matches, and empty those."""
        contents = read_whole(self._database, self.preferred, names)
        self._database.engine.run_in_turn([f"wipe-{name}" for name in names if contents.tables[name]])
        return contents

    def _matches(
        self, rule: EgglogRule, contents: Contents, rows: Sequence[Row]
    ) -> Iterator[tuple[int, Expr, Use | None]]:
        """Yield each match's e-class, its term and its bindings, in an order that is the same in any process.

        A row has the matched e-class, which for a fact is no term's, that of each variable, and a mute output.
        """
        if not rows:
            return
        answers = {tuple(map(contents.find, a.terms)): a for a in reversed(self._answers) if a.rule is rule.guard}
        order = contents.order
        for root, *classes, _ in sorted(rows, key=lambda row: [order.get(owner, (0, 0)) for owner in row[:-1]]):
            holes = dict(zip(rule.holes, classes, strict=True))
            terms = {hole: contents.binding(hole, owner) for hole, owner in holes.items()}
            answer = None if rule.guard is None else answers.get(tuple([classes[at] for at in rule.guard.asked]))
            if answer is not None:  # the terms of which the guard was proved
                terms.update(zip([rule.holes[at] for at in answer.rule.asked], answer.terms, strict=True))
            before = contents.matched_term(rule.pattern, holes, terms)
            if rule.source is None:
                yield root, before, None
            else:
                bindings = dict(zip(rule.source.variables, terms.values(), strict=True))
                yield root, before, Use(rule.source, bindings, () if answer is None else answer.restated)

    def _new_merges(self, rule: EgglogRule, contents: Contents, rows: Sequence[Row]) -> Iterator[Merge]:
        """Yield the merges of those matches that add something."""
        for root, before, use in self._matches(rule, contents, rows):
            after = folded(before) if use is None else right_side(self._core, use.rule, use.bindings, before)
            if after is not None and after is not before and contents.find(after) != root:
                yield Merge(before, after, use or Builtin.FOLD)
            elif use is not None and self._detailed:
                self._record(use.rule, before, use.bindings, Outcome.PREEMPTED, after)

    def _fire(self, rule: EgglogRule, contents: Contents, rows: Sequence[Row]) -> None:
        for merge in {merge[:2]: merge for merge in self._new_merges(rule, contents, rows)}.values():
            self._merge(self.stated.supported(merge, contents), contents)

    def _merge(self, merge: Merge, contents: Contents | None) -> None:
        self.merges.append(merge)
        if not self._detailed:
            return
        before, after, reason = merge
        size = len(self.graph)
        for side in (after,) if contents is not None else (before, after):
            self.graph.add(side)
        if isinstance(reason, Use | Alternative):
            added = len(self.graph) - size
            self.nodes[reason.rule] += added if contents is None else min(added, contents.missing(after))
            bindings = tuple(reason.bindings.values()) if isinstance(reason, Use) else reason.bindings
            fired = Application(reason.rule, before, bindings, Outcome.FIRED, after, None, len(self.snapshots))
            self.applications.append(fired)

    def _note_blocked(self, rules: Sequence[EgglogRule]) -> None:
        """Find out what stood against each new match that egglog's premises did not let through."""
        contents = self._find(Apply(tuple(rules)), "Matched", "Passed")
        for rule in rules:
            self._due.setdefault(rule, []).extend(
                self._new_merges(rule, contents, contents.tables[f"Passed{rule.number}"])
            )
            if rule.source is not None and rule.source.rewrite.needs_egraph:
                self._note_unmet(rule, rule.source, contents)
                continue
            rows = set(contents.tables[f"Matched{rule.number}"]).difference(contents.tables[f"Passed{rule.number}"])
            for root, before, use in self._matches(rule, contents, list(rows)):
                assert use is not None
                with suppress(ContradictionError, LimitError):  # a branch that is never taken; a literal too long
                    after = attempt(self._core, use.rule, use.bindings, before)
                    if isinstance(after, Refusal):
                        self._record(use.rule, before, use.bindings, after.outcome, None, after.cause)
                    elif rule.pruning is Pruning.CONSTANTS:
                        self._due[rule].append(Merge(before, after, use))
                    elif rule.pruning is not Pruning.NONE and contents.find(after) != root:
                        self._record(use.rule, before, use.bindings, Outcome.COST, after)

    def _note_unmet(self, rule: EgglogRule, source: CompiledRule, contents: Contents) -> None:
        """Do as `_note_blocked` for a rule with premises, whose `Matched` has the left side's variables alone."""
        inquiry, rows = Inquiry(self._core, contents, self.calls), contents.tables[f"Matched{rule.number}"]
        for _, *classes, _ in sorted(rows, key=lambda row: [contents.order[owner] for owner in row[:-1]]):
            holes = dict(zip(rule.holes, classes, strict=False))
            terms = {hole: contents.binding(hole, owner) for hole, owner in holes.items()}
            before = contents.matched_term(rule.pattern, holes, terms)
            with suppress(ContradictionError, LimitError):
                found = inquiry.verdict(source, dict(zip(source.variables, terms.values(), strict=False)), before)
                if isinstance(found.result, Refusal):
                    self._record(found.rule, before, found.bindings, found.result.outcome, None, found.result.cause)

    def _record(
        self,
        rule: CompiledRule,
        before: Expr,
        bindings: dict[Expr, Expr],
        outcome: Outcome,
        after: Expr | None,
        cause: Expr | Hazard | Unmet | None = None,
    ) -> None:
        terms = tuple(bindings[variable] for variable in takewhile(bindings.__contains__, rule.variables))
        self._note(Application(rule, before, terms, outcome, after, cause, len(self.snapshots)))

    def _note(self, application: Application) -> None:
        """Keep what came of a match that added nothing, once however often egglog finds it."""
        if (key := (application.rule, application.before, application.outcome)) not in self._noted:
            self._noted.add(key)
            self.applications.append(application)

    def _take_snapshot(self) -> None:
        contents = self.last = read_whole(self._database, self.preferred)
        for rule, merges in self._due.items():
            merges[:] = {m.after: m for m in merges if contents.find(m.before) != contents.find(m.after)}.values()
            if merges and rule.source is not None:
                self.held_back[len(self.snapshots)][rule.source.name] += len(merges)
        self.graph.update(contents)
        owner = contents.find(self.graph.terms[self.root])
        assert owner is not None
        best, cost = _cheapest(self._core, self._database, contents, owner)
        graph, counts = self.graph, (len(self.merges), cost, len(self.stated.merges))
        self.snapshots.append(Snapshot(list(graph.classes), best, *counts, frozenset(graph.replaced), graph.stated))


def _cheapest(core: Core, database: Database, contents: Contents, root: int) -> tuple[Expr, float]:
    """Return an e-class's cheapest term and its cost. Computed costs count once they are known."""
    rules = database.program.rules
    if core.options.computes_costs:
        with suppress(CostError):
            return Formulas(core, contents, rules.calls()).cheapest(root)
    return contents.best[root], contents.best[root].cost


def complete(
    iterations: Sequence[Iteration],
    core: Core,
    journal: Journal,
    preferred: Container[Expr],
    counts_matches: bool,
) -> None:
    """Fill in a journal's last iterations: what they left and, if asked, what each rule did in them."""
    if counts_matches:
        history = SearchHistory(core, journal, preferred, detailed=True)
        numbered = dict(enumerate(iterations, len(history.snapshots) - len(iterations)))
        for number, iteration in numbered.items():
            iteration.applied, iteration.blocked, iteration.held_back = Counter(), Counter(), +history.held_back[number]
        for application in history.applications:
            if (own := numbered.get(application.iteration)) is not None:
                if application.outcome is Outcome.FIRED:
                    own.applied[application.rule.name] += 1
                elif application.outcome in (Outcome.GUARD, Outcome.UNSAFE):
                    own.blocked[application.rule.name] += 1
        return
    root = next(entry.terms[0] for entry in journal.entries if isinstance(entry, Add))
    ends = [place for place, entry in enumerate([*journal.entries, Begin()]) if isinstance(entry, Begin)][
        -len(iterations) :
    ]
    with closing(Database(journal.program, journal.threaded)) as database:
        for iteration, end in zip(iterations, ends, strict=True):
            for entry in journal.entries[len(database.journal.entries) : end]:
                database.perform(entry)
            iteration.classes = database.count_classes()
            contents = read_cheapest(database, [root], preferred, whole=journal.program.rules.computes_costs)
            iteration.cost = _cheapest(core, database, contents, contents.roots[0])[1]
