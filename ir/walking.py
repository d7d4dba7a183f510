"""Recursion over a DAG, without Python's stack.

A recursive function is written as a generator: where it would call itself on a child, it says `value = yield child`.
The suspended generators are kept in a list, so the depth is limited only by memory.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar, cast

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]  # yields each item whose value it needs, and is sent that value


def recurse(step: Callable[[Any], Steps[T]], root: object) -> T:
    """Return the value at `root` of the function that `step` gives as a generator."""
    stack = [step(root)]
    value: Any = None
    while True:
        try:
            stack.append(step(stack[-1].send(value)))
            value = None
        except StopIteration as stop:
            stack.pop()
            if not stack:
                return cast(T, stop.value)
            value = stop.value


class Walk(Generic[T]):
    """A memoised function, given as a generator that yields where it would call itself."""

    def __init__(self, step: Callable[[Any], Steps[T]], identity: Callable[[Any], Hashable]) -> None:
        self._step = step
        self._identity = identity
        self._done: dict[Hashable, tuple[object, T]] = {}  # holds each item, since an identity may be an address

    def __call__(self, root: object) -> T:
        return recurse(self._remembered, root)

    def _remembered(self, item: object) -> Steps[T]:
        if (key := self._identity(item)) not in self._done:
            self._done[key] = item, (yield from self._step(item))
        return self._done[key][1]


def each(items: Iterable[object]) -> Steps[list[Any]]:
    """Return the values of several items, for `yield from`."""
    values = []
    for item in items:
        values.append((yield item))
    return values
