import itertools

import pytest

from quotient.ir import build, limits
from quotient.ir.errors import EvaluationError, LimitError, UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.parser import parse
from quotient.rules.loader import parse_rules

x = build.variables("x")
DIVISIONS = parse(
    "(a // b, a % b, truncdiv(a, b), truncmod(a, b), eucdiv(a, b), eucmod(a, b), ceildiv(a, b))",
)
LANGUAGE = parse_rules("""
    op relu(x: int) -> int = max(x, 0)
    op shift(a: int) -> int = let x = 1 in relu(a) + x
    op rand() -> int impure
    op size(int) -> int
""")


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (7, 2, (3, 1, 3, 1, 3, 1, 4)),
        (-7, 2, (-4, 1, -3, -1, -4, 1, -3)),
        (7, -2, (-4, -1, -3, 1, -3, 1, -3)),
        (-7, -2, (3, -1, 3, -1, 4, 1, 4)),
    ],
)
def test_each_division(a, b, expected):
    assert evaluate(DIVISIONS, {"a": a, "b": b}) == expected


def test_division_by_zero_is_undefined_unless_total():
    point = {"a": 7, "b": 0}
    assert evaluate(DIVISIONS, point, total=True) == (0, 7, 0, 7, 0, 7, 0)
    for division in DIVISIONS.args:
        with pytest.raises(UndefinedError, match="division by zero"):
            evaluate(division, point)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select(n != 0, 8 // n, 7)", 7),
        ("n != 0 and 8 // n < 3", False),
        ("n == 0 or missing > 0", True),
        ("let x = x + 1 in x * x", 16),
        ("x * x + (let x = 1 in x * x) + x * x", 19),
        ("let f = lambda y: x + y in let x = 100 in f(1) + f(x)", 107),
        ("(lambda a: lambda b: a - b)(10)(x)", 7),
        ('mark("m", (x, (), None, x > 0))', (3, (), None, True)),
        ("(1, (2, x))[1][1]", 3),
        ("twice(lambda y: y * x, 2)", 18),
        ("relu(-x) + relu(x)", 3),
        ("shift(x)", 4),  # the definition's own x does not capture the argument
    ],
)
def test_values(text, expected):
    value = evaluate(parse(text, LANGUAGE), {"n": 0, "x": 3, "twice": lambda f, v: f(f(v))})
    assert (value, type(value)) == (expected, type(expected))


def test_a_let_evaluates_its_value_even_if_unused():
    with pytest.raises(UndefinedError):
        evaluate(parse("let y = 1 // 0 in 2"), {})


def test_the_point_may_name_expressions():
    dimension, boxed, sized = build.Any(), build.box(object()), parse("size(y)", LANGUAGE)
    assert evaluate(x + dimension + boxed + sized, {x: 1, "x": 9, dimension: 20, boxed: 300, sized: 4000}) == 4321


def test_an_impure_operator_runs_at_each_occurrence():
    assert evaluate(parse("rand() - rand()", LANGUAGE), {"rand": itertools.count().__next__}) == -1


@pytest.mark.parametrize(
    ("text", "point", "message"),
    [
        ("x + y", {"x": 1}, "no value for y"),
        ("?", {}, r"no value for \?"),
        ("size(1)", {}, "`size` has no definition"),
        ("x", {"x": 1.5}, "x is int, but its value is of type float"),
        ("x", {"x": True}, "of type bool"),
        ("not p", {"p": 1}, "p is bool"),
        ("f(1)", {"f": 1}, "f is function"),
        ("f(1)", {"f": str}, "of type str"),
        ("t[1]", {"t": (1,)}, "length is 1"),
        ("f(lambda a: a)", {"f": lambda g: g(1, 2)}, "got 2"),
    ],
)
def test_a_missing_or_unfit_value(text, point, message):
    with pytest.raises(EvaluationError, match=message):
        evaluate(parse(text, LANGUAGE), point)


def test_shared_and_deep_expressions():
    doubled = deep = x
    for _ in range(200):
        doubled = doubled + doubled
    for _ in range(50_000):
        deep = deep + 1
    assert evaluate(doubled, {"x": 1}) == 2**200
    assert evaluate(deep, {"x": 1}) == 50_001
    assert evaluate(parse("let x = x + k in " * 5000 + "x"), {"x": 0, "k": 2}) == 10_000


def test_evaluation_that_would_not_end(monkeypatch):
    squared = x
    for _ in range(60):
        squared = squared * squared
    with pytest.raises(LimitError, match="digits"):
        evaluate(squared, {"x": 2})
    monkeypatch.setattr(limits, "MAX_DEPTH", 2000)
    with pytest.raises(LimitError, match="calls are nested"):
        evaluate(parse("(lambda f: f(f))(lambda f: f(f))"), {})
