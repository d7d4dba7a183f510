"""Places within an expression, what holds at them, and the `?`s and impure terms in the order in which they stand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, UNIQUE, Expr, const, make, postorder, var, with_args
from quotient.ir.expr import replace as substitute
from quotient.ir.scope import bound_by
from quotient.ir.stand_ins import original

Path: TypeAlias = tuple[int, ...]  # argument indices, from the root


def is_number(node: Expr) -> bool:
    return node.op is ops.CONST and node.sort == ops.INT


def parts_of(node: Expr) -> tuple[Expr, ...]:
    """Return a node's arguments. Where `-x` became the literal `-5`, the place of `x` is taken to hold 5."""
    return (const(-node.value),) if is_number(node) else node.args


def at(root: Expr, path: Path) -> Expr:
    """Return the subterm at a place."""
    for place in path:
        root = (root.args or parts_of(root))[place]
    return root


def put(root: Expr, path: Path, new: Expr) -> Expr:
    """Return the expression with another subterm at a place."""
    above = [root]
    for place in path[:-1]:
        above.append((above[-1].args or parts_of(above[-1]))[place])
    for node, place in zip(reversed(above), reversed(path), strict=False):
        new = with_args(node, (*node.args[:place], new, *node.args[place + 1 :])) if node.args else -new
    return new


def toward(root: Expr, is_sought: Callable[[Expr], bool], last_first: bool = False) -> Iterator[tuple[Path, Expr]]:
    """Yield each place whose subterm is or contains a sought one, with that subterm. A parent precedes its arguments.

    A shared subterm is yielded at each of its places, so the caller must limit the walk if there may be many.
    """
    holding: set[Expr] = set()
    for node in postorder(root):
        if is_sought(node) or not holding.isdisjoint(node.args):
            holding.add(node)
    stack: list[tuple[Path, Expr]] = [((), root)] if root in holding else []
    while stack:
        path, node = stack.pop()
        yield path, node
        below = [((*path, place), arg) for place, arg in enumerate(node.args) if arg in holding]
        stack += below if last_first else reversed(below)


def overlap(a: Path, b: Path) -> bool:
    """Whether one place lies within the other."""
    return a[: len(b)] == b[: len(a)]


def negation(claim: Expr) -> Expr:
    return claim.args[0] if claim.op is ops.NOT else make(ops.NOT, (claim,), None, ops.BOOL)


def evaluated_if(node: Expr, place: int) -> bool | None:
    """Return what a node's first argument must be for the one at a place to be evaluated, or None if it may be either.

    Only `select`, `and` and `or` skip an argument. In `a or b`, the answer for `b` is False.
    """
    return (place == 1 and node.op is not ops.OR) if node.op.lazy and place else None


def surroundings(root: Expr, path: Path) -> tuple[list[Expr], list[Expr]]:
    """Return the conditions outside which the value at a place does not matter, and the variables bound there."""
    conditions: list[Expr] = []
    bound: list[Expr] = []
    for place in path:
        op, args = root.op, parts_of(root)
        if op is ops.SELECT and place:
            conditions.append(args[0] if place == 1 else negation(args[0]))
        elif op is ops.AND or op is ops.OR:
            conditions.append(args[1 - place] if op is ops.AND else negation(args[1 - place]))
        elif (binders := bound_by(root)) and place == len(args) - 1:
            bound += binders
            conditions = [substitute(c, hidden_by(bound, len(bound) - len(binders))) for c in conditions]
        root = args[place]
    return conditions, bound


def hidden_by(bound: Sequence[Expr], start: int = 0) -> dict[Expr, Expr]:
    """Return a name of its own for each variable that the binders from `start` on hide."""
    numbered = reversed(list(enumerate(bound))[start:])
    return {variable: var(f"{variable.value}\0hidden {number}", variable.sort) for number, variable in numbered}


def _is_unique(node: Expr) -> bool:
    return bool(node.flags & UNIQUE) and (not node.args or original(node.op).impure)


def _unique_parts(root: Expr) -> Iterator[tuple[Expr, bool]]:
    """Yield the tree in postorder, each node with whether it was entered because it holds something unique."""
    stack = [(root, False)]
    while stack:
        node, entered = stack.pop()
        if entered or not node.flags & UNIQUE:
            yield node, entered
        else:
            stack += [(node, True), *[(arg, False) for arg in reversed(node.args)]]


def identities(root: Expr) -> list[Any]:
    """Return the identity of each `?` and impure term, in the order of evaluation."""
    return [node.value for node, _ in _unique_parts(root) if _is_unique(node)]


def effects(root: Expr) -> list[Any]:
    """Return the identity of each impure term, in the order of evaluation."""
    return [node.value for node, _ in _unique_parts(root) if _is_unique(node) and node.op is not ops.ANY]


def with_identities(root: Expr, values: Iterable[Any]) -> Expr:
    """Return the expression whose `identities` are these."""
    done: list[Expr] = []
    remaining = iter(values)
    for node, entered in _unique_parts(root):
        if entered:
            start = len(done) - len(node.args)
            value = next(remaining) if _is_unique(node) else node.value
            done[start:] = [make(node.op, tuple(done[start:]), value, node.sort)]
        else:
            done.append(node)
    return done[0]


def with_standard_binders(root: Expr, prefix: str) -> Expr:
    """Rename bound variables by the depth of the binders within them, so that their own names no longer matter."""
    if not root.flags & HAS_BINDER:
        return root
    done: dict[Expr, Expr] = {}
    heights: dict[Expr, int] = {}
    for node in postorder(root):
        args = [done[arg] for arg in node.args]
        height = max([heights[arg] for arg in node.args], default=0)
        if binders := bound_by(node):
            level = heights[node.args[-1]] + 1
            names = {old: var(f"\0{prefix} {level} {place}", old.sort) for place, old in enumerate(binders)}
            args[: len(binders)], args[-1] = [names[old] for old in binders], substitute(args[-1], names)
            height = max(height, level)
        done[node], heights[node] = with_args(node, args), height
    return done[root]


def is_known(expr: Expr) -> bool:
    return not expr.flags & UNIQUE
