"""What a `normalise` step may do, decided without the engine's normal form.

That is: polynomial identities with `~x` as `-1 - x`, operators over literals, the order and grouping of commutative and
associative operators, moving terms across a comparison, and `not` before a comparison or another `not`.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import IMPURE, Expr
from quotient.ir.limits import MAX_BITS

Polynomial: TypeAlias = dict[tuple[int, ...], int]  # by the sorted forms of a monomial's factors

_MAX_PRODUCT = 20_000  # summands; the factors of a larger product are kept whole
_MAX_DEGREE = 1_000
_MAX_SUMMANDS = 5_000_000  # in all forms together
_SIGNS = {ops.ADD: (1, 1), ops.SUB: (1, -1), ops.NEG: (-1,)}
_ORDERINGS = {ops.GE: (1, 0), ops.GT: (1, -1), ops.LE: (-1, 0), ops.LT: (-1, -1)}
_OPPOSITES = {"==": "!=", "!=": "==", ops.EQ: ops.NE, ops.NE: ops.EQ}


class Forms:
    """Numbers expressions so that two get one number just if normalising makes one of the other."""

    def __init__(self) -> None:
        self._of: dict[Expr, int] = {}
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._keys: list[tuple[Any, ...]] = []
        self._summands = 0

    def __call__(self, root: Expr) -> int:
        known, stack = self._of, [root]
        summands: dict[Expr, dict[Expr, int]] = {}
        while stack:
            node = stack[-1]
            if node in known:
                stack.pop()
                continue
            if node.op in _SIGNS and node not in summands:
                summands[node] = self._summands_of(node)
            if missing := [part for part in summands.get(node, node.args) if part not in known]:
                stack += reversed(missing)
            elif node in summands:
                known[node] = self._sum(self._combine(*[(known[part], k) for part, k in summands.pop(node).items()]))
            else:
                known[node] = self._form(node, [known[arg] for arg in node.args])
        return known[root]

    def _summands_of(self, root: Expr) -> dict[Expr, int]:
        """Return the coefficient of each summand. A form for every prefix of a long sum would take quadratic space."""
        inner: dict[Expr, None] = {}
        stack = [root]
        while stack:
            if (node := stack.pop()).op in _SIGNS and node not in inner and node not in self._of:
                inner[node] = None
                stack += node.args
        coefficients = {root: 1}
        for node in sorted(inner, key=lambda node: -node.depth):
            coefficient = coefficients.pop(node)
            for arg, sign in zip(node.args, _SIGNS[node.op], strict=True):
                coefficients[arg] = coefficients.get(arg, 0) + sign * coefficient
        return coefficients

    def same(self, a: Expr, b: Expr) -> bool:
        return a is b or self(a) == self(b)

    def _number(self, *key: Any) -> int:
        number = self._numbers.setdefault(key, len(self._keys))
        if number == len(self._keys):
            self._keys.append(key)
        return number

    def _literal(self, value: int) -> int:
        if value.bit_length() > 4 * MAX_BITS:
            raise LimitError("a constant in the explanation is too large to check")
        return self._number("literal", value, isinstance(value, bool))

    def _form(self, node: Expr, args: list[int]) -> int:
        op, keys = node.op, self._keys
        if op is ops.CONST:
            return self._literal(node.value)
        if not args:
            return self._number("leaf", node)
        if (
            all(keys[arg][0] == "literal" for arg in args)
            and (value := op.folded(*[keys[a][1] for a in args])) is not None
        ):
            return self._literal(value)
        if op is ops.BITNOT:
            return self._sum(self._combine((args[0], -1), (self._literal(1), -1)))
        if op is ops.MUL:
            if node.flags & IMPURE and self._literal(0) in args:  # which keeps its effect
                return self._number(op, *sorted(args))
            return self._product(*args)
        if op in _ORDERINGS:
            sign, offset = _ORDERINGS[op]
            return self._comparison(">=", self._combine((args[0], sign), (args[1], -sign), (self._literal(offset), 1)))
        if (op is ops.EQ or op is ops.NE) and ops.INT in (node.args[0].sort, node.args[1].sort):
            return self._comparison(op.symbol, self._combine((args[0], 1), (args[1], -1)))
        if op is ops.NOT:
            return self._negation(args[0])
        if op.associative:
            return self._flattened(op, args)
        actual = getattr(op, "original", op)
        return self._number(actual, node.value, *(sorted(args) if op.commutative else args))

    def _polynomial(self, form: int) -> Polynomial:
        key = self._keys[form]
        return dict(key[1]) if key[0] == "sum" else {(): key[1]} if key[0] == "literal" else {(form,): 1}

    def _combine(self, *parts: tuple[int, int]) -> Polynomial:
        total: Polynomial = {}
        for form, scale in parts:
            for monomial, coefficient in self._polynomial(form).items():
                total[monomial] = total.get(monomial, 0) + coefficient * scale
        return total

    def _sum(self, polynomial: Polynomial) -> int:
        summands = [(monomial, c) for monomial, c in polynomial.items() if c]
        self._summands += len(summands)
        if self._summands > _MAX_SUMMANDS:
            raise LimitError("the expression's sums are too long to explain")
        if not any(monomial for monomial, _ in summands):
            return self._literal(polynomial.get((), 0))
        if len(summands) == 1 and summands[0][1] == 1 and len(summands[0][0]) == 1:
            return summands[0][0][0]
        return self._number("sum", frozenset(summands))

    def _product(self, a: int, b: int) -> int:
        left, right = self._polynomial(a), self._polynomial(b)
        degrees = [max(map(len, side)) for side in (left, right)]
        if all(degrees) and (len(left) * len(right) > _MAX_PRODUCT or sum(degrees) > _MAX_DEGREE):
            return self._number("product", *sorted((a, b)))
        total: Polynomial = {}
        for first, c in left.items():
            for second, d in right.items():
                monomial = tuple(sorted(first + second))
                total[monomial] = total.get(monomial, 0) + c * d
        return self._sum(total)

    def _comparison(self, kind: str, polynomial: Polynomial) -> int:
        """Return the form of a comparison of the polynomial with 0."""
        side = self._sum(polynomial)
        if self._keys[side][0] == "literal":
            value = self._keys[side][1]
            return self._literal(value >= 0 if kind == ">=" else (value == 0) == (kind == "=="))
        return self._number(kind, side if kind == ">=" else min(side, self._sum(self._combine((side, -1)))))

    def _negation(self, form: int) -> int:
        kind, *parts = self._keys[form]
        if kind == ">=":
            return self._comparison(kind, self._combine((parts[0], -1), (self._literal(1), -1)))
        if kind in _OPPOSITES:
            return self._number(_OPPOSITES[kind], *parts)
        return int(parts[0]) if kind == "not" else self._number("not", form)

    def _flattened(self, op: ops.Op, args: list[int]) -> int:
        keys = self._keys
        operands = [part for arg in args for part in (keys[arg][1:] if keys[arg][0] is op else (arg,))]
        literals = [keys[operand][1] for operand in operands if keys[operand][0] == "literal"]
        if len(literals) > 1:
            assert op.total is not None
            operands = [operand for operand in operands if keys[operand][0] != "literal"]
            operands.append(self._literal(op.total(*literals)))
        return self._number(op, *sorted(operands))
