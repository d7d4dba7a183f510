"""Inputs far larger or harder than real ones finish with a right answer and a true stop reason."""

from functools import reduce
from operator import add, mul

import pytest

import quotient as q
from quotient.core import Core, limits
from quotient.core.tuning import BASE_WORK
from quotient.ir.evaluate import evaluate
from quotient.ir.scope import free_variables
from quotient.rules.loader import parse_rules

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


def test_a_sum_with_too_many_rewrites_says_so(monkeypatch):
    pairs = reduce(add, [v // 4 * 4 + v % 4 for v in V[:200]])
    assert q.simplify(pairs).cost == 399
    monkeypatch.setattr(limits, "BASE_WORK", 0)
    assert q.saturate(pairs).stop == "node-limit"


def test_taking_a_maximum_with_itself_sixty_times():
    assert q.simplify(nested(60, lambda e, _: q.max(e, e), q.max(x, y))) == q.max(x, y)


def work_of(run):
    return run._core._lowering.algebra.work


def test_nested_calls_of_a_branching_function_settle_within_the_allowance():
    run = q.saturate("let f = lambda e: select(e < y, e + 1, e // y) in " + "f(" * 10 + "x" + ")" * 10)
    assert (run.stop, run.result) == ("settled", run.input)


def test_a_wide_minimum_keeps_only_the_extremes_of_each_line():
    run = q.saturate("min(" + ", ".join(f"x * {i} + y{i % 5}" for i in range(300)) + ")")
    assert (run.stop, run.cost < 40) == ("settled", True)
    assert_equal_at_points(run.input, run.result)


def test_a_hundred_and_sixty_bits_are_joined():
    run = q.saturate(reduce(add, [x // 2**i % 2 * 2**i for i in range(160)]))
    assert (run.result, run.stop) == (x % 2**160, "settled")


def test_a_match_among_neighbours_is_explained():
    for wide in (reduce(add, [v // 4 * 4 + v % 4 for v in V[:9]]), reduce(q.max, [x * i + y for i in range(20)])):
        run = q.saturate(wide)
        assert run.cost < 20
        assert q.check_explanation(run.explain())


def test_powers_of_sums_are_factored_again():
    powers = reduce(mul, [x + y + n] * 14) // reduce(mul, [x + y] * 8)
    run = q.saturate(powers + x - x)
    assert (run.cost, work_of(run) < BASE_WORK // 4) == (powers.cost, True)


def test_a_windowed_attention_index_takes_a_small_share_of_the_allowance():
    windows = "b * (h // 7) * (h // (h // 7)) * (w // 7) * (w // (w // 7)) // 49"
    row = "(j // 7 + (h + 3) % h + 7 * (i // (w // 7) % (h // 7))) % h"
    column = "((w + 3) % w + 7 * (i % (w // 7)) + j % 7) % w"
    index = f"k + c * h * w * (i // (h // 7 * (w // 7)) % b) + c * w * ({row}) + c * ({column})"
    sizes = ["b >= 2", "c >= 2", "h >= 8", "w >= 8", "h % (h // 7) == 0", "w % (w // 7) == 0"]
    loops = [f"0 <= i < {windows}", "0 <= j < 49", "0 <= k < c", f"b * (h // 7) * (w // 7) % ({windows}) == 0"]
    run = q.saturate(index, assume=sizes + loops)
    assert (run.cost <= 97, work_of(run) < BASE_WORK // 4) == (True, True)


@pytest.mark.parametrize(
    ("expr", "rules"),
    [
        ("f(x)", "op f(int) -> int\neager rule grow: f(x) => f(x + 1) + f(x + 2)"),
        (nested(20, lambda e, _: q.select(e < y, e + 1, e // y)), ""),
        (" and ".join(f"x // v{i} < y + {i % 7}" for i in range(60)), ""),
        (reduce(q.min, [(x + V[i % 5] + i) * (y + i) for i in range(60)]), ""),
    ],
    ids=["eager rule", "paths to a divisor", "divisors in a conjunction", "wide minimum"],
)
def test_work_ends_soon_after_the_allowance(expr, rules, monkeypatch):
    monkeypatch.setattr(limits, "BASE_WORK", 50_000)
    run = q.saturate(expr, rules=parse_rules(rules, "my.rules"))
    assert (run.stop, run.cost <= run.input.cost, work_of(run) < 800_000) == ("node-limit", True, True)


def test_the_shipped_rules_ask_no_more_than_their_limit(monkeypatch):
    asked, unproved = [], Core.unproved
    monkeypatch.setattr(limits, "MAX_SHIPPED_REQUESTS", 40)
    monkeypatch.setattr(Core, "unproved", lambda *args: asked.append(1) or unproved(*args))
    run = q.saturate(
        "select(abs(x + 4) != y // 8, y // 64 % 8, select(x + 2 <= y * 2, 105, 27))", cost="dag", max_nodes=400
    )
    assert 0 < len(asked) <= 40
    assert_equal_at_points(run.input, run.result)
