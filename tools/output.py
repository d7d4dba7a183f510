"""Exit statuses and plain lines."""

from __future__ import annotations

import sys
from enum import IntEnum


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
