"""Short text for terms and names of any size.

A term may be exponentially long as text, so it is pruned before it is printed: its nodes are kept level by level from
the top, and each subterm that is left out becomes `…`. A sum of 1,000 variables reads `… + x998 + x999`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr, make, with_args
from quotient.ir.printer import Template, Write

_OMITTED = make(Template("…", pieces=("…",)), (), None, ops.INT)
_CONTEXT = 6  # characters kept before the place where two names differ


def cut(text: str, width: int) -> str:
    """Return at most `width` characters of a text. It loses its middle, since names mostly differ at their ends."""
    return text if len(text) <= width else text[: width // 2] + "…" + text[len(text) - (width - 1) // 2 :]


def cut_apart(names: Iterable[str], width: int) -> dict[str, str]:
    """Return a short label for each name, such that no two names have the same."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(cut(name, width), []).append(name)
    labels, uses = {}, Counter[str]()
    for label, group in alike.items():
        start = sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, zip(*group, strict=False))) - _CONTEXT
        for name in group:
            if group[1:] and start > _CONTEXT:
                label = f"{name[:_CONTEXT]}…{cut(name[start:], width - _CONTEXT - 1)}"
            uses[label] += 1
            labels[name] = label if uses[label] == 1 else f"{label} #{uses[label]}"
    return labels


def abridged(term: Expr, width: int, write: Write = str) -> str:
    """Return a term in at most `width` characters. The work does not grow with the number of its nodes."""
    pruned = _pruned(term, width // 2)
    try:
        return cut(write(term) if pruned is term else str(pruned), width)
    except LimitError:
        return "<a term too long to print>"


def _pruned(term: Expr, most: int) -> Expr:
    """Return the top of a term, with about `most` nodes."""
    nodes, starts = [term], []
    for node in nodes:  # which grows, so that each node's arguments stand together, from its start
        starts.append(len(nodes))
        room = most - len(nodes)
        if len(node.args) <= room:
            nodes += node.args
        elif room > 1 and node.op.params is None and len(node.args) > 3:  # a long tuple or list of arguments
            nodes += [*node.args[: room - 2], _OMITTED, node.args[-1]]
    starts.append(len(nodes))
    for place in reversed(range(len(nodes))):
        if nodes[place].args:
            args = nodes[starts[place] : starts[place + 1]]
            nodes[place] = with_args(nodes[place], args) if args else _OMITTED
    return nodes[0]
