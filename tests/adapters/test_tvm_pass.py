"""The TVM pass uses the facts that hold and no others, keeps what makes a schedule fast, and changes no output."""

import numpy as np
import pytest

from quotient.ir.errors import UsageError

tvm = pytest.importorskip("tvm")

from tvm import relax, te, tirx  # noqa: E402
from tvm.script import tirx as T  # noqa: E402

import kernels_tvm  # noqa: E402
from quotient.adapters.tvm import Simplify  # noqa: E402
from quotient.adapters.tvm_lowering import protected  # noqa: E402
from quotient.adapters.tvm_nodes import find  # noqa: E402
from quotient.adapters.tvm_writer import DIVISIONS  # noqa: E402
from tvm_schedules import check, run, scattered_accesses  # noqa: E402

# TVM refuses the result of 203, and would flatten that of 309 wrongly.
SEEDS = [3, 5, 7, 203, 309]


def ints():
    """A new buffer. Two parameters that were annotated with the same one would both stand for the second."""
    return T.Buffer((64,), "int32")


def simplified(function):
    module = Simplify()(function if isinstance(function, tvm.IRModule) else tvm.IRModule({"main": function}))
    return module["main"]


def divisions(function):
    return len(find(function.body, *DIVISIONS))


def stored(function):
    """How many divisions each store has, in order."""
    return [len(find(store, *DIVISIONS)) for store in find(function.body, tirx.BufferStore)]


def loops(function):
    """The extent and the kind of each loop that stores something, from the last and the outermost."""
    found = [loop for loop in find(function.body, tirx.For) if find(loop, tirx.BufferStore)]
    return [(str(loop.extent), tirx.ForKind(loop.kind).name) for loop in reversed(found)]


def extents(function):
    return [extent for extent, _ in loops(function)]


def agree(function, *scalars, values=range(64)):
    """The function after the pass, having checked that it computes the same."""
    ours, arrays = simplified(function), [np.array(values, "int32"), np.zeros(64, "int32")]
    assert run(ours, *arrays, *scalars) == run(function, *arrays, *scalars)
    return ours


# TVM's own simplifier runs first. These tests divide by variables, of which it knows less.


def test_facts_of_conditions_hold_in_their_own_branches():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, i: T.int32):
        T.assume(n > 0)
        if i < n or i >= n * 2:
            B[0] = A[i % n]
        else:
            B[1] = A[i % n]
        B[2] = A[i % n]
        B[3] = T.if_then_else(n <= i and i < n * 2, A[i // n], A[i // n + 1])

    assert stored(agree(main, 5, 7)) == [1, 0, 1, 1]


def test_an_assertion_holds_after_it_and_is_kept():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, i: T.int32):
        B[0] = A[i // n]
        if n > 3:
            assert n <= i and i < n * 2, "out of range"
            B[1] = A[i // n]
        B[2] = A[i // n]

    ours = agree(main, 2, 7)
    assert stored(ours) == [1, 0, 1]
    with pytest.raises(RuntimeError, match="out of range"):
        run(ours, np.zeros(64, "int32"), np.zeros(64, "int32"), 4, 9)


def test_facts_of_bindings_and_assumptions():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        T.assume(n > 0)
        x: T.let = A[9] % n
        B[0] = (x + n) // n

    assert stored(agree(main, 5)) == [0]


def test_a_let_expression_binds_in_its_body():
    A, B = (tirx.decl_buffer((64,), "int32") for _ in "AB")
    n, x = tirx.Var("n", "int32"), tirx.Var("x", "int32")
    store = tirx.BufferStore(B, tirx.Let(x, A[9] % n, A[(x + n) // n]), [0])
    function = tirx.PrimFunc([A, B, n], tirx.IfThenElse(n > 0, store, None)).with_attr("global_symbol", "main")
    assert stored(agree(function, 5)) == [1]


@pytest.mark.parametrize("thread", ["threadIdx.x", "vthread.x"])
def test_a_thread_has_a_range_and_is_not_split(thread):
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        for t in T.thread_binding(n, thread):
            B[t] = A[(n * 2 - 1 - t) // n]
        for t in T.thread_binding(64, "blockIdx.x"):
            B[t] = A[t // 8]

    ours = simplified(main)
    assert stored(ours) == [0, 1]
    assert [str(launch.value) for launch in find(ours.body, tirx.AttrStmt)] == ["n", "64"]


def test_a_block_gives_its_predicate_and_the_ranges_of_its_iterators():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, k: T.int32):
        for i in range(64):
            with T.sblock("bounded"):
                T.where(n <= i and i < n * 2)
                v = T.axis.spatial(64, i)
                B[v] = A[v // n]
        with T.sblock("ranged"):
            v = T.axis.spatial(n, k)
            B[0] = A[(v + n) // n]
        B[1] = A[(k + n) // n]

    assert stored(agree(main, 5, 3)) == [0, 0, 1]


def test_a_fact_about_memory_ends_at_a_store():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        T.assume(n > 0)
        if n <= A[7] and A[7] < n * 2:
            B[0] = A[7] // n
            A[7] = 40
            B[1] = A[7] // n
        if n <= A[8] and A[8] < n * 2:
            for i in range(2):
                B[2 + i] = A[8] // n
                A[8] = 50
        x: T.let = A[9]
        A[9] = 3
        B[4] = (x - A[9]) // n
        while A[1] < n * 2:
            A[1] = A[1] + n
            B[5] = B[5] + T.Select(A[1] < n * 2, 1, 100)

    assert stored(agree(main, 5))[:3] == [0, 0, 1]


def test_a_call_may_write_what_a_fact_is_about():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        T.assume(n > 0)
        if n <= A[7] and A[7] < n * 2:
            B[0] = T.call_extern("int32", "change", A.data) + A[7] // n
        B[1] = T.if_then_else(n <= A[7] and A[7] < n * 2, T.call_extern("int32", "change", A.data) + A[A[7] // n], 0)

    assert stored(simplified(main)) == [1, 1]


def test_a_load_stays_behind_its_condition():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, i: T.int32):
        B[0] = T.if_then_else(i < n, A[i] + 1, 0) + T.if_then_else(i < n, A[i], 0)

    ours = agree(main, 5, 1 << 30)
    lazy = [call for call in find(ours.body, tvm.ir.Call) if "if_then_else" in call.op.name]
    assert sum(len(find(call.args[1], tvm.ir.TensorLoad)) for call in lazy) == len(find(ours.body, tvm.ir.TensorLoad))


def test_a_select_gives_facts_only_to_what_cannot_fail():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, i: T.int32):
        T.assume(n > 0)
        B[0] = T.Select(n <= i and i < n * 2, A[i % n], 0)
        B[1] = T.Select(n <= i and i < n * 2, i // n, 0)

    assert stored(agree(main, 5, 1 << 30)) == [1, 0]


def test_extents_and_predicates_are_simplified():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        for i in range(n):
            for j in range((i + n * 3) // n):
                if (i + n) // n < 2:
                    B[i] = B[i] + A[j]

    ours = agree(main, 5)
    assert extents(ours) == ["n", "3"]
    assert not find(ours.body, tirx.IfThenElse)


def test_each_index_keeps_its_width():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32, m: T.int64):
        if n > 0 and m > 0:
            B[0] = A[(n + 9) // n // n]
            B[1] = A[(m + 9) // m // m]
            B[2] = T.Cast("int32", (T.Cast("uint8", n) + T.uint8(200)) // T.uint8(2))

    ours = agree(main, 65536 + 100, 1 << 32)
    assert [str(load.indices[0].ty.dtype) for load in find(ours.body, tvm.ir.TensorLoad)] == ["int32", "int64"]


def test_what_cannot_be_handled_stays():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        for i in range(8):
            if n < 0:
                B[i] = A[i] // ((i + n) // n - i // n - 1)
            B[i] = T.popcount(A[i]) % n + T.Cast("int32", T.Cast("float32", i) / T.float32(2))

    assert stored(agree(main, 5))[-1] == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pixel shuffle, split unevenly", ["4", "56", "2", "56", "2"]),
        ("pixel shuffle, dynamic", ["4", "n", "2", "n", "2"]),
    ],
)
def test_fused_loops_are_split_until_no_division_is_left(name, expected):
    ours = simplified(kernels_tvm.KERNELS[name]())
    assert divisions(ours) == 0
    assert extents(ours) == expected


def test_a_parallel_loop_keeps_many_iterations():
    assert loops(simplified(kernels_tvm.pooling())) == [("336", "PARALLEL"), ("28", "SERIAL"), ("9", "UNROLLED")]

    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for i in T.parallel(64):
            B[i] = A[i // 32]

    assert loops(simplified(main)) == [("64", "PARALLEL")]


def test_loops_that_jump_step_or_are_annotated_keep_their_meaning():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for i in range(64):
            if A[i] == 11:
                break
            B[i] = A[i // 8] + 1
        for i in T.serial(20, 44, step=3):
            B[i] = A[i // 4]
        for i in T.serial(16, annotations={"note": 1}):
            B[i + 48] = A[i // 4]
        for i in range(6):
            B[i + 12] = A[i // 3]

    assert extents(agree(main)) == ["2", "3", "16", "8", "64"]


@pytest.mark.parametrize("name", ["NCHWc repacking, vectorised", "shifted windows, vectorised"])
def test_a_vectorised_access_stays_contiguous(name):
    assert scattered_accesses(Simplify()(kernels_tvm.KERNELS[name]())) == (0, 2)


def test_lanes_at_uneven_distances_are_loaded_one_by_one():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for i in range(8):
            for lane in T.vectorized(8):
                B[i * 8 + lane] = A[i * 4 + lane % 2 * 32 + lane // 2]

    ours = agree(main)
    assert divisions(ours) == 0
    assert scattered_accesses(tvm.IRModule({"main": main}))[0] == 1
    scattered, regular = scattered_accesses(tvm.IRModule({"main": ours}))
    assert scattered == 0 < regular


def test_a_lane_that_is_skipped_is_not_loaded():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for lane in T.vectorized(4):
            B[lane] = T.if_then_else(lane < 3, A[lane % 2 + lane // 3 * (1 << 28)] + A[lane * lane], 0)

    assert len(find(agree(main).body, tvm.ir.TensorLoad)) == 2


def test_a_nest_that_would_gain_little_is_left_as_it_is():
    def nest(inner):
        @T.prim_func(s_tir=True)
        def main(A: ints(), B: ints()):
            for i, j in T.grid(12, inner):
                B[j] = B[j] + A[i // 4 + j * j % 7]

        return extents(agree(main))

    assert nest(2) == ["3", "4", "2"]
    assert nest(64) == ["12", "64"]


def test_a_short_loop_is_not_split_for_divisions_that_unrolling_folds():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints(), n: T.int32):
        for i, j in T.grid(64, 8):
            if j > 0:
                B[i] = B[i] + A[(i + j // 4) % 28 + j % 4] + n // j

    assert extents(agree(main, 100)) == ["64", "8"]


def test_a_remainder_that_wraps_once_is_a_choice_unless_it_is_a_mask():
    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for i in range(60):
            B[i] = A[(i + 5) % 60]
        for i in range(60):
            B[i] = B[i] + A[(i + 5) % 32]
        for i in range(60):
            B[i] = B[i] + A[(i + 5) % 31]

    assert stored(agree(main)) == [0, 1, 1]


def test_the_pass_leaves_its_input_and_can_be_repeated():
    module = kernels_tvm.KERNELS["NCHWc packing"]()
    before, once = module.script(), Simplify()(module)
    assert module.script() == before
    tvm.ir.assert_structural_equal(Simplify()(once), once)


def test_a_whole_module_in_a_sequence():
    @T.prim_func(s_tir=True)
    def plain(A: ints(), B: ints()):
        for i in range(64):
            with T.sblock("copy"):
                B[i] = A[i]

    @T.prim_func(s_tir=True)
    def main(A: ints(), B: ints()):
        for i in range(64):
            B[i] = A[i % 8 * 8 + i // 8]

    x = relax.Var("x", relax.TensorType((4,), "int32"))
    functions = {"main": main, "other": main.with_attr("global_symbol", "other"), "plain": plain}
    module = tvm.IRModule({**functions, "graph": relax.Function([x], x)})
    ours = tvm.transform.Sequential([Simplify(), Simplify(effort="fast"), tirx.transform.RemoveNoOp()])(module)
    assert [divisions(each[name]) for each in (module, ours) for name in ("main", "other")] == [2, 2, 0, 0]
    assert all(Simplify()(module)[name].same_as(module[name]) for name in ("plain", "graph"))


def test_a_function_with_a_layout_is_left_for_its_own_pipeline():
    def transposed(layout):
        A, i = tirx.decl_buffer((8, 8), "int32", layout=layout), tirx.Var("i", "int32")
        return tirx.PrimFunc([A], tirx.For(i, 0, 64, tirx.ForKind.SERIAL, tirx.BufferStore(A, i, [i % 8, i // 8])))

    function = transposed(tirx.layout.TileLayout(tirx.layout.S[(8, 8) : (1, 8)]))
    assert simplified(function).same_as(function)
    assert divisions(simplified(transposed("default"))) == 0


@pytest.mark.parametrize("options", [{"width": 16}, {"assume": "n > 0"}, {"efort": "fast"}, {"smt": True}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(UsageError):
        Simplify(**options)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_schedules(seed):
    assert check(seed)


def test_an_index_that_tvm_would_misread_when_it_flattens_again():
    A, B = (tirx.decl_buffer((64,), "int32") for _ in "AB")
    i = tirx.Var("i", "int32")
    store = tirx.BufferStore(B, A[i + (i + 4) % 9 - i % 9], [i])
    function = tirx.PrimFunc([A, B], tirx.For(i, 0, 36, tirx.ForKind.PARALLEL, store))
    ours = protected(function.with_attr("global_symbol", "main"))
    result = run(ours, np.arange(64, dtype="int32"), np.zeros(64, "int32"))[1]
    assert result[:36] == [k + (k + 4) % 9 - k % 9 for k in range(36)]


def test_a_rotation_that_llvm_would_vectorise_wrongly():
    a = te.placeholder((6, 4, 16), "int32")
    b = te.compute((6, 4, 32), lambda z, y, x: a[(z + x % 2) % 6, (y + 2) % 4, (x // 2 + 15) % 16])
    source, (z, y, x) = np.arange(384, dtype="int32").reshape(6, 4, 16), np.indices((6, 4, 32))
    result = run(simplified(te.create_prim_func([a, b])), source, np.zeros((6, 4, 32), "int32"))[1]
    assert result == source[(z + x % 2) % 6, (y + 2) % 4, (x // 2 + 15) % 16].tolist()


def test_a_tiled_kernel_keeps_its_outer_loop_and_its_predicates():
    function = kernels_tvm.tiled_matmul(90)["main"]
    ours = simplified(function)
    assert extents(ours)[0] == "138"
    assert [str(bound.b) for bound in find(ours.body, tirx.LT)] == ["90"] * 5


def test_the_benchmark_refuses_different_outputs():
    modules = [kernels_tvm.KERNELS["NCHWc packing"]()] * 2
    swapped = te.placeholder((32, 28, 28))
    other = te.compute((4, 28, 28, 8), lambda c, y, x, lane: swapped[c * 8 + lane, x, y])
    modules[1] = tvm.IRModule({"main": te.create_prim_func([swapped, other])})
    with pytest.raises(AssertionError, match="outputs differ"):
        kernels_tvm.race("packing", modules)
