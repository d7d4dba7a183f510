import pickle

import pytest

import quotient as q
from quotient.ir.errors import RuleError
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main

LAW = "rule a: min(x, y) => x if x <= y\n"


@pytest.mark.parametrize(
    ("original", "pairs", "expected"),
    [
        ("eager rule a: min(x, y) => x if x <= y", "min with max, >= with <=", "max(x, y) => x if x >= y"),
        ("rule a: x and y or x and z <=> x and (y or z)", "and with or", "(x or y) and (x or z) <=> x or y and z"),
        ("late rule a: x and True => x", "and with or, True with False", "x or False => x"),
        ("rule a: x + 0 => x", "+ with *, 0 with 1", "x * 1 => x"),
        ("rule a: p and q => p if p == q and known(q)", "and with or", "p or q => p if p == q and known(q)"),
        (
            "rule a: f(x, x // 2) => x",
            "f with min, // with truncdiv",
            "min(x, truncdiv(x, 2)) => x",
        ),
    ],
)
def test_a_dual_is_the_rule_that_it_stands_for(original, pairs, expected):
    first, dual = parse_rules(f"op f(int, int) -> int\n# Why.\n{original}\ntest 1 stays\ndual b: swap {pairs}").rules
    (written,) = parse_rules(f"op f(int, int) -> int\n{dual.text}").rules
    assert dual.text.endswith(f"rule b: {expected}")
    assert (dual.lhs, dual.rhs, dual.guard, dual.both_ways) == (
        written.lhs,
        written.rhs,
        written.guard,
        written.both_ways,
    )
    assert (dual.stage, written.stage, dual.comment, dual.dual_of) == (first.stage, first.stage, "Why.", "a")
    assert pickle.loads(pickle.dumps(dual)).text == dual.text


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("dual b: swap min with max", "dual b: swap min with max", "no rule stands above"),
        (LAW + "dual b", "b", "needs a name and a colon"),
        (LAW + "dual a: swap min with max", "a", "duplicate rule name"),
        (LAW + "dual b: min with max", "min", "expected `swap`"),
        (LAW + "dual b: swap min, max", ",", "expected `with`"),
        (LAW + "dual b: swap min with maks", "maks", "an operator or a literal"),
        (LAW + "dual b: swap x with y", "x", "an operator or a literal"),
        (LAW + "dual b: swap min with min", "min", "named twice"),
        (LAW + "dual b: swap min with max, max with min", "max", "named twice"),
        (LAW + "dual b: swap min with abs", "min with abs", "one is `(int, int) -> int` and the other `(int) -> int`"),
        (LAW + "dual b: swap 0 with False", "0 with False", "cannot be swapped"),
        (LAW + "dual b: swap min with max, < with >", "< with >", "changes nothing in `a`"),
        (LAW + "dual b: swap min with max <= with >=", "<=", "`,` or the end"),
        ("rule a: min(x, y => x\ndual b: swap min with max\ntest 1 => 1 by b", "(", "never closed"),
    ],
)
def test_a_bad_dual_is_reported_once_at_its_place(text, place, cause):
    with pytest.raises(RuleError) as caught:
        parse_rules(text)
    (problem,) = caught.value.diagnostics
    assert problem.span.text == place
    assert cause in problem.message


def test_a_dual_does_not_reach_into_an_included_file(tmp_path):
    (tmp_path / "other.rules").write_text("rule other: min(x, x) => x")
    (tmp_path / "main.rules").write_text(LAW + 'include "other.rules"\ndual b: swap min with max, <= with >=')
    assert q.load_rules(tmp_path / "main.rules").rules[-1].dual_of == "a"


def test_the_words_remain_free_as_names():
    rules = parse_rules("op dual(int) -> int\nrule dual:\n  dual(swap) => swap\ntest dual(swap) => swap by dual")
    assert str(q.simplify("dual(swap)", rules=rules)) == "swap"


def test_a_false_dual_is_refuted_and_written_out(tmp_path, capsys):
    (path := tmp_path / "my.rules").write_text(LAW + "dual b: swap min with max")
    assert main(["check", str(path)]) == 1
    out = capsys.readouterr().out
    assert "proved a" in out
    assert "my.rules:2:1: refuted b" in out
    assert "rule b: max(x, y) => x if x <= y" in out


def test_a_shipped_dual_has_its_own_name():
    assert str(q.simplify("max(x, x + 1) + min(y, y + 1)", disable="max-decided", effort="fast")) == "max(x, x + 1) + y"
    explanation = q.saturate("max(x, x + 1)").explain()
    assert "max-decided" in str(explanation.to_json())
    assert q.check_explanation(explanation)
