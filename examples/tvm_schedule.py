"""Run the pass on a scheduled TVM module, then compile both versions and compare what they compute."""

import numpy as np
import tvm
import tvm_ffi
from tvm import s_tir, te, tirx

from quotient.adapters.tvm import Simplify

CHANNELS, HEIGHT, WIDTH = 8, 6, 10


def scheduled():
    """A pixel shuffle, which moves channels into 2 x 2 patches, with its one loop split by 32."""
    source = te.placeholder((CHANNELS * HEIGHT * WIDTH,), "float32", name="source")

    def pixel(n):
        c, y, x = n // (HEIGHT * WIDTH * 4), n // (WIDTH * 2) % (HEIGHT * 2), n % (WIDTH * 2)
        return source[((c * 4 + y % 2 * 2 + x % 2) * HEIGHT + y // 2) * WIDTH + x // 2]

    target = te.compute(source.shape, pixel, name="target")
    schedule = s_tir.Schedule(te.create_prim_func([source, target]))
    (loop,) = schedule.get_loops(schedule.get_sblock("target"))
    schedule.split(loop, [None, 32])
    return schedule.mod


def run(module, data):
    result = tvm.runtime.tensor(np.zeros_like(data))
    tvm.compile(module, target="llvm")(tvm.runtime.tensor(data), result)
    return result.numpy()


def show(title, module):
    print(title)
    tvm_ffi.structural_walk(module["main"].body, (tirx.BufferStore, lambda store: print(" ", store.value)))


if __name__ == "__main__":
    before = scheduled()
    after = Simplify()(before)
    show("before", s_tir.transform.ConvertBlocksToOpaque()(before))
    show("after", after)
    data = np.arange(CHANNELS * HEIGHT * WIDTH, dtype="float32")
    expected = data.reshape(-1, 2, 2, HEIGHT, WIDTH).transpose(0, 3, 1, 4, 2).ravel()
    np.testing.assert_array_equal(run(before, data), expected)
    np.testing.assert_array_equal(run(after, data), expected)
    print(f"both compute the same {data.size} values as NumPy")
