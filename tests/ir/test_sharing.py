import itertools
import random

import pytest

import quotient as q
from quotient.ir import build
from quotient.ir.errors import UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.rules.loader import parse_rules

LANGUAGE = parse_rules("op rand() -> int impure\nop inverse(x: int) -> int = 1 // x", "language.rules")


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("(x + 1) * (x + 1)", "let t0 = x + 1 in t0 * t0"),
        ("(t0 + 1) * (t0 + 1)", "let t1 = t0 + 1 in t1 * t1"),
        ("min(x * y + 1, x * y) * min(x * y + 1, x * y)", "let t0 = x * y in let t1 = min(t0 + 1, t0) in t1 * t1"),
        ("select(c, x // 4, x // 4 + 1)", "let t0 = x // 4 in select(c, t0, t0 + 1)"),
        ("select(y != 0, x // y * (x // y), 0)", "select(y != 0, let t0 = x // y in t0 * t0, 0)"),
        ("x // y + select(c, x // y, 0)", "let t0 = x // y in t0 + select(c, t0, 0)"),
        ("(x + 1, lambda x: (x + 1) * (x + 1))", "(x + 1, lambda x: let t0 = x + 1 in t0 * t0)"),
        ("(x + 1, lambda y: x + 1)", "let t0 = x + 1 in (t0, lambda y: t0)"),
        ("min(x + 1 + ?, x + 1 + ?)", "let t0 = x + 1 in min(t0 + ?, t0 + ?)"),
    ],
)
def test_repeats_are_named(text, shared):
    assert str(q.with_lets(text)) == shared


@pytest.mark.parametrize(
    "text",
    [
        "x + x",
        "select(c, x // y, 0) + select(d, x // y, 0)",
        "select(c, inverse(x), 0) + select(d, inverse(x), 0)",
        "(c and x // y > 0, d or x // y > 0)",
        "(lambda a: x // y, lambda b: x // y)",
        "(rand() + 1) * (rand() + 1)",
        "let f = lambda: rand() in f() + f()",
        "let f = lambda a: 1 // a in select(c, f(y), 0) + select(d, f(y), 0)",
        "let x = x + 1 in x + 1",
    ],
)
def test_what_stays(text):
    expr = q.parse(text, LANGUAGE)
    assert q.with_lets(expr) == expr


def test_one_any_object_is_not_shared():
    part = q.Any() + 1
    assert q.with_lets(part * part) == part * part


def test_a_deep_dag_prints_in_linear_space():
    expr = q.parse("x")
    for _ in range(3000):
        expr = expr * expr
    assert str(q.with_lets(expr)).count("let") == 2999


def outcome(expr, point):
    try:
        return evaluate(expr, point)
    except UndefinedError:
        return None


def test_meaning_and_definedness_are_kept():
    rng = random.Random(5)
    x, y = q.variables("x y")
    builders = [
        lambda a, b, c: a + b,
        lambda a, b, c: a // b,
        lambda a, b, c: q.select(a > 0, b, c),
        lambda a, b, c: q.select(q.ne(a, 0) & (b > c), a, 1),
        lambda a, b, c: build.let(rng.choice([x, y]), a, b),
        lambda a, b, c: build.call(build.function([rng.choice([x, y])], a), b),
    ]
    for _ in range(300):
        pool = [x, y]
        for _ in range(7):
            pool.append(rng.choice(builders)(*rng.choices(pool[-4:], k=3)))
        shared = q.with_lets(pool[-1])
        assert q.parse(str(shared)) == shared
        for a, b in itertools.product((-1, 0, 2), repeat=2):
            assert outcome(shared, {"x": a, "y": b}) == outcome(pool[-1], {"x": a, "y": b}), pool[-1]
