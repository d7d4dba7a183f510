"""A progress bar on standard error, under the lines printed so far."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column

from quotient.tools.output import Printer


class ProgressPrinter(Printer):
    """Text goes through `Console.out`, which neither reads markup nor wraps."""

    def __init__(self, total: int | None) -> None:
        self._console = Console(stderr=True, highlight=False)
        doing = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=40))
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn(), doing)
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
        self.write(text)
        self._bar.advance(self._task)

    def show(self, doing: str, done: int, total: int) -> None:
        """Say what is in hand, and how far the job has come."""
        self._bar.update(self._task, description="".join(filter(str.isprintable, doing)), completed=done, total=total)

    def write(self, text: str) -> None:
        """Print a line, and leave the bar as it is."""
        if self._shares_screen:
            self._console.out(text)
        else:
            super().line(text)

    def error(self, message: str) -> None:
        self._console.out(f"error: {message}")
