"""`torch.compile(backend="quotient")`. QUOTIENT_CHAINS=N compares N random chains with eager, in place of a few."""

import logging
import os
import re
import shlex
import threading
from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402
from torch._dynamo.exc import BackendCompilerFailed  # noqa: E402
from torch._dynamo.utils import counters  # noqa: E402
from torch._inductor.codegen.cpp import CppScheduling  # noqa: E402
from torch._inductor.utils import run_and_get_code  # noqa: E402

import torch_chains  # noqa: E402
from quotient.adapters.inductor import kernel  # noqa: E402
from quotient.ir.errors import LimitError  # noqa: E402
from quotient.tools.cli import main  # noqa: E402
from torch_chains import sample  # noqa: E402

# A division or a remainder of a loop's variable, as Inductor prints them.
DIVISION = re.compile(r"div_floor_integer\(static_cast<int64_t>\([^()]*\bx\d|\bx\d[^()]*\) % ")
CHAINS = range(int(os.environ["QUOTIENT_CHAINS"])) if "QUOTIENT_CHAINS" in os.environ else (2, 3, 12, 18)


@pytest.fixture(autouse=True)
def fresh_compiler():
    """Graph caches are off, so that every test runs the backend."""
    torch.compiler.reset()
    with (
        torch._inductor.config.patch(fx_graph_cache=False, compile_threads=1),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield


@contextmanager
def graph_caches():
    """Turn them on again, empty."""
    with (
        torch._inductor.config.patch(fx_graph_cache=True),
        torch._functorch.config.patch(enable_autograd_cache=True),
        torch.compiler.config.patch(cache_key_tag=os.urandom(8).hex()),
    ):
        yield


def compiled_code(function, *inputs, backend="quotient", **keywords):
    """Compile a function, hold it to eager, and return it with its generated code."""
    compiled = torch.compile(function, backend=backend, fullgraph=True, **keywords)
    result, code = run_and_get_code(compiled, *inputs)
    torch.testing.assert_close(result, function(*inputs))
    return compiled, "\n".join(code)


def transposed(x):
    return x.t().reshape(-1) + 1


def windows(x):
    h, w, c = x.shape
    return x.roll((-1, -2), (0, 1)).view(h // 3, 3, w // 3, 3, c).transpose(1, 2).reshape(-1, 9, c) * 2


def test_shifted_windows_lose_their_divisions_and_bounds_checks(caplog, capsys):
    with caplog.at_level(logging.INFO, "quotient.inductor"):
        compiled, code = compiled_code(windows, sample((12, 15, 20)), dynamic=True)
    assert not DIVISION.search(code)
    assert "TORCH_CHECK" not in code
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(compiled(other := sample((18, 9, 7))), windows(other))
    commands = [line for line in caplog.text.splitlines() if line.startswith("quotient explain")]
    assert len(commands) >= 3
    for command in commands:
        assert main(shlex.split(command)[1:]) == 0, command
    assert capsys.readouterr().out.count("checked") == len(commands)


def test_neither_cache_serves_one_backend_the_others_code():
    x = sample((6, 10))
    with graph_caches():
        counters.clear()
        for backend in ("inductor", "quotient", "inductor", "quotient"):
            torch.compiler.reset()
            assert bool(DIVISION.search(compiled_code(transposed, x, backend=backend)[1])) == (backend == "inductor")
    assert counters["inductor"]["fxgraph_cache_miss"] == counters["inductor"]["fxgraph_cache_hit"] == 2


@pytest.mark.parametrize("test", [lambda size: size % 4 == 0, lambda size: size < 18])
def test_cached_code_relies_on_no_guard_that_the_cache_forgets(test):
    """The test is on a symbol that `x + y` then replaces."""

    def function(x, y):
        if test(x.shape[0]):
            pass
        return (x + y) * (torch.arange(x.shape[0]) // 4 % 5)

    with graph_caches():
        compiled = torch.compile(function, backend="quotient")
        for size in (8, 16, 27):
            x, y = sample((size,)), sample((size,), 1)
            torch.testing.assert_close(compiled(x, y), function(x, y))


def test_another_thread_sees_stock_inductor_while_we_generate_code(monkeypatch):
    """Dynamo's lock keeps a second `torch.compile` waiting, so this looks at what such a compilation would read."""
    config, cpp = torch._inductor.config, torch._inductor.codegen.cpp

    def state():
        classes = (cpp.CppScheduling, cpp.CppKernelProxy, cpp.TilingSelect, torch._inductor.sizevars.SizeVarAllocator)
        return config._pre_fusion_custom_pass, config.cpp.enable_tiling_heuristics, [dict(vars(c)) for c in classes]

    def watched(*arguments, **keywords):
        thread = threading.Thread(target=lambda: seen.append(state()))
        thread.start()
        thread.join()
        return stock(*arguments, **keywords)

    seen, stock = [], cpp.LoopNest.tile
    monkeypatch.setattr(cpp.LoopNest, "tile", watched)
    before = state()
    compiled_code(lambda x: transposed(x).relu(), sample((18, 20)))
    assert seen
    assert all(during == before for during in [*seen, state()])


def test_a_backward_graph_is_rewritten_too(caplog):
    def function(x):
        return x.square().view(6, 10).t().reshape(-1) * 2

    x, weights = sample((60,)).requires_grad_(), sample((60,), 1)
    result = torch.compile(function, backend="quotient")(x)
    caplog.clear()
    with caplog.at_level(logging.INFO, "quotient.inductor"):
        gradient = torch.autograd.grad(result, x, weights)
    torch.testing.assert_close(gradient, torch.autograd.grad(function(x), x, weights))
    assert "before: x0 < 60\nafter:  x0_0 < 6, x0_1 < 10" in caplog.text


def test_no_guard_is_added():
    """Inductor guards on a short loop of half-precision numbers, and on the length of a sum."""

    def guards(backend):
        def function(x, y):
            return x.t().reshape(-1).exp(), y.view(-1, y.shape[1] // 2, 2).transpose(1, 2).flatten(1).sum(1)

        def remember(nodes):
            environments.append(torch._inductor.virtualized.V.graph.sizevars.shape_env)
            return nodes

        environments, inputs = [], (sample((12, 10)).bfloat16(), sample((3, 14)))
        compiled_code(function, *inputs, backend=backend, dynamic=True, options={"_pre_fusion_custom_pass": remember})
        return {str(guard.expr) for guard in environments[0].guards}

    assert guards("quotient") <= guards("inductor")


def test_a_size_that_happens_to_divide_is_not_taken_for_a_multiple():
    def function(x):
        return x[torch.arange(x.shape[0]) // 4] + 1

    compiled, _ = compiled_code(function, sample((16,)), dynamic=True)
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(compiled(other := sample((19,))), function(other))


def test_what_is_not_python_arithmetic_keeps_its_meaning():
    """These are C's remainder of a negative number, an argmax, and a float, each beside a division."""

    def function(x):
        count = torch.arange(x.numel())
        position = x.permute(1, 2, 0).reshape(2, -1).argmax(1)
        return torch.fmod(count - 7, 4) + count // 4, position, (count // 4 * 0.3).long() + count % 4

    compiled_code(function, sample((12, 2, 20)))


def test_a_bounds_check_that_can_fail_stays():
    compiled = torch.compile(lambda x, y: x[torch.arange(y.shape[0]) // 2] + y, backend="quotient", dynamic=True)
    torch.testing.assert_close(compiled(torch.ones(5), torch.ones(9)), torch.full((9,), 2.0))
    with pytest.raises(RuntimeError, match="out of bounds"):
        compiled(torch.ones(3), torch.ones(9))


def test_a_mask_gives_the_sign_of_a_dividend():
    _, code = compiled_code(lambda x: F.pad(transposed(x), (12, 6)) * 2, sample((6, 10)))
    assert not DIVISION.search(code)


def test_parts_that_share_outer_loops_are_split_together():
    def function(x):
        return (x.transpose(0, 1).reshape(-1, 40) + x.view(-1, 40)).softmax(-1)

    torch._inductor.metrics.reset()
    assert not DIVISION.search(compiled_code(function, sample((6, 10, 40)))[1])
    assert torch._inductor.metrics.cpp_outer_loop_fused_inner_counts


def test_a_costly_body_is_vectorised_along_the_long_loop():
    _, code = compiled_code(lambda x: F.pixel_shuffle(x, 2).exp(), sample((4, 3, 32)) / 50)
    steps = re.findall(r"<static_cast<int64_t>\((\d+)L\); x\d\+=static_cast<int64_t>\((\d+)L\)", code)
    assert [extent for extent, step in steps if step != "1"] == ["32"]


def test_quotients_of_sizes_are_computed_outside_the_kernel_in_both_branches_of_a_cond():
    def branch(factor):
        return lambda x: F.pixel_unshuffle(x, 2).flatten().sum(0, keepdim=True) * factor

    def function(x):
        y = F.pixel_unshuffle(x, 2).flatten() + 1
        return y, torch.cond(x[0, 0, 0] > 25, branch(2), branch(3), [x])

    compiled, code = compiled_code(function, sample((3, 8, 12)), dynamic=True)
    assert re.search(r"ps\d = s\d+ // 2", code)
    for first in (0, 49):
        x = sample((2, 6, 10))
        x[0, 0, 0] = first
        torch.testing.assert_close(compiled(x), function(x))


def test_half_precision_arithmetic_stays_in_vectors():
    _, code = compiled_code(lambda x: x.repeat_interleave(2, -1) * 3, sample((4, 64)).half())
    assert "at::vec" in code


def test_a_roll_forwards_compares_instead_of_dividing():
    _, code = compiled_code(lambda x: x.roll((1, 2), (0, 1)).flatten() + 1, sample((6, 10)), dynamic=True)
    assert not DIVISION.search(code)
    assert "div_mod" not in code


def test_a_reduction_is_not_tiled_with_a_loop_further_out():
    """That would store a whole vector where 10 elements are left."""
    _, code = compiled_code(lambda x: (x + x.t().reshape(x.shape)).amax(1), sample((40, 10)))
    assert not DIVISION.search(code)
    assert "transpose_mxn" not in code


def test_a_scatter_adds_every_element_on_several_threads():
    def function(x):
        return torch.zeros(18, 20).index_put(
            [torch.arange(360) % 18, torch.arange(360) // 18], x.relu(), accumulate=True
        )

    compiled_code(function, sample((360,)), options={"cpp.threads": 2, "cpp.min_chunk_size": 1})


def test_a_kernel_that_fails_stays_as_it_was(monkeypatch, caplog):
    def refuse(*arguments, **keywords):
        raise LimitError("too large")

    monkeypatch.setattr(kernel, "split_loops", refuse)
    with caplog.at_level(logging.INFO, "quotient.inductor"):
        assert DIVISION.search(compiled_code(transposed, sample((6, 10)))[1])
    assert "a kernel stays as it was: too large" in caplog.text


@pytest.mark.parametrize("change", ["version", "internals"])
def test_another_pytorch_is_told_which_versions_work(monkeypatch, change):
    if change == "version":
        monkeypatch.setattr(torch, "__version__", "2.9.1")
    else:
        monkeypatch.delattr(CppScheduling, "try_loop_split")
    with pytest.raises(BackendCompilerFailed, match=r"works with the releases of PyTorch 2\.13"):
        torch.compile(transposed, backend="quotient")(sample((6, 10)))


@pytest.mark.parametrize("seed", CHAINS)
def test_a_random_chain_agrees_with_eager(seed):
    steps, shapes = torch_chains.chain(seed)
    is_dynamic = seed % 3 != 0
    compiled = torch.compile(lambda x: torch_chains.run(steps, x), backend="quotient", dynamic=is_dynamic)
    for shape in shapes if is_dynamic else shapes[::2]:
        x = sample(shape)
        torch.testing.assert_close(
            compiled(x), torch_chains.run(steps, x), atol=1e-3, rtol=1e-4, msg=f"{steps} {shape}"
        )
