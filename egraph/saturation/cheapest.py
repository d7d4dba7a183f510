"""The cheapest term of each class, by tree cost."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container

from quotient.ir import ops
from quotient.ir.expr import Expr, make
from quotient.saturation.graph import Graph


def cheapest_terms(
    graph: Graph, preferred: Container[Expr] = (), allowed: Callable[[Expr], bool] | None = None
) -> dict[int, Expr]:
    """For each class that has a term made of `allowed` nodes. Ties go by form, never by number."""
    classes, terms = graph.classes, graph.terms
    kids = [[classes[child] for child in children] for children in graph.children]
    missing = list(map(len, kids))
    users: dict[int, list[int]] = {}
    queue: list[tuple[int, int]] = []
    for number, term in enumerate(terms):
        if allowed is None or allowed(term):
            for kid in kids[number]:
                users.setdefault(kid, []).append(number)
            if not kids[number]:
                queue.append((term.cost, number))
    heapq.heapify(queue)
    best: dict[int, Expr] = {}
    while queue:  # classes are settled in the order of their cost, as in Dijkstra's algorithm
        level = queue[0][0]
        winners: dict[int, Expr] = {}
        while queue and queue[0][0] == level:
            number = heapq.heappop(queue)[1]
            own = classes[number]
            if own not in best:
                term = terms[number]
                args = tuple([best[kid] for kid in kids[number]])
                term = term if args == term.args else make(term.op, args, term.value, term.sort)
                if own not in winners or wins_tie(term, winners[own], preferred):
                    winners[own] = term
        best.update(winners)
        for own in winners:
            for number in users.get(own, ()):
                missing[number] -= 1
                if not missing[number] and classes[number] not in best:
                    heapq.heappush(
                        queue, (terms[number].op.cost + sum([best[kid].cost for kid in kids[number]]), number)
                    )
    return best


def _is_unusual(node: Expr) -> bool:
    """`2 * x`, `1 + x`, `x + -1`, `x - -1`, `x + x`, `0 - x` and `x * -1`."""
    if node.op not in (ops.ADD, ops.SUB, ops.MUL):
        return False
    left, right = node.args
    if left.op is ops.CONST:
        return node.op is not ops.SUB or left.value == 0
    if right.op is ops.CONST:
        return bool(right.value == -1 if node.op is ops.MUL else right.value < 0)
    return node.op is ops.ADD and left is right


def _rank(node: Expr) -> tuple[bool, int, str, str, int]:
    is_named = node.op in (ops.VAR, ops.CONST, ops.MARK, ops.PROJECT) and node.cost < 1000
    label = (hex(node.value) if isinstance(node.value, int) else node.value) if is_named else ""
    return node.op is not ops.CONST, -node.depth, node.op.name, label, len(node.args)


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
    """A key that sorts terms of one cost as `wins_tie` does, as far as their top nodes tell."""
    return term.op is not ops.CONST, _is_unusual(term), term not in preferred, _rank(term)
