"""Many queries, answered in order. Only a few chunks are alive at once, however long the batch.

Queries are cut into chunks, and about two chunks for each worker are under way. Answers are taken from the oldest. If a
chunk fails, as when its worker dies, each of its queries is run again alone, so that only the culprit gets an error.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from quotient.batch.chunk import AnswerOrError, Chunk, Interrupted, Request, Task, answer_chunk, answer_task, as_error
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.expr import TRUE, Expr
from quotient.ir.notations.foreign import warn
from quotient.query.model import as_facts, as_term, check_size, make_query
from quotient.query.options import Options

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

CHUNK_SIZE = 100
_LARGE = 5_000  # characters or cost of a query that others should not wait for


def stream(
    queries: Iterable[object],
    options: Options,
    *,
    proving: bool,
    assume: object = None,
    jobs: int = 1,
    executor: Executor | None = None,
) -> Generator[AnswerOrError, None, None]:
    """Return an outcome for each query, which is an expression, a pair `(expr, assume)`, or an error to pass through.

    What is wrong with the whole batch is raised at once. Close the generator to end its workers early.
    """
    if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise UsageError(f"a batch takes a list of queries, not {type(queries).__name__}")
    if type(jobs) is not int or jobs < 1:
        raise UsageError(f"jobs must be an integer of at least 1, not {jobs!r}")
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise UsageError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
    shared = as_facts(assume)
    # A bad shared fact is one error, not one for each query.
    make_query(TRUE, shared, options.rules, proving=False, notation=options.notation, on_notes=lambda notes: None)
    chunks = _chunks(_request(query, shared) for query in queries)
    if executor is None and jobs == 1:
        return _warning(outcome for chunk in chunks for outcome in answer_chunk(chunk, options, proving))
    return _warning(_Dispatcher(options, proving, jobs, executor).run(chunks))


def _warning(outcomes: Generator[AnswerOrError, None, None]) -> Generator[AnswerOrError, None, None]:
    """Pass outcomes on, and give each distinct warning about their texts once."""
    given: set[str] = set()
    with closing(outcomes):
        for outcome in outcomes:
            if not isinstance(outcome, QuotientError) and outcome.notes:
                warn(note for note in dict.fromkeys(outcome.notes) if note not in given)
                given.update(outcome.notes)
            yield outcome


def _request(query: object, shared: tuple[Expr | str, ...]) -> Request | QuotientError:
    if isinstance(query, QuotientError):
        return query
    try:
        pair = query if isinstance(query, tuple | list) else (query, None)
        if len(pair) != 2:
            raise UsageError(f"a query is an expression or a pair (expr, assume), but this has {len(pair)} items")
        if isinstance(pair[0], Expr):
            check_size(pair[0])  # before the work of sending it to a worker
        return Request(as_term(pair[0]), shared + as_facts(pair[1]))
    except QuotientError as error:
        return error


def _chunks(requests: Iterator[Request | QuotientError]) -> Iterator[Chunk]:
    chunk: list[Request | QuotientError] = []
    for request in requests:
        if chunk and isinstance(request, Request) and _size(request.expr) > _LARGE:
            yield chunk
            chunk = []
        chunk.append(request)
        if len(chunk) >= CHUNK_SIZE:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _size(expr: Expr | str) -> int:
    return len(expr) if isinstance(expr, str) else expr.cost


class _Dispatcher:
    """Keeps workers supplied with chunks, and gets back what a failed worker took with it."""

    def __init__(self, options: Options, proving: bool, jobs: int, executor: Executor | None) -> None:
        from quotient.engine.pool import ProcessPool  # most programs never need its imports

        self.options = options
        self.proving = proving
        self.workers = jobs if jobs > 1 else os.cpu_count() or 1  # an executor does not tell its size
        self.pool = ProcessPool(jobs)  # starts no process until it is used
        self.executor = self.pool if executor is None else executor
        self.pending: deque[tuple[Chunk, Future[list[AnswerOrError] | None]]] = deque()

    def run(self, chunks: Iterable[Chunk]) -> Generator[AnswerOrError, None, None]:
        pending = self.pending
        try:
            for count, chunk in enumerate(chunks):
                pending.append((chunk, self._submit(chunk, with_rules=count < self.workers)))
                while pending and (len(pending) > 2 * self.workers or pending[0][1].done()):
                    yield from self._collect()
            while pending:
                yield from self._collect()
        except KeyboardInterrupt:
            self.pool.interrupt()
            yield from self._salvage()
            raise
        finally:
            for _, future in pending:
                future.cancel()
            self.pool.shutdown(cancel_futures=True)

    def _submit(self, chunk: Chunk, *, with_rules: bool) -> Future[list[AnswerOrError] | None]:
        from concurrent.futures import BrokenExecutor

        task = Task.pack(chunk, self.options, self.proving, with_rules=with_rules)
        try:
            return self.executor.submit(answer_task, task)
        except BrokenExecutor:  # the caller's, after one of its workers died
            self.executor = self.pool
            return self.pool.submit(answer_task, task)

    def _collect(self) -> list[AnswerOrError]:
        """Wait for the first pending chunk. It stays pending meanwhile, for `_salvage`."""
        chunk, future = self.pending[0]
        try:
            while (outcomes := future.result()) is None:
                future = self._submit(chunk, with_rules=True)
                self.pending[0] = chunk, future
        except Exception:
            outcomes = list(map(self._rescue, chunk))
        self.pending.popleft()
        return outcomes

    def _salvage(self) -> Iterator[AnswerOrError]:
        """After Ctrl-C, yield the finished outcomes up to the first that is missing."""
        for _, future in self.pending:
            if not future.done() or future.cancelled():
                return
            if isinstance(error := future.exception(), Interrupted):
                yield from error.finished
            if error is not None or (outcomes := future.result()) is None:
                return
            yield from outcomes

    def _rescue(self, request: Request | QuotientError) -> AnswerOrError:
        """Run a failed chunk's query alone and in our own pool, where it can take nothing else down."""
        outcomes, with_rules = None, False
        try:
            while outcomes is None:
                task = Task.pack([request], self.options, self.proving, with_rules=with_rules)
                outcomes, with_rules = self.pool.submit(answer_task, task).result(), True
        except Exception as error:
            return as_error(error)
        return outcomes[0]
