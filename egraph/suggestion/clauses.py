"""The clauses from which a draft's guard may be made.

They compare the draft's own sums with each other and with 0, or say that one divides another. None has a division,
`min` or the like that only one side has, since to prove something of that would be to do the rule's own work. Thus
`x // y == 0` is no clause for `x // y => 0`, and the guard is `0 <= x and x < y`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, HAS_BITS, Expr, apply, const, postorder, with_args
from quotient.ir.paths import is_number
from quotient.ir.scope import free_variables
from quotient.rules.meaning import negation
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric
from quotient.suggestion.drafts import RING, Draft, is_linear, tidied
from quotient.suggestion.points import Points

_ZERO, _ONE = const(0), const(1)
_MAX_TERMS = 24
_MAX_SPELLINGS = 30  # of one inherited clause
_ODD_COST = 30  # more for `y >= -1` and its like, which gain only a case that nobody meets
# The share of its points that a guard is taken to be worth for each clause, and for each unit of a clause's cost.
_CLAUSE_WORTH, _COST_WORTH = 0.98, 0.994


class Clause(NamedTuple):
    """A claim, which is built only if it is chosen, and the points at which it holds."""

    op: ops.Op | None  # None if `left` is the whole claim
    left: Expr
    right: Expr
    points: int
    worth: float

    @property
    def claim(self) -> Expr:
        return self.left if self.op is None else apply(self.op, self.left, self.right)


class Scope(Enum):
    """Which clauses are on offer."""

    LITERALS = auto()  # those on `$` variables, and those of the draft's last guard with such variables for literals
    ALL = auto()


def clauses_for(draft: Draft, points: Points, scope: Scope) -> list[Clause]:
    material, found, is_wide = _Material(draft), [], scope is Scope.ALL
    for left, right in dict.fromkeys(material.pairs()):
        is_on_literals = is_numeric(left) and is_numeric(right)
        if free_variables(left, right) and (is_on_literals or is_wide):
            less, equal = points.compare(left, right)
            greater = points.all ^ less ^ equal
            failing = {ops.EQ: less | greater, ops.GT: less | equal, ops.GE: less, ops.LT: greater | equal}
            failing |= {ops.LE: greater} | ({ops.NE: equal} if right is _ZERO else {})
            cost = left.cost + right.cost - is_on_literals - (right is _ZERO) / 2
            worth = _worth(cost + _ODD_COST * (right is _ONE and not is_on_literals))
            worths = {op: worth * _COST_WORTH ** (op is not ops.EQ and left.op.divides) for op in failing}
            found += [Clause(op, left, right, points.all ^ others, worths[op]) for op, others in failing.items()]
    claims = [claim for claim in material.claims() if is_numeric(claim) or is_wide]
    for claim in dict.fromkeys([*claims, *material.inherited()]):
        if free_variables(claim):
            found.append(Clause(None, claim, _ZERO, points.where(claim), _worth(claim.cost - 1 - is_numeric(claim))))
    for variable, value in draft.bindings.items():
        if is_number(value):
            found.append(Clause(ops.EQ, variable, value, points.compare(variable, value)[1], _worth(0)))
    if draft.lhs.sort == ops.BOOL and draft.lhs.op not in (ops.AND, ops.OR, ops.SELECT):  # or it would decide itself
        own = points.where(draft.lhs)
        return [clause for clause in found if clause.points not in (own, points.all ^ own)]
    return found


def is_varied(variable: Expr, literal: Expr) -> Expr:
    """Return the claim that a variable is neither a literal, nor 0 or 1, where rules are often right by accident."""
    return (abs(variable) > 1) & apply(ops.NE, abs(variable), abs(literal.value))


def _worth(cost: float) -> float:
    return float(_CLAUSE_WORTH * _COST_WORTH**cost)


class _Material:
    """The terms of a draft that a guard may use."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        left, right = set(postorder(draft.lhs)), set(postorder(draft.rhs))
        conditions = set(postorder(*[node.args[0] for node in left if node.op is ops.SELECT]))
        self._barred = {n for n in (left ^ right) - conditions if n.args and n.op not in (*RING, ops.SHL, ops.BITNOT)}
        self._nodes = list(filter(self._is_usable, postorder(draft.lhs, draft.rhs, *draft.hints)))
        self._integers = [variable for variable in draft.variables if variable.sort == ops.INT]
        self._literals = list(filter(is_literal_variable, self._integers))
        self._divisions = [n for n in postorder(draft.lhs, draft.rhs) if n.op.divides and self._is_usable(n.args[1])]
        self._divisors = list(dict.fromkeys(node.args[1] for node in self._divisions))
        negated = [-term for term in self._divisors if term.op is not ops.NEG]
        terms = dict.fromkeys([*self._integers, *[node for node in self._nodes if node.sort == ops.INT], *negated])
        self._terms = [t for t in terms if t not in (_ZERO, _ONE) and (free_variables(t) or not t.args)][:_MAX_TERMS]
        self._terms.sort(key=lambda term: (is_number(term), is_numeric(term), -term.cost))

    def _is_usable(self, term: Expr) -> bool:
        is_bound = all(variable in self._draft.bindings for variable in free_variables(term))
        return is_bound and not term.flags & HAS_BINDER and self._barred.isdisjoint(postorder(term))

    def pairs(self) -> Iterator[tuple[Expr, Expr]]:
        """Yield the pairs of terms that may be compared."""
        yield from product([term for term in self._terms if term.op is not ops.NEG], [_ZERO, _ONE])
        yield from ((a, b) for a, b in combinations(self._terms, 2) if not (is_numeric(a) and is_number(b)))
        yield from ((a, -b) for a, b in combinations(self._integers, 2))
        for a, b in permutations(self._literals, 2):
            yield from ((a, b - 1), (a, b * 2), (a, 1 - b))
        yield from ((term, tidied(divisor * 2)) for term in self._integers for divisor in self._divisors)
        for dividend, divisor in (division.args for division in self._divisions):
            if dividend.op is ops.ADD and self._is_usable(dividend):
                for first, second in dividend.args, dividend.args[::-1]:  # whether the second carries into the quotient
                    yield from ((first % divisor + second, _ZERO), (first % divisor + second, divisor))

    def inherited(self) -> Iterator[Expr]:
        """Yield the clauses of the last guard, with each literal in them as it is or as a `$` variable gives it."""
        values = [(v, literal.value) for v in self._literals if is_number(literal := self._draft.bindings[v])]
        values += [(-variable, -value) for variable, value in values]
        values += [(term + offset, value + offset) for term, value in values[: len(values) // 2] for offset in (1, -1)]
        values += [(a * b, x * y) for (a, x), (b, y) in combinations([*values[: len(values) // 4], (const(2), 2)], 2)]

        values += [(a * b + a, x * y + x) for (a, x), (b, y) in permutations(values[: len(self._literals)], 2)]

        def spellings(node: Expr) -> list[Expr]:
            if is_number(node):
                return [node, *[term for term, value in values if value == node.value]]
            return [with_args(node, args) for args in islice(product(*map(spellings, node.args)), _MAX_SPELLINGS)]

        for clause in filter(_is_a_clause, postorder(self._draft.last_guard)):
            yield from filter(self._is_usable, spellings(clause))

    def claims(self) -> Iterator[Expr]:
        draft, literals = self._draft, self._literals
        yield from (part for node in self._nodes if _is_a_clause(node) for part in (node, negation(node)))
        for a, b in combinations([variable for variable in draft.variables if variable.sort == ops.BOOL], 2):
            yield from (apply(ops.EQ, a, b), apply(ops.NE, a, b))
        dividends = [node.args[0] for node in self._divisions if self._is_usable(node.args[0])]
        multiples = [*filter(is_linear, self._terms), *[a - b for a, b in combinations(dividends, 2)]]
        for a, b in product(
            [*multiples, *[a + offset for a in literals for offset in (1, -1)]],
            dict.fromkeys([*self._divisors, *literals]),
        ):
            if a is not b and not is_number(a) and a % b not in self._barred:
                yield apply(ops.EQ, a % b, 0)
        if draft.lhs.op in (ops.EQ, ops.NE):  # `x * $a == $b` has no solution unless `$a` divides `$b`
            yield from (apply(ops.NE, a % b, 0) for a, b in permutations(literals, 2))
        for a, (b, c) in product(literals, combinations(literals, 2)):
            yield from [apply(ops.EQ, a, b * c), apply(ops.EQ, a, b + c)] if a not in (b, c) else ()
        if (draft.lhs.flags | draft.rhs.flags) & HAS_BITS:
            yield from (apply(ops.EQ, a, 1 << b) for a, b in permutations(literals, 2))
            yield from _about_bits(
                [term for term in self._terms if not is_number(term) and term.cost <= 3 and term.op is not ops.NEG]
            )


def _is_a_clause(node: Expr) -> bool:
    return node.sort == ops.BOOL and node.op not in (ops.AND, ops.OR, ops.CONST)


def _about_bits(terms: Sequence[Expr]) -> Iterator[Expr]:
    for x in terms:
        yield (x > 0) & apply(ops.EQ, x & x - 1, 0)
        yield (x >= 0) & apply(ops.EQ, x & x + 1, 0)
        yield (x < 0) & apply(ops.EQ, -x & ~x, 0)
    for x, y in permutations(terms, 2):
        yield from (apply(ops.EQ, x & y, 0), apply(ops.EQ, x & ~y, 0))
        if is_literal_variable(y):
            yield (x >= 0) & (x < y & -y)
