"""The e-graph: the only module that speaks to egglog."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, ClassVar, NamedTuple
from weakref import WeakSet

from quotient.ir.errors import EngineError
from quotient.saturation import program
from quotient.saturation.program import LITERAL, Codes, Pattern, View
from quotient.saturation.terms import Hole, Node, Round, Shape

if TYPE_CHECKING:
    from egglog.bindings import _Command, _CommandOutput

__all__ = ["EGraph", "Hole", "Node", "Round", "Shape"]

# egglog never frees a class id or the report of a rule's run, so an engine is replaced once it holds this much of them.
_MAX_WASTE = 8 << 20
_BYTES_PER_TERM = 100
_BYTES_PER_RULE_RUN = 300

# Links are numbered upwards from here, clear of the caller's terms.
_FIRST_LINK = -(1 << 62)


class EGraph:
    """Numbered terms under congruence closure, matched against fixed patterns.

    What a step reports about some terms never depends on terms that are not connected to them.

    An instance belongs to the thread that made it: egglog 13 lets no other thread use or free it. Discard it after any
    exception, an interrupt included. Under egglog 13, memory stays flat only in a process that was not forked from
    one that had imported egglog: start workers with `spawn`.
    """

    def __init__(self, patterns: Sequence[Shape]) -> None:
        self._codes = Codes()
        self._patterns = [Pattern(shape, self._codes) for shape in patterns]
        self._viewed = len(self._codes) + 1
        self._present = 0  # a bit for each code that is in both a pattern and the graph
        self._names: dict[int, int] = {}  # the class of each term that does not name its own
        self._links = count(_FIRST_LINK)
        with self._guard():
            self._engine = _Engine(self._patterns, self._viewed)

    def step(self, nodes: Sequence[Node], unions: Iterable[tuple[int, int]], *, match: bool = True) -> Round:
        """Add nodes, merge the classes of pairs of terms, and find the matches that this brings.

        A match is reported again only if a class in it, inner ones included, has been merged since. Without `match`,
        the matches wait for the next step that asks for them.
        """
        node_rows, union_rows = self._encode(nodes)
        union_rows += [f"{a}\t{b}\t0\n" for a, b in unions]
        with self._guard():
            engine = self._engine
            plan = engine.plan(self._present)
            engine.load("Nodes", node_rows)
            engine.load("Unions", union_rows)
            engine.run("(run load 1) (run name 1)")
            moved = engine.read("Moved", 2)
            engine.run(f"(run {plan.refresh} 1)")
            engine.waste += plan.rules * _BYTES_PER_RULE_RUN
        # egglog also logs the terms whose class changed only its inner id.
        leaders = [(term, name) for term, name in moved if term >= 0 and self._names.get(term) != name]
        self._names.update(leaders)
        return Round(leaders, self.match() if match else [])

    def match(self, hidden: Iterable[int] = ()) -> list[tuple[int, ...]]:
        """The matches that are waiting. The present nodes of the `hidden` classes take no part, now or later."""
        matches: list[tuple[int, ...]] = []
        with self._guard():
            engine = self._engine
            plan = engine.plan(self._present)
            if rows := [f"{name}\t{name}\n" for name in hidden]:
                engine.load("Moved", rows)  # views drop the rows that hold an outdated name
                engine.run(f"(run {plan.refresh} 1)")
            if plan.widths:
                engine.run(f"(run {plan.match} 1)")
                for width in plan.widths:
                    matches += engine.read(f"Found{width}", width)
                if matches:
                    engine.run("(run drain 1)")
        return matches

    def clear(self) -> None:
        """Forget all terms. Their numbers may be used again."""
        with self._guard():
            if self._engine.waste > _MAX_WASTE and not _Engine.stranded:
                self._engine.close()
                self._engine = _Engine(self._patterns, self._viewed)
                # Drop the codes of heads that no pattern names.
                self._codes = Codes({key: code for key, code in self._codes.items() if code < self._viewed})
            else:
                plan = self._engine.plan(self._present)
                self._engine.run(f"(run {plan.wipe} 1)")
                self._engine.waste += plan.rules * _BYTES_PER_RULE_RUN
        self._present = 0
        self._names.clear()
        self._links = count(_FIRST_LINK)

    def close(self) -> None:
        """Free it now, in its own thread."""
        self._engine.close()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Turn egglog's failures into ours, and give up the engine, whose state is then unknown."""
        try:
            yield
        except BaseException as error:
            if hasattr(self, "_engine"):
                self._engine.close()
            # A Rust panic is not an Exception, and its class cannot be imported.
            if isinstance(error, Exception) or type(error).__name__ == "PanicException":
                raise EngineError(f"the e-graph engine failed: {type(error).__name__}: {error}") from error
            raise

    def _encode(self, nodes: Sequence[Node]) -> tuple[list[str], list[str]]:
        """The rows of `Nodes` and of `Unions` that add these terms. Notes which codes they use."""
        codes, viewed = self._codes, self._viewed
        node_rows: list[str] = []
        union_rows: list[str] = []
        used: set[int] = set()

        def link(left: int, right: int) -> int:
            number, code = next(self._links), codes[head, -arity]
            used.add(code)
            node_rows.append(f"{number}\t{code}\t{left}\t{right}\n")
            return number

        children: Sequence[int]
        for number, head, children, literal in nodes:
            arity = len(children)
            if arity:
                code = codes[head, arity]
                if arity > 2:
                    children = program.pair_up(children, link)
                used.add(code)
                node_rows.append(f"{number}\t{code}\t{children[0]}\t{children[-1]}\n")
            elif (code := codes.get((head, 0), viewed)) < viewed:
                used.add(code)
                node_rows.append(f"{number}\t{code}\t{number}\t{number}\n")
            elif not literal:
                union_rows.append(f"{number}\t{number}\t0\n")  # it needs a class and nothing else
            if literal:
                used.add(LITERAL)
                node_rows.append(f"{number}\t{LITERAL}\t{number}\t{number}\n")
        self._present |= sum(1 << code for code in used if code < viewed)
        return node_rows, union_rows


class _Plan(NamedTuple):
    """The rulesets to run while a certain set of codes is present."""

    refresh: str
    match: str
    wipe: str
    widths: list[int]  # of the matches that it can find
    rules: int  # about how many a step runs


class _Engine:
    """One egglog e-graph, with as much of the program as has been needed so far."""

    # To free an e-graph, egglog 13 waits for a thread that it started on import. After a fork it would wait for ever.
    stranded = False
    _living: ClassVar[WeakSet[_Engine]] = WeakSet()

    def __init__(self, patterns: Sequence[Pattern], viewed: int) -> None:
        from egglog import bindings  # slow, and many runs never saturate

        self.waste = 0  # estimated, in bytes
        self._thread = threading.get_ident()
        self._patterns = patterns
        self._views = sorted({view for pattern in patterns for view in pattern.views})
        self._egglog = bindings.EGraph()
        if hasattr(self._egglog, "set_no_decomp"):  # new in egglog 14; our joins are too small to gain from splitting
            self._egglog.set_no_decomp(True)
        self._living.add(self)
        if self.stranded:
            self._never_free()
        self._inbox = _Inbox()
        self._parsed: dict[str, list[_Command]] = {}
        self._plans: dict[int, _Plan] = {}
        self._declared_views: set[View] = set()
        self._declared_widths: set[int] = set()
        self._declared_patterns: set[int] = set()
        self._declare(program.prelude(viewed))

    def plan(self, present: int) -> _Plan:
        """Select the rules that can apply among the codes in a bit set, and compile those not yet used."""
        if present in self._plans:
            return self._plans[present]
        views = [view for view in self._views if present >> view.code & 1]
        absent = ~present
        patterns = {index: pattern for index, pattern in enumerate(self._patterns) if not pattern.needs & absent}
        widths = sorted({pattern.width for pattern in patterns.values()})
        for view in views:
            if view not in self._declared_views:
                self._declared_views.add(view)
                self._declare(program.view_table(view))
        for width in widths:
            if width not in self._declared_widths:
                self._declared_widths.add(width)
                self._declare(program.match_table(width))
        for index, pattern in patterns.items():
            if index not in self._declared_patterns:
                self._declared_patterns.add(index)
                self._declare(pattern.rule(index))
        serial = len(self._plans)
        plan = self._plans[present] = _Plan(
            self._combine(f"refresh-{serial}", ["refresh", *(f"refresh{view.name}" for view in views)]),
            self._combine(f"match-{serial}", [f"pattern{index}" for index in patterns]),
            self._combine(f"wipe-{serial}", ["wipe", *(f"wipe{view.name}" for view in views)]),
            widths,
            rules=20 + 4 * len(views) + len(widths) + len(patterns),
        )
        return plan

    def run(self, text: str) -> list[_CommandOutput]:
        """Run commands that will be run again."""
        if text not in self._parsed:
            self._parsed[text] = self._egglog.parse_program(text)
        return self._egglog.run_program(*self._parsed[text])

    def load(self, table: str, rows: list[str]) -> None:
        """Add lines of tab-separated integers to a table. A file is egglog's only bulk input."""
        from egglog import bindings

        if rows:
            self._egglog.run_program(bindings.Input(bindings.PanicSpan(), table, self._inbox.write("".join(rows))))
            self.waste += len(rows) * _BYTES_PER_TERM

    def read(self, table: str, width: int) -> Iterator[tuple[int, ...]]:
        """The rows of a table of integers."""
        text = str(self.run(f"(print-function {table} :mode csv)")[0])
        # Each line is the table's name and then the cells. The JSON parser is the quickest way to so many integers.
        cells = iter(json.loads("[" + text.replace(f"{table},", "").rstrip().replace("\n", ",") + "]"))
        return zip(*[cells] * width, strict=True)

    def close(self) -> None:
        """Free the e-graph now, in its own thread: a traceback may carry this object to another."""
        if self._thread != threading.get_ident() and self in self._living:  # its thread was ended by a fork or an exit
            self._never_free()
        self._living.discard(self)
        vars(self).pop("_egglog", None)

    @classmethod
    def after_fork(cls) -> None:
        bindings = sys.modules.get("egglog.bindings")
        if bindings is not None and not hasattr(bindings.EGraph, "num_threads"):
            cls.stranded = True
            for engine in cls._living:
                engine._never_free()

    def _never_free(self) -> None:
        import ctypes

        # Any reference held from Python would be dropped when the interpreter exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._egglog))

    def _declare(self, text: str) -> None:
        # Keep each text short: egglog 13 parses in quadratic memory.
        self._egglog.run_program(*self._egglog.parse_program(text))

    def _combine(self, name: str, rulesets: list[str]) -> str:
        from egglog import bindings

        self._egglog.run_program(bindings.UnstableCombinedRuleset(bindings.PanicSpan(), name, rulesets))
        return name


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Engine.after_fork)


class _Inbox:
    """A file in a private directory, which lasts as long as this object. A forked process gets its own."""

    def __init__(self) -> None:
        self._process: int | None = None
        self._path = ""

    def write(self, text: str) -> str:
        """Replace the file's contents and return its path."""
        if self._process != os.getpid():
            self._create()
        # Overwriting is many times faster than emptying the file first, which makes some file systems flush it.
        with open(self._path, "r+b") as file:
            file.write(text.encode())
            file.truncate()
        return self._path

    def _create(self) -> None:
        from multiprocessing.util import Finalize

        directory = tempfile.mkdtemp(prefix="quotient-")
        # Unlike weakref.finalize, this runs only in the process that asked, and also when a pool's worker exits.
        Finalize(self, shutil.rmtree, (directory,), {"ignore_errors": True}, exitpriority=0)
        self._path = os.path.join(directory, "rows.tsv")
        open(self._path, "xb").close()
        self._process = os.getpid()
