"""Recursion over a DAG, without Python's stack."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]  # yields each item whose value it needs, and is sent that value


class Walk(Generic[T]):
    """A memoised function, given as a generator that yields where it would call itself."""

    def __init__(self, step: Callable[[Any], Steps[T]], identity: Callable[[Any], Hashable]) -> None:
        self._step = step
        self._identity = identity
        self._done: dict[Hashable, tuple[object, T]] = {}  # holds each item, since an identity may be an address

    def __call__(self, root: object) -> T:
        def ask() -> Steps[None]:
            yield root

        stack: list[tuple[object, Steps[Any]]] = [(None, ask())]
        value: Any = None
        while True:
            item, steps = stack[-1]
            try:
                wanted = steps.send(value)
            except StopIteration as stop:
                stack.pop()
                if not stack:
                    return self._done[self._identity(root)][1]
                value = stop.value
                self._done[self._identity(item)] = item, value
                continue
            known = self._done.get(self._identity(wanted))
            if known is None:
                stack.append((wanted, self._step(wanted)))
            value = None if known is None else known[1]


def each(items: Iterable[object]) -> Steps[list[Any]]:
    """The values of several items, for `yield from`."""
    values = []
    for item in items:
        values.append((yield item))
    return values
