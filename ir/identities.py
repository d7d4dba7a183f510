"""Giving each `?`, impure term and bound variable an identity of its own, and taking it back from a result.

Expressions are hash-consed, so the two halves of `rand() - rand()` are one node, and so are a free `x` and a bound one.
A rewriter would take them for equal. Before a query is lowered, each occurrence therefore gets a number or a tagged
name, after which one node does mean one value.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import count

from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import (
    HAS_ARRAY,
    HAS_BINDER,
    IMPURE,
    PARTIAL,
    UNIQUE,
    Boxed,
    Expr,
    make,
    postorder,
    var,
    with_args,
)
from quotient.ir.limits import MAX_NODES
from quotient.ir.scope import bound_by
from quotient.ir.stand_ins import original, with_stand_ins

_TAG = "\0"  # in no name that a user can write


def tagged(variable: Expr, tag: object) -> Expr:
    return var(f"{variable.value.partition(_TAG)[0]}{_TAG}{tag}", variable.sort)


class Scopes:
    """The free and the bound variables of each node, as bit sets."""

    def __init__(self) -> None:
        self.variables: list[Expr] = []
        self.free: dict[Expr, int] = {}
        self.bound: dict[Expr, int] = {}
        self.binders = 0  # the variables that any node seen so far binds

    def free_in(self, root: Expr) -> int:
        for node in postorder(root, skip=self.free):
            free = bound = own = 0
            if node.op is ops.VAR:
                free = 1 << len(self.variables)
                self.variables.append(node)
            binders = bound_by(node)
            for binder in binders:
                own |= self.free[binder]
            for place, arg in enumerate(node.args[len(binders) :], len(binders) + 1):
                free |= self.free[arg] & ~own if place == len(node.args) else self.free[arg]
                bound |= self.bound[arg]
            self.free[node], self.bound[node] = free, bound | own
            self.binders |= own
        return self.free[root]

    def members(self, bits: int) -> list[Expr]:
        found = []
        while bits:
            found.append(self.variables[(bits & -bits).bit_length() - 1])
            bits &= bits - 1
        return found

    def renamed(self, root: Expr, old: Expr, new: Expr) -> Expr:
        """Return the expression with `new` for each free use of `old`, which nothing within binds again."""
        self.free_in(root)
        free, bit = self.free, self.free_in(old)
        done, stack = {old: new}, [root] if free[root] & bit else []
        while stack:
            node = stack[-1]
            if missing := [arg for arg in node.args if free[arg] & bit and arg not in done]:
                stack += missing
            elif stack.pop() not in done:
                done[node] = with_args(node, [done.get(arg, arg) for arg in node.args])
        return done.get(root, root)


class Identities:
    """`exprs` are the given expressions, in which no two occurrences of a `?` or an impure term are one node, and
    no name is both free and bound, or bound again within its scope."""

    def __init__(self, exprs: Sequence[Expr]) -> None:
        self._originals: dict[Expr, Expr] = {}
        self._visited = 0
        self._unused: set[Expr] = set()  # the `?`s whose next use keeps its identity
        self._numbers = count(-1, -1)  # clear of the tokens of users' own `?`s
        self.scopes = Scopes()
        self.exprs = [self._separate(expr) if expr.flags & UNIQUE else expr for expr in map(with_stand_ins, exprs)]
        if any(expr.flags & HAS_BINDER for expr in exprs):
            self.exprs = self._rename_clashing_binders(self.exprs, all_clash=False)

    def adopt(self, expr: Expr) -> Expr:
        """Give identities to one more expression, which may meet any other.

        Every bound variable is renamed. The first use of each `?` stays itself, so that subterms can be named.
        """
        self._visited, self._unused = 0, {node for node in postorder(expr) if node.op is ops.ANY}
        expr = self._separate(with_stand_ins(expr))
        return self._rename_clashing_binders([expr], all_clash=True)[0] if expr.flags & HAS_BINDER else expr

    def _separate(self, root: Expr) -> Expr:
        done: list[Expr] = []
        stack = [(root, False)]
        while stack:
            node, expanded = stack.pop()
            if not node.flags & UNIQUE:
                done.append(node)
            elif not expanded:
                self._visited += 1
                if self._visited > MAX_NODES:
                    raise LimitError(f"with each `?` and impure term counted at every use, over {MAX_NODES:,} nodes")
                stack.append((node, True))
                stack += [(arg, False) for arg in reversed(node.args)]
            else:
                start = len(done) - len(node.args)
                done[start:] = [self._occurrence(node, tuple(done[start:]))]
        return done[0]

    def _occurrence(self, node: Expr, args: tuple[Expr, ...]) -> Expr:
        if node.args and not node.op.impure:
            return with_args(node, args)
        if node in self._unused:
            self._unused.remove(node)
            return node
        number = next(self._numbers)
        fresh = make(node.op, args, Boxed([node], impure=True) if node.op is ops.BOX else number, node.sort)
        if not args:
            self._originals[fresh] = (
                node if node.op is original(node.op) else make(original(node.op), (), None, node.sort)
            )
        return fresh

    def _rename_clashing_binders(self, exprs: list[Expr], all_clash: bool) -> list[Expr]:
        scopes = Scopes()  # apart from the query's, in which the names that are replaced must not count as bound
        clashing, flags = -all_clash, 0
        for expr in exprs:
            clashing |= scopes.free_in(expr)
            flags |= expr.flags
        nodes = list(postorder(*exprs))
        for node in nodes:
            for binder in bound_by(node):
                clashing |= scopes.free[binder] & scopes.bound[node.args[-1]]
        sorts = Counter(variable.value for variable in scopes.variables)
        done: dict[Expr, Expr] = {}
        for number, node in enumerate(nodes):
            args = [done[arg] for arg in node.args]
            # Where it matters which function a term is evaluated in, `safety` tells them apart by their parameters.
            apart = node.op is ops.LAMBDA and flags & (IMPURE | PARTIAL)
            for place, binder in enumerate(bound_by(node)):
                if apart or scopes.free[binder] & clashing or sorts[binder.value] > 1:
                    # An inner binder is never as deep.
                    args[place] = tagged(binder, f"function {number}" if apart else node.depth)
                    args[-1] = scopes.renamed(args[-1], binder, args[place])
            done[node] = with_args(node, args)
        for expr in exprs:
            self.scopes.free_in(done[expr])
        return [done[expr] for expr in exprs]

    def restore(self, root: Expr) -> Expr:
        """Return the expression in the user's own objects and names."""
        scoped = root.flags & HAS_BINDER or self.scopes.binders
        if not (scoped or root.flags & (UNIQUE | HAS_ARRAY)):
            return root
        names = self._display_names(root) if scoped else {}
        done: dict[Expr, Expr] = {}
        for node in postorder(root):
            args = tuple(done[arg] for arg in node.args)
            if not args:
                done[node] = self._originals.get(node, names.get(node, node))
            else:
                done[node] = make(original(node.op), args, None if node.op.impure else node.value, node.sort)
        return done[root]

    def _display_names(self, root: Expr) -> dict[Expr, Expr]:
        """Return for each tagged variable its old name, or a numbered one where that would capture."""
        scopes = self.scopes
        scopes.free_in(root)
        taken = {variable.value for variable in scopes.variables}
        names: dict[Expr, Expr] = {}
        nodes = [node for node in postorder(root) if bound_by(node)]
        for variable in scopes.members(scopes.free[root] | scopes.bound[root]):
            if _TAG in variable.value:
                names[variable] = var(variable.value.partition(_TAG)[0], variable.sort)
        for node in nodes if names else ():
            visible = dict.fromkeys([*scopes.members(scopes.free[node.args[-1]]), *bound_by(node)])
            for binder in bound_by(node):
                shown = names.get(binder, binder).value
                for other in visible:
                    if other is not binder and names.get(other, other).value == shown:
                        renamed = binder if binder in names else other
                        fresh = next(f"{shown}_{n}" for n in range(1, len(taken) + 2) if f"{shown}_{n}" not in taken)
                        taken.add(fresh)
                        names[renamed] = var(fresh, renamed.sort)
                        shown = names.get(binder, binder).value
        return names
