"""Text cut to fit a picture."""

from __future__ import annotations

from quotient.debug.snapshots import PropertyValue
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


def told_property(known: PropertyValue, width: int) -> str:
    """Return a property as it stands in the class of its first argument: `rows = 3`, `square` or `inverse(c2, c5)`."""
    args = f"({', '.join(f'c{arg}' for arg in known.args)})" if known.args[1:] else ""
    return cut(known.name, width) + args + ("" if known.value is None else f" = {abridged(known.value, width)}")
