"""Python source generated from patterns. No text of a rule enters it: names are numbered, constants passed in.

The code is straight-line, with a loop for each choice, and a failed test goes on to the next choice of the innermost
loop. The right side `x + $c // $d` becomes `A.scale(v0, 1, 1 * k0(v1, v2))`, so the part that is made of literals is
worked out in plain integers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from quotient.core.facts.samples import sampled_shift
from quotient.ir import ops
from quotient.ir.expr import UNIQUE, Expr
from quotient.ir.ops import INT, SAME
from quotient.rules.patterns import is_numeric

_AS_IN_PYTHON = frozenset((ops.ADD, ops.SUB, ops.MUL, ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE, ops.AND, ops.OR))


class Code:
    """One function's body. `A` is the algebra and `t` the matched term; a `$` variable holds a number."""

    def __init__(self, variables: Sequence[Expr]) -> None:
        self._names = {variable.value: f"v{place}" for place, variable in enumerate(variables)}
        self._namespace: dict[str, Any] = {}
        self._lines: list[str] = []
        self._temporaries = 0
        self.loops = 0

    def name(self, variable: Expr) -> str:
        return self._names[variable.value]

    def constant(self, value: object) -> str:
        name = f"k{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def temporary(self) -> str:
        self._temporaries += 1
        return f"x{self._temporaries}"

    def line(self, text: str) -> None:
        self._lines.append("    " * (self.loops + 1) + text)

    def let(self, source: str, name: str = "") -> str:
        name = name or self.temporary()
        self.line(f"{name} = {source}")
        return name

    def require(self, condition: str) -> None:
        self.line(f"if not ({condition}): {'continue' if self.loops else 'return'}")

    def each(self, source: str, target: str = "") -> str:
        target = target or self.temporary()
        self.line(f"for {target} in {source}:")
        self.loops += 1
        return target

    def call(self, function: Callable[..., Any], *args: str) -> str:
        return f"{self.constant(function)}({', '.join(args)})"

    def function(self, parameters: str) -> Any:
        exec(f"def generated({parameters}):\n" + "\n".join(self._lines), self._namespace)
        return self._namespace["generated"]

    def number(self, expr: Expr) -> str:
        """Return the value of an expression whose variables hold numbers, with division total."""
        op = expr.op
        if op is ops.CONST:
            return f"({expr.value})" if abs(expr.value) < 1 << 64 else self.constant(expr.value)
        if op is ops.VAR:
            return self.name(expr)
        args = list(map(self.number, expr.args))
        if op in _AS_IN_PYTHON or (op.symbol and op.divides and expr.args[1].op is ops.CONST and expr.args[1].value):
            return f"({args[0]} {op.symbol} {args[1]})"
        if op is ops.NEG or op is ops.NOT:
            return f"({op.symbol} {args[0]})"
        assert op.total is not None
        return self.call(sampled_shift(op) if op.shifts and not is_numeric(expr) else op.total, *args)

    def term(self, expr: Expr) -> str:
        """Return the normal form of a pattern's instance, with no rule applied."""
        op, args = expr.op, expr.args
        if is_numeric(expr):
            return f"A.{'literal' if expr.sort == INT else 'constant'}({self.number(expr)})"
        if op is ops.VAR:
            return self.name(expr)
        if op in (ops.ADD, ops.SUB, ops.NEG) or (op is ops.MUL and any(map(is_numeric, args))):
            parts = self._linear(expr, "1")
            const = " + ".join(scale for part, scale in parts if part is None) or "0"
            terms = [(self.term(part), scale) for part, scale in parts if part is not None]
            if len(terms) == 1:
                return f"A.scale({terms[0][0]}, {terms[0][1]}, {const})"
            return f"A.combine([{', '.join(f'({term}, {scale})' for term, scale in terms)}], {const})"
        built = list(map(self.term, args))
        if op is ops.MUL:
            return f"A.multiply({built[0]}, {built[1]})"
        if op is ops.KNOWN:
            return f"A.constant(not {built[0]}.flags & {UNIQUE})"
        if not args:
            return f"A.leaf({self.constant(expr)})"
        sort = self.constant(expr.sort) if expr.sort != SAME else "t.sort"
        if expr.sort == SAME and op in (ops.SELECT, ops.MARK):
            last = self.temporary()
            built[-1], sort = f"({last} := {built[-1]})", f"{last}.sort"
        return f"A.apply({self.constant(op)}, [{', '.join(built)}], {sort}, {self.constant(expr.value)})"

    def _linear(self, expr: Expr, scale: str) -> list[tuple[Expr | None, str]]:
        """Return a pattern's summands and the source of their coefficients. None stands for the summand 1."""
        op, args = expr.op, expr.args
        if is_numeric(expr):
            return [(None, f"{scale} * {self.number(expr)}")]
        if op is ops.NEG:
            return self._linear(args[0], f"-{scale}")
        if op is ops.ADD or op is ops.SUB:
            return self._linear(args[0], scale) + self._linear(args[1], scale if op is ops.ADD else f"-{scale}")
        if op is ops.MUL:
            for factor, other in (args, args[::-1]):
                if is_numeric(factor):
                    return self._linear(other, f"{scale} * {self.number(factor)}")
        return [(expr, scale)]
