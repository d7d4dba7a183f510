"""The parts of a pattern or a guard, and its instance at some bindings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import EvaluationError, LimitError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import HAS_BINDER, Expr, is_literal, literal, make, postorder, var
from quotient.ir.limits import is_too_long
from quotient.ir.ops import INT
from quotient.ir.rationals import RationalOp
from quotient.ir.scope import free_variables, rename_binders
from quotient.ir.sums import clauses
from quotient.rules.model import is_literal_variable

Calls: TypeAlias = Mapping[str, Callable[..., Any]]  # as `externals.checked_calls` gives them


def variables_in(expr: Expr) -> list[Expr]:
    """Return the variables of a pattern, bound ones included, in the order of their first use."""
    return [node for node in postorder(expr) if node.op is ops.VAR]


def is_numeric(expr: Expr) -> bool:
    """Whether the `$` variables alone give the value of a pattern."""
    return all(node.op.total or node.op is ops.CONST or is_literal_variable(node) for node in postorder(expr))


def clauses_of(guard: Expr | None) -> list[Expr]:
    """Return the operands of the `and`s at the top of a guard."""
    return [] if guard is None else clauses(guard)


def solved_literals(lhs: Expr, guard: Expr | None) -> dict[Expr, Expr]:
    """Return each `$q` that a clause `term == $q` binds, since the left side does not, with that term.

    The term must be built of built-in operators, over the left side's variables and literals that are bound earlier.
    """
    solved: dict[Expr, Expr] = {}
    for clause in clauses_of(guard):
        if clause.op is ops.EQ and is_literal_variable(found := clause.args[1]) and found.sort == INT:
            bound, term = {*variables_in(lhs), *solved}, clause.args[0]
            if found not in bound and all(n.op.total or n.op is ops.CONST or n in bound for n in postorder(term)):
                solved[found] = term
    return solved


def can_fold(node: Expr) -> bool:
    """Tell whether a node has a value wherever its arguments are literals."""
    op = node.op
    is_defined = isinstance(op, DeclaredOp) and (op.external or op.definition is not None) and not op.impure
    has_meaning = op.total is not None or isinstance(op, RationalOp) or is_defined
    return has_meaning and all(part.sort in ops.LITERALS for part in (node, *node.args))


def folded(node: Expr, calls: Calls | None = None) -> Expr | None:
    """Return the value of an operator over literals, or None for any other node. `calls` compute external ones."""
    if not all(map(is_literal, node.args)) or not can_fold(node):
        return None
    if node.op.total is None:
        return computed(node, calls or {}, total=True)
    value = node.op.folded(*[arg.value for arg in node.args])
    return None if value is None or is_too_long(value) else literal(value, node.sort)


def computed(expr: Expr, point: Mapping[Any, Any], *, total: bool = False) -> Expr | None:
    """Return an expression's value as a literal, or None if it is undefined, too long or not known."""
    try:
        return value_at(expr, point, total=total)
    except LimitError:
        return None


def value_at(expr: Expr, point: Mapping[Any, Any], *, total: bool = False) -> Expr | None:
    """Return what `computed` does, but raise LimitError for a value that is too long."""
    try:
        return literal(evaluate(expr, point, total=total), expr.sort)
    except EvaluationError:
        return None


def substituted(pattern: Expr, bindings: Mapping[Expr, Expr]) -> Expr:
    """Return a pattern at some bindings, as it is written, with the sorts that follow from theirs."""
    done = dict(bindings)
    for node in postorder(pattern, skip=bindings):
        args = tuple(done[arg] for arg in node.args)
        done[node] = make(node.op, args, node.value, args[-1].sort if args and node.sort == ops.SAME else node.sort)
    return done[pattern]


def instance(pattern: Expr, bindings: Mapping[Expr, Expr]) -> Expr:
    """Return a pattern at some bindings, with arithmetic on literals done and no `+ 0` or `* 1` made."""
    if pattern.flags & HAS_BINDER:  # in `square(x) => let x = x in x * x`, the let's variable is not the rule's
        outer = {*free_variables(pattern), *[name for name, value in bindings.items() if value.op is not ops.VAR]}
        pattern = rename_binders(pattern, lambda old: var(f"{old.value}\0inner", old.sort) if old in outer else old)
    done: dict[Expr, Expr] = {}
    for node in postorder(pattern):
        op, args = node.op, tuple(done[arg] for arg in node.args)
        if op is ops.VAR:  # one that is not bound is a binder of the right side's own
            done[node] = bindings[node] if node in bindings else var(f"{node.value}\0new", node.sort)
            continue
        filled = make(op, args, node.value, args[-1].sort if op in (ops.SELECT, ops.MARK, ops.LET) else node.sort)
        done[node] = _tidied(filled) if op.total is not None and op.result == ops.INT else filled
    return done[pattern]


def _tidied(node: Expr) -> Expr:
    if (value := folded(node)) is not None:
        return value
    if node.op in (ops.ADD, ops.SUB, ops.MUL):
        left, right = node.args
        neutral = int(node.op is ops.MUL)
        if right.op is ops.CONST and right.value == neutral:
            return left
        if left.op is ops.CONST and left.value == neutral and node.op is not ops.SUB:
            return right
    return node
