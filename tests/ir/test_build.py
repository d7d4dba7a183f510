from collections.abc import Iterable

import pytest

from quotient.ir import build as q
from quotient.ir.errors import ParseError, SortError, UsageError
from quotient.ir.expr import IMPURE, var
from quotient.ir.parser import parse
from quotient.ir.scope import free_variables
from quotient.rules.loader import parse_rules

x, y = var("x"), var("y")
p = var("p", "bool")


def test_variables():
    assert q.variables("x") is x
    assert q.variables("x, y") == q.variables(" x  y ") == (x, y)
    assert q.variables("p", sort="bool") is p
    assert q.variables(["a b"]) == (var("a b"),)


@pytest.mark.parametrize(
    ("built", "text"),
    [
        (q.min(x, 1, "y + 1"), "min(x, 1, y + 1)"),
        (q.max("x", y), "max(x, y)"),
        (q.abs(-3), "abs(-3)"),
        (q.select("p", "x", 0), "select(p, x, 0)"),
        (q.select(p, "a", "x < y"), "select(p, a, x < y)"),
        (q.floordiv(x, 2) + q.floormod("x", 2), "x // 2 + x % 2"),
        (q.truncdiv(x, 2) + q.truncmod(x, 2), "truncdiv(x, 2) + truncmod(x, 2)"),
        (q.eucdiv(x, 2) + q.eucmod(x, 2) + q.ceildiv(x, 2), "eucdiv(x, 2) + eucmod(x, 2) + ceildiv(x, 2)"),
        (q.eq("a", x < y) & q.ne(x, 0), "a == (x < y) and x != 0"),
        (q.call("f", x, "y + 1", 2), "f(x, y + 1, 2)"),
        (~q.call("f", sort="bool"), "not f()"),
        (q.call("lambda a: not a", "p"), "(lambda a: not a)(p)"),
        (q.project(q.tuple_(1, "x < y"), 1), "(1, x < y)[1]"),
        (q.let("a", x < y, "a"), "let a = x < y in a"),
        (q.let(p, "a", ~p), "let p = a in not p"),
        (q.function("p x", "select(p, 1, 2)"), "lambda p, x: select(p, 1, 2)"),
        (q.function(x, x + 1), "lambda x: x + 1"),
        (q.mark("m", q.none()), 'mark("m", None)'),
    ],
    ids=str,
)
def test_constructors_agree_with_text(built, text):
    assert built is parse(text)


def test_call_applies_a_declared_operator():
    language = parse_rules("sort Tensor\nop transpose(Tensor) -> Tensor")
    assert q.call(language.operators[0], "A") is parse("transpose(A)", language)


def test_anys_and_boxes_have_identity():
    content = [1]
    assert q.Any() is not q.Any()
    assert q.box(content) is q.box(content)
    assert q.box(content) is not q.box([1])
    assert q.box(content, "Tensor").sort == "Tensor"
    assert (q.box(content, impure=True) + 1).flags & IMPURE


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: q.variables(""), UsageError, "at least one name"),
        (lambda: q.variables(3), UsageError, "expected names"),
        (lambda: q.variables("p", sort=bool), UsageError, "a sort is a name"),
        (lambda: q.min([x, y]), SortError, r"min\(\*terms\)"),
        (lambda: q.min(x, 1.5), SortError, "got float"),
        (lambda: q.max(x, p), SortError, "<argument 2>: expected int"),
        (lambda: q.max(x, "y / 2"), ParseError, "<argument 2>:1:3"),
        (lambda: q.select(x == y, 1, 2), SortError, r"q\.eq"),
        (lambda: q.eq(x, p), SortError, "needs int"),
        (lambda: q.call(x, 1), SortError, "expected function"),
        (lambda: q.call("lambda a: a", 1, 2), SortError, "got 2"),
        (lambda: q.call("lambda a: a + 1", 1, sort="bool"), SortError, "expected bool"),
        (lambda: q.project(q.tuple_(x), 1), SortError, "no field 1"),
        (lambda: q.project("t", -1), UsageError, "from 0"),
        (lambda: q.let(x + 1, 1, x), SortError, "only a variable"),
        (lambda: q.let("x", p, x + 1), SortError, "the body uses it as int"),
        (lambda: q.function("x x", x), UsageError, "same name"),
        (lambda: q.mark(x, "m"), UsageError, "must be a string"),
    ],
)
def test_misuse(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("text", "free"),
    [
        ("b + a * b", "ba"),
        ("let x = y in x + z", "yz"),
        ("let x = x in x", "x"),
        ("(x + 1, lambda x: x + 1)", "x"),
        ("lambda x, y: lambda: x + y", ""),
    ],
)
def test_free_variables(text, free):
    assert [variable.value for variable in free_variables(parse(text))] == list(free)


def test_calling_and_indexing():
    f, t = var("f", "function"), var("t", "tuple")
    assert f(x, "y + 1", 2) is parse("f(x, y + 1, 2)")
    assert ~f(sort="bool") is parse("not f()")
    assert t[1] is parse("t[1]")
    assert q.tuple_(x, p)[1].sort == "bool"
    with pytest.raises(SortError, match="expected function"):
        x(1)
    with pytest.raises(SortError, match="expected tuple"):
        x[0]
    with pytest.raises(UsageError, match="must be an integer"):
        t[0:1]


@pytest.mark.parametrize("use", [iter, list, reversed, lambda t: 0 in t])
def test_indexing_does_not_make_an_expression_iterable(use):
    t = var("t", "tuple")
    assert not isinstance(t, Iterable)
    with pytest.raises(TypeError):
        use(t)
