"""The shipped rules are sound, and their tests pass."""

import pytest

import quotient as q
from quotient.ir.expr import const, postorder
from random_queries import cases, index_case, random_case


@pytest.fixture(scope="module")
def report():
    return q.check(jobs=2)


def test_no_rule_is_refuted_or_unchecked(report):
    rules = report.rules.values()
    assert [(r.name, r.reason, r.guard) for r in rules if r.verdict in ("refuted", "unchecked")] == []


def test_nine_in_ten_rules_are_proved_outright(report):
    assert report.counts["proved"] >= 0.9 * len(report.rules) > 0


def test_every_test_line_passes(report):
    assert [(str(test.span), test.failure) for test in report.tests if not test.passed] == []


def test_no_rule_is_dead_or_repeated(report):
    assert [(warning.name, warning.message) for warning in report.warnings if warning.kind != "untested"] == []


def test_every_rule_is_fired_by_a_test(report):
    assert [warning.name for warning in report.warnings if warning.kind == "untested"] == []


def test_no_result_divides_by_one():
    for case in cases(random_case, 150, 21) + cases(index_case, 50, 21):
        result = q.simplify(case.expr, assume=case.assumptions)
        assert not any(node.op.divides and node.args[1] is const(1) for node in postorder(result)), case
