"""Reading and writing each notation, without the engine."""

import random
import warnings

import pytest

import quotient as q
from notation_texts import AFFINE, ARITHMETIC, BITS, NAMES, expression
from quotient.ir import ops
from quotient.ir.errors import ParseError, UsageError
from quotient.ir.notations.foreign import NotationWarning
from quotient.rules.loader import parse_rules
from random_queries import value_at

READINGS = [
    ("c", "a / b % c", "truncmod(truncdiv(a, b), c)"),
    ("c", "!a == 1", "select(a == 0, 1, 0) == 1"),
    ("c", "a & 6 == 6", "a & select(6 == 6, 1, 0)"),
    ("c", "a < b == c < d", "(a < b) == (c < d)"),
    ("c", "a && b || !c", "a != 0 and b != 0 or c == 0"),
    ("c", "a ? b : c ? d : e", "select(a != 0, b, select(c != 0, d, e))"),
    ("c", "a ? b ? c : d : e + 1", "select(a != 0, select(b != 0, c, d), e + 1)"),
    ("c", "(a < b) & (c < d)", "a < b and c < d"),
    ("c", "~(a < b)", "~select(a < b, 1, 0)"),
    ("c", "((int)blockIdx.x) * 4 + (int)(x)", "`blockIdx.x` * 4 + x"),
    ("c", "static_cast<std::int64_t>(x) + (const long int)-y + (int(z) * int64_t(w))", "x + -y + z * w"),
    ("c", "(bool)x + true", "select(x != 0, 1, 0) + 1"),
    ("c", "4L + 5ll + 0x1f + 010 + 0b11 + 1'000 + 0", "4 + 5 + 31 + 8 + 3 + 1000 + 0"),
    ("c", "(size_t)blockIdx.x * 4u + (x & 31u)", "`blockIdx.x` * 4 + (x & 31)"),
    ("c", "a[i + 1] + b[i][a[j]]", "`a[]`(i + 1) + `b[][]`(i, `a[]`(j))"),
    ("c", "std::min(a, b) + std::max({a, b, c}) + abs(p.n)", "min(a, b) + max(a, b, c) + abs(`p.n`)"),
    ("c", "c10::div_floor_integer(a, 2L)", "a // 2"),
    ("c", "a /* rows */ * // times the\n b;", "a * b"),
    ("mlir", "-d0 floordiv 2 + d1 ceildiv 4 * 2 mod s0", "-d0 // 2 + ceildiv(d1, 4) * 2 % s0"),
    ("mlir", "%arg0 * 4 + symbol(%n)", "`%arg0` * 4 + `symbol(%n)`"),
    ("mlir", "0 <= d0 < 8 && s0 >= 1", "0 <= d0 < 8 and s0 >= 1"),
    ("sympy", "Eq(Mod(s0, 2), 0) & ~Ne(a, b) | (a < b)", "s0 % 2 == 0 and not a != b or a < b"),
    ("sympy", "p & ~r", "p and not r"),
    ("sympy", "Max(1, a, b) + Abs(Min(a, b))", "max(1, a, b) + abs(min(a, b))"),
    ("sympy", "FloorDiv(a, 2) + CleanDiv(a, b) + CeilDiv(a, 3) + (s0//2)", "a // 2 + a // b + ceildiv(a, 3) + s0 // 2"),
    ("sympy", "ModularIndexing(x, 4, n) + ModularIndexing(x, 1, 8) + PythonMod(x, n)", "x // 4 % n + x % 8 + x % n"),
    ("sympy", "Where(a < b, Identity(a + 1), b)", "select(a < b, a + 1, b)"),
    ("sympy", "Piecewise((a, p), (b, a < b), (0, True))", "select(p, a, select(a < b, b, 0))"),
    ("sympy", "-x**2 + 2**3**2", "-(x * x) + 512"),
    ("sympy", "floor(w/3 - 1/3) + ceiling(a/b)", "(w - 1) // 3 + ceildiv(a, b)"),
    ("sympy", "floor(a/2 + b/4)", "(a * 2 + b) // 4"),
    ("sympy", "s0/2 < n", "s0 < n * 2"),
    ("sympy", "TruncToInt(IntTrueDiv(a, b))", "truncdiv(a, b)"),
    ("sympy", "L['x'].size()[0] == 2*s0", "`L['x'].size()[0]` == 2 * s0"),
    (
        "tvm",
        "T.min(a, b) + T.if_then_else(p, a, T.Select(a < b, a, b))",
        "min(a, b) + select(p, a, select(a < b, a, b))",
    ),
    ("tvm", 'T.Cast("int64", x) * T.int64(-4) + T.cast(y, "int64")', "x * -4 + y"),
    ("tvm", 'T.Cast("int32", x < y) + T.Select(T.Cast("bool", x), 1, 2)', "select(x < y, 1, 0) + select(x != 0, 1, 2)"),
    ("tvm", "T.Div(a, b) + T.truncmod(a, b) + a // b", "truncdiv(a, b) + truncmod(a, b) + a // b"),
    ("tvm", "T.bitwise_and(T.shift_left(a, 2), b) >> 1", "(a << 2 & b) >> 1"),
    ("tvm", "T.likely(A[i, j] < 4) and not T.bool(True)", "`A[]`(i, j) < 4 and not True"),
    ("tvm", "T.ceildiv(a, b)", "(a + b - 1) // b"),
    ("tvm", "a if a < b else b + 1 if p else 0", "select(a < b, a, select(p, b + 1, 0))"),
]


@pytest.mark.parametrize(("notation", "text", "meaning"), READINGS)
def test_a_text_has_its_meaning(notation, text, meaning):
    assert q.parse(text, notation=notation) is q.parse(meaning)


REFUSALS = [
    ("c", "x * 1.5f", "1.5f", "float"),
    ("c", "x * 1e3", "1e3", "float"),
    ("c", "(float)x / 2", "float", "floating point"),
    ("c", "1 + sqrtf(x)", "sqrtf", "floating point"),
    ("c", "a[i++]", "++", "side effect"),
    ("c", "a--b", "--", "side effect"),
    ("c", "/* the index */ int i = x", "=", "side effect"),
    ("c", "x <<= 1", "<<=", "side effect"),
    ("c", "atomicAdd(p, 1)", "atomicAdd", "side effect"),
    ("c", "(a, b)", ",", "comma operator"),
    ("c", "1 + *p", "*", "pointer"),
    ("c", "&x", "&", "pointer"),
    ("c", "p->n", "->", "pointer"),
    ("c", "(int *)p", "*", "pointer"),
    ("c", "x * sizeof(int)", "sizeof", "sizeof"),
    ("c", "x / 4u", "x", "unsigned"),
    ("c", "(unsigned)(i - 1) < n", "(i - 1)", "unsigned"),
    ("c", "threadIdx.x - 1u", "threadIdx.x - 1u", "unsigned"),
    ("c", "threadIdx.x * 2654435761u", "threadIdx.x * 2654435761u", "unsigned"),
    ("c", "x & 0xfffffff0", "x & 0xfffffff0", "unsigned"),
    ("c", "1 + (short)x", "(short)x", "narrows"),
    ("c", "(int)(x * 4L)", "(int)(x * 4L)", "narrows"),
    ("c", "(char)300", "(char)300", "does not fit"),
    ("c", "(index_t)(x)", "(", "only a name"),
    ("c", "static_cast<T>(x)", "T", "integer type"),
    ("c", "09", "09", "not octal"),
    ("c", "99999999999999999999999", "99999999999999999999999", "too large"),
    ("c", "x /* + 1", "/*", "never closed"),
    ("c", "a ? b", "", "expected `:`"),
    ("c", "min(a)", "min(a)", "2 arguments"),
    ("c", "x \N{MINUS SIGN} 1", "\N{MINUS SIGN}", "unexpected character"),
    ("mlir", "d0 / 2", "/", "no `/`"),
    ("mlir", "d0 % 2", "%", "no `%`"),
    ("mlir", "min(d0, d1)", "min", "not affine"),
    ("mlir", "affine_map<(d0, d1) -> (d0 * (d1 + 1))>", "d0 * (d1 + 1)", "not affine"),
    ("mlir", "affine_map<(d0)[s0] -> (s0 mod d0)>", "s0 mod d0", "not affine"),
    ("mlir", "affine_map<(d0) -> (d0 + s0)>", "s0", "neither a dimension nor a symbol"),
    ("mlir", "affine_map<(d0) -> (d0 >= 0)>", "d0 >= 0", "expected int"),
    ("mlir", "affine_set<(d0) : (d0)>", "d0", "comparison"),
    ("mlir", "affine_map<(d0)[d0] -> (d0)>", "d0", "twice"),
    ("mlir", "affine_map<(d0) -> (d0)", "", "expected `>`"),
    ("sympy", "1 + s0/2", "1 + s0/2", "fraction"),
    ("sympy", "x*0.5", "0.5", "float"),
    ("sympy", "floor(sqrt(x))", "sqrt", "floating point"),
    ("sympy", "2**n", "2**n", "exponent"),
    ("sympy", "x**1000", "x**1000", "too large"),
    ("sympy", "x < oo", "oo", "not an integer"),
    ("sympy", "Piecewise((a, a < b))", "Piecewise((a, a < b))", "no value"),
    ("sympy", "x > 0 & y > 0", "0", "expected bool"),
    ("tvm", "a / b", "/", "no `/`"),
    ("tvm", "T.float32(1)", "T.float32", "floating point"),
    ("tvm", 'T.Cast("float16", x)', '"float16"', "floating point"),
    ("tvm", 'T.Cast("int32", n * T.int64(4))', 'T.Cast("int32", n * T.int64(4))', "narrows"),
    ("tvm", "x * T.uint32(4)", "x * T.uint32(4)", "unsigned"),
    ("tvm", "A[0:4]", ":", "vector"),
    ("tvm", "T.popcount(x)", "T.popcount", "not supported"),
]


@pytest.mark.parametrize(("notation", "text", "place", "cause"), REFUSALS)
def test_what_we_cannot_mean_is_refused_at_its_place(notation, text, place, cause):
    with pytest.raises(ParseError) as raised:
        q.parse(text, notation=notation)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.span.source.text, diagnostic.span.text) == (text, place)
    assert cause in diagnostic.message


WRITINGS = [
    (
        "c",
        "select(a < b and not p == 0, a & b | 3, truncdiv(-a, 4) << 1)",
        "a < b && !(p == 0) ? (a & b) | 3 : (-a / 4) << 1",
    ),
    ("c", "a // 4", "a / 4 - (a % 4 < 0)"),
    ("c", "a % 4", "a % 4 + (a % 4 < 0 ? 4 : 0)"),
    ("c", "a + -2147483648", "a + (-2147483647 - 1)"),
    ("c", "truncdiv(`threadIdx.x`, 4) + `blockIdx.x`", "threadIdx.x / 4 + blockIdx.x"),
    ("c", "truncdiv(`threadIdx.x` - 1, 4)", "(int)(threadIdx.x - 1) / 4"),
    ("c", "`threadIdx.x` < n", "(int)threadIdx.x < n"),
    ("c", 'mark("long", a * b + (c << 2) + abs(a))', "(long)a * b + ((long)c << 2L) + (a < 0L ? -((long)a) : a)"),
    ("mlir", "d0 // 8 * 8 + ceildiv(d0 + 1, 4) % 2", "(d0 floordiv 8) * 8 + ((d0 + 1) ceildiv 4) mod 2"),
    ("sympy", "(a + 1) // (b * 2) * 3 == a % 4 or not a < b", "Eq(floor((a + 1)/(b*2))*3, Mod(a, 4)) | ~(a < b)"),
    ("sympy", "select(p, 1, select(r, 2, 3))", "Piecewise((1, p), (2, r), (3, True))"),
    ("sympy", "not True", "False"),
    ("tvm", "select(a < b, truncdiv(a, 2), min(a, b))", "T.if_then_else(a < b, T.truncdiv(a, 2), T.min(a, b))"),
    ("tvm", "n != 0 and a // n < 4", "T.if_then_else(n != 0, a // n < 4, T.bool(False))"),
]


@pytest.mark.parametrize(("notation", "text", "written"), WRITINGS)
def test_an_expression_is_written(notation, text, written):
    assert q.to_text(q.parse(text), notation=notation) == written


@pytest.mark.parametrize(
    ("notation", "text"),
    [
        ("c", "std::min(a, b) + c10::div_floor_integer(a, b) + p[i][j]"),
        ("mlir", "#map3 = affine_map<(d0, d1)[s0, unused] -> (d1, d0 * s0)>"),
        ("mlir", "affine_map<(d0) -> (d0)>"),
        ("mlir", "affine_map<() -> ()>"),
        ("mlir", "affine_set<(d0)[s0] : (d0 - 10 >= 0, d0 mod s0 == 0)>"),
        ("mlir", "affine_set<(d0) : (d0 >= 0)>"),
        ("sympy", "Where(a < b, (a//2), PythonMod(a, b))"),
        ("tvm", "T.Select(a < b and a // b < 2, A[i, j], 0)"),
    ],
)
def test_a_text_comes_back_with_its_own_words(notation, text):
    assert q.to_text(q.parse(text, notation=notation), notation, like=text) == text


@pytest.mark.parametrize(
    ("notation", "text"),
    [
        ("c", "(a, b)"),
        ("c", "?"),
        ("c", "`a b`"),
        ("c", "long + 1"),
        ("c", "a + 0x10000000000000000"),
        ("c", "sqrt(a)"),
        ("mlir", "min(a, b)"),
        ("mlir", "mod + 1"),
        ("sympy", "let a = 1 in a"),
        ("tvm", "f(a)"),
    ],
)
def test_what_a_notation_lacks_is_not_written(notation, text):
    with pytest.raises(UsageError, match="cannot write"):
        q.to_text(q.parse(text), notation=notation)


@pytest.mark.parametrize("notation", ["c", "mlir", "sympy", "tvm"])
def test_what_is_written_reads_back_with_the_same_values(notation):
    rng = random.Random(1)
    for number in range(150):
        if notation == "mlir":
            expr = expression(rng, 4, AFFINE)
        else:
            expr = expression(rng, 3, ARITHMETIC + BITS, ops.INT if number % 3 else ops.BOOL)
        again = q.parse(q.to_text(expr, notation), notation=notation)
        for _ in range(6):
            point = {name: rng.randint(-9, 9) for name in NAMES}
            assert value_at(expr, point) in (None, value_at(again, point)), (expr, point)


@pytest.mark.parametrize("notation", ["c", "mlir", "sympy", "tvm"])
def test_a_damaged_text_is_read_or_gets_a_parse_error(notation):
    rng = random.Random(2)
    texts = [text for own, text, *_ in READINGS + REFUSALS if own == notation]
    for _ in range(1500):
        text, other = rng.choice(texts), rng.choice(texts)
        cut, start = rng.randrange(len(text)), rng.randrange(len(other))
        damaged = text[:cut] + other[start : start + rng.randrange(8)] + text[cut + rng.randrange(8) :]
        with warnings.catch_warnings(action="ignore"):
            try:
                q.parse(damaged, notation=notation)
            except ParseError as error:
                assert error.diagnostics[0].span.source.text == damaged


def test_depth_is_not_limited_by_the_stack():
    text = "a ? 1 : " * 3000 + "b"
    assert q.to_text(q.parse(text, notation="c"), "c") == text.replace("a", "a != 0")


def test_declared_operators_are_called_by_name():
    rules = parse_rules("op pick(bool, int) -> int", "pick.rules")
    assert q.to_text(q.parse("pick(a, a < b)", rules, notation="c"), "c") == "pick(a != 0, a < b)"


def test_an_unknown_notation_is_refused():
    for use in (lambda: q.parse("a", notation="rust"), lambda: q.to_text(q.parse("a"), notation="rust")):
        with pytest.raises(UsageError, match="'c' or 'mlir'"):
            use()


@pytest.mark.parametrize(
    ("notation", "text", "note"),
    [
        (None, "Mod(s0, 2)", "--notation sympy"),
        (None, "1 + ModularIndexing(x, 1, 4)", "--notation sympy"),
        (None, "(int)(x) + 1", "--notation c"),
        (None, "a < 1 && !(x + 1) == 1", "--notation c"),
        ("c", "x // 4", "is a comment"),
        ("c", "0 <= i < n", "no chains"),
        ("c", "hash(x)", "unknown function"),
    ],
)
def test_a_likely_misreading_is_warned_of_at_the_callers_line(notation, text, note):
    for _ in range(2):  # the second time from the parser's cache
        with pytest.warns(NotationWarning, match=note) as caught:
            q.parse(text, notation=notation)
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_other_texts_give_no_warning():
    for text in ("!(x == 1) && y != 2", "!p || x == 1", "not x == 1", "Mod + f(x)  # Eq(a, b)", "(Mod)(a, b)"):
        q.parse(text)
    q.parse("Mod(a, b)", parse_rules("op Mod(int, int) -> int", "mod.rules"))
    q.parse("(0 <= i) < n  // the first row", notation="c")


@pytest.mark.parametrize(
    ("text", "notation"),
    [("T.min(a, b)", "tvm"), ("d0 floordiv 2", "mlir"), ("FloorDiv(a, b)", "sympy"), ("(int)x / 4", "c")],
)
def test_an_error_names_the_notation_that_the_text_looks_like(text, notation):
    with pytest.raises(ParseError, match=f"--notation {notation}"):
        q.parse(text)
