"""How bit operators are read, printed, built and evaluated."""

import pytest

import quotient as q
from quotient.ir.errors import LimitError, SortError, UndefinedError
from quotient.ir.evaluate import evaluate

x, y = q.variables("x y")


@pytest.mark.parametrize(
    ("built", "text"),
    [
        (x & 7 | y << 3, "x & 7 | y << 3"),
        ((1 | x) & (2 ^ y), "(1 | x) & (2 ^ y)"),
        (~(x + 1) >> (256 >> y), "~(x + 1) >> (256 >> y)"),
        (q.eq(x & 6, 6), "x & 6 == 6"),
        (~(x < y) | (x < 1) & (y < 1), "not x < y or x < 1 and y < 1"),
        ((x < 1) ^ (y < 1), "(x < 1) != (y < 1)"),
    ],
)
def test_python_builds_what_the_text_says(built, text):
    assert q.parse(text) is built
    assert str(built) == text


def test_on_booleans_they_are_the_logical_operators():
    assert q.parse("~(x < y) | (x < 1) & p") is q.parse("not x < y or x < 1 and p")
    assert q.parse("select(p ^ ~r, x, y)") is q.parse("select(p != (not r), x, y)")
    with pytest.raises(SortError, match="two integers or two booleans"):
        (x < y) & 1


def test_a_negative_shift_is_undefined_and_a_huge_one_is_refused():
    with pytest.raises(UndefinedError, match="negative shift"):
        evaluate(x >> y, {"x": 1, "y": -1})
    with pytest.raises(LimitError):
        evaluate(x << y, {"x": 1, "y": 10**15})
    assert evaluate((0 << y) + (x >> y), {"x": -5, "y": 10**30}) == -1
