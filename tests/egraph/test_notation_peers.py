"""A notation means here what it means to its own language: to a C compiler, to SymPy and to TVM."""

import ctypes
import random
import shutil
import subprocess
from itertools import product

import pytest

import quotient as q
from notation_texts import ARITHMETIC, DIVISIONS, NAMES, c_text, expression
from quotient.ir import ops
from quotient.ir.expr import apply, const, postorder, replace, var
from random_queries import value_at

pytestmark = pytest.mark.filterwarnings("ignore:C has no chains")

LOW, HIGH = -(2**31), 2**31 - 1
EXTREMES = (LOW, LOW + 1, -50_000, -7, -1, 0, 1, 3, 50_000, HIGH - 1, HIGH)
PRELUDE = """
#include <stdint.h>
#include <stdlib.h>
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
"""


@pytest.fixture
def compiled(tmp_path):
    """Compiles texts over a, b and c. `threadIdx.x` is the magnitude of a, and unsigned as in CUDA."""
    if shutil.which("gcc") is None:
        pytest.skip("there is no gcc")

    def compile_all(texts):
        body = "long long f{}(int a, int b, int c) {{ struct {{ unsigned x; }} threadIdx = {{abs(a)}}; return {}; }}\n"
        (tmp_path / "f.c").write_text(PRELUDE + "".join(body.format(*item) for item in enumerate(texts)))
        subprocess.run(["gcc", "-w", "-fwrapv", "-shared", "-fPIC", "f.c", "-o", "f.so"], cwd=tmp_path, check=True)
        functions = [ctypes.CDLL(tmp_path / "f.so")[f"f{number}"] for number in range(len(texts))]
        for function in functions:
            function.restype = ctypes.c_longlong
        return functions

    return compile_all


def points(rng, count, values=range(-9, 10)):
    return [{name: rng.choice(values) for name in NAMES} for _ in range(count)]


def fits(expr, point):
    """Whether every subterm, evaluated or not, is defined and fits an int, and no division traps."""
    values = {node: value_at(node, point) for node in postorder(expr)}
    traps = any(node.op.divides and (values[node.args[0]], values[node.args[1]]) == (LOW, -1) for node in values)
    return not traps and all(value is not None and LOW <= value <= HIGH for value in values.values())


def test_c_is_read_as_gcc_reads_it(compiled):
    rng = random.Random(1)
    texts = [c_text(rng, 3) for _ in range(300)] + ["!a == 1", "a & 6 == 6", "a < b < c", "-a % 4 << 1 + 1 ^ b"]
    for text, function in zip(texts, compiled(texts), strict=True):
        expr = q.parse(text, notation="c")
        for point in points(rng, 8):
            if (value := value_at(expr, point)) is not None:
                assert function(*point.values()) == value, (text, point)


def test_c_is_written_as_gcc_reads_it(compiled):
    rng = random.Random(2)
    exprs = [expression(rng, 3, sort=ops.INT if number % 3 else ops.BOOL) for number in range(200)]
    for expr, function in zip(exprs, compiled([q.to_text(expr, "c") for expr in exprs]), strict=True):
        for point in points(rng, 8):
            if (value := value_at(expr, point)) is not None:
                assert function(*point.values()) == value, (expr, point)


def test_no_division_overflows_in_c_unless_its_value_does(compiled):
    divisors = (var("b"), *map(const, (4, 7, -1, -3, HIGH, LOW)))
    exprs = [apply(op, var("a"), b) for op in DIVISIONS for b in divisors if op is not ops.TRUNCMOD]
    for expr, function in zip(exprs, compiled([q.to_text(expr, "c") for expr in exprs]), strict=True):
        for a, b in product(EXTREMES, repeat=2):
            if (value := value_at(expr, {"a": a, "b": b})) is not None and value <= HIGH:
                assert function(a, b, 0) == value, (expr, a, b)


def test_cudas_unsigned_indices_change_no_value(compiled):
    rng = random.Random(3)
    exprs = [expression(rng, 3) for _ in range(150)]
    renamed = [replace(expr, {var("a"): var("threadIdx.x")}) for expr in exprs]
    for expr, function in zip(exprs, compiled([q.to_text(expr, "c") for expr in renamed]), strict=True):
        for point in points(rng, 8):
            if (value := value_at(expr, point | {"a": abs(point["a"])})) is not None:
                assert function(*point.values()) == value, (expr, point)


def test_a_simplified_c_text_has_the_same_values(compiled):
    rng = random.Random(4)
    texts = [c_text(rng, 3, wide=number % 2 == 0) for number in range(60)]
    exprs = {text: q.parse(text, notation="c") for text in texts}
    texts = [text for text in texts if any(value_at(exprs[text], point) is not None for point in points(rng, 4))]
    results = [q.to_text(result, "c") for result in q.simplify_many(texts, notation="c")]
    for text, result, function in zip(texts, results, compiled(results), strict=True):
        for point in points(rng, 5) + points(rng, 10, EXTREMES):
            if fits(exprs[text], point):
                assert function(*point.values()) == value_at(exprs[text], point), (text, result, point)


def test_widened_arithmetic_stays_wide(compiled):
    texts = [
        "(int64_t)a * b * 1",
        "a * 1L * b + 0",
        "(long long)a + b + c - c",
        "((long)a * b + (long)a * c) / 4 * 1",
        "(a * 4L + b * 4L) / 4L",
        "-(long)a + 0",
        "max(a * 1L, b) - min(a, c * 1L)",
        "(a < b ? 1L : 1L) * a * 100000",
    ]
    results = [q.to_text(q.simplify(text, notation="c"), "c", like=text) for text in texts]
    functions = compiled(texts + results)
    for result, before, after in zip(results, functions, functions[len(texts) :], strict=False):
        for point in product((LOW + 1, -3, 50_000, HIGH), repeat=3):
            assert before(*point) == after(*point), (result, point)


def test_sympy_reads_what_is_written_and_prints_what_is_read():
    sympy = pytest.importorskip("sympy")
    rng, symbols = random.Random(5), {name: sympy.Symbol(name, integer=True) for name in NAMES}
    arithmetic = tuple(op for op in ARITHMETIC if op is not ops.SELECT)
    for number in range(40):
        expr = expression(rng, 2, arithmetic if number % 4 else ARITHMETIC, ops.INT if number % 3 else ops.BOOL)
        text = q.to_text(expr, "sympy")
        defined = [p for p in points(rng, 3) if all(value_at(node, p) is not None for node in postorder(expr))]
        for point in defined:
            assert sympy.sympify(text, {name: sympy.Integer(v) for name, v in point.items()}) == value_at(expr, point)
        again = q.parse(str(sympy.sympify(text, symbols)), notation="sympy") if defined else None
        assert [value_at(again, point) for point in defined] == [value_at(expr, point) for point in defined], text


def test_fractions_are_exact_as_in_sympy():
    sympy = pytest.importorskip("sympy")
    texts = [
        "floor(a/2 - b/3 + 1/6)",
        "ceiling(-a/b + c/(2*b))",
        "floor((a/b)**2 - c**-1)",
        "floor(Max(a/2, b/3) + Abs(c/4) + Mod(a/2, 3))",
        "floor(Piecewise((a/2, a < b), (c/-3, True)))",
        "floor((a/2)/(b/3))",
        "a/b < c/2",
        "a/2 + 1/3 >= b",
        "Eq(a/b, c)",
    ]
    for text, point in product(texts, points(random.Random(6), 12, (-7, -4, -2, -1, 1, 2, 3, 6))):
        theirs = sympy.sympify(text, {name: sympy.Integer(value) for name, value in point.items()})
        assert theirs == value_at(q.parse(text, notation="sympy"), point), (text, point)


def test_tvm_reads_what_is_written_and_prints_what_is_read():
    tvm = pytest.importorskip("tvm")
    rng, cases = random.Random(7), {}
    while len(cases) < 60:
        expr = expression(rng, 3)
        # TVM prints `(a < b) == p` without its parentheses, which Python takes for a chain.
        if not any(node.op in (ops.EQ, ops.NE) and node.args[0].sort == ops.BOOL for node in postorder(expr)):
            cases |= {expr: defined} if (defined := [p for p in points(rng, 4) if fits(expr, p)]) else {}
    body = "".join(f"    T.call_extern('int32', 'use', {q.to_text(expr, 'tvm')})\n" for expr in cases)
    function = tvm.script.from_source(f"@T.prim_func\ndef f(a: T.int32, b: T.int32, c: T.int32):\n{body}")
    for (expr, defined), statement in zip(cases.items(), function.body.seq, strict=True):
        again = q.parse(str(statement.value.args[1]), notation="tvm")
        assert [value_at(again, point) for point in defined] == [value_at(expr, point) for point in defined], expr
