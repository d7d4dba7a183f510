"""The pieces of which `_repr_html_` methods make their tables.

Any `str` is escaped where it enters the markup, unless it is `Html` already. Users' text stands in `<code>`, where
MathJax leaves a `$` alone. There is no script, no style sheet and no colour, so a notebook's own theme applies.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from html import escape
from typing import TypeVar

from quotient.ir.abridge import abridged, cut
from quotient.ir.expr import Expr

T = TypeVar("T")

WHOLE, PART = 600, 120  # characters of a term that has a row to itself, and of any other text
_MAX_NUMBER = 10**30
_CELL = "text-align:left;vertical-align:top;padding:2px 12px 2px 4px"
_CODE = "white-space:pre-wrap;overflow-wrap:anywhere;color:inherit;background:none;padding:0"


class Html(str):
    """Markup, as against text."""


def joined(*parts: str, between: str = "") -> Html:
    return Html(between.join(part if isinstance(part, Html) else escape(part) for part in parts))


def _element(tag: str, style: str, *parts: str) -> Html:
    return Html(f'<{tag} style="{style}">{joined(*parts)}</{tag}>')


def code(item: Expr | str, width: int = PART) -> Html:
    """Return a term or a user's text, cut to a width."""
    return _element("code", _CODE, abridged(item, width) if isinstance(item, Expr) else cut(item, width))


def number(value: float) -> str:
    """Return a cost as text. That of a term with shared parts can have more digits than Python prints."""
    return f"{value:,}" if value <= _MAX_NUMBER else "over 10**30"


def counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"


def lines(*parts: str) -> Html:
    return joined(*parts, between=Html("<br>"))


def listed(items: Sequence[T], show: Callable[[T], str], most: int = 6, between: str = ", ") -> Html:
    """Return the first few items, and how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return joined(*map(show, items[:most]), *more, between=between)


def rows_of(items: Sequence[T], row: Callable[[T], Sequence[str]], most: int = 40) -> list[Sequence[str]]:
    """Return a row for each item or, of too many, for the first and the last few."""
    if len(items) <= most:
        return list(map(row, items))
    last = most // 4
    return [*map(row, items[: most - last]), ["…", f"{len(items) - most:,} more"], *map(row, items[-last:])]


def table(title: str, rows: Sequence[Sequence[str]]) -> str:
    """Return rows under a title. The first cell of each is its heading."""
    body = [
        _element(
            "tr", "", _element("th", f"{_CELL};white-space:nowrap", head), *[_element("td", _CELL, c) for c in cells]
        )
        for head, *cells in rows
    ]
    heading = _element("div", "font-weight:bold;padding:2px 4px", title)
    return f"<div>{heading}{_element('table', 'margin:0;table-layout:auto', *body)}</div>"
