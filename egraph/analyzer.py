"""A context of assumptions to keep across queries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from quotient.engine.entry import Answer, solve_query
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, SortError, UndefinedError, UsageError
from quotient.ir.expr import HAS_ARRAY, HAS_BINDER, UNIQUE, Expr, apply, const, postorder
from quotient.ir.scope import free_variables
from quotient.query.model import Assumptions, ExprLike, Query, as_facts, make_query
from quotient.query.options import Keywords, resolve
from quotient.rules.model import RuleSet

if TYPE_CHECKING:
    from quotient.core import Core

T = TypeVar("T")

_CACHE_SIZE = 4096
_READINGS_KEPT = 64  # of the sets of assumptions that queries needed
_ZERO = const(0)


class _Scope:
    """Some assumptions, and the answers given under exactly those."""

    def __init__(self, assumptions: dict[Expr, list[Expr]]) -> None:
        self.assumptions = assumptions  # with the `_unknowns` of each
        self.results: dict[object, Expr] = {}
        self.verdicts: dict[object, bool | None] = {}
        self.replaceable: set[Expr] | None = None  # variables that may simplify to something else
        self._readings: dict[frozenset[Expr], tuple[tuple[Expr, ...], dict[RuleSet, Any] | None]] = {}

    @cached_property
    def _places(self) -> dict[Expr, int]:
        return {assumption: place for place, assumption in enumerate(self.assumptions)}

    @cached_property
    def _by_variable(self) -> dict[Expr | None, list[Expr]]:
        """The assumptions about each variable; under None, those about none."""
        index: dict[Expr | None, list[Expr]] = {}
        for assumption, variables in self.assumptions.items():
            for variable in variables if variables else (None,):
                index.setdefault(variable, []).append(assumption)
        return index

    @cached_property
    def non_integer_variables(self) -> list[Expr]:
        """The variables that a later text would wrongly take for integers."""
        return [
            variable
            for variable in self._by_variable
            if variable is not None and variable.op is ops.VAR and variable.sort != ops.INT
        ]

    @property
    def integer_variables(self) -> list[Expr]:
        return [v for v in self._by_variable if v is not None and v.op is ops.VAR and v.sort == ops.INT]

    @cached_property
    def _groups(self) -> dict[Expr, tuple[Expr, ...]]:
        """For each variable, the assumptions that a chain of shared variables links to it."""
        groups: dict[Expr, tuple[Expr, ...]] = {}
        for start in self._by_variable:
            if start is not None and start not in groups:
                variables, linked = [start], dict[Expr, None]()
                for variable in variables:
                    if variable not in groups:
                        groups[variable] = ()
                        new = [fact for fact in self._by_variable[variable] if fact not in linked]
                        linked.update(dict.fromkeys(new))
                        variables += [other for fact in new for other in self.assumptions[fact]]
                groups.update(dict.fromkeys(variables, tuple(linked)))
        return groups

    def query(self, root: Expr, *others: Expr, proving: bool = False, frame: str | None = None) -> Query:
        """Return the query with the assumptions that are linked to some expressions, and those with no variable."""
        groups = {group[0]: group for v in _unknowns(root, *others) if (group := self._groups.get(v))}
        key = frozenset(groups)
        if key not in self._readings:
            linked = [fact for group in (*groups.values(), self._by_variable.get(None, ())) for fact in group]
            facts = tuple(sorted(linked, key=self._places.__getitem__))
            is_plain = not any(fact.flags & (UNIQUE | HAS_BINDER | HAS_ARRAY) for fact in facts)
            if len(self._readings) >= _READINGS_KEPT:
                del self._readings[next(iter(self._readings))]
            self._readings[key] = facts, {} if is_plain else None
        facts, cache = self._readings[key]
        return Query(root, facts, proving, assumption_cache=cache, frame=frame)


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
        text = " ".join(fact for fact in given if isinstance(fact, str))
        named = [v for v in self._scope.integer_variables if v.value in text] if text else []  # which keep their sort
        added = self._parsed(0, [*given, *[apply(ops.EQ, v, v) for v in named]]).assumptions[: len(given)]
        scope = _Scope(self._scope.assumptions | {fact: _unknowns(fact) for fact in added})
        query = scope.query(_ZERO, *added)
        try:
            self._core(query)
        except (ContradictionError, UndefinedError):
            solve_query(query, self._options, Answer.of)  # which names a user's rule, if one is at fault
            raise
        self._scope = scope

    def bind(self, variable: ExprLike, low: ExprLike, high: ExprLike | None = None) -> None:
        """Assume `low <= variable < high`, or without `high` that the variable equals `low`."""
        subject = self._expression(variable)
        if subject.op is not ops.VAR:
            raise UsageError(f"bind takes a variable, not {subject!r}; `assume` takes facts about any term")
        if high is None:
            self.assume(apply(ops.EQ, subject, self._expression(low)))
        else:
            self.assume(self._expression(low) <= subject, subject < self._expression(high))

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
        """Return what `quotient.simplify` gives under the assumptions that are linked to the expression."""
        scope = self._scope
        if type(expr) is Expr:
            if expr.op is ops.CONST or (expr.op is ops.VAR and expr not in (scope.replaceable or self._replaceable())):
                return expr
        elif type(expr) is not str:
            return self.simplify(self._expression(expr))
        result = scope.results.get(expr)
        if result is None:
            result = self._answer(expr, proving=False).result
            if type(expr) is Expr or not result.flags:  # each reading of a text has `?`s of its own
                _remember(scope.results, expr, result)
        return result

    def prove(self, claim: ExprLike) -> bool | None:
        """Return what `quotient.prove` gives under the assumptions that are linked to the claim."""
        verdicts = self._scope.verdicts
        if type(claim) not in (Expr, str):
            claim = self._expression(claim)
        if claim not in verdicts:
            _remember(verdicts, claim, self._answer(claim, proving=True).verdict)
        return verdicts[claim]

    def bounds(self, expr: ExprLike) -> tuple[int | None, int | None]:
        """Return the least and the greatest value that an expression is known to keep to; None where there is none."""
        low, high, _, _ = self._value(expr)
        return (low if isinstance(low, int) else None), (high if isinstance(high, int) else None)

    def congruence(self, expr: ExprLike) -> tuple[int, int]:
        """Return `(m, r)` such that the expression is `m * k + r`: (1, 0) if nothing is known, (0, c) if it is c."""
        _, _, modulus, remainder = self._value(expr)
        return modulus, remainder

    def _sort_witnesses(self) -> list[Expr]:
        return [apply(ops.EQ, variable, variable) for variable in self._scope.non_integer_variables]

    def _parsed(self, expr: ExprLike, facts: Sequence[Expr | str] = (), proving: bool = False) -> Query:
        options = self._options
        # Whether a text may have unsigned arithmetic depends on the facts.
        has_types = options.notation in ("c", "tvm") and any(isinstance(item, str) for item in (expr, *facts))
        known = self._scope.assumptions if has_types else self._sort_witnesses()
        return make_query(expr, [*facts, *known], options.rules, proving=proving, notation=options.notation)

    def _expression(self, expr: ExprLike, proving: bool = False) -> Expr:
        return self._parsed(expr, proving=proving).expr

    def _answer(self, expr: ExprLike, proving: bool) -> Answer:
        parsed = self._parsed(expr, proving=proving)
        query = self._scope.query(parsed.expr, proving=proving, frame=parsed.frame)
        return solve_query(query, self._options, Answer.of)

    def _core(self, query: Query) -> Core:
        from quotient.core import Core  # not before it is needed, so that `import quotient` is quick

        return Core(query, self._options)

    def _replaceable(self) -> set[Expr]:
        """Return the variables that may simplify to something else. Any other is its own result, with no query."""
        scope = self._scope
        core = self._core(Query(_ZERO, tuple(scope.assumptions)))
        variables = free_variables(*scope.assumptions) if self._options.user_rules else core.replaceable_variables()
        scope.replaceable = {_ZERO, *variables}  # never empty, so that it is computed once
        return scope.replaceable

    def _value(self, expr: ExprLike) -> tuple[float, float, int, int]:
        root = self._expression(expr)
        if root.sort != ops.INT:
            raise SortError(f"only an integer has bounds and a congruence, but {root!r} is {root.sort}")
        if self._options.user_rules or self._options.validate:
            self.simplify(root)  # which names a rule that is unsound here
        return self._core(self._scope.query(root)).bounds()


def _unknowns(*roots: Expr) -> list[Expr]:
    """Return what links expressions to assumptions: their variables, their boxes, and calls on literals like `f(0)`."""
    calls = (node for node in postorder(*roots) if node.op.total is None and node.op not in (ops.VAR, ops.CONST))
    return [*free_variables(*roots), *[node for node in calls if all(arg.op is ops.CONST for arg in node.args)]]


def _remember(cache: dict[object, T], key: object, value: T) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = value
