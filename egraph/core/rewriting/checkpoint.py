"""Going back to an earlier state of a lowering, so that many queries can start from one reading of their assumptions.

Terms never change, so all that a query does to a lowering is to fill tables and set attributes. Putting back copies of
those undoes it, at the speed at which dictionaries are copied. Sharing the tables instead would be quicker still, but
an answer would then depend on the queries before it.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from quotient.core.matching.library import CompiledRule, Index, Library

T = TypeVar("T")

_TABLES = (dict, list, set)
_SHARED = (CompiledRule, Index, Library)  # by all queries, and no answer depends on what they cache


class Checkpoint(Generic[T]):
    """The attributes of an object of the core, and of all those that it reaches."""

    def __init__(self, root: T) -> None:
        self._root = root
        self._states: list[tuple[object, dict[str, object]]] = []
        seen: set[int] = set()
        stack: list[object] = [root]
        while stack:
            item = stack.pop()
            if id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, (*_TABLES, tuple)):
                stack += item.values() if isinstance(item, dict) else item
            elif _is_stateful(item):
                self._states.append((item, _copied(vars(item))))
                stack += vars(item).values()

    def restore(self) -> T:
        """Return the object, as it was. Whatever used it meanwhile must not use it again."""
        for item, state in self._states:
            item.__dict__ = _copied(state)
        return self._root


def _is_stateful(item: object) -> bool:
    is_ours = type(item).__module__.startswith("quotient.core.") and hasattr(item, "__dict__")
    return is_ours and not isinstance(item, (*_SHARED, str))


def _copied(attributes: dict[str, object]) -> dict[str, object]:
    return {name: value.copy() if isinstance(value, _TABLES) else value for name, value in attributes.items()}
