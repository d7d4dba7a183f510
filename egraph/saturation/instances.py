"""A rule's sides as expressions, at one match."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import EvaluationError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import Expr, const, make, postorder
from quotient.ir.limits import MAX_BITS
from quotient.ir.ops import BOOL, INT, SAME, Sort
from quotient.ir.scope import bound_by
from quotient.lowering.identities import Scopes, tagged
from quotient.matching.library import Law
from quotient.matching.templates import is_numeric


def folded(node: Expr) -> Expr | None:
    """The value of an operator over literals."""
    op = node.op
    if node.sort not in (INT, BOOL) or any(arg.op is not ops.CONST for arg in node.args):
        return None
    if op.total is not None:
        value = op.total(*[arg.value for arg in node.args])
    elif isinstance(op, DeclaredOp) and op.definition is not None and not op.impure:
        try:
            value = evaluate(node, {}, total=True)
        except EvaluationError:  # the definition uses an operator that has none
            return None
    else:
        return None
    return const(value) if value.bit_length() <= MAX_BITS else None


def instantiate(pattern: Expr, bindings: Mapping[Expr, Expr], sort: Sort, fold: bool = False) -> Expr:
    """`sort` is that of the whole. With `fold`, arithmetic on `$` variables is carried out."""
    done = dict(bindings)
    for node in postorder(pattern, skip=bindings):
        if node.op is ops.VAR:  # bound by this side alone, so it needs a name that no binding uses
            depth = max((term.depth for term in bindings.values()), default=0)
            done[node] = tagged(node if node.sort != SAME else make(ops.VAR, (), node.value, sort), f"new {depth}")
            continue
        args = tuple([done[arg] for arg in node.args])
        follows_last = node.op in (ops.SELECT, ops.MARK, ops.LET)
        instance = make(
            node.op, args, node.value, node.sort if node.sort != SAME else args[-1].sort if follows_last else sort
        )
        value = folded(instance) if fold and args and args[0].op is ops.CONST and is_numeric(node) else None
        done[node] = instance if value is None else value
    return done[pattern]


def _uses(pattern: Expr, around: tuple[Expr, ...] = ()) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Each use of a variable, with the pattern's binders around it, innermost first."""
    binders = bound_by(pattern)
    if pattern.op is ops.VAR:
        yield pattern, around
    for place, arg in enumerate(pattern.args[len(binders) :], len(binders) + 1):
        yield from _uses(arg, (*binders, *around) if place == len(pattern.args) else around)


def keeps_scope(law: Law, bindings: Mapping[Expr, Expr], scopes: Scopes) -> bool:
    """Whether every variable in the bindings refers to the same binder on the right side as on the left."""

    def binder_of(variable: Expr, around: tuple[Expr, ...]) -> Expr | None:
        return next((binder for binder in around if bindings.get(binder) is variable), None)

    before = list(_uses(law.rewrite.lhs))
    for name, around in _uses(law.rewrite.rhs):
        for variable in scopes.members(scopes.free_in(bindings[name])) if name in bindings else ():
            origins = [binder_of(variable, earlier) for other, earlier in before if other is name] or [name]
            if any(origin is not binder_of(variable, around) for origin in origins):
                return False
    return True
