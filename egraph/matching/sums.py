"""Matching a polynomial pattern against a polynomial, whatever the order and grouping of its summands.

Whatever the steps choose, the term equals `scale * pattern + rest`. Below the root, scale is 1 and rest is 0.
"""

from __future__ import annotations

from collections.abc import Callable

from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.matching import grouping
from quotient.matching.grouping import NOTHING, Rest
from quotient.matching.steps import Steps
from quotient.matching.templates import ALGEBRA, Builder, Registers
from quotient.normal.polynomials import divide, exact_quotient, split_by_atom
from quotient.normal.term import Term, atoms_of, factors_of
from quotient.rules.model import is_literal_variable

Part = tuple[Term, int]  # a monomial of the pattern and its coefficient


def anchor_of(monomial: Term) -> Term | None:
    """A factor that is not a variable, by which the monomial is found."""
    return next((atom for atom in factors_of(monomial) if atom.op is not ops.VAR), None)


class SumMatcher:
    """Adds the steps for one polynomial pattern. `match` adds those for a pattern inside it."""

    def __init__(self, steps: Steps, match: Callable[[Term, int], None], subject: int, at_root: bool) -> None:
        self._steps = steps
        self._match = match
        self._subject = subject
        self._at_root = at_root
        self.scale: int | None = None  # registers
        self.rest = subject

    def add(self, pattern: Term) -> None:
        steps, subject = self._steps, self._subject
        anchored = [(m, c, anchor) for m, c in pattern.summands.items() if (anchor := anchor_of(m)) is not None]
        plain = [(m, c) for m, c in pattern.summands.items() if anchor_of(m) is None]
        anchored.sort(key=lambda part: -part[2].cost)
        atoms = [self._find(anchor) for _, _, anchor in anchored]
        self.rest = steps.compute(lambda r: (r[subject].summands, r[subject].const))
        may_scale = self._at_root and all(is_literal_variable(v) for m, _ in plain for v in steps.unbound(m))
        weights = [(self._weight(m, c, anchor), atom) for (m, c, anchor), atom in zip(anchored, atoms, strict=True)]
        for weight, atom in sorted(weights, key=lambda pair: (bool(steps.unbound(pair[0])), pair[0].cost)):
            self._take_anchored(weight, atom, may_scale)
            may_scale = False
        if pattern.const:
            self._take(steps.builder(steps.patterns.literal(pattern.const)))
        while plain:
            plain.sort(key=self._difficulty)
            self._take_plain(plain.pop(0), plain)
        rest = self.rest
        if not self._at_root:
            steps.require(lambda r: r[rest] == NOTHING)

    def _find(self, anchor: Term) -> int:
        subject, op = self._subject, anchor.op
        atom = self._steps.choose(lambda r: [atom for atom in atoms_of(r[subject]) if atom.op is op])
        self._match(anchor, atom)
        return atom

    def _weight(self, monomial: Term, coefficient: int, without: Term) -> Term:
        others = list(factors_of(monomial))
        others.remove(without)
        return self._steps.patterns.scale(self._steps.patterns.monomial(others), coefficient)

    def _take_anchored(self, weight: Term, atom: int, may_scale: bool) -> None:
        steps, rest, scale = self._steps, self.rest, self.scale
        is_known = not steps.unbound(weight)
        if is_known and not may_scale:
            known = steps.builder(weight)
            self._take(lambda r: r[ALGEBRA].multiply(known(r), r[atom]), exactly=True)
            return

        def split(r: Registers) -> list[tuple[Term, Rest]]:
            found, others = split_by_atom(r[ALGEBRA], r[rest][0], r[atom])
            return [] if found is r[ALGEBRA].zero else [(found, (others, r[rest][1]))]

        found, self.rest = steps.choose_pair(split)
        if is_known:
            known = steps.builder(weight)
            self.scale = steps.compute(lambda r: exact_quotient(r[ALGEBRA], r[found], known(r)))
        elif scale is None:
            self._match(weight, found)
        else:
            self._match(weight, steps.compute(lambda r: exact_quotient(r[ALGEBRA], r[found], r[scale])))

    def _take(self, known: Builder, exactly: bool = False) -> None:
        rest, scale, at_root = self.rest, self.scale, self._at_root

        def take(r: Registers) -> Rest | None:
            part = known(r) if scale is None else r[ALGEBRA].multiply(known(r), r[scale])
            if at_root and not (part.summands or (part.const and r[rest][1])):
                return None
            return grouping.without(r[rest], part, exactly)

        self.rest = self._steps.compute(take)

    def _difficulty(self, part: Part) -> tuple[int, int, int]:
        """Known parts first, then the constant, then products. Of bare variables, one used nowhere else comes last."""
        unbound = self._steps.unbound(part[0])
        if all(map(is_literal_variable, unbound)):
            return bool(unbound), -len(factors_of(part[0])), 0
        return (2 if part[0].op is ops.MUL or abs(part[1]) > 1 else 3), -part[1], -self._steps.uses[unbound[0]]

    def _take_plain(self, part: Part, later: list[Part]) -> None:
        steps, (monomial, coefficient) = self._steps, part
        is_last = not later and not self._at_root
        while (unbound := steps.unbound(monomial)) and sum(a.value in unbound for a in factors_of(monomial)) > 1:
            self._guess_factor(next(filter(is_literal_variable, unbound), unbound[-1]), is_last)
        if not unbound:
            self._take(steps.builder(steps.patterns.scale(monomial, coefficient)))
            return
        variable = steps.patterns.leaf(unbound[0])
        weight = self._weight(monomial, coefficient, variable)
        if is_literal_variable(unbound[0]):
            self._take_literal(unbound[0], steps.builder(weight))
        elif is_last or weight.summands or abs(weight.const) > 1:
            self._take_multiples(unbound[0], steps.builder(weight), is_last)
        else:
            opposed = coefficient == 1 and len(later) == 1 and later[0][1] == -1
            self._take_summands(unbound[0], coefficient, opposed)

    def _guess_factor(self, variable: Expr, of_all: bool) -> None:
        steps, rest = self._steps, self.rest
        hints = [steps.slots[other] for other in steps.bound if is_literal_variable(other)]

        def literals(r: Registers) -> list[Term]:
            if of_all:
                return list(map(r[ALGEBRA].literal, grouping.common_literals(r[rest])))
            return list(map(r[ALGEBRA].literal, grouping.partial_literals(r[rest], [r[hint].const for hint in hints])))

        def terms(r: Registers) -> list[Term]:
            return grouping.common_factors(r[ALGEBRA], r[rest]) if of_all else grouping.partial_factors(r[rest])

        steps.choose(literals if is_literal_variable(variable) else terms, steps.slots[variable])
        steps.now_bound(variable)

    def _take_literal(self, variable: Expr, weight: Builder) -> None:
        steps, rest, scale, at_root = self._steps, self.rest, self.scale, self._at_root
        slot = steps.slots[variable]

        def ratio(r: Registers) -> Term | None:
            unit = weight(r) if scale is None else r[ALGEBRA].multiply(weight(r), r[scale])
            summands, have = r[rest]
            wanted = unit.const
            if unit.summands:
                monomial, wanted = next(iter(unit.summands.items()))
                have = summands.get(monomial, 0)
            if not wanted or have % wanted or (at_root and not have):
                return None
            return r[ALGEBRA].literal(have // wanted)  # type: ignore[no-any-return]

        steps.compute(ratio, slot)
        steps.now_bound(variable)
        self._take(lambda r: r[ALGEBRA].multiply(weight(r), r[slot]))

    def _take_multiples(self, variable: Expr, weight: Builder, takes_all: bool) -> None:
        steps, rest, slot = self._steps, self.rest, self._steps.slots[variable]

        def take(r: Registers) -> Rest | None:
            algebra = r[ALGEBRA]
            if takes_all:
                r[slot] = exact_quotient(algebra, algebra.sum(*r[rest]), weight(r))
                return None if r[slot] is None else NOTHING
            r[slot], left = divide(algebra, algebra.sum(*r[rest]), weight(r))
            return None if r[slot] is algebra.zero else (left.summands, left.const)

        self.rest = steps.compute(take)
        steps.now_bound(variable)

    def _take_summands(self, variable: Expr, sign: int, opposed: bool) -> None:
        steps, rest, at_root = self._steps, self.rest, self._at_root
        if opposed:
            taken, self.rest = steps.choose_pair(lambda r: grouping.by_sign(r[ALGEBRA], r[rest]))
        else:
            taken, self.rest = steps.choose_pair(lambda r: grouping.single_summands(r[ALGEBRA], r[rest], at_root))
        steps.compute(lambda r: r[ALGEBRA].scale(r[taken], sign), steps.slots[variable])
        steps.now_bound(variable)
