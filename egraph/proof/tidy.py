"""From many edits to few steps.

A derivation has one edit for each place, and may wander. Here what leads back to an earlier expression is cut out, each
regrouping is narrowed to the subterms that really change, and edits by one rule at places that do not overlap are
joined into one step.
"""

from __future__ import annotations

from collections.abc import Iterator

from quotient.core import Builtin, Edit
from quotient.ir.expr import Expr
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, overlap, put

_LOOKBACK = 200  # edits that a later one may be moved across


def without_loops(start: Expr, edits: list[Edit], forms: Forms | None) -> list[Edit]:
    """Cut out what leads back to an earlier expression or, given `forms`, to another way of writing it."""
    kept: list[Edit] = []
    states = [start]
    places: dict[Expr | int, int] = {start if forms is None else forms(start): 0}
    for edit in edits:
        state = put(states[-1], edit.path, edit.new)
        place = places.setdefault(state if forms is None else forms(state), len(states))
        if place < len(states):
            for dropped in states[place + 1 :]:
                key = dropped if forms is None else forms(dropped)
                if places.get(key, 0) > place:
                    del places[key]
            del states[place + 1 :], kept[place:]
            edit = Edit((), states[-1], state, Builtin.NORMALISE)
        if edit.old is not edit.new:
            kept.append(edit)
            states.append(state)
    return kept


def as_steps(start: Expr, edits: list[Edit], forms: Forms) -> Iterator[tuple[Expr, Expr, list[Edit]]]:
    """Yield the edits in groups that can each be told as one step, with the whole expression before and after."""
    parts = [part for e in edits for part in (_narrowed(e, forms) if e.reason is Builtin.NORMALISE else [e])]
    current = start
    for group in _grouped(parts):
        before = current
        for edit in group:
            current = put(current, edit.path, edit.new)
        if current is not before:
            is_regrouping = group[0].reason is Builtin.NORMALISE  # of which several may lie one within another
            yield (
                before,
                current,
                _narrowed(Edit((), before, current, group[0].reason), forms) if is_regrouping else group,
            )


def _narrowed(edit: Edit, forms: Forms) -> list[Edit]:
    """Return a `normalise` edit as edits of the smallest subterms by which it can be told."""
    found = []
    stack: list[tuple[Path, Expr, Expr]] = [(edit.path, edit.old, edit.new)]
    while stack:
        path, old, new = stack.pop()
        alike = old.op is new.op and old.value == new.value and len(old.args) == len(new.args)
        if alike and old.args and all(map(forms.same, old.args, new.args)):
            pairs = reversed(list(enumerate(zip(old.args, new.args, strict=True))))
            stack += [((*path, place), a, b) for place, (a, b) in pairs if a is not b]
        else:
            found.append(Edit(path, old, new, Builtin.NORMALISE))
    return found


def _grouped(edits: list[Edit]) -> list[list[Edit]]:
    """Join each edit to an earlier one of its kind, unless one between them touches its place or its branch."""
    groups: list[list[Edit]] = []
    for edit in edits:
        key, crossed = edit.key, 0
        home = None
        for group in reversed(groups):
            touches = any(overlap(edit.path, other.path) for other in group)
            if group[0].key == key and (edit.reason is Builtin.NORMALISE or not touches):
                home = group
                break
            crossed += len(group)
            if touches or edit.branch is not None or crossed > _LOOKBACK:
                break
        if home is None:
            groups.append([edit])
        else:
            home.append(edit)
    return groups
