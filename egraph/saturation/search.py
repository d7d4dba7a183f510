"""Equality saturation for one query: iterate until a limit, a goal or a fixed point.

In an iteration, egglog's rules first leave their requests, and Python answers them. Then egglog applies the rules, and
Python adds what it made meanwhile: the matches that were asked of it, and the lowered forms of new terms. All of these
see the e-graph as it was when the iteration began. Last, the facts bring the properties up to date.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from quotient.core import Core
from quotient.ir import deadline
from quotient.ir.declared import is_merged
from quotient.ir.errors import LimitError
from quotient.ir.expr import IMPURE, Expr, postorder
from quotient.query.options import Options
from quotient.query.report import Iteration, Stop
from quotient.saturation.active import ActiveRules, egglog_rules, named_rules, usual_rules
from quotient.saturation.analysis import Analysis, stated_by
from quotient.saturation.best import BestTerms
from quotient.saturation.calls import compute_and_mark
from quotient.saturation.compiler import EgglogRule, Kind
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.graph import Graph
from quotient.saturation.history import SearchHistory, complete
from quotient.saturation.journal import Add, Assume, Begin, Grants, Note, Push
from quotient.saturation.lowerer import Lowerer
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.program import program_for
from quotient.saturation.reading import read_whole
from quotient.saturation.requests import Replies, Requests
from quotient.saturation.schedule import Schedule

_THREADED_NODES = 20_000  # under a higher node limit, one of egglog's commands can take over a second
_LOWERED_NODES = 10_000  # in a larger e-graph, only the cheapest terms of the roots are lowered
_OVERTIME = 1.2  # seconds past the timeout, after which the work in hand is given up
_FINAL_LOWERINGS = 3


class Search:
    """One e-graph, and the work of saturating it. Terms have the core's identities.

    One that `is_persistent` outlives its runs, and may be used from any thread. Any other ends in one extraction,
    for which it keeps back time and puts its best term aside.
    """

    def __init__(self, core: Core, options: Options, is_persistent: bool = False) -> None:
        self.core = core
        self.preferred: set[Expr] = set()  # the terms that win ties
        self.iterations: list[Iteration] = []
        self.stop = Stop.SATURATED
        self.explores = options.explores
        self._options = options
        self._lacked_room = False  # in the last iteration
        self._is_persistent = is_persistent
        threaded = is_persistent or (options.max_nodes or 0) > _THREADED_NODES
        self._database = Database(program_for(options.rules), threaded)
        self.calls = options.rules.calls()
        self._best = BestTerms(core, options, self.preferred, self.calls, is_persistent)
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
    def roots(self) -> list[Expr]:
        """The terms whose cheapest forms matter. The first is the query's."""
        return self._best.roots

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
        self._best.add(term)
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
            self._best.terms[term] = lowered
        if self.core.normalises and self._database.program.merged_sorts:  # lowering does not look into such reads
            args = [arg for node in postorder(term) if is_merged(node.op) for arg in node.args]
            if merges := tuple(filter(None, map(self._lowerer.lower_again, args))):
                self.database.perform(Add((), merges))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo, at the end of a `with` block, all that was done within it."""
        best, preferred = dict(self._best.terms), set(self.preferred)
        self.database.perform(Push())
        try:
            yield
        finally:
            self._database.pop()
            self.preferred = preferred
            self._best.restore(best, preferred)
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
        self._best.start_run()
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
                    self._best.terms[root], self.iterations[-1].nodes = merge.after, self.database.size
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
        return self._best.so_far

    def cheapest(self, term: Expr) -> Expr:
        """Return the cheapest term that equals an added one, which may be unsafe to put in its place."""
        return self._best.extract(self.database, term)

    def contents(self) -> Contents:
        """Return the whole e-graph, with its properties."""
        if self._contents is None:
            was_open = self.is_open
            self._contents = read_whole(self.database, self.preferred)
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
        return math.inf if left is None else left - self._best.seconds_to_extract(self.size)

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
        lowers = lowers and self._lowerer.knows_more(table.sample for table in database.tables)
        whole = self._best.read(database, whole=True) if lowers and database.size <= _LOWERED_NODES else None
        bounds = schedule.affordable(rules, whole)
        matches_too_often = len(bounds) < len(rules)
        # A rule must not run without the companion that finds its exceptions.
        unchecked = {r.source.name for r in rules if r not in bounds and r.source and r.source.rewrite.finds_exceptions}
        bounds = {r: bound for r, bound in bounds.items() if bound and not (r.source and r.source.name in unchecked)}
        self._best.put_aside_if_due(database, sum(bounds.values()))

        replies, has_overflowed, has_room = Replies(), False, partial(self._has_room, schedule.max_nodes)
        try:
            early = [rule for rule in bounds if rule.kind is not Kind.ALLOW]
            has_marked = compute_and_mark(database, early, self.calls, has_room, replies)
            asking = [*bounds, *self._analysis.rules(database)]
            self._consult(asking, schedule.max_nodes, lowers, None if has_marked else whole, replies)
        except deadline.OutOfTimeError:
            raise
        except LimitError:  # the rules built a literal too long to hold; what was found before still stands
            has_overflowed = True
        rewrites = {rule: bound for rule, bound in bounds.items() if rule.kind is Kind.REWRITE}
        if replies.answers:
            database.perform(Grants(tuple(replies.answers)))
        has_marked = compute_and_mark(database, list(bounds), self.calls, has_room, replies)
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
            # The order of impure operands needs the whole e-graph.
            contents = self._best.read(database, bool(database.flags & IMPURE), asked)
        else:
            contents = whole
            contents.tables |= database.engine.read(asked) if asked else {}
        may_go_on = partial(self._has_room, max_nodes)
        if asked:
            self._requests.answer(database, contents, rules, may_go_on, len(self.iterations), replies)
        if lowers:
            self._lowerer.step(contents, may_go_on, len(self.iterations), replies)
