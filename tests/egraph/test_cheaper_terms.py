"""The search for a cheaper equal term finds what the rules miss, and nothing untrue."""

import pytest

import quotient as q
from quotient.ir import deadline
from quotient.ir.scope import free_variables
from quotient.query.model import make_query
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules
from quotient.rules.solver import Finding
from quotient.suggestion import cheaper, specification
from quotient.suggestion.specification import Budget, Specification
from random_queries import cases, points, random_case, value_at


def find(text, assume=None, **keywords):
    options = resolve(keywords)
    return cheaper.find_cheaper(make_query(text, assume, options.rules, proving=False), options)


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr(cheaper, "_WORK", 40_000)


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setattr(cheaper._Search, "_simplify", lambda self: None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(2, x * max(x, 1))", "min(x, 2)"),
        ("y // max(y, 1)", "min(y, 1)"),
        ("x + min(x, 2) != 4", "x != 2"),
        ("1 // x == 1", "x == 1"),
        ("min(max(z - 4, -1), 0)", "select(z < 4, -1, 0)"),
        ("f(y // max(y, 1), z)", "f(min(y, 1), z)"),
        ("f(z) // max(f(z), 1)", "min(f(z), 1)"),
        ("(z, y // max(y, 1))", "(z, min(y, 1))"),
        ("lambda y: y // max(y, 1)", "lambda y: min(y, 1)"),
    ],
)
def test_it_beats_the_shipped_rules(text, expected):
    assert find(text) is q.parse(expected)
    assert q.simplify(text, effort="max").cost > q.parse(expected).cost


@pytest.mark.parametrize(
    ("text", "assume", "expected"),
    [
        ("(x * 6 + y) % 3", None, "y % 3"),
        ("x // 4 // 8", None, "x // 32"),
        ("(x + 5) // 7 + 100", "x != 0", "(x + 705) // 7"),
        ("((x + 5) // 7 + 3) // 11", None, "(x + 26) // 77"),
        ("(x * 17 + 5) * 3 + x", None, "x * 52 + 15"),
        ("x // 1000 < 77", None, "x < 77000"),
        ("x * 3 + 7 == 3000007", None, "x == 1000000"),
        ("min(x + 70, 100) - 70", None, "min(x, 30)"),
        ("x // 4096 * 4096 + y", "x % 4096 == 0", "x + y"),
        ("select(x > 0, abs(x) * y, z)", None, "select(x > 0, x * y, z)"),
        ("(a and b) or (a and not b)", None, "a"),
        ("(x & 48) + x % 4", None, "x & 51"),
        ("ceildiv(b, s)", ["b % s == 0", "s > 0"], "b // s"),
        ("z + max(-x, 3)", None, "z - min(x, -3)"),
        ("(x ^ y) + (x & y)", None, "y | x"),
        ("x % abs(y)", None, "eucmod(x, y)"),
        ("(not a) == (not b)", None, "a == b"),
        ("let t = x + y in t - y", None, "x"),
    ],
)
def test_without_the_engine(no_engine, text, assume, expected):
    assert str(find(text, assume)) == expected


@pytest.mark.parametrize(
    ("text", "assume"),
    [
        ("x", None),
        ("x + y", "z == x + y"),  # `z` is not among its variables
        ("select(x * 7 == y * 1234567 + 89, z, y)", None),  # no random point takes the first branch
        ("lambda x: abs(x)", "x > 0"),
        ("f(x) - f(y)", None),
        ("1 << x", "x > 1000000000000"),
    ],
)
def test_nothing_untrue(no_engine, text, assume):
    assert find(text, assume) is None


def test_results_are_right_on_random_queries(no_engine, monkeypatch):
    monkeypatch.setattr(cheaper, "_WORK", 12_000)
    gains = 0
    for case in cases(random_case, 20, 0):
        if (found := find(case.expr, case.assumptions)) is not None:
            gains += 1
            assert found.cost < case.expr.cost
            assert set(free_variables(found)) <= set(free_variables(case.expr))
            for point in points(case):
                assert value_at(case.expr, point) in (None, value_at(found, point))
    assert gains >= 5


def test_a_replacement_must_be_defined_wherever_the_term_is():
    wanted = Specification(q.parse("x * 0"), (), Budget(10**6))
    assert wanted.check(q.parse("0 // (x - 987654)")) == {"x": 987654}
    assert wanted.check(q.parse("0 // (x * x + 1)")) is True


def test_a_condition_that_guards_a_division_stays(no_engine):
    assert find("y != 0 and x // y == z") is None


def test_samples_alone_decide_nothing(monkeypatch):
    monkeypatch.setattr(specification, "satisfy", lambda claim, thorough=True: Finding())
    monkeypatch.setattr(specification, "is_proved", lambda claim, facts: False)
    assert find("y // max(y, 1)") is None


def test_the_shipped_rules_are_used_and_the_users_are_not():
    assert find("x // 4 // 8", builtin=False) is q.parse("x // 32")
    assert find("x * y", rules=parse_rules("rule wrong: x * y => x", "wrong.rules")) is None


def test_a_declared_operator():
    rules = parse_rules("op twice(x: int) -> int = x + x\nop g(int) -> int", "ops.rules")
    assert str(find("twice(g(y)) // max(twice(g(y)), 1)", rules=rules)) == "min(twice(g(y)), 1)"


def test_costs_decide_what_is_cheaper():
    found = find("y // max(y, 1)", costs={"min": 50})
    assert "min" not in str(found)
    for y in range(-5, 6):
        assert value_at(found, {"y": y}) == min(y, 1)
    assert find("(x + y) * (x + y)", cost="dag") is None


def test_a_deadline_leaves_the_best_so_far(monkeypatch):
    def out_of_time(*_):
        raise deadline.OutOfTimeError("the time ran out")

    monkeypatch.setattr(cheaper, "guesses", out_of_time)
    assert find("y // max(y, 1) + 0") is q.parse("y // max(y, 1)")
    with deadline.within(-1):
        assert find("y // max(y, 1) + 0") is None
