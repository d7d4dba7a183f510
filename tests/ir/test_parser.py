import pytest

from quotient.ir import build, limits, ops
from quotient.ir.errors import LimitError, SortError, UsageError
from quotient.ir.expr import FALSE, TRUE, const, var
from quotient.ir.parser import parse, parse_together
from quotient.ir.scope import free_variables
from quotient.rules.loader import parse_rules

a, b, c, x = build.variables("a b c x")
p, q, r = build.variables("p q r", sort="bool")
LANGUAGE = parse_rules("sort Tensor\nop transpose(Tensor) -> Tensor cost 5\nop rand() -> int impure")


def sorts(*exprs):
    return {variable.value: variable.sort for variable in free_variables(*exprs)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * c", a + b * c),
        ("a - b - c", (a - b) - c),
        ("a // b % c * x", ((a // b) % c) * x),
        ("-a * b", (-a) * b),
        ("-2 * x", const(-2) * x),
        ("a * -b // c", (a * (-b)) // c),
        ("-3", const(-3)),
        ("- -3", const(3)),
        ("not a < b and p or q", (~(a < b) & p) | q),
        ("p or q and r", p | (q & r)),
        ("!(a < b) && true || false", (~(a < b) & TRUE) | FALSE),
        ("0 <= a < b <= c", (const(0) <= a) & (a < b) & (b <= c)),
        ("p and a < b < c", p & ((a < b) & (b < c))),
        ("a == b != c", build.eq(a, b) & build.ne(b, c)),
        ("(a < b) == p", build.eq(a < b, p)),
        ("floordiv(a, b) + floormod(a, b)", a // b + a % b),
        ("min(a, b, c, x,)", build.min(build.min(build.min(a, b), c), x)),
        ("0x10 + 1_000", const(16) + 1000),
        ("\ta +\r\n b\N{NO-BREAK SPACE}", a + b),
        ("min + mark * any", var("min") + var("mark") * var("any")),
        ("größe + 長さ + लंबाई", var("größe") + var("長さ") + var("लंबाई")),
        ("`threadIdx.x` + `a` + `in` + `\\``", var("threadIdx.x") + a + var("in") + var("`")),
        ("(a)", a),
        ("()", build.tuple_()),
        ("(a,)", build.tuple_(a)),
        ("(a, b,)[1]", build.project(build.tuple_(a, b), 1)),
        ("-t[0]", -build.project("t", 0)),
        ("f(a)(b)", build.call(build.call("f", a, sort="function"), b)),
        ("let x = a in x + 1", build.let(x, a, x + 1)),
        ("a + let x = b in x * c", a + build.let(x, b, x * c)),
        ("let x = let a = 1 in a in x", build.let(x, build.let(a, 1, a), x)),
        ("f(lambda a, b: a, c)", build.call("f", build.function([a, b], a), c)),
        ("lambda: None", build.function([], build.none())),
        ("mark('a\\n\"', x)", build.mark('a\n"', x)),
    ],
)
def test_reads_the_tree_that_python_would(text, expected):
    assert parse(text) is expected


def test_every_any_is_fresh():
    fields = parse("(?, ?, Any, Any(), any())").args
    assert [field.op for field in fields] == [ops.ANY] * 5
    assert len(set(fields)) == 5
    for text in ("?", "Any"):
        assert parse(text) is not parse(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a == b", {"a": "int", "b": "int"}),
        ("a == b and b", {"a": "bool", "b": "bool"}),
        ("select(c, a, b < 1)", {"c": "bool", "a": "bool", "b": "int"}),
        ("not (a, b)[1]", {"a": "int", "b": "bool"}),
        ("(lambda y: not y)(a)", {"a": "bool"}),
        ("(lambda f: f(a))(lambda y: not y)", {"a": "bool"}),
        ("let y = a in y or b", {"a": "bool", "b": "bool"}),
        ("(let a = True in a) and a > 0", {"a": "int"}),
        ("let a = a > 0 in not a", {"a": "int"}),
        ("t[0] + f(None)", {"t": "tuple", "f": "function"}),
        ("f(f)", {"f": "function"}),
        ("t == (t,)", {"t": "tuple"}),
        ("transpose(A) == B", {"A": "Tensor", "B": "Tensor"}),
    ],
)
def test_sorts_are_inferred(text, expected):
    assert sorts(parse(text, LANGUAGE)) == expected


@pytest.mark.parametrize(
    ("text", "sort"),
    [("f(x)", "int"), ("(x, x < 1)[1]", "bool"), ("let f = lambda y: (y,) in f(1)", "tuple"), ("None", "none")],
)
def test_result_sorts(text, sort):
    assert parse(text).sort == sort


def test_a_required_sort_takes_part_in_inference():
    assert parse("p", sort="bool") is p
    assert parse("f(x)", sort="bool") is build.call("f", x, sort="bool")
    assert parse("A", LANGUAGE, sort="Tensor") is var("A", "Tensor")
    with pytest.raises(UsageError, match="unknown sort 'boolean'"):
        parse("p", sort="boolean")


def test_declared_operators_need_their_rules():
    assert parse("transpose(A)", LANGUAGE).op is LANGUAGE.operators[0]
    assert parse("transpose(A)").op is ops.CALL
    assert parse("(rand)()", LANGUAGE).op is ops.CALL


@pytest.mark.parametrize("name", ["sin", "map", "Add", "f", "mask", "fabs", "mod", "maximum", "select2", "transpose_"])
def test_other_names_are_calls(name):
    assert parse(f"{name}(x)", LANGUAGE) is build.call(var(name, "function"), x)


def test_a_lookalike_can_be_called_on_purpose():
    assert parse("(maxx)(x)") is parse("`maxx`(x)") is build.call(var("maxx", "function"), x)
    assert parse("lambda maxx: maxx(x)").args[1] is parse("(maxx)(x)")


def test_a_query_and_its_assumptions_share_their_variables():
    assert parse("p") is var("p")  # what the cache now holds must not leak into the next lines
    assert parse_together([("p", None), ("p", "bool")]) == [p, p]
    assert parse_together([("q == r", None), (q, "bool")]) == [build.eq(q, r), q]
    assert [expr.sort for expr in parse_together([("f(x)", None), ("f(0)", "bool")])] == ["bool", "bool"]
    assert parse_together([("p", ops.SAME), ("a < b", ops.SAME)]) == [p, a < b]


def test_a_bound_variable_fixes_no_sort_outside():
    assert parse_together([(build.let(p, a < b, p), None), ("p > 0", "bool")])[1] is (var("p") > 0)


def test_values_that_are_not_text():
    with pytest.raises(SortError, match="<assumption 1>: expected bool, but x is int"):
        parse_together([("a", None), (x, "bool")])
    with pytest.raises(SortError, match=r"q\.eq"):
        parse_together([("a", None), (a == b, "bool")])
    with pytest.raises(SortError, match="got bytes"):
        parse(b"x")
    with pytest.raises(UsageError, match="load_rules"):
        parse("x", "my.rules")


@pytest.mark.parametrize(
    ("opening", "closing", "depth"),
    [("(", ")", 1), ("-", "", 50_001), ("", " + 1", 50_001), ("min(1, ", ")", 50_001), ("let x = x in ", "", 50_001)],
)
def test_depth_needs_no_recursion(opening, closing, depth):
    assert parse(opening * 50_000 + "x" + closing * 50_000).depth == depth


def test_the_longest_literal():
    digits = "9" * limits.MAX_DIGITS
    assert parse("-" + digits).value == 1 - 10**limits.MAX_DIGITS
    assert str(parse("-" + digits)) == "-" + digits
    for text in (digits + "9", "0x" + "f" * (limits.MAX_DIGITS - 2)):
        with pytest.raises(LimitError, match="20,000 digits"):
            parse(text)


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_DEPTH", "deeper"), ("MAX_NODES", "nodes"), ("MAX_FILE_BYTES", "longer")]
)
def test_limits(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 100)
    assert parse("-" * 99 + "x").depth == 100
    with pytest.raises(LimitError, match=message):
        parse("-" * 100 + limit[4])


def test_a_flood_of_tokens_is_refused_before_it_is_parsed():
    with pytest.raises(LimitError, match="tokens"):
        parse("(" * 2_000_001)
