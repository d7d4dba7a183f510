"""The backend behind `torch.compile(model, backend="quotient")`: Inductor, with simpler indices in its CPU kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from quotient.ir.errors import UsageError

__all__ = ["compile_graph"]

TORCH_VERSIONS = ("2.13",)  # whose internals the backend is tested with


def compile_graph(
    graph: Any, inputs: Sequence[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """Compile a graph that Dynamo captured. `mode` and `options` are those of `torch.compile`, and go to Inductor."""
    if ".".join(torch.__version__.split(".")[:2]) not in TORCH_VERSIONS:
        raise UsageError(
            f"the backend works with PyTorch {' and '.join(TORCH_VERSIONS)}, and this is {torch.__version__}, whose "
            'internals may differ: install one of those, or use backend="inductor"'
        )
    from quotient.adapters.inductor.scheduling import with_our_pass  # which needs those internals

    inductor = torch._TorchCompileInductorWrapper(mode, options, dynamic=None)
    return inductor(graph, inputs, config_patches=with_our_pass(inductor.config))
