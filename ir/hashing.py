"""A hash for each equality. None depends on the process, unless it takes in a box or the identity of a `?`.

The structural hash must not depend on the names of bound variables. Numbering them by their binders would undo the
sharing of subterms, which can take exponential time. So the expression is hashed without names, and each variable by
the set of places at which it occurs: `_Paths` tells how.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from hashlib import blake2b

from quotient.ir import ops
from quotient.ir.build import ExprLike
from quotient.ir.equality import check_mode, read
from quotient.ir.expr import Boxed, Expr, postorder
from quotient.ir.scope import bound_by, free_variables

_PRIME = 2**61 - 1


def leaf_hash(expr: ExprLike) -> int:
    """Return a hash that is equal for expressions that are `leaf_equal`."""
    node = read(expr)
    return _digest(node, node.value, "" if node.args else node.sort)


def deep_hash(expr: ExprLike) -> int:
    """Return a hash that is equal for `deep_equal` expressions. Unlike `hash(expr)`, it outlives the expression."""
    root = read(expr)
    hashes: dict[Expr, int] = {}
    for node in postorder(root):
        hashes[node] = hash((_digest(node, node.value, node.sort), *[hashes[arg] for arg in node.args]))
    return hashes[root]


def structural_hash(expr: ExprLike, map_free_vars: bool = False) -> int:
    """Return a hash that is equal for expressions that are `structural_equal` with the same `map_free_vars`."""
    root = read(expr)
    check_mode(map_free_vars)
    paths = _Paths(root)
    free = {node: paths.reach[node] for node in paths.nodes if node.op is ops.VAR or node.op is ops.ANY}
    bound = 0
    for binder, place, captured in paths.captures():
        bound += captured * paths.weight(binder, place)
        free[binder.args[place]] -= captured
    leaves = sorted(
        (0 if map_free_vars or leaf.op is ops.ANY else leaf_hash(leaf), reach % _PRIME)
        for leaf, reach in free.items()
        if reach % _PRIME
    )
    return hash((paths.outlines[root], bound % _PRIME, *leaves))


def _digest(node: Expr, value: object, sort: str) -> int:
    # Python's own hash of a string changes with the process, and it cannot print a long integer in decimal.
    value = (hex(value.numerator), hex(value.denominator)) if isinstance(value, Fraction) else value
    shown = hex(value) if isinstance(value, int) else hash(value) if isinstance(value, Boxed) else value
    text = ascii((node.op.name, len(node.args), shown, sort))
    return int.from_bytes(blake2b(text.encode(), digest_size=7).digest())


def _uses(node: Expr) -> Iterator[tuple[int, Expr]]:
    """Return the children and their places, less the variables that the node declares."""
    first = len(bound_by(node))
    return enumerate(node.args[first:], first)


class _Paths:
    """Where each variable occurs, told without its name.

    A node's outline is its hash with all names left out. An edge has a weight drawn from its parent's outline, and a
    path weighs the product of its edges. A set of places in the tree is then known by the sum of its paths' weights,
    which one pass over the DAG gives however many they are, and which is the same however the tree is shared.
    """

    def __init__(self, root: Expr) -> None:
        self.nodes = list(postorder(root))
        self.outlines: dict[Expr, int] = {}
        for node in self.nodes:
            own = _digest(node, None if node.op is ops.VAR or node.op is ops.ANY else node.value, node.sort)
            self.outlines[node] = hash((own, *[self.outlines[arg] for arg in node.args]))
        self.reach = dict.fromkeys(self.nodes, 0) | {root: 1}  # the sum over all paths from the root
        for node in reversed(self.nodes):
            for place, arg in _uses(node):
                self.reach[arg] = (self.reach[arg] + self.reach[node] * self.weight(node, place)) % _PRIME

    def weight(self, node: Expr, place: int) -> int:
        return hash((place, self.outlines[node], place)) % (_PRIME - 1) + 1

    def captures(self) -> Iterator[tuple[Expr, int, int]]:
        """Yield each binder, the place of a variable that it binds, and the sum over the occurrences it captures."""
        declared = [(node, place, variable) for node in self.nodes for place, variable in enumerate(bound_by(node))]
        if not declared:
            return
        counts = Counter(variable for _, _, variable in declared)
        free = set(free_variables(self.nodes[-1]))
        reused = {variable for variable, count in counts.items() if count > 1 or variable in free}
        yield from ((node, place, self.reach[variable]) for node, place, variable in declared if variable not in reused)
        if reused:
            yield from self._captures_of(reused)

    def _captures_of(self, reused: set[Expr]) -> Iterator[tuple[Expr, int, int]]:
        """Yield what `captures` does, for the names that have several meanings.

        Each node needs its own sums over the paths to their free occurrences. They are kept as a table and a common
        factor, so that a parent can take over its largest child's table.
        """
        waiting = Counter(arg for node in self.nodes for _, arg in _uses(node))
        tables: dict[Expr, tuple[int, dict[Expr, int]]] = {}
        for node in self.nodes:
            parts = []
            for place, arg in _uses(node):
                waiting[arg] -= 1
                factor, table = tables[arg] if waiting[arg] else tables.pop(arg)
                parts.append((factor * self.weight(node, place) % _PRIME, table.copy() if waiting[arg] else table))
            for place, variable in enumerate(bound_by(node)):
                if variable in reused:
                    factor, table = parts[-1]
                    yield node, place, self.reach[node] * factor * table.pop(variable, 0)
            tables[node] = _merge(parts) if parts else (1, {node: 1} if node in reused else {})


def _merge(parts: list[tuple[int, dict[Expr, int]]]) -> tuple[int, dict[Expr, int]]:
    common, largest = max(parts, key=lambda part: len(part[1]))
    for factor, table in parts:
        if table and table is not largest:
            ratio = factor * pow(common, -1, _PRIME) % _PRIME
            for variable, total in table.items():
                largest[variable] = (largest.get(variable, 0) + total * ratio) % _PRIME
    return common, largest
