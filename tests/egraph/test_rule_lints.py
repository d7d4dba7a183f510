"""The warnings about rules that others make redundant, and about eager rules that undo each other."""

import pytest

import quotient as q
from quotient.check.cycles import cycles
from quotient.check.redundancy import redundancies
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules, shipped_rules

LANGUAGE = """
sort T
property rows(T) -> int
op f(int) -> int
op g(int) -> int
op h(int) -> int
op two(int, int) -> int
op pad(T) -> T
op trim(T) -> T
op map(function, T) -> T
"""
CANCEL = "rule wide: x * $c // $c => x if $c != 0"


def options(*rules, **keywords):
    return resolve({"rules": parse_rules(LANGUAGE + "\n".join(rules)), **keywords})


def redundant(*rules, **keywords):
    return [(f.narrow.name, f.wide.name) for f in redundancies(options(*rules, **keywords), {"narrow"})]


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("rule narrow: x * 6 // 6 => x", CANCEL),
        ("rule narrow: 6 * f(y) // 6 => f(y)", CANCEL),
        ("rule narrow: x * $k // $k => x if $k > 2", CANCEL),
        ("rule narrow: f(x) => x if x > 5 and x < 9", "rule wide: f(y) => y if y >= 0"),
        ("rule narrow: f(f(x) + 2) => g(x) + 4", "rule wide: f(f(x) + $a) => $a * 2 + g(x)"),
        ("rule narrow: g(3) => f(3)", "rule wide: f(x) <=> g(x)"),
        ("rule narrow: g(h(x)) <=> f(h(x))", "rule wide: f(x) <=> g(x)"),
        ("rule narrow: f(0) => 0", "eager rule wide: f(x) => x"),
        ("late rule narrow: f(0) => 0", "late rule wide: f(x) => x"),
        ("rule narrow: f(0) => 0", "replacing rule wide: f(x) => x"),
        ("rule narrow: f(x) => x unless x == 0", "rule wide: f(x) => x"),
        ("rule narrow: f(g(x)) => 1 unless g(x) == 0", "rule wide: f(y) => 1 unless y == 0"),
        ("rule narrow: pad(t) => t if rows(t) > 3", "rule wide: pad(u) => u if rows(u) > 0"),
        ("rule narrow: pad(t) => u if t is trim(u) and rows(u) == 1", "rule wide: pad(a) => b if a is trim(b)"),
        ("rule narrow: two(x, x) => x", "rule wide: two(x, y) => y"),
    ],
)
@pytest.mark.parametrize("builtin", [True, False])
def test_a_narrow_rule_is_redundant(narrow, wide, builtin):
    assert redundant(narrow, wide, builtin=builtin) == [("narrow", "wide")]
    assert redundant(wide, narrow, builtin=builtin) == [("narrow", "wide")]
    assert not list(redundancies(options(narrow, wide, builtin=False), {"wide"}))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("rule narrow: x * y // y => x if y != 0", CANCEL),
        ("rule narrow: x * 6 // 3 => x * 2", CANCEL),
        ("rule narrow: f(0) => 0", "rule wide: f($c) => $c if $c != 0"),
        ("rule narrow: f(x) => x if x > -5", "rule wide: f(y) => y if y >= 0"),
        ("rule narrow: f(1) => g(2)", "rule wide: f(x) => g(x)"),
        ("rule narrow: two(x, y) => x", "rule wide: two(x, x) => x"),
        ("rule narrow: two(0, y) => y", "rule wide: two(y, $c) => y"),
        ("rule narrow: f(h(x)) <=> g(h(x))", "rule wide: f(x) => g(x)"),
        ("eager rule narrow: f(0) => g(0)", "rule wide: f(x) => g(x)"),
        ("eager rule narrow: g(0) => f(0)", "eager rule wide: f(x) <=> g(x)"),
        ("late rule narrow: f(0) => 0", "rule wide: f(x) => x"),
        ("rule narrow: f(0) => 0", "uphill rule wide: f(x) => x"),
        ("replacing rule narrow: f(0) => 0", "eager rule wide: f(x) => x"),
        ("rule narrow: f(g(x)) => 1", "rule wide: f(y) => 1 unless y == 0"),
        ("rule narrow: pad(pad(t)) => pad(t)", "rule wide: pad(u) => u if rows(u) * 0 == 0"),
        ("rule narrow: pad(t) => t if t == trim(t)", "rule wide: pad(a) => a if a is trim(a)"),
        ("rule narrow: f(g(x)) => 0", "rule wide: f(x) => 0 if known(x)"),
        ("rule narrow: select(c, x, x) => x", "rule wide: select(c, x, y) => x if x - y == 0"),
        ("rule narrow: map(lambda x: x, t) => t", "rule wide: map(lambda x: a, t) => t"),
        ("rule narrow: f(x) => x if x < x", "rule wide: f(x) => x if x > 0"),
    ],
)
def test_a_rule_that_does_something_of_its_own(narrow, wide):
    assert redundant(narrow, wide, builtin=False) == []


def test_a_rule_that_only_the_matcher_needs():
    rules = "rule narrow: f(x * $a) => g(x) * $a if $a > 1", "rule wide: f(x * n) => g(x) * n if n > 0"
    assert redundant(*rules, builtin=False) == [("narrow", "wide")]
    assert redundant(*rules) == []


def test_a_shipped_rule_covers_a_users():
    rules = parse_rules("rule narrow: i % 8 => i if 0 <= i < 4")
    warning = q.check(rules).warnings[0]
    assert (warning.kind, warning.name) == ("redundant", "narrow")
    assert warning.message.startswith("it is made redundant by `mod-in-range` at ")
    assert [w.kind for w in q.check(rules, builtin=False).warnings] == ["untested"]


def test_a_refuted_rule_is_no_substitute():
    report = q.check(parse_rules("rule narrow: x * 6 // 6 => x\nrule wide: x * $c // $c => x"), builtin=False)
    assert {warning.kind for warning in report.warnings} == {"untested"}


def undoing(*rules, **keywords):
    named = [f"eager rule {name}: {rule}" for name, rule in zip("abcd", rules, strict=False)]
    return list(cycles(options(*named, **keywords), set("abcd")))


@pytest.mark.parametrize(
    ("rules", "term"),
    [
        (["f(x) => g(x)", "g(y) => f(y)"], "f(x)"),
        (["f(x) => g(x)", "g(x) => h(x)", "h(x) => f(x)"], "f(x)"),
        (["two(x, y) => two(y, x)"], "two(x, y)"),
        (["x + y => y + x"], "x + y"),
        (["x * 2 => x + x", "x + x => x * 2"], "x * 2"),
        (["f(x) => g(x) if x > 0", "g(x) => f(x) if x < 9"], "f(x)"),
        (["f($a) => g($a + 1) if $a > 700", "g($b) => f($b - 1) if $b < 703"], "f(701)"),
        (["f(g(x)) => f(h(x))", "h(x) => g(x)"], "f(g(x))"),
        (["f(x) => g(x + 1)", "g(x) => f(x - 1)"], "f(x)"),
        (["f(x) => g(x) - h(x)", "g(x) + -1 * h(x) => f(x)"], "f(x)"),
    ],
)
@pytest.mark.parametrize("builtin", [True, False])
def test_eager_rules_that_undo_each_other(rules, term, builtin):
    (cycle,) = undoing(*rules, builtin=builtin)
    assert ([rule.name for rule in cycle.rules], str(cycle.example.expr)) == (list("abcd"[: len(rules)]), term)


@pytest.mark.parametrize(
    "rules",
    [
        ["f(x) => g(x)", "g(x) => h(x)"],
        ["f(x) <=> g(x)"],
        ["f(x) => g(x) if x > 0", "g(x) => f(x) if x <= 0"],
        ["f($a) => g($a)", "g($b) => f($b - 1) if $b > 0"],
        ["two($a, $b) => two($b, $a) if $a >= $b"],
        ["two(x, y) => two(y, x) if x > y"],
        ["x + x => x * 2"],
        ["x + y + z => x + (y + z)"],
        ["f(x) => f(f(x))"],
    ],
)
def test_eager_rules_that_do_not(rules):
    assert undoing(*rules, builtin=False) == []


def test_a_cycle_through_a_shipped_rule_hides_none_among_the_users():
    found = undoing("min(x, y) => -max(-x, -y)", "max(x, y) => -min(-x, -y)")
    assert [rule.name for rule in found[0].rules] == ["a", "b"]


def test_a_plain_rule_may_undo_an_eager_one():
    assert not list(cycles(options("eager rule a: f(x) => g(x)", "rule b: g(x) => f(x)", builtin=False)))


def test_a_rule_that_undoes_a_shipped_one():
    rule = next(rule for rule in shipped_rules() if rule.name == "add-min-max")
    report = q.check(parse_rules("eager rule back: abs(x) + abs(y) => max(abs(x), abs(y)) + min(abs(y), abs(x))"))
    (warning,) = [warning for warning in report.warnings if warning.kind == "undo"]
    assert warning.message == (
        f"it and `add-min-max` at {rule.span} are eager, and undo each other: "
        "abs(x) + abs(y) is rewritten back to itself"
    )
