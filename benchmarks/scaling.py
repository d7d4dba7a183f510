"""Measures that need a process of their own: more jobs, larger inputs, long runs. Memory is read from Linux's /proc."""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import quotient as q
from workloads import endless_queries

_READINGS = 100  # of memory, in a long run


class Failure(Exception):
    """A measure could not be taken. That is a loss to report, and no reason to stop."""


def _sum(size: int, v: str) -> Callable[[], object]:
    terms = (f"{v}{k} * {k % 7 + 2}" if k % 4 else f"({v}{k} * 8 + {k}) // 4 - {v}{k + 1}" for k in range(size))
    return partial(q.simplify, q.parse(" + ".join(terms)))


def _nesting(size: int, v: str) -> Callable[[], object]:
    expr = q.parse(v)
    for k in range(size):
        other = q.parse(f"{v}{k}")
        expr = (expr * 3 + other, expr // (k % 5 + 2), q.min(expr, other), expr % (k + 7))[k % 4]
    return partial(q.simplify, expr)


def _assumptions(size: int, v: str) -> Callable[[], object]:
    """Each shares a variable with the next, so that none can be set aside as unrelated."""
    facts = [q.parse(f"0 <= {v}{k} < {v}{k + 1}") for k in range(size)]
    return partial(q.simplify, q.parse(f"({v} * {v}1 + {v}0) // {v}1 + min({v}0, {v}2)"), assume=facts)


def _lines(size: int, v: str) -> Callable[[], object]:
    return partial(q.simplify_many, list(islice(endless_queries(0, v), size)))


# Each way to grow: what makes a call of a given size over given names, and the smaller size.
GROWTH: dict[str, tuple[Callable[[int, str], Callable[[], object]], int]] = {
    "terms of a sum": (_sum, 500),
    "depth of nesting": (_nesting, 200),
    "assumptions": (_assumptions, 200),
    "lines of a batch": (_lines, 1000),
}


def _megabytes(field: str) -> float:
    """Not `getrusage`, whose peak starts at the parent's."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _warm_up() -> None:
    q.saturate("min(x // 4 * 4, y) + max(x % 8, z) // 2")
    _lines(100, "warm")()


def _grow(way: str, size: int, runs: int) -> dict[str, float]:
    _warm_up()
    idle, seconds = _megabytes("VmHWM"), []
    for run in range(runs):
        call = GROWTH[way][0](size, f"r{run}_")
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return {"seconds": statistics.median(seconds), "idle": idle, "peak": _megabytes("VmHWM")}


def _rounds(count: int, seed: int) -> Iterator[list[tuple[str, list[str]]]]:
    queries = islice(endless_queries(seed), count)
    while batch := list(islice(queries, max(count // _READINGS, 1))):
        yield batch


def _endure(count: int, seed: int) -> dict[str, float]:
    _warm_up()
    readings = []
    for batch in _rounds(count, seed):
        alone = len(batch) // 10
        for expr, facts in batch[:alone]:
            q.simplify(expr, assume=facts)
        q.simplify_many(batch[alone:])
        readings.append(_megabytes("VmRSS"))
    return {"early": readings[len(readings) // 5], "last": readings[-1], "peak": _megabytes("VmHWM")}


def _python(arguments: list[str], cap: float) -> bytes:
    try:
        done = subprocess.run([sys.executable, *arguments], capture_output=True, timeout=cap, check=False)
    except subprocess.TimeoutExpired:
        raise Failure(f"stopped after {cap:g} s") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise Failure(": ".join([f"exit status {done.returncode}", *last_words]))
    return done.stdout


def _apart(function: Callable[..., dict[str, float]], *arguments: Any, cap: float) -> dict[str, float]:
    figures: dict[str, float] = json.loads(_python([__file__, function.__name__, json.dumps(arguments)], cap))
    return figures


def growth(way: str, size: int, cap: float) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds and megabytes at this size, and at ten times it."""
    return _apart(_grow, way, size, 3, cap=cap), _apart(_grow, way, size * 10, 1, cap=cap)


def endurance(count: int, seed: int, cap: float) -> dict[str, float]:
    """Megabytes after a fifth of the queries, after all, and at the peak."""
    return _apart(_endure, count, seed, cap=cap)


def jobs(count: int, seed: int, cap: float) -> tuple[float, float]:
    """The command's seconds with one job and with two, from start to exit."""
    seconds, outputs = [], []
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.jsonl")
        queries = islice(endless_queries(seed), count)
        batch.write_text("".join(json.dumps({"expr": expr, "assume": facts}) + "\n" for expr, facts in queries))
        for number in ("1", "2"):
            start = time.perf_counter()
            outputs.append(_python(["-m", "quotient", "simplify", "--batch", str(batch), "--jobs", number], cap))
            seconds.append(time.perf_counter() - start)
    if outputs[0] != outputs[1]:
        raise Failure("the answers differ")
    return seconds[0], seconds[1]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
