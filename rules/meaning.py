"""What an expression means, in the plain terms that a solver takes: its total value, and where it is defined.

This translates and computes nothing. Lets, calls and definitions are expanded, and what is left unknown becomes an
uninterpreted function. `let d = y in select(c, x // d, 0)` has the value `select(c, x // y, 0)`, and is defined where
`c` implies `y != 0`. A property and an external operator are among the unknown functions.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp, Property
from quotient.ir.errors import LimitError
from quotient.ir.expr import FALSE, HAS_ANY, IMPURE, TRUE, Expr, const, is_literal, make, postorder, requirement
from quotient.ir.ops import BOOL, INT, Op, Sort
from quotient.ir.rationals import DIVIDE, RationalOp
from quotient.ir.scope import free_variables
from quotient.ir.walking import recurse

# A function of which nothing is known. The node's value tells one from another.
OPAQUE = Op("opaque")

_MAX_STEPS = 200_000  # definitions and calls can expand without end


class Meaning(NamedTuple):
    """A value and where it is defined, in variables, literals, tuples, projections, `OPAQUE` and built-in operators."""

    value: Expr
    defined: Expr


def negation(claim: Expr) -> Expr:
    if claim.op is ops.CONST:
        return const(not claim.value)
    return claim.args[0] if claim.op is ops.NOT else make(ops.NOT, (claim,), None, BOOL)


def conjunction(claims: Iterable[Expr]) -> Expr:
    result = TRUE
    for claim in dict.fromkeys(claims):
        if claim is FALSE:
            return FALSE
        if claim is not TRUE:
            result = claim if result is TRUE else make(ops.AND, (result, claim), None, BOOL)
    return result


def implication(premise: Expr, conclusion: Expr) -> Expr:
    return negation(conjunction([premise, negation(conclusion)]))


def equality(left: Expr, right: Expr) -> Expr:
    claims, pairs = [], [(left, right)]
    seen = set()
    while pairs:
        a, b = pair = pairs.pop()
        if a is b or pair in seen:
            continue
        seen.add(pair)
        if a.op is b.op is ops.TUPLE and len(a.args) == len(b.args):
            pairs += zip(a.args, b.args, strict=True)
        elif (a.sort == ops.STRING) != (b.sort == ops.STRING):  # fields of tuples that were built in Python
            return FALSE
        else:
            claims.append(make(ops.EQ, pair, None, BOOL))
    return conjunction(claims)


def with_equalities(guard: Expr) -> Expr:
    """Return a guard with `x == pattern` for each `x is pattern`, which is all that it says of their values."""
    done: dict[Expr, Expr] = {}
    for node in postorder(guard):
        op = ops.EQ if node.op is ops.IS else node.op
        done[node] = make(op, tuple(done[arg] for arg in node.args), node.value, node.sort)
    return done[guard]


def opaque(name: Hashable, args: Sequence[Expr], sort: Sort) -> Expr:
    return make(OPAQUE, tuple(args), name, sort)


@dataclass
class _Substitution:
    values: Mapping[Expr, Expr]
    known: dict[Expr, Meaning] = field(default_factory=dict)


_Steps = Generator[tuple[Expr, _Substitution], Meaning, Meaning]


class Interpreter:
    """Expands definitions, lets, calls and markers. Each `?` and impure term that it meets is a new unknown.

    `depends` gives the bound variables on which a pattern variable's value may depend.
    """

    def __init__(self, depends: Mapping[Expr, Sequence[Expr]] | None = None) -> None:
        self._occurrences = 0  # of `?` and impure terms
        self._anys = 0
        self._steps = 0
        self._calls_vary = False  # once a function that is impure or holds a `?` is about, any call may reach it
        self._depends = depends or {}
        self._closures: dict[Expr, tuple[Expr, _Substitution]] = {}
        self._outermost = _Substitution({})

    def __call__(self, root: Expr) -> Meaning:
        self._steps = 0
        return recurse(self._remembered, (root, self._outermost))

    def _remembered(self, place: tuple[Expr, _Substitution]) -> _Steps:
        """Work a meaning out once for each scope, unless it brings in a new unknown."""
        node, scope = place
        self._steps += 1 if node in scope.known else 2
        if self._steps > _MAX_STEPS:
            raise LimitError(f"expanding its definitions and calls takes more than {_MAX_STEPS:,} steps")
        if node in scope.known:
            return scope.known[node]
        occurrences = self._occurrences
        meaning = yield from self._visit(node, scope)
        if occurrences == self._occurrences:
            scope.known[node] = meaning
        return meaning

    def _visit(self, node: Expr, scope: _Substitution) -> _Steps:
        op = node.op
        unique = node.flags & (HAS_ANY | IMPURE)
        if unique and node.sort == ops.FUNCTION_SORT:
            self._calls_vary = True
        if op is ops.LAMBDA:
            captured = [self._variable(variable, scope) for variable in free_variables(node)]
            value = opaque((node, self._occurrence()) if unique else node, captured, node.sort)
            self._closures[value] = node, scope
            return Meaning(value, TRUE)
        if not node.args and op.params is None and op is not ops.TUPLE:
            return Meaning(self._leaf(node, scope), TRUE)
        parts = []
        for arg in node.args[1:2] if op is ops.LET else node.args:
            parts.append((yield arg, scope))
        values = [part.value for part in parts]
        if op.lazy:
            first = values[0]
            reached = (negation(first),) if op is ops.OR else (first, negation(first))
            needs = [implication(when, part.defined) for when, part in zip(reached, parts[1:], strict=False)]
            return Meaning(make(op, tuple(values), None, node.sort), conjunction([parts[0].defined, *needs]))
        needs = [part.defined for part in parts]
        if (body := self._body(node, values, scope)) is not None:
            result = yield body
            return Meaning(result.value, conjunction([*needs, result.defined]))
        value = self._apply(node, values)
        if (op.restricts or op is DIVIDE) and (needed := requirement(value)) is not None:
            needs.append(needed if op.shifts else negation(equality(*needed.args)))
        return Meaning(value, conjunction(needs))

    def _body(self, node: Expr, values: list[Expr], scope: _Substitution) -> tuple[Expr, _Substitution] | None:
        op = node.op
        if op is ops.LET:
            return node.args[2], _Substitution({**scope.values, node.args[0]: values[0]})
        if isinstance(op, DeclaredOp) and op.definition is not None and not op.impure:
            return op.definition, _Substitution(dict(zip(op.variables, values, strict=True)))
        if op is ops.CALL and values[0] in self._closures:
            function, outer = self._closures[values[0]]
            *params, body = function.args
            if [param.sort for param in params] == [value.sort for value in values[1:]] and body.sort == node.sort:
                return body, _Substitution({**outer.values, **dict(zip(params, values[1:], strict=True))})
        return None

    def _variable(self, node: Expr, scope: _Substitution) -> Expr:
        if node in scope.values:
            return scope.values[node]
        binders = [binder for binder in self._depends.get(node, ()) if binder in scope.values]
        return opaque((node, *binders), [scope.values[binder] for binder in binders], node.sort) if binders else node

    def _leaf(self, node: Expr, scope: _Substitution) -> Expr:
        if node.op is ops.VAR:
            return self._variable(node, scope)
        if node.op is ops.ANY:
            self._occurrence()
            self._anys += 1
            return make(ops.ANY, (), self._anys, INT)
        if is_literal(node):
            return node
        return opaque((node, self._occurrence()) if node.flags & IMPURE else node, (), node.sort)

    def _occurrence(self) -> int:
        self._occurrences += 1
        return self._occurrences

    def _apply(self, node: Expr, values: list[Expr]) -> Expr:
        op = node.op
        if op is ops.MARK:
            return values[0]
        if op is ops.EQ or op is ops.NE:
            return equality(*values) if op is ops.EQ else negation(equality(*values))
        if op is ops.PROJECT and values[0].op is ops.TUPLE and node.value < len(values[0].args):
            chosen: Expr = values[0].args[node.value]
            if chosen.sort == node.sort:
                return chosen
        if op.total is not None or isinstance(op, RationalOp) or op is ops.TUPLE or op is ops.PROJECT:
            return make(op, tuple(values), node.value, node.sort)
        if isinstance(op, Property) and op.merge:  # equal terms may have different values until their classes merge
            return opaque((op, node), values, node.sort)
        varies = op.impure or (self._calls_vary and any(value.sort not in (INT, BOOL) for value in values))
        return opaque((op, self._occurrence()) if varies else op, values, node.sort)
