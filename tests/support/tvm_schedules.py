"""Seeded random TVM kernels under random schedules, and what they compute.

For a long run: `python tests/support/tvm_schedules.py FIRST_SEED LAST_SEED`. TVM miscompiles a few seeds even
without the pass: it gives 396 a buffer of negative size, and reads outside the input of 501.
"""

import random
import sys
from contextlib import suppress

import numpy as np
import tvm
from tvm import s_tir, te, tirx

from quotient.adapters.tvm import Simplify
from quotient.adapters.tvm_nodes import find

REFUSALS = s_tir.ScheduleError, tvm.error.InternalError


def run(module, *arguments):
    """The arrays among the arguments, after a call."""
    arguments = [tvm.runtime.tensor(value) if isinstance(value, np.ndarray) else value for value in arguments]
    (tvm.compile(module, target="llvm") if isinstance(module, tvm.IRModule | tirx.PrimFunc) else module)(*arguments)
    return [value.numpy().tolist() for value in arguments if not isinstance(value, int)]


def scattered_accesses(module):
    """How many vector loads and stores have no constant stride, and how many stores are vectors, once compiled."""
    bound = tirx.transform.BindTarget(tvm.target.Target("llvm", "llvm"))(module)
    body = tirx.get_tir_pipeline("default")[0](bound)["main"].body
    accesses = [
        node for node in find(body, tvm.ir.TensorLoad, tirx.BufferStore) if "x" in str(node.indices[-1].ty.dtype)
    ]
    regular = [node for node in accesses if isinstance(node.indices[-1], tirx.Ramp | tirx.Broadcast)]
    return len(accesses) - len(regular), len(regular)


def stage(rng, a, name):
    """One random change of layout, or a reduction, of a tensor of three dimensions."""
    c, h, w = a.shape
    k = rng.choice([2, 3, 4])
    match rng.choice(["permute", "reshape", "roll", "pad", "repeat", "slice", "flip", "shuffle", "window"]):
        case "permute":
            return te.compute((w, c, h), lambda x, z, y: a[z, y, x], name=name)
        case "reshape":

            def element(z, y, x):
                flat = (z * w + y) * c + x
                return a[flat // (h * w), flat // w % h, flat % w]

            return te.compute((h, w, c), element, name=name)
        case "roll":
            return te.compute(a.shape, lambda z, y, x: a[z, (y + k) % h, (x - 1) % w], name=name)
        case "pad":

            def element(z, y, x):
                return tirx.if_then_else(tirx.all(y >= 1, y <= h, x >= k, x < w + k), a[z, y - 1, x - k], -1)

            return te.compute((c, h + 2, w + k), element, name=name)
        case "repeat":
            return te.compute((c, h * 2, w * k), lambda z, y, x: a[z, y % h, x // k], name=name)
        case "slice":
            return te.compute((c, (h + 1) // 2, w), lambda z, y, x: a[z, y * 2, x], name=name)
        case "flip":
            return te.compute(a.shape, lambda z, y, x: a[c - 1 - z, y, tirx.max(w - 2 - x, 0)], name=name)
        case "shuffle":
            return te.compute((c, h, w * k), lambda z, y, x: a[(z + x % k) % c, y, x // k], name=name)
    r = te.reduce_axis((tirx.const(0, c.ty.dtype), tirx.const(k * 2, c.ty.dtype)))
    return te.compute(a.shape, lambda z, y, x: te.sum(a[z, (y + r // k) % h, tirx.min(x + r % k, w - 1)], r), name=name)


def transform(rng, schedule, block):
    """Fuse, split, reorder and annotate a block's loops. A step that TVM refuses is left out."""
    for _ in range(rng.randint(1, 4)):
        loops = schedule.get_loops(block)
        with suppress(*REFUSALS):
            match rng.choice(["fuse", "fuse", "split", "split", "reorder"]):
                case "fuse":
                    schedule.fuse(*loops[rng.choice([0, 0, 1]) : rng.choice([2, 3, 3])] or loops)
                case "split":
                    factors = rng.choices([2, 3, 4, 5, 8, 16], k=rng.choice([1, 1, 2]))
                    schedule.split(rng.choice(loops), [None, *factors])
                case "reorder":
                    schedule.reorder(*rng.sample(loops, len(loops)))
    loops = schedule.get_loops(block)
    extent = schedule.get(loops[-1]).extent
    with suppress(*REFUSALS):
        if len(loops) > 1 and isinstance(extent, tirx.IntImm) and extent.value <= 16 and rng.random() < 0.6:
            rng.choice([schedule.vectorize, schedule.vectorize, schedule.unroll])(loops[-1])
    with suppress(*REFUSALS):
        if len(loops) > 1 and rng.random() < 0.25:
            schedule.parallel(loops[0])


def random_kernel(seed, sizes=(1, 2, 3, 4, 6, 7, 8, 12, 16)):
    """A scheduled module, and arguments for some calls of it."""
    rng = random.Random(seed)
    dtype, is_dynamic = rng.choice(["int32", "int64"]), rng.random() < 0.35
    shape = [
        tirx.Var(name, dtype) if is_dynamic and rng.random() < 0.6 else tirx.const(rng.choice(sizes), dtype)
        for name in "chw"
    ]
    tensors = [te.placeholder(shape, "int32")]
    for number in range(rng.randint(1, 3)):
        tensors.append(stage(rng, tensors[-1], f"stage{number}"))
    schedule = s_tir.Schedule(te.create_prim_func([tensors[0], tensors[-1]]))
    *producers, last = (schedule.get_sblock(tensor.op.name) for tensor in tensors[1:])
    transform(rng, schedule, last)
    for block in reversed(producers):
        with suppress(*REFUSALS):
            match rng.choice(["inline", "inline", "within", "apart"]):
                case "inline":
                    schedule.compute_inline(block)
                case "within":
                    schedule.compute_at(block, schedule.get_loops(last)[0])
                case "apart":
                    transform(rng, schedule, block)
    calls = []
    for _ in range(3 if is_dynamic else 1):
        analyzer = tvm.sym.Analyzer()
        for size in shape:
            if isinstance(size, tirx.Var):
                analyzer.bind(size, tirx.const(rng.choice(sizes), dtype))
        source, target = ([int(analyzer.simplify(size)) for size in tensors[end].shape] for end in (0, -1))
        calls.append([np.arange(np.prod(source), dtype="int32").reshape(source), np.full(target, -7, "int32")])
    return schedule.mod, calls


def check(seed):
    """Compare a random kernel with and without the pass. Return False if TVM cannot compile it even without."""
    module, calls = random_kernel(seed)
    try:
        stock = tvm.compile(module, target="llvm")
    except (tvm.error.InternalError, ValueError):  # TVM cannot size some temporary buffers of dynamic shape
        return False
    ours = Simplify()(module)
    assert s_tir.analysis.verify_well_formed(ours), seed
    compiled = tvm.compile(ours, target="llvm")
    for arguments in calls:
        assert run(compiled, *arguments) == run(stock, *arguments), seed
    scattered, regular = scattered_accesses(module)
    assert not regular or scattered_accesses(ours)[0] <= scattered, seed
    return True


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        check(seed)
