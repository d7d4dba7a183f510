"""Keeping what may fail behind its condition. Besides a division or a shift, that is any box, such as a load.

In `select(i < n, A[i], 0)`, the load must not be evaluated when `i >= n`. So a result is refused if it reaches a box
under a weaker condition than the input does, and a conditional is written in the peer's lazy form if it protects
anything that the input does not evaluate anyway.
"""

from __future__ import annotations

from collections.abc import Container

from quotient.adapters.definitions import Proves
from quotient.ir import ops
from quotient.ir.expr import FALSE, HAS_BOX, IMPURE, PARTIAL, TRUE, Boxed, Expr, make, postorder, requirement
from quotient.ir.paths import evaluated_if


def failure_cause(node: Expr) -> Expr | None:
    """Return the box that the node is, or what it requires of its divisor or its count."""
    return node if node.op is ops.BOX else requirement(node)


class Guards:
    """Tells which terms need a lazy conditional around them, where a peer has eager ones too."""

    def __init__(self, proves: Proves, harmless: Container[Expr | None] = ()) -> None:
        """`harmless` has the failure cause of each node that the input evaluates at every point."""
        self._proves = proves
        self._harmless = harmless
        self._needed: dict[Expr, bool] = {}

    def needed(self, *terms: Expr) -> bool:
        terms = tuple(term for term in terms if term.flags & (PARTIAL | HAS_BOX))
        for node in postorder(*terms, skip=self._needed):
            self._needed[node] = any(self._needed[arg] for arg in node.args) or self._may_fail(node)
        return any(self._needed[term] for term in terms)

    def _may_fail(self, node: Expr) -> bool:
        found = failure_cause(node)
        if found is None or (found in self._harmless and not found.flags & IMPURE):
            return False
        return node.op is ops.BOX or not self._proves(found)


def exposes_a_box(old: Expr, new: Expr, proves: Proves) -> bool:
    """Tell whether `new` may evaluate a pure box where `old` does not.

    The engine sees to divisions, shifts and impure boxes.
    """
    if not new.flags & HAS_BOX:
        return False
    before = _reached(old)
    for box, now in _reached(new).items():
        then = before.get(box, FALSE)
        if then is not TRUE and then is not now and not proves(~now | then):
            return True
    return False


def pinned(root: Expr) -> dict[Expr, Expr]:
    """Map each pure box that is behind a condition to an impure one, which the engine leaves in its place."""
    guarded = [leaf for leaf, condition in _reached(root).items() if condition is not TRUE]
    return {leaf: make(ops.BOX, (), Boxed([leaf], impure=True), leaf.sort) for leaf in guarded}


def _reached(root: Expr) -> dict[Expr, Expr]:
    """Return the condition under which each pure box is evaluated."""
    when = {root: TRUE}
    for node in reversed(list(postorder(root))):
        for place, arg in enumerate(node.args):
            if not arg.flags & HAS_BOX:
                continue
            here = when[node]
            if (truth := evaluated_if(node, place)) is not None:
                condition = node.args[0] if truth else ~node.args[0]
                here = condition if here is TRUE else here & condition
            known = when.get(arg, here)
            when[arg] = here if known is here else TRUE if TRUE in (known, here) else known | here
    return {node: condition for node, condition in when.items() if node.op is ops.BOX and not node.flags & IMPURE}
