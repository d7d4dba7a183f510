"""An explanation tells whether the rules that it uses are sound."""

import json
import subprocess
import sys
from dataclasses import replace

import quotient as q
from quotient.ir.source import Source, Span
from quotient.rules.loader import parse_rules, shipped_rules
from quotient.rules.recorded import recorded_verdict
from quotient.tools.cli import main


def test_an_unsound_rule_is_checked_but_not_verified(tmp_path, capsys):
    (path := tmp_path / "bad.rules").write_text(
        "op half(x: int) -> int cost 9 = x // 2\nrule halve: half(x) * 2 => x\n"
    )
    words = ["explain", "half(a) * 2 + b % 4", "-a", "0 <= b < 4", "--rules", str(path)]
    main([*words, "--json"])
    data = json.loads(capsys.readouterr().out)
    assert (data["checked"], data["verified"]) == (True, False)
    assert data["verdicts"] == {"halve": "refuted", "mod-in-range": "proved"}
    steps = {step["rule"]: (step["verdict"], step["verified"]) for step in data["steps"] if "file" in step}
    assert steps == {"halve": ("refuted", False), "mod-in-range": ("proved", True)}
    assert q.check_explanation(data, rules=path)
    main(words)
    assert capsys.readouterr().out.splitlines()[-2] == "not proved: halve (refuted)"


def test_a_lemmas_rules_count():
    rules = parse_rules("""
        op f(x: int) -> int = x
        op g(int) -> int
        op first(a: int, b: int) -> int = a
        rule doubtful: g(a) => f(a)
        rule take: first(a, b) => a if b is f(c)
    """)
    explanation = q.saturate("first(u, g(v))", rules=rules, builtin=False).explain()
    assert (explanation.verdicts, explanation.verified) == ({"take": "proved", "doubtful": "unchecked"}, False)
    (step,) = explanation.to_json()["steps"]
    assert (step["verdict"], step["lemmas"][0]["steps"][0]["verdict"]) == ("proved", "unchecked")


def test_a_rule_that_rewrote_only_an_assumption_counts():
    rules = parse_rules("eager rule bad: x % 2 => 0")
    explanation = q.saturate("abs(b)", assume="b + a % 2 >= 0", rules=rules).explain()
    assert (str(explanation.result), explanation.verified) == ("b", False)
    assert explanation.verdicts == {"abs-of-nonnegative": "proved", "bad": "refuted"}
    assert q.saturate("abs(b)", assume="b >= 0", rules=rules).explain().verified


def test_a_false_claim_that_an_operator_commutes_counts():
    rules = parse_rules(
        "op g(a: int, b: int) -> int commutative = a - b\nop h(a: int, b: int) -> int commutative = a + b"
    )
    explanation = q.saturate("g(a, b) - g(b, a)", rules=rules).explain()
    assert (explanation.verdicts, explanation.verified) == ({"commutative g": "refuted"}, False)
    assert q.saturate("h(a, b) - h(b, a)", rules=rules).explain().verified


def test_a_users_rule_does_not_borrow_the_verdict_of_the_shipped_one_that_it_replaces():
    rules = parse_rules("op f(int) -> int\nrule mod-in-range: f(x) => x")
    assert q.saturate("f(a)", rules=rules).explain().verdicts == {"mod-in-range": "unchecked"}


def test_an_edited_shipped_rule_has_no_recorded_verdict():
    rule = shipped_rules().rules[0]
    text = f"{rule.text} and False"
    assert recorded_verdict(rule) == "proved"
    assert recorded_verdict(replace(rule, span=Span(Source("", text, rule.span.source.path), 0, len(text)))) is None


def test_shipped_rules_need_no_solver_and_a_bounded_one_is_not_called_proved():
    script = """
import sys, quotient as q
for text in ("(i * 4 + 1) % 4", "(x ^ y) // 4 - (x // 4 ^ y // 4)"):
    explanation = q.saturate(text).explain()
    print(explanation.verified, "bounded" in explanation.to_json()["verdicts"].values(), "z3" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "True False False\nFalse True False\n"
