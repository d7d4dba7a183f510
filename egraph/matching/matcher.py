"""A rule's left side, compiled to match the normal form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from quotient.ir import ops
from quotient.ir.expr import Expr
from quotient.ir.ops import SAME, Op
from quotient.matching.steps import Step, Steps
from quotient.matching.sums import SumMatcher
from quotient.matching.templates import ALGEBRA, ROOT, Registers, Slots
from quotient.normal.algebra import Algebra
from quotient.normal.conversion import Conversion
from quotient.normal.term import Term, is_comparison
from quotient.rules.model import is_literal_variable

Operands = tuple[Term, ...]


class Matcher:
    """Calls the `ACCEPT` register at each match of the term in `ROOT`, until that returns True.

    At the root, a sum also matches scaled and among other summands, and an associative operator among other operands.
    """

    def __init__(self, lhs: Expr, slots: Slots, numeric_clauses: Iterable[Expr]) -> None:
        self._steps = steps = Steps(lhs, slots, numeric_clauses)
        pattern = Conversion(steps.patterns, shorten=lambda _, tall: tall)(lhs)
        self._root: Op = pattern.op
        self._scale: int | None = None
        self._rest: int | None = None
        if pattern.op in (ops.ADD, ops.MUL):
            summands = SumMatcher(steps, self._match, ROOT, at_root=True)
            summands.add(pattern)
            self._scale, self._rest = summands.scale, summands.rest
        elif pattern.op.associative:
            self._rest = self._match_operands(pattern, ROOT, at_root=True)
        else:
            self._match(pattern, ROOT)
        self.search: Step = steps.finish()
        self.size = steps.size

    def surroundings(self, r: Registers) -> tuple[Term | None, Operands]:
        """The factor on the matched part, if any, and the summands or operands beside it."""
        if self._rest is None:
            return None, ()
        if self._root.associative and self._root not in (ops.ADD, ops.MUL):
            return None, r[self._rest]
        return None if self._scale is None else r[self._scale], (r[ALGEBRA].sum(*r[self._rest]),)

    def in_place(self, r: Registers, replacement: Term) -> Term:
        """The matched term with something else in the place of the left side."""
        algebra: Algebra = r[ALGEBRA]
        scale, others = self.surroundings(r)
        if not others:
            return replacement
        if self._root in (ops.ADD, ops.MUL):
            return algebra.add(replacement if scale is None else algebra.multiply(replacement, scale), others[0])
        pairs = enumerate(zip(others, r[ROOT].args, strict=False))
        place = next((place for place, (other, operand) in pairs if other is not operand), len(others))
        return algebra.flatten(self._root, (*others[:place], replacement, *others[place:]))

    def _match(self, pattern: Term, subject: int) -> None:
        steps, op = self._steps, pattern.op
        if not steps.unbound(pattern):
            expected = steps.builder(pattern)
            steps.require(lambda r: r[subject] is expected(r))
        elif op is ops.VAR:
            self._bind(pattern.value, lambda r: r[subject])
        elif op is ops.ADD or op is ops.MUL:
            steps.require(lambda r: r[subject].sort == ops.INT)
            SumMatcher(steps, self._match, subject, at_root=False).add(pattern)
        elif op.associative:
            self._match_operands(pattern, subject, at_root=False)
        else:
            self._match_arguments(pattern, subject)

    def _bind(self, variable: Expr, source: Callable[[Registers], Term]) -> None:
        slot, sort, literal = self._steps.slots[variable], variable.sort, is_literal_variable(variable)

        def link(then: Step) -> Step:
            def step(r: Registers) -> bool:
                term = r[slot] = source(r)
                return (not literal or term.op is ops.CONST) and sort in (term.sort, SAME) and then(r)

            return step

        self._steps.add(link)
        self._steps.now_bound(variable)

    def _match_arguments(self, pattern: Term, subject: int) -> None:
        steps, op, value, count, sort = self._steps, pattern.op, pattern.value, len(pattern.args), pattern.sort
        if op.total is None or op in (ops.EQ, ops.NE):
            steps.require(
                lambda r: (
                    (t := r[subject]).op is op and t.value == value and len(t.args) == count and sort in (t.sort, SAME)
                )
            )
        elif subject != ROOT:
            steps.require(lambda r: r[subject].op is op)
        if is_comparison(pattern) and op is not ops.GE:
            either_sign = steps.choose(lambda r: (r[subject].args[0], r[ALGEBRA].scale(r[subject].args[0], -1)))
            self._match(pattern.args[0], either_sign)
            return
        if op.commutative:
            args = steps.choose(lambda r: (r[subject].args, r[subject].args[::-1]))
        else:
            args = steps.compute(lambda r: r[subject].args)
        waiting = dict(enumerate(pattern.args))
        while waiting:  # the plainest argument first, and a divisor before its dividend: it tells how to group
            place = min(waiting, key=lambda place: (self._freedom(waiting[place]), -place))
            self._match_argument(waiting.pop(place), args, place)

    def _match_argument(self, pattern: Term, args: int, place: int) -> None:
        if pattern.op is ops.VAR and self._steps.unbound(pattern):
            self._bind(pattern.value, lambda r: r[args][place])
        else:
            self._match(pattern, self._steps.compute(lambda r: r[args][place]))

    def _freedom(self, pattern: Term) -> int:
        unbound = self._steps.unbound(pattern)
        return 0 if pattern.op is ops.VAR else len(unbound)

    def _match_operands(self, pattern: Term, subject: int, at_root: bool) -> int:
        steps, op = self._steps, pattern.op
        rest = steps.compute(lambda r: r[subject].args if r[subject].op is op else None)
        waiting = list(pattern.args)
        while waiting:
            waiting.sort(key=self._operand_order)
            rest = self._match_operand(op, waiting.pop(0), rest, takes_all=not (waiting or at_root))
        if not at_root:
            steps.require(lambda r: not r[rest])
        return rest

    def _operand_order(self, pattern: Term) -> tuple[bool, bool, int]:
        is_open = bool(self._steps.unbound(pattern))
        return is_open, pattern.op is ops.VAR and not is_literal_variable(pattern.value), -pattern.height

    def _match_operand(self, op: Op, pattern: Term, rest: int, takes_all: bool) -> int:
        steps = self._steps
        if not steps.unbound(pattern):
            expected = steps.builder(pattern)
            return steps.compute(lambda r: _without(r[rest], expected(r), op))
        if takes_all:
            self._match(pattern, steps.compute(lambda r: r[ALGEBRA].flatten(op, r[rest]) if r[rest] else None))
            return steps.compute(lambda _: ())
        operand, left = steps.choose_pair(lambda r: _each_alone(r[rest]))
        self._match(pattern, operand)
        return left


def _each_alone(operands: Operands) -> Iterator[tuple[Term, Operands]]:
    for place, operand in enumerate(operands):
        yield operand, operands[:place] + operands[place + 1 :]


def _without(operands: Operands, part: Term, op: Op) -> Operands | None:
    left = list(operands)
    for operand in part.args if part.op is op else (part,):
        if operand not in left:
            return None
        left.remove(operand)
    return tuple(left)
