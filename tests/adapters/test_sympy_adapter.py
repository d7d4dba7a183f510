import subprocess
import sys

import pytest

import quotient as q
from quotient.ir import ops
from random_queries import Case, cases, index_case, points, random_case, value_at

sympy = pytest.importorskip("sympy")

from sympy import Abs, And, Eq, Max, Min, Mod, Or, Piecewise, Rational, Symbol, ceiling, floor  # noqa: E402

from quotient.adapters.sympy import Converter, simplify  # noqa: E402

i, j, x, y = sympy.symbols("i j x y", integer=True)
n = Symbol("n", integer=True, positive=True)
k = Symbol("k", integer=True, nonnegative=True)
r, p = Symbol("r", real=True), Symbol("p")
f, g = sympy.Function("f", integer=True), sympy.Function("g")
whole = 4 * floor(x / 4) + Mod(x, 4)  # x, which SymPy does not see


@pytest.mark.parametrize(
    ("expr", "assume", "wanted"),
    [
        (whole, None, x),
        (floor((i * n + j) / n), [j >= 0, j < n], i),
        (floor((4 * i + j) / 4), "0 <= j < 4", i),
        (floor(floor(x / 2) / 3), None, floor(x / 6)),
        (floor(x / 2 + Rational(1, 2)) + floor(x / 2), None, x),
        (ceiling(x / 2) + floor(x / 2), None, x),
        (x - n * floor(x / n), None, Mod(x, n)),
        (floor(k / (k + n)), None, 0),
        (floor(x / n**2) - floor(floor(x / n) / n), None, 0),
        ((x + 1) ** 2 - x**2 - 2 * x, None, 1),
        (Max(x, y) + Min(x, y) - y, None, x),
        (Abs(x), x < 0, -x),
        (Piecewise((x, x < y), (y, True)), None, Min(x, y)),
        (Piecewise((whole, p), (y, True)), None, Piecewise((x, p), (y, True))),
        (Mod(x, 4) < 4, None, sympy.true),
        (And(x < 3, x < 5), None, x < 3),
        (Or(x < 3, x > 1), None, sympy.true),
        (Eq(whole, x + 1), None, sympy.false),
        (Mod(Symbol("e", even=True) + x, 2, evaluate=False), None, Mod(x, 2)),
        (f(whole) - f(x), None, 0),
        (g(whole) * r, None, g(x) * r),
        (floor(r * whole), None, floor(r * x)),
        (2**whole, None, 2**x),
        (Piecewise((r, whole < 3), (whole, True)), None, Piecewise((r, x < 3), (x, True))),
        (sympy.IndexedBase("A")[whole], None, sympy.IndexedBase("A")[x]),
        (Mod(f(x), 4), [f(x) >= 0, f(x) < 4], f(x)),
        (7, None, 7),
    ],
    ids=str,
)
def test_results(expr, assume, wanted):
    assert simplify(expr, assume=assume) == wanted


@pytest.mark.parametrize(
    "expr",
    [
        4 * floor(r / 4) + Mod(r, 4),
        floor(p) - p,
        Mod(x / 2, 1),
        floor(x * 0.5),
        And(r > 0, r < 1),
        Max(x, r),
        Piecewise((1, x > 0)),
        sympy.Sum(whole, (x, 0, n)),
        x**1000,
        floor(x / y),
        Min(x, sympy.oo, evaluate=False),
    ],
    ids=str,
)
def test_what_stays(expr):
    assert simplify(expr) == expr


def test_symbols_of_one_name_stay_distinct():
    positive, dummy = Symbol("x", integer=True, positive=True), sympy.Dummy("x", integer=True)
    assert simplify(whole - positive + dummy) == x - positive + dummy
    assert simplify(Max(x, 0) + Max(positive, 0, evaluate=False)) == Max(x, 0) + positive
    with pytest.raises(q.QuotientError, match="several variables are named `x`"):
        simplify(x - positive, assume="x > 0")


@pytest.mark.parametrize(
    "text",
    [
        "(x % 3 * 2) % 5",
        "(x % 3 * y) % 3",
        "-(x % 5) % 7",
        "select(x % 3 * 2 % 5 < 2, x, y)",
        "truncdiv(y, select(x != x, truncdiv(8, x - x), y))",
        "select(select(x == x, x < 0, x > 3), 1, 2)",
    ],
)
def test_sympys_own_evaluation_does_not_touch_a_result(text):
    converter, expr = Converter(), q.parse(text)
    converter.to_quotient(x + y)
    written = converter.from_quotient(expr)
    for a in range(-6, 7):
        assert at(written, {x: a, y: 2}) == value_at(expr, {"x": a, "y": 2})


def test_a_division_stays_behind_its_condition():
    expr = Piecewise((0, Eq(y, 0)), (1, floor(whole / y) > 2), (0, True))
    assert [simplify(expr).subs({x: 9, y: b}) for b in (0, 1, 9)] == [0, 1, 0]


@pytest.mark.parametrize("text", ["y == 0 or x % y < 2", "y == 0 or x % y < 2 or x > 5"])
def test_logic_that_protects_a_division_is_not_written(text):
    converter = Converter()
    converter.to_quotient(x + y)
    with pytest.raises(q.QuotientError, match="not lazy"):
        converter.from_quotient(q.parse(text))


def test_a_dead_piece_that_sympy_cannot_evaluate():
    text = "truncdiv(8, select(x != x, truncdiv(-8, x - x), y))"
    assert check_against_sympy(Case(q.parse(text), (), {"x": 3, "y": -3}))


def test_depth_and_sharing():
    deep, shared = x, x
    for _ in range(3000):
        deep = Mod(deep, 7, evaluate=False)
    for _ in range(60):
        shared = sympy.Add(shared, shared, evaluate=False)
    assert simplify(deep) == Mod(x, 7)
    assert simplify(shared) == 2**60 * x


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simplify("x + 1"), "expected a SymPy expression"),
        (lambda: simplify(x, assume=[x + 1]), "must be a condition"),
        (lambda: simplify(x, assume=x == 1), "Python bool"),
        (lambda: simplify(n + x, assume="n < 0"), "contradict"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(q.QuotientError, match=message):
        call()


def test_torch_is_not_imported():
    code = "import sys, quotient.adapters.sympy as s; s.simplify(1); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def at(expr, point):
    """SymPy's value. Only numbers reach its functions, and only in the pieces that are chosen."""
    if isinstance(expr, Piecewise):
        return at(next(value for value, condition in expr.args if at(condition, point)), point)
    return expr.func(*(at(arg, point) for arg in expr.args)) if expr.args else sympy.sympify(point.get(expr, expr))


def check_against_sympy(case, classes=()):
    converter = Converter()
    symbols = {
        name: Symbol(name, integer=True, nonnegative=q.prove(f"{name} >= 0", assume=case.assumptions) or None)
        for name in case.witness
    }
    for known in (*symbols.values(), *classes):
        converter.to_quotient(known)
    try:
        expr, *facts = map(converter.from_quotient, (case.expr, *case.assumptions))
    except q.QuotientError as error:
        assert "not lazy" in str(error)
        return False
    result = simplify(expr, assume=facts)
    for point in points(case, 10):
        if (value := value_at(case.expr, point)) is not None:
            theirs = {symbols[name]: number for name, number in point.items()}
            assert at(expr, theirs) == at(result, theirs) == sympy.sympify(value), (case, point, result)
    return True


@pytest.mark.parametrize(("make", "count"), [(random_case, 100), (index_case, 10)])
def test_random_expressions_have_the_same_values(make, count):
    assert sum(map(check_against_sympy, cases(make, count, seed=7))) > count * 0.8


@pytest.mark.parametrize("name", [name for name, op in ops.BUILTIN.items() if op.divides])
@pytest.mark.parametrize("divisor", ["y", "3", "-3"])
def test_each_division_at_each_sign(name, divisor):
    converter, expr = Converter(), q.parse(f"{name}(x, {divisor})")
    converter.to_quotient(x + y)
    written = converter.from_quotient(expr)
    for a in range(-7, 8):
        for b in (-3, -1, 1, 2):
            assert at(written, {x: a, y: b}) == value_at(expr, {"x": a, "y": b})


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch.utils._sympy.functions")


def test_torch_results(torch):
    div, index = torch.FloorDiv, torch.ModularIndexing
    assert simplify(div(k, 4) * 4 + index(k, 1, 4)) == k
    assert simplify(div(k, n) * n + torch.Mod(k, n)) == k
    assert simplify(div(x, y) * y + torch.PythonMod(x, y)) == x
    assert simplify(index(k, 4, 8) * 4 + index(k, 1, 4)) == index(k, 1, 32)
    assert simplify(index(k, 4, 8), assume=k < 32) == div(k, 4)
    assert simplify(x - div(x, 4) * 4) == torch.PythonMod(x, 4)
    assert simplify(k - div(k, 4) * 4) == torch.Mod(k, 4)
    assert simplify(torch.CeilDiv(x, 2) + div(x, 2)) == x
    assert simplify(torch.Max(whole, y)) == torch.Max(x, y)
    assert simplify(torch.Where(x < y, x, y)) == torch.Min(x, y)
    assert simplify(torch.Identity(whole)) == torch.Identity(x)


@pytest.mark.parametrize("remainder", ["Mod", "ModularIndexing"])
def test_torchs_remainders_need_their_signs_proved(torch, remainder):
    expr = torch.FloorDiv(x, 4) * 4 + (torch.Mod(x, 4) if remainder == "Mod" else torch.ModularIndexing(x, 1, 4))
    assert simplify(expr) == expr
    assert simplify(expr, assume=x >= 0) == x


def test_torchs_own_evaluation_does_not_touch_a_result(torch):
    converter = Converter()
    converter.to_quotient(torch.FloorDiv(x, y))
    written = converter.from_quotient(q.parse("x // 2 // y"))  # torch makes it x // (2 * y), which is -1 here
    assert at(written, {x: 1, y: -1}) == 0


def test_torchs_bit_operators(torch):
    both, either, xor = (getattr(torch, f"BitwiseFn_bitwise_{name}") for name in ("and", "or", "xor"))
    assert simplify(both(32 * i + j, 31), [j >= 0, j < 32]) == j
    assert simplify(torch.FloorDiv(either(8 * i, j), 8), [j >= 0, j < 8]) == i
    assert simplify(xor(xor(x, y), both(y, -1))) == x
    assert simplify(both(both(x, 255), 60)) == both(x, 60)
    assert simplify(torch.RShift(torch.LShift(i, k) + j, k), [j >= 0, j < torch.LShift(1, k)]) == i
    assert simplify(torch.LShift(whole, k)) == torch.LShift(x, k)


def test_shifts_and_low_masks_are_written_as_arithmetic():
    converter = Converter()
    converter.to_quotient(x + k)
    written = converter.from_quotient(q.parse("(~x << 2) + (x >> k) + (x & 7)"))
    assert written.subs({x: -13, k: 2}).doit() == (~-13 << 2) + (-13 >> 2) + (-13 & 7)
    with pytest.raises(q.QuotientError, match="bitxor"):
        converter.from_quotient(q.parse("x ^ k"))


def test_torchs_infinity_is_no_integer(torch):
    expr = torch.Min(x, torch.int_oo, evaluate=False)
    assert Converter().to_quotient(expr).sort != "int"


@pytest.mark.parametrize(("make", "count"), [(random_case, 60), (index_case, 10)])
def test_random_expressions_in_torchs_classes(torch, make, count):
    classes = (torch.FloorDiv(i, j), torch.ModularIndexing(i, j, 3))
    assert sum(check_against_sympy(case, classes) for case in cases(make, count, seed=8)) > count * 0.8


def test_classes_are_known_by_name_and_taken_from_the_input():
    div, up = (type(name, (sympy.Function,), {"is_integer": True}) for name in ("FloorDiv", "CeilDiv"))
    assert simplify(div(div(x, 2), 3)) == div(x, 6)
    assert simplify(up(whole, n)) == up(x, n)
    assert simplify(up(x, y) + div(-x, y)) == up(x, y) + div(-x, y)  # torch's is not a ceiling where y < 0
    unrelated = sympy.Function("FloorDiv", integer=True)
    assert simplify(unrelated(x, 1)) == unrelated(x, 1)


def test_a_division_stays_behind_its_where(torch):
    inner = torch.Where(torch.FloorDiv(x, y) > 3, i, j)
    assert not simplify(torch.Where(sympy.Ne(y, 0), inner, j)).has(And)
    guarded = torch.Where(sympy.Ne(y, 0), torch.FloorDiv(whole, y), j)
    assert simplify(guarded) == torch.Where(sympy.Ne(y, 0), torch.FloorDiv(x, y), j)


@pytest.mark.parametrize("text", ["select(x < y, i < j, i > 5)", "(x < y) == (i < j)", "(x < y) != (i < j)"])
def test_only_logic_that_torch_prints_is_written(torch, text):
    converter = Converter()
    converter.to_quotient(torch.FloorDiv(x, y) + i + j)
    written = converter.from_quotient(q.parse(text))
    assert not written.has(sympy.ITE, sympy.Xor, sympy.Equivalent)
    assert q.prove(q.eq(converter.to_quotient(written), q.parse(text)), smt=True)


def test_a_mod_gets_no_negative_dividend():
    expr = Mod(k + n - 1, n, evaluate=False)
    assert simplify(expr) == expr


def test_any_class_of_torchs_shows_that_it_is_torch(torch):
    for term in (torch.Identity(y), torch.PowByNatural(n, k)):
        assert simplify(x - 4 * floor(x / 4) + term) == torch.PythonMod(x, 4) + term
