"""Model-written PyTorch programs and models, timed under stock Inductor and under the `quotient` backend."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from typing import NamedTuple

os.environ.update(OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="1")
os.environ.update(TORCHINDUCTOR_FX_GRAPH_CACHE="0", TORCHINDUCTOR_AUTOGRAD_CACHE="0")

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BACKENDS = ("inductor", "quotient")
_TURNS, _CALLS = 100, 3
_IMAGES, _TOKENS = (2, 64, 28, 36), (2, 28, 42, 96)


def to_windows(x: Tensor) -> Tensor:
    n, h, w, c = x.shape
    return x.roll((-3, -3), (1, 2)).view(n, h // 7, 7, w // 7, 7, c).transpose(2, 3).reshape(-1, 49, c)


def from_windows(windows: Tensor, shape: Sequence[int]) -> Tensor:
    n, h, w, c = shape
    return windows.view(n, h // 7, w // 7, 7, 7, c).transpose(2, 3).reshape(n, h, w, c).roll((3, 3), (1, 2))


def patches(x: Tensor) -> Tensor:
    n, c, h, w = x.shape
    return x.view(n, c, h // 4, 4, w // 4, 4).permute(0, 2, 4, 1, 3, 5).reshape(n, -1, 16 * c) * 2


def shuffled_channels(x: Tensor) -> Tensor:
    n, c, h, w = x.shape
    return x.view(n, 4, c // 4, h, w).transpose(1, 2).reshape(n, c, h, w).relu()


class Upscaler(nn.Module):
    """Heavy in layout changes: thin convolutions between pixel shuffles, as in real-time super-resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.PixelUnshuffle(2), nn.Conv2d(12, 32, 1), nn.PixelShuffle(2), nn.ReLU()),
            *(nn.Conv2d(8, 12, 1), nn.PixelShuffle(2), nn.Tanh()),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + x.repeat_interleave(2, 2).repeat_interleave(2, 3)


class WindowBlock(nn.Module):
    """A block of attention within shifted windows, whose matrix products outweigh its layout changes."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(96), nn.Linear(96, 288), nn.Linear(96, 96)
        self.mlp = nn.Sequential(nn.LayerNorm(96), nn.Linear(96, 384), nn.GELU(), nn.Linear(384, 96))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(to_windows(self.norm(x))).view(-1, 49, 3, 3, 32).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(-1, 49, 96)
        x = x + from_windows(self.out(attended), x.shape)
        return x + self.mlp(x)


def classifier() -> nn.Module:
    """Return a convolutional network, which has hardly a layout change."""
    stages = [
        (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((3, 32), (32, 64))
    ]
    return nn.Sequential(*sum(stages, ()), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


Program = tuple[Callable[[Tensor], Tensor], tuple[int, ...]]
torch.manual_seed(0)
PROGRAMS: dict[str, Program] = {
    "pixel shuffle": (lambda x: F.pixel_shuffle(x, 2).relu() + 1, _IMAGES),
    "pixel unshuffle, flattened": (lambda x: F.pixel_unshuffle(x, 2).flatten(1) + 1, _IMAGES),
    "NCHW to NHWC, flattened": (lambda x: x.permute(0, 2, 3, 1).flatten(1) + 1, _IMAGES),
    "patches": (patches, (2, 12, 64, 80)),
    "shifted windows": (lambda x: to_windows(x) * 2, _TOKENS),
    "unfold": (lambda x: F.unfold(x, 3, padding=1).transpose(1, 2).contiguous() * 2, (2, 8, 28, 36)),
    "tile": (lambda x: x.repeat(1, 2, 2, 2) + 1, (2, 16, 28, 36)),
    "softmax of a shuffle": (lambda x: F.pixel_shuffle(x, 2).flatten(2).softmax(-1), _IMAGES),
    "channel shuffle": (shuffled_channels, _IMAGES),
    "nearest upsampling": (lambda x: F.interpolate(x, scale_factor=2.0) + 1, (2, 16, 28, 36)),
}
MODELS: dict[str, Program] = {
    "upscaler": (Upscaler().eval(), (2, 3, 96, 128)),
    "window attention block": (WindowBlock().eval(), _TOKENS),
    "convolutional classifier": (classifier().eval(), (2, 3, 64, 80)),
}


class Timing(NamedTuple):
    name: str
    stock: float  # seconds for a call
    ours: float
    compiling: float  # our time to compile, over stock's


_compiled: list[Callable[[], Tensor]] = []  # in a worker, its one program


def _compile(name: str, backend: str, dynamic: bool) -> float:
    function, shape = (PROGRAMS | MODELS)[name]
    x, compiled = torch.randn(shape), torch.compile(function, backend=backend, dynamic=dynamic)
    start = time.process_time()
    result = compiled(x)
    seconds = time.process_time() - start
    torch.testing.assert_close(result, function(x), atol=1e-4, rtol=1e-4)
    _compiled.append(lambda: compiled(x))
    return seconds


def _call() -> float:
    times = []
    for _ in range(_CALLS):
        start = time.thread_time()
        _compiled[0]()
        times.append(time.thread_time() - start)
    return min(times)


def measure(names: Sequence[str], dynamic: bool) -> Iterator[Timing]:
    """Compile each program in a process for each backend, and then time the two in turns."""
    torch.set_num_threads(1)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # since two cores of a shared machine differ in speed
    torch.set_grad_enabled(False)
    for backend in _BACKENDS:  # so that loading either is timed for neither
        torch.compile(lambda x: x.t().reshape(-1) + 1, backend=backend, dynamic=True)(torch.randn(4, 6))
        torch.compiler.reset()
    for name in names:
        with ExitStack() as stack:
            workers = {each: stack.enter_context(ProcessPoolExecutor(1, get_context("fork"))) for each in _BACKENDS}
            stock, ours = (worker.submit(_compile, name, each, dynamic).result() for each, worker in workers.items())
            turns = [[worker.submit(_call).result() for worker in workers.values()] for _ in range(_TURNS)]
        yield Timing(name, *map(min, zip(*turns, strict=True)), ours / stock)
