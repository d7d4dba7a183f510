import random

import pytest

from quotient.ir.errors import LimitError, ParseError
from quotient.ir.expr import HAS_ANY
from quotient.ir.parser import parse, parse_together
from quotient.rules.loader import parse_rules

LANGUAGE = parse_rules("sort Tensor\nop transpose(Tensor) -> Tensor\nop rand() -> int impure\nop relu(int) -> int")


@pytest.mark.parametrize(
    ("text", "place", "cause", "fix"),
    [
        ("x / 2", "/", "ambiguous", "`a // b` to round down, or `truncdiv(a, b)`"),
        ("min(x ** 2, 1)", "**", "no operator `**`", "x * x"),
        ("x ** 2", "**", "no operator `**`", "x * x"),
        ("x = 2", "=", "not a comparison", "`==`"),
        ("x =< 2", "=", "no operator `=<`", "`<=`"),
        ("x => 2", "=>", "cannot stand here", "`>=`"),
        ("(x < y) & 1", "(x < y) & 1", "two integers or two booleans", "(a < b) & (c < d)"),
        ("(x < y) << 1", "(x < y)", "expected int", "select"),
        ("~(x, y)", "(x, y)", "expected int", ""),
        ("p ? a : b", "?", "no operator `? :`", "select"),
        ("a if p else b", "if", "no `if` expression", "select"),
        ("threadIdx.x", ".", "cannot hold `.`", "backticks"),
        ("x * 1.5", "1.5", "floats", "scale"),
        ("x * .5", ".5", "floats", "scale"),
        ("x * 2.0", "2.0", "floats", "write `2`"),
        ("1e-3", "1e", "floats", "scale"),
        ("2x", "2x", "neither a number nor a name", "`2 * x`"),
        ("007", "007", "cannot start with 0", "`7`"),
        ("4i64", "4i64", "no suffix", "`4`"),
        ("x\N{MINUS SIGN}1", "\N{MINUS SIGN}", "U+2212", "`-`"),
        ("1 + \N{MINUS SIGN}1", "\N{MINUS SIGN}", "U+2212", "`-`"),
        ("2 \N{MULTIPLICATION SIGN} x", "\N{MULTIPLICATION SIGN}", "U+00D7", "`*`"),
        ("0 ≤ x", "≤", "U+2264", "`<=`"),
        ("x²", "²", "SUPERSCRIPT", "x * x"),
        ("f\N{FULLWIDTH LEFT PARENTHESIS}x)", "\N{FULLWIDTH LEFT PARENTHESIS}", "FULLWIDTH", "`(`"),
        ("x\u200b + 1", "\u200b", "ZERO WIDTH SPACE", "invisible"),
        ("", "", "expected an expression, found the end", ""),
        ("x +", "", "expected an expression, found the end", ""),
        ("x y", "y", "expected an operator", "missing"),
        ("min(x, (y)", "(", "never closed", "`)`"),
        ("x)", ")", "closes nothing", ""),
        ("x > 0, y > 0", ",", "expected an operator", "`and`"),
        ("`x + 1", "`x + 1", "never closed", "end it"),
        ("`a\\q`", "`a\\q`", "unknown escape", "backslash"),
        ("in + 1", "in", "expected an expression", "keyword"),
        ("min(x)", "min(x)", "takes at least 2 arguments, got 1", ""),
        ("abs(x, y)", "abs(x, y)", "takes 1 argument, got 2", ""),
        ("rand(1)", "rand(1)", "takes 0 arguments, got 1", ""),
        ('mark("m", x, y)', 'mark("m", x, y)', "takes 2 arguments, got 3", ""),
        ("mark(m, x)", "m", "marker's name", 'mark("name", e)'),
        ("let x = 1", "", "expected `in`", "let x = value in body"),
        ("lambda x, x: 1", "x", "two parameters", ""),
        ("a[i]", "i", "field's index", "a(i)"),
        ("(a, b)[2]", "(a, b)[2]", "2 fields has no field 2", "from 0"),
        ("(lambda x: x)(1, 2)", "(lambda x: x)(1, 2)", "takes 1 argument, got 2", ""),
        ("x + $c", "$c", "only in a rule", "`c`"),
        ("known(x)", "known", "only in a rule's guard", "(known)"),
        ("0 <= ? + 1 < n", "? + 1", "cannot be duplicated", "variable"),
        ("0 <= rand() < n", "rand()", "impure", "variable"),
        ("x + (x < 1)", "(x < 1)", "expected int, but `(x < 1)` is bool", "select"),
        ("not x + 1", "x + 1", "expected bool, but `x + 1` is int", "!= 0"),
        ("x > 0 and x", "x", "is int, from its use at <expression>:1:1", "!= 0"),
        ("select(p, 1, True)", "True", "expected int", "select"),
        ("2(x + 1)", "2", "expected function", "`*`"),
        ("transpose(1)", "1", "expected Tensor", ""),
        ("(1, 2) == (1, True)", "(1, True)", "has bool where int is due", ""),
        ("t[0] and t[0] > 1", "t[0]", "expected bool", "!= 0"),
    ],
)
def test_an_error_gives_the_cause_the_place_and_the_fix(text, place, cause, fix):
    with pytest.raises(ParseError) as caught:
        parse(text, LANGUAGE)
    (problem,) = caught.value.diagnostics
    assert problem.span.text == place
    assert cause in problem.message
    assert fix in problem.hint


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("trucdiv", "truncdiv"),
        ("mni", "min"),
        ("Max", "max"),
        ("maxx", "max"),
        ("selct", "select"),
        ("floor_div", "floordiv"),
        ("FloorMod", "floormod"),
        ("cieldiv", "ceildiv"),
        ("transpse", "transpose"),
        ("ReLU", "relu"),
    ],
)
def test_a_misspelt_function(written, meant):
    with pytest.raises(ParseError, match=f"did you mean `{meant}`"):
        parse(f"{written}(a, b)", LANGUAGE)


def test_a_message_in_full():
    with pytest.raises(ParseError) as caught:
        parse_together([("n + 1", None), ("i > 0", "bool"), ("i < 4 and\n  n", "bool")])
    assert str(caught.value).splitlines() == [
        "<assumption 2>:2:3: sort mismatch: expected bool, but `n` is int, from its use at <expression>:1:1",
        "      n",
        "      ^",
        "    hint: compare it to get a boolean, as in `x != 0`",
    ]


def test_any_text_gives_an_expression_or_a_parse_error():
    pieces = (
        "x y f t 1 0 ( ( ) ) , [ ] + - * // < == and not let in = lambda : min select mark rand any Any None True ? "
        '"m" \' ` \\ $ $c . # ≤ é \0 \ud800 f(x) t[0] (x,y)'
    )
    rng = random.Random(1)
    accepted = 0
    for _ in range(20_000):
        text = rng.choice([" ", " ", ""]).join(rng.choices(pieces.split(), k=rng.randint(1, 7)))
        try:
            expr = parse(text, LANGUAGE)
        except ParseError as error:
            assert "^" in str(error)
        else:
            accepted += 1
            assert expr.flags & HAS_ANY or parse(str(expr), LANGUAGE) is expr, text
    assert accepted > 500


def test_a_flood_of_opening_brackets_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr("quotient.ir.grammar.Reader.expression", None)
    with pytest.raises(LimitError, match="more brackets open than the limit of 100,000"):
        parse("(" * 1_500_000)
