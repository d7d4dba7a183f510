"""The subterm that comes nearest to matching a pattern, and the part of the pattern that it fails.

A matcher stops at the first mismatch, so it cannot serve here. This walks on, and scores each operator, literal and
variable that fits. For the pattern `x * $c // $c`, the subterm `a * 4 // 2` scores for both operators, and the failure
that is reported is that `$c` needs the same term twice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from quotient.debug.events import why_unique
from quotient.ir import ops
from quotient.ir.equality import structural_equal
from quotient.ir.expr import UNIQUE, Expr, is_literal
from quotient.query.report import Outcome
from quotient.rules.model import is_literal_variable

_RING = (ops.ADD, ops.SUB, ops.MUL, ops.NEG)
_MAX_PARTS = 50  # of a sum, among which a part of the pattern is looked for
# What a part that fits is worth. Any term fits a variable, so that says little.
_OPERATOR, _LITERAL, _VARIABLE = 4, 2, 1


class Failure(NamedTuple):
    part: Expr
    wording: str  # with a `{}` for the part and each of `terms`; printing them for every candidate would be quadratic
    terms: tuple[Expr, ...]
    outcome: Outcome = Outcome.NO_MATCH

    def reason(self, restore: Callable[[Expr], Expr]) -> str:
        return self.wording.format(self.part, *[repr(restore(term)) for term in self.terms])


class Fit(NamedTuple):
    score: int
    bindings: dict[Expr, Expr]
    failure: Failure | None  # the first


class Nearest:
    """Finds near misses. With `regroups`, a sum in the pattern is looked for among the parts of any sum."""

    def __init__(self, restore: Callable[[Expr], Expr], regroups: bool) -> None:
        self._restore = restore
        self._regroups = regroups

    def miss(self, pattern: Expr, candidates: Iterable[Expr]) -> tuple[Expr, Fit] | None:
        """Return the first candidate that fits best without matching, or None if not even an operator fits."""
        fits = ((node, self._fit(pattern, node, {})) for node in candidates if node.args)
        misses = [(node, fit) for node, fit in fits if fit.failure is not None and fit.score >= _OPERATOR]
        return max(misses, key=lambda miss: miss[1].score, default=None)

    def _fit(self, pattern: Expr, node: Expr, bindings: dict[Expr, Expr]) -> Fit:
        if pattern.op is ops.VAR:
            return self._bind(pattern, node, bindings)
        fits = []
        if pattern.op is node.op and pattern.value == node.value and len(pattern.args) == len(node.args):
            for args in (node.args, node.args[::-1]) if node.op.commutative else (node.args,):
                fits.append(self._all(pattern.args, [[arg] for arg in args], bindings, _OPERATOR))
        if self._regroups and pattern.op in _RING and node.sort == ops.INT:
            anchors = [part for part in _parts(pattern) if part.args]
            if anchors and all(fit.failure is not None for fit in fits):
                fit = self._all(anchors, [_parts(node)] * len(anchors), bindings, 0)
                failure = Failure(pattern, "`{1}` cannot be regrouped as `{0}`", (node,))
                fits.append(fit._replace(failure=fit.failure or failure))
        if fits:
            return max(fits, key=lambda fit: (fit.failure is None, fit.score))
        lack = f"has no `{operator_of(pattern)}` at its top" if pattern.args else "is another value"
        return Fit(0, bindings, Failure(pattern, "`{}` fails on `{}`, which " + lack, (node,)))

    def _all(
        self, patterns: Sequence[Expr], choices: Sequence[Sequence[Expr]], bindings: dict[Expr, Expr], score: int
    ) -> Fit:
        failure = None
        taken: list[Expr] = []
        for pattern, nodes in zip(patterns, choices, strict=True):
            free = [node for node in nodes if node not in taken] or nodes
            node, fit = max(((n, self._fit(pattern, n, bindings)) for n in free), key=lambda pair: pair[1].score)
            taken.append(node)
            score, bindings, failure = score + fit.score, fit.bindings, failure or fit.failure
        return Fit(score, bindings, failure)

    def _bind(self, variable: Expr, node: Expr, bindings: dict[Expr, Expr]) -> Fit:
        earlier = bindings.get(variable, node)
        if earlier is not node:
            may_look_alike = node.flags & UNIQUE and node.cost == earlier.cost
            if may_look_alike and structural_equal(self._restore(earlier), self._restore(node)):
                wording = "`{}` needs the same term twice, but " + why_unique(node)
                return Fit(_LITERAL, bindings, Failure(variable, wording, (), Outcome.UNSAFE))
            wording = "`{0}` needs the same term twice, but here it is `{2}` and `{1}`"
        elif variable.sort not in (node.sort, ops.SAME):
            wording = f"`{{}}` matches only {variable.sort}, and `{{}}` is {node.sort}"
        elif is_literal_variable(variable) and not is_literal(node):
            wording = "`{}` matches only a literal, and `{}` is not one"
        else:
            is_telling = variable in bindings or is_literal_variable(variable)
            return Fit(_LITERAL if is_telling else _VARIABLE, {**bindings, variable: node}, None)
        return Fit(0, bindings, Failure(variable, wording, (node, earlier)))


def operator_of(node: Expr) -> str:
    return node.op.symbol or node.op.name


def _parts(root: Expr) -> list[Expr]:
    """Return the operands of the sums and products at the top of a term."""
    found: list[Expr] = []
    stack = [root]
    while stack and len(found) < _MAX_PARTS:
        node = stack.pop()
        if node.op in _RING and len(stack) < _MAX_PARTS:
            stack += reversed(node.args)
        else:
            found.append(node)
    return found
