"""Naming an expression's repeated subterms with `let`.

A `let` goes at the start of the innermost region that holds all its uses, where a region is the whole expression, a
branch or a binder's body. It never moves out of the binder of one of its variables, nor out of a branch if it may be
undefined. So `(a + b) * (a + b)` becomes `let t0 = a + b in t0 * t0`, but an `x // y` in two branches stays in each.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import LimitError
from quotient.ir.expr import PARTIAL, UNIQUE, Expr, make, operand, postorder, var, with_args
from quotient.ir.limits import MAX_NODES
from quotient.ir.parser import parse
from quotient.ir.scope import bound_by


@dataclass(eq=False, slots=True)
class _Region:
    """Where lets can go: at the start of the whole, of a branch, or of a binder's body."""

    outer: _Region | None
    depth: int
    lazy: bool = False  # it may go unevaluated when the outer one is evaluated
    binds: int = 0  # a bit for each variable
    lets: list[tuple[Expr, Expr]] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class _Use:
    """One argument of one copy of a node."""

    region: _Region
    opens: bool = False  # whether it is the whole of its region
    term: Expr | None = None

    def finished(self) -> Expr:
        assert self.term is not None
        term = self.term
        for name, value in reversed(self.region.lets) if self.opens else ():
            term = make(ops.LET, (name, value, term), None, term.sort)
        return term


def with_lets(expr: Expr | str | int) -> Expr:
    """Return an equal expression, defined at the same points, that writes repeated subterms once where it is safe.

    A subterm that may be undefined is named only where it would be evaluated anyway. Nothing with a `?` or an effect is
    shared.
    """
    root = parse(expr) if isinstance(expr, str) else operand(expr)
    nodes = list(postorder(root))
    traits = _Traits(nodes)
    whole = _Use(_Region(None, 0), opens=True)
    uses: dict[Expr, list[_Use]] = {root: [whole]}
    copies: list[tuple[Expr, list[_Use], _Region, list[_Use]]] = []
    for node in reversed(nodes):  # parents first, so that all of a node's uses are known
        if not node.args:
            for use in uses.pop(node):
                use.term = node
            continue
        for group in reversed(traits.groups(node, uses.pop(node))):
            home = _common_region(use.region for use in group)
            args = [traits.use(node, place, home) for place in range(len(node.args))]
            for arg, use in zip(node.args, args, strict=True):
                uses.setdefault(arg, []).append(use)
            copies.append((node, group, home, args))
            if len(copies) > len(nodes) + MAX_NODES:
                raise LimitError(f"over {MAX_NODES:,} nodes are repeated that cannot safely be shared")
    taken = {node.value if node.op is ops.VAR else node.op.name for node in nodes}
    names = (name for number in count() if (name := f"t{number}") not in taken)
    for node, group, home, args in reversed(copies):
        term = with_args(node, [use.finished() for use in args])
        if len(group) > 1:
            home.lets.append((var(next(names), node.sort), term))
            term = home.lets[-1][0]
        for use in group:
            use.term = term
    return whole.finished()


def _common_region(regions: Iterable[_Region]) -> _Region:
    """Return the innermost region that holds them all."""
    common, *others = regions
    inside = {common}
    for region in others:
        climbed = []
        while region not in inside:
            if region.depth > common.depth:
                assert region.outer is not None
                climbed.append(region)
                region = region.outer
            else:
                assert common.outer is not None
                common = common.outer
                inside.add(common)
        inside.update(climbed)
    return common


class _Traits:
    """What limits the movement of each node of one expression."""

    def __init__(self, nodes: list[Expr]) -> None:
        binders = dict.fromkeys(variable for node in nodes for variable in bound_by(node))
        self._mentions = {variable: 1 << place for place, variable in enumerate(binders)}
        self._doubtful: set[Expr] = set()  # may be undefined
        self._unique: set[Expr] = set()
        # A call shows none of its callee's flags if the callee is a variable.
        calls_vary = any(node.flags & UNIQUE and node.sort == ops.FUNCTION_SORT for node in nodes)
        for node in nodes:
            op, mentions = node.op, self._mentions.get(node, 0)
            for arg in node.args:
                mentions |= self._mentions[arg]
            self._mentions[node] = mentions
            opaque = op in (ops.CALL, ops.PROJECT) or (isinstance(op, DeclaredOp) and op.definition is None)
            if opaque or node.flags & PARTIAL or not self._doubtful.isdisjoint(node.args):
                self._doubtful.add(node)
            if node.flags & UNIQUE or (calls_vary and op is ops.CALL) or not self._unique.isdisjoint(node.args):
                self._unique.add(node)

    def use(self, node: Expr, place: int, home: _Region) -> _Use:
        if node.op.lazy and place:
            return _Use(_Region(home, home.depth + 1, lazy=True), opens=True)
        if node.op in (ops.LET, ops.LAMBDA) and place == len(node.args) - 1:
            binds = sum({self._mentions[variable] for variable in bound_by(node)})
            return _Use(_Region(home, home.depth + 1, node.op is ops.LAMBDA, binds), opens=True)
        return _Use(home)

    def groups(self, node: Expr, uses: list[_Use]) -> list[list[_Use]]:
        """Split a node's uses into those that can share one copy."""
        if len(uses) == 1 or node in self._unique:
            return [[use] for use in uses]
        top = _common_region(use.region for use in uses)
        outers: dict[_Region, _Region] = {}
        for use in uses:
            region = use.region
            while region is not top and region not in outers and region.outer is not None:
                outers[region] = region.outer
                region = region.outer
        inward = sorted(outers, key=lambda region: region.depth)
        mentions, doubtful = self._mentions[node], node in self._doubtful
        ceilings = {top: top}  # how far out a use in each region could move by itself
        for region in inward:
            held = region.binds & mentions or (doubtful and region.lazy)
            ceilings[region] = region if held else ceilings[outers[region]]
        evaluated = {ceilings[use.region] for use in uses}
        sources = {top: top if top in evaluated else None}  # the outermost such region whose copy each can read
        for region in inward:
            inherited = None if region.binds & mentions else sources[outers[region]]
            sources[region] = inherited or (region if region in evaluated else None)
        groups: dict[_Region | None, list[_Use]] = {}
        for use in uses:
            groups.setdefault(sources[use.region], []).append(use)
        return list(groups.values())
