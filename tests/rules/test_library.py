"""The shipped rules are sound, and their tests pass."""

import quotient as q
from quotient.ir.expr import const, postorder
from quotient.rules.loader import shipped_rules
from quotient.rules.recorded import RECORD, heading, recorded_verdict
from random_queries import cases, index_case, random_case


def test_the_shipped_rules_are_sound_and_tested():
    """One test, since each worker that got a part of it would spend a minute on the check."""
    report = q.check(jobs=2)
    rules = report.rules.values()
    assert [(r.name, r.reason, r.guard) for r in rules if r.verdict in ("refuted", "unchecked")] == []
    assert [(str(test.span), test.failure) for test in report.tests if not test.passed] == []
    assert [(warning.name, warning.message) for warning in report.warnings] == []  # redundant, untested, ...
    assert report.counts["proved"] >= 0.9 * len(report.rules) > 0
    if RECORD.read_text().startswith(heading()):  # another version of Z3 may give up on other rules
        stale = [rule.name for rule in shipped_rules() if recorded_verdict(rule) != report.rules[rule.name].verdict]
        assert stale == [], "run `python -m quotient.rules.recorded`"


def test_each_shipped_rule_has_a_recorded_verdict():
    missing = [rule.name for rule in shipped_rules() if recorded_verdict(rule) not in ("proved", "bounded")]
    assert missing == [], "run `python -m quotient.rules.recorded`"


def test_no_result_divides_by_one():
    for case in cases(random_case, 150, 21) + cases(index_case, 50, 21):
        result = q.simplify(case.expr, assume=case.assumptions)
        assert not any(node.op.divides and node.args[1] is const(1) for node in postorder(result)), case
