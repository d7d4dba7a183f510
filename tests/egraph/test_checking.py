from pathlib import Path

import pytest

import quotient as q
from quotient.ir.errors import UsageError
from quotient.rules.loader import parse_rules, shipped_rules

RULES = """
sort Tensor
op transpose(Tensor) -> Tensor
op relu(x: int) -> int = max(x, 0)
rule twice: transpose(transpose(t)) => t
rule relu-relu: relu(relu(x)) => relu(x)
rule nest: x // $a // $b => x // ($a * $b) if $b > 0
rule plus-zero: x + 0 => x
rule positive: relu(x) => x if x >= 0
late rule share: min(x + $a, y + $a) => min(x, y) + $a
"""


def outcome(line, **keywords):
    return q.check(parse_rules(f"{RULES}test {line}"), **keywords).tests[0]


@pytest.mark.parametrize(
    "line",
    [
        "j % n => j assuming 0 <= j < n",
        "x + y - y + 1 => 1 + x",
        "x < y => y > x",
        "? + 1 - 1 => ?",
        "? - ? stays",
        "transpose(transpose(a)) => a",
        "(let a = f(x) in a * a + 0) => let b = f(x) in b * b",
        "transpose(transpose(a)) => a by twice",
        "i // 2 // 4 => i // 8 by nest",
        "(i // 2 + 0) // 4 + 1 - 1 => i // 8 by nest",
        "i + 0 => i by plus-zero",
        "select(i > 0, relu(i), 7) => select(i > 0, i, 7) by positive",
        "min(i + 3, j + 3) => min(i, j) + 3 by share",
    ],
)
def test_passing(line):
    assert outcome(line).failure == ""


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("x + 1 => x", "not shown equal to x"),
        ("j % n => j", "not shown equal to j"),
        ("? - ? => 0", "not shown equal to 0"),
        ("x < y => x <= y", "not shown equal"),
        ("transpose(a) => a", "not shown equal"),
        ("x + 0 stays", "it became x"),
        ("i // 2 // 4 => i // 8 by twice", "`twice` did not fire"),
        ("i - i => 0 by nest", "`nest` did not fire"),
        ("i // 2 // 4 % 1 => 1 by nest", "not shown equal"),
        ("f(transpose(transpose(a))) // 2 // 4 => f(a) // 8 by nest", "`nest` alone gives"),
        ("x => x assuming x > 0, x < 0", "contradict"),
    ],
)
def test_failing(line, failure):
    assert failure in outcome(line).failure


def test_an_equal_result_that_costs_more_fails():
    assert "costs 1" in outcome("i + 0 => i by plus-zero", builtin=False, disable="plus-zero").failure


def test_without_the_shipped_rules():
    assert outcome("x * 2 - x => x").passed
    assert not outcome("x * 2 - x => x", builtin=False).passed
    assert outcome("i // 2 // 4 => i // 8 by nest", builtin=False).passed


def test_assume_adds_to_each_test():
    assert outcome("relu(i) => i", assume="i > 0").passed


def test_rules_that_no_test_fires():
    tests = [
        "test transpose(transpose(a)) => a",
        "test i + 0 => i by plus-zero",
        "test select(i > 0, relu(i), 7) => select(i > 0, i, 7)",
    ]
    report = q.check(parse_rules(RULES + "\n".join(tests)))
    assert report.ok
    assert [warning.name for warning in report.warnings if warning.kind == "untested"] == ["relu-relu", "nest", "share"]


def test_only_and_jobs():
    rules = parse_rules(f"{RULES}test i // 2 // 4 => i // 8 by nest\ntest x => 0")
    report = q.check(rules, only="nest")
    assert (str(report), list(report.rules)) == ("1 rule: 1 proved; 1 test: 1 passed", ["nest"])
    assert q.check(rules, jobs=2) == q.check(rules)
    with pytest.raises(UsageError, match="did you mean `nest`"):
        q.check(rules, only="nests")
    with pytest.raises(UsageError, match="jobs"):
        q.check(rules, jobs=0)


def test_a_copy_of_a_shipped_rule_repeats_it():
    original = next(rule for rule in shipped_rules() if rule.stage.value == "plain")
    report = q.check(parse_rules(original.span.text.replace(original.name, "copy", 1)))
    assert f"repeats `{original.name}`" in report.warnings[0].message


def test_a_shipped_file_does_not_repeat_itself():
    report = q.check(Path(shipped_rules().rules[0].span.source.path), only=shipped_rules().rules[0].name)
    assert (report.counts["proved"], report.warnings) == (1, [])


def test_a_definition_that_does_not_commute():
    report = q.check(parse_rules("op gap(a: int, b: int) -> int commutative = a - b"))
    assert report.rules["commutative gap"].verdict == "refuted"
    assert q.check(parse_rules("op gap(a: int, b: int) -> int commutative = abs(a - b)")).ok
