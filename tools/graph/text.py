"""Text cut to fit a picture."""

from __future__ import annotations

from quotient.debug.snapshots import NodeLabel, PropertyValue
from quotient.ir.abridge import abridged, cut, cut_apart

LABEL_WIDTH = 32


def labels_of(heads: list[NodeLabel]) -> dict[str, str]:
    """Return what is written in a node, by its whole label."""
    return cut_apart([head.label for head in heads], LABEL_WIDTH)


def told_property(known: PropertyValue, width: int) -> str:
    """Return a property as it stands in the class of its first argument: `rows = 3`, `square` or `inverse(c2, c5)`."""
    args = f"({', '.join(f'c{arg}' for arg in known.args)})" if known.args[1:] else ""
    return cut(known.name, width) + args + ("" if known.value is None else f" = {abridged(known.value, width)}")
