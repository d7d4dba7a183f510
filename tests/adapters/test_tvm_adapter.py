import runpy
from pathlib import Path

import pytest

import quotient as q
from quotient.ir import ops
from quotient.ir.expr import postorder
from random_queries import cases, index_case, points, random_case, value_at

tvm = pytest.importorskip("tvm")

import tvm_ffi  # noqa: E402
from tvm import tirx  # noqa: E402

from quotient.adapters.tvm import Converter, simplify  # noqa: E402

i, j, n, x, y = (tirx.Var(name, "int32") for name in "ijnxy")
wide = tirx.Var("wide", "int64")
p = tirx.Var("p", "bool")
A, F = tirx.decl_buffer((99,), "int32", name="A"), tirx.decl_buffer((99,), "float32", name="F")
effect = tirx.call_extern("int32", "next")


def same(got, wanted):
    assert tvm_ffi.structural_equal(got, wanted), f"{got} is not {wanted}"


def int32(value):
    return tirx.IntImm("int32", value)


def int64(value):
    return tirx.Cast("int64", value)


@pytest.mark.parametrize("assume", [[j >= 0, j < 4], tirx.all(j >= 0, j < 4), "0 <= j < 4", ["j >= 0", j < 4]])
def test_the_callers_variable_comes_back(assume):
    assert simplify((i * 4 + j) // 4, assume=assume).same_as(i)


def test_variables_of_one_name_stay_distinct():
    other = tirx.Var("x", "int32")
    same(simplify(x + other - x), other)
    same(simplify(x - other), x - other)
    with pytest.raises(q.QuotientError, match="several variables are named `x`"):
        simplify(x - other, assume="x > 0")


def test_a_name_that_only_the_text_has_is_never_returned():
    same(simplify(x * y + 1 + (i - i), assume="x * y + 1 == m"), x * y + 1)
    same(simplify(x % 8, assume=["0 <= x < m", "m <= 8"]), x)


def test_dtypes_are_kept():
    same(simplify(wide + 3 - wide), tirx.IntImm("int64", 3))
    same(simplify(x + 3 - x), int32(3))
    same(simplify(x % 4 < 4), tirx.IntImm("bool", 1))
    same(simplify(tirx.Select(wide < 3, x + y - y, j)), tirx.Select(wide < 3, x, j))
    same(simplify(x == x + 0 * y), tirx.IntImm("bool", 1))


def test_facts_reach_a_widened_variable():
    same(simplify((wide * 4 + j) // 4, assume=[j >= 0, j < 4]), wide)
    same(simplify(j % wide, assume=[j >= 0, j < wide]), int64(j))
    same(simplify(int64((i * 4 + j) // 4) - int64(i), assume="0 <= j < 4"), tirx.IntImm("int64", 0))


def test_wide_arithmetic_is_never_narrowed():
    result = simplify(int64(i) * int64(j) + wide < wide + 5)
    assert [str(side.ty.dtype) for side in (result.a, result.b)] == ["int64", "int64"]
    assert "wide" not in str(result)


@pytest.mark.parametrize(
    "expr",
    [
        tirx.Cast("int32", wide + 1) - tirx.Cast("int32", wide),
        tirx.Cast("int32", tirx.Cast("int8", x)) - x,
        (tirx.Var("u", "uint32") * 4) // 4,
        tirx.Var("b", "int8") * tirx.IntImm("int8", 4) // tirx.IntImm("int8", 4),
        F[i] + F[j] - F[j],
        F[i] == F[i],
        tirx.Ramp(x, 1, 4) - tirx.Ramp(x, 1, 4),
        A[i] - A[j],
        effect - effect,
        tirx.Mul(effect, int32(0)),
        tirx.Select(tirx.IntImm("bool", 0), effect, y),
        A[i] + effect - A[i],
        tirx.call_pure_extern("int32", "f", x) - tirx.call_pure_extern("int32", "g", x),
        tirx.Cast("int32", F[i] * 2.0) - tirx.Cast("int32", F[i] * 3.0),
    ],
    ids=str,
)
def test_opaque_terms_stay(expr):
    same(simplify(expr), tvm.runtime.convert(expr))


def test_equal_pure_terms_are_one_and_their_operands_are_simplified():
    same(simplify(A[x + y - y] - A[x]), int32(0))
    same(simplify(tirx.popcount(x + y - y) - tirx.popcount(x)), int32(0))
    same(simplify(F[A[(i * 4 + j) // 4]] * 2.0, assume="0 <= j < 4"), F[A[i]] * 2.0)
    same(simplify(F[tirx.Ramp(x + y - y, 1, 4)]), F[tirx.Ramp(x, 1, 4)])
    same(simplify(tirx.call_extern("int32", "f", x + y - y)), tirx.call_extern("int32", "f", x))
    same(simplify(A[i + j - j] % 4, assume=[A[i + j - j] >= 0, A[i] < 4]), A[i])


def test_binders_keep_their_variables():
    same(simplify(tirx.Let(x, i + j - j, x + y - y), assume=x == 3), tirx.Let(x, i, int32(3)))
    k = tvm.te.reduce_axis((0, 9), "k")
    total = tirx.sum(A[k + j - j], axis=k)
    assert simplify(total).same_as(total)


def test_what_may_fail_stays_behind_a_lazy_condition():
    lazy = tirx.if_then_else
    same(simplify(lazy(n != 0, x // n + y - y, 0)), lazy(n != 0, x // n, 0))
    same(simplify(lazy(i < n, A[i] + y - y, 0)), lazy(i < n, A[i], 0))
    same(simplify(lazy(p, effect, y - y)), lazy(p, effect, 0))
    false = tirx.IntImm("bool", 0)
    same(simplify(lazy(i < n, A[i] + y < y, false)), lazy(i < n, A[i] < 0, false))


def test_what_was_eager_stays_eager():
    same(simplify(tirx.Select(p, x // n + y - y, A[i])), tirx.Select(p, x // n, A[i]))
    same(simplify(tirx.And(p, x // n + y < y + j)), tirx.And(p, x // n < j))


def test_a_load_does_not_leave_its_guard(tmp_path):
    rules = tmp_path / "hoist.rules"
    rules.write_text("rule hoist: select(c, x, 0) + select(c, y, 0) * 2 => (x + y * 2) * select(c, 1, 0)\n")
    expr = tirx.if_then_else(i < n, A[i], 0) + tirx.if_then_else(i < n, A[j], 0) * 2
    converted = Converter().to_quotient(expr)
    assert q.simplify(converted, rules=rules, builtin=False).op is ops.MUL
    assert simplify(expr, rules=rules, builtin=False).same_as(expr)


def test_a_zero_divisor_in_a_dead_index_is_no_error():
    same(simplify(tirx.if_then_else(n != 0, A[x // n], y), assume=n == 0), y)


def test_a_constant_that_does_not_fit_is_not_emitted():
    expr = x // 65536 // 65536
    same(simplify(expr), expr)
    same(simplify(tirx.Add(expr, y - y)), expr)
    same(simplify(wide // 65536 // 65536), wide // tirx.IntImm("int64", 2**32))
    with pytest.raises(q.QuotientError, match="does not fit int32"):
        Converter().from_quotient(2**31, "int32")


def test_depth_and_sharing():
    deep, doubled, loads = x, wide, x
    for _ in range(3000):
        deep, loads = tirx.Add(deep, int32(1)), A[loads]
    for _ in range(60):
        doubled = tirx.Add(doubled, doubled)
    same(simplify(deep), x + 3000)
    same(simplify(doubled), wide * tirx.IntImm("int64", 2**60))
    assert simplify(tirx.Add(loads, y - y)).same_as(loads)
    converter = Converter()
    for expr in (deep, doubled):
        ours = converter.to_quotient(expr)
        assert converter.to_quotient(converter.from_quotient(ours, expr.ty.dtype)) is ours


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simplify("x + 1"), "expected a TVM expression"),
        (lambda: simplify(x, assume=[x + 1]), "must be a condition"),
        (lambda: simplify(x, assume={x: 1}), "got dict"),
        (lambda: simplify(x + 1, assume=[x < 0, x > 0]), "contradict"),
        (lambda: simplify(F[i], efort="fast"), "effort"),
        (lambda: Converter().from_quotient(q.parse("z + 1")), "no such int variable"),
        (lambda: Converter().from_quotient(q.parse("(1, 2)")), "cannot convert `tuple`"),
        (lambda: Converter().from_quotient(q.Any()), "cannot convert `\\?`"),
        (lambda: Converter().from_quotient(1, "float32"), "dtype must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(q.QuotientError, match=message):
        call()


def compiled(variables, expr):
    function = tirx.PrimFunc(variables, tirx.Return(tirx.Cast("int64", expr)), tvm.ir.PrimType("int64"))
    return tvm.compile(function.with_attr("global_symbol", "main"), target="llvm")


def check_against_llvm(case, dtype):
    """Both the converted input and its result, compiled, have the values that we give the input."""
    converter = Converter()
    variables = [tirx.Var(name, dtype) for name in case.witness]
    for variable in variables:
        converter.to_quotient(variable)
    expr, *facts = map(converter.from_quotient, (case.expr, *case.assumptions))
    result = simplify(expr, assume=facts)
    assert result.ty.dtype == expr.ty.dtype
    assert converter.to_quotient(result).cost <= converter.to_quotient(expr).cost
    functions = [compiled(variables, expr), compiled(variables, result)]
    for point in points(case, 20):
        if (value := value_at(case.expr, point)) is not None:
            assert [f(*(point[name] for name in case.witness)) for f in functions] == [value, value], (case, point)


def is_compilable(case):
    nodes = list(postorder(case.expr, *case.assumptions))
    divisors = [node.args[1] for node in nodes if node.op.divides]
    by_zero = any(q.prove(q.eq(divisor, 0)) for divisor in divisors)  # TVM refuses to compile it, even in a dead branch
    return not by_zero and all(abs(node.value) < 2**20 for node in nodes if node.op is ops.CONST)


@pytest.mark.parametrize(("make", "dtype", "count"), [(random_case, "int64", 50), (index_case, "int32", 8)])
def test_random_expressions_compute_the_same(make, dtype, count):
    for case in filter(is_compilable, cases(make, count, seed=7)):
        check_against_llvm(case, dtype)


@pytest.mark.parametrize("name", [name for name, op in ops.BUILTIN.items() if op.divides])
@pytest.mark.parametrize("divisor", ["y", "3", "-3"])
def test_each_division_at_each_sign(name, divisor):
    converter, expr = Converter(), q.parse(f"{name}(x, {divisor}) + abs(-x)")
    converter.to_quotient(x + y)
    function = compiled([x, y], converter.from_quotient(expr))
    for a in range(-7, 8):
        for b in (-3, -1, 1, 2):
            assert function(a, b) == value_at(expr, {"x": a, "y": b})


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tvm_schedule.py"), run_name="__main__")
    _, before, _, after, verdict = capsys.readouterr().out.splitlines()
    assert after.count("//") + after.count("%") < before.count("//") + before.count("%")
    assert verdict == "both compute the same 480 values as NumPy"
