"""The e-graph of a run at each of its stages, for drawing.

A run that saturated has a frame for each iteration, from its history. Any other run never had an e-graph, so one is
made up from the equalities that its rewriting found.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, repeat
from typing import Any, NamedTuple, TypeAlias

from quotient.debug.state import State, state_of
from quotient.engine.entry import solve_query, whole
from quotient.engine.run import Run, record_of
from quotient.extraction import export
from quotient.extraction.enodes import as_written
from quotient.ir.declared import Property
from quotient.ir.expr import Expr, postorder, with_args
from quotient.proof.closure import CongruenceClosure
from quotient.proof.model import place_of
from quotient.query.model import make_query
from quotient.query.options import resolve
from quotient.query.report import Iteration
from quotient.rules.model import Rule
from quotient.saturation.graph import Graph, properties_in
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.search import Search

_Found: TypeAlias = tuple[Expr, Expr, tuple[str, ...]]  # two equal terms, and the reasons


class NodeLabel(NamedTuple):
    """A term without its subterms, which are given by number."""

    label: str
    sort: str
    children: tuple[int, ...]


class Equality(NamedTuple):
    before: Expr
    after: Expr
    reasons: tuple[str, ...]  # the names of rules and of built-in steps
    owner: int | None  # its class; None if the graph kept only a later form of both sides


class PropertyValue(NamedTuple):
    name: str
    args: tuple[int, ...]  # by class
    value: Expr | None  # a relation has none


@dataclass(frozen=True)
class Frame:
    """The e-graph at one moment. Terms keep their numbers from frame to frame, and a class has its lowest term's."""

    title: str
    classes: tuple[int, ...]  # of each term added so far
    nodes: tuple[int, ...]  # the first term of each e-node
    simplest: dict[int, Expr]  # by class
    extracted: Expr
    cost: float
    marked: frozenset[int]  # the nodes of `extracted`
    equalities: tuple[Equality, ...]  # found since the frame before
    iteration: Iteration | None
    properties: dict[int, list[PropertyValue]]  # by the class of the first argument
    replaced: frozenset[int]  # the nodes that a replacing rule has matched
    costs: dict[int, float]  # of the nodes whose own cost is computed
    origins: dict[int, Equality]  # for each new node, the first equality that has it; or a fact's property and value


@dataclass(frozen=True)
class Snapshots:
    """The first frame is the input, and the last has the result. Expressions are in the user's own names."""

    run: Run
    assumptions: tuple[Expr, ...]
    heads: list[NodeLabel]
    root: int  # the input's number
    frames: list[Frame]
    rules: dict[str, Rule]  # and facts, by their names among the reasons


def record(expr: object, keywords: Mapping[str, Any]) -> Snapshots:
    """Make the run that `simplify` makes, and keep its stages."""
    options = replace(resolve(keywords), traced=True)
    query = make_query(expr, keywords.get("assume"), options.rules, proving=False, notation=options.notation)
    run = solve_query(query, options, whole)
    recorder, record = _Recorder(run), record_of(run)
    if record.search is not None:
        recorder.add_search(record.search)
    elif options.builtin:
        recorder.add_lowering()
    else:
        recorder.add_rewriting()
    recorder.add_result()
    rules = {_name_of(rule): rule for rule in (*options.rules, *options.rules.facts)}
    return Snapshots(run, record.query.assumptions, recorder.heads(), recorder.root, recorder.frames, rules)


def _name_of(rule: Rule) -> str:
    """Return a rule's name. The facts of one property share theirs, so a fact's comes with its place."""
    return f"{rule.name} ({place_of(rule.span.source.name, rule.span.line)})" if rule.is_fact else rule.name


class _Recorder:
    """Grows a graph of its own as the run's grew. It reads what the run kept, and rewrites nothing."""

    def __init__(self, run: Run) -> None:
        self.frames: list[Frame] = []
        self._cost = run.cost
        self._record = record_of(run)
        self._core = self._record.core
        self._graph = Graph()
        self._shown = self._graph.contents()  # the e-graph of the last frame
        self._extracted = self._core.input
        self._unshown: list[_Found] = []  # all that may have added a node since the last frame, in order
        self._state = self._state_after(0)
        self.root = self._graph.add(self._extracted)
        self._add_frame("Input", [], cost=run.report.input_cost)

    def add_lowering(self) -> None:
        """Add the frames of a run without a search: each subterm meets its normal form, and then its finished form."""
        titles = chain(("Normal form", "Finished form"), repeat("Lowered again"))
        for title, (found, result) in zip(titles, self._core.derivation.by_subterm(), strict=False):
            if found:
                self._unite([(before, after) for before, after, _ in found])
                self._extracted = min(result, self._extracted, key=self._cost_of)
                self._unshown += found
                self._add_frame(title, found)

    def add_rewriting(self) -> None:
        """Add the frame of fast effort without the built-in normal form."""
        if merges := self._record.greedy:
            self._unite([(merge.before, merge.after) for merge in merges])
            self._extracted = self._record.best
            self._unshown += (found := self._found(merges))
            self._add_frame("Rewriting", found)

    def add_search(self, search: Search) -> None:
        history, done, told = search.history(detailed=True), 0, 0
        for number, (classes, best, merges, cost, stated, replaced, _) in enumerate(history.snapshots):
            for term in history.graph.terms[len(self._graph) : len(classes)]:
                self._graph.add(term)
            self._graph.classes, self._graph.replaced, self._extracted = list(classes), set(replaced), best
            self._state = self._state_after(number)
            found = self._found(history.merges[done:merges])
            self._unshown += found + self._found([m for m in history.stated.merges[told:stated] if m.rule is not None])
            done, told = merges, stated
            if number:
                self._add_frame(f"Iteration {number}", found, search.iterations[number - 1], cost)
            elif found:
                self._add_frame("Lowering", found, cost=cost)

    def add_result(self) -> None:
        """Add a frame for the result if it is not the cheapest tree, which may be unsafe or dear under another cost."""
        best, source = self._record.best, self._core.input
        if best is self._extracted and self._cost == self.frames[-1].cost:
            return
        self._extracted = best
        if not self._shown.are_equal(source, best):
            self._unite([(source, best)])
        self._add_frame("Result", [], cost=self._cost)

    def heads(self) -> list[NodeLabel]:
        apart = Graph(self._graph.terms)  # with no merges, the serialized nodes are the terms, in order
        nodes = export.serialize(apart, self._core, lambda _: 0)["nodes"].values()
        rows = zip(nodes, apart.terms, apart.children, strict=True)
        return [NodeLabel(node["op"], term.sort, children) for node, term, children in rows]

    def _state_after(self, iteration: int) -> State | None:
        """Return what tells the properties and the computed costs, if the rules have any."""
        operators = self._record.options.rules.operators
        has_any = any(isinstance(op, Property) or op.formula is not None for op in operators)
        return state_of(self._record, iteration) if has_any else None

    def _cost_of(self, term: Expr) -> float:
        cost = term.cost if self._state is None else self._state.cost(term)
        return math.inf if cost is None else cost

    def _properties(self) -> dict[int, list[PropertyValue]]:
        """Return the properties of the classes that are shown, which at first are fewer than the e-graph has."""
        found: dict[int, dict[tuple[str, tuple[int, ...]], PropertyValue]] = {}
        if (state := self._state) is not None:
            contents, classes = state.contents, dict[int | None, list[int]]()
            for own, term in self._shown.best.items():
                classes.setdefault(contents.find(term), []).append(own)
            for op, args, value in properties_in(contents):
                shown = None if value is None else self._core.restore(contents.simplest(value))
                for owners in product(*[classes.get(arg, ()) for arg in args]) if args else ():
                    found.setdefault(owners[0], {})[op.name, owners] = PropertyValue(op.name, owners, shown)
        return {own: list(values.values()) for own, values in sorted(found.items())}

    def _unite(self, pairs: Sequence[tuple[Expr, Expr]]) -> None:
        """Merge terms that egglog never saw, and all that is then congruent."""
        graph = self._graph
        known = [(term, graph.terms[own]) for term, own in zip(graph.terms, graph.classes, strict=True)]
        for first, second in pairs:
            graph.add(first)
            graph.add(second)
        merges = [Merge(a, b, Lowered()) for a, b in (*known, *pairs) if a is not b]
        graph.regroup(CongruenceClosure(merges, *graph.terms).find)

    def _found(self, merges: Sequence[Merge]) -> list[_Found]:
        return [(merge.before, merge.after, self._reasons(merge)) for merge in merges]

    def _origins(self, new: set[int]) -> dict[int, _Found]:
        """Return, for each of the new nodes, the first of the equalities since the last frame that has it."""
        origins: dict[int, _Found] = {}
        seen: set[Expr] = set()

        for row in self._unshown:
            for term in postorder(row[0], row[1], skip=seen):
                seen.add(term)
                if (node := self._shown.enode(term)) is not None and (number := self._graph.numbers[node.term]) in new:
                    origins.setdefault(number, row)
        for number in sorted(new.difference(origins)):  # a match that only turns a node round is no equality
            if (term := self._graph.terms[number]).op.commutative:
                other = with_args(term, term.args[::-1])
                if self._shown.enode(other) != self._shown.enode(term):
                    origins[number] = other, term, ("commutative",)
        self._unshown = []
        return origins

    def _reasons(self, merge: Merge) -> tuple[str, ...]:
        if isinstance(merge.reason, Lowered):
            return self._core.derivation.reasons(merge.before)
        return (str(merge.reason) if merge.rule is None else _name_of(merge.rule.rewrite.rule),)

    def _add_frame(
        self,
        title: str,
        found: Sequence[_Found],
        iteration: Iteration | None = None,
        cost: float | None = None,
    ) -> None:
        graph, extracted = self._graph, self._extracted
        news = [row for row in dict.fromkeys(found) if not self._shown.are_equal(row[0], row[1])]
        shown = self._shown = graph.contents()
        state, marked = self._state, filter(None, map(shown.enode, postorder(extracted)))
        # Before the first iteration, the state may have merges that are not shown yet.
        simplest = shown.best if state is None or iteration is None else state.best
        costs = {} if state is None else {graph.numbers[n.term]: state.own_cost(n.term) for n in shown.nodes}
        nodes = tuple([graph.numbers[node.term] for node in shown.nodes])
        known = len(self.frames[-1].classes) if self.frames else len(graph)
        origins = self._origins({node for node in nodes if node >= known})
        rows = dict.fromkeys([*news, *origins.values()])
        terms = [extracted, *simplest.values(), *[side for row in rows for side in row[:2]]]
        written = dict(zip(terms, as_written(terms, self._core), strict=True))
        equalities = {
            (a, b, why): Equality(written[a], written[b], why, shown.find(b if shown.find(a) is None else a))
            for a, b, why in rows
        }
        self.frames.append(
            Frame(
                title,
                tuple(graph.classes),
                nodes,
                {own: written[term] for own, term in simplest.items()},
                self._core.restore(extracted),
                self._cost_of(extracted) if cost is None else cost,
                frozenset([graph.numbers[node.term] for node in marked]),
                tuple([equalities[row] for row in news]),
                iteration,
                self._properties(),
                frozenset([graph.numbers[node.term] for node in shown.replaced]),
                {node: own for node, own in costs.items() if own is not None},
                {node: equalities[row] for node, row in origins.items()},
            )
        )
