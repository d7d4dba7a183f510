"""Scheduled TVM kernels, timed as TVM compiles them and after `quotient.adapters.tvm.Simplify`."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence

import numpy as np
import tvm
from tvm import s_tir, te, tirx

from quotient.adapters.tvm import Simplify

_TURNS, _TURN_SECONDS = 40, 0.004
_SIZE = 56  # of each dimension that is unknown until the kernel is called


def _scheduled(tensors, *factors, fuse=True, vectorize=False):
    """Return the module that computes the last tensor, with its loops fused into one and split by the factors."""
    schedule = s_tir.Schedule(te.create_prim_func(tensors))
    loops = schedule.get_loops(schedule.get_sblock(tensors[-1].op.name))
    inner = schedule.fuse(*loops) if fuse else loops[-1]
    if factors:
        inner = schedule.split(inner, [None, *factors])[-1]
    if vectorize:
        schedule.vectorize(inner)
    return schedule.mod


def pixel_shuffle(size=_SIZE, scale=2):
    a = te.placeholder((4 * scale * scale, size, size))
    shape = (4, size * scale, size * scale)
    return [
        a,
        te.compute(shape, lambda c, y, x: a[(c * scale + y % scale) * scale + x % scale, y // scale, x // scale]),
    ]


def nchwc_packing():
    a = te.placeholder((32, 28, 28))
    return [a, te.compute((4, 28, 28, 8), lambda c, y, x, lane: a[c * 8 + lane, y, x])]


def nchwc_repacking():
    a = te.placeholder((4, 28, 28, 16))
    return [a, te.compute((8, 28, 28, 8), lambda c, y, x, k: a[(c * 8 + k) // 16, y, x, (c * 8 + k) % 16])]


def shifted_windows():
    a = te.placeholder((28, 28, 48))

    def element(window, place, c):
        return a[(window // 4 * 7 + place // 7 + 3) % 28, (window % 4 * 7 + place % 7 + 3) % 28, c]

    return [a, te.compute((16, 49, 48), element)]


def padding(size=_SIZE):
    a = te.placeholder((8, size, size))

    def element(c, y, x):
        return tirx.if_then_else(tirx.all(y >= 1, y < size + 1, x >= 1, x < size + 1), a[c, y - 1, x - 1], 0.0)

    return [a, te.compute((8, size + 2, size + 2), element)]


def transpose(size=_SIZE):
    a = te.placeholder((12, size, size))
    return [a, te.compute((size, size, 12), lambda y, x, c: a[c, y, x])]


def roll():
    a = te.placeholder((8, 64, 64))
    return [a, te.compute(a.shape, lambda c, y, x: a[c, (y + 4) % 64, (x + 4) % 64])]


def im2col():
    a = te.placeholder((8, 30, 30))
    return [a, te.compute((72, 784), lambda k, p: a[k // 9, p // 28 + k // 3 % 3, p % 28 + k % 3])]


def bias():
    a, b = te.placeholder((24, 28, 28)), te.placeholder((24,))
    return [a, b, te.compute(a.shape, lambda c, y, x: a[c, y, x] + b[c])]


def pooling():
    a = te.placeholder((12, 57, 57))
    dy, dx = te.reduce_axis((0, 3)), te.reduce_axis((0, 3))
    schedule = s_tir.Schedule(
        te.create_prim_func(
            [a, te.compute((12, 28, 28), lambda c, y, x: te.sum(a[c, y * 2 + dy, x * 2 + dx], [dy, dx]), name="pool")]
        )
    )
    loops = schedule.get_loops(schedule.get_sblock("pool"))
    schedule.parallel(schedule.fuse(*loops[:3]))
    schedule.unroll(schedule.fuse(*loops[3:]))
    return schedule.mod


def tiled_matmul(size=96):
    a, b, k = te.placeholder((size, size)), te.placeholder((size, size)), te.reduce_axis((0, size))
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="product")
    schedule = s_tir.Schedule(te.create_prim_func([a, b, c]))
    block = schedule.get_sblock("product")
    (i, row), (j, column), (k, step) = (
        schedule.split(loop, [None, factor]) for loop, factor in zip(schedule.get_loops(block), (4, 16, 4), strict=True)
    )
    schedule.reorder(i, j, k, step, row, column)
    schedule.fuse(i, j)
    schedule.unroll(row)
    schedule.vectorize(column)
    schedule.decompose_reduction(block, k)
    return schedule.mod


KERNELS: dict[str, Callable[[], tvm.IRModule]] = {
    "pixel shuffle": lambda: _scheduled(pixel_shuffle(), 8),
    "pixel shuffle, split by 64": lambda: _scheduled(pixel_shuffle(), 64),
    "pixel shuffle, split unevenly": lambda: _scheduled(pixel_shuffle(), 100),
    "pixel shuffle by 3": lambda: _scheduled(pixel_shuffle(scale=3), 8),
    "pixel shuffle, vectorised": lambda: _scheduled(pixel_shuffle(), 8, vectorize=True),
    "pixel shuffle, dynamic": lambda: _scheduled(pixel_shuffle(tirx.Var("n", "int32"))),
    "pixel shuffle, dynamic and split": lambda: _scheduled(pixel_shuffle(tirx.Var("n", "int64")), 32),
    "NCHWc packing": lambda: _scheduled(nchwc_packing(), 8),
    "NCHWc packing, vectorised": lambda: _scheduled(nchwc_packing(), 8, vectorize=True),
    "NCHWc repacking, vectorised": lambda: _scheduled(nchwc_repacking(), 8, vectorize=True),
    "shifted windows": lambda: _scheduled(shifted_windows(), 32),
    "shifted windows, vectorised": lambda: _scheduled(shifted_windows(), 8, vectorize=True),
    "padding": lambda: _scheduled(padding(), 8),
    "padding, not fused": lambda: _scheduled(padding(), fuse=False),
    "padding, dynamic": lambda: _scheduled(padding(tirx.Var("n", "int32")), 8),
    "padding, vectorised": lambda: _scheduled(padding(), 2, vectorize=True),
    "transpose": lambda: _scheduled(transpose(), 16),
    "transpose, dynamic": lambda: _scheduled(transpose(tirx.Var("n", "int64"))),
    "roll": lambda: _scheduled(roll(), 8),
    "roll, not fused": lambda: _scheduled(roll(), fuse=False),
    "roll, vectorised": lambda: _scheduled(roll(), 4, vectorize=True),
    "im2col": lambda: _scheduled(im2col()),
    "bias, vectorised": lambda: _scheduled(bias(), 4, vectorize=True),
    "pooling, parallel": pooling,
    "tiled matmul, vectorised": tiled_matmul,
    "uneven matmul, vectorised": lambda: tiled_matmul(90),
}


def _arguments(module: tvm.IRModule) -> list[tvm.runtime.Tensor]:
    """Return the same random tensors at each call."""
    rng, analyzer, tensors = np.random.default_rng(0), tvm.sym.Analyzer(), []
    for buffer in module["main"].params:
        for size in buffer.shape:
            if isinstance(size, tirx.Var):
                analyzer.bind(size, tirx.IntImm(size.ty.dtype, _SIZE))
        tensors.append(tvm.runtime.tensor(rng.random([int(analyzer.simplify(n)) for n in buffer.shape], "float32")))
    return tensors


def race(name: str, modules: Sequence[tvm.IRModule]) -> list[float]:
    """Return each module's least time for a call, taking turns on the same tensors. Raise if their outputs differ."""
    functions = [tvm.compile(module, target="llvm").jit()["main"] for module in modules]
    outputs = set()
    for function in functions:
        function(*(tensors := _arguments(modules[0])))
        outputs.add(tensors[-1].numpy().tobytes())
    if len(outputs) > 1:
        raise AssertionError(f"{name}: the outputs differ")

    def seconds(function: Callable[..., None], calls: int) -> float:
        start = time.thread_time()
        for _ in range(calls):
            function(*tensors)
        return (time.thread_time() - start) / calls

    counts = [math.ceil(_TURN_SECONDS / seconds(function, 5)) for function in functions]
    turns = [list(map(seconds, functions, counts)) for _ in range(_TURNS)]
    return list(map(min, zip(*turns, strict=True)))


def measure(names: Sequence[str]) -> list[tuple[str, float, float]]:
    """Return each kernel's name, its seconds as TVM compiles it, and its seconds after the pass."""
    os.environ["TVM_NUM_THREADS"] = "1"  # so that this thread's time is all the time of a parallel loop
    rows = []
    for name in names:
        module = KERNELS[name]()
        stock, ours = race(name, [module, Simplify()(module)])
        rows.append((name, stock, ours))
    return rows
