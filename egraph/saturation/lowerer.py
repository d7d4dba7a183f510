"""Lowering within saturation.

egglog matches terms as they are written, and knows no ring arithmetic. So in each iteration some new e-nodes, each over
the cheapest terms of its children, go through lowering and are merged with the result. Lowering in turn offers the
matches that it found in sums of any order and grouping and did not take, because they did not pay at once.

At max effort the matches of uphill rules are offered too, far more than can be followed. So the search is best-first:
it takes the matches and e-nodes of the terms that exceed the root's least cost by the least.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple, TypeVar

from quotient.core import Alternative, Application, Core, Declined
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import Expr, postorder
from quotient.query.report import Outcome
from quotient.saturation.contents import Contents
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.requests import Replies

T = TypeVar("T")

_COST_OF_A_TURN = 200  # going uphill, a dearer term counts as several, since it takes as long to lower


class _Candidate(NamedTuple):
    """A match that waits to be added, or something in which to look for matches. The least comes first."""

    cost: int  # of the root if written with the term in which this lies; 0 unless the search goes uphill
    turn: tuple[int, ...]  # which breaks ties in favour of the earlier
    source: Expr | Declined
    is_match: bool


class Lowerer:
    """Keeps track of which terms have been lowered, and of the candidates that wait to be followed."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._lowered: set[Expr] = set()
        self._explored: set[object] = set()
        self._candidates: list[_Candidate] = []  # a heap
        self._turns = 0
        self._is_uphill = False
        self.has_more = False  # whether the last step left work for another

    def knows_more(self, nodes: Iterable[Expr]) -> bool:
        """Tell whether lowering can know anything of terms with such nodes that the rules in egglog do not."""
        return any(map(_has_meaning, nodes)) or bool(self._core.assumptions or self._core.scopes.binders)

    def start(self, term: Expr, as_a_whole: bool) -> Expr:
        """Return the lowered form of a query's term, whose subterms later get their turn unless `as_a_whole`."""
        lowered = self._core.lower(term)
        self._lowered.update(postorder(term, lowered) if as_a_whole else [term, *postorder(lowered)])
        self._note(term, lowered.cost)
        return lowered

    def lower(self, term: Expr, around: int = 0) -> Merge | None:
        """Return the merge of a term with its lowered form, unless it has been lowered before or that is unsafe.

        `around` is what the rest of the root costs.
        """
        if term in self._lowered:
            return None
        lowered = self._core.lower(term)
        self._lowered.update([term, *postorder(lowered, skip=self._lowered)])
        self._note(term, around + lowered.cost)
        return self._merge(term, lowered)

    def step(self, contents: Contents, may_go_on: Callable[[int], bool], iteration: int, replies: Replies) -> None:
        """Add to `replies` the merges of one iteration, for as long as `may_go_on` allows the nodes that they add."""
        core, limits = self._core, self._core.limits
        if limits.goes_uphill and not self._is_uphill:
            self._is_uphill, self._explored, self._candidates = True, set(), []
        added: set[Expr] = set()

        def add(merges: Iterable[Merge | None]) -> None:
            for merge in merges:
                if merge is not None and not contents.are_equal(merge.before, merge.after):
                    replies.merges.append(merge)
                    for side in merge[:2]:
                        replies.growth += contents.missing(side, added)

        def within_limits(items: Iterator[T], most: int, cost: Callable[[T], int] = lambda _: 0) -> Iterator[T]:
            while most > 0:
                if not may_go_on(replies.growth) or limits.reached is not None:
                    replies.is_complete = False
                    return
                if (item := next(items, None)) is None:
                    return
                yield item
                most -= 1 + (cost(item) // _COST_OF_A_TURN if self._is_uphill else 0)
            self.has_more = True

        self.has_more = False
        for owner in within_limits(iter(contents.roots), limits.lowerings):
            add(self._from_root(contents.best[owner]))
        for term, around in within_limits(self._new_terms(contents), limits.lowerings, lambda new: new[0].cost):
            add([self.lower(term, around)])
        for cost, declined in within_limits(self._matches(), limits.alternatives, lambda m: m[1].after.cost):
            rule, before, after, bindings, _ = alternative = core.alternative(declined, self._is_uphill)
            if core.log is not None:
                core.log.charge_to(rule)
            if limits.prunes(rule) and after.cost > before.cost:
                replies.notes.append(Application(rule, before, bindings, Outcome.COST, after, None, iteration))
            elif (hazard := core.hazard(before, after, one_step=False)) is not None:
                replies.notes.append(Application(rule, before, bindings, Outcome.UNSAFE, after, hazard, iteration))
            elif before is not after:
                add(self._from_alternative(alternative, cost - before.cost))
        if core.log is not None:
            core.log.charge_to(None)
        waiting = (candidate.source for candidate in self._candidates if candidate.is_match)
        replies.held_back.update(match.rule.name for match in waiting if isinstance(match, Declined))
        self.has_more |= bool(self._candidates)

    def _from_root(self, root: Expr) -> Iterator[Merge | None]:
        """Yield the merges that a root's cheapest term leads to."""
        yield self.lower(root)
        if not self._is_uphill:
            return
        self._note(root, root.cost)
        yield from self._with_normal_form(root)
        # Late rules build terms that the earlier rules have not seen.
        for part in (part for part in postorder(root) if part.cost <= _COST_OF_A_TURN):
            if (merge := self.lower_again(part)) is not None and merge.after.cost < part.cost:
                self._note(part, root.cost - part.cost + merge.after.cost)
                yield merge

    def _from_alternative(self, alternative: Alternative, around: int) -> Iterator[Merge | None]:
        """Yield the merges that an alternative leads to."""
        _, before, after, _, declined = alternative
        yield Merge(before, after, alternative)
        yield self.lower(after, around)
        if self._is_uphill:
            yield from self._with_normal_form(after)
            yield self.lower_again(self._core.subject(declined))
            self._note(declined, around + after.cost)

    def _with_normal_form(self, term: Expr) -> Iterator[Merge | None]:
        """Yield the merges that join a term to its normal form, without which a gain in a part of that is lost."""
        yield self.lower_again(term)
        yield self.lower_again(self._core.normal_form(term))

    def lower_again(self, term: Expr) -> Merge | None:
        """Return the merge of a term with its lowered form, even if lowering made the term, and note no candidate."""
        return self._merge(term, self._core.lower(term)) if term.args else None

    def _merge(self, term: Expr, lowered: Expr) -> Merge | None:
        is_new = lowered is not term and self._core.hazard(term, lowered, one_step=False) is None
        return Merge(term, lowered, Lowered()) if is_new else None

    def _note(self, source: Expr | Declined, cost: int) -> None:
        """Remember to look for matches in an expression, or in the right side of a match."""
        self._turns += 1
        heappush(self._candidates, _Candidate(cost if self._is_uphill else 0, (self._turns,), source, is_match=False))

    def _new_terms(self, contents: Contents) -> Iterator[tuple[Expr, int]]:
        """Yield the e-nodes that have not been lowered over their children's present terms, with the cost around each.

        Those come first with which a root is cheapest. Unless the search goes uphill, nothing around them counts.
        """
        if not contents.is_whole:
            return iter(())
        around = _costs_around(contents) if self._is_uphill else dict.fromkeys(contents.best, 0)
        nodes = [node for node in contents.usable if node.children and node.owner in around and _has_meaning(node.term)]
        terms = {term: around[node.owner] for node in nodes if (term := contents.term(node)) not in self._lowered}
        numbers = contents.numbers(terms)
        order = sorted(terms, key=lambda term: (terms[term] + term.cost, numbers[term]))
        return ((term, terms[term]) for term in order if term not in self._lowered)

    def _matches(self) -> Iterator[tuple[int, Declined]]:
        """Yield the matches that the candidates give, each with its candidate's cost.

        Unless the search goes uphill, the candidates that are noted meanwhile wait for the next iteration.
        """
        candidates, last = self._candidates, self._turns
        while candidates and (self._is_uphill or candidates[0].turn[0] <= last):
            cost, turn, source, is_match = heappop(candidates)
            if is_match and isinstance(source, Declined):
                yield cost, source
            else:
                for place, declined in enumerate(self._core.declined(source, self._explored, self._is_uphill)):
                    heappush(candidates, _Candidate(cost, (*turn, place), declined, is_match=True))


def _costs_around(contents: Contents) -> dict[int, int]:
    """Return for each e-class below a root the least cost of the rest of a term of that root, by Dijkstra's method."""
    around: dict[int, int] = {}
    heap = sorted((0, root) for root in contents.roots)
    while heap:
        cost, owner = heappop(heap)
        if owner not in around:
            around[owner] = cost
            for node in contents.members.get(owner, ()):
                whole = cost + contents.term(node).cost
                for child in node.children:
                    heappush(heap, (whole - contents.best[child].cost, child))
    return around


def _has_meaning(node: Expr) -> bool:
    """Tell whether lowering knows more of an operator than the rules that egglog runs too."""
    return not isinstance(node.op, DeclaredOp) or node.op.definition is not None
