"""A progress bar on standard error, under the lines printed so far."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from quotient.tools.output import Printer


class ProgressPrinter(Printer):
    """Text goes through `Console.out`, which neither reads markup nor wraps."""

    def __init__(self, total: int | None) -> None:
        self._console = Console(stderr=True, highlight=False)
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        self._bar = Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._task = self._bar.add_task("", total=total)
        self._shares_screen = sys.stdout.isatty()

    def __enter__(self) -> Printer:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.stop()

    def line(self, text: str) -> None:
        if self._shares_screen:
            self._console.out(text)
        else:
            super().line(text)
        self._bar.advance(self._task)

    def error(self, message: str) -> None:
        self._console.out(f"error: {message}")
