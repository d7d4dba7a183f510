"""Asking Z3 whether a claim can be true. This is the one module that imports it.

Z3 decides a linear claim at once, but often gives up on one with products. Such a claim is therefore posed in several
ways: in other unknowns, with each product taken as a new unknown, as it stands, and last case by case. Any of these can
show it impossible, but only one that keeps the products can give a point.

Effort is counted in Z3's own steps, so an answer does not depend on the machine or its load.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import z3

from quotient.ir import deadline, ops
from quotient.ir.expr import FALSE, Expr, postorder, replace
from quotient.ir.ops import BOOL
from quotient.rules.encoding import Problem, Script, encode
from quotient.rules.meaning import conjunction, negation
from quotient.rules.nonlinear import Order, eliminate, product_lemmas

Point: TypeAlias = dict[Expr, int]

_BACKSTOP_MS = 60_000  # for the few places where Z3 does not count its steps
_STEPS = 300_000
_LINEAR_STEPS = 3_000_000
_MAX_SPLITS = 4
_MAX_DIVISIONS = 40  # with more, only the plain encoding is tried


class Finding(NamedTuple):
    """Z3's answer, in which neither field is set if it gave up. A point still has to be confirmed by evaluation."""

    impossible: bool = False
    point: Point | None = None


class _Attempt(NamedTuple):
    script: Script
    steps: int
    exact: bool  # whether a model of the script is one of the problem


def satisfy(claim: Expr, *, thorough: bool = True) -> Finding:
    """Look for a point where a claim, made as `meaning` makes them, is true under total division."""
    finding = _try_each(claim, thorough)
    if finding != Finding() or not thorough or len(cases := _cases(claim)) == 1:
        return finding
    for case in cases:
        if not (finding := _try_each(case, thorough)).impossible:
            break
    return finding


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
    for attempt in _portfolio(problem, thorough):
        text = str(attempt.script)
        if text in tried:
            continue
        tried.add(text)
        # A context of its own, since what Z3 has seen before changes the order of its search.
        context = z3.Context()
        solver = z3.SimpleSolver(ctx=context)
        milliseconds = int(max(0, min(_BACKSTOP_MS, deadline.seconds_left() * 1000))) + 1
        solver.set(rlimit=attempt.steps, timeout=milliseconds, ctrl_c=False)
        solver.set("arith.nl.nra", False)  # this part does work that it does not count
        solver.from_string(text)
        answer = _check(solver)
        if answer == z3.unsat:
            return Finding(impossible=True)
        if answer == z3.sat and attempt.exact:
            model, point = solver.model(), {}
            for node, place in problem.inputs.items():
                value = int(Decimal(model.eval(z3.Int(f"i{place}", context), model_completion=True).as_string()))
                point[node] = value > 0 if node.sort == BOOL else value
            return Finding(point=point)
    return Finding()


def _check(solver: z3.Solver) -> z3.CheckSatResult:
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
        yield _Attempt(Script(problem, linear=True), _LINEAR_STEPS if thorough else _STEPS, exact=True)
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


def _linearised(problem: Problem, novelty: int) -> _Attempt:
    script = Script(problem, linear=True)
    script.require(product_lemmas(problem, script, novelty))
    return _Attempt(script, _STEPS * (1 + 2 * novelty), exact=problem.is_linear)
