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
START, END = "<!-- results: written by benchmarks/compare.py -->", "<!-- end of results -->"
_PACKAGES = ("quotient-egraph", "egglog", "apache-tvm", "z3-solver", "sympy")


def machine() -> str:
    """The hardware and the versions."""
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    hardware = f"{(models or [platform.machine()])[0]}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GB"
    return f"{hardware}; {platform.system()}, Python {platform.python_version()}; {versions}"


def markdown(rows: Iterable[Row]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\|<*`\[]", r"\\\g<0>", cell) for cell in cells) + " |"

    return "\n".join([line(HEADINGS), "|---" * len(HEADINGS) + "|", *(line(row.cells()) for row in rows)])


def around_results(folder: Path) -> tuple[str, str]:
    """The page's text before its results and after them."""
    before, _, rest = (folder / PAGE).read_text(encoding="utf-8").partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"it needs a line {START} and, after that, a line {END}")
    return before, after


def publish(folder: Path, paragraphs: Sequence[str]) -> None:
    before, after = around_results(folder)
    (folder / PAGE).write_text(before + "\n\n".join([START, *paragraphs, END]) + after, encoding="utf-8")
