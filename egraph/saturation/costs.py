"""Costs that are computed from an operator's arguments, and the cheapest term under them.

Such a cost belongs to an e-node, since it reads only the e-classes of the children: their literals and their
properties. So once each node has its price, extraction goes as it does under fixed costs. Each formula is made into
nested closures, because an e-graph has many nodes and few operators.

Literals are free here. Formulas count in their author's units, such as multiplications, and a size is not one of those.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from quotient.core import Core
from quotient.ir import deadline, ops
from quotient.ir.declared import DeclaredOp, Property, formula_of
from quotient.ir.errors import CostError
from quotient.ir.expr import Expr, is_literal, literal, postorder, with_args
from quotient.ir.ops import Op
from quotient.ir.stand_ins import original
from quotient.query.costs import MAX_COST, OperatorPrices
from quotient.rules.externals import called_by
from quotient.rules.patterns import Calls, computed, substituted
from quotient.rules.premises import is_relation
from quotient.saturation.cheapest import ENode, cheapest_first, cheapest_terms
from quotient.saturation.contents import Contents
from quotient.saturation.unmet import Inquiry

_Reader: TypeAlias = Callable[[Sequence[int]], Any]  # of a node's children; it raises LookupError for what is unknown
_MOST = int(MAX_COST)


class Formulas:
    """Prices the nodes of one whole e-graph. The costs that the user has `changed` win over those that are declared."""

    def __init__(self, core: Core, contents: Contents, calls: Calls, changed: OperatorPrices | None = None) -> None:
        self.contents = contents
        self._core = core
        self._calls = calls
        self._changed = changed or OperatorPrices({})
        self._readers: dict[Op, _Reader] = {}

    def is_computed(self, node: Expr) -> bool:
        """Tell whether a node's cost is decided here: by its formula, or as that of a literal, which is free."""
        if is_literal(node):
            return ops.CONST not in self._changed.changed
        return formula_of(op := original(node.op)) is not None and op not in self._changed.changed

    def price(self, sample: Expr, children: Sequence[int]) -> float:
        """Return the own cost of an e-node, or raise CostError."""
        if (read := self._readers.get(sample.op)) is None:
            read = self._readers[sample.op] = self._reader(sample)
        try:
            cost = read(children)
        except LookupError:
            cost = None
        if cost is None or not 0 <= cost <= _MOST:
            raise self._error(with_args(sample, list(map(self.contents.simplest, children))), cost)
        return cost if type(cost) is int else int(cost) if cost == int(cost) else float(cost)

    def price_of(self, node: Expr) -> float:
        """Return the own cost of a term's top node, which is infinite if its arguments are not in the e-graph."""
        owners = [owner for arg in node.args if (owner := self.contents.find(arg)) is not None]
        return self.price(node, owners) if len(owners) == len(node.args) else math.inf

    def cheapest(self, root: int) -> tuple[Expr, float]:
        """Return an e-class's term of least tree cost, and that cost. Ties go as they do under the default cost."""
        deadline.check()
        members, price = _members(self.contents.usable), self.price
        nodes = _below(root, members.__getitem__)
        try:
            own = [price(sample, children) for sample, _, children in nodes]
        except CostError:  # raise the one that does not depend on the order of the nodes
            for sample, _, children in self.contents.in_order(nodes):
                price(sample, children)
            raise
        deadline.check()
        costs: dict[int, float] = {}
        cost_of = costs.__getitem__

        def total(number: int) -> float:
            return own[number] + sum(map(cost_of, nodes[number].children))

        for cost, number in cheapest_first(dict(enumerate(nodes)), total):
            deadline.check()
            if root in costs and cost > costs[root]:  # no dearer e-class is part of its cheapest term
                break
            costs[nodes[number].owner] = cost

        def attaining(owner: int) -> list[ENode]:
            priced = [node for node in members[owner] if all(child in costs for child in node.children)]
            return [n for n in priced if price(n.term, n.children) + sum(map(cost_of, n.children)) == costs[owner]]

        return cheapest_terms(_below(root, attaining), self.contents.preferred)[root], costs[root]

    def _reader(self, sample: Expr) -> _Reader:
        if self.is_computed(sample) and not is_literal(sample):
            op = original(sample.op)
            assert isinstance(op, DeclaredOp) and op.formula is not None
            return self._value(op.formula, op.variables)
        cost = 0 if self.is_computed(sample) else self._changed(sample)
        return lambda _: cost

    def _owner(self, node: Expr, parameters: Sequence[Expr]) -> _Reader:
        """Return the reader of the e-class of a parameter, a literal or a property's value."""
        if node.op is ops.VAR:
            return itemgetter(parameters.index(node))
        if not isinstance(node.op, Property):
            owner = self.contents.find(node)
            return lambda _: owner
        values, key = self.contents.values[node.op], self._key(node, parameters)
        return lambda children: values[key(children)][0]

    def _key(self, read: Expr, parameters: Sequence[Expr]) -> _Reader:
        args = [self._owner(arg, parameters) for arg in read.args]
        if len(args) == 1:
            (only,) = args
            return lambda children: (only(children),)
        return lambda children: tuple([arg(children) for arg in args])

    def _value(self, node: Expr, parameters: Sequence[Expr]) -> _Reader:
        """Return the reader of the value of a part of a formula."""
        op, contents = node.op, self.contents
        if is_literal(node):
            return lambda _: node.value
        if isinstance(op, Property) and op.is_relation:
            holding, key = contents.values[op], self._key(node, parameters)
            return lambda children: key(children) in holding
        if isinstance(op, Property) and len(node.args) == 1 and node.args[0].op is ops.VAR:  # most are, so be quick
            literals, place = contents.literals, parameters.index(node.args[0])
            known = {own: literals[v].value for (own,), (v, *_) in contents.values[op].items() if v in literals}
            return lambda children: known[children[place]]
        if op is ops.VAR or isinstance(op, Property):
            literals, owner = contents.literals, self._owner(node, parameters)
            return lambda children: literals[owner(children)].value
        args = [self._value(arg, parameters) for arg in node.args]
        if op.lazy:
            return _lazy(op, *args)
        if len(args) == 2 and not op.restricts and (total := op.total) is not None:
            left, right = args
            return lambda children: total(left(children), right(children))

        def value(children: Sequence[int]) -> Any:
            operands = [literal(read(children), arg.sort) for read, arg in zip(args, node.args, strict=True)]
            with called_by(lambda: f"the cost `{node}`"):
                result = computed(with_args(node, operands), self._calls)
            if result is None:
                raise LookupError
            return result.value

        return value

    def _error(self, term: Expr, cost: float | None) -> CostError:
        op = original(term.op)
        assert isinstance(op, DeclaredOp) and op.formula is not None
        restore, bindings = self._core.restore, dict(zip(op.variables, term.args, strict=True))
        start = f"the cost of `{restore(term)!r}`, which is `{op.formula}`, is"
        if cost is not None and cost > 0:
            return CostError(f"{start} more than {MAX_COST:g}, the most that a cost can be")
        known = []
        for part in postorder(op.formula):
            if is_relation(part) or not (isinstance(part.op, Property) or part in bindings):
                continue
            given = substituted(part, bindings)
            value = given if part in bindings else self.contents.value(given)
            if value is None and cost is None:
                why = Inquiry(self._core, self.contents, self._calls).why_missing(given)
                return CostError(f"{start} unknown: it needs {restore(given)!r}, {why}")
            if value is not None and part.sort in ops.LITERALS:
                known.append(f"{part} = {restore(value)!r}")
        values = f", where {', '.join(known)}" if known else ""
        if cost is None:
            return CostError(f"{start} unknown{values}: a cost needs literals, and no division by zero")
        return CostError(f"{start} {cost}{values}; a cost cannot be negative")


def _lazy(op: Op, first: _Reader, second: _Reader, third: _Reader | None = None) -> _Reader:
    if third is not None:
        return lambda children: second(children) if first(children) else third(children)
    return lambda children: second(children) if first(children) == (op is ops.AND) else op is ops.OR


def reachable(nodes: Sequence[ENode], root: int) -> list[ENode]:
    """Return those of some e-nodes that a term of the root may have, in their order."""
    members = _members(nodes)
    owners = {node.owner for node in _below(root, members.__getitem__)}
    return [node for node in nodes if node.owner in owners]


def _members(nodes: Iterable[ENode]) -> dict[int, list[ENode]]:
    members = defaultdict[int, list[ENode]](list)
    for node in nodes:
        members[node.owner].append(node)
    return members


def _below(root: int, members: Callable[[int], Iterable[ENode]]) -> list[ENode]:
    """Return the `members` of the root, and of each e-class that they lead to."""
    found, seen = list(members(root)), {root}
    for node in found:  # which grows
        for child in node.children:
            if child not in seen:
                seen.add(child)
                found += members(child)
    return found
