"""A rule's arithmetic on literals, in egglog's 64-bit primitives.

egglog's `/` and `%` truncate and fail on 0, and it has no conditional, so each of our operators is a branch-free
formula, with booleans as 0 and 1. An overflow would silently skip the match. So the formulas come with the greatest
magnitude of literal at which none can overflow, and Python takes the matches beyond it.
"""

from __future__ import annotations

from collections.abc import Mapping

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.saturation.literals import BIG

_NONZERO = "(min 1 (abs {1}))"
_DIVISOR = f"(+ {{1}} (- 1 {_NONZERO}))"  # 1 in place of 0
_TRUNCATED = f"(* {_NONZERO} (/ {{0}} {_DIVISOR}))"


def _rounded(dividend: str, sign: str) -> str:
    """Return the quotient that leaves a remainder with the sign of `sign`."""
    remainder = f"(% (+ (% {dividend} {_DIVISOR}) {sign}) {_DIVISOR})"
    return f"(* {_NONZERO} (/ (- {dividend} {remainder}) {_DIVISOR}))"


def _left_by(quotient: str) -> str:
    return f"(- {{0}} (* {{1}} {quotient}))"


_FLOORED, _EUCLIDEAN = _rounded("{0}", _DIVISOR), _rounded("{0}", f"(abs {_DIVISOR})")
_FORMULAS = {
    ops.NEG: "(- 0 {0})",
    ops.ADD: "(+ {0} {1})",
    ops.SUB: "(- {0} {1})",
    ops.MUL: "(* {0} {1})",
    ops.FLOORDIV: _FLOORED,
    ops.FLOORMOD: _left_by(_FLOORED),
    ops.TRUNCDIV: _TRUNCATED,
    ops.TRUNCMOD: _left_by(_TRUNCATED),
    ops.EUCDIV: _EUCLIDEAN,
    ops.EUCMOD: _left_by(_EUCLIDEAN),
    ops.CEILDIV: f"(- 0 {_rounded('(- 0 {0})', _DIVISOR)})",
    ops.MIN: "(min {0} {1})",
    ops.MAX: "(max {0} {1})",
    ops.ABS: "(abs {0})",
    ops.BITAND: "(& {0} {1})",
    ops.BITOR: "(| {0} {1})",
    ops.BITXOR: "(^ {0} {1})",
    ops.BITNOT: "(- -1 {0})",
    ops.SHL: "(<< {0} (min 62 (max 0 {1})))",
    ops.SHR: "(>> {0} (min 63 (max 0 {1})))",
    ops.LT: "(min 1 (max 0 (- {1} {0})))",
    ops.GT: "(min 1 (max 0 (- {0} {1})))",
    ops.LE: "(min 1 (max 0 (+ 1 (- {1} {0}))))",
    ops.GE: "(min 1 (max 0 (+ 1 (- {0} {1}))))",
    ops.NE: "(min 1 (abs (- {0} {1})))",
    ops.EQ: "(- 1 (min 1 (abs (- {0} {1}))))",
    ops.NOT: "(- 1 {0})",
    ops.AND: "(min {0} {1})",
    ops.OR: "(max {0} {1})",
    ops.SELECT: "(+ (* {0} {1}) (* (- 1 {0}) {2}))",
}


class Arithmetic:
    """The premises that compute some numeric expressions, given the name of each `$` variable's value."""

    def __init__(self, names: Mapping[Expr, str]) -> None:
        self.premises: list[str] = []
        self._names = dict(names)
        self._computed: list[Expr] = []

    def value(self, expr: Expr) -> str:
        """Return the name or the numeral of a numeric expression's value."""
        for node in postorder(expr, skip=self._names):
            if node.op is ops.CONST:
                self._names[node] = str(int(node.value)) if abs(node.value) < BIG else "0"  # see `limit`
            else:
                name = self._names[node] = f"t{len(self._computed)}"
                self.premises.append(f"(= {name} {_FORMULAS[node.op].format(*map(self._names.get, node.args))})")
                self._computed.append(node)
        return self._names[expr]

    @property
    def magnitude(self) -> str | None:
        """The formula of the greatest magnitude among the integer variables that are computed with, if any."""
        formula = None
        for node in postorder(*self._computed):
            if node.op is ops.VAR and node.sort == ops.INT:
                own = f"(abs {self._names[node]})"
                formula = own if formula is None else f"(max {formula} {own})"
        return formula

    @property
    def limit(self) -> int | None:
        """The greatest `magnitude` at which nothing overflows; None if the rule's own literals are too large."""
        nodes = list(postorder(*self._computed))
        return next((1 << bits for bits in range(61, -1, -1) if _peak(nodes, 1 << bits) < BIG), None)


def _peak(nodes: list[Expr], magnitude: int) -> int:
    """Return a bound on every value that the formulas compute on the way to these nodes."""
    bounds: dict[Expr, int] = {}
    peak = 0
    for node in nodes:
        args = [bounds[arg] for arg in node.args]
        if not args:
            bound = abs(node.value) if node.op is ops.CONST else magnitude
        elif node.op is ops.SHL:
            bound = min(BIG, args[0] << min(args[1], 64))
        else:
            bound = min(BIG, args[0] * args[1] if node.op is ops.MUL else sum(args) + (node.op is ops.BITNOT))
        peak = max(peak, bound, 2 * sum(args) + 1)
        bounds[node] = 1 if node.sort == ops.BOOL else bound
    return peak
