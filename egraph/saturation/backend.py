"""The only module that speaks to egglog.

An `Engine` is one egglog e-graph. It is given a program as a mapping from names to declarations, and declares each
name when it is first used, so that a query pays only for the operators and rules that it meets.

A running egglog command cannot be interrupted. So an engine that may grow large lives in a thread of its own, and its
caller waits for each command: Ctrl-C or a deadline then ends the wait at once, and the engine is given up.
"""

from __future__ import annotations

import atexit
import logging
import math
import os
import queue
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from quotient.ir import deadline
from quotient.ir.errors import EngineError

if TYPE_CHECKING:
    from egglog.bindings import EGraph, Value, _Command

T = TypeVar("T")
Row: TypeAlias = tuple[int, ...]  # a table's inputs and then its output; an e-class is its id, until the next change
Handle: TypeAlias = "Value"  # an e-class, until the next change

SUBSUMED = "subsumed "  # before a table's name: those of its rows that no rule matches any more

_NAME = re.compile(r"[A-Za-z][\w-]*")
_LOGGERS = ("egglog", "egglog_bridge", "egglog_core_relations", "egglog_experimental", "graphviz._tools")
_BYTES_PER_RULE_RUN = 300  # egglog keeps a report of every run, for good
_BYTES_PER_ROW = 100  # and never frees an e-class id


@cache
def _bindings() -> ModuleType:
    """Import egglog, which is slow, and keep its running commentary out of the host program's log."""
    for logger in map(logging.getLogger, _LOGGERS):
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.ERROR)
    from egglog import bindings

    return bindings


def _is_version_13() -> bool:
    """Tell whether egglog is loaded, and is the version that Python 3.11 gets."""
    bindings = sys.modules.get("egglog.bindings")
    return bindings is not None and not hasattr(bindings.EGraph, "num_threads")


class Engine:
    """One egglog e-graph. After any exception it is closed, since its state is then unknown.

    Unless it is `threaded`, it belongs to the thread that made it: egglog 13 lets no other thread use or free it.
    """

    def __init__(self, program: Mapping[str, str], threaded: bool) -> None:
        self.threaded = threaded
        self.waste = 0  # bytes that egglog will not free while the engine lives, roughly
        self._program = program
        self._declared: set[str] = set()
        self._combined: dict[tuple[str, ...], str] = {}
        self._parsed: dict[str, list[_Command]] = {}
        self._integers: dict[int, Value] = {}
        self._scopes: list[tuple[set[str], dict[tuple[str, ...], str]]] = []
        _bindings()
        self._host: _Host | None = _ThreadHost() if threaded else _Host()

    @property
    def is_open(self) -> bool:
        return self._host is not None and self._host.is_usable

    def close(self) -> None:
        """Free the e-graph now: a traceback may carry this object to another thread."""
        host, self._host = self._host, None
        if host is not None:
            host.close()

    def run(self, rulesets: Sequence[str]) -> bool:
        """Run some rulesets once, all on the same state of the e-graph, and tell whether that changed it."""
        if not rulesets:
            return False
        self.waste += len(rulesets) * _BYTES_PER_RULE_RUN

        def run(egraph: EGraph) -> bool:
            name = rulesets[0] if len(rulesets) == 1 else self._combine(egraph, tuple(rulesets))
            return bool(self._execute(egraph, f"(run {name} 1)")[0].report.updated)

        return self._call(run)

    def run_in_turn(self, rulesets: Iterable[str]) -> None:
        """Run some rulesets once each, one after another."""
        if names := list(rulesets):
            self.waste += len(names) * _BYTES_PER_RULE_RUN
            self._call(lambda egraph: self._execute(egraph, f"(run-schedule (seq {' '.join(names)}))", keep=False))

    def set(self, function: str, value: int) -> None:
        """Give a function of no arguments an integer value."""
        self._call(lambda egraph: self._execute(egraph, f"(set ({function}) {value})", keep=False))

    def load(self, table: str, rows: Sequence[Sequence[int | str]]) -> None:
        """Add rows to a table of integers and numerals. A file is egglog's only bulk input."""
        self.waste += len(rows) * _BYTES_PER_ROW
        text = "".join(["\t".join(map(str, row)) + "\n" for row in rows])

        def load(egraph: EGraph) -> None:
            self._declare(egraph, table)
            os.makedirs(
                tempfile.gettempdir(), exist_ok=True
            )  # it may have been cleaned away under a long-lived process
            descriptor, path = tempfile.mkstemp(prefix="quotient-")
            try:
                with open(descriptor, "w", encoding="ascii") as file:
                    file.write(text)
                egraph.run_program(_bindings().Input(_bindings().PanicSpan(), table, path))
            finally:
                os.unlink(path)

        self._call(load)

    def sizes(self) -> dict[str, int]:
        """Return the number of rows in each table that has any."""
        sizes = self._call(lambda egraph: self._execute(egraph, "(print-size)")[0].sizes)
        return {name: size for name, size in sizes if size}

    def read(self, tables: Iterable[str]) -> dict[str, list[Row]]:
        """Return the rows of some tables, in no fixed order."""

        def read(egraph: EGraph) -> dict[str, list[Row]]:
            functions, number = egraph.freeze().functions, egraph.value_to_i64
            found = {}
            for name in tables:
                rows = functions[table].rows if (table := name.removeprefix(SUBSUMED)) in functions else []
                rows = rows if table == name else [row for row in rows if row.subsumed]
                found[name] = [(*map(number, row.inputs), number(row.output)) for row in rows]
            return found

        return self._call(read)

    def read_integers(self, table: str) -> list[Row]:
        """Return the rows of a table of integers. Unlike `read`, this does not touch the other tables."""
        printed = self._call(lambda egraph: str(self._execute(egraph, f"(print-function {table} :mode csv)")[0]))
        return [tuple(map(int, line.split(",")[1:])) for line in printed.split()]

    def lookup(self, table: str, *inputs: int | Handle) -> Handle | None:
        """Return the output of a table's row, if it has one with these inputs."""
        return self._call(lambda egraph: self._lookup(egraph, table, inputs))

    def integer(self, table: str, *inputs: int | Handle) -> int | None:
        """Look a row up in a table whose output is an integer."""

        def integer(egraph: EGraph) -> int | None:
            value = self._lookup(egraph, table, inputs)
            return None if value is None else egraph.value_to_i64(value)

        return self._call(integer)

    def push(self) -> None:
        """Keep a copy of the e-graph for `pop` to go back to."""
        self._call(lambda egraph: self._execute(egraph, "(push)"))
        self._scopes.append((set(self._declared), dict(self._combined)))

    def pop(self) -> None:
        self._call(lambda egraph: self._execute(egraph, "(pop)"))
        self._declared, self._combined = self._scopes.pop()
        self._parsed.clear()
        self._integers.clear()

    def _call(self, work: Callable[[EGraph], T]) -> T:
        """Do some work where the e-graph lives, and turn egglog's failures into ours."""
        assert self._host is not None
        try:
            return self._host.call(work)
        except BaseException as error:
            self.close()
            # A Rust panic is not an Exception, and its class cannot be imported.
            is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
            if not is_failure or isinstance(error, deadline.OutOfTimeError):
                raise
            failure = f"the e-graph engine failed: {type(error).__name__}: {error}"
        raise EngineError(failure)

    def _execute(self, egraph: EGraph, text: str, keep: bool = True) -> list[Any]:
        commands = self._parsed.get(text)
        if commands is None:
            self._declare(egraph, text)
            commands = egraph.parse_program(text)
            if keep:
                self._parsed[text] = commands
        return egraph.run_program(*commands)

    def _declare(self, egraph: EGraph, text: str) -> None:
        """Declare the names that a text uses, one at a time: egglog 13 parses in quadratic memory."""
        for name in _NAME.findall(text):
            if name not in self._declared and name in self._program:
                self._declared.add(name)
                self._execute(egraph, self._program[name], keep=False)

    def _combine(self, egraph: EGraph, rulesets: tuple[str, ...]) -> str:
        if rulesets not in self._combined:
            self._declare(egraph, " ".join(rulesets))
            name = self._combined[rulesets] = f"combined-{len(self._combined)}"
            egraph.run_program(_bindings().UnstableCombinedRuleset(_bindings().PanicSpan(), name, list(rulesets)))
            self.waste += len(rulesets) * _BYTES_PER_RULE_RUN
        return self._combined[rulesets]

    def _lookup(self, egraph: EGraph, table: str, inputs: Sequence[int | Handle]) -> Value | None:
        if table not in self._declared:
            return None
        bindings = _bindings()
        for item in inputs:
            if isinstance(item, int) and item not in self._integers:
                self._integers[item] = egraph.eval_expr(bindings.Lit(bindings.PanicSpan(), bindings.Int(item)))[1]
        return egraph.lookup_function(table, [self._integers[i] if isinstance(i, int) else i for i in inputs])


class _Host:
    """Holds an egglog e-graph in the thread that made it."""

    # To free an e-graph, egglog 13 waits for a thread that it started on import. After a fork it would wait for ever.
    _stranded = False
    _living: ClassVar[weakref.WeakSet[_Host]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._egraph: EGraph = _bindings().EGraph()
        if hasattr(self._egraph, "set_no_decomp"):  # new in egglog 14; our joins are too small to gain from splitting
            self._egraph.set_no_decomp(True)
        self._living.add(self)
        if self._stranded:
            self._never_free()

    @property
    def is_usable(self) -> bool:
        return self._thread == threading.get_ident()

    def call(self, work: Callable[[EGraph], T]) -> T:
        try:
            return work(self._egraph)
        except BaseException as error:
            # The frames that it has passed through hold the e-graph, and could free it in another thread.
            raise error.with_traceback(None)  # noqa: B904

    def close(self) -> None:
        if not self.is_usable:  # its thread was ended by a fork or an exit
            self._never_free()
        self._living.discard(self)
        del self._egraph

    @classmethod
    def after_fork(cls) -> None:
        if _is_version_13():
            cls._stranded = True
            for host in cls._living:
                host._never_free()

    def _never_free(self) -> None:
        import ctypes

        # Any reference held from Python would be dropped when the interpreter exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._egraph))


_Task: TypeAlias = "tuple[Callable[[EGraph], Any], Future[Any]] | None"


_unfinished: set[Future[Any]] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Host.after_fork)
    os.register_at_fork(after_in_child=_unfinished.clear)


@atexit.register
def _wait_for_egglog() -> None:
    """Wait for running commands, since egglog 13 aborts the process if one ends while Python shuts down.

    A process that Ctrl-C kills has no need to.
    """
    if _unfinished and _is_version_13() and not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        wait(list(_unfinished))


def is_busy() -> bool:
    """Tell whether egglog is still at a command that was given up, which Python may wait for before it exits."""
    return bool(_unfinished)


class _ThreadHost(_Host):
    """Holds an egglog e-graph in a thread of its own, which does not keep the process from ending."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self._finalizer = weakref.finalize(self, self._tasks.put, None)
        self._finalizer.atexit = False  # to free a large e-graph would only delay the exit
        threading.Thread(target=_serve, args=(self._tasks,), name="quotient-egglog", daemon=True).start()

    @property
    def is_usable(self) -> bool:
        return self._process == os.getpid()

    def call(self, work: Callable[[EGraph], T]) -> T:
        future: Future[T] = Future()
        _unfinished.add(future)
        future.add_done_callback(_unfinished.discard)
        self._tasks.put((work, future))
        try:
            return future.result(None if math.isinf(left := deadline.seconds_left()) else left)
        except TimeoutError:
            raise deadline.OutOfTimeError("the time ran out") from None

    def close(self) -> None:
        self._finalizer()


def _serve(tasks: queue.SimpleQueue[_Task]) -> None:
    host = _Host()
    while (task := tasks.get()) is not None:
        work, future = task
        try:
            future.set_result(host.call(work))
        except BaseException as error:
            future.set_exception(error)
        del task, work, future  # or they would keep the engine alive, and so this thread
    host.close()
