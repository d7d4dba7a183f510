"""Equality saturation for one query: iterate until a limit, a goal or a fixed point.

In an iteration, egglog's rules first leave their requests, and Python answers them. Then egglog applies the rules, and
Python adds what it made meanwhile: the matches that were asked of it, and the lowered forms of new terms. All of these
see the e-graph as it was when the iteration began. Last, the facts bring the properties up to date.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from quotient.core import Core
from quotient.ir import deadline
from quotient.ir.declared import DeclaredOp, is_merged
from quotient.ir.errors import CostError, LimitError
from quotient.ir.expr import IMPURE, Expr, postorder
from quotient.query.options import Options
from quotient.query.report import Iteration, Stop
from quotient.saturation.active import ActiveRules, egglog_rules, named_rules, usual_rules
from quotient.saturation.analysis import Analysis, stated_by
from quotient.saturation.calls import compute
from quotient.saturation.compiler import EgglogRule, Kind
from quotient.saturation.contents import Contents
from quotient.saturation.costs import Formulas
from quotient.saturation.database import Database
from quotient.saturation.graph import Graph
from quotient.saturation.history import SearchHistory, complete
from quotient.saturation.journal import Add, Assume, Begin, Derive, Grants, Note, Push
from quotient.saturation.lowerer import Lowerer
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.program import program_for
from quotient.saturation.requests import Replies, Requests
from quotient.saturation.schedule import SCORING_SECONDS, Schedule

_THREADED_NODES = 20_000  # under a higher node limit, one of egglog's commands can take over a second
_LOWERED_NODES = 10_000  # in a larger e-graph, only the cheapest terms of the roots are lowered
# In case the run is cut short, the best term is put aside before a step of so many matches, and every so often.
_LONG_STEP, _EXTRACTION_INTERVAL = 100_000, 3.0
_FIRST_EXTRACTION = 12_000  # nodes; it is cheap then, and its cost bounds the work of every later one
_OVERTIME = 1.2  # seconds past the timeout, after which the work in hand is given up
_FINAL_LOWERINGS = 3
_PRICING_SECONDS = 20e-6  # for each node, to extract under computed costs


class Search:
    """One e-graph, and the work of saturating it. Terms have the core's identities.

    One that `is_persistent` outlives its runs, and may be used from any thread. Any other ends in one extraction,
    for which it keeps back time and puts its best term aside.
    """

    def __init__(self, core: Core, options: Options, is_persistent: bool = False) -> None:
        self.core = core
        self.roots: list[Expr] = []  # the terms whose cheapest forms matter; the first is the query's
        self.preferred: set[Expr] = set()  # the terms that win ties
        self.iterations: list[Iteration] = []
        self.stop = Stop.SATURATED
        self.explores = options.explores
        self._options = options
        self._best: dict[Expr, Expr] = {}  # for each root, as it was last extracted
        self._aside: Expr | None = None  # of the first root; when it is extracted depends on the clock
        self._scored = 0  # the size of the e-graph at that time
        self._next_extraction = math.inf
        self._lacked_room = False  # in the last iteration
        self._is_persistent = is_persistent
        threaded = is_persistent or (options.max_nodes or 0) > _THREADED_NODES
        self._database = Database(program_for(options.rules), threaded)
        self.calls = options.rules.calls()
        self._requests = Requests(core, self.preferred, self.calls)
        self._analysis = Analysis(core, self.calls)
        self._lowerer = Lowerer(core)
        self._histories: dict[bool, SearchHistory] = {}
        self._graph: Graph | None = None
        self._contents: Contents | None = None

    @property
    def database(self) -> Database:
        """The e-graph. If it was closed or interrupted, it is built again from its journal."""
        if not self.is_open:
            self._database = Database.from_journal(self._database.journal)
        return self._database

    @property
    def is_open(self) -> bool:
        return self._database.is_open

    @property
    def size(self) -> int:
        """The number of e-nodes when they were last counted."""
        return self._database.size

    def close(self) -> None:
        """Free the e-graph, and keep its journal."""
        self._database.close()

    def abandon(self) -> None:
        """Free the e-graph without waiting for egglog."""
        self._database.abandon()

    def add(self, term: Expr, *equal: Merge) -> None:
        """Add a term as a root, with any equalities that are known already."""
        if term not in self._best:
            self.roots.append(term)
            self._best[term] = term
        self.database.perform(Add((term,), equal))
        self._forget()

    def name(self, term: Expr) -> None:
        """Add a term so that it can be extracted, without making it a root."""
        if term not in self.database.numbers:
            self.database.perform(Add((term,)))
            self._forget()

    def undo(self) -> None:
        """Take back the last addition."""
        self._database.undo()
        self._forget()

    def add_lowered(self, term: Expr) -> None:
        """Add a term as a root, together with what lowering makes of it if lowering is on."""
        lowered = self._lowerer.start(term, self._options.default_cost) if self.core.normalises else term
        is_safe = lowered is not term and self.core.hazard(term, lowered, one_step=False) is None
        self.preferred.update(postorder(lowered))
        self.add(term, *[Merge(term, lowered, Lowered())] * is_safe)
        if is_safe and lowered.cost <= term.cost:
            self._best[term] = lowered
        if self.core.normalises and self._database.program.merged_sorts:  # lowering does not look into such reads
            args = [arg for node in postorder(term) if is_merged(node.op) for arg in node.args]
            if merges := tuple(filter(None, map(self._lowerer.lower_again, args))):
                self.database.perform(Add((), merges))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo, at the end of a `with` block, all that was done within it."""
        roots, best, preferred = list(self.roots), dict(self._best), set(self.preferred)
        self.database.perform(Push())
        try:
            yield
        finally:
            self._database.pop()
            self.roots, self._best, self.preferred, self._scored = roots, best, preferred, 0
            self._aside = None
            self._requests, self._lowerer = Requests(self.core, preferred, self.calls), Lowerer(self.core)
            self._forget()

    def assume(self, claim: Expr) -> None:
        """Give a property its value, if the claim says what that is."""
        if values := tuple(stated_by([claim])):
            self.database.perform(Assume(values))
            self._forget()

    def derive(self, is_last: bool = False) -> None:
        """Bring the properties up to date. If no run is to follow, merged ones that are terms get their values too."""
        database = self.database
        changed = self._derive(lambda: True)
        while is_last and self._analysis.read_merged(database):
            self._derive(lambda: True)
            changed = True
        if changed:
            self._forget()

    def _derive(self, has_time: Callable[[], bool]) -> bool:
        depth = max((root.depth for root in self.roots), default=0) if self._database.program.merged_sorts else 0
        changed = self._analysis.update(self._database, depth, has_time)
        self._check_properties(None)
        return changed

    def _check_properties(self, is_saturated: bool | None) -> None:
        if (rivals := self._analysis.rivals(self._database, is_saturated)) is not None:
            self._forget()
            raise self._analysis.conflict(*rivals, self.history().stated.merges)

    def are_equal(self, first: Expr, second: Expr) -> bool:
        return self.database.are_equal(first, second)

    def run(
        self,
        goal: Callable[[], bool] | None = None,
        only: Container[str] | None = None,
        watch: Callable[[Search], None] | None = None,
    ) -> None:
        """Iterate within the core's limits, adding to `iterations`, and set `stop`.

        With `only`, just the rules of those names run, and nothing is lowered. `watch` is called after each iteration.
        """
        core = self.core
        self._next_extraction = time.monotonic() + _EXTRACTION_INTERVAL if not self._is_persistent else math.inf
        self._lacked_room = False
        rules = usual_rules(core, None if self.explores else self.roots[0]) if only is None else named_rules(core, only)
        try:
            with self._in_time():
                most = core.limits.nodes(self.database.size)
                self._derive(self._may_derive)
                core.limits.allow_for(most)
                schedule = Schedule(self.database, most, self._seconds_left, has_goal=goal is not None)
                while (stop := self._reason_to_stop(goal, schedule)) is None:
                    if (stop := self._iterate(rules, schedule, self.core.normalises and only is None)) is not None:
                        break
                    if watch is not None:
                        watch(self)
                self.stop = Stop.GOAL if goal is not None and goal() else stop
                self._check_properties(stop is Stop.SATURATED or stop is Stop.SETTLED)
        except BaseException as error:
            self.abandon()
            if not isinstance(error, deadline.OutOfTimeError):
                raise
            self.stop = Stop.TIME_LIMIT
        finally:
            self._forget()
            self._describe_later()

    def _may_derive(self) -> bool:
        """Tell whether the facts may go on. Past a timeout they do if an extraction follows, which needs them."""
        return not (self._is_persistent and self.core.limits.out_of_time)

    def finish(self) -> Expr:
        """Return the first root's cheapest term, which is lowered once more if it is new. This ends the iterations.

        Under computed costs it is just the last that was put aside, or else any equal one.
        """
        root, options = self.roots[0], self._options
        lowers = self.core.normalises and bool(self.iterations) and not options.rules.replaces
        try:
            with self._in_time():
                if self.is_open:
                    self.derive(is_last=options.effort != "max" or self.core.limits.goes_uphill)
                for _ in range(_FINAL_LOWERINGS if self.is_open and not options.computes_costs else 0):
                    best = self.cheapest(root)
                    merge = self._lowerer.lower(best) if lowers else None
                    if merge is None or merge.after.cost >= best.cost:
                        break
                    self.database.perform(Add((), (merge,)))
                    self._best[root], self.iterations[-1].nodes = merge.after, self.database.size
        except deadline.OutOfTimeError:
            self.abandon()
            self.stop = Stop.TIME_LIMIT
        except LimitError:  # a literal too long to hold; what was found before still stands
            self.stop = Stop.NODE_LIMIT
        self._forget()
        return self.best_so_far

    @property
    def best_so_far(self) -> Expr:
        """The first root's cheapest term when it was last extracted."""
        best = self._best[self.roots[0]]
        is_stale = self._options.computes_costs or (self._options.rules.replaces and best is self.roots[0])
        return self._aside if self._aside is not None and (is_stale or self._aside.cost < best.cost) else best

    def cheapest(self, term: Expr) -> Expr:
        """Return the cheapest term that equals an added one, which may be unsafe to put in its place."""
        is_hurried = self.core.limits.timed and term in self.roots[:1]
        best = self._no_dearer_than(term, self.best_so_far if is_hurried else self._best.get(term, term))
        if term in self._best:
            self._best[term] = best
            self._aside = None if self._options.rules.replaces else self._aside  # which may have been replaced since
        return best

    def _no_dearer_than(self, term: Expr, known: Expr) -> Expr:
        """Return the cheapest equal of a term. In a large e-graph, that is `known` unless something costs less."""
        may_stay = not (self.database.is_small or self._options.rules.replaces)
        if may_stay and self.database.least_cost(term) == known.cost:
            return known
        contents = self.database.cheapest([term], self.preferred)
        return contents.best[contents.roots[0]]

    def contents(self) -> Contents:
        """Return the whole e-graph, with its properties."""
        if self._contents is None:
            was_open = self.is_open
            self._contents = self.database.contents(self.preferred)
            if not was_open:
                self.close()
        return self._contents

    def graph(self) -> Graph:
        """Return a copy of the whole e-graph, which starts with the terms that were added."""
        if self._graph is None:
            contents = self.contents()
            graph = Graph(contents.given)
            graph.update(contents)
            self._graph = graph
        return self._graph

    def history(self, detailed: bool = False) -> SearchHistory:
        """Return the log of all that was done, by doing it again."""
        if True in self._histories:
            return self._histories[True]
        if detailed not in self._histories:
            self._histories[detailed] = SearchHistory(self.core, self._database.journal, self.preferred, detailed)
        return self._histories[detailed]

    def _describe_later(self) -> None:
        """Have the details of the iterations worked out when they are first read.

        What is done to a kept e-graph after a run is no part of its last iteration, whereas what `finish` does is.
        """
        journal = self._database.journal.copy() if self._is_persistent else self._database.journal
        describe = partial(complete, list(self.iterations), self.core, journal, self.preferred)
        for iteration in self.iterations:
            iteration.defer(describe)

    def _forget(self) -> None:
        self._histories, self._graph, self._contents = {}, None, None

    def _in_time(self) -> AbstractContextManager[None]:
        """Return the deadline for egglog's work. A kept e-graph has none, since to wait is quicker than to rebuild."""
        left = self.core.limits.seconds_left
        return deadline.within(None if left is None or self._is_persistent else left + _OVERTIME)

    def _seconds_left(self) -> float:
        """Return the time that is left, less what it will take to extract from the nodes that are new."""
        left = self.core.limits.seconds_left
        extraction = 0 if self._is_persistent else (self.size - self._scored * 0.8) * SCORING_SECONDS
        extraction = self.size * _PRICING_SECONDS if extraction and self._options.computes_costs else extraction
        return math.inf if left is None else left - extraction

    def _reason_to_stop(self, goal: Callable[[], bool] | None, schedule: Schedule) -> Stop | None:
        if goal is not None and goal():
            return Stop.GOAL
        if not self.roots:
            return Stop.SATURATED
        if self._database.has_clash and self._options.blames:  # a rule is unsound, and soon all terms would be equal
            return Stop.SETTLED
        if self._seconds_left() <= 0:
            return Stop.TIME_LIMIT
        if self._database.size >= schedule.max_nodes:
            return Stop.NODE_LIMIT
        if len(self.iterations) < self.core.limits.iterations:
            return None
        return Stop.NODE_LIMIT if self._lacked_room else Stop.ITERATION_LIMIT

    def _iterate(self, active: ActiveRules, schedule: Schedule, lowers: bool) -> Stop | None:
        """Run one iteration, and return the reason to stop if it gives one."""
        database, started = self._database, time.perf_counter()
        database.perform(Begin())
        self.iterations.append(iteration := Iteration(nodes=database.size))
        if self.core.log is not None:
            self.core.log.iteration = len(self.iterations)
        iterations_left = self.core.limits.iterations - len(self.iterations)
        rules = egglog_rules(database, pruned := schedule.pruned(active, iterations_left))
        lowers = lowers and self._has_arithmetic()
        whole = self._read(whole=True) if lowers and database.size <= _LOWERED_NODES else None
        bounds = schedule.affordable(rules, whole)
        matches_too_often = len(bounds) < len(rules)
        # A rule must not run without the companion that finds its exceptions.
        unchecked = {r.source.name for r in rules if r not in bounds and r.source and r.source.rewrite.finds_exceptions}
        bounds = {r: bound for r, bound in bounds.items() if bound and not (r.source and r.source.name in unchecked)}
        is_long = self.core.limits.timed and not self._is_persistent and sum(bounds.values()) > _LONG_STEP
        is_due = not (self._scored or self._is_persistent) and database.size > _FIRST_EXTRACTION
        is_worth_it = self.core.limits.timed or not self._options.computes_costs  # under which all must be read
        if (is_long or is_due or time.monotonic() > self._next_extraction) and is_worth_it:
            self._put_best_aside()

        replies, has_overflowed = Replies(), False
        try:
            has_marked = self._prepare([rule for rule in bounds if rule.kind is not Kind.ALLOW], schedule, replies)
            asking = [*bounds, *self._analysis.rules(database)]
            self._consult(asking, schedule.max_nodes, lowers, None if has_marked else whole, replies)
        except deadline.OutOfTimeError:
            raise
        except LimitError:  # the rules built a literal too long to hold; what was found before still stands
            has_overflowed = True
        rewrites = {rule: bound for rule, bound in bounds.items() if rule.kind is Kind.REWRITE}
        if replies.answers:
            database.perform(Grants(tuple(replies.answers)))
        has_marked = self._prepare(list(bounds), schedule, replies)
        database.perform(Note(tuple(rewrites), tuple(replies.notes), replies.held_back))
        has_joined = database.size > iteration.nodes  # a guard's terms
        ready = {rule: bound for rule, bound in rewrites.items() if not database.awaits_an_answer(rule)}
        step = schedule.step(ready, replies.growth, iterations_left)
        if replies.merges:
            database.perform(Add((), tuple(replies.merges)))
        has_derived = self._derive(self._may_derive)
        self._forget()
        iteration.nodes, iteration.seconds = database.size, time.perf_counter() - started

        self._lacked_room = step.lacked_room
        if has_overflowed:
            return Stop.NODE_LIMIT
        if step.lacked_time:
            return Stop.TIME_LIMIT
        if step.changed or replies.merges or has_joined or has_marked or has_derived or self._seconds_left() <= 0:
            return None
        if step.lacked_room or not replies.is_complete or matches_too_often or database.is_incomplete:
            return Stop.NODE_LIMIT
        if pruned != active:
            schedule.stop_pruning()
            return None
        if lowers and self._lowerer.has_more:
            return None
        # A match that was dropped for its cost could still add something.
        return self.core.limits.reached or (Stop.SETTLED if self.core.has_pruned else Stop.SATURATED)

    def _prepare(self, rules: Sequence[EgglogRule], schedule: Schedule, replies: Replies) -> bool:
        """Compute what some rules ask for, and mark where their `unless` holds. Tell whether that did anything."""
        database = self._database
        entries, marked = len(database.journal.entries), False

        def computed() -> bool:
            replies.is_complete &= compute(database, rules, self.calls, partial(self._has_room, schedule.max_nodes))
            return replies.is_complete

        # While a request is open, an exception may be provable and not yet proved.
        kinds = (Kind.MARK, Kind.ALLOW) if computed() else (Kind.MARK,)
        if marks := tuple(rule for rule in rules if rule.kind in kinds):
            marked = database.perform(Derive(marks))
            computed()
        return marked or len(database.journal.entries) > entries + bool(marks)

    def _has_room(self, max_nodes: int, growth: int) -> bool:
        return self._database.size + growth < max_nodes and self._seconds_left() > 0

    def _consult(
        self, rules: Sequence[EgglogRule], max_nodes: int, lowers: bool, whole: Contents | None, replies: Replies
    ) -> None:
        """Grant the rules' requests, and lower the new terms. `whole` is the e-graph, if it has been read."""
        database = self._database
        asked = database.ask([rule for rule in rules if rule.kind in (Kind.GUARD, Kind.MATCH)])
        if not (asked or lowers):
            return
        if whole is None:
            contents = self._read(bool(database.flags & IMPURE), asked)  # the order of impure operands needs the whole
        else:
            contents = whole
            contents.tables |= database.engine.read(asked) if asked else {}
        may_go_on = partial(self._has_room, max_nodes)
        if asked:
            self._requests.answer(database, contents, rules, may_go_on, len(self.iterations), replies)
        if lowers:
            self._lowerer.step(contents, may_go_on, len(self.iterations), replies)

    def _read(self, whole: bool, asked: Sequence[str] = ()) -> Contents:
        database = self._database
        mirrors = [table.matched for table in database.tables if whole and table.matched != table.name]
        mirrors += [table.name for table in database.program.sorts.values()]
        contents = database.cheapest(self.roots, self.preferred, asked, whole, mirrors)
        self._best.update(zip(self.roots, map(contents.best.__getitem__, contents.roots), strict=True))
        return contents

    def _has_arithmetic(self) -> bool:
        """Tell whether lowering can know anything of the e-graph's terms that the rules in egglog do not."""
        operators = [table.sample.op for table in self._database.tables]
        is_known = any(not isinstance(op, DeclaredOp) or op.definition is not None for op in operators)
        return is_known or bool(self.core.assumptions or self.core.scopes.binders)

    def _put_best_aside(self) -> None:
        if self._options.computes_costs:
            contents = self.database.contents(self.preferred)
            root = contents.find(self.roots[0])
            assert root is not None
            with suppress(CostError):  # a later iteration may yet make the cost known
                self._aside = Formulas(self.core, contents, self.calls).cheapest(root)[0]
        else:
            self._aside = self._no_dearer_than(self.roots[0], self.best_so_far)
        self._scored, self._next_extraction = self.size, time.monotonic() + _EXTRACTION_INTERVAL
