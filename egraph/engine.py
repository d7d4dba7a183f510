"""From queries to runs: lower each, saturate those that may gain, and pick the cheapest safe term."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from quotient.extraction.terms import Selection, require_solver
from quotient.facts.prover import CLAIM_STEPS
from quotient.ir import deadline, ops
from quotient.ir.errors import ContradictionError, EngineError, LimitError, QuotientError, UndefinedError
from quotient.limits import Limits, Stop
from quotient.lowering.lowering import Lowering
from quotient.matching.library import library_for
from quotient.options import Options
from quotient.query import Query
from quotient.report import Report
from quotient.run import Run
from quotient.saturation.greedy import Greedy
from quotient.saturation.search import Lowered, Merge, Search

if TYPE_CHECKING:
    from quotient.explanation.blame import Audit

T = TypeVar("T")

_WIDE_SEARCHES = 12  # at a time, since each may grow to the node limit
_PATIENCE = 1.0  # seconds for which a search waits for others to share egglog with
_OVERTIME = 0.4  # seconds past the timeout in which a stage may wind up, and so keep what it has gained


def solve(queries: Sequence[Query], options: Options) -> list[Run | QuotientError]:
    """Each query's run, or its error. The answers are those that the queries get alone."""
    return solve_and_keep(queries, options, lambda run: run)


def solve_and_keep(queries: Sequence[Query], options: Options, keep: Callable[[Run], T]) -> list[T | QuotientError]:
    """As `solve`, keeping only a part of each run. The rest is freed while it is still in the processor's cache."""
    return list(solve_in_turn(queries, options, keep))


def solve_in_turn(queries: Sequence[Query], options: Options, keep: Callable[[Run], T]) -> Iterator[T | QuotientError]:
    """As `solve_and_keep`, with each answer as soon as those before it are known. Ctrl-C loses none of these."""
    if not options.default_cost:
        if all(query.proving for query in queries):  # a verdict has no cost
            options = replace(options, cost="tree", prices=None)
        require_solver(options)
    kept: dict[int, T | QuotientError] = {}
    searching: dict[Search, tuple[int, _Job]] = {}

    def start(place: int) -> None:
        job = _Job(queries[place], options)
        if job.search is not None and job.error is None:
            searching[job.search] = place, job
        else:
            finish(place, job)

    def finish(place: int, job: _Job) -> None:
        outcome = job.outcome()
        kept[place] = outcome if isinstance(outcome, QuotientError) else keep(outcome)

    def advance(search: Search, renamed: bool) -> bool:
        if not (goes_on := searching[search][1].advance(renamed)):
            finish(*searching[search])
            del searching[search]
        return goes_on

    def saturate() -> None:
        from quotient.saturation.rounds import run_rounds  # loads egglog

        try:
            run_rounds(list(searching), options, advance)
        except EngineError as error:
            for place, _ in searching.values():
                kept[place] = error if len(queries) == 1 else solve_and_keep([queries[place]], options, keep)[0]
            searching.clear()

    given, due = 0, 0.0
    try:
        for place in range(len(queries)):
            with _CollectorPaused():
                if not searching:
                    due = time.monotonic() + _PATIENCE
                start(place)
                full = place == len(queries) - 1 or (options.explores and len(searching) >= _WIDE_SEARCHES)
                if searching and (full or time.monotonic() > due):
                    saturate()
            while given in kept:
                yield kept.pop(given)
                given += 1
    except KeyboardInterrupt:
        while given in kept:
            yield kept.pop(given)
            given += 1
        raise


class _CollectorPaused:
    """Terms are made by the thousand and live until their query ends, so looking for garbage meanwhile finds none."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        if self._was_enabled:  # otherwise another thread may have paused it, and be about to enable it
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()


class _Job:
    """One query on its way. A failure is kept, and disturbs no other query."""

    def __init__(self, query: Query, options: Options) -> None:
        self._query = query
        self._options = options
        self._limits = Limits(options)
        self._limits.pause()
        self.error: QuotientError | None = None
        self.search: Search | None = None
        self._greedy: list[Merge] = []
        self._audited = options.validate or (options.user_rules and options.blames)
        self._audit: Audit | None = None
        with self._working():
            stop = self._begin() if options.timeout is None else self._begin_in_time(options.timeout + _OVERTIME)
            if self._audited:
                from quotient.explanation.blame import Audit  # so that other runs do not load it

                self._audit = Audit(query, options, self._lowering)
                self._audit.lowered(self._greedy)
            self._report = Report(query.expr.cost, self._selection.best.cost, stop or Stop.LOWERED)
            if stop is None:
                self.search = Search(self._lowering, options, self._limits)
            elif stop is Stop.SETTLED or stop is Stop.LOWERED:
                self._selection.optimal = options.cost == "tree" or options.exact

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._limits.resume()
        try:
            yield
        except QuotientError as error:
            self.error = error
        except RecursionError:
            self.error = LimitError("the rules or definitions nest too deeply for Python's stack")
        finally:
            self._limits.pause()

    def _begin(self) -> Stop | None:
        self._read(self._query)
        return self._lower() if self._options.builtin else self._rewrite_as_written()

    def _begin_in_time(self, seconds: float) -> Stop | None:
        try:
            with deadline.within(seconds):
                return self._begin()
        except deadline.OutOfTimeError:
            if not hasattr(self, "_selection"):
                self._read(replace(self._query, assumptions=()))  # the input is its own answer, and needs none
            return Stop.TIME_LIMIT

    def _read(self, query: Query) -> None:
        options = self._options
        self._lowering = Lowering(query, library_for(options.rules), self._limits, not options.explores, options.traced)
        self._selection = Selection(self._lowering, options)

    def _lower(self) -> Stop | None:
        """The reason to stop here, if there is one."""
        lowering, options = self._lowering, self._options
        if self._query.proving and not options.explores and lowering.is_contingent():
            return Stop.SETTLED
        normal = lowering.normal_form(lowering.input)
        if options.effort == "full":
            normal = lowering.look_closer(normal, CLAIM_STEPS if self._query.proving else CLAIM_STEPS // 5)
        lowered = lowering.spell(lowering.finish(normal))
        self._greedy.append(Merge(lowering.input, lowered, Lowered(True)))
        taken = self._selection.offer(lowered)
        if self._limits.reached is not None:
            return self._limits.reached
        if options.effort == "fast":
            return Stop.LOWERED
        if self._selection.best.op is ops.CONST and options.prices is None:  # nothing is cheaper, shared or not
            return Stop.SETTLED
        if taken and not options.explores and not lowering.has_leads(normal):
            return Stop.SETTLED
        return None

    def _rewrite_as_written(self) -> Stop | None:
        """Fast effort without the built-in normal form."""
        if self._options.effort != "fast":
            return None
        greedy = Greedy(self._lowering)
        self._greedy = greedy.merges
        self._selection.offer(greedy.result)
        return self._limits.reached or Stop.LOWERED

    def advance(self, renamed: bool) -> bool:
        """Whether the search goes on."""
        assert self.search is not None
        with self._working():
            if self._audit is not None:
                self._audit.searched(self.search)
            self.search.advance(renamed)
        return self.error is None and self.search.stop is None

    def outcome(self) -> Run | QuotientError:
        if self.error is None and self.search is not None:
            with self._working():
                self._extract(self.search)
        if self._audited:
            with self._working():
                self._audit_at_end()
        if self.error is not None:
            return self.error
        return Run(self._query, self._options, self._selection, self.search, self._report, solve, self._greedy)

    def _audit_at_end(self) -> None:
        if isinstance(self.error, ContradictionError | UndefinedError):
            from quotient.explanation.blame import blame_for_error

            blame_for_error(self._query, self._options)
        elif self.error is None and self._audit is not None:
            if self.search is not None:
                self._audit.searched(self.search)
            elif self._options.builtin:
                self._audit.as_written(self._lowering.input)

    def _extract(self, search: Search) -> None:
        assert search.stop is not None
        self._report.stop, self._report.iterations = search.stop, search.iterations
        left = self._limits.seconds_left
        self._selection.search(search, None if left is None else left + _OVERTIME)
