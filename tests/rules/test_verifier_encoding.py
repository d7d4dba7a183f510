"""Every encoding must admit each point that evaluation finds. One that lost a point could prove a wrong rule."""

import random

import pytest
import z3

import quotient as q
from quotient.ir import ops
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import apply, const, var
from quotient.rules.encoding import encode
from quotient.rules.meaning import Interpreter
from quotient.rules.solver import _portfolio

DIVISIONS = [op for op in ops.BUILTIN.values() if op.divides]
OPERATORS = [*DIVISIONS, *[ops.ADD, ops.SUB, ops.MUL, ops.MUL] * 2, ops.MIN, ops.MAX, ops.ABS, ops.NEG]


def term(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return var(rng.choice("xyz")) if rng.random() < 0.8 else const(rng.randint(-3, 4))
    op = rng.choice(OPERATORS)
    return apply(op, *(term(rng, depth - 1) for _ in op.params))


def scripts_at(claim, point):
    problem = encode(Interpreter()(claim).value)
    pins = [f"(assert (= i{place} (- 9 {9 - point[node.value]})))" for node, place in problem.inputs.items()]
    for text in dict.fromkeys(str(attempt.script) for attempt in _portfolio(problem, thorough=True)):
        yield text + "".join(pins)


def answer(text):
    solver = z3.SimpleSolver()
    solver.set(rlimit=200_000)
    solver.set("arith.nl.nra", False)
    solver.from_string(text)
    return solver.check()


@pytest.mark.parametrize("seed", range(60))
def test_no_point_is_lost(seed):
    rng = random.Random(seed)
    point = {name: rng.randint(-4, 4) for name in "xyz"}
    product, divisor = term(rng, 1) * term(rng, 0), term(rng, 1)
    terms = [product % divisor, (product * term(rng, 0) + term(rng, 1)) // divisor, term(rng, 3)]
    a, b, c = (q.eq(part, evaluate(part, point, total=True)) for part in terms)
    assert z3.unsat not in map(answer, scripts_at(a & b & c, point))


@pytest.mark.parametrize("op", DIVISIONS, ids=lambda op: op.name)
def test_a_division_has_its_one_value(op):
    division = apply(op, var("x"), var("y"))
    for x in (-4, -3, 0, 3, 4):
        for y in (-2, 0, 2):
            plain = [*scripts_at(q.ne(division, op.total(x, y)), {"x": x, "y": y})]
            assert z3.unsat in map(answer, plain)
            assert z3.unsat not in map(answer, scripts_at(q.eq(division, op.total(x, y)), {"x": x, "y": y}))
