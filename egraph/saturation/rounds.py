"""Running many queries' searches in step, on one e-graph."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence

from quotient.ir import ops
from quotient.matching.library import Law, library_for
from quotient.options import Options
from quotient.rules.model import RuleSet, Stage
from quotient.saturation.backend import EGraph
from quotient.saturation.patterns import Patterns
from quotient.saturation.search import Search
from quotient.saturation.terms import Node

_KEPT_ENGINES = 4
_SHARED_MATCHES = 200_000  # in one step of several queries; those that would pass it go on later, alone


class _Idle(dict[tuple[RuleSet, bool], tuple[EGraph, Patterns]]):
    def __del__(self) -> None:
        """As the thread ends. An error's traceback may hold an e-graph, and would free it later in another."""
        for egraph, _ in self.values():
            egraph.close()


class _Engines(threading.local):
    """Loaded e-graphs, for reuse. egglog ties each to the thread that made it."""

    def __init__(self) -> None:
        self.idle = _Idle()


_engines = _Engines()


def _gains_from_classes(law: Law) -> bool:
    """Whether egglog can find a match that lowering each new term does not."""
    return law.stage is not Stage.EAGER and any(arg.args for arg in law.rewrite.lhs.args)


def run_rounds(searches: Sequence[Search], options: Options, advance: Callable[[Search, bool], bool]) -> None:
    """Step until every search has stopped. `advance` moves one on, and tells whether it goes on."""
    shipped_only = not options.explores
    key = (options.rules, shipped_only)
    engine = _engines.idle.pop(key, None)  # not put back after a failure
    if engine is None:
        laws = library_for(options.rules).laws
        patterns = Patterns(filter(_gains_from_classes, laws) if shipped_only else laws, options.rules.sorts)
        engine = EGraph(patterns.shapes), patterns
    groups = [list(searches)]
    try:
        while groups:
            groups += [[search] for search in _Rounds(*engine).run(groups.pop(), advance)]
            engine[0].clear()
            engine[1].forget_other_heads()
    except BaseException:
        engine[0].close()
        raise
    _engines.idle[key] = engine
    if len(_engines.idle) > _KEPT_ENGINES:
        _engines.idle.pop(next(iter(_engines.idle)))[0].close()


class _Rounds:
    """Each query's terms get numbers of their own, in their own order, so that queries never meet."""

    def __init__(self, egraph: EGraph, patterns: Patterns) -> None:
        self._egraph = egraph
        self._patterns = patterns
        self._owners: list[Search] = []  # by shared number
        self._local: list[int] = []
        self._shared: dict[Search, list[int]] = {}

    def run(self, active: list[Search], advance: Callable[[Search, bool], bool]) -> list[Search]:
        """Returns the searches that were put off, each ready to be loaded anew."""
        owners, local, laws = self._owners, self._local, self._patterns.laws
        put_off: list[Search] = []
        while active:
            started = time.monotonic()
            nodes = [node for search in active for node in self._new_nodes(search)]
            unions = [pair for search in active for pair in self._new_unions(search)]
            renamed = set()
            for term, name in self._egraph.step(nodes, unions, match=False).leaders:
                owners[term].graph.classes[local[term]] = local[name]
                renamed.add(owners[term])
            admitted = self._admit(active)
            listening = {search for search in admitted if search.wants_matches}
            hidden = [
                self._shared[search][name]
                for search in active
                if search not in listening and search.may_explode
                for name in dict.fromkeys(search.graph.classes)
            ]
            for match in self._egraph.match(hidden) if listening else ():
                if (owner := owners[match[1]]) in listening:
                    owner.found.append((laws[match[0]], tuple([local[number] for number in match[1:]])))
            share = (time.monotonic() - started) / len(active)
            for search in active:
                search.limits.charge(share)
                if search not in admitted:
                    search.graph.unload()
                    put_off.append(search)
            active = [search for search in admitted if advance(search, search in renamed)]
        return put_off

    def _admit(self, active: list[Search]) -> dict[Search, None]:
        """Those that go on in this step. egglog cannot be stopped, so their matches are bounded beforehand."""
        admitted: dict[Search, None] = {}
        total = 0
        for search in active:
            search.graph.index()
            most = self._patterns.most_matches(search.graph) if search.wants_matches and search.may_explode else 0
            if not search.expect(most):
                most = 0
            if not (total and most) or total + most <= _SHARED_MATCHES:
                admitted[search] = None
                total += most
        return admitted

    def _new_nodes(self, search: Search) -> list[Node]:
        graph, head = search.graph, self._patterns.head
        shared = self._shared.setdefault(search, [])
        fresh = range(graph.loaded, len(graph))
        shared += range(len(self._owners), len(self._owners) + len(fresh))
        self._owners += [search] * len(fresh)
        self._local += fresh
        graph.loaded = len(graph)
        terms, children = graph.terms, graph.children
        return [
            Node(shared[n], head(terms[n]), tuple([shared[child] for child in children[n]]), terms[n].op is ops.CONST)
            for n in fresh
        ]

    def _new_unions(self, search: Search) -> list[tuple[int, int]]:
        shared, graph = self._shared[search], search.graph
        unions, graph.unions = graph.unions, []
        return [(shared[a], shared[b]) for a, b in unions]
