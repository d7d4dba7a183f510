"""A guard's clause `term == $q` finds a literal that the left side does not bind."""

import pytest

import quotient as q
from quotient.ir.errors import RuleError
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main

TEXT = """
op tile(i: int) -> int cost 9 = i // 64 * 64
rule one-tile: tile(i) => $q + $rest if i // 64 == $q and $q * 63 == $rest and $q >= 0
test tile(i) => 128 assuming 130 <= i < 190 by one-tile
"""


@pytest.fixture(scope="module")
def rules():
    return parse_rules(TEXT)


@pytest.mark.parametrize("effort", ["fast", "full", "max"])
def test_the_literal_is_found_and_explained(rules, effort):
    run = q.saturate("tile(i) + j", assume="130 <= i < 190", rules=rules, effort=effort)
    assert str(run.result) == "j + 128"
    assert q.check_explanation(run.explain().to_json(), rules=rules)


def test_one_value_at_the_samples_is_not_enough():
    rules = parse_rules("op f(int) -> int cost 9\nrule r: f(x) => $q if min(abs(x - 123456), 1) == $q")
    assert str(q.simplify("f(x)", rules=rules)) == "f(x)"


@pytest.mark.parametrize("options", [{"builtin": False}, {"builtin": False, "effort": "fast"}, {"validate": True}])
def test_where_it_is_not_found_the_term_stays(rules, options):
    assert str(q.simplify("tile(i)", assume="0 <= i < 190", rules=rules, **options)) == "tile(i)"


def test_the_rule_is_verified_for_every_value(rules):
    assert q.check(rules).counts["proved"] == 1
    assert q.check(parse_rules("rule r: x % 8 => x - $q if x // 8 == $q")).counts["refuted"] == 1


@pytest.mark.parametrize("flags", [[], ["--no-builtin"], ["--effort", "max"]])
def test_why_not_answers(flags, capsys):
    main(["why-not", "mod-in-period", "x % n", "-a", "n > 0", *flags])
    assert ("leaves out" if "--no-builtin" in flags else "guard was not proved") in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "rule r: x % 8 => $q if x < $q",
        "rule r: x % 8 => $q if x == $q or x > 0",
        "rule r: x % 8 => $q if x + $q == $q",
        "rule r: x % 8 => x if x == $q",
        "rule r: x % 8 <=> x - $q if x // 8 * 8 == $q",
        "op f(int) -> int\nrule r: x % 8 => $q if f(x) == $q",
        "rule r: x % 8 => (let y = $q in y) if x == $q",
    ],
)
def test_any_other_use_is_unbound(text):
    with pytest.raises(RuleError) as caught:
        parse_rules(text)
    assert [(found.span.text, found.message[:16]) for found in caught.value.diagnostics] == [("$q", "unbound variable")]
