"""A rule's left side, compiled to match the normal form.

The left side is itself put in normal form, and then turned into a Python generator with one loop for each choice. For
`min(x, y) => x if x <= y`, two loops pick the operands, and a pair is yielded if `x <= y` at every sample. The rewriter
then proves the guard. Each turn of a loop counts as work, and a search ends when it has had its share.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence

from quotient.core.matching.plan import Plan
from quotient.core.matching.sums import SumMatcher, anchor_of, has_product
from quotient.core.matching.templates import Registers
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import Term, is_comparison
from quotient.core.tuning import MAX_LOOPS, MAX_SEARCH_WORK
from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.ops import INT, SAME, Op
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import variables_in

Operands = tuple[Term, ...]


class Matcher:
    """`search(algebra, term, samples)` yields each match that passes the screening by `clauses`.

    At the root, a sum also matches scaled and among other summands, and an associative operator among other operands.
    """

    def __init__(
        self,
        lhs: Expr,
        clauses: Sequence[Expr],
        solved: dict[Expr, Expr],
        interchangeable: Container[Expr] = (),
        screened: bool = True,
    ) -> None:
        self._interchangeable = interchangeable
        variables = [*variables_in(lhs), *solved]
        self._plan = plan = Plan(lhs, variables, clauses, screened)
        pattern = Conversion(plan.patterns, shorten=lambda _, tall: tall)(lhs)
        self._op = ops.ADD if pattern.op is ops.MUL else pattern.op
        # The loops over a sum's atoms that lie within one another. Each multiplies the time by the sum's width.
        self.scans = sum(anchor_of(part) is not None for part in pattern.summands) if self._op is ops.ADD else 0
        around = "None"
        plan.line(renew := f"end = A.work + {MAX_SEARCH_WORK}")
        if self._op is ops.ADD:
            summands = SumMatcher(plan, self._match, "t", at_root=True)
            summands.add(pattern)
            around = f"({summands.scale}, {summands.summands}, {summands.const})"
        elif pattern.op.associative:
            self.scans = len(pattern.args)
            around = self._match_operands(pattern, "t", at_root=True)
        else:
            self._match(pattern, "t")
        plan.screen()
        for literal, term in solved.items():
            plan.guess(literal, term)
        plan.line(f"yield A, t, {around}, {', '.join(map(plan.term, variables))}")
        plan.line(renew)
        self.search: Callable[[Algebra, Term, Callable[[Term], Sequence[int]]], Iterator[Registers]]
        self.search = plan.function("A, t, L") if plan.loops <= MAX_LOOPS else lambda *_: iter(())

    def surroundings(self, r: Registers) -> tuple[Term | None, Operands]:
        """Return the factor on the matched part, if any, and the summands or operands beside it."""
        if self._op is ops.ADD:
            scale, summands, const = r[2]
            return scale, (r[0].sum(summands, const),)
        return None, r[2] or ()

    def in_place(self, r: Registers, replacement: Term) -> Term:
        """Return the matched term with something else in the place of the left side."""
        algebra: Algebra = r[0]
        if self._op is ops.ADD:
            scale, summands, const = r[2]
            scaled = replacement if scale is None else algebra.multiply(replacement, scale)
            return algebra.combine(((scaled, 1),), const, summands) if summands or const else scaled
        others: Operands | None = r[2]
        if not others:
            return replacement
        pairs = enumerate(zip(others, r[1].args, strict=False))
        place = next((place for place, (other, operand) in pairs if other is not operand), len(others))
        return algebra.flatten(self._op, (*others[:place], replacement, *others[place:]))

    def _match(self, pattern: Term, subject: str, sort: str = SAME) -> None:
        """Write the code that matches a pattern against a subject, whose `sort` is given where its place tells it."""
        plan, op = self._plan, pattern.op
        if not plan.unbound(pattern):
            plan.require(f"{subject} is {plan.built(pattern)}")
        elif op is ops.VAR:
            self._bind(pattern.value, subject, sort)
        elif op is ops.ADD or op is ops.MUL:
            if sort != INT:
                plan.require(f"{subject}.sort == {plan.constant(INT)}")
            SumMatcher(plan, lambda part, name: self._match(part, name, INT), subject, at_root=False).add(pattern)
        elif op.associative:
            self._match_operands(pattern, subject, at_root=False)
        else:
            self._match_arguments(pattern, subject)

    def _bind(self, variable: Expr, subject: str, sort: str) -> None:
        plan = self._plan
        if variable.sort not in (sort, SAME):
            plan.require(f"{subject}.sort == {plan.constant(variable.sort)}")
        if is_literal_variable(variable):
            plan.require(f"{subject}.op is {plan.constant(ops.CONST)}")
        plan.let(f"{subject}.value" if is_literal_variable(variable) else subject, plan.name(variable))
        plan.now_bound(variable)

    def _match_arguments(self, pattern: Term, subject: str) -> None:
        plan, op = self._plan, pattern.op
        tests = [f"{subject}.op is {plan.constant(op)}"]
        if op.total is None or op in (ops.EQ, ops.NE):
            tests += [
                f"{subject}.value == {plan.constant(pattern.value)}",
                f"len({subject}.args) == {len(pattern.args)}",
            ]
        if op.result == SAME and pattern.sort != SAME:
            tests.append(f"{subject}.sort == {plan.constant(pattern.sort)}")
        plan.require(" and ".join(tests))
        if is_comparison(pattern):
            side = plan.let(f"{subject}.args[0]")
            self._match(pattern.args[0], side if op is ops.GE else plan.each(f"({side}, A.scale({side}, -1))"), INT)
            return
        names = [plan.temporary() for _ in pattern.args]
        if op.commutative:
            plan.each(f"({subject}.args, {subject}.args[::-1])", ", ".join(names))
        else:
            plan.let(f"{subject}.args", ", ".join(names) + ",")
        waiting = dict(enumerate(pattern.args))
        while waiting:  # the plainest argument first, and a divisor before its dividend: it tells how to group
            place = min(waiting, key=lambda place: (self._freedom(waiting[place]), -place))
            self._match(waiting.pop(place), names[place], op.params[place] if op.params else SAME)

    def _freedom(self, pattern: Term) -> int:
        return 0 if pattern.op is ops.VAR else len(self._plan.unbound(pattern))

    def _match_operands(self, pattern: Term, subject: str, at_root: bool) -> str:
        plan, op = self._plan, pattern.op
        plan.require(f"{subject}.op is {plan.constant(op)}")
        rest = plan.let(f"{subject}.args")
        waiting = list(pattern.args)
        while waiting:
            waiting.sort(key=self._operand_order)
            rest = self._match_operand(op, waiting.pop(0), rest, takes_all=not (waiting or at_root), last=not waiting)
        if not at_root and rest != "()":
            plan.require(f"not {rest}")
        return rest

    def _operand_order(self, pattern: Term) -> tuple[bool, bool, bool, int]:
        is_open = bool(self._plan.unbound(pattern))
        is_bare = pattern.op is ops.VAR and not is_literal_variable(pattern.value)
        return (
            is_open,
            is_bare,
            has_product(pattern),
            -self._plan.uses[pattern.value.value] if is_bare else -pattern.height,
        )

    def _match_operand(self, op: Op, pattern: Term, rest: str, takes_all: bool, last: bool) -> str:
        """Returns the source for the operands that are left."""
        plan = self._plan
        if not plan.unbound(pattern):
            left = plan.let(plan.call(_without, rest, plan.built(pattern), plan.constant(op)))
            plan.require(f"{left} is not None")
            return left
        if takes_all:
            plan.require(rest)
            whole = plan.let(f"{rest}[0] if len({rest}) == 1 else A.flatten({plan.constant(op)}, {rest})")
            self._match(pattern, whole, op.result)
            return "()"
        place, operand = plan.temporary(), plan.temporary()
        is_mirrored = pattern.op is ops.VAR and pattern.value in self._interchangeable and not last
        choices = f"{rest}[:1] if len({rest}) == 2 else {rest}" if is_mirrored else rest
        plan.each(f"enumerate({choices})", f"{place}, {operand}")
        plan.count(rest)
        self._match(pattern, operand, op.result)
        left = f"{rest}[:{place}] + {rest}[{place} + 1:]"
        return left if last else plan.let(left)


def _without(operands: Operands, part: Term, op: Op) -> Operands | None:
    left = list(operands)
    for operand in part.args if part.op is op else (part,):
        if operand not in left:
            return None
        left.remove(operand)
    return tuple(left)
