import pytest

from quotient.ir import build
from quotient.ir.errors import LimitError, UsageError
from quotient.ir.expr import const, var
from quotient.ir.parser import parse
from quotient.ir.printer import span_of, to_text
from quotient.rules.loader import parse_rules

x = var("x")


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c) + (d + e)",
        "a * (b // c) % (d * e)",
        "-(a * b) + -a * b",
        "-(-x)",
        "x - -3 * -2",
        "(a < b) == c",
        "c != (a == b)",
        "a and (b and c) and (d or e)",
        "not not a < b",
        "not (a and b)",
        "(not a) == (not b)",
        "select(a or b, min(x + 1, -1), ?)",
        "((), (a,), (a, None))",
        "(let t = (1,) in t)[0] + f(x)[1][2]",
        "(lambda x, y: x)(1, lambda: 2)",
        "let x = let y = 1 in y in lambda z: x",
        "1 + (let x = 1 in x)",
        'mark("a \\"b\\" \\\\", x)',
        "(maxx)(a) + (min)(a) + (mark)(a) + (any)() + (known)(a) + sin(a)",
    ],
)
def test_text_in_its_usual_form_is_kept(text):
    assert to_text(parse(text)) == text


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("((a*b))+(c)", "a * b + c"),
        ("(a && b) || !(c)", "a and b or not c"),
        ("0 <= i < n", "0 <= i and i < n"),
        ("floormod(a + 1, b)", "(a + 1) % b"),
        ("max(a, b, c)", "max(max(a, b), c)"),
        ("-(3) + Any()", "-3 + ?"),
    ],
)
def test_other_spellings_are_never_printed(text, printed):
    assert to_text(parse(text)) == printed


@pytest.mark.parametrize(
    "name", ["", "a b", "1x", "True", "Any", "let", "[bold]", '");(panic "', "a`b\\", "\n\0", "\ud800\U000e0001", "é"]
)
def test_any_name_parses_back(name):
    for expr in (var(name), build.call(var(name, "function"), 1), build.mark(name, x), build.let(name, 1, var(name))):
        assert to_text(expr).isprintable()
        assert parse(to_text(expr)) is expr


def test_a_function_that_looks_like_a_declared_operator():
    language = parse_rules("op relu(int) -> int")
    text = "relu(x) + (relu)(x) + (rleu)(x)"
    assert to_text(parse(text, language)) == text


def test_a_box_shows_its_object():
    assert to_text(build.box([1, "a"]) + 1) == "<box [1, 'a']> + 1"


def test_span_of_finds_each_occurrence():
    expr = parse("(x + 1) * f(-(x + 1), let y = 2 in y)")
    text = to_text(expr)
    assert span_of(expr, ()) == (0, len(text))
    assert span_of(expr, (0,)) == (1, 6)
    assert span_of(expr, (1, 1, 0)) == (14, 19)
    assert [text[slice(*span_of(expr, (1, 2, index)))] for index in range(3)] == ["y", "2", "y"]
    with pytest.raises(UsageError, match="no subterm"):
        span_of(expr, (0, 2))


def test_depth_needs_no_recursion():
    expr = x
    for _ in range(50_000):
        expr = abs(expr)
    assert to_text(expr) == "abs(" * 50_000 + "x" + ")" * 50_000
    assert span_of(expr, (0,) * 50_000) == (200_000, 200_001)


@pytest.mark.parametrize(("leaf", "doublings"), [(x, 60), (var("x" * 100_000), 20)], ids=["many", "long"])
def test_text_that_would_not_fit_is_refused(leaf, doublings):
    for _ in range(doublings):
        leaf = leaf + leaf
    with pytest.raises(LimitError, match="5,000,000 nodes"):
        to_text(leaf)


def test_a_literal_that_is_too_long_is_refused():
    with pytest.raises(LimitError, match="digits"):
        to_text(const(10**30_000))


@pytest.mark.parametrize("name", ["min", "max"])
def test_a_wide_min_or_max_is_one_call(name):
    operands = [f"v{number}" for number in range(300)]
    text = f"1 + {name}({', '.join(operands)}, x * 2)"
    expr = parse(text)
    assert str(expr) == text
    paths = [(1,), (1, 1), (1, 1, 0), (1, 0, 1), (1, *[0] * 299), (1, *[0] * 299, 1), (1, *[0] * 300)]
    assert [text[slice(*span_of(expr, path))] for path in paths] == [
        text[4:],
        "x * 2",
        "x",
        "v299",
        "v0, v1",
        "v1",
        "v0",
    ]
