"""Seeded random chains of layout changes, which take a tensor of any shape."""

import random

import torch
import torch.nn.functional as F


def _split(x, dim, factor, how):
    """View a dimension as two. One that the factor does not divide is left whole, cut or padded."""
    size = x.shape[dim]
    if how == "pad":
        x = _pad(x, dim, 0, -size % factor)
    elif how == "cut" and size >= factor:
        x = x.narrow(dim, 0, size // factor * factor)
    elif size % factor:
        return x.unsqueeze(dim)
    rest = x.shape[dim] // factor
    return x.reshape(*x.shape[:dim], *((factor, rest) if how == "outer" else (rest, factor)), *x.shape[dim + 1 :])


def _pad(x, dim, before, after):
    return F.pad(x, (0, 0) * (x.dim() - 1 - dim) + (before, after), value=-1.0)


def _slice(x, dim, start, step):
    return x[(slice(None),) * dim + (slice(start if x.shape[dim] > start else 0, None, step),)]


def _regroup(x, dim):
    """Read two neighbouring dimensions with their sizes swapped."""
    return x.reshape(*x.shape[:dim], x.shape[dim + 1], x.shape[dim], *x.shape[dim + 2 :])


STEPS = {
    "split": _split,
    "pad": _pad,
    "slice": _slice,
    "regroup": _regroup,
    "flatten": lambda x, first, last: x.flatten(first, last),
    "permute": lambda x, *order: x.permute(order),
    "roll": lambda x, dim, shift: x.roll(shift, dim),
    "flip": lambda x, dim: x.flip(dim),
    "repeat": lambda x, dim, times: x.repeat([times if place == dim else 1 for place in range(x.dim())]),
    "interleave": lambda x, dim, times: x.repeat_interleave(times, dim),
    "cat": lambda x, dim: torch.cat([x + 1, x.flip(-1) * 2], dim),
    "sum": lambda x, dim: x.sum(dim),
    "amax": lambda x, dim: x.amax(dim),
    "var": lambda x, dim: x.var(dim, correction=0),
    "any": lambda x, dim: (x > 45.123).any(dim).float(),
    "softmax": lambda x, dim: (x / 16).softmax(dim) * 50,
    "centre": lambda x, dim: x - x.amax(dim, keepdim=True),
    "mix": lambda x: x + x.transpose(0, -1).reshape(x.shape),
    "relu": lambda x: (x - 20.123).relu(),
}
_CHOICES = [*STEPS, *["split", "flatten", "permute"] * 4]


def _step(rng, rank):
    """Return a step for a tensor of some rank, or None if the one drawn does not suit it, and the rank after it."""
    name, dim = rng.choice(_CHOICES), rng.randrange(rank)
    match name:
        case "split" if rank < 6:
            return (name, dim, rng.choice([2, 2, 3, 4]), rng.choice(["inner", "outer", "cut", "pad"])), rank + 1
        case "flatten" if dim < rank - 1:
            last = rng.randrange(dim + 1, rank)
            return (name, dim, last), rank - (last - dim)
        case "regroup" if dim < rank - 1:
            return (name, dim), rank
        case "permute" if rank > 1:
            return (name, *rng.sample(range(rank), rank)), rank
        case "pad" | "slice":
            return (name, dim, rng.randrange(3), rng.randint(1, 2)), rank
        case "roll":
            return (name, dim, rng.choice([-3, -1, 1, 2, 5])), rank
        case "repeat" | "interleave":
            return (name, dim, rng.randint(2, 3)), rank
        case "flip" | "cat" | "centre" | "softmax":
            return (name, dim), rank
        case "sum" | "amax" | "var" | "any" if rank > 1:
            return (name, dim), rank - 1
        case "mix" | "relu":
            return (name,), rank
    return None, rank


def chain(seed):
    """Return some steps, and shapes to run them at: the first divides well, and others do not or have a size of 1."""
    rng = random.Random(seed)
    rank = first_rank = rng.randint(2, 4)
    steps, length = [], rng.randint(3, 6)
    while len(steps) < length:
        step, rank = _step(rng, rank)
        steps += [step] if step else []
    first = rng.sample([8, 12, 24, 36, 6, 20], first_rank)
    shapes = [first, [size + 12 * rng.randint(0, 1) for size in first], [size + rng.randint(0, 5) for size in first]]
    shapes.append([rng.choice([1, 1, 2, 3, 5]) for _ in first])
    return steps, shapes


def run(steps, x):
    for name, *arguments in steps:
        x = STEPS[name](x, *arguments)
    return x * 2


def sample(shape, seed=0):
    """Return a tensor of small integers, so that a wrong element is far outside any rounding error."""
    return torch.randint(50, shape, generator=torch.Generator().manual_seed(seed)).float()
