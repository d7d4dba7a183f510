"""A time limit on the current thread's work, for loops that are too far from a query to be handed its limits."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from quotient.ir.errors import LimitError


class OutOfTimeError(LimitError):
    """The deadline has passed. Whoever set it catches this, and answers with what is known."""


class _Deadline(threading.local):
    end: float | None = None


_deadline = _Deadline()


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Make `check` fail after so long; with None, never."""
    outer = _deadline.end
    _deadline.end = None if seconds is None else time.monotonic() + seconds
    try:
        yield
    finally:
        _deadline.end = outer


def check() -> None:
    if _deadline.end is not None and time.monotonic() > _deadline.end:
        raise OutOfTimeError("the time ran out")


def seconds_left() -> float:
    return math.inf if _deadline.end is None else _deadline.end - time.monotonic()
