"""The benchmark's table as Markdown, and its place in docs/benchmarks.md."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path

from scoreboard import HEADINGS, Row

PAGE, PLOT = "benchmarks.md", "benchmarks.svg"
_START, _END = "<!-- results: written by benchmarks/{} -->", "<!-- end of results -->"


def machine(peers: Sequence[str] = ("apache-tvm", "z3-solver", "sympy")) -> str:
    """The hardware and the versions."""
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = ", ".join(
        f"{name} {installed[name]}" for name in ("quotient-egraph", "egglog", *peers) if name in installed
    )
    hardware = f"{(models or [platform.machine()])[0]}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GB"
    return f"{hardware}; {platform.system()}, Python {platform.python_version()}; {versions}"


def markdown(rows: Iterable[Row]) -> str:
    return table(HEADINGS, (row.cells() for row in rows))


def table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\|<*`\[]", r"\\\g<0>", cell) for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def around_results(folder: Path, script: str = "compare.py") -> tuple[str, str]:
    """The page's text before a script's results and after them."""
    before, _, rest = (folder / PAGE).read_text(encoding="utf-8").partition(_START.format(script))
    _, found, after = rest.partition(_END)
    if not found:
        raise ValueError(f"it needs a line {_START.format(script)} and, after that, a line {_END}")
    return before, after


def publish(folder: Path, paragraphs: Sequence[str], script: str = "compare.py") -> None:
    before, after = around_results(folder, script)
    results = "\n\n".join([_START.format(script), *paragraphs, _END])
    (folder / PAGE).write_text(before + results + after, encoding="utf-8")
