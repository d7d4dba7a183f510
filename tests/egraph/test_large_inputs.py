"""Inputs far larger than real ones finish with a right answer and a true stop reason."""

from functools import reduce
from operator import add, mul

import pytest

import quotient as q
from quotient.ir.evaluate import evaluate
from quotient.ir.scope import free_variables

x, y, n = q.variables("x y n")
V = [q.variables(f"v{i}") for i in range(10_000)]


def nested(depth, wrap, start=x):
    return reduce(wrap, range(depth), start)


def assert_equal_at_points(before, after):
    assert after.cost <= before.cost
    for seed in (1, 7, -5):
        point = {v: (place * seed + 3) % 11 - 4 for place, v in enumerate(free_variables(before))}
        assert evaluate(after, point) == evaluate(before, point)


def test_a_sum_of_ten_thousand_terms_cancels():
    run = q.saturate(reduce(add, [v * (i % 7 + 1) for i, v in enumerate(V)]) - reduce(add, V[7::7]))
    assert (run.stop, run.cost) == ("settled", 2 * (10_000 - len(V[7::7])) - 1 + 2 * 6)
    assert_equal_at_points(run.input, run.result)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda e, i: (e * 3 + y) % (1000 + i),
        lambda e, i: (e + y) // 2,
        lambda e, i: V[i] - e,
        lambda e, i: abs(e - y),
        lambda e, i: q.max(q.min(e + V[i], 63), 0) if i % 2 else e + 1,
    ],
)
def test_nesting_five_thousand_deep(wrap):
    run = q.saturate(nested(5000, wrap))
    assert run.stop == "settled"
    assert_equal_at_points(run.input, run.result)


def test_doubling_sixty_times():
    assert q.simplify(nested(60, lambda e, _: e + e)) == x * 2**60


def test_squaring_sixty_times():
    result = q.simplify(nested(60, lambda e, _: e * e, x + 1))
    assert [evaluate(result, {x: value}) for value in (-2, -1, 0)] == [1, 0, 1]


def test_a_product_of_thirty_binomials():
    product = reduce(mul, [V[2 * i] + V[2 * i + 1] for i in range(30)])
    assert_equal_at_points(product, q.simplify(product))
    assert str(q.simplify(product - product)) == "0"


def test_a_thousand_assumptions():
    chain = [V[0] >= 0, *(V[i] < V[i + 1] for i in range(999))]
    assert q.simplify(V[3] % V[6] + q.min(V[500], V[502]), assume=chain) == V[3] + V[500]


def test_a_sum_too_wide_for_rules_says_so():
    pairs = [v // 4 * 4 + v % 4 for v in V[:400]]
    assert q.saturate(reduce(add, pairs)).stop == "node-limit"
    assert q.simplify(reduce(add, pairs[:100])).cost == 199


def test_taking_a_maximum_with_itself_sixty_times():
    assert q.simplify(nested(60, lambda e, _: q.max(e, e), q.max(x, y))) == q.max(x, y)
