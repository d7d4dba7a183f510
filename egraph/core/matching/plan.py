"""A matcher under construction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

from quotient.core.matching.code import Code
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.spelling import Spelling
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric, variables_in


class Plan(Code):
    """Tracks which variables are bound so far, and screens by each clause of the guard as early as it can.

    A numeric clause is decided. Any other is tried at the samples, which `L` gives, before any term is built for it.
    """

    def __init__(self, lhs: Expr, variables: Sequence[Expr], clauses: Sequence[Expr], screened: bool) -> None:
        super().__init__(variables)
        self.patterns = Algebra()  # patterns are themselves kept in normal form
        self.spell = Spelling()
        self.uses = Counter(arg.value for node in postorder(lhs, *clauses) for arg in node.args if arg.op is ops.VAR)
        self.bound: dict[str, Expr] = {}
        self._waiting = [c for c in clauses if all(n.op.total or n.op in (ops.VAR, ops.CONST) for n in postorder(c))]
        self._waiting = sorted(self._waiting, key=lambda clause: not is_numeric(clause)) if screened else []

    def count(self, parts: str) -> None:
        """Count one turn of a loop over a term's parts, and end the search if it has had its share of the work."""
        self.line(f"A.work += 3 + (len({parts}) >> 3)")
        self.line("if A.work > end: return")

    def unbound(self, pattern: Term) -> list[Expr]:
        return [variable for variable in variables_in(self.spell(pattern)) if variable.value not in self.bound]

    def built(self, pattern: Term) -> str:
        return self.term(self.spell(pattern))

    def numeric(self, pattern: Term) -> str | None:
        """Return the pattern's value, if it is a number."""
        return self.number(self.spell(pattern)) if is_numeric(self.spell(pattern)) else None

    def now_bound(self, variable: Expr) -> None:
        self.bound[variable.value] = variable
        self.screen(numeric_only=True)

    def screen(self, numeric_only: bool = False) -> None:
        for clause in list(self._waiting):
            variables = variables_in(clause)
            if all(v.value in self.bound for v in variables) and (is_numeric(clause) or not numeric_only):
                self._waiting.remove(clause)
                self.require(self.number(clause) if is_numeric(clause) else f"all({self._at_samples(clause)})")

    def guess(self, literal: Expr, term: Expr) -> None:
        """Bind a literal to a term's value at the first sample. The guard must still prove that the two are equal."""
        value = self.number(term) if is_numeric(term) else f"next({self._at_samples(term)}, None)"
        self.require(f"{self.let(value, self.name(literal))} is not None")
        self.bound[literal.value] = literal
        self.screen()

    def _at_samples(self, expr: Expr) -> str:
        """Return the source of an iterator over an expression's values at the samples."""
        if expr.op.total and expr.args and all(arg.op is ops.VAR or is_numeric(arg) for arg in expr.args):
            each = [self.call(repeat, self.number(a)) if is_numeric(a) else f"L({self.name(a)})" for a in expr.args]
            return f"map({self.constant(expr.op.total)}, {', '.join(each)})"  # which is faster than a lambda
        variables = variables_in(expr)
        names = [self.name(variable) for variable in variables if not is_literal_variable(variable)]
        numbers = [f"{name}={name}" for name in map(self.name, variables) if name not in names]
        sampled = ", ".join(f"L({name})" for name in names)
        return f"map(lambda {', '.join(names + numbers)}: {self.number(expr)}, {sampled})"
