"""Congruence closure over a log of merges, and the shortest chain of those merges between two equal terms.

Terms are the vertices of a graph. Each merge is an edge, and so is each pair of nodes whose arguments have become
equal. A chain is a shortest path, in which an edge of the second kind is replaced by the chains between the arguments.
From the merges `a = b` and `f(b) = c`, the path from `f(a)` to `c` leads through `f(b)`, and gives `a = b` inside `f`
and then `f(b) = c`. An edge rests only on older ones, so the replacing ends.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from quotient.core import Builtin, Use
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, with_args
from quotient.ir.paths import Path, is_number, parts_of
from quotient.saturation.merges import Merge

_FORWARD, _BACKWARD, _SWAP = 4, 6, 1  # the lengths that a merge, a merge undone and a swap of operands count for
_MEASURING = 300_000  # edges looked at to measure how far apart arguments are; after that they count as far
_FAR = 1_000


class Link(NamedTuple):
    path: Path
    merge: Merge
    backward: bool
    time: int  # all that the merge rests on is older


class _Edge(NamedTuple):
    target: Expr
    time: int
    length: int
    merge: Merge | None  # None between two nodes with equal arguments


class CongruenceClosure:
    """A congruence closure that keeps every edge, so that a shortest path can be taken."""

    def __init__(self, merges: Sequence[Merge], *terms: Expr) -> None:
        nodes = list(postorder(*terms, *_in_lemmas(merges), *[side for merge in merges for side in merge[:2]]))
        # In the e-graph, the two orders of a commutative operator are one e-class.
        swapped = {node: with_args(node, node.args[::-1]) for node in nodes if node.op.commutative}
        nodes = list(dict.fromkeys([*nodes, *swapped.values()]))
        if any(node.op is ops.NEG for node in nodes):  # which is congruent to a literal once its argument has one
            nodes = list(dict.fromkeys([*nodes, *[-node for node in nodes if is_number(node)]]))
            self._parts: Callable[[Expr], tuple[Expr, ...]] = parts_of
        else:
            self._parts = attrgetter("args")
        self._edges: dict[Expr, list[_Edge]] = {node: [] for node in nodes}
        self._class = {node: number for number, node in enumerate(nodes)}
        self._members = [[node] for node in nodes]
        self._users: list[list[Expr]] = [[] for _ in nodes]
        for node in nodes:
            for arg in dict.fromkeys(self._parts(node)):
                self._users[self._class[arg]].append(node)
        self._nodes = {self._signature(node): node for node in nodes if self._parts(node)}
        self._time = 0
        self._work = 0
        self._distances: dict[tuple[Expr, Expr], int] = {}
        self._congruent: set[tuple[Expr, Expr]] = set()
        for node, twin in swapped.items():
            if not self.equal(node, twin):
                self._link(node, twin, _SWAP, _SWAP, Merge(node, twin, Builtin.NORMALISE))
                self._unite(node, twin)
        for merge in merges:
            self._link(merge.before, merge.after, _FORWARD, _BACKWARD, merge)
            self._unite(merge.before, merge.after)

    def find(self, term: Expr) -> int:
        """Return the number of a term's class."""
        return self._class[term]

    def equal(self, a: Expr, b: Expr) -> bool:
        return self._class[a] == self._class[b]

    def _signature(self, node: Expr) -> tuple[Any, ...]:
        head = (node.op, node.value) if node.args else (ops.NEG, None)
        return *head, node.sort, *[self._class[arg] for arg in self._parts(node)]

    def _link(self, a: Expr, b: Expr, there: int, back: int, merge: Merge | None) -> None:
        self._time += 1
        self._edges[a].append(_Edge(b, self._time, there, merge))
        self._edges[b].append(_Edge(a, self._time, back, merge))

    def _unite(self, first: Expr, second: Expr) -> None:
        pending = [(first, second)]
        while pending:
            small, large = sorted([self._class[node] for node in pending.pop()], key=lambda n: len(self._members[n]))
            if small == large:
                continue
            for member in self._members[small]:
                self._class[member] = large
            self._members[large] += self._members[small]
            self._users[large] += self._users[small]
            for user in self._users[small]:
                twin = self._nodes.setdefault(self._signature(user), user)
                if twin is not user and (user, twin) not in self._congruent:
                    self._congruent.add((user, twin))
                    length = sum(map(self._distance, parts_of(user), parts_of(twin)))
                    self._link(user, twin, length, length, None)
                    pending.append((user, twin))

    def _distance(self, a: Expr, b: Expr) -> int:
        if a is b:
            return 0
        if (a, b) not in self._distances and self._work < _MEASURING:
            self._distances[a, b] = sum(edge.length for _, edge in self._route_backward(a, b, self._time + 1))
        return self._distances.get((a, b), _FAR)

    def links(self, start: Expr, goal: Expr, before: int | None = None) -> Iterator[Link]:
        """Yield the merges that turn one term into an equal one, in order. They are older than `before`, if given."""
        # Arguments are joined by edges older than the one that rests on them, so this ends.
        work: list[Link | tuple[Path, Expr, Expr, int]] = [((), start, goal, before or self._time + 1)]
        while work:
            item = work.pop()
            if isinstance(item, Link):
                yield item
                continue
            path, a, b, time = item
            for source, edge in self._route_backward(a, b, time):
                if edge.merge is not None:
                    work.append(Link(path, edge.merge, source is not edge.merge.before, edge.time))
                    continue
                pairs = reversed(list(enumerate(zip(parts_of(source), parts_of(edge.target), strict=True))))
                work += [((*path, place), old, new, edge.time) for place, (old, new) in pairs if old is not new]

    def _route_backward(self, start: Expr, goal: Expr, time: int) -> Iterator[tuple[Expr, _Edge]]:
        reached: dict[Expr, tuple[Expr, _Edge] | None] = {}
        queue: list[tuple[int, int, Expr, tuple[Expr, _Edge] | None]] = [(0, 0, start, None)]
        pushed = 0
        while goal not in reached:
            distance, _, node, way = heapq.heappop(queue)
            if node not in reached:
                reached[node] = way
                self._work += len(self._edges[node])
                for edge in self._edges[node]:
                    if edge.time < time and edge.target not in reached:
                        pushed += 1
                        heapq.heappush(queue, (distance + edge.length, pushed, edge.target, (node, edge)))
        while (way := reached[goal]) is not None:
            yield way
            goal = way[0]


def _in_lemmas(merges: Sequence[Merge]) -> Iterator[Expr]:
    """Yield the terms between which the guards of some merges need chains, and those of the facts that they read."""
    uses, seen = [merge.reason for merge in merges if isinstance(merge.reason, Use)], set[int]()
    for use in uses:  # which grows by those facts
        yield from (claim for pair in use.restated for claim in pair)
        for term, value, statement in use.supports:
            yield from (term, value)
            if statement is not None and id(statement) not in seen:
                seen.add(id(statement))
                yield from statement[:2]
                uses += [statement[2]] if isinstance(statement[2], Use) else []
