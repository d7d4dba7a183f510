"""Writing a term as an expression, in the form that people write.

Summands with one coefficient share its multiplication, and subtracted parts of a comparison move to the other side. So
`4 * i + 4 * j - n + 1 >= 0` is written with `(i + j) * 4` on one side and `n` on the other. `Term.cost` predicts the
cost of this spelling, so a change here needs the same change in `ring` and `algebra`.
"""

from __future__ import annotations

from collections.abc import Callable

from quotient.core.terms.term import GROUP, HELD, Summands, Term, factors_of, is_comparison
from quotient.ir import ops
from quotient.ir.expr import Expr, const, make
from quotient.ir.ops import BOOL, INT, Op

Spell = Callable[[Term], Expr]
_MIRRORED = {ops.GE: ops.LE, ops.GT: ops.LT, ops.EQ: ops.EQ, ops.NE: ops.NE}


class Spelling:
    """Spells each term once."""

    def __init__(self) -> None:
        self._spelled: dict[Term, Expr] = {}

    def __call__(self, term: Term) -> Expr:
        expr = self._spelled.get(term)
        if expr is None:
            expr = self._spelled[term] = spell_over(term, self)
        return expr


def spell_over(term: Term, spell: Spell) -> Expr:
    """Spell one level of a term, given the spelling of its atoms or arguments."""
    op = term.op
    if op is ops.CONST:
        return const(term.value)
    if not term.args:
        leaf: Expr = term.value
        return leaf
    if op is ops.ADD or op is ops.MUL:
        return _sum(term.summands, term.const, spell)
    if op is GROUP:
        return spell(term.args[0])
    if is_comparison(term):
        return _comparison(op, term.args[0], spell)
    args = tuple(map(spell, term.args))
    if op is HELD:
        return make(term.value, args, None, term.sort)
    if op in ops.ON_BOOLEANS:
        args = tuple(map(_as_complement, args))
    return joined(op, list(args)) if op.associative else make(op, args, term.value, term.sort)


def _as_complement(operand: Expr) -> Expr:
    """Return `~x` for `-1 - x`, which costs the same and is how an operand of `& | ^` is written."""
    is_complement = operand.op is ops.SUB and operand.args[0] is const(-1)
    return make(ops.BITNOT, operand.args[1:], None, INT) if is_complement else operand


def joined(op: Op, operands: list[Expr]) -> Expr:
    """Return a binary operator over one or more operands, nested to the left."""
    expr = operands[0]
    for operand in operands[1:]:
        expr = make(op, (expr, operand), None, expr.sort)
    return expr


def _monomial(monomial: Term, spell: Spell) -> Expr:
    if monomial.op is not ops.MUL:
        return spell(monomial)
    # The longest factor first: `(i * 4 + j) * n`, and `x // 4 * n` needs no parentheses.
    return joined(ops.MUL, [spell(atom) for atom in sorted(factors_of(monomial), key=lambda atom: -atom.cost)])


def _signed_sum(added: list[Expr], subtracted: list[Expr]) -> Expr:
    expr = joined(ops.ADD, added)
    for part in subtracted:
        expr = make(ops.SUB, (expr, part), None, INT)
    return expr


def _by_scale(summands: Summands) -> list[tuple[int, Summands]]:
    groups: dict[int, Summands] = {}
    for monomial, coefficient in summands.items():
        groups.setdefault(abs(coefficient), {})[monomial] = coefficient
    return sorted(groups.items(), key=lambda group: -group[0])


def _sum(summands: Summands, offset: int, spell: Spell) -> Expr:
    """Spell a sum with its coefficients from the largest down, additions before subtractions, and the constant last."""
    added: list[Expr] = []
    subtracted: list[Expr] = []
    for scale, group in _by_scale(summands):
        plus = [_monomial(monomial, spell) for monomial, c in group.items() if c > 0]
        minus = [_monomial(monomial, spell) for monomial, c in group.items() if c < 0]
        if scale == 1:
            added += plus
            subtracted += minus
        elif plus:
            added.append(make(ops.MUL, (_signed_sum(plus, minus), const(scale)), None, INT))
        elif offset or max(summands.values()) > 0 or added:
            subtracted.append(make(ops.MUL, (joined(ops.ADD, minus), const(scale)), None, INT))
        else:  # nothing to subtract from
            added.append(make(ops.MUL, (joined(ops.ADD, minus), const(-scale)), None, INT))
    if added:
        expr = _signed_sum(added, subtracted)
        return make(ops.ADD if offset > 0 else ops.SUB, (expr, const(abs(offset))), None, INT) if offset else expr
    if offset or not subtracted:
        return _signed_sum([const(offset)], subtracted)
    return _signed_sum([make(ops.NEG, (subtracted[0],), None, INT)], subtracted[1:])


def _sides(summands: Summands, must_split: bool) -> tuple[Summands, Summands]:
    """Return the greater and the lesser side. Summands with one coefficient stay together, to share it."""
    greater: Summands = {}
    lesser: Summands = {}
    groups = _by_scale(summands)
    for scale, group in groups:
        for monomial, coefficient in group.items():
            if coefficient > 0 if scale == 1 else max(group.values()) > 0:
                greater[monomial] = coefficient
            else:
                lesser[monomial] = -coefficient
    if must_split and len(groups) > 1 and not (greater and lesser):
        full, empty = (greater, lesser) if greater else (lesser, greater)
        mixed = [group for scale, group in groups if scale != 1 and min(group.values()) < 0 < max(group.values())]
        for monomial in mixed[0] if mixed else groups[0][1]:
            empty[monomial] = -full.pop(monomial)
    return greater, lesser


def _comparison(op: Op, term: Term, spell: Spell) -> Expr:
    offset = term.const
    if op is ops.GE and offset == -1:
        op, offset = ops.GT, 0
    greater, lesser = _sides(term.summands, must_split=offset == 0)
    if not lesser:
        return make(op, (_sum(greater, 0, spell), const(-offset)), None, BOOL)
    if op is ops.GE and offset and (offset > 0 or not greater):
        op, offset = ops.GT, offset + 1  # `i < 8`, as loops have it
    if not greater:
        return make(_MIRRORED[op], (_sum(lesser, 0, spell), const(offset)), None, BOOL)
    if op is ops.EQ or op is ops.NE:
        return make(op, (_sum(greater, 0, spell), _sum(lesser, -offset, spell)), None, BOOL)
    return make(_MIRRORED[op], (_sum(lesser, 0, spell), _sum(greater, offset, spell)), None, BOOL)
