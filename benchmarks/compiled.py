"""Time compiled C: each operator against an addition, and results for `--target cpu` against their inputs.

An expression is written as a compiler would emit it: a floor division is C's own `/` where the facts show that both
operands are non-negative, a shift or a mask where the divisor is a power of two, and otherwise has a fix-up.
"""

from __future__ import annotations

import argparse
import ctypes
import math
import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import quotient as q
from quotient.ir import ops
from quotient.ir.scope import free_variables
from support import Case, cases, index_case, points

_POINTS, _PASSES, _TURNS = 512, 20, 25
_PRELUDE = """
#include <time.h>
#define INLINE static inline __attribute__((always_inline)) int
INLINE floordiv(int a, int b) { return a / b - (a % b != 0 && (a ^ b) < 0); }
INLINE floormod(int a, int b) { int r = a % b; return r != 0 && (r ^ b) < 0 ? r + b : r; }
INLINE ceildiv(int a, int b) { return a / b + (a % b != 0 && (a ^ b) >= 0); }
INLINE min(int a, int b) { return a < b ? a : b; }
INLINE max(int a, int b) { return a > b ? a : b; }
INLINE abs(int a) { return a < 0 ? -a : a; }
static double now(void) {
    struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec + t.tv_nsec * 1e-9;
}
"""
_SYMBOLS = {ops.AND: "&&", ops.OR: "||", ops.NOT: "!", ops.TRUNCDIV: "/", ops.TRUNCMOD: "%", ops.FLOORDIV: "/"}

# An operator on x, which may be negative, and u and n, which are positive.
OPERATORS = [
    *("x + u", "x * 8", "x * u", "min(x, u)", "select(x < u, n, x)"),
    *("u // 8", "x // 8", "truncdiv(x, 8)", "u // 7", "u % 7", "x // 7", "u // n", "u % n", "x // n", "x % n"),
]
# Indices and predicates within loops over k, j and i, outermost first, of extents 8, 8 and n.
IN_LOOPS = [
    "(i + j * n + k * n * 8) % (n * 8) + k * 64",
    "(i + n - 1) % n + j * n + k",
    "i + j * m + k * m * n + 3 < m * n * 4",
    "((k * 8 + j) * n + i) // n * m + ((k * 8 + j) * n + i) % n",
    "i * m * n + (j + k * 8) // 3 + (j + k * 8) % 3 * m",
    "(i + j * 7 + k * 56) // 7 + i % 7",
]


class Timing(NamedTuple):
    seconds: float
    checksum: int


def to_c(expr: q.Expr, names: Sequence[q.Expr], is_nonnegative: Callable[[q.Expr], bool]) -> str:
    op = expr.op
    if not expr.args:
        return f"v{names.index(expr)}" if op is ops.VAR else f"({int(expr.value)})"
    args = [to_c(arg, names, is_nonnegative) for arg in expr.args]
    if op in (ops.FLOORDIV, ops.FLOORMOD):
        divisor = expr.args[1].value if expr.args[1].op is ops.CONST else 0
        if divisor > 0 and divisor.bit_count() == 1:
            return (
                f"({args[0]} >> {divisor.bit_length() - 1})" if op is ops.FLOORDIV else f"({args[0]} & {divisor - 1})"
            )
        if not all(map(is_nonnegative, expr.args)):
            return f"{op.name}({', '.join(args)})"
    if op is ops.SELECT:
        return "({} ? {} : {})".format(*args)
    if symbol := _SYMBOLS.get(op, op.symbol):
        return f"({symbol}{args[0]})" if len(args) == 1 else f"({args[0]} {symbol} {args[1]})"
    return f"{op.name}({', '.join(args)})"


def _kernel(loops: str, body: str) -> str:
    """Return a function that times some loops. The empty asm keeps each value from being dropped or vectorised."""
    return f"""(const int *data, int *checksum) {{
        int sum = 0; double start = now();
        for (int pass = 0; pass < {_PASSES}; pass++) {loops} {{
            {body} __asm__ volatile("" : "+r"(value)); sum += value;
        }}
        *checksum = sum; return now() - start;
    }}"""


def at_points(expr: q.Expr, names: Sequence[q.Expr], facts: q.Analyzer) -> str:
    """Return a kernel that computes an expression at each row of a table."""
    reads = "".join(f"int v{place} = data[row * {len(names)} + {place}]; " for place in range(len(names)))
    value = to_c(expr, names, lambda part: facts.prove(part >= 0) is True)
    return _kernel(f"for (int row = 0; row < {_POINTS}; row++)", f"{reads}int value = {value};")


def time_kernels(kernels: Sequence[tuple[str, Sequence[int]]]) -> list[Timing]:
    """Compile some kernels, and return the least time of each on its data. They take turns, to share any noise."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "kernels.c"), Path(folder, "kernels.so")
        source.write_text(_PRELUDE + "\n".join(f"double k{n}{text}" for n, (text, _) in enumerate(kernels)))
        flags = ["-O2", "-fwrapv", "-fno-builtin", "-falign-functions=64", "-falign-loops=64", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "-o", built, source], check=True)
        library = ctypes.CDLL(str(built))
    best = [Timing(math.inf, 0)] * len(kernels)
    tables = [(ctypes.c_int * len(data))(*data) for _, data in kernels]
    for _ in range(_TURNS):
        for number, table in enumerate(tables):
            function, checksum = library[f"k{number}"], ctypes.c_int()
            function.restype = ctypes.c_double
            best[number] = min(best[number], Timing(function(table, ctypes.byref(checksum)), checksum.value))
    return best


def operator_times() -> dict[str, float]:
    """Return each operator's time in additions. Each row computes it 16 times, to hide the loop's own time."""
    names, rng = q.variables("x u n"), random.Random(0)
    data = [
        value for _ in range(_POINTS) for value in (rng.randint(-9999, 9999), rng.randint(1, 9999), rng.randint(1, 99))
    ]
    kernels = []
    for text in OPERATORS:
        value = to_c(q.parse(text), names, lambda part: part is not names[0])
        step = (
            f'__asm__ volatile("" : "+r"(v0), "+r"(v1), "+r"(v2)); value = {value}; __asm__ volatile("" :: "r"(value));'
        )
        body = f"int v0 = data[row * 3], v1 = data[row * 3 + 1], v2 = data[row * 3 + 2], value; {step * 16}"
        kernels.append((_kernel(f"for (int row = 0; row < {_POINTS}; row++)", body), data))
    times = [timing.seconds for timing in time_kernels(kernels)]
    return {text: seconds / times[0] for text, seconds in zip(OPERATORS, times, strict=True)}


def _ratios(pairs: Sequence[tuple[str, Sequence[int]]]) -> list[float]:
    """Return the second kernel's time over the first's, for each pair. They must compute the same."""
    timings = time_kernels(pairs)
    for before, after in zip(timings[::2], timings[1::2], strict=True):
        if before.checksum != after.checksum:
            raise SystemExit("a result does not compute what its input does")
    return [after.seconds / before.seconds for before, after in zip(timings[::2], timings[1::2], strict=True)]


def result_ratios(batch: Sequence[Case], **options: object) -> list[float]:
    """Return the time of each result that differs from its input, over the input's."""
    kernels = []
    for case in batch:
        result = q.simplify(case.expr, assume=case.assumptions, width=32, **options)
        names, facts = free_variables(case.expr, result), q.Analyzer(assume=case.assumptions)
        rows = list(points(case, 200))
        data = [row[name.value] for row in islice(cycle(rows), _POINTS) for name in names]
        if result is not case.expr:
            kernels += [(at_points(expr, names, facts), data) for expr in (case.expr, result)]
    return _ratios(kernels)


def loop_ratios(**options: object) -> list[float]:
    """Return the same for `IN_LOOPS`, each computed within its loops."""
    names, assume = q.variables("k j i n m"), ["0 <= k < 8", "0 <= j < 8", "0 <= i < n", "n < 1000", "0 < m < 1000"]
    loops = "for (int v0 = 0, v3 = data[0], v4 = data[1]; v0 < 8; v0++) for (int v1 = 0; v1 < 8; v1++)"
    facts, kernels = q.Analyzer(assume=assume), []
    for expr in map(q.parse, IN_LOOPS):
        for form in (expr, q.simplify(expr, assume=assume, width=32, **options)):
            value = to_c(form, names, lambda part: facts.prove(part >= 0) is True)
            kernels.append((_kernel(f"{loops} for (int v2 = 0; v2 < v3; v2++)", f"int value = {value};"), [57, 100]))
    return _ratios(kernels)


def _row(title: str, ratios: Sequence[float]) -> str:
    slower = sum(ratio > 1.1 for ratio in ratios)
    return f"| {title} | {len(ratios)} | {statistics.geometric_mean(ratios):.2f} | {max(ratios):.2f} | {slower} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, metavar="N", help="generated indices and predicates")
    args = parser.parse_args(arguments)
    if shutil.which("cc") is None:
        parser.error("this needs a C compiler, as `cc`")
    print("| operator | time, in additions |\n|---|---|")
    print(*(f"| `{text}` | {ratio:.1f} |" for text, ratio in operator_times().items()), sep="\n")
    batch = cases(lambda rng: index_case(rng, claim=rng.random() < 0.25), args.count, 0)
    print("\n| results | number | time over the input's | at worst | over 1.1 |\n|---|---|---|---|---|")
    print(_row("`--width 32`", result_ratios(batch)))
    print(_row("with `--target cpu`", result_ratios(batch, target="cpu")))
    print(_row("in loops, `--target cpu`", loop_ratios(target="cpu")))
    print(_row("in loops, with `--loop`", loop_ratios(target="cpu", loops=["k", "j", "i"])))


if __name__ == "__main__":
    main()
