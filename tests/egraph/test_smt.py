import subprocess
import sys

import pytest

import quotient as q
from quotient.engine.smt import decide
from quotient.ir.build import box
from quotient.ir.errors import ContradictionError, UndefinedError, UsageError
from quotient.query.model import Query, make_query
from quotient.rules.loader import parse_rules
from random_queries import cases, points, random_case, value_at

LANGUAGE = parse_rules("op rand() -> int impure\nop relu(x: int) -> int = max(x, 0)")


def decision(claim, *assume):
    return decide(make_query(claim, assume, LANGUAGE, proving=True))


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("x * x % 4 != 2", True),
        ("x * x % 4 == 3", False),
        ("x // x == 1", True),
        ("select(b, x // x, 1) == 1", True),
        ("select(b, x // x == 1, x != 0)", None),
        ("? * x * x >= 0", True),
        ("? == ?", None),
        ("(let d = ? in d == d)", True),
        ("rand() == rand()", None),
        ("(let f = lambda: rand() in f() == f())", None),
        ("g(lambda: ?) == g(lambda: ?)", None),
        ("(let f = select(b, lambda: ?, lambda: 0) in f() == f())", None),
        ("f(x + 1) == f(1 + x)", True),
        ("f(x) == f(y)", None),
        ("relu(x) >= x", True),
        ("(lambda f: f(f))(lambda f: f(f)) == 0", None),
    ],
)
def test_verdicts(claim, verdict):
    assert decision(claim).verdict is verdict


def test_one_object_twice():
    dimension, pure, impure = q.Any(), box(object()), box(object(), impure=True)
    assert [decision(q.eq(term, term)).verdict for term in (dimension, pure, impure)] == [None, True, None]


def test_counterexamples():
    assert decision("x * y != 391", "1 < x < y") == (None, {"x": 17, "y": 23})
    assert decision("? < 5 or b") == (None, {"b": False, "?1": 5})
    assert decision("f(x) > 0") == (None, None)


def test_no_point_at_all_is_an_error():
    with pytest.raises(ContradictionError):
        decision("x > 0", "x * x % 4 == 2")
    with pytest.raises(UndefinedError):
        decision("1 // (x % 2 // 2) > 0")


def test_a_deep_claim():
    term = x = q.variables("x")
    for _ in range(5_000):
        term = term + 1
    assert decision(term > x).verdict is True


def test_the_api():
    claim = "x * x * x % 9 != 4 or x > 100 or x < 0"
    assert (q.prove(claim), q.prove(claim, smt=True)) == (None, True)
    assert q.prove_many([claim, "x > 0", "1 > 2"], smt=True, jobs=2) == [True, None, False]
    with pytest.raises(UsageError, match="option of prove"):
        q.simplify("x", smt=True)


def test_random_claims_agree_with_evaluation():
    for case in cases(lambda rng: random_case(rng, claim=True), 60, seed=4):
        verdict, counterexample = decide(Query(case.expr, case.assumptions, proving=True))
        if verdict is not None:
            assert {value_at(case.expr, point) for point in points(case)} <= {verdict, None}, case
        if counterexample is not None:
            assert value_at(case.expr, counterexample) is False, case
            assert all(value_at(fact, counterexample) for fact in case.assumptions), case


def test_z3_is_not_loaded_without_the_option():
    code = (
        "import sys, quotient as q; q.prove('x * x % 4 != 2'); q.simplify('x // 2 * 2'); assert 'z3' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
