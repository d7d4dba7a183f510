"""Rewriting under binders and around impure terms, case by case."""

import pytest

import quotient as q
from quotient.ir import build, ops
from quotient.ir.declared import declare, unfold
from quotient.ir.evaluate import evaluate
from quotient.query.model import make_query
from quotient.rules.loader import parse_rules

OPS = """
sort List
op rand() -> int impure
op emit(int) -> int impure
op noisy(x: int) -> int impure = x + rand()
op dear(int) -> int cost 20
op map(function, List) -> List cost 20
op pair(int, int) -> int cost 0
"""
LANGUAGE = parse_rules(OPS, "language.rules")
BOTH = pytest.mark.parametrize("builtin", [True, False], ids=["builtin", "alone"])


def parse(text, language=LANGUAGE):
    return make_query(text, (), language, proving=False).expr


def simplified(expr, rules="", **keywords):
    return str(q.simplify(expr, rules=parse_rules(OPS + rules, "my.rules"), **keywords))


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("lambda x: x + y - x", "lambda x: y"),
        ('f(x - x, (1 + 1, None), mark("a", y * 1))', 'f(0, (2, None), mark("a", y))'),
        ("(x, y + 0)[1]", "y"),
        ("let y = x in lambda x: x - y", "lambda x_1: x_1 - x"),
        ("let x = x + 1 in let x = x + 1 in x", "x + 2"),
        ("(lambda f: f(2))(lambda x: x * n)", "n * 2"),
        ("let f = lambda x: 8 // x in f(n)", "8 // n"),
        ("emit(x - x) + (y - y)", "emit(0)"),
    ],
)
def test_result(expr, result):
    assert simplified(expr) == result


@pytest.mark.parametrize(
    "expr",
    [
        "rand() - rand()",
        "rand() * 0",
        "emit(2) + emit(1)",
        "(rand(), 1)[1]",
        "let x = rand() in 1",
        "select(p, rand(), rand())",
        "let f = lambda: rand() in f() - f()",
        "let f = lambda: rand() in g(f) - g(f)",
        "let t = (lambda: rand(),) in t[0]() * 0",
        "(lambda f: f() == f())(lambda: rand())",
        "noisy(x) > 0 and noisy(y) < 0 and y < x",
        "(lambda: 8 // n, n != 0)",
        "let f = lambda x: dear(x) + 8 // x in (n != 0 and f(n) < 3, f(m), f(k))",
        "let f = lambda g: g(g) // n in f(f)",
    ],
)
def test_it_stays(expr):
    assert simplified(expr) == expr


def test_an_assumption_says_nothing_of_a_bound_namesake():
    assert simplified("(abs(x), lambda x: abs(x))", assume="x > 0") == "(x, lambda x: abs(x))"


def test_a_name_is_not_captured_at_another_sort():
    result = simplified("let y = x + 1 in lambda x: select(x, y, 0)")
    assert evaluate(parse(result), {"x": 4})(True) == 5


@BOTH
@pytest.mark.parametrize(
    ("rule", "expr", "result"),
    [
        ("(let x = e in b) => b", "let y = n * n in m", "m"),
        ("map(lambda x: x, v) => v", "(map(lambda y: y, v), map(lambda y: z, v))", "(v, map(lambda y: z, v))"),
        ("map(lambda x: b, v) => map(lambda y: 0, v) if b == 0", "map(lambda y: y, v)", "map(lambda y: y, v)"),
        ("(lambda x: (f)(x)) => f", "(lambda x: g(x), lambda x: h(x)(x))", "(g, lambda x: h(x)(x))"),
        ("map(f, map(g, v)) => map(lambda x: (f)((g)(x)), v)", "map(a, map(b, v))", "map(lambda x: a(b(x)), v)"),
        ("map(f, map(g, v)) => map(lambda x: (f)((g)(x)), v)", "map(x, map(b, v))", "map(lambda x_1: x(b(x_1)), v)"),
        ("dear(x) => (let x = x in pair(x, x))", "dear(rand())", "let x = rand() in pair(x, x)"),
        ("dear(x) => pair(x, x)", "dear(rand())", "dear(rand())"),
        ("x + y => pair(y, x)", "emit(1) + emit(2)", "pair(emit(1), emit(2))"),
        ("x - y => pair(y, x)", "emit(1) - emit(2)", "emit(1) - emit(2)"),
        ("select(c, x, y) => pair(x, y)", "select(p, rand(), 1)", "select(p, rand(), 1)"),
        ("((f)(x), (g)(x) or p) => (x, p)", "(a(n), b(n) or r)", "(n, r)"),
    ],
)
def test_a_rule(rule, expr, result, builtin):
    assert simplified(expr, f"rule a: {rule}", builtin=builtin) == result


def test_a_bound_variable_does_not_escape_through_its_class():
    rules = "op far() -> int cost 50\nrule a: dear(x) => far()"
    assert simplified("(lambda x: dear(x), far(), 1 + 1)", rules, builtin=False) == "(lambda x: dear(x), far(), 2)"


def test_new_binders_capture_nothing():
    rules = parse_rules("op step(int, int) -> int cost 30\nrule a: step(x, y) => (let t = x + 1 in t * t - y)", "r")
    result = q.simplify("step(step(t, 1), step(2, t))", rules=rules, builtin=False)
    assert evaluate(result, {"t": 4}) == 25 * 25 - 5


def test_a_box_is_not_looked_into():
    class Opaque:
        __hash__ = None

        def __eq__(self, other):
            raise AssertionError("compared")

        def __getattr__(self, name):
            raise AssertionError(name)

    x, pure, impure = q.variables("x"), build.box(Opaque()), build.box(Opaque(), impure=True)
    assert q.simplify(pure + x - pure) is x
    assert q.simplify(impure - impure) is impure - impure
    assert q.simplify(impure * 0 + x - x) is impure * 0


def test_the_evaluator_repeats_a_call_through_a_variable():
    numbers = iter([7, 3])
    assert evaluate(parse("let f = lambda: rand() in (f() + 1) - (f() + 1)"), {"rand": lambda: next(numbers)}) == 4


@pytest.mark.parametrize(
    ("definition", "value"), [("let y = 2 in x * y", 10), ("(let x = x + 1 in x) * x", 30), ("(lambda y: x - y)(1)", 4)]
)
def test_unfolding_captures_nothing(definition, value):
    language = parse_rules(f"op f(x: int) -> int = {definition}", "my.rules")
    assert evaluate(unfold(parse("f(y)", language)), {"y": 5}) == value


def test_an_operator_with_an_impure_definition_is_impure():
    assert declare("roll", (), ops.INT, definition=parse("rand() % 6")).impure


@pytest.mark.parametrize("product", ["rand() * (x // 1 - x)", "(x // 1 - x) * rand()", "rand() * z * (x // 1 - x)"])
def test_an_impure_factor_outlives_a_factor_found_to_be_zero(product):
    assert simplified(f"{product} + (y - y)") in ("rand() * 0", "rand() * z * 0")
