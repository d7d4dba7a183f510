"""What a set of assumptions says, and the value of each term under it.

Each assumption is taken apart into a range of one monomial, a relation among several, or a truth to remember. Bounds
are then propagated through the relations for a few passes. From `0 <= i < n` and `n <= 8`, `i` gets the range 0 to 7,
and so `i * 4 + 1` has the value 1 to 29, and 1 modulo 4. A value may be wider than the truth, but never narrower.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from math import gcd, inf

from quotient.core.facts import bits, values
from quotient.core.facts.values import ANYTHING, EMPTY, NATURAL, Value
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import GROUP, HELD, SEVERAL, Term, factors_of, is_comparison
from quotient.core.tuning import MAX_CONGRUENCE_SUMMANDS, PROPAGATION_PASSES, TERM_WORK
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import ContradictionError
from quotient.ir.expr import HAS_BINDER

_ZERO = values.exactly(0)


class Knowledge:
    """Facts only grow: `assume` adds to them, and a narrower context starts as a copy."""

    def __init__(self, algebra: Algebra, parent: Knowledge | None = None) -> None:
        self.algebra = algebra
        self.claims: list[Term] = list(parent.claims) if parent else []  # all that was assumed
        self.relations: dict[Term, None] = dict(parent.relations) if parent else {}  # sums that are >= 0
        self.equations: dict[Term, None] = dict(parent.equations) if parent else {}  # sums that are 0
        self.disjunctions: list[Term] = list(parent.disjunctions) if parent else []
        self._ranges: dict[Term, Value] = dict(parent._ranges) if parent else {}  # of monomials
        self._forms: dict[frozenset[tuple[Term, int]], Value] = dict(parent._forms) if parent else {}  # of sums
        self.nonzero: dict[Term, None] = dict(parent.nonzero) if parent else {}
        self._truths: dict[Term, bool] = dict(parent._truths) if parent else {}
        self._values: dict[Term, Value] = {}
        self._by_atom: dict[Term, list[Term]] | None = None
        self._changed = False
        algebra.work += 2 * TERM_WORK + len(self.claims) // 4

    def value(self, term: Term) -> Value:
        """Return an interval and a congruence that hold for an integer term."""
        value = self._values.get(term)
        if value is None:
            self.algebra.work += TERM_WORK + len(term.args)
            value = self._derive(term)
            assumed = self._ranges.get(term)
            if assumed is not None:
                value = values.meet(value, assumed)
            if value is EMPTY:
                raise ContradictionError("the assumptions contradict each other")
            self._values[term] = value
        return value

    def _derive(self, term: Term) -> Value:
        op, args = term.op, term.args
        if op is ops.VAR:
            return ANYTHING
        if op is ops.ADD:
            value = values.linear(zip(map(self.value, args), term.summands.values(), strict=False), term.const)
            if self._forms and term.shape & SEVERAL and (form := self._forms.get(frozenset(term.summands.items()))):
                return values.meet(value, values.linear([(form, 1)], term.const))
            return value
        if op is ops.CONST:
            return values.exactly(term.const)
        if op is ops.MUL:
            value = values.exactly(1)
            for atom, repeats in groupby(args):
                pairs, odd = divmod(len(list(repeats)), 2)
                for factor in [values.square(self.value(atom)) for _ in range(pairs)] + [self.value(atom)] * odd:
                    value = values.product(value, factor)
            return value
        transfer = values.BINARY.get(op)
        if transfer is not None:
            value = self.value(args[0])
            for arg in args[1:]:
                value = transfer(value, self.value(arg))
            return value
        if op is ops.SELECT:
            return values.join(self.value(args[1]), self.value(args[2]))
        if op is ops.ABS:
            return values.absolute(self.value(args[0]))
        if op is ops.ANY:
            return NATURAL
        if op in bits.BINARY:
            return bits.derived_value(term, self.value)
        meaning = self.meaning(term)
        return ANYTHING if meaning is None else self.value(meaning)

    def meaning(self, term: Term) -> Term | None:
        """Return an equal term that facts can see into, for a group, a bit operator or a defined operator."""
        if term.op is GROUP:
            return term.args[0]
        if term.op in bits.BINARY:
            return bits.as_arithmetic(self.algebra, term)
        if (
            isinstance(term.op, DeclaredOp)
            and term.op.definition is not None
            and not term.op.definition.flags & HAS_BINDER
        ):
            convert = Conversion(self.algebra, shorten=lambda _, tall: tall)
            convert.terms.update(zip(term.op.variables, term.args, strict=True))
            return convert(term.op.definition)
        return None

    def decided(self, claim: Term) -> bool | None:
        """Return the truth of a claim, where it was assumed or follows from values alone."""
        if claim.op is ops.CONST:
            return bool(claim.value)
        if is_comparison(claim):
            value = self.value(claim.args[0])
            if claim.op is ops.GE:
                return True if value[0] >= 0 else False if value[1] < 0 else None
            if value[2] == 0 or not values.contains(value, 0):
                return (value == _ZERO) == (claim.op is ops.EQ)
        return self._truths.get(claim)

    def relations_on(self, atom: Term) -> list[Term]:
        if self._by_atom is None:
            self._by_atom = {}
            for relation in self.relations:
                for other in relation.atoms:
                    self._by_atom.setdefault(other, []).append(relation)
        return self._by_atom.get(atom, [])

    def assume(self, claims: Iterable[Term]) -> None:
        """Add facts. Raises ContradictionError if they plainly cannot hold."""
        for claim in claims:
            self.claims.append(claim)
            self._absorb(claim)
        for _ in range(PROPAGATION_PASSES):
            self._values = {}  # within a pass, stale values are weaker but still true
            self._changed = False
            for term in list(self.nonzero):
                self._exclude_zero(term)
            for relation in list(self.relations):
                self._propagate(relation)
            for disjunction in self.disjunctions:
                self._resolve(disjunction)
            if not self._changed:
                break
        else:
            self._values = {}
        self._by_atom = None
        for monomial in self._ranges:
            self.value(monomial)

    def bound(self, monomial: Term, value: Value) -> None:
        """Record a value for a term that nothing has asked about yet."""
        self._ranges[monomial] = value

    def _absorb(self, claim: Term) -> None:
        algebra, op = self.algebra, claim.op
        algebra.work += TERM_WORK
        if op is ops.AND:
            for operand in claim.args:
                self._absorb(operand)
            return
        if op is ops.NOT and claim.args[0].op in (ops.AND, ops.OR):
            self._absorb(pushed_negation(algebra, claim.args[0]))
        if op is ops.GE:
            self._restrict(claim.args[0], NATURAL)
            return
        if self.decided(claim) is False:
            raise ContradictionError("the assumptions contradict each other")
        if claim in self._truths or op is ops.CONST:
            return
        self._truths[claim], self._truths[algebra.negate(claim)] = True, False
        self._changed = True
        if op is ops.OR:
            self.disjunctions.append(claim)
        elif is_comparison(claim) and op is ops.EQ:
            self.equations[claim.args[0]] = None
            self._restrict(claim.args[0], _ZERO)
        elif is_comparison(claim):
            term = claim.args[0]
            self.nonzero[term] = None
            if len(term.summands) == 1 and not term.const:
                for atom in factors_of(next(iter(term.summands))):
                    self._absorb(algebra.compare(ops.NE, atom))
        elif (meaning := self.meaning(claim)) is not None:
            self._absorb(meaning)

    def _exclude_zero(self, term: Term) -> None:
        value = self.value(term)
        if value[0] == 0 or value[1] == 0:
            del self.nonzero[term]
            self._restrict(term, (1, inf, 1, 0) if value[0] == 0 else (-inf, -1, 1, 0))

    def _resolve(self, disjunction: Term) -> None:
        self.algebra.work += TERM_WORK + len(disjunction.args)
        open_cases = [case for case in disjunction.args if self.decided(case) is not False]
        if len(open_cases) <= 1:
            self._absorb(open_cases[0] if open_cases else self.algebra.false)

    def _propagate(self, relation: Term) -> None:
        """From `c * m + rest >= 0` and the most that `rest` can be, bound each monomial."""
        self.algebra.work += TERM_WORK + len(relation.args)
        ends = [(monomial, c, self.value(monomial)[c > 0]) for monomial, c in relation.summands.items()]
        unbounded = [end for end in ends if end[2] in (inf, -inf)]
        if len(unbounded) > 1:
            return
        most = relation.const + sum(c * int(end) for _, c, end in ends if end not in (inf, -inf))
        for monomial, c, end in unbounded or ends:
            rest = most if unbounded else most - c * int(end)
            low, high, _, _ = self.value(monomial)
            if c > 0 and -(rest // c) > low:
                self._restrict_monomial(monomial, (-(rest // c), inf, 1, 0))
            elif c < 0 and rest // -c < high:
                self._restrict_monomial(monomial, (-inf, rest // -c, 1, 0))

    def _restrict(self, term: Term, value: Value) -> None:
        """Record that a term lies in a set."""
        self.algebra.work += 2 * TERM_WORK
        if not term.summands:
            if not values.contains(value, term.const):
                raise ContradictionError("the assumptions contradict each other")
            return
        if len(term.summands) == 1:
            ((monomial, coefficient),) = term.summands.items()
            self._restrict_monomial(monomial, _solve(value, coefficient, term.const))
            return
        common = gcd(*term.summands.values())
        for sign in (1, -1):
            summands = {monomial: c // (common * sign) for monomial, c in term.summands.items()}
            key = frozenset(summands.items())
            known = self._forms.get(key, ANYTHING)
            form = self._forms[key] = values.meet(known, _solve(value, common * sign, term.const))
            if form is EMPTY:
                raise ContradictionError("the assumptions contradict each other")
            if form[0] > known[0]:
                self.relations[self.algebra.sum(summands, -int(form[0]))] = None
            self._changed |= form != known
        if value[2] != 1:
            self._spread_congruence(term, value)

    def _spread_congruence(self, term: Term, value: Value) -> None:
        """From `x - 4 * y == 1`, learn that x is 1 modulo 4."""
        for monomial, coefficient in term.summands.items() if len(term.summands) <= MAX_CONGRUENCE_SUMMANDS else ():
            others = [(self.value(other), -c) for other, c in term.summands.items() if other is not monomial]
            _, _, modulus, remainder = values.linear([(value, 1), *others])
            if modulus > 1:
                self._restrict_monomial(monomial, _solve((-inf, inf, modulus, remainder), coefficient, term.const))

    def _restrict_monomial(self, monomial: Term, value: Value) -> None:
        known = self.value(monomial)
        narrowed = EMPTY if value is EMPTY else values.meet(known, value)
        if narrowed is EMPTY:
            raise ContradictionError("the assumptions contradict each other")
        if narrowed != known:
            self._ranges[monomial] = self._values[monomial] = narrowed
            self._changed = True
            if monomial.args and monomial.op is not HELD:
                self._restrict_arguments(monomial, narrowed, known)

    def _restrict_arguments(self, atom: Term, value: Value, known: Value) -> None:
        algebra, op, args = self.algebra, atom.op, atom.args
        low, high, modulus, remainder = value
        if op is ops.MIN or op is ops.MAX:
            for operand in args:
                self._restrict(operand, (low, inf, 1, 0) if op is ops.MIN else (-inf, high, 1, 0))
            able = [arg for arg in args if values.meet(self.value(arg), value) is not EMPTY]
            if len(able) == 1:
                self._restrict(able[0], value)
        elif op is ops.ABS:
            self._restrict(args[0], values.between(-high, high))
        elif op is ops.FLOORDIV and self.value(args[1])[0] > 0:
            if low > known[0]:
                self._restrict(algebra.combine([(args[0], 1), (args[1], -int(low))]), NATURAL)
            if high < known[1]:
                self._restrict(algebra.combine([(args[0], -1), (args[1], int(high) + 1)], -1), NATURAL)
        elif op in (ops.FLOORMOD, ops.TRUNCMOD, ops.EUCMOD):
            if op is ops.TRUNCMOD and (low > 0 or high < 0):  # it has the sign of its dividend
                self._restrict(args[0], (low, inf, 1, 0) if low > 0 else (-inf, high, 1, 0))
            _, _, step, start = self.value(args[1])
            period = gcd(modulus, step, start)
            if period > 1:
                self._restrict(args[0], (-inf, inf, period, remainder % period))
        elif op is ops.MUL and high != inf and all(self.value(factor)[0] > 0 for factor in args):
            for factor in args:
                self._restrict_monomial(factor, values.between(1, high))
        elif (meaning := self.meaning(atom)) is not None:
            self._restrict(meaning, value)


def pushed_negation(algebra: Algebra, junction: Term) -> Term:
    """Return `not junction`, with the negation moved onto the operands."""
    return algebra.flatten(ops.OR if junction.op is ops.AND else ops.AND, [algebra.negate(a) for a in junction.args])


def _solve(value: Value, coefficient: int, const: int) -> Value:
    """Return the set of x for which `coefficient * x + const` lies in `value`."""
    low, high, modulus, remainder = value
    remainder -= const
    low, high = (end if end in (inf, -inf) else end - const for end in (low, high))
    if coefficient < 0:
        low, high, remainder, coefficient = -high, -low, -remainder, -coefficient
    if coefficient > 1:
        low = low if low == -inf else -(-low // coefficient)
        high = high if high == inf else high // coefficient
        common = gcd(coefficient, modulus)
        if remainder % common:
            return EMPTY
        modulus, remainder = modulus // common, remainder // common
        if modulus:
            remainder *= pow(coefficient // common, -1, modulus)
    return values.between(low, high, modulus, remainder)
