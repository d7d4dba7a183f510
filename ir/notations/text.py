"""Writing an expression in any notation."""

from __future__ import annotations

from quotient.ir import printer
from quotient.ir.errors import SortError
from quotient.ir.expr import Expr, operand


def to_text(expr: Expr | int, notation: str | None = None, *, like: str | None = None) -> str:
    """Return an expression as text that means the same in a notation, or raise a UsageError if it has no such text.

    Where the notation has several words for one thing, such as `min` and `std::min`, those of the text `like` are used.
    """
    if not isinstance(like, str | None):
        raise SortError(f"like takes a text, not {type(like).__name__}")
    if notation is None:
        return printer.to_text(operand(expr))
    from quotient.ir.notations.tables import notation_named  # so that `import quotient` is quick
    from quotient.ir.notations.writer import Writer

    return Writer(operand(expr), notation_named(notation), like).text()
