"""Asking Z3 whether a claim can be true. This is the one module that imports it.

Z3 decides a linear claim at once, but often gives up on one with products. Such a claim is therefore posed in several
ways: in other unknowns, with each product taken as a new unknown, as it stands, and last case by case. Any of these can
show it impossible, but only one that keeps the products can give a point. A claim with bit operators is posed
over the integers with axioms for those, and then over bit-vectors, which cover only inputs of a bounded width. One that
multiplies rationals goes last to Z3's complete procedure for the reals.

Effort is counted in Z3's own steps, so an answer does not depend on the machine or its load.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import z3

from quotient.ir import deadline, ops
from quotient.ir.expr import FALSE, HAS_BITS, Expr, postorder, replace
from quotient.ir.ops import BOOL
from quotient.ir.paths import is_number
from quotient.rules import bitvectors, witnesses
from quotient.rules.bit_axioms import without_bits
from quotient.rules.encoding import Problem, Script, encode
from quotient.rules.meaning import conjunction, negation
from quotient.rules.nonlinear import Order, eliminate, product_lemmas

Point: TypeAlias = dict[Expr, Any]

_BACKSTOP_MS = 60_000  # for the few places where Z3 does not count its steps
_STEPS = 300_000
_LINEAR_STEPS = 3_000_000
_BITVECTOR_STEPS = 20_000_000
_WIDTHS = (7, 12, 18, 33, 65)  # the first is searched in any case, and the last holds any 64-bit integer
_MAX_WIDTH, _WIDE_STEPS = 130, 500_000  # of a brief search among wider inputs
_WIDE_POINTS = 3_000
_MAX_SPLITS = 4
_DIGITS = 20  # of the rational that stands for an irrational number in a model
_MAX_DIVISIONS = 40  # with more, only the plain encoding is tried


class Finding(NamedTuple):
    """Z3's answer, in which no field is set if it gave up. A point still has to be confirmed by evaluation."""

    impossible: bool = False
    point: Point | None = None
    width: int = 0  # if it is not shown impossible: there is no point whose inputs have only so many bits
    is_rounded: bool = False  # whether the point is only near Z3's own, which is irrational


class _Attempt(NamedTuple):
    script: Script
    steps: int
    exact: bool  # whether a model of the script is one of the problem
    over_reals: bool = False  # whether to use the complete procedure for the reals


def satisfy(claim: Expr, *, thorough: bool = True) -> Finding:
    """Look for a point where a claim, made as `meaning` makes them, is true under total division."""
    if claim.flags & HAS_BITS:
        return _satisfy_with_bits(claim, thorough)
    finding = _try_each(claim, thorough)
    if finding != Finding() or not thorough or len(cases := _cases(claim)) == 1:
        return finding
    for case in cases:
        if not (finding := _try_each(case, thorough)).impossible:
            break
    return finding


def _satisfy_with_bits(claim: Expr, thorough: bool) -> Finding:
    """Bit-vectors settle a claim that bounds its own inputs. Of any other, they only search for a point."""
    finding = satisfy(without_bits(claim), thorough=False)
    if finding.impossible or not thorough:
        return Finding(finding.impossible)

    def is_within(width: int) -> bool:
        outside = conjunction([claim, negation(bitvectors.within(claim, width))])
        return satisfy(without_bits(outside), thorough=False).impossible

    small = _among_bitvectors(claim, _WIDTHS[0])
    if small.point is None and is_within(_WIDTHS[-1]):
        width = next((width for width in _WIDTHS[:-1] if is_within(width)), _WIDTHS[-1])
        if (whole := small if width == small.width else _among_bitvectors(claim, width)) != Finding():
            return Finding(impossible=whole.point is None, point=whole.point)
    if small.point is None and finding.point is not None and witnesses.is_met(claim, finding.point):
        return finding
    # No small point meets `x & y > 1000` or `x >> y > 0 and y > 8`. So wide ones are sampled, and searched briefly.
    if small.point is None and (point := witnesses.search_wide(claim, _WIDE_POINTS)) is not None:
        return Finding(point=point)
    if small.point is None and (width := _width_of_literals(claim)) > _WIDTHS[0]:
        wide = _among_bitvectors(claim, width, _WIDE_STEPS)
        return small if wide.point is None else wide
    return small


def has_wide_point(claim: Expr) -> bool:
    """Tell whether a brief search at each greater width meets a claim. This takes too long to be part of `satisfy`."""
    return any(_among_bitvectors(claim, width, _WIDE_STEPS).point is not None for width in _WIDTHS[1:])


def _width_of_literals(claim: Expr) -> int:
    """Return how many bits an input needs to pass all of a claim's literals and its shifts by them, up to a limit."""
    operands = [(node, arg) for node in postorder(claim) for arg in node.args if is_number(arg)]
    bits = sum(abs(n.value) if node.op.shifts and n is node.args[1] else n.value.bit_length() for node, n in operands)
    return int(min(bits + 2, _MAX_WIDTH))


def _among_bitvectors(claim: Expr, width: int, steps: int = _BITVECTOR_STEPS) -> Finding:
    if (text := bitvectors.script(claim, width)) is None:
        return Finding()
    context = z3.Context()
    solver = z3.SolverFor("QF_BV", ctx=context)
    answer = _check(solver, text, steps)
    if answer != z3.sat:
        return Finding(width=width if answer == z3.unsat else 0)
    model, point = solver.model(), {}
    for place, node in enumerate(witnesses.inputs_of(claim)):
        name = z3.Bool(f"i{place}", context) if node.sort == BOOL else z3.BitVec(f"i{place}", width, context)
        value = model.eval(name, model_completion=True)
        point[node] = z3.is_true(value) if node.sort == BOOL else value.as_signed_long()
    return Finding(point=point)


def _cases(claim: Expr) -> list[Expr]:
    """Split a claim on its innermost `abs`, `min`, `max` and `select`, which hide polynomials from each other."""
    cases = [claim]
    for _ in range(_MAX_SPLITS):
        cases = [part for case in cases for part in _split(case)]
    return cases


def _split(claim: Expr) -> list[Expr]:
    for node in postorder(claim):
        op, args = node.op, node.args
        if op is ops.ABS:
            condition, then, otherwise = args[0] >= 0, args[0], -args[0]
        elif op is ops.MIN or op is ops.MAX:
            condition, then, otherwise = args[0] <= args[1] if op is ops.MIN else args[0] >= args[1], *args
        elif op is ops.SELECT:
            condition, then, otherwise = args
        else:
            continue
        branches = (condition, then), (negation(condition), otherwise)
        return [conjunction([when, replace(claim, {node: value})]) for when, value in branches]
    return [claim]


def _try_each(claim: Expr, thorough: bool) -> Finding:
    if claim is FALSE:
        return Finding(impossible=True)
    problem = encode(claim)
    tried = set()
    for attempt in chain(_portfolio(problem, thorough), _over_reals(problem)):
        text = str(attempt.script)
        if (text, attempt.over_reals) in tried:
            continue
        tried.add((text, attempt.over_reals))
        # A context of its own, since what Z3 has seen before changes the order of its search.
        context = z3.Context()
        solver = z3.SimpleSolver(ctx=context)
        solver.set("arith.nl.nra", attempt.over_reals)  # this part does work that it does not count
        answer = _check(solver, text, attempt.steps)
        if answer == z3.unsat:
            return Finding(impossible=True)
        if answer == z3.sat and attempt.exact:
            return _read(solver.model(), problem)
    return Finding()


def _read(model: z3.ModelRef, problem: Problem) -> Finding:
    point: Point = {}
    strings = {number: text for text, number in problem.strings.items()}
    others = witnesses.other_strings(problem.strings)
    for node, place in problem.inputs.items():
        number = _integer(model.eval(z3.Int(f"i{place}", model.ctx), model_completion=True))
        if node.sort == ops.STRING:
            point[node] = strings[number] if number in strings else strings.setdefault(number, next(others))
        else:
            point[node] = number > 0 if node.sort == BOOL else number
    is_rounded = False
    for node, name in problem.real_inputs.items():
        real = model.eval(z3.Real(name, model.ctx), model_completion=True)
        if z3.is_algebraic_value(real):
            real, is_rounded = real.approx(_DIGITS), True
        point[node] = Fraction(_integer(real.numerator()), _integer(real.denominator()))
    return Finding(point=point, is_rounded=is_rounded)


def _integer(numeral: z3.IntNumRef) -> int:
    return int(Decimal(numeral.as_string()))  # `int` alone refuses a long text


def _check(solver: z3.Solver, text: str, steps: int) -> z3.CheckSatResult:
    milliseconds = int(max(0, min(_BACKSTOP_MS, deadline.seconds_left() * 1000))) + 1
    solver.set(rlimit=steps, timeout=milliseconds, ctrl_c=False)
    solver.from_string(text)
    with ThreadPoolExecutor(1) as thread:  # so that this one is free to see Ctrl-C
        checking = thread.submit(solver.check)
        try:
            answer = checking.result()
        finally:
            while not checking.done():  # Z3 forgets an interrupt that comes before it has begun
                solver.interrupt()
                wait([checking], 0.01)
    if answer == z3.unknown:
        deadline.check()
    return answer


def _portfolio(problem: Problem, thorough: bool) -> Iterator[_Attempt]:
    if problem.is_linear:
        is_decidable = thorough and not problem.multiplies_reals
        yield _Attempt(Script(problem, linear=True), _LINEAR_STEPS if is_decidable else _STEPS, exact=True)
        return
    forms = []
    if len(problem.divisions) <= _MAX_DIVISIONS:
        for order in Order if thorough else [Order.INNERMOST]:
            forms.append(eliminate(problem, order))
            yield _linearised(forms[-1], novelty=0)
    yield _Attempt(Script(problem, linear=False), _STEPS // 3, exact=True)
    if thorough and forms:
        yield _linearised(problem, novelty=0)
        for form in forms:
            yield _Attempt(Script(form, linear=False), _STEPS // 3, exact=True)
        for form in forms:
            yield _linearised(form, novelty=1)


def _over_reals(problem: Problem) -> Iterator[_Attempt]:
    if problem.multiplies_reals:
        yield _Attempt(Script(problem, linear=False), _STEPS, exact=True, over_reals=True)


def _linearised(problem: Problem, novelty: int) -> _Attempt:
    script = Script(problem, linear=True)
    script.require(product_lemmas(problem, script, novelty))
    return _Attempt(script, _STEPS * (1 + 2 * novelty), exact=problem.is_linear)
