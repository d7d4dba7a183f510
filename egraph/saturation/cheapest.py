"""The cheapest term of each e-class, by tree cost, and an order of terms that is the same in any process."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import Expr, make, postorder


class ENode(NamedTuple):
    term: Expr  # a node with its operator, value and sort
    owner: int
    children: tuple[int, ...]


def cheapest_terms(
    nodes: Sequence[ENode], preferred: Container[Expr] = (), allowed: Callable[[Expr], bool] | None = None
) -> dict[int, Expr]:
    """Return the cheapest term of each e-class that has one made of `allowed` nodes.

    Ties go by form, never by the numbers or the order of the nodes.
    """
    missing = [len(node.children) for node in nodes]
    users: dict[int, list[int]] = {}
    queue: list[tuple[int, int]] = []
    for number, (term, _, kids) in enumerate(nodes):
        if allowed is None or allowed(term):
            for kid in kids:
                users.setdefault(kid, []).append(number)
            if not kids:
                queue.append((term.cost, number))
    heapq.heapify(queue)
    best: dict[int, Expr] = {}
    while queue:  # classes are settled in the order of their cost, as in Dijkstra's algorithm
        level = queue[0][0]
        winners: dict[int, Expr] = {}
        while queue and queue[0][0] == level:
            term, own, kids = nodes[heapq.heappop(queue)[1]]
            if own not in best:
                args = tuple([best[kid] for kid in kids])
                term = term if args == term.args else make(term.op, args, term.value, term.sort)
                if own not in winners or wins_tie(term, winners[own], preferred):
                    winners[own] = term
        best.update(winners)
        for own in winners:
            for number in users.get(own, ()):
                missing[number] -= 1
                term, owner, kids = nodes[number]
                if not missing[number] and owner not in best:
                    heapq.heappush(queue, (term.op.cost + sum([best[kid].cost for kid in kids]), number))
    return best


def _is_unusual(node: Expr) -> bool:
    """Whether a node is one of `2 * x`, `1 + x`, `x + -1`, `x - -1`, `x + x`, `0 - x` and `x * -1`."""
    if node.op not in (ops.ADD, ops.SUB, ops.MUL):
        return False
    left, right = node.args
    if left.op is ops.CONST:
        return node.op is not ops.SUB or left.value == 0
    if right.op is ops.CONST:
        return bool(right.value == -1 if node.op is ops.MUL else right.value < 0)
    return node.op is ops.ADD and left is right


def _rank(node: Expr) -> tuple[bool, int, str, str, int, str]:
    value = node.value
    label = hex(value) if isinstance(value, int) else value if isinstance(value, str) else ""
    return node.op is not ops.CONST, -node.depth, node.op.name, label, len(node.args), node.sort


def wins_tie(term: Expr, rival: Expr, preferred: Container[Expr]) -> bool:
    """Whether a term is a better way to write something than another of the same cost."""
    ours, theirs = ((t.op is not ops.CONST, _is_unusual(t), t not in preferred) for t in (term, rival))
    if ours != theirs:
        return ours < theirs
    while term is not rival and _rank(term) == _rank(rival):
        differing = next(((a, b) for a, b in zip(term.args, rival.args, strict=True) if a is not b), None)
        if differing is None:
            return False
        term, rival = differing
    return _rank(term) < _rank(rival)


def form_rank(term: Expr, preferred: Container[Expr]) -> tuple[object, ...]:
    """Return a key that sorts terms of one cost as `wins_tie` does, as far as their top nodes tell."""
    return term.op is not ops.CONST, _is_unusual(term), term not in preferred, _rank(term)


def numbered(terms: Iterable[Expr], given: dict[Expr, int]) -> dict[Expr, int]:
    """Number terms and their subterms by their form alone, so that the order in which egglog lists them never shows.

    Those that are `given` keep their numbers, and the others follow.
    """
    by_depth: dict[int, list[Expr]] = {}
    for node in postorder(*terms, skip=given):
        by_depth.setdefault(node.depth, []).append(node)
    numbers, fresh = dict(given), count(max(given.values(), default=0) + 1)
    for depth in sorted(by_depth):
        for node in sorted(by_depth[depth], key=lambda node: (_rank(node), [numbers[arg] for arg in node.args])):
            numbers[node] = next(fresh)
    return numbers
