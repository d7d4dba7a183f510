"""Every error that Quotient raises on purpose."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from quotient.ir.source import Diagnostic


class QuotientError(Exception):
    """The base of all our errors."""


class SourceError(QuotientError):
    """One or more problems in a text, each with its place."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class ParseError(SourceError):
    """Text that is not a well-sorted expression."""


class RuleError(SourceError):
    """All the problems found while loading rules."""


class SortError(QuotientError, TypeError):
    """A Python value or an expression of the wrong sort."""


class UsageError(QuotientError, ValueError):
    """A bad option, name or file."""


class LimitError(QuotientError):
    """An input past one of the stated limits."""


class EvaluationError(QuotientError):
    """An expression that has no value at the given point."""


class UndefinedError(EvaluationError, ZeroDivisionError):
    """A division by zero, or a negative shift, that is certain to be evaluated."""


class ContradictionError(QuotientError):
    """Assumptions that cannot all hold."""


class PropertyError(QuotientError):
    """Two values for a property that may have only one."""

    def __init__(self, message: str, reads: tuple[Any, ...] = ()) -> None:
        super().__init__(message)
        self.reads = reads  # the property over the terms of which each value was stated


class CostError(QuotientError):
    """A computed cost that is negative or unknown."""


class ExternalError(QuotientError):
    """The function of an external operator that is missing, raises or returns the wrong sort."""


class EngineError(QuotientError):
    """A failure inside the e-graph engine."""


class NotShownEqualError(QuotientError):
    """Two expressions that the engine could not show to be equal."""


class RejectedError(QuotientError):
    """An explanation that the checker does not accept."""


class UnsoundRuleError(QuotientError):
    """A rule that was caught making unequal terms equal."""


@contextmanager
def within_the_stack(message: str) -> Iterator[None]:
    """Raise a LimitError with a message if Python's stack overflows within a `with` block."""
    try:
        yield
    except RecursionError:
        raise LimitError(message) from None
