"""Building the normal form of any operator's application.

An integer comparison gets 0 on one side and becomes `>=`, `==` or `!=`, so `i < n` and `n - 1 >= i` are both
`n - i - 1 >= 0`. The operands of `min`, `max`, `and` and `or` are flattened and sorted, unless their order of
evaluation matters. An operator whose impure arguments would be reordered or dropped is held as it was written.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from quotient.core.terms.ring import Ring, by_key
from quotient.core.terms.term import GROUP, HELD, NONLINEAR, SCALED, SEALED, Term, factors_of, operator_bit
from quotient.core.tuning import MANY_OPERANDS
from quotient.ir import ops
from quotient.ir.expr import IMPURE, PARTIAL, UNIQUE, Expr
from quotient.ir.ops import BOOL, INT, Op, Sort
from quotient.ir.sums import ORDERINGS

_REORDERED = frozenset((*ORDERINGS, ops.SUB))


class Algebra(Ring):
    """Adds comparisons, logic and all other operators to the ring. It folds constants and knows no other rule."""

    def __init__(self) -> None:
        super().__init__()
        self._leaves: dict[tuple[Expr, bool], Term] = {}
        self.leaf_terms: list[Term] = []  # in the order of the bits of `Term.leaves`
        self.sealed_leaves = 0  # the bits of the sealed ones, inside which any variable may occur

    def leaf(self, expr: Expr, sealed: bool = False) -> Term:
        """Return the term for an expression that is not looked into."""
        if expr.op is ops.CONST:
            return self.constant(expr.value)
        term = self._leaves.get((expr, sealed))
        if term is None:
            number = len(self.leaf_terms)
            term = self._leaves[expr, sealed] = Term()
            term.op, term.args, term.value, term.sort = SEALED if sealed else expr.op, (), expr, expr.sort
            term.summands, term.const, term.atoms = {term: 1}, 0, (term,)
            term.cost, term.flags, term.height, term.leaves = expr.cost, expr.flags, 0, 1 << number
            term.shape = operator_bit(term.op)
            term.key = (expr.value, 0, expr.sort, 0) if expr.op is ops.VAR else ("?", 0, "?", number)
            self.leaf_terms.append(term)
            self.sealed_leaves |= term.leaves if sealed else 0
        return term

    def apply(self, op: Op, args: Sequence[Term], sort: Sort, value: Any = None) -> Term:
        """Return the normal form of an operator as expressions have it, over at least one argument."""
        for arg in args:
            if arg.flags & IMPURE and self._would_disturb_effects(op, args):
                return self.node(HELD, tuple(args), sort, op)
        if op is ops.ADD:
            return self.add(args[0], args[1])
        if op is ops.MUL:
            return self.multiply(args[0], args[1])
        if op is ops.SUB:
            return self.subtract(args[0], args[1])
        if op is ops.NEG:
            return self.scale(args[0], -1)
        if op is ops.NOT:
            return self.negate(args[0])
        if op in ORDERINGS:
            sign, offset = ORDERINGS[op]
            return self.compare(ops.GE, self.combine(((args[0], sign), (args[1], -sign)), offset))
        if (op is ops.EQ or op is ops.NE) and args[0].sort == INT:
            return self.compare(op, self.subtract(args[0], args[1]))
        if op.associative:
            return self.flatten(op, args)
        if op is ops.BITNOT:
            return self.scale(args[0], -1, -1)
        is_closed = args[0].op is ops.CONST and all(arg.op is ops.CONST for arg in args)
        if is_closed and (number := op.folded(*[arg.value for arg in args])) is not None:
            return self.constant(number)
        return self.node(op, tuple(sorted(args, key=by_key) if op.commutative else args), sort, value)

    def _would_disturb_effects(self, op: Op, args: Sequence[Term]) -> bool:
        if op is ops.MUL and self.zero in args:
            return True
        reorders = op in _REORDERED or (op.commutative and not op.lazy)
        return reorders and sum(1 for arg in args if arg.flags & IMPURE) > 1

    def compare(self, op: Op, term: Term) -> Term:
        """Return the claim `term >= 0`, `term == 0` or `term != 0`."""
        if not term.summands:
            assert op.total is not None
            return self.constant(op.total(term.const, 0))
        if op is not ops.GE and next(iter(term.summands.values())) < 0:
            term = self.scale(term, -1)
        known = len(self._terms)
        claim = self.node(op, (term,), BOOL)
        if len(self._terms) > known:
            claim.cost = _comparison_cost(op, term)
        return claim

    def at_least(self, a: Term, b: Term, margin: int = 0) -> Term:
        """Return the claim `a >= b + margin`."""
        return self.compare(ops.GE, self.subtract(a, b, -margin))

    def negate(self, claim: Term) -> Term:
        op = claim.op
        if op is ops.CONST:
            return self.constant(not claim.value)
        if op is ops.NOT:
            return claim.args[0]
        if op is ops.GE:
            return self.compare(op, self.scale(claim.args[0], -1, -1))
        if op is ops.EQ or op is ops.NE:
            opposite = ops.NE if op is ops.EQ else ops.EQ
            if len(claim.args) == 1:
                return self.compare(opposite, claim.args[0])
            return self.node(opposite, claim.args, BOOL)
        return self.node(ops.NOT, (claim,), BOOL)

    def flatten(self, op: Op, args: Sequence[Term]) -> Term:
        """Return an associative operator other than + and * over one or more operands."""
        operands: list[Term] = []
        flags = 0
        for arg in args:
            flags |= arg.flags
            if arg.op is op:
                operands += arg.args
            else:
                operands.append(arg)
        self.work += len(operands)
        if len(operands) > MANY_OPERANDS and not flags & UNIQUE:
            operands = list(dict.fromkeys(operands))
        if not (op.lazy and flags & (PARTIAL | IMPURE)):
            operands.sort(key=by_key)
            while len(operands) > 1 and operands[-2].op is ops.CONST:
                assert op.total is not None
                operands[-2:] = [self.constant(op.total(operands[-2].value, operands[-1].value))]
        return self.node(op, tuple(operands), operands[0].sort) if len(operands) > 1 else operands[0]

    def rebuild(self, term: Term, children: Sequence[Term], expand: bool = True) -> Term:
        """Return a term with new children in place of `children_of(term)`, multiplied out if `expand`."""
        op = term.op
        if op is ops.ADD or op is ops.MUL:
            if not term.shape & NONLINEAR:
                return self.combine(zip(children, term.summands.values(), strict=True), term.const)
            new = dict(zip(term.atoms, children, strict=True))
            multiply = self.multiply if expand else self.grouped_product
            parts = [(self._product(monomial, new, multiply), c) for monomial, c in term.summands.items()]
            return self.combine(parts, term.const)
        if op is GROUP:
            return children[0]  # the product around it groups it again if it must
        if op is HELD:
            return self.apply(term.value, children, term.sort)
        if len(children) == 1 and term.sort == BOOL and op in (ops.GE, ops.EQ, ops.NE):
            return self.compare(op, children[0])
        if op.associative:
            return self.flatten(op, children)
        return self.apply(op, children, term.sort, term.value)

    def _product(self, monomial: Term, new: dict[Term, Term], multiply: Callable[[Term, Term], Term]) -> Term:
        atoms = factors_of(monomial)
        kept = [atom for atom in atoms if new[atom] is atom]
        if len(kept) == len(atoms):
            return monomial
        product = self.monomial(kept)
        for atom in atoms:
            if new[atom] is not atom:
                pair = product, new[atom]
                held = monomial.flags & IMPURE and self._would_disturb_effects(ops.MUL, pair)
                product = self.apply(ops.MUL, pair, INT) if held else multiply(*pair)
        return product

    def substitute(self, term: Term, replacements: dict[Term, Term]) -> Term:
        """Replace atoms at any depth. `replacements` also serves as the memo."""
        result = replacements.get(term)
        if result is None:
            children = children_of(term)
            self.work += 1 + len(children)
            new = tuple([self.substitute(child, replacements) for child in children])
            result = replacements[term] = term if new == children else self.rebuild(term, new)
        return result


def children_of(term: Term) -> tuple[Term, ...]:
    """Return the parts that are rewritten on their own: a polynomial's atoms, or an operator's arguments."""
    return term.atoms if term.shape & NONLINEAR else term.args


def _comparison_cost(op: Op, term: Term) -> int:
    """Return the cost of `spelling`'s choice of sides."""
    coefficients = set(term.summands.values())
    cost = term.cost - (2 if term.const or coefficients == {-1} else 0)
    if term.const == 0 or (term.const == -1 and op is ops.GE):
        if term.shape & SCALED and len(set(map(abs, coefficients))) > 1:
            return cost
        if not term.shape & SCALED and len(coefficients) > 1:
            return cost
    return cost + 2
