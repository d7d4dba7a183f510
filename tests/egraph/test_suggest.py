"""Rules suggested from an example: how general they are, that they are verified, and when there is none."""

import json

import pytest

import quotient as q
from quotient.ir.errors import ContradictionError, ParseError, UndefinedError, UsageError
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main
from suggestions import missed_instance


def statement(found):
    return " ".join(found.rule.text.split()[2:])


def alone(term, found):
    return str(q.simplify(term, rules=found.rules, builtin=False))


def test_a_multiple_of_the_divisor():
    found = q.suggest("(x * 6 + y) % 3", "y % 3", builtin=False)
    assert statement(found) == "(x * $a + y) % $b => y % $b if $a % $b == 0"
    assert alone("(p * 35 + r) % 7", found) == "r % 7"
    assert alone("(p * 36 + r) % 7", found) == "(p * 36 + r) % 7"
    assert found.reached_by is None
    for builtin in (True, False):
        assert str(q.check(found.rules, builtin=builtin)).startswith("1 rule: 1 proved; 1 test: 1 passed")


def test_a_computed_constant_and_the_weakest_guard():
    found = q.suggest("x // 4 // 8", "x // 32", builtin=False)
    assert alone("n // 3 // 5", found) == "n // 15"
    assert alone("n // -3 // 5", found) == "n // -15"
    assert alone("n // 3 // -5", found) == "n // 3 // -5"


@pytest.mark.parametrize(
    ("expr", "goal", "assume", "rule"),
    [
        ("min(x, 5)", "x", "x <= 3", "min(x, $a) => x if x <= $a"),
        (f"x + {2**70} - y - {2**70}", "x - y", f"0 <= y < {2**69}", "x + $a - y - $a => x - y"),
        ("min(a * b + 3, c + 3)", "min(a * b, c) + 3", None, "min(x + $a, y + $a) => min(x, y) + $a"),
        ("x * 4 < 9", "x < 3", None, "x * $a < $b => x < ceildiv($b, $a) if $a > 0"),
        ("(x + 8) // 4", "x // 4 + 2", None, "(x + $a) // $b => x // $b + $a // $b if $a % $b == 0"),
        ("x * 6 == 9", "False", None, "x * $a == $b => False if $b % $a != 0"),
        ("x >> 8 << 8", "x & -256", None, "x >> $a << $a => x & -(1 << $a)"),
        ("n // n", "1", None, "x // x => 1 if x != 0"),
        ("max(n // n, k)", "max(1, k)", "0 < k < n", "x // x => 1 if x != 0"),
        ("lambda k: f(load(k) * 2 // 2)", "lambda k: f(load(k))", None, "x * $a // $a => x if $a != 0"),
    ],
)
def test_rules_that_match_as_they_are_written(expr, goal, assume, rule):
    assert statement(q.suggest(expr, goal, assume=assume, builtin=False)) == rule


@pytest.mark.parametrize(
    ("expr", "goal", "assume", "rule"),
    [
        ("(x * 8 + z) // 4", "x * 2 + z // 4", None, "(x * y + z) // y => x + z // y if y != 0"),
        ("a - a % 4 + b", "a // 4 * 4 + b", None, "x - (x + y) % z => (x + y) // z * z - y"),
        ("abs(a - b) + a - b", "max(a - b, 0) * 2", None, "x + abs(x) => max(x, 0) * 2"),
        ("x % 8", "x - 16", "16 <= x < 24", "x % y => x - y * $a if x // y == $a"),
        ("select(c, 1, 2) * 3", "select(c, 3, 6)", None, "select(p, x, y) * z => select(p, x * z, y * z)"),
        (
            "min(x, 11) < 10",
            "x < 10",
            None,
            "min(x, y) * z + w >= 0 => x * z + w >= 0 if x <= y or (y * z + w >= 0) == (x * z + w >= 0)",
        ),
    ],
)
def test_rules_that_use_the_normal_form(expr, goal, assume, rule):
    assert statement(q.suggest(expr, goal, assume=assume)) == rule


def test_a_guard_has_alternatives_where_that_is_weaker():
    found = q.suggest("truncdiv(x, n)", "x // n", assume="x >= 0 and n > 0", builtin=False)
    assert statement(found) == "truncdiv(x, y) => x // y if x >= 0 and y >= 0 or x <= 0 and y <= 0"


def test_a_bounded_rule_says_so():
    found = q.suggest("x * 8 ^ y * 8", "(x ^ y) * 8", builtin=False)
    assert "not proved at every width" in found.rule.comment
    assert alone("a * 32 ^ b * 32", found) == "(a ^ b) * 32"
    assert alone("a * 6 ^ b * 6", found) == "a * 6 ^ b * 6"


def test_a_bit_rule_that_holds_only_at_small_points_is_refused():
    found = q.suggest("x & y < 100000", "True")
    assert not found
    assert found.counterexample["x"] & found.counterexample["y"] >= 100000
    assert not q.suggest("x >> y >> z == 1 and y > 3 and z > 3", "False", builtin=False)  # x = 256, y = z = 4


def test_a_goal_that_costs_more_is_pointed_out():
    assert "costs more" in q.suggest("abs(x)", "max(x, -x)").rule.comment
    assert "costs more" not in q.suggest("max(x, -x)", "abs(x)", builtin=False).text


def test_the_file_stands_alone_and_beside_the_users_own():
    own = parse_rules("op relu(v: int) -> int cost 3 = max(v, 0)\nrule rewrite-relu: relu(0) => 0")
    found = q.suggest("relu(relu(x))", "relu(x)", rules=own)
    assert found.rule.text == "rule rewrite-relu-2: relu(x) => x if x >= 0"
    assert str(q.simplify("relu(n * n)", rules=[own, parse_rules(found.text)])) == "n * n"


def test_without_a_goal_one_is_sought():
    found = q.suggest("min(2, x * max(x, 1))")
    assert (found.goal.cost, found.reached_by) == (3, None)
    assert q.simplify("min(2, n * max(n, 1))", rules=found.rules).cost == 3


@pytest.mark.parametrize(
    ("expr", "goal", "reason", "point"),
    [
        ("x // 2 * 2", "x", "x = 1, where x // 2 * 2 is 0 but x is 1", {"x": 1}),
        ("x + 1", "x", "x = 0, where x + 1 is 1 but x is 0", {"x": 0}),
        ("y * 0", "0 // y", "0 // y is undefined", {"y": 0}),
        ("min(x, 100000)", "x", "x = 100001", {"x": 100001}),
        ("x * x * x + y * y * y + z * z * z == 33", "False", "Z3 gave up", None),  # it has a solution of 16 digits
        ("x + y", None, "nothing cheaper", None),
        ("x - x", "y - y", "no rule can bring in `y`", None),
        ("x", "x + 0", "needs an operator", None),
        ("f(x) + 0", "f(x) + 0", "the same", None),
        ("f(x)", "g(x)", "no rule can bring in `g`", None),
        ("f(x, y)", "f(y, x)", "no rule could be verified", None),
    ],
)
def test_no_rule(expr, goal, reason, point):
    found = q.suggest(expr, goal)
    assert (bool(found), found.text, found.counterexample) == (False, "", point)
    assert reason in found.reason


@pytest.mark.parametrize(
    ("expr", "goal", "keywords", "error"),
    [
        ("? * 0", "0", {}, UsageError),
        ("x * 1", "x", {"name": "a: b"}, UsageError),
        ("x * 1", "x", {"name": "-a"}, UsageError),
        ("x * 1", "x", {"name": "div-div"}, UsageError),
        ("x // (y - y)", "1", {}, UndefinedError),
        ("x < 1", "x", {}, ParseError),
        ("x * 1", "x", {"assume": ["x > 0", "x < 0"]}, ContradictionError),
    ],
)
def test_bad_input(expr, goal, keywords, error):
    with pytest.raises(error):
        q.suggest(expr, goal, **keywords)


def test_the_command_prints_a_file_that_passes_check(tmp_path, capsys):
    assert main(["suggest", "x // 4 // 8", "x // 32", "--name", "twice"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("# The loaded rules already get there, by div-div.\n")
    assert text.endswith("test x // 4 // 8 => x // 32 by twice\n")
    (tmp_path / "new.rules").write_text(text)
    assert main(["check", str(tmp_path / "new.rules")]) == 0


def test_the_command_reports_a_counterexample(capsys):
    assert main(["suggest", "x // 2 * 2", "x"]) == 1
    printed = capsys.readouterr()
    assert (printed.out, "counterexample: x = 1" in printed.err) == ("", True)
    assert main(["suggest", "x // 2 * 2", "x", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["counterexample"] == {"x": 1}


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        ("(x + y) % z => y % z if x % z == 0", True),
        ("(x * $a + y) % $b => y % $b if $a % $b == 0", True),
        ("(x * $a + y) % $b => y % $b if $a % $b == 0 and $b > 0", False),
        ("(x * $a + y) % $b => y % $b if $a % $b == 0 and y >= 0", False),
        ("(x * $a + y) % 3 => y % 3 if $a % 3 == 0", False),
    ],
)
def test_the_benchmark_tells_a_narrower_rule(rule, covers):
    original, other = parse_rules(f"rule a: (x * $a + y) % $b => y % $b if $a % $b == 0\nrule b: {rule}")
    assert (missed_instance(other, original) is None) == covers
