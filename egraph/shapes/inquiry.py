"""One question about shapes: what the engine can prove of it, and what is left to check at run time.

An operation states what it requires as claims about dimensions. A claim that is proved is dropped, one that is refuted
is a `ShapeError`, and any other becomes a condition, which later claims may rely on. Broadcasting `[n]` with `[4]`
leaves the condition `n == 1 or n == 4`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from operator import and_, or_
from typing import Any, TypeAlias

from quotient.engine.entry import solve_query, whole
from quotient.ir import build, ops
from quotient.ir.errors import ContradictionError, UndefinedError, UsageError
from quotient.ir.expr import HAS_ANY, IMPURE, TRUE, Expr, const, postorder, var
from quotient.query.model import Query, facts_in
from quotient.query.options import resolve
from quotient.shapes.model import Shape, ShapeError, as_dimension
from quotient.shapes.reading import Given, read

_RECENT_CONDITIONS = 32  # how many are taken into account with the next, so that work stays linear in the rank


def is_volatile(expr: Expr) -> bool:
    """Tell whether two occurrences of the expression may differ."""
    return bool(expr.flags & (HAS_ANY | IMPURE))


@dataclass(frozen=True, eq=False)
class Dim:
    """One occurrence of a dimension, and the number of its shape."""

    expr: Expr
    shape: int

    def __str__(self) -> str:
        return f"{self.expr!r} in shape {self.shape}"


ONE = Dim(const(1), 0)
Clause: TypeAlias = Sequence[tuple[Dim, Dim]]  # at least one of the pairs is equal; the last is the one to blame


def vagueness(dim: Dim) -> tuple[bool, bool, int]:
    """Return a key that sorts a literal first, then an expression, then one with a `?`, and last a bare `?`."""
    expr = dim.expr
    return expr.op is ops.ANY, is_volatile(expr), 0 if expr.op is ops.CONST else expr.cost


class Inquiry:
    """The shapes and assumptions of one question, and the conditions that it has gathered.

    The engine takes each occurrence of a `?` as a value of its own, so what it decides of a claim that repeats one
    holds too where they are the same. Only a condition that is handed out must name the `?` with a `let`.
    """

    def __init__(self, shapes: Sequence[object], keywords: Mapping[str, Any], *, inferring: bool = False) -> None:
        self._options = resolve(keywords)
        facts = facts_in(keywords.get("assume"), self._options.rules, self._options.notation)
        self.shapes, self._facts = read(shapes, facts, self._options.rules)
        self.conditions: list[Expr] = []
        self.axes: list[int | None] = []
        self._granted: list[Expr] = []  # the conditions that can serve as assumptions
        self._answers: dict[tuple[Expr, bool], Expr] = {}
        dims = [dim for shape in self.shapes for dim in shape.dims or ()]
        self._names = {node.value for node in postorder(*dims, *self._facts) if node.op is ops.VAR}
        if self._facts:
            self._solve(TRUE, proving=True)  # contradictory assumptions are an error, whatever the shapes
        for shape in self.shapes:
            self._check_signs(shape, may_infer=inferring and shape is self.shapes[-1])

    def _check_signs(self, shape: Given, may_infer: bool) -> None:
        for axis, dim in enumerate(shape.dims or ()):
            if dim.op is ops.ANY or (may_infer and dim is const(-1)):
                continue
            if dim.value < 0 if dim.op is ops.CONST else self.decide(dim < 0):
                hint = "write -1 for the one to infer" if may_infer else "write `?` for one that is unknown"
                raise UsageError(f"<shape {shape.number}, axis {axis}>: the dimension {dim!r} is negative; {hint}")

    def _solve(self, expr: Expr, *, proving: bool, granted: Sequence[Expr] = ()) -> Expr:
        return solve_query(Query(expr, (*self._facts, *granted), proving), self._options, whole).result

    def _answer(self, expr: Expr, *, proving: bool) -> Expr:
        if (expr, proving) not in self._answers:
            self._answers[expr, proving] = self._solve(expr, proving=proving)
        return self._answers[expr, proving]

    def decide(self, claim: Expr) -> bool | None:
        return _truth(self._answer(claim, proving=True))

    def equal(self, a: Expr, b: Expr) -> bool | None:
        if a is b and not is_volatile(a):
            return True
        if a.op is ops.CONST and b.op is ops.CONST:
            return False
        if ops.ANY in (a.op, b.op):
            return None
        return self.decide(build.eq(a, b))

    def tidy(self, expr: Expr) -> Expr:
        """Return the simplified expression if it is cheaper, and otherwise the user's own spelling."""
        simplified = self._answer(expr, proving=False) if expr.args else expr
        return simplified if simplified.cost < expr.cost else expr

    def fresh(self, name: str, sort: ops.Sort = ops.INT) -> Expr:
        """Return a variable that the user's shapes and assumptions do not mention."""
        return var(next(free for n in count() if (free := name + "_" * n) not in self._names), sort)

    def is_open(self, claim: Expr, failure: str, axis: int | None = None) -> bool:
        """Tell whether a claim that must hold needs a check of its own. If it is refuted, `failure` is raised."""
        truth = self.decide(claim)
        if truth is False:
            raise ShapeError(failure, axis)
        if truth is None and (granted := self._granted[-_RECENT_CONDITIONS:]):
            try:
                truth = _truth(self._solve(claim, proving=True, granted=granted))
                if truth is None and not is_volatile(claim):
                    self._solve(TRUE, proving=True, granted=[*granted, claim])
            except ContradictionError:
                truth = False
            except UndefinedError:  # the other conditions make a divisor zero, which the check will show
                truth = None
            if truth is False:
                raise ShapeError(f"{failure}, given that {reduce(and_, granted)!r} must hold too", axis)
        if truth is None and not is_volatile(claim):
            self._granted.append(claim)
        return truth is None

    def leave(self, condition: Expr, axis: int | None = None) -> None:
        """List a condition to check at run time."""
        if is_volatile(condition) or condition not in self.conditions:
            self.conditions.append(condition)
            self.axes.append(axis)

    def require(self, clauses: Iterable[Clause], axis: int) -> None:
        """Prove each clause, or list it, or raise a `ShapeError`."""
        remaining: list[Clause] = []
        for clause in clauses:
            possible = self.narrow(clause, axis)
            if possible and self.is_open(_claim(possible, {}), _mismatch(clause), axis):
                remaining.append(possible)
        uses = Counter(dim for clause in remaining for pair in clause for dim in pair if is_volatile(dim.expr))
        names = {dim: self.fresh(f"d{dim.shape}") for dim, times in uses.items() if times > 1}
        if not names:
            for clause in remaining:
                self.leave(self.tidy(_claim(clause, {})), axis)
            return
        condition = reduce(and_, [_claim(clause, names) for clause in remaining])
        for dim in sorted(names, key=lambda dim: -dim.shape):
            condition = build.let(names[dim], dim.expr, condition)
        self.leave(condition, axis)

    def narrow(self, clause: Clause, axis: int) -> Clause:
        """Return the pairs that may be equal, or none if one is sure to be. If none can be, that is a `ShapeError`."""
        truths = [self.equal(a.expr, b.expr) for a, b in clause]
        if True in truths:
            return []
        if None not in truths:
            raise ShapeError(_mismatch(clause), axis)
        return [pair for pair, truth in zip(clause, truths, strict=True) if truth is None]

    def result(self, dims: Iterable[Expr] | Given, *, complete: bool = True) -> Shape:
        """Return the answer: these dimensions, or that type without any.

        `complete` says that the conditions cover all.
        """
        listed, text = (None, dims.text) if isinstance(dims, Given) else (tuple(map(as_dimension, dims)), "")
        proved = complete and not self.conditions
        return Shape(listed, text, proved=proved, conditions=self.conditions, condition_axes=self.axes)


def _truth(result: Expr) -> bool | None:
    return bool(result.value) if result.op is ops.CONST else None


def _claim(clause: Clause, names: Mapping[Dim, Expr]) -> Expr:
    sides = [(names.get(a, a.expr), names.get(b, b.expr)) for a, b in clause]
    return reduce(or_, [build.eq(b, a) if a.op is ops.CONST else build.eq(a, b) for a, b in sides])


def _mismatch(clause: Clause) -> str:
    a, b = clause[-1]
    return f"{a} {'cannot equal' if len(clause) == 1 else 'does not broadcast with'} {b}"
