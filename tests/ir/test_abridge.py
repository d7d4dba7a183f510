import pytest

import quotient as q
from quotient.ir.abridge import abridged, cut, cut_apart


def test_a_cut_keeps_both_ends():
    assert [cut("abcdefgh", width) for width in (8, 7, 6, 2)] == ["abcdefgh", "abc…fgh", "abc…gh", "a…"]


def test_no_two_names_share_a_label():
    pad = "n" * 40
    names = ["x", *[f"{pad}{a}{pad}{b}{pad}" for a in "ab" for b in "cd"]]
    labels = cut_apart([*names, *names], 20)
    assert list(labels) == names and labels["x"] == "x" and len(set(labels.values())) == 5


@pytest.mark.parametrize(
    "text, short",
    [
        ("f(a, -b) + 1", "f(a, -b) + 1"),
        (" + ".join(f"x{k}" for k in range(1000)), "… + x991 + x992 + x9… x997 + x998 + x999"),
        (f"({', '.join(f'x{k}' for k in range(1000))})", "(x0, x1, x2, x3, x4,… x15, x16, …, x999)"),
    ],
    ids=["whole", "deep", "wide"],
)
def test_a_term_is_kept_from_its_top(text, short):
    assert abridged(q.parse(text), 40) == short


def test_a_term_that_is_exponentially_long():
    term = q.parse("x")
    for _ in range(200):
        term = q.min(term, term)
    assert abridged(term, 12) == "min(mi…), …)"
