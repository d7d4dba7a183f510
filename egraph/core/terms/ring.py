"""Ring arithmetic on interned terms.

Each operation works on the dictionaries of its operands' summands, and then looks the result up in a table, so that
equal polynomials are one object and `is` compares them. Multiplying `x + 1` by `x - 1` gives the summands `{x * x: 1}`
and the constant -1. A product that would have too many summands is not multiplied out; each sum in it becomes an opaque
factor, called a group.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from quotient.core.terms.term import (
    GROUP,
    GROUPED,
    HELD,
    LEVEL,
    LITERAL,
    NEGATIVE,
    NONLINEAR,
    OFFSET,
    SCALED,
    SEVERAL,
    TOP_LEVEL,
    Summands,
    Term,
    factors_of,
    operator_bit,
)
from quotient.core.tuning import MAX_DEGREE, MAX_EXPANSION, TERM_WORK
from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import IMPURE, PARTIAL, UNIQUE
from quotient.ir.limits import MAX_DIGITS
from quotient.ir.ops import BOOL, INT, Op, Sort

_LARGEST = 10**MAX_DIGITS - 1
_LAST_NAME = "\U0010ffff"  # literals sort after everything else

by_key = attrgetter("key")
_new = object.__new__


def _too_large() -> LimitError:
    return LimitError(f"a constant computed from the input has more than {MAX_DIGITS:,} digits")


def _constant(value: int, sort: Sort) -> Term:
    term = _new(Term)
    term.op, term.args, term.value, term.sort = ops.CONST, (), value, sort
    term.summands, term.const, term.atoms = {}, value, ()
    term.cost, term.flags, term.height, term.leaves = 1, 0, 0, 0
    term.shape = LITERAL | OFFSET if value else LITERAL
    term.key = (_LAST_NAME, sys.maxsize, sort, value)
    return term


# A literal holds nothing of its query, so all rings share the usual ones.
_COMMON = {value: _constant(value, INT) for value in range(-130, 260)}
_FALSE, _TRUE = _constant(False, BOOL), _constant(True, BOOL)


class Ring:
    """The terms of one query. Equal polynomials are one object, up to the limits on multiplying out."""

    def __init__(self) -> None:
        self._literals: dict[int, Term] = {}
        self._terms: dict[tuple[Any, ...], Term] = {}
        self._forms: dict[object, Term] = {}  # some sum with each `Term.form`
        self._products: dict[tuple[Term, Term], Term] = {}
        self.factors_seen: dict[Term, None] = {}  # sums of the input that were multiplied by another sum
        self.work = 0  # done so far by all that uses these terms; see `limits`
        self.zero, self.one, self.false, self.true = _COMMON[0], _COMMON[1], _FALSE, _TRUE

    def __len__(self) -> int:
        return len(self._terms)

    def literal(self, value: int) -> Term:
        term = _COMMON.get(value) or self._literals.get(value)
        if term is None:
            if abs(value) > _LARGEST:
                raise _too_large()
            term = self._literals[value] = _constant(value, INT)
        return term

    def constant(self, value: int) -> Term:
        """Return an integer or boolean literal."""
        return self.true if value is True else self.false if value is False else self.literal(value)

    def node(self, op: Op, args: tuple[Term, ...], sort: Sort, value: Any = None) -> Term:
        """Return the term with exactly these arguments, of which there is at least one."""
        identity = (op, args, sort, value)
        term = self._terms.get(identity)
        if term is not None:
            return term
        term = self._terms[identity] = _new(Term)
        self.work += TERM_WORK + len(args)
        actual: Op = value if op is HELD else op
        cost = actual.cost * (len(args) - 1) if op.associative else actual.cost
        flags = height = leaves = shape = 0
        for arg in args:
            shape |= arg.shape
            cost += arg.cost
            flags |= arg.flags
            leaves |= arg.leaves
            if arg.height > height:
                height = arg.height
        if op.partial or (op.restricts and not (args[1].op is ops.CONST and op.accepts(args[1].const))):
            flags |= PARTIAL
        if op.impure:
            flags |= IMPURE
        term.op, term.args, term.value = op, args, value
        term.summands, term.const, term.atoms = {term: 1}, 0, (term,)
        term.cost, term.flags, term.height = cost, flags, height + 1
        term.sort, term.leaves = sort, leaves
        if op is ops.MUL:
            term.shape, term.atoms = NONLINEAR | shape, tuple(dict.fromkeys(args))
        else:
            term.shape = operator_bit(op) | (shape & TOP_LEVEL) << LEVEL
        label = op.name if value is None else f"{op.name} {value!r}"
        keys = tuple(map(by_key, args))
        term.key = (min(keys)[0], height + 1, label, keys)
        return term

    def sum(self, summands: Summands, const: int = 0) -> Term:
        """Return the sum of monomials with non-zero coefficients. The dictionary is kept, so do not change it."""
        count = len(summands)
        self.work += count + 1
        if count > 1:
            form: object = frozenset(summands.items())
        elif count:
            (form,) = ((monomial, coefficient),) = summands.items()
            if coefficient == 1 and not const:
                return monomial.args[0] if monomial.op is GROUP else monomial
        else:
            return self.literal(const)
        term = self._terms.get((const, form))
        if term is not None:
            return term
        like = self._forms.get(form)
        if like is not None:
            return self._with_constant(like, const)
        self.work += TERM_WORK + count
        monomials = tuple(summands)
        if count > 1 and (ordered := tuple(sorted(monomials, key=by_key))) != monomials:
            monomials, summands = ordered, {monomial: summands[monomial] for monomial in ordered}
        cost, shape = count - 1, SEVERAL if count > 1 else 0
        flags = height = leaves = 0
        keys: list[Any] = []
        scales = set()
        for monomial, coefficient in summands.items():
            cost += monomial.cost
            flags |= monomial.flags
            leaves |= monomial.leaves
            shape |= monomial.shape
            if monomial.height > height:
                height = monomial.height
            keys += (monomial.key, -coefficient)  # so that a lower bound comes before an upper one
            if coefficient != 1:
                if coefficient < 0:
                    shape |= NEGATIVE
                if coefficient != -1:
                    scales.add(abs(coefficient))
        if shape & GROUPED and any(monomial.op is GROUP for monomial in summands):  # a group that multiplies nothing
            return self.combine([(m.args[0] if m.op is GROUP else m, c) for m, c in summands.items()], const)
        if scales:  # summands with one coefficient share its multiplication
            cost += 2 * len(scales)
            shape |= SCALED
            if max(scales) > _LARGEST:
                raise _too_large()
        if const:
            cost += 2
            shape |= OFFSET
            if abs(const) > _LARGEST:
                raise _too_large()
        elif not scales and 1 not in summands.values():
            cost += 2
        term = self._terms[const, form] = self._forms[form] = _new(Term)
        term.op, term.args, term.value = ops.ADD, monomials, None
        term.sort, term.summands, term.const = INT, summands, const
        term.atoms = tuple({atom: None for m in summands for atom in m.atoms}) if shape & NONLINEAR else monomials
        term.cost, term.flags, term.height = cost, flags, height + 1
        term.leaves, term.shape, term.form = leaves, shape, form
        term.key = (monomials[0].key[0], height + 1, "", (keys, -const))
        return term

    def _with_constant(self, like: Term, const: int) -> Term:
        """Make the sum that differs from another in its constant alone, sharing all its other parts."""
        if abs(const) > _LARGEST:
            raise _too_large()
        self.work += TERM_WORK
        cost, shape = like.cost, like.shape
        if not (const and like.const):
            shape ^= OFFSET
            if shape & SCALED or 1 in like.summands.values():  # or the constant takes the place of a negation
                cost += 2 if const else -2
        term = self._terms[const, like.form] = _new(Term)
        term.op, term.args, term.value = ops.ADD, like.args, None
        term.sort, term.summands, term.const = INT, like.summands, const
        term.atoms, term.flags, term.height = like.atoms, like.flags, like.height
        term.leaves, term.shape, term.form = like.leaves, shape, like.form
        first, height, label, (keys, _) = like.key
        term.cost, term.key = cost, (first, height, label, (keys, -const))
        return term

    def combine(self, parts: Iterable[tuple[Term, int]], const: int = 0, start: Summands | None = None) -> Term:
        """Return the sum of terms, each times an integer, and of the summands in `start`."""
        summands = dict(start) if start else {}
        for term, scale in parts:
            const += term.const * scale
            if scale == 1 and not summands:
                summands = term.summands.copy()
                continue
            self.work += len(term.summands)
            for monomial, coefficient in term.summands.items():
                if monomial not in summands:
                    if scale:
                        summands[monomial] = coefficient * scale
                elif total := summands[monomial] + coefficient * scale:
                    summands[monomial] = total
                else:
                    del summands[monomial]
        return self.sum(summands, const)

    def add(self, a: Term, b: Term) -> Term:
        return self.combine(((a, 1), (b, 1)))

    def subtract(self, a: Term, b: Term, const: int = 0) -> Term:
        return self.combine(((a, 1), (b, -1)), const)

    def shift(self, term: Term, const: int) -> Term:
        if not const:
            return term
        const += term.const
        if term.op is not ops.ADD or not const:
            return self.sum(term.summands, const)
        return self._terms.get((const, term.form)) or self._with_constant(term, const)

    def scale(self, term: Term, factor: int, const: int = 0) -> Term:
        if factor == 1:
            return self.shift(term, const) if const else term
        if not term.summands:
            return self.literal(term.const * factor + const)
        summands = {monomial: c * factor for monomial, c in term.summands.items()} if factor else {}
        return self.sum(summands, term.const * factor + const)

    def monomial(self, atoms: Iterable[Term]) -> Term:
        """Return the product of atoms, or 1 if there are none."""
        ordered = tuple(sorted(atoms, key=by_key))
        self.work += len(ordered)
        if len(ordered) > 1:
            return self.node(ops.MUL, ordered, INT)
        return ordered[0] if ordered else self.one

    def multiply(self, a: Term, b: Term) -> Term:
        if not b.summands:
            return self.scale(a, b.const)
        if not a.summands:
            return self.scale(b, a.const)
        product = self._products.get((a, b))
        if product is None:
            product = self._products[a, b] = self._multiplied_out(a, b)
        return product

    def _multiplied_out(self, a: Term, b: Term) -> Term:
        width_a, width_b = len(a.summands) + bool(a.const), len(b.summands) + bool(b.const)
        if (
            (width_a > 1 and width_b > 1 and width_a * width_b > MAX_EXPANSION)
            or (a.shape | b.shape) & GROUPED
            or (a.flags & UNIQUE and width_b > 1)
            or (b.flags & UNIQUE and width_a > 1)
            or ((a.shape | b.shape) & NONLINEAR and _degree(a) + _degree(b) > MAX_DEGREE)
        ):
            return self.grouped_product(a, b)
        summands: Summands = {}
        for left, c in a.summands.items():
            for right, d in b.summands.items():
                product = self.monomial(factors_of(left) + factors_of(right))
                summands[product] = summands.get(product, 0) + c * d
        for term, factor in ((a, b.const), (b, a.const)):
            if factor:
                for monomial, c in term.summands.items():
                    summands[monomial] = summands.get(monomial, 0) + c * factor
        return self.sum({monomial: c for monomial, c in summands.items() if c}, a.const * b.const)

    def grouped_product(self, a: Term, b: Term) -> Term:
        """Return a product that is not multiplied out: each sum in it becomes one atom."""
        if not (a.summands and b.summands):
            return self.multiply(a, b)
        coefficient = 1
        atoms: list[Term] = []
        for term in (a, b):
            if len(term.summands) == 1 and not term.const and _degree(term) <= MAX_DEGREE:
                ((monomial, c),) = term.summands.items()
                coefficient *= c
                atoms += factors_of(monomial)
            else:
                atoms.append(self.node(GROUP, (term,), INT))
        return self.sum({self.monomial(atoms): coefficient})


def _degree(term: Term) -> int:
    return max(len(factors_of(monomial)) for monomial in term.summands)
