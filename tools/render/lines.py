"""Indented lines that fit the console."""

from __future__ import annotations

from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from quotient.ir.expr import Expr
from quotient.ir.printer import Write
from quotient.tools.render.console import UNLIMITED
from quotient.tools.render.expressions import shortened

_WIDEST = 160  # of an expression that may be cut, even in a pipe
_MAX_COUNTS = 6


class Lines:
    """Unless `whole`, an expression is cut to one line, and a list to its first few."""

    def __init__(self, console: Console, whole: bool = False, write: Write = str) -> None:
        self.write = write  # for a result; steps are in the default notation
        self.console = console
        self.whole = whole
        self.width = UNLIMITED if whole else min(console.width, _WIDEST)

    def put(self, *parts: str | Text | tuple[str, str], indent: int = 0) -> None:
        """Print a line. What does not fit goes on below, a little further in."""
        text, width = Text.assemble(*parts), self.console.width - indent
        rows = [text] if text.cell_len <= width else text.wrap(self.console, width - 2)
        for number, row in enumerate(rows):
            row.rstrip()
            self.console.print(Text(" " * (indent + 2 * bool(number))) + row, soft_wrap=True)

    def noted(self, head: Text, note: str, indent: int = 0) -> None:
        """Print a dim note beside a heading or, if there is no room, below it."""
        if indent + head.cell_len + 2 + len(note) <= self.console.width or not note:
            self.put(head, "  ", (note, "dim"), indent=indent)
        else:
            self.put(head, indent=indent)
            self.put((note, "dim"), indent=indent + 2)

    def term(self, expr: Expr, margin: int = 0) -> str:
        return printable(shortened(expr, self.width - margin))

    def result(self, expr: Expr, margin: int = 0) -> str:
        return printable(shortened(self.write(expr), self.width - margin))

    def bindings(self, bindings: Mapping[str, Expr]) -> str:
        each = self.width * 2 // 3
        return ", ".join(f"{name} = {printable(shortened(value, each))}" for name, value in bindings.items())

    def counts(self, counts: Mapping[str, int]) -> str:
        """Return some counts as text, the largest first."""
        ranked = sorted(counts.items(), key=lambda item: -item[1])
        shown = ranked if self.whole else ranked[:_MAX_COUNTS]
        more = f" and {len(ranked) - len(shown)} more" if len(shown) < len(ranked) else ""
        return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in shown) + more


def printable(text: str) -> str:
    """Return text with a space for each control character, so that a file's text cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
