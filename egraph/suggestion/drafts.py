"""A rule on its way from an example to its general form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TypeAlias

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, TRUE, Expr, is_literal, postorder, var
from quotient.ir.ops import Sort
from quotient.ir.paths import Path, toward
from quotient.ir.scope import free_variables
from quotient.rules.meaning import Interpreter, conjunction, negation
from quotient.rules.patterns import instance
from quotient.rules.verifier import faults_of
from quotient.suggestion.points import Points, Row

NormalForm: TypeAlias = Callable[[Expr], Expr]

RING = (ops.ADD, ops.SUB, ops.MUL, ops.NEG)

_MAX_HINT_COST = 60


@dataclass(frozen=True, eq=False)
class Draft:
    """Two patterns, and a guard under which they were equal at every point tried."""

    lhs: Expr
    rhs: Expr
    before: Expr  # the part of the example that the left side matches
    after: Expr  # and what that becomes
    bindings: Mapping[Expr, Expr]  # the part of the example that each variable stands for
    rows: Sequence[Row]  # points that the guard must allow, over `variables`
    guard: Expr = TRUE
    last_guard: Expr = TRUE  # that of the draft from which it was made
    hints: Sequence[Expr] = ()  # claims whose terms may serve in a guard, such as the example's facts
    is_as_written: bool = True  # whether it matches the example without the help of the normal form

    @property
    def variables(self) -> list[Expr]:
        return list(self.bindings)

    @cached_property
    def is_right(self) -> Expr:
        """The claim that the two sides are equal, and that the right one is defined if the left one is."""
        return conjunction(map(negation, faults_of(Interpreter()(self.lhs), Interpreter()(self.rhs), both_ways=False)))

    def widened(self, lhs: Expr, rhs: Expr, meanings: Mapping[Expr, Expr]) -> Draft:
        """Return a draft of which this one is an instance, given what each new variable stands for in this one."""
        variables = free_variables(lhs)
        terms = [meanings.get(variable, variable) for variable in variables]
        bindings = {v: instance(term, self.bindings) for v, term in zip(variables, terms, strict=True)}
        named = {term: variable for variable, term in reversed(list(meanings.items()))}
        old = [hint for hint in (self.guard, *self.hints) if hint is not TRUE and hint.cost <= _MAX_HINT_COST]
        hints = list(dict.fromkeys(exprs.replace(hint, named) for hint in old))
        last = exprs.replace(self.guard, {term: v for term, v in named.items() if term.args})
        rows = Points(self.variables, self.rows).mapped(terms)
        return replace(self, lhs=lhs, rhs=rhs, bindings=bindings, rows=rows, guard=TRUE, last_guard=last, hints=hints)

    def within(self, lhs: Expr, rhs: Expr) -> Draft:
        """Return the draft for just a part of the example."""
        before, after = (exprs.replace(side, self.bindings) for side in (lhs, rhs))
        return replace(self.widened(lhs, rhs, {}), before=before, after=after)

    def narrowed(self, values: Mapping[Expr, Expr]) -> Draft:
        """Return the draft with terms in the place of some variables, which the guard has fixed to them."""
        lhs, rhs = (tidied(exprs.replace(side, values)) for side in (self.lhs, self.rhs))
        hints = [exprs.replace(hint, values) for hint in self.hints]
        return replace(self.widened(lhs, rhs, {}), last_guard=self.last_guard, hints=hints)

    def fresh(self, sort: Sort = ops.INT, is_literal: bool = False, taken: Iterable[Expr] = ()) -> Expr:
        """Return a variable that the draft does not have."""
        nodes = postorder(self.lhs, self.rhs, *self.hints, *taken)
        names = {node.value.removeprefix("$") for node in nodes if node.op is ops.VAR}
        return var("$" * is_literal + next(name for number in count() if (name := f"v{number}") not in names), sort)


def can_be_a_rule(lhs: Expr, rhs: Expr) -> bool:
    """Tell whether two terms differ, and the first is a pattern that binds the variables of the second."""
    is_bare = lhs.op is ops.VAR or is_literal(lhs)
    return not is_bare and lhs is not rhs and lhs.sort == rhs.sort and {*free_variables(rhs)} <= {*free_variables(lhs)}


def tidied(root: Expr) -> Expr:
    """Return a term with arithmetic on literals done, and with no `+ 0` or `* 1`."""
    return root if root.flags & HAS_BINDER else instance(root, {v: v for v in free_variables(root)})


def places(root: Expr) -> Iterator[tuple[Path, Expr]]:
    """Yield each place of a term with its subterm, parents first."""
    return toward(root, lambda _: True)


def is_linear(root: Expr) -> bool:
    """Tell whether a term has only the operators of a ring."""
    return all(not node.args or node.op in RING for node in postorder(root))
