"""A low DAG cost, quickly: a bottom-up pass that sees sharing, then changes of one class at a time.

The bottom-up pass prices a node by the set of classes below it, so `f(a, a)` pays for `a` once. It cannot see that a
dearer node would reuse what another part of the term needs anyway. So a local search then tries each other node of each
used class, and keeps a change if it frees more than it adds and makes no cycle.

Some gains need several classes to change together. If `a` equals `first(both)` and `b` equals `second(both)`, neither
pays for `both` alone. So a last search makes a change at a loss, lets other classes reuse what that has brought in, and
keeps it all if the sum is a gain.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from quotient.extraction.problem import Choices, Clock, ExtractionProblem, total
from quotient.saturation.cheapest import cheapest_first

_BASE_STEPS, _STEPS_PER_NODE = 200_000, 100  # that one local search may take
_JOINT_SHARE = 0.25  # of those steps, for the search that changes several classes together
_MAX_PASSES = 4


def greedy_dag(problem: ExtractionProblem, clock: Clock) -> Choices:
    """Return choices that are never dearer than the cheapest tree. Every class must have a finite term."""
    costs = {number: node.cost for number, node in problem.nodes.items()}
    starts = [problem.trees[0]]
    if clock.left:
        starts.append(bottom_up(problem, costs))
    best = min((improve(problem, start, clock) for start in starts), key=problem.dag_cost)
    for _ in range(_MAX_PASSES):
        if not clock.left:
            break
        # What several nodes use is paid for already, so others may as well use it too.
        uses = _count_uses(problem, best)
        shared = {best[own]: 0 for own, count in uses.items() if count > 1}
        rival = improve(problem, bottom_up(problem, costs | shared), clock)
        if problem.dag_cost(rival) >= problem.dag_cost(best):
            break
        best = rival
    return improve(problem, best, clock, jointly=True)


class _Price(NamedTuple):
    """A term's cost, split so that a union of terms is quick to price."""

    private: float  # of the part that nothing else can reach
    shared: int  # a bit for each class in it that several classes use
    shared_cost: float


def bottom_up(problem: ExtractionProblem, costs: Mapping[int, float]) -> Choices:
    """Settle each class on the node whose own DAG is cheapest, given the choices below it."""
    nodes, needs, users = problem.nodes, problem.needs, problem.users
    prices: dict[int, _Price] = {}
    by_bit: list[float] = []

    def price(number: int) -> tuple[float, int, _Price]:
        parts = sorted([prices[child] for child in needs[number]], key=lambda part: -part.shared_cost)
        _, shared, shared_cost = parts[0] if parts else (0, 0, 0)
        for part in parts[1:]:
            new = part.shared & ~shared
            shared |= new
            if new == part.shared:
                shared_cost += part.shared_cost
                continue
            while new:
                bit = new.bit_length() - 1
                shared_cost += by_bit[bit]
                new ^= 1 << bit
        private = costs[number] + sum([part.private for part in parts])
        return private + shared_cost, number, _Price(private, shared, shared_cost)

    choices: Choices = {}
    for (cost, _, found), number in cheapest_first(nodes, price):
        own = nodes[number].owner
        if len({nodes[user].owner for user in users.get(own, ())}) > 1:
            by_bit.append(found.private)
            found = _Price(0, found.shared | 1 << len(by_bit) - 1, cost)
        choices[own], prices[own] = number, found
    return choices


def improve(problem: ExtractionProblem, choices: Choices, clock: Clock, jointly: bool = False) -> Choices:
    """Change one class at a time, or several `jointly`, while that lowers the cost. `choices` covers every class."""
    search = _LocalSearch(problem, choices, _JOINT_SHARE if jointly else 1)
    attempt = search.try_jointly if jointly else search.try_node
    changed = True
    while changed:
        changed = False
        for own in reversed(problem.used(search.choices)):
            for number in problem.members[own]:
                if search.steps_left <= 0 or not clock.left:
                    return search.choices
                if search.uses[own] and number != search.choices[own]:
                    changed |= attempt(own, number) > 0
    return search.choices


def _count_uses(problem: ExtractionProblem, choices: Choices) -> Counter[int]:
    children = (child for number in problem.used(choices).values() for child in problem.needs[number])
    return Counter([*problem.roots, *children])


class _LocalSearch:
    """Counts references to each class, so that a change costs only what it adds and frees."""

    def __init__(self, problem: ExtractionProblem, choices: Choices, share: float) -> None:
        self._problem = problem
        self.choices = dict(choices)
        self.uses = _count_uses(problem, choices)
        self.steps_left = (_BASE_STEPS + _STEPS_PER_NODE * len(problem.nodes)) * share

    def try_node(self, own: int, number: int) -> float:
        """Give a used class another node if that gains, and return the gain."""
        old = self.choices[own]
        added, freed = self._cost(self._count(number, 1)), self._cost(self._count(old, -1))
        if added < freed and not self._leads_to(self._problem.needs[number], own):
            self.choices[own] = number
            return freed - added
        self._count(old, 1)
        self._count(number, -1)
        return 0

    def try_jointly(self, own: int, number: int) -> float:
        """Give a used class another node, and others those that reuse its parts, if all that gains. Return the gain."""
        if self._leads_to(self._problem.needs[number], own):
            return 0
        earlier = [(own, self.choices[own])]
        added, freed = self._switch(own, number)
        gains = [self._cost(freed), -self._cost(added)]
        for user in self._reusers(added[1:]):
            other = self._problem.nodes[user].owner
            old = self.choices[other]
            if other != own and self.uses[other] and user != old and (gain := self.try_node(other, user)):
                earlier.append((other, old))
                gains.append(gain)
        if (gain := total(gains)) > 0:
            return gain
        for other, old in reversed(earlier):
            self._switch(other, old)
        return 0

    def _switch(self, own: int, number: int) -> tuple[list[int], list[int]]:
        """Give a used class another node. Return the nodes that come into use, and those that fall out of it."""
        touched = self._count(number, 1), self._count(self.choices[own], -1)
        self.choices[own] = number
        return touched

    def _reusers(self, numbers: Iterable[int]) -> list[int]:
        """Return the nodes of used classes that lead to some nodes, directly or through classes that are not used."""
        nodes, found = self._problem.nodes, dict[int, None]()
        below = [nodes[number].owner for number in numbers]
        seen = set(below)
        for child in below:
            users = self._problem.users.get(child, ())
            self.steps_left -= len(users)
            for user in users:
                if self.uses[own := nodes[user].owner]:
                    found[user] = None
                elif self.choices[own] == user and own not in seen:
                    seen.add(own)
                    below.append(own)
        return list(found)

    def _count(self, number: int, change: int) -> list[int]:
        """Add or drop a node's references. Return it, and all the nodes that come into use or fall out of it."""
        problem, uses = self._problem, self.uses
        touched = [number]
        for node in touched:
            for child in problem.needs[node]:
                uses[child] += change
                if uses[child] == (change > 0):
                    touched.append(self.choices[child])
        self.steps_left -= len(touched)
        return touched

    def _cost(self, numbers: Iterable[int]) -> float:
        return total([self._problem.nodes[number].cost for number in numbers])

    def _leads_to(self, starts: Iterable[int], goal: int) -> bool:
        stack = list(starts)
        seen = set(stack)
        while stack and goal not in seen:
            fresh = [child for child in self._problem.needs[self.choices[stack.pop()]] if child not in seen]
            seen.update(fresh)
            stack += fresh
        self.steps_left -= len(seen)
        return goal in seen
