"""What tuples, lets and functions mean."""

from __future__ import annotations

from quotient.core.rewriting.steps import Builtin, Plain
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, IMPURE
from quotient.ir.stand_ins import original


def bound_by(term: Term) -> int:
    """Return the bits of the variables that the term itself binds."""
    bits = 0
    for variable in term.args[:1] if term.op is ops.LET else term.args[:-1] if term.op is ops.LAMBDA else ():
        bits |= variable.leaves
    return bits


def _bound_within(root: Term) -> int:
    bits, seen, stack = 0, {root}, [root]
    while stack:
        term = stack.pop()
        bits |= bound_by(term)
        inner = [arg for arg in term.args if arg.flags & HAS_BINDER and arg not in seen]
        seen.update(inner)
        stack += inner
    return bits


def reduce(algebra: Algebra, term: Term) -> Plain | None:
    """Take a field of a tuple, or put values in the place of the variables that they are bound to."""
    op, args = term.op, term.args
    step: Plain | None
    if op is ops.PROJECT and args[0].op is ops.TUPLE and term.value < len(args[0].args):
        step = Plain(args[0].args[term.value], Builtin.PROJECT)
    elif op is ops.LET:
        step = _inline(algebra, args[:1], args[1:2], args[2])
    elif original(op) is ops.CALL and args[0].op is ops.LAMBDA and len(args) == len(args[0].args):
        step = _inline(algebra, args[0].args[:-1], args[1:], args[0].args[-1])
    else:
        return None
    return step if step is not None and step.after.sort == term.sort else None


def _inline(algebra: Algebra, variables: tuple[Term, ...], given: tuple[Term, ...], body: Term) -> Plain | None:
    rebound = _bound_within(body)
    for variable, value in zip(variables, given, strict=True):
        if (variable.leaves | value.leaves) & rebound or variable.sort != value.sort or value.flags & IMPURE:
            return None
    if algebra.sealed_leaves & body.leaves:
        return None
    return Plain(algebra.substitute(body, dict(zip(variables, given, strict=True))), Builtin.INLINE)
