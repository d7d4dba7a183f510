"""On seeded random queries, a result is defined and equal wherever its input is, costs no more, and parses back."""

from functools import partial

import pytest

import quotient as q
from oracle import fault, faults, verdict_fault
from quotient.ir import ops
from quotient.ir.expr import PARTIAL, postorder
from random_queries import Case, cases, index_case, points, random_case, value_at

KINDS = {
    "bare": (partial(random_case, assuming=False), 300),
    "assuming": (random_case, 300),
    "bits": (partial(random_case, bits=True), 150),
    "indices": (index_case, 40),
}


@pytest.mark.parametrize("effort", ["fast", "full"])
@pytest.mark.parametrize("proving", [False, True], ids=["simplify", "prove"])
@pytest.mark.parametrize("kind", KINDS)
def test_answers_are_right(kind, proving, effort):
    make, count = KINDS[kind]
    batch = cases(partial(make, claim=proving), count // 2 if proving else count, seed=int(proving))
    if found := sorted(faults(batch, effort, proving=proving), key=len):
        pytest.fail(f"{len(found)} wrong answers; the shortest:\n" + "\n".join(found[:5]), pytrace=False)


def test_the_generator_reaches_every_operator_and_zero_divisors():
    batch = cases(random_case, 300, seed=0)
    with_bits = cases(partial(random_case, bits=True), 50, seed=0)
    used = {node.op for node in postorder(*(case.expr for case in batch + with_bits))}
    assert used >= {op for op in ops.BUILTIN.values() if op.total}
    partial_cases = [case for case in batch if case.expr.flags & PARTIAL]
    assert sum(any(value_at(case.expr, point) is None for point in points(case)) for case in partial_cases) > 20


@pytest.mark.parametrize("make", [random_case, index_case])
def test_a_witness_meets_its_assumptions(make):
    for case in cases(make, 100, seed=0):
        assert next(points(case)) == case.witness
        assert value_at(case.expr, case.witness) is not None


@pytest.mark.parametrize(
    ("expr", "answer", "problem"),
    [
        ("truncdiv(x, 2)", "x // 2", "the input is"),
        ("x != 0 and 8 // x < 3", "8 // x < 3 and x != 0", "undefined"),
        ("x", "x + 0", "costs"),
        ("x < x + 1", "1", "the input is"),
    ],
)
def test_the_judge_sees_a_wrong_result(expr, answer, problem):
    assert problem in fault(Case(q.parse(expr), (), {"x": 3}), q.parse(answer))


def test_the_judge_sees_a_wrong_verdict():
    case = Case(q.parse("x > 0"), (), {"x": 3})
    assert verdict_fault(case, True)
    assert not verdict_fault(case, None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_gets_no_cheaper_when_simplified_again(kind):
    make, count = KINDS[kind]
    results = [
        (q.simplify(case.expr, assume=case.assumptions), case.assumptions) for case in cases(make, count, seed=2)
    ]
    assert [str(result) for result, facts in results if q.simplify(result, assume=facts).cost < result.cost] == []


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("max(max(min(a + b, c) - 1, b), min(a + b, d) - 1)", "max(min(a + b, max(c, d)) - 1, b)"),
        ("((i * 4 + j) % 269 * 5 + (i * 4 + j) // 269) % 56", "(i * 20 + j * 5) % 56"),
    ],
)
def test_what_late_rules_build_is_lowered_again(expr, result):
    run = q.saturate(expr)
    assert str(run.result) == result
    assert q.check_explanation(run.explain())
