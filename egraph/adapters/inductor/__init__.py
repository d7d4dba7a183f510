"""The backend behind `torch.compile(model, backend="quotient")`: Inductor, with simpler indices in its CPU kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import torch

from quotient.ir.errors import UsageError

__all__ = ["compile_graph"]

TORCH_VERSIONS = ("2.13", "2.14")  # whose internals the backend is tested with
# What we build on. If a build of PyTorch lacked a method that we override, ours would silently go unused.
_INTERNALS = (
    "config:_pre_fusion_custom_pass",
    "codegen.cpp:CppScheduling.try_loop_split",
    "codegen.cpp:CppScheduling.kernel_proxy_cls",
    "codegen.cpp:CppKernelProxy.codegen_functions",
    "codegen.cpp:TilingSelect._select_tiling_indices",
    "custom_graph_pass:CustomSchedulerPass",
    "sizevars:SizeVarAllocator._simplify_with_ranges",
    "sizevars:SizeVarAllocator.check_lt",
    "sizevars:SizeVarAllocator.guard_or_false",
    "sizevars:stride_at_vec_range",
)


def compile_graph(
    graph: Any, inputs: Sequence[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """Compile a graph that Dynamo captured. `mode` and `options` are those of `torch.compile`, and go to Inductor."""
    _check_torch()
    from quotient.adapters.inductor.scheduling import with_our_pass  # which needs those internals

    inductor = torch._TorchCompileInductorWrapper(mode, options, dynamic=None)
    return inductor(graph, inputs, config_patches=with_our_pass(inductor.config))


def _check_torch() -> None:
    cause = "" if ".".join(torch.__version__.split(".")[:2]) in TORCH_VERSIONS else "whose internals may differ"
    for name in () if cause else _INTERNALS:
        try:
            resolve_name(f"torch._inductor.{name}")
        except (ImportError, AttributeError):
            cause = f"which lacks {name.replace(':', '.')}"
    if cause:
        raise UsageError(
            f"the backend works with the releases of PyTorch {' and '.join(TORCH_VERSIONS)}, and this is "
            f'{torch.__version__}, {cause}: install one of those, or use backend="inductor"'
        )
