"""The cheapest term of each e-class, by tree cost, and an order of terms that is the same in any process.

Extraction is Knuth's generalisation of Dijkstra's algorithm. An e-node is priced once the e-classes of all its children
are settled, and the cheapest priced e-node settles its own e-class. So a cycle is never entered: in the e-class {`x`,
`x + 0`}, `x` has settled it before `x + 0` has a price. The extractors in `quotient.extraction` run the same loop with
prices of their own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any, NamedTuple, Protocol, TypeVar

from quotient.ir import ops
from quotient.ir.expr import Expr, is_literal, postorder, with_args

P = TypeVar("P")  # a price, which is anything that has an order


class ENode(NamedTuple):
    term: Expr  # a node with its operator, value and sort
    owner: int
    children: tuple[int, ...]


class _Linked(Protocol):
    @property
    def owner(self) -> int: ...

    @property
    def children(self) -> tuple[int, ...]: ...


def cheapest_first(nodes: Mapping[int, _Linked], price: Callable[[int], P]) -> Iterator[tuple[P, int]]:
    """Yield the price and the number of each e-node that is cheapest in its e-class, from the lowest price up.

    `price` is asked about a node only after all that is yielded for its children, so it can build on that. All nodes
    of one price are yielded before any of them counts, which leaves ties to the caller.
    """
    missing = {number: len(node.children) for number, node in nodes.items()}
    users: defaultdict[int, list[int]] = defaultdict(list)
    for number, node in nodes.items():
        for child in node.children:
            users[child].append(number)
    queue = [(price(number), number) for number, children in missing.items() if not children]
    heapify(queue)
    settled: set[int] = set()
    queued: dict[int, Any] = {}  # the lowest price of each e-class so far, above which a node need not queue
    while queue:
        least, owners = queue[0][0], {}
        while queue and queue[0][0] == least:
            if (owner := nodes[number := heappop(queue)[1]].owner) not in settled:
                owners[owner] = number
                yield least, number
        settled.update(owners)
        for owner in owners:
            for user in users[owner]:
                missing[user] -= 1
                if not missing[user] and (above := nodes[user].owner) not in settled:
                    offer = price(user)
                    if above not in queued or offer <= queued[above]:
                        queued[above] = offer
                        heappush(queue, (offer, user))


def cheapest_terms(
    nodes: Sequence[ENode], preferred: Container[Expr] = (), allowed: Callable[[Expr], bool] | None = None
) -> dict[int, Expr]:
    """Return the cheapest term of each e-class that has one made of `allowed` nodes.

    Ties go by form, never by the numbers or the order of the nodes.
    """
    best: dict[int, Expr] = {}

    def price(number: int) -> int:
        term, _, kids = nodes[number]
        return term.op.cost + sum([best[kid].cost for kid in kids])

    usable = {number: node for number, node in enumerate(nodes) if allowed is None or allowed(node.term)}
    for _, number in cheapest_first(usable, price):
        term, own, kids = nodes[number]
        term = with_args(term, [best[kid] for kid in kids])
        if own not in best or wins_tie(term, best[own], preferred):
            best[own] = term
    return best


def _is_unusual(node: Expr) -> bool:
    """Tell whether a node is one of `2 * x`, `1 + x`, `x + -1`, `x - -1`, `x + x`, `0 - x` and `x * -1`."""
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
    label = f"{value.numerator:x}/{value.denominator:x}" if node.op is ops.FRACTION else label
    return not is_literal(node), -node.depth, node.op.name, label, len(node.args), node.sort


def wins_tie(term: Expr, rival: Expr, preferred: Container[Expr]) -> bool:
    """Tell whether a term is a better way to write something than another of the same cost."""
    ours, theirs = ((not is_literal(t), _is_unusual(t), t not in preferred) for t in (term, rival))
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
    return not is_literal(term), _is_unusual(term), term not in preferred, _rank(term)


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
