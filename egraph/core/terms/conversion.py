"""Reading an expression as a term.

A chain of sums, differences and multiples is read in one go, as a list of parts with coefficients. So `a + 2 * (b - c)`
gives `[(a, 1), (b, 2), (c, -2)]`, and a sum of n parts takes linear time and makes one term, not n. Chains of `min`,
`max`, `and` and `or` are read likewise.
"""

from __future__ import annotations

from collections.abc import Callable

from quotient.core.terms.algebra import Algebra
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_HEIGHT, MAX_REREAD_COST
from quotient.ir import deadline, ops
from quotient.ir.declared import is_merged
from quotient.ir.expr import IMPURE, Expr

Parts = list[tuple[Expr, int]]


class Conversion:
    """Converts each expression once, without recursion. `shorten` stands in for a term that is too tall."""

    def __init__(self, algebra: Algebra, shorten: Callable[[Expr, Term], Term] | None = None) -> None:
        self.algebra = algebra
        self.terms: dict[Expr, Term] = {}
        self.shorten = shorten or (lambda expr, _: algebra.leaf(expr, sealed=True))

    def __call__(self, root: Expr) -> Term:
        terms, algebra = self.terms, self.algebra
        if root in terms:
            return terms[root]
        stack: list[tuple[Expr, Parts | None, bool]] = [(root, None, False)]
        while stack:
            expr, parts, linear = stack.pop()
            if expr in terms:
                continue
            op = expr.op
            if not expr.args:
                terms[expr] = algebra.leaf(expr)
                continue
            if parts is None:
                # In a branch where `x == 5`, `lo(x)` is not `lo(5)`: the e-graph may know a better bound on 5.
                if is_merged(op) and not expr.flags & IMPURE:
                    terms[expr] = algebra.leaf(expr, sealed=True)
                    continue
                deadline.check()
                linear = _is_linear(expr)
                parts = self._summands(expr) if linear else self._operands(expr)
                missing: list[tuple[Expr, Parts | None, bool]] = []
                for part, _ in parts:
                    if part in terms:
                        continue
                    if part.args or (missing and part.op is not ops.CONST):  # leaves are numbered from left to right
                        missing.append((part, None, False))
                    else:
                        terms[part] = algebra.leaf(part)
                if missing:
                    stack.append((expr, parts, linear))
                    stack += missing[::-1]
                    continue
            algebra.work += len(parts)
            if linear:
                term = algebra.combine([(terms[part], scale) for part, scale in parts])
            elif len(parts) > len(expr.args):
                term = algebra.flatten(op, [terms[part] for part, _ in parts])
            else:
                term = algebra.apply(op, [terms[part] for part, _ in parts], expr.sort, expr.value)
                if op is ops.MUL and all(terms[arg].op is ops.ADD for arg in expr.args):
                    algebra.factors_seen.update({terms[arg]: None for arg in expr.args if arg.op is not ops.MUL})
            terms[expr] = term if term.height <= MAX_HEIGHT else self.shorten(expr, term)
        return terms[root]

    def _opens(self, child: Expr, sibling: Expr) -> bool:
        """Whether to read through a child. Long chains are read in one go; shared halves of a DAG are not."""
        return child not in self.terms and (child.cost < MAX_REREAD_COST or sibling.cost < MAX_REREAD_COST)

    def _summands(self, root: Expr) -> Parts:
        parts: Parts = []
        stack = [(root, 1, True)]
        while stack:
            expr, scale, opened = stack.pop()
            if not (opened and expr.args and _is_linear(expr)):
                parts.append((expr, scale))
                continue
            left, right = expr.args[0], expr.args[-1]
            if expr.op is ops.NEG:
                stack.append((left, -scale, left not in self.terms))
            elif expr.op is ops.MUL:
                factor, other = (right, left) if right.op is ops.CONST else (left, right)
                # Past 64 bits, let the ring check the size of each product.
                stack.append((other, scale * factor.value, other not in self.terms and scale.bit_length() < 64))
            else:
                stack.append((right, scale if expr.op is ops.ADD else -scale, self._opens(right, left)))
                stack.append((left, scale, self._opens(left, right)))
        return parts

    def _operands(self, root: Expr) -> Parts:
        if not root.op.associative or root.op is ops.MUL or root.flags & IMPURE:
            return [(arg, 1) for arg in root.args]
        parts: Parts = []
        stack = [(root, True)]
        while stack:
            expr, opened = stack.pop()
            if opened and expr.op is root.op:
                left, right = expr.args
                stack += [(right, self._opens(right, left)), (left, self._opens(left, right))]
            else:
                parts.append((expr, 1))
        return parts


def _is_linear(expr: Expr) -> bool:
    op = expr.op
    if op is ops.MUL:
        return (expr.args[1].op is ops.CONST or expr.args[0].op is ops.CONST) and not expr.flags & IMPURE
    return (op is ops.ADD or op is ops.SUB or op is ops.NEG) and not expr.flags & IMPURE
