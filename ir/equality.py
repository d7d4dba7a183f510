"""Leaf, deep and structural equality. Their hashes are in `hashing`.

Deep equality is identity, since expressions are hash-consed. Structural equality is equality up to a renaming of bound
variables, so `lambda x: x + 1` equals `lambda y: y + 1`. It walks down both expressions at once, and keeps a one-to-one
map between their variables.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, TypeAlias

from quotient.ir import ops
from quotient.ir.build import ExprLike
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr, operand, postorder
from quotient.ir.parser import parse_together
from quotient.ir.scope import bound_by
from quotient.ir.walking import Steps, recurse

Pair: TypeAlias = tuple[Expr, Expr]


def leaf_equal(a: ExprLike, b: ExprLike) -> bool:
    """Tell whether the two top nodes are the same, whatever their children are."""
    return _same_leaf(read(a), read(b, 2))


def deep_equal(a: ExprLike, b: ExprLike) -> bool:
    """Tell whether the two are the same tree, with the same names and the same `?` objects, as `==` does."""
    return read(a) is read(b, 2)


def structural_equal(a: ExprLike, b: ExprLike, map_free_vars: bool = False) -> bool:
    """Tell whether the two are the same tree once bound variables, `?`s and, on request, free variables are renamed.

    The renaming is one-to-one, and keeps sorts.
    """
    return first_difference(a, b, map_free_vars) is None


def first_difference(a: ExprLike, b: ExprLike, map_free_vars: bool = False) -> tuple[int, ...] | None:
    """Return the indices into `args` that lead to the first place where `structural_equal` fails, or None if it holds.

    Parents come before their children, and children go from left to right. The path to the root is `()`.
    """
    left, right = read(a), read(b, 2)
    check_mode(map_free_vars)
    return None if left is right else _Comparison(left, right, map_free_vars).run()


def read(value: ExprLike, place: int = 1) -> Expr:
    """Return an argument as an expression. A text is read alone, so that its hash depends on nothing else."""
    if isinstance(value, str):
        return parse_together([(value, None)], names=[f"<argument {place}>"])[0]
    return operand(value)


def check_mode(map_free_vars: object) -> None:
    if not isinstance(map_free_vars, bool):
        raise UsageError(f"map_free_vars must be True or False, not {map_free_vars!r}")


def _same_leaf(a: Expr, b: Expr) -> bool:
    return a.op is b.op and len(a.args) == len(b.args) and a.value == b.value and (bool(a.args) or a.sort == b.sort)


class _Shadowed(NamedTuple):
    """What `unlink` needs in order to undo a `link`."""

    pair: Pair
    partners: tuple[Expr | None, Expr | None]
    flipped: list[int]


class _Renaming:
    """Which variable or `?` on the left stands for which on the right, at one place in the two trees.

    A pair that some binder could part has a bit, which is set in `holding` while the two correspond.
    """

    def __init__(self, bindable: set[Expr], map_free_vars: bool) -> None:
        self._bindable = bindable
        self._map_free_vars = map_free_vars
        self._forward: dict[Expr, Expr | None] = {}
        self._backward: dict[Expr, Expr | None] = {}
        self._bits: dict[Pair, int] = {}
        self.holding = 0

    def match(self, a: Expr, b: Expr) -> int | None:
        """Return the bits on which the two leaves' correspondence rests; None if they do not correspond."""
        if self._forward.get(a) is None and self._backward.get(b) is None:
            if not (a is b or a.op is ops.ANY or self._map_free_vars):
                return None
            self.link(a, b)  # for good: both are free
        elif not self._holds(a, b):
            return None
        return 1 << self._bits[a, b] if (a, b) in self._bits else 0

    def link(self, a: Expr, b: Expr) -> _Shadowed:
        after, before = self._forward.get(a), self._backward.get(b)
        flipped = []
        if not self._holds(a, b):
            if after is not None and self._holds(a, after):
                flipped.append(self._bits[a, after])
            if before is not None and self._holds(before, b):
                flipped.append(self._bits[before, b])
            if a in self._bindable or b in self._bindable:
                flipped.append(self._bits.setdefault((a, b), len(self._bits)))
        self._set((a, b), (b, a), flipped)
        return _Shadowed((a, b), (after, before), flipped)

    def unlink(self, shadowed: _Shadowed) -> None:
        self._set(*shadowed)

    def _holds(self, a: Expr, b: Expr) -> bool:
        return self._forward.get(a) is b and self._backward.get(b) is a

    def _set(self, pair: Pair, partners: tuple[Expr | None, Expr | None], flipped: list[int]) -> None:
        self._forward[pair[0]], self._backward[pair[1]] = partners
        for bit in flipped:
            self.holding ^= 1 << bit

    def without(self, needs: int, pair: Pair) -> int:
        bit = self._bits[pair]
        return needs ^ 1 << bit if needs >> bit & 1 else needs


class _Comparison:
    """One walk down both trees.

    A shared subterm may mean something else under another binder. So two nodes found equal are remembered with the
    pairs of variables that made them so, and are passed over only where all those pairs still correspond.
    """

    def __init__(self, left: Expr, right: Expr, map_free_vars: bool) -> None:
        nodes = list(postorder(left, right))
        self._roots = (left, right)
        self._uses = Counter(arg for node in nodes for arg in node.args)
        self._renaming = _Renaming({variable for node in nodes for variable in bound_by(node)}, map_free_vars)
        self._equal: dict[Pair, int] = {}
        self._path: list[int] = []  # to the nodes at hand

    def run(self) -> tuple[int, ...] | None:
        return tuple(self._path) if recurse(self._compare, self._roots) is None else None

    def _compare(self, pair: Pair) -> Steps[int | None]:
        """Return the bits of the pairs of free variables on which two nodes' equality rests, or None if they differ."""
        (a, b), renaming = pair, self._renaming
        if a.op is not b.op or a.sort != b.sort:
            return None
        if a.op is ops.VAR or a.op is ops.ANY:
            return renaming.match(a, b)
        if not _same_leaf(a, b):
            return None
        if (known := self._equal.get(pair)) is not None and known & renaming.holding == known:
            return known
        needs, binders = 0, bound_by(a)
        for place, left in enumerate(a.args):
            right = b.args[place]
            self._path.append(place)
            shadowed = list(map(renaming.link, binders, bound_by(b))) if binders and place == len(a.args) - 1 else []
            below = (0 if left.sort == right.sort else None) if place < len(binders) else (yield left, right)
            if below is None:
                return None
            for link in reversed(shadowed):
                below = renaming.without(below, link.pair)
                renaming.unlink(link)
            needs |= below
            self._path.pop()
        if a.args and (self._uses[a] > 1 or self._uses[b] > 1):
            self._equal[pair] = needs
        return needs
