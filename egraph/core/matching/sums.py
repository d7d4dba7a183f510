"""Matching a polynomial pattern against a polynomial, whatever the order and grouping of its summands.

Whatever is chosen, the term equals `scale * pattern + rest`. Below the root, scale is 1 and rest is 0.

Parts with an operator in them, called anchors, are found first, by a loop over the sum's atoms. Parts whose variables
are then all bound are subtracted, and the others share what is left. To match `x // y * y + x % y` in
`a // 4 * 12 + a % 4 * 3 + b`, the anchors bind `x` to `a` and `y` to 4. The scale is then 3, and the rest is `b`.
"""

from __future__ import annotations

from collections.abc import Callable

from quotient.core.matching import grouping
from quotient.core.matching.plan import Plan
from quotient.core.terms.polynomials import divide, exact_quotient, split_by_atom
from quotient.core.terms.term import Term, factors_of
from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.rules.model import is_literal_variable

Part = tuple[Term, int]  # a monomial of the pattern and its coefficient


def anchor_of(monomial: Term) -> Term | None:
    """Return a factor that is not a variable, by which the monomial is found."""
    return next((atom for atom in factors_of(monomial) if atom.op is not ops.VAR), None)


def has_product(pattern: Term) -> bool:
    return pattern.op is ops.MUL or any(map(has_product, pattern.args))


class SumMatcher:
    """Writes the code for one polynomial pattern. `match` writes that for a pattern inside it."""

    def __init__(self, plan: Plan, match: Callable[[Term, str], None], subject: str, at_root: bool) -> None:
        self._plan = plan
        self._match = match
        self._subject = subject
        self._at_root = at_root
        # Source for the scale, for the rest's summands and constant, and for the rest as a term if one is at hand.
        self.scale: str | None = None
        self.summands, self.const = f"{subject}.summands", f"{subject}.const"
        self._whole: str | None = subject

    def add(self, pattern: Term) -> None:
        plan = self._plan
        anchored = [(m, c, anchor) for m, c in pattern.summands.items() if (anchor := anchor_of(m)) is not None]
        plain = [(m, c) for m, c in pattern.summands.items() if anchor_of(m) is None]
        anchored.sort(key=lambda part: (has_product(part[2]), -part[2].cost))  # a product needs a known factor
        atoms: list[str] = []
        for _, _, anchor in anchored:
            atom = plan.each(f"{self._subject}.atoms")
            plan.require(
                " and ".join([f"{atom}.op is {plan.constant(anchor.op)}", *(f"{atom} is not {a}" for a in atoms)])
            )
            plan.count(f"{self._subject}.atoms")
            self._match(anchor, atom)
            atoms.append(atom)
        plan.screen()
        may_scale = self._at_root and all(is_literal_variable(v) for m, _ in plain for v in plan.unbound(m))
        weights = [(self._weight(m, c, anchor), atom) for (m, c, anchor), atom in zip(anchored, atoms, strict=True)]
        for weight, atom in sorted(weights, key=lambda pair: (bool(plan.unbound(pair[0])), pair[0].cost)):
            self._take_anchored(weight, atom, may_scale)
            may_scale = False
        if pattern.const:
            self._take(plan.patterns.literal(pattern.const))
        while plain:
            plain.sort(key=self._difficulty)
            self._take_plain(plain.pop(0), plain)
        if not self._at_root and (self.summands, self.const) != ("{}", "0"):
            plan.require(f"not {self.summands} and not {self.const}")

    @property
    def rest(self) -> str:
        return self._whole or f"A.sum({self.summands}, {self.const})"

    def _leave(self, summands: str, const: str) -> None:
        self.summands, self.const, self._whole = summands, const, None

    def _weight(self, monomial: Term, coefficient: int, without: Term) -> Term:
        others = list(factors_of(monomial))
        others.remove(without)
        return self._plan.patterns.scale(self._plan.patterns.monomial(others), coefficient)

    def _scaled(self, term: str) -> str:
        return term if self.scale is None else f"A.multiply({term}, {self.scale})"

    def _quotient(self, term: str, divisor: str, name: str = "") -> str:
        quotient = self._plan.let(self._plan.call(exact_quotient, "A", term, divisor), name)
        self._plan.require(f"{quotient} is not None")
        return quotient

    def _take_anchored(self, weight: Term, atom: str, may_scale: bool) -> None:
        plan = self._plan
        is_known = not plan.unbound(weight)
        if is_known and not may_scale:
            if self.scale is None and (number := plan.numeric(weight)) is not None:
                plan.require(f"{self.summands}.get({atom}) == {number}")
                left = plan.let(f"dict({self.summands})")
                plan.line(f"del {left}[{atom}]")
                self._leave(left, self.const)
            else:
                self._take_term(f"A.multiply({plan.built(weight)}, {atom})", exactly=True)
            return
        found, left = plan.temporary(), plan.temporary()
        plan.let(plan.call(split_by_atom, "A", self.summands, atom, f"{self._subject}.shape"), f"{found}, {left}")
        plan.require(f"{found} is not A.zero")
        self._leave(left, self.const)
        if is_known:
            self.scale = self._quotient(found, plan.built(weight))
        else:
            self._match(weight, found if self.scale is None else self._quotient(found, self.scale))

    def _take(self, pattern: Term) -> None:
        plan = self._plan
        number = plan.numeric(pattern)
        if number is None or self.scale is not None or self._at_root:
            self._take_term(plan.built(pattern))
        else:
            self._leave(self.summands, plan.let(f"{self.const} - {number}"))

    def _take_term(self, source: str, exactly: bool = False) -> None:
        plan = self._plan
        part = plan.let(self._scaled(source))
        if self._at_root:  # or the part would be found in any sum
            plan.require(f"{part}.summands or ({part}.const and {self.const})")
        left = plan.let(plan.call(grouping.without, self.summands, part, str(exactly)))
        plan.require(f"{left} is not None")
        self._leave(left, plan.let(f"{self.const} - {part}.const"))

    def _difficulty(self, part: Part) -> tuple[int, int, int]:
        """Rank a part: known ones first, then the constant, products, and bare variables, the least used last."""
        unbound = self._plan.unbound(part[0])
        if all(map(is_literal_variable, unbound)):
            return bool(unbound), -len(factors_of(part[0])), 0
        return (2 if part[0].op is ops.MUL or abs(part[1]) > 1 else 3), -part[1], -self._plan.uses[unbound[0].value]

    def _take_plain(self, part: Part, later: list[Part]) -> None:
        plan, (monomial, coefficient) = self._plan, part
        is_last = not later and not self._at_root
        while (unbound := plan.unbound(monomial)) and sum(a.value in unbound for a in factors_of(monomial)) > 1:
            self._guess_factor(max(unbound, key=lambda v: (is_literal_variable(v), plan.uses[v.value])), is_last)
        if not unbound:
            self._take(plan.patterns.scale(monomial, coefficient))
            return
        variable = unbound[0]
        weight = self._weight(monomial, coefficient, plan.patterns.leaf(variable))
        if is_literal_variable(variable):
            self._take_literal(variable, weight)
        elif is_last:
            self._take_all(variable, weight)
        elif weight.summands or abs(weight.const) > 1:
            self._take_multiples(variable, weight)
        else:
            self._take_summands(variable, coefficient, coefficient == 1 and len(later) == 1 and later[0][1] == -1)
        plan.now_bound(variable)
        if later and not self._at_root:
            plan.screen()  # before a term is built of what is left

    def _guess_factor(self, variable: Expr, of_all: bool) -> None:
        plan = self._plan
        if not is_literal_variable(variable):
            whole = plan.call(grouping.common_factors, "A", self.rest)
            choices = whole if of_all else plan.call(grouping.partial_factors, self.summands)
        elif of_all:
            choices = plan.call(grouping.common_literals, self.summands, self.const)
        else:
            hints = [plan.name(other) for other in plan.bound.values() if is_literal_variable(other)]
            choices = plan.call(grouping.partial_literals, self.summands, *hints)
        plan.each(choices, plan.name(variable))
        plan.count(self.summands)
        plan.now_bound(variable)

    def _take_literal(self, variable: Expr, weight: Term) -> None:
        plan, name = self._plan, self._plan.name(variable)
        if self.scale is None and not weight.summands and abs(weight.const) == 1:
            plan.let(f"{weight.const} * {self.const}", name)
            if self._at_root:
                plan.require(name)
            self._leave(self.summands, "0")
            return
        unit = plan.built(weight)
        plan.let(plan.call(grouping.ratio, self.summands, self.const, self._scaled(unit)), name)
        plan.require(name if self._at_root else f"{name} is not None")
        self._take_term(f"A.scale({unit}, {name})")

    def _take_all(self, variable: Expr, weight: Term) -> None:
        plan, name = self._plan, self._plan.name(variable)
        if not weight.summands and abs(weight.const) == 1:
            plan.let(self.rest if weight.const == 1 else f"A.scale({self.rest}, -1)", name)
        else:
            self._quotient(self.rest, plan.built(weight), name)
        self._leave("{}", "0")

    def _take_multiples(self, variable: Expr, weight: Term) -> None:
        plan, name, left = self._plan, self._plan.name(variable), self._plan.temporary()
        plan.let(plan.call(divide, "A", self.rest, plan.built(weight)), f"{name}, {left}")
        plan.require(f"{name} is not A.zero")
        self.summands, self.const, self._whole = f"{left}.summands", f"{left}.const", left

    def _take_summands(self, variable: Expr, sign: int, opposed: bool) -> None:
        plan, name = self._plan, self._plan.name(variable)
        if opposed:
            choices = plan.call(grouping.by_sign, "A", self.summands, self.const)
        else:
            choices = plan.call(grouping.single_summands, "A", self.summands, self.const, str(self._at_root))
        self._leave(plan.temporary(), plan.temporary())
        plan.each(choices, f"{name}, {self.summands}, {self.const}")
        plan.count(self.summands)
        if sign < 0:
            plan.let(f"A.scale({name}, -1)", name)
