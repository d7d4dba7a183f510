"""An expression with some of its subterms marked, by style and by a line of carets below."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from quotient.ir.expr import Expr
from quotient.ir.printer import span_of

Span = tuple[int, int]
CHANGED = "bold yellow"
_GAP = "..."
_MAX_MARKS = 12


def spans_of(expr: Expr, paths: Sequence[Sequence[int]]) -> list[Span]:
    return sorted(span_of(expr, _written(expr, path)) for path in paths[:_MAX_MARKS])


def _written(expr: Expr, path: Sequence[int]) -> Sequence[int]:
    """Return as much of a path as the text shows. It may go on into a literal, as into the `5` of `-5`."""
    for length, place in enumerate(path):
        if not expr.args:
            return path[:length]
        expr = expr.args[place]
    return path


def elided(text: str, spans: Sequence[Span], width: int) -> tuple[str, list[Span]]:
    """Return at most `width` characters around the first span, and where the spans are in what is left."""
    if len(text) <= width:
        return text, list(spans)
    room = max(width - 2 * len(_GAP), 8)
    first, last = spans[0] if spans else (0, 0)
    last = spans[-1][1] if spans and spans[-1][1] - first <= room else last
    start = max(0, min(first - max(0, room - (last - first)) // 2, len(text) - room - len(_GAP)))
    start = 0 if start <= len(_GAP) else start
    end = start + room + (0 if start else len(_GAP))
    end = len(text) if len(text) - end <= len(_GAP) else end
    lead, tail = _GAP if start else "", _GAP if end < len(text) else ""
    shift = len(lead) - start
    kept = [(max(a, start) + shift, min(b, end) + shift) for a, b in spans if a < end and b > start]
    return lead + text[start:end] + tail, kept


def marked(expr: Expr, paths: Sequence[Sequence[int]], width: int, style: str = CHANGED) -> tuple[Text, Text]:
    """Return the expression on one line of at most `width`, and the carets that go below it."""
    text, spans = elided(str(expr), spans_of(expr, paths), width)
    line, carets = Text(text), ""
    for start, end in spans:
        line.stylize(style, start, end)
        carets = carets.ljust(cell_len(text[:start])).ljust(cell_len(text[:end]), "^")
    return line, Text(carets, style)


def shortened(expr: Expr | str, width: int) -> str:
    """Return the expression's text, without its middle if it is longer than `width`."""
    text, half = str(expr), max(width - len(_GAP), 8) // 2
    return text if len(text) <= width else text[:half] + _GAP + text[-half:]
