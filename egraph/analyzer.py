"""A context of assumptions to keep across queries."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, Unpack

from quotient.core import Core
from quotient.engine.entry import Answer, solve_query
from quotient.ir import ops
from quotient.ir.errors import SortError, UsageError
from quotient.ir.expr import Expr, apply, const
from quotient.ir.scope import free_variables
from quotient.query.model import Assumptions, ExprLike, Query, as_facts, make_query
from quotient.query.options import Keywords, resolve

if TYPE_CHECKING:
    pass

T = TypeVar("T")

_CACHE_SIZE = 4096
_ZERO = const(0)


class _Scope:
    """Some assumptions, and the answers given under exactly those."""

    def __init__(self, assumptions: dict[Expr, list[Expr]]) -> None:
        self.assumptions = assumptions  # with the variables of each
        self.results: dict[object, Expr] = {}
        self.verdicts: dict[object, bool | None] = {}
        self.replaceable: set[Expr] | None = None  # variables that may simplify to something else

    @cached_property
    def _by_variable(self) -> dict[Expr, list[Expr]]:
        index: dict[Expr, list[Expr]] = {}
        for assumption, variables in self.assumptions.items():
            for variable in variables:
                index.setdefault(variable, []).append(assumption)
        return index

    @cached_property
    def sorted_variables(self) -> list[Expr]:
        """Those whose sort a later text could not tell by default."""
        return [variable for variable in self._by_variable if variable.sort != ops.INT]

    def bearing_on(self, *exprs: Expr) -> tuple[Expr, ...]:
        """The assumptions that a chain of shared variables links to the expressions, and those with no variable."""
        variables = free_variables(*exprs)
        seen, linked = set(variables), set()
        for variable in variables:
            for assumption in self._by_variable.get(variable, ()):
                if assumption not in linked:
                    linked.add(assumption)
                    variables += [other for other in self.assumptions[assumption] if other not in seen]
                    seen.update(self.assumptions[assumption])
        return tuple(fact for fact, own in self.assumptions.items() if fact in linked or not own)


class Analyzer:
    """Answers queries under assumptions that are given once. It takes the keywords of `simplify`.

    A fact that contradicts the others raises an error and is not kept. Use one Analyzer in one thread at a time.
    """

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options = resolve(keywords)
        self._scope = _Scope({})
        self.assume(keywords.get("assume"))

    def assume(self, *facts: Assumptions) -> None:
        """Add facts, which last to the end of the innermost `assuming` block, if there is one."""
        given = [fact for group in facts for fact in as_facts(group)]
        if not given:
            return
        added = make_query(0, [*given, *self._sort_witnesses()], self._options.rules, proving=False).assumptions
        added = added[: len(given)]
        scope = _Scope(self._scope.assumptions | {fact: free_variables(fact) for fact in added})
        self._core(Query(_ZERO, scope.bearing_on(*added)))
        self._scope = scope

    def bind(self, variable: ExprLike, low: ExprLike, high: ExprLike | None = None) -> None:
        """Assume `low <= variable < high`, or without `high` that the variable equals `low`."""
        subject = self._read(variable)
        if subject.op is not ops.VAR:
            raise UsageError(f"bind takes a variable, not {subject!r}; `assume` takes facts about any term")
        if high is None:
            self.assume(apply(ops.EQ, subject, self._read(low)))
        else:
            self.assume(self._read(low) <= subject, subject < self._read(high))

    @contextmanager
    def assuming(self, *facts: Assumptions) -> Iterator[None]:
        """Add facts for the length of a `with` block."""
        outer = self._scope
        self.assume(*facts)
        try:
            yield
        finally:
            self._scope = outer

    def simplify(self, expr: ExprLike) -> Expr:
        scope = self._scope
        if type(expr) is Expr:
            if expr.op is ops.CONST or (expr.op is ops.VAR and expr not in (scope.replaceable or self._replaceable())):
                return expr
        elif type(expr) is not str:
            return self.simplify(self._read(expr))
        result = scope.results.get(expr)
        if result is None:
            result = self._answer(expr, proving=False).result
            if type(expr) is Expr or not result.flags:  # each reading of a text has `?`s of its own
                _remember(scope.results, expr, result)
        return result

    def prove(self, claim: ExprLike) -> bool | None:
        verdicts = self._scope.verdicts
        if type(claim) not in (Expr, str):
            claim = self._read(claim)
        if claim not in verdicts:
            _remember(verdicts, claim, self._answer(claim, proving=True).verdict)
        return verdicts[claim]

    def bounds(self, expr: ExprLike) -> tuple[int | None, int | None]:
        """The least and the greatest value that the expression is known to keep to, inclusive; None for no bound."""
        low, high, _, _ = self._value(expr)
        return (low if isinstance(low, int) else None), (high if isinstance(high, int) else None)

    def congruence(self, expr: ExprLike) -> tuple[int, int]:
        """`(m, r)` where the expression is `m * k + r` for some k: (1, 0) if nothing is known, (0, c) if it is c."""
        _, _, modulus, remainder = self._value(expr)
        return modulus, remainder

    def _sort_witnesses(self) -> list[Expr]:
        return [apply(ops.EQ, variable, variable) for variable in self._scope.sorted_variables]

    def _read(self, expr: ExprLike, proving: bool = False) -> Expr:
        return make_query(expr, self._sort_witnesses(), self._options.rules, proving=proving).expr

    def _answer(self, expr: ExprLike, proving: bool) -> Answer:
        root = self._read(expr, proving)
        return solve_query(Query(root, self._scope.bearing_on(root), proving), self._options, Answer.of)

    def _core(self, query: Query) -> Core:
        from quotient.core import Core  # not before it is needed, so that `import quotient` is quick

        return Core(query, self._options)

    def _replaceable(self) -> set[Expr]:
        """A variable that the assumptions give a range of values, and equate with nothing, is its own result."""
        scope = self._scope
        core = self._core(Query(_ZERO, tuple(scope.assumptions)))
        variables = free_variables(*scope.assumptions) if self._options.user_rules else core.replaceable_variables()
        scope.replaceable = {_ZERO, *variables}  # never empty, so that it is computed once
        return scope.replaceable

    def _value(self, expr: ExprLike) -> tuple[float, float, int, int]:
        root = self._read(expr)
        if root.sort != ops.INT:
            raise SortError(f"only an integer has bounds and a congruence, but {root!r} is {root.sort}")
        return self._core(Query(root, self._scope.bearing_on(root))).bounds()


def _remember(cache: dict[object, T], key: object, value: T) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = value
