"""Inputs and results are compiled with LLVM, and run at the ends of their types."""

import operator
import random

import pytest

tvm = pytest.importorskip("tvm")

import tvm_ffi  # noqa: E402
from tvm import tirx  # noqa: E402

from quotient.adapters.tvm import simplify  # noqa: E402
from quotient.adapters.tvm_types import RANGES, bits_of, dtype_of, holds  # noqa: E402
from quotient.engine.run import Run  # noqa: E402

DTYPES = {"a": "int32", "b": "int32", "c": "int32", "w": "int64", "u": "uint32", "s": "int8"}
a, b, c, w, u, s = VARIABLES = [tirx.Var(name, dtype) for name, dtype in DTYPES.items()]
MEANINGS = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Mul: operator.mul,
    tirx.FloorDiv: operator.floordiv,
    tirx.FloorMod: operator.mod,
    tirx.Min: min,
    tirx.Max: max,
    tirx.LShift: operator.lshift,
    tirx.RShift: operator.rshift,
    tirx.BitwiseAnd: operator.and_,
    tirx.BitwiseXor: operator.xor,
    tirx.LT: operator.lt,
}


def int64(value):
    return tirx.Cast("int64", value)


def value_of(node, point):
    """Return what TVM computes, or raise an ArithmeticError where that is undefined."""
    dtype = dtype_of(node)
    if isinstance(node, tirx.IntImm):
        return int(node.value)
    if isinstance(node, tvm.ir.Var):
        return point[str(node.name)]
    if isinstance(node, tirx.Cast):
        value = value_of(node.value, point)
    else:
        x, y = value_of(node.a, point), value_of(node.b, point)
        value = int(MEANINGS[type(node)](x, y))
        if dtype == "bool":
            return value
        exact = x // y if isinstance(node, tirx.FloorMod) else value
        if dtype in ("int32", "int64") and not isinstance(node, tirx.LShift) and not holds(dtype, exact):
            raise OverflowError
    return (value - RANGES[dtype][0]) % (1 << bits_of(dtype)) + RANGES[dtype][0]


def check(exprs, assume=(), admits=lambda point: True):
    pairs = [(expr, simplify(expr, assume=assume)) for expr in exprs]
    chosen = tirx.Var("chosen", "int32")
    body = [
        tirx.IfThenElse(tirx.EQ(chosen, tirx.IntImm("int32", number)), tirx.Return(int64(expr)), None)
        for number, expr in enumerate(expr for pair in pairs for expr in pair)
    ]
    body = tirx.SeqStmt([*body, tirx.Return(tirx.IntImm("int64", 0))])
    function = tirx.PrimFunc([chosen, *VARIABLES], body, tvm.ir.PrimType("int64")).with_attr("global_symbol", "main")
    with tvm.transform.PassContext(disabled_pass=["tirx.CommonSubexprElim"]):  # it moves divisions out of branches
        run = tvm.compile(function, target="llvm")
    rng = random.Random(1)
    values = [0, 1, -1, 3, 127, -128, 50_000, 65_536, 2**30 + 1, 2**31 - 1, -(2**31), 2**32 - 1, 2**63 - 1, -(2**63)]
    for number, (expr, result) in enumerate(pairs):
        assert dtype_of(result) == dtype_of(expr)
        for _ in range(60):
            point = {name: rng.choice([v for v in values if holds(dtype, v)]) for name, dtype in DTYPES.items()}
            try:
                wanted = value_of(expr, point)
            except ArithmeticError:
                continue
            if admits(point):
                got = [run(2 * number + side, *point.values()) for side in (0, 1)]
                assert got == [wanted, wanted], (expr, result, point)
    return pairs


def test_steps_that_would_overflow():
    exprs = [a // b // c, a // b < c, a + (b - a) // 2, (a - 1) // 128 + 1, a % 7 * (b % 7) % 7]
    exprs += [int64(a) * int64(b) + w - w, int64(a) * int64(b) // 4 < int64(c), (a << 24) >> 24, a >> 20 >> 20]
    check(exprs, "b > 0 and c > 0", lambda point: point["b"] > 0 and point["c"] > 0)


def random_term(rng, dtype, depth):
    if depth == 0:
        leaf = rng.choice(VARIABLES)
        return leaf if dtype_of(leaf) == dtype else tirx.Cast(dtype, leaf)
    if rng.random() < 0.2:
        return tirx.Cast(dtype, random_term(rng, rng.choice(sorted({*DTYPES.values()} - {dtype})), depth - 1))
    kind = rng.choice(list(MEANINGS)[:-1])
    left, literal = random_term(rng, dtype, depth - 1), tirx.IntImm(dtype, rng.choice([2, 3, 4, 7]))
    if kind in (tirx.FloorDiv, tirx.FloorMod, tirx.LShift, tirx.RShift) or rng.random() < 0.4:
        return kind(left, literal)
    right = random_term(rng, dtype, depth - 1)
    return tirx.Sub(tirx.Add(right, kind(left, right)), left) if rng.random() < 0.3 else kind(left, right)


def test_random_expressions_of_mixed_types():
    rng = random.Random(3)
    pairs = check([random_term(rng, rng.choice(list(DTYPES.values())), 3) for _ in range(40)])
    assert sum(not result.same_as(expr) for expr, result in pairs) >= 5


@pytest.mark.parametrize(
    ("expr", "wanted"),
    [
        ((a * 32 + b) >> 5, a),
        (int64(a * 32 + b) >> 5, int64(a)),
        ((int64(a) * 32 + int64(b)) >> 5, int64(a)),
        (tirx.Cast("int32", int64(a) * 32 + int64(b) & 31), b),
        (((b << 5) + b) >> 5, b),
        (u % 16 * 4 // 4, u % 16),
        (int64(a) * int64(c) + w - w, int64(a) * int64(c)),
        (int64(a * c) + w - w, int64(a * c)),
    ],
    ids=str,
)
def test_what_is_safe_is_done(expr, wanted):
    assert tvm_ffi.structural_equal(simplify(expr, assume="0 <= b < 32"), wanted)


@pytest.mark.parametrize("width", [None, 16, 64])
def test_no_width_lifts_the_limit_of_a_type(width):
    expr = a + (b - a) // 2
    assert tvm_ffi.structural_equal(simplify(expr, width=width), expr)


def test_no_partial_sum_overflows():
    result = simplify(a - c + b + (b * 4 + 1) // 4 - b)
    assert value_of(result, dict.fromkeys("abc", 2**28) | {"a": 2**31 - 1, "c": 2**31 - 1}) == 2**28


def test_where_the_whole_result_may_overflow_its_operands_are_simplified(monkeypatch):
    monkeypatch.setattr(Run, "extract", lambda *_, **__: pytest.fail("a wide search cannot mend an overflow"))
    d = tirx.Var("d", "int32")
    result = simplify(tirx.Max(a * b + a * c, tirx.FloorDiv(d * 4, 4)))  # b + c need not fit where a is 0
    assert tvm_ffi.structural_equal(result, tirx.Max(a * b + a * c, d))
