"""The bits of `Term.shape` that a term must have for a rule to be worth matching against it.

They are read off the pattern and the numeric clauses of the guard. `(x + $c) // $d if $c != 0` needs a constant in the
dividend and a literal as the divisor. Asking for too few bits only costs time, but asking for too many loses matches.
"""

from __future__ import annotations

from collections.abc import Container
from functools import reduce
from operator import or_

from quotient.core.matching.sums import anchor_of
from quotient.core.terms.term import (
    LEVEL,
    LITERAL,
    NEGATIVE,
    NONLINEAR,
    OFFSET,
    SCALED,
    SEVERAL,
    TOP_LEVEL,
    Term,
    factors_of,
    operator_bit,
)
from quotient.ir import ops
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import Expr
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric, variables_in


def needed_shapes(pattern: Term, clauses: list[Expr], shared: Container[Expr]) -> list[int] | None:
    """Return the bits needed of a sum, of all operands of a commutative operator together, or of each argument.

    Return None if the pattern would match any sum in every way. `shared` holds the variables that the rule repeats.
    """
    if pattern.op in (ops.ADD, ops.MUL):
        needs = _of_root_sum(pattern, clauses, shared)
        return None if needs is None else [needs]
    if pattern.op.divides:  # `x * n` matches n alone, and `m * $a` a literal
        return [
            _of_argument(pattern.args[0], clauses, shared) & ~NONLINEAR,
            _of_argument(pattern.args[1], [], shared) & LITERAL | _of_anchors(pattern.args[1], clauses, shared),
        ]
    each = [_of_argument(arg, clauses, shared) for arg in pattern.args]
    if pattern.op is ops.SELECT:  # one branch may be the common factor itself
        return [needs & ~(NONLINEAR | SCALED | NEGATIVE | SEVERAL) for needs in each]
    if pattern.op.commutative:
        return [reduce(or_, each)]
    return each


def _allows(clauses: list[Expr], variable: Expr, *numbers: int) -> bool:
    """Whether the clauses about this variable alone let it be one of the numbers."""
    own = [clause for clause in clauses if is_numeric(clause) and variables_in(clause) == [variable]]
    return any(all(evaluate(clause, {variable: number}, total=True) for clause in own) for number in numbers)


def _below(anchor: Term, clauses: list[Expr], shared: Container[Expr]) -> int:
    """Return the bits that the arguments of an atom must have. There a variable may stand for nothing, or for 1."""
    needs = reduce(or_, needed_shapes(anchor, clauses, shared) or (), 0)
    return (needs & TOP_LEVEL & ~(SEVERAL | NONLINEAR)) << LEVEL


def _of_anchors(pattern: Term, clauses: list[Expr], shared: Container[Expr]) -> int:
    anchors = [anchor for monomial in pattern.summands if (anchor := anchor_of(monomial)) is not None]
    # A negated comparison has no `not`.
    bits = [operator_bit(anchor.op) | _below(anchor, clauses, shared) for anchor in anchors if anchor.op is not ops.NOT]
    return reduce(or_, bits, SEVERAL if len(anchors) > 1 else 0)


def _variables(monomial: Term) -> tuple[list[Expr], list[Expr]]:
    """Return the `$` variables among a monomial's factors, and the others."""
    found = [atom.value for atom in factors_of(monomial) if atom.op is ops.VAR]
    return [v for v in found if is_literal_variable(v)], [v for v in found if not is_literal_variable(v)]


def _of_argument(pattern: Term, clauses: list[Expr], shared: Container[Expr]) -> int:
    if pattern.op is ops.CONST or (pattern.op is ops.VAR and is_literal_variable(pattern.value)):
        return LITERAL
    bare = [m for m, c in pattern.summands.items() if m.op is ops.VAR and c == 1 and not is_literal_variable(m.value)]
    needs = _of_anchors(pattern, clauses, shared) | (SEVERAL if len(bare) > 1 else 0)
    for monomial in pattern.summands:
        literals, others = _variables(monomial)
        if anchor_of(monomial) is not None or len(literals) > 1:
            continue
        if len(others) > 1:
            needs |= NONLINEAR
        elif literals and others and bare and literals[0] not in shared:
            needs |= SCALED  # beside a bare variable, only coefficients above 1 are tried
        elif literals and others and not _allows(clauses, literals[0], 1):
            needs |= NEGATIVE if not _allows(clauses, literals[0], 2, 3, 4) and _allows(clauses, literals[0], -1) else 0
            needs |= 0 if _allows(clauses, literals[0], -1) else SCALED
        elif literals and not others and not pattern.const and not _allows(clauses, literals[0], 0):
            needs |= OFFSET
    return needs


def _of_root_sum(pattern: Term, clauses: list[Expr], shared: Container[Expr]) -> int | None:
    needs = _of_anchors(pattern, clauses, shared) | (OFFSET if pattern.const else 0)
    is_anchored = any(map(anchor_of, pattern.summands))
    for monomial, coefficient in pattern.summands.items():
        literals, others = _variables(monomial)
        if anchor_of(monomial) is not None:
            if len(literals) == 1 and not others and coefficient == 1 and not _allows(clauses, literals[0], 1, -1):
                needs |= SCALED
        elif not others:
            needs |= OFFSET
        elif is_anchored:
            needs |= SEVERAL
        elif len(literals) + len(others) == 1 and abs(coefficient) == 1:
            return None
        else:
            needs |= NONLINEAR if len(others) > 1 else SCALED
    return needs
