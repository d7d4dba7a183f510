"""Text cut to fit a picture."""

from __future__ import annotations

from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.printer import Write

LABEL_WIDTH = 32


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def abridged(term: Expr, width: int, write: Write = str) -> str:
    """Return a term as short text. One that is far too long is not printed, since it may be exponentially long."""
    try:
        return cut(write(term), width) if max(term.cost, term.depth) <= 2 * width else f"<a term of cost {term.cost}>"
    except LimitError:
        return f"<a term of cost {term.cost}>"
