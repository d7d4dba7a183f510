"""Samples keep most false claims from the prover, and so would hide its faults. Here it gets them all."""

import random

import pytest

import quotient as q
from oracle import faults
from quotient.core.facts import samples
from quotient.ir import ops
from quotient.ir.expr import apply
from random_queries import Case, cases, points, random_case, value_at


@pytest.fixture
def no_samples(monkeypatch):
    monkeypatch.setattr(samples, "_meeting", lambda points, claims, valid: [False] * len(valid))


def near_miss(rng: random.Random) -> Case:
    """A bound that holds at all the points tried but the most extreme."""
    while True:
        case = random_case(rng)
        seen = {value_at(case.expr, point) for point in points(case)} - {None}
        if case.expr.sort == ops.INT and len(seen) > 1:
            claims = (case.expr < max(seen), case.expr > min(seen), apply(ops.NE, case.expr, rng.choice(sorted(seen))))
            return Case(rng.choice(claims), case.assumptions, case.witness)


@pytest.mark.parametrize(("make", "proving"), [(near_miss, True), (random_case, False)])
def test_nothing_false_is_proved(no_samples, make, proving):
    assert list(faults(cases(make, 80, seed=2), "full", proving=proving)) == []


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        ("i * n + j < m * n", ["0 <= i < m", "0 <= j < n"]),
        ("i // n < m", ["0 <= i < m * n", "n > 0"]),
        ("i < k", ["i < n", "n <= m", "m <= k"]),
        ("(a - 1) * (b - 1) >= 0", ["a >= 1", "b >= 1"]),
        ("x % 4 >= x % 2", []),
        ("(x + 3) // 4 * 4 >= x", []),
        ("min(x, 300) >= min(x, 100)", []),
        ("x % 2 == 1", ["x == 4 * y + 3"]),
        ("x != z", ["x == y", "y != z"]),
        ("x >= 1", ["x >= 0", "x != 0"]),
        ("x >= 8", ["x // 4 >= 2"]),
        ("x * x > 3", ["x < -1 or x > 1"]),
        ("abs(x - y) + y >= x", []),
    ],
)
def test_true_claims_are_proved(claim, assume):
    assert q.prove(claim, assume=assume) is True
    assert q.prove(f"not ({claim})", assume=assume) is False


def test_a_bound_variable_is_not_split_into_cases():
    # False for an f that gives 12345 for the first function and 0 for the others.
    clipped, same, zero = (f"f(lambda x: {body})" for body in ("min(x, 0)", "x", "0"))
    assert q.prove(f"{clipped} - {same} != 12345 or {clipped} - {zero} != 12345") is None


@pytest.mark.parametrize("effort", ["fast", "full"])
def test_a_branch_found_dead_late_is_no_contradiction_in_the_assumptions(effort):
    claim = "x + y == 1 and x % 2 == 0 and y % 2 == 0 and z // (x + y + 2 + w // 1 - w) + w // 1 > 2"
    result = q.simplify(claim, effort=effort)
    for x, y in ((0, 1), (1, 0), (0, -2), (2, 2)):
        assert q.prove(result, assume=[f"x == {x}", f"y == {y}"]) is False


def test_literals_past_the_range_of_floats_meet_infinite_bounds():
    huge = 10**400
    assert q.prove("x % 2 == 1", assume=f"x + y * {huge} == 3") is True
    assert q.prove(f"x + {huge} > 0", assume="x >= 0") is True
    analyzer = q.Analyzer(assume=["x >= 1", f"y <= {-huge}"])
    assert analyzer.bounds(f"x * {huge} - y") == (2 * huge, None)
    assert analyzer.prove("x * y < 0") is True


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("b * 4 % s", "0"),
        ("b * n // s * s", "b * n"),
        ("(b * n + b * b) % s", "0"),
        ("(b * n + 1) % s", None),
        ("(b + n * n) % s", "n * n % s"),
    ],
)
def test_a_multiple_of_a_multiple_is_a_multiple(expr, result):
    simplified = q.simplify(expr, assume=["b % s == 0", "s >= 1"])
    assert str(simplified) == result or (result is None and "%" in str(simplified))


@pytest.mark.parametrize(
    "claim",
    ["max(max(max(z, y), -3), y * -2) == max(max(y, y * -2), z)", "min(z, max(-2, z) // 4) == min(z, z // 4)"],
)
def test_cases_are_split_from_the_inside_out(claim):
    assert q.prove(claim, disable=[rule.name for rule in q.find_rules()]) is True


@pytest.mark.parametrize(
    ("expr", "assume", "is_zero"),
    [
        ("a % s", ["a % b == 0", "b % s == 0"], True),
        ("b % s", ["b % (s * t) == 0"], True),
        ("b * c % (s * t)", ["b % s == 0", "c % t == 0"], True),
        ("(a + b) * c % s", ["(a + b) % s == 0"], True),
        ("b // s % t", ["b % (s * t) == 0"], True),
        ("b * c % s", ["b % s == 0", "b == 12"], True),
        ("b % s", ["b % (s * 2) == 0", "b == 12"], True),
        ("(b + 1) % s", ["b % s == 0", "b == 12"], False),
        ("b % (s * t)", ["b % s == 0", "b % t == 0"], False),
        ("a * c % s", ["(a + b) % s == 0"], False),
        ("a % s", ["a % b == 0", "b % a == 0"], False),
    ],
)
def test_assumed_divisibilities_chain(no_samples, expr, assume, is_zero):
    assert (str(q.simplify(expr, assume=[*assume, "s > 0", "t > 0"])) == "0") == is_zero
