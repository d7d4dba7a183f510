"""The cases that say what Quotient is for, and what it must never do."""

from itertools import permutations

import pytest

import quotient as q
from quotient.ir import ops
from quotient.ir.evaluate import evaluate
from quotient.rules.loader import parse_rules

UNGUARDED = parse_rules("rule careless-sub-self: x - x => 0\n", "careless.rules")
RULE_CHOICES = pytest.mark.parametrize(
    "keywords",
    [{}, {"effort": "fast"}, {"rules": UNGUARDED}, {"rules": UNGUARDED, "builtin": False}],
    ids=["shipped", "fast", "unguarded", "unguarded-alone"],
)


@pytest.mark.parametrize(
    ("expr", "assume", "result"),
    [
        ("x - x", [], "0"),
        ("(x + y) - y", [], "x"),
        ("(? + x) - x", [], "?"),
        ("(i * 4 + j) // 4", ["0 <= j < 4"], "i"),
        ("(x + 8) // 4 - x // 4", [], "2"),
        ("truncdiv(x + 8, 4) - truncdiv(x, 4)", ["x >= 0"], "2"),
        ("n + 9223372036854775807 + 5 > n", [], "True"),
        ("select(n != 0, n // n, 7) + 1", ["n == 0"], "8"),
    ],
)
def test_result(expr, assume, result):
    assert str(q.simplify(expr, assume=assume)) == result


@RULE_CHOICES
@pytest.mark.parametrize("text", ["? - ?", "Any() - Any()", "? // 2 - ? // 2"])
def test_two_anys_do_not_cancel(text, keywords):
    result = q.simplify(text, **keywords)
    assert result.op is ops.SUB
    assert str(result).count("?") == 2


@RULE_CHOICES
def test_one_any_does_not_cancel_itself(keywords):
    a = q.Any()
    assert str(q.simplify(a - a, **keywords)) == "? - ?"
    assert q.prove(q.eq(a, a), **keywords) is None


def test_the_unguarded_rule_does_fire_on_a_variable():
    assert str(q.simplify("x - x", rules=UNGUARDED, builtin=False)) == "0"


def test_a_remainder_is_found_across_a_sum():
    orders = {" ".join(terms).removeprefix("+ ") for terms in permutations(["+ a", "+ x % 4", "- b"])}
    assert str(q.simplify("a + x - b - x // 4 * 4")) in orders


@pytest.mark.parametrize(
    ("expr", "assume", "points"),
    [
        ("truncdiv(x + 8, 4) - truncdiv(x, 4)", [], range(-12, 5)),
        ("truncdiv(x + 3, 2) - truncdiv(x, 2)", ["x >= 0"], range(5)),
    ],
)
def test_a_difference_of_quotients_that_is_not_constant(expr, assume, points):
    result = q.simplify(expr, assume=assume)
    values = [evaluate(result, {"x": x}) for x in points]
    assert values == [evaluate(q.parse(expr), {"x": x}) for x in points]
    assert set(values) == {1, 2}


def test_a_division_stays_behind_its_guard():
    result = q.simplify("n != 0 and 8 // n < 3")
    assert [evaluate(result, {"n": n}) for n in (0, 1, 3, -1)] == [False, False, True, True]


def test_without_builtin_rules_only_the_users_apply(tmp_path):
    assert str(q.simplify("x - x // 4 * 4", builtin=False)) == "x - x // 4 * 4"
    path = tmp_path / "my.rules"
    path.write_text("rule sub-div-to-mod: x - x // y * y => x % y\n")
    assert str(q.simplify("x - x // 4 * 4", builtin=False, rules=path)) == "x % 4"
