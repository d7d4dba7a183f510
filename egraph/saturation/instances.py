"""Applying a rule at one match in Python: proving its guard, building its right side, and checking that it is safe.

A right side may be equal in value and still be refused, because it divides by zero somewhere new, copies a `?`,
reorders effects or moves a variable out of its binder. For example, `(lambda x: b)(a) => b` is refused wherever `b`
mentions `x`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from quotient.core import CompiledRule, Core, Hazard, Unmet
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, IMPURE, PARTIAL, Expr, make, postorder
from quotient.ir.identities import Scopes, tagged
from quotient.ir.ops import INT, SAME, Sort
from quotient.ir.scope import bound_by
from quotient.query.report import Outcome
from quotient.rules.patterns import folded, is_numeric


class Refusal(NamedTuple):
    cause: Expr | Hazard | Unmet  # a clause of the guard that was not proved, a hazard, or a premise

    @property
    def outcome(self) -> Outcome:
        return Outcome.UNSAFE if isinstance(self.cause, Hazard) else Outcome.GUARD


def attempt(core: Core, rule: CompiledRule, bindings: dict[Expr, Expr], before: Expr) -> Expr | Refusal:
    """Return what the rule makes of `before`, its left side with the operands in the order in which they stand."""
    clause = next(core.unproved(rule, bindings, before), None) if rule.clauses else None
    return rewritten(core, rule, bindings, before) if clause is None else Refusal(clause)


def rewritten(core: Core, rule: CompiledRule, bindings: dict[Expr, Expr], before: Expr) -> Expr | Refusal:
    """Return what `attempt` does, where the guard is known to hold."""
    side = _RightSide(rule, bindings, before, core.scopes)
    after = side.build(rule.rewrite.rhs, before.sort, {})
    if after.sort != before.sort:
        return before
    if side.hides_a_function:
        return Refusal(Hazard.EFFECT if before.flags & IMPURE else Hazard.UNDEFINED)
    if (rule.rewrite.lhs.flags | rule.rewrite.rhs.flags) & HAS_BINDER and not keeps_scope(rule, bindings, core.scopes):
        return Refusal(Hazard.SCOPE)
    hazard = core.hazard(before, after)
    return after if hazard is None else Refusal(hazard)


def right_side(core: Core, rule: CompiledRule, bindings: dict[Expr, Expr], before: Expr) -> Expr:
    """Return the rule's right side at a match, as egglog builds it."""
    return _RightSide(rule, bindings, before, core.scopes).build(rule.rewrite.rhs, before.sort, {})


def _binders(pattern: Expr) -> list[Expr]:
    return [binder for node in postorder(pattern) for binder in bound_by(node)]


class _RightSide:
    """Carries out arithmetic on `$` variables, names new binders, and settles the sorts that the rule leaves open."""

    def __init__(self, rule: CompiledRule, bindings: Mapping[Expr, Expr], before: Expr, scopes: Scopes) -> None:
        self.hides_a_function = False  # behind a new variable, through which its effects or divisions would not show
        self._law = rule
        self._bindings = bindings
        self._before = before
        self._scopes = scopes

    def build(self, pattern: Expr, wanted: Sort, new: Mapping[Expr, Expr], given: Sequence[Expr] = ()) -> Expr:
        """Return a pattern's instance. `new` has the variables that only this side binds.

        If the pattern is a function that is called, `given` are its arguments.
        """
        op, parts = pattern.op, pattern.args
        if op is ops.VAR:
            return new[pattern] if pattern in new else self._bindings[pattern]
        if op is ops.LET or op is ops.LAMBDA:
            values = [self.build(parts[1], SAME, new)] if op is ops.LET else []
            binders = self._bind(bound_by(pattern), values or given)
            body = self.build(parts[-1], wanted if values else SAME, {**new, **binders})
            return make(op, (*binders.values(), *values, body), None, body.sort if values else pattern.sort)
        if op is ops.CALL:
            given = [self.build(part, SAME, new) for part in parts[1:]]
            args = (self.build(parts[0], SAME, new, given), *given)
        else:
            passes_on = op is ops.SELECT or op is ops.MARK
            args = tuple([self.build(part, wanted if passes_on else SAME, new) for part in parts])
        sort = self._sort(pattern, args, wanted) if pattern.sort == SAME else pattern.sort
        instance = make(op, args, pattern.value, sort)
        value = folded(instance) if args and args[0].op is ops.CONST and is_numeric(pattern) else None
        return instance if value is None else value

    def _bind(self, binders: Sequence[Expr], values: Sequence[Expr]) -> dict[Expr, Expr]:
        scopes, old = self._scopes, _binders(self._law.rewrite.lhs)
        taken = scopes.free_in(self._before) | scopes.bound[self._before]
        variables = {}
        for place, binder in enumerate(binders):
            if binder in old:
                variables[binder] = self._bindings[binder]
                continue
            sort = binder.sort if binder.sort != SAME else values[place].sort if place < len(values) else INT
            names = (tagged(make(ops.VAR, (), binder.value, sort), f"new {number}") for number in count())
            variables[binder] = next(name for name in names if not scopes.free_in(name) & taken)
            if sort in (ops.FUNCTION_SORT, ops.TUPLE_SORT) and self._before.flags & (IMPURE | PARTIAL):
                self.hides_a_function = True
        return variables

    def _sort(self, pattern: Expr, args: tuple[Expr, ...], wanted: Sort) -> Sort:
        if pattern.op is ops.SELECT or pattern.op is ops.MARK:
            return args[-1].sort
        whole = args[0]
        if whole.op is ops.LAMBDA:
            return whole.args[-1].sort
        if whole.op is ops.TUPLE and pattern.value < len(whole.args):
            field: Expr = whole.args[pattern.value]
            return field.sort
        if wanted != SAME:
            return wanted
        alike = (n for n in postorder(self._before) if n.op is pattern.op and n.value == pattern.value)
        return next((node.sort for node in alike if node.args[0] is whole), INT)


def _uses(pattern: Expr, around: tuple[Expr, ...] = ()) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Yield each use of a variable, with the pattern's binders around it, innermost first."""
    binders = bound_by(pattern)
    if pattern.op is ops.VAR:
        yield pattern, around
    for place, arg in enumerate(pattern.args[len(binders) :], len(binders) + 1):
        yield from _uses(arg, (*binders, *around) if place == len(pattern.args) else around)


def keeps_scope(rule: CompiledRule, bindings: Mapping[Expr, Expr], scopes: Scopes) -> bool:
    """Tell whether every variable in the bindings refers to the same binder on the right side as on the left."""

    def binder_of(variable: Expr, around: tuple[Expr, ...]) -> Expr | None:
        return next((binder for binder in around if bindings.get(binder) is variable), None)

    before = list(_uses(rule.rewrite.lhs))
    binders = _binders(rule.rewrite.lhs)
    for name, all_around in _uses(rule.rewrite.rhs):
        if name in all_around and name not in binders:
            continue  # a new variable
        around = tuple(binder for binder in all_around if binder in binders)
        for variable in scopes.members(scopes.free_in(bindings[name])) if name in bindings else ():
            origins = [binder_of(variable, earlier) for other, earlier in before if other is name] or [name]
            if any(origin is not binder_of(variable, around) for origin in origins):
                return False
    return True
