"""The gap finder reports what a weakened simplifier misses, and nothing untrue."""

import random
from functools import partial

import pytest

import gaps
import quotient as q
from quotient.suggestion.enumeration import counterexample, sample_points, values
from random_queries import cases, points, random_case, value_at

SMALL = ["enumerate", "--families", "minmax", "--literals", "0", "--size", "5"]


def test_values_agree_with_the_evaluator():
    for case in cases(random_case, 100, 0):
        where = list(points(case, 10))
        assert values(case.expr, where) == tuple(value_at(case.expr, point) for point in where)


def test_a_cheaper_form_must_be_defined_where_the_input_is():
    where = sample_points(["x"], [], 100, random.Random(0))
    assert counterexample(q.parse("x // x"), q.parse("1"), where) is None
    assert counterexample(q.parse("1"), q.parse("x // x"), where) == {"x": 0}


def test_shapes_ignore_literals_and_names():
    assert gaps.shape(q.parse("x // 2 + x")) is gaps.shape(q.parse("y // 3 + y"))
    assert gaps.shape(q.parse("x // 2 + x")) is not gaps.shape(q.parse("x // 2 + y"))


def test_only_missing_rules_show(monkeypatch, capsys):
    assert gaps.main(SMALL) == 0
    assert capsys.readouterr().out.startswith("0 misses in ")
    monkeypatch.setattr(q, "simplify", partial(q.simplify, builtin=False))
    assert gaps.main(SMALL) == 0
    assert "=>  x [1]   ours: unchanged [5]" in capsys.readouterr().out


def test_a_wrong_result_comes_first(monkeypatch, capsys):
    monkeypatch.setattr(q, "simplify", lambda expr, assume: q.parse("7"))
    assert gaps.main(SMALL) == 1
    assert capsys.readouterr().out.startswith("WRONG ")


@pytest.mark.parametrize(("fact", "message"), [("x < x", "no point"), ("n > 0", "on x, y"), ("x", "on x, y")])
def test_bad_assumptions(fact, message, capsys):
    with pytest.raises(SystemExit):
        gaps.main([*SMALL, "-a", fact])
    assert message in capsys.readouterr().err


def test_misses_against_tvm_are_minimal(monkeypatch):
    pytest.importorskip("tvm")
    from tvm_results import tvm_result

    monkeypatch.setattr(q, "simplify", lambda expr, assume: expr)
    survey = gaps.against_tvm(gaps.argparse.Namespace(count=30, size=20), random.Random(0))
    assert survey.misses
    for miss in survey.misses:
        assert miss.cheaper.cost < miss.expr.cost
        assert all(tvm_result(arg, miss.facts).cost >= arg.cost for arg in miss.expr.args)
