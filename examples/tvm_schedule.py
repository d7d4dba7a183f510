"""Simplify the indices of a scheduled TVM function, then compile both versions and compare what they compute."""

import numpy as np
import tvm
import tvm_ffi
from tvm import s_tir, te, tirx

from quotient.adapters.tvm import simplify

CHANNELS, HEIGHT, WIDTH = 8, 6, 10


def scheduled():
    """A pixel shuffle, which moves channels into 2 x 2 patches, with its one loop split in four."""
    source = te.placeholder((CHANNELS * HEIGHT * WIDTH,), "float32", name="source")

    def pixel(n):
        c, y, x = n // (HEIGHT * WIDTH * 4), n // (WIDTH * 2) % (HEIGHT * 2), n % (WIDTH * 2)
        return source[((c * 4 + y % 2 * 2 + x % 2) * HEIGHT + y // 2) * WIDTH + x // 2]

    target = te.compute(source.shape, pixel, name="target")
    schedule = s_tir.Schedule(te.create_prim_func([source, target]))
    (loop,) = schedule.get_loops(schedule.get_sblock("target"))
    rows, columns = schedule.split(loop, [None, WIDTH * 2])
    schedule.split(rows, [None, 2])
    schedule.split(columns, [None, 2])
    lower = tvm.transform.Sequential([s_tir.transform.ConvertBlocksToOpaque(), s_tir.transform.LowerOpaqueBlock()])
    return lower(schedule.mod)["main"]


def with_simple_indices(function):
    """The function with each store simplified, given the ranges of the loops around it."""
    ranges = []

    def loop(node, mutator):
        ranges.append(tirx.all(node.min <= node.loop_var, node.loop_var < node.min + node.extent))
        result = mutator.default_mutate(node)
        ranges.pop()
        return result

    def store(node, mutator):
        indices = [simplify(index, assume=ranges) for index in node.indices]
        return tirx.BufferStore(node.buffer, simplify(node.value, assume=ranges), indices)

    return function.with_body(tvm_ffi.structural_mutate(function.body, [(tirx.For, loop), (tirx.BufferStore, store)]))


def run(function, data):
    result = tvm.runtime.tensor(np.zeros_like(data))
    tvm.compile(function, target="llvm")(tvm.runtime.tensor(data), result)
    return result.numpy()


def show(title, function):
    print(title)
    tvm_ffi.structural_walk(function.body, (tirx.BufferStore, lambda store: print(" ", store.value)))


if __name__ == "__main__":
    before = scheduled()
    after = with_simple_indices(before)
    show("before", before)
    show("after", after)
    data = np.arange(CHANNELS * HEIGHT * WIDTH, dtype="float32")
    expected = data.reshape(-1, 2, 2, HEIGHT, WIDTH).transpose(0, 3, 1, 4, 2).ravel()
    np.testing.assert_array_equal(run(before, data), expected)
    np.testing.assert_array_equal(run(after, data), expected)
    print(f"both compute the same {data.size} values as NumPy")
