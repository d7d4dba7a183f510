"""Where Quotient enters a compilation.

Inductor has an option for a pass over its scheduler's nodes. Options are local to a thread, follow a graph to its
backward pass, and are part of every cache key. Our pass changes no node: it gives that one scheduler a CPU code
generator that rewrites each kernel's loops just before it prints them. So nothing global is patched, and fusion is
decided as in a stock compilation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from unittest import mock

import sympy
import torch
from torch._inductor import config
from torch._inductor.codegen.cpp import CppKernelProxy, CppScheduling, OuterLoopFusedSchedulerNode
from torch._inductor.custom_graph_pass import CustomSchedulerPass, get_hash_for_files
from torch._inductor.virtualized import V

from quotient.adapters.inductor.kernel import loops_of, rewrite_kernel
from quotient.adapters.inductor.sizes import SizeFacts
from quotient.adapters.inductor.vectors import SplitKernel

_PASS = "_pre_fusion_custom_pass"
_CPU = torch.device("cpu")


def with_our_pass(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return Inductor's options with our pass, which runs the user's own first if there is one."""
    users = options.get(_PASS, getattr(config, _PASS))
    ours = _Pass(users)
    # A plain function has no key, and so turns the caches off.
    return {**options, _PASS: ours if users is None or isinstance(users, CustomSchedulerPass) else ours.__call__}


class _Pass(CustomSchedulerPass):
    def __init__(self, users: Any) -> None:
        self._users = users

    def __call__(self, nodes: list[Any]) -> list[Any]:
        nodes = nodes if self._users is None else self._users(nodes)
        for scheduler in {node.scheduler for node in nodes}:
            if type(scheduler.backends.get(_CPU)) is CppScheduling:
                scheduler.backends[_CPU] = _Scheduling(scheduler)
        return nodes

    def uuid(self) -> object:
        return _source_hash(), None if self._users is None else self._users.uuid()


@cache
def _source_hash() -> bytes:
    """Return a hash of all that decides the generated code, so that no other release is served from the cache."""
    folders = [Path(str(files(package))) for package in ("quotient", "quotient.ir", "quotient.rules")]
    paths = {str(path) for folder in folders for kind in ("*.py", "*.rules") for path in folder.rglob(kind)}
    digest: bytes = get_hash_for_files(tuple(sorted(paths)))
    return digest


class _Scheduling(CppScheduling):
    def __init__(self, scheduler: Any) -> None:
        super().__init__(scheduler)
        self._facts = SizeFacts(V.graph)
        self._is_rewritten = False  # of the kernel that is being printed

    def try_loop_split(self, nodes: list[Any]) -> list[Any]:
        """Leave out Inductor's own split after ours, since it would start again from the original loops."""
        return nodes if self._is_rewritten else list(super().try_loop_split(nodes))

    def codegen_node(self, node: Any) -> None:
        is_outer = isinstance(node, OuterLoopFusedSchedulerNode)
        parts = [part.get_nodes() for part in (node.get_outer_nodes() if is_outer else [node])]
        reduced = list(map(_reduced_elements, parts))
        rewritten = rewrite_kernel(parts, node.outer_loop_fusion_depth if is_outer else 0, self._facts)
        self._is_rewritten = rewritten is not None
        self.kernel_proxy_cls = SplitKernel if rewritten and rewritten.had_divisions else CppKernelProxy
        if rewritten is None:
            super().codegen_node(node)
            return
        if is_outer:
            node.outer_loop_fusion_depth = rewritten.shared
        with _as_rewritten(dict(zip(map(_reduced_elements, parts), reduced, strict=True))):
            super().codegen_node(node)


def _reduced_elements(part: list[Any]) -> Any:
    return math.prod(loops_of(part)[1], start=sympy.S.One)


@contextmanager
def _as_rewritten(originals: Mapping[Any, Any]) -> Iterator[None]:
    """Have this graph's code generator take indices as they are, and guard only on what it would have without us.

    It guards on a short loop when it narrows its vectors, which are right at any length. And it guards on the number of
    elements in a sum, for which `originals` has the stock spelling.
    """
    sizes = V.graph.sizevars
    guard = sizes.guard_or_false

    def as_stock(claim: Any) -> Any:
        return sympy.Gt(originals.get(claim.lhs, claim.lhs), claim.rhs) if isinstance(claim, sympy.Gt) else claim

    with mock.patch.multiple(
        sizes,
        simplify_with_ranges=lambda index, ranges: index,
        check_lt=lambda left, right: None,
        guard_or_false=lambda claim: guard(as_stock(claim)),
    ):
        yield
