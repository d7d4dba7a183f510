"""Exit statuses and plain lines."""

from __future__ import annotations

import sys
from enum import IntEnum
from fractions import Fraction

from quotient.ir.expr import literal
from quotient.ir.ops import RATIONAL


class Status(IntEnum):
    DONE = 0
    NEGATIVE = 1  # not proved true, or a failed line in a batch
    BAD_INPUT = 2
    INTERRUPTED = 130  # as a shell reports SIGINT
    CLOSED_PIPE = 141  # and SIGPIPE


def write_line(text: str) -> None:
    """Print a line in one write and at once, so that an interrupted run leaves only whole lines."""
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def json_value(value: object) -> object:
    """Return what stands in JSON for a value that it lacks. A rational is a whole number, or a text such as `1/2`."""
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else str(literal(value, RATIONAL))
    return repr(value)


def write_error(message: str) -> None:
    sys.stderr.write(f"error: {message}\n")


class Printer:
    """Where a long job's lines go when there is no progress bar."""

    def __enter__(self) -> Printer:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def line(self, text: str) -> None:
        """Print the answer that finishes one item."""
        write_line(text)

    def error(self, message: str) -> None:
        write_error(message)
