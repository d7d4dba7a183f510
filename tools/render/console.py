"""The console that every view prints to."""

from __future__ import annotations

import os
import sys

from rich.console import Console

UNLIMITED = 1_000_000  # the width of a pipe, whose lines are neither wrapped nor cut
_NARROWEST = 24


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with its own status


def make_console(stderr: bool = False) -> Console:
    """Users' text is never read as markup. A pipe, or `NO_COLOR`, gets no escape codes at all."""
    file = sys.stderr if stderr else sys.stdout
    colors = None if os.environ.get("NO_COLOR") else "auto"
    console = _Console(file=file, markup=False, emoji=False, highlight=False, color_system=colors)  # type: ignore[arg-type]
    console.width = max(console.width, _NARROWEST) if file.isatty() or "COLUMNS" in os.environ else UNLIMITED
    return console
