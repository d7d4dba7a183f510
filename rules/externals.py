"""The Python functions that compute `external` operators. Only a caller supplies them: a `.rules` file runs no code."""

from __future__ import annotations

import os
import pickle
import runpy
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from numbers import Integral, Rational
from typing import Any, TypeAlias

from quotient.ir import limits, ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import ExternalError, QuotientError, UsageError
from quotient.ir.expr import apply, literal
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.ir.source import Diagnostic, Span

FunctionSource: TypeAlias = Mapping[str, Callable[..., Any]] | str | os.PathLike[str]

HOW_TO_PASS = "pass it in `functions=`, or define it in a Python file and give --functions FILE.py"

# For each sort: the values that are accepted, what they are called, and how one becomes a literal's.
_RESULTS: dict[ops.Sort, tuple[type, str, Callable[[Any], Any]]] = {
    ops.INT: (Integral, "an int", int),
    ops.BOOL: (bool, "a bool", bool),
    ops.RATIONAL: (
        Rational,
        "an int or a Fraction",
        lambda value: Fraction(int(value.numerator), int(value.denominator)),
    ),
    ops.STRING: (str, "a str", str.__str__),
}


@dataclass(frozen=True, eq=False)
class UsersFunction:
    """A function that can be sent to a worker, which can import neither a lambda nor the user's script."""

    call: Callable[..., Any]
    title: str  # for messages

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UsersFunction) and other.call == self.call

    def __hash__(self) -> int:
        return hash(self.title)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            return _received, (cloudpickle.dumps(self.call), self.title)
        except (pickle.PicklingError, TypeError, QuotientError) as error:
            raise UsageError(f"{self.title} cannot be sent to a worker ({error}); use jobs=1") from None


def _received(call: bytes, title: str) -> UsersFunction:
    return UsersFunction(pickle.loads(call), title)


def read_functions(source: object) -> Mapping[str, object]:
    """Return what the value of `functions=` names: a mapping as it is, or what a Python file defines."""
    if source is None or isinstance(source, Mapping):
        return source or {}
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"functions takes a mapping of names to functions, or a Python file, not {source!r:.60}")
    path = os.fspath(source)
    try:
        return runpy.run_path(path)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f"{path}:{lines[-1]}" if lines else path
        raise UsageError(f"cannot load the functions of {place}: {type(error).__name__}: {error}") from None


def functions_for(operators: Iterable[DeclaredOp], given: Mapping[str, object]) -> dict[str, UsersFunction]:
    """Return those of some functions that are named after an external operator."""
    found = {op.name: given.get(op.name) for op in operators if op.external}
    return {name: UsersFunction(call, f"the function for `{name}`") for name, call in found.items() if callable(call)}


def unfit_functions(
    operators: Iterable[DeclaredOp], given: Mapping[str, object], place: Callable[[str], Span]
) -> Iterator[Diagnostic]:
    """Yield a problem, at its declaration, for each external operator that has no function among some values."""
    for name in [op.name for op in operators if op.external and not callable(given.get(op.name))]:
        start = f"`{brief(name)}` is external, but"
        if name in given:
            message = f"{start} what was given for it is of type {type(given[name]).__name__}, and cannot be called"
            yield Diagnostic(message, place(name), "give the function itself, as in `math.gcd`")
        else:
            guess = did_you_mean(
                name, [key for key, found in given.items() if isinstance(key, str) and callable(found)]
            )
            hint = f"{guess} Otherwise {HOW_TO_PASS}" if guess else HOW_TO_PASS
            yield Diagnostic(f"{start} no function was given for it", place(name), hint)


def checked_calls(
    operators: Iterable[DeclaredOp], functions: Mapping[str, UsersFunction]
) -> dict[str, Callable[..., Any]]:
    """Return a point for `evaluate` that computes each external operator, once for any arguments.

    Its callables raise ExternalError; see `called_by`.
    """
    return {op.name: _checked(op, functions.get(op.name)) for op in operators if op.external}


@contextmanager
def called_by(caller: Callable[[], str]) -> Iterator[None]:
    """Name the rule, or whatever else has called an external function, in the error if that fails."""
    try:
        yield
    except ExternalError as error:
        raise ExternalError(f"in {caller()}: {error}") from error.__cause__


def _checked(op: DeclaredOp, function: UsersFunction | None) -> Callable[..., Any]:
    kind, wanted, convert = _RESULTS[op.result]

    @cache
    def call(*values: Any) -> Any:
        term = apply(op, *map(literal, values, op.params or ()))
        if function is None:
            raise ExternalError(f"`{term!r}` needs a function for `{op.name}`: {HOW_TO_PASS}")
        try:
            value = function.call(*[arg.value for arg in term.args])
        except (Exception, SystemExit) as error:
            raise ExternalError(f"`{term!r}` raised {type(error).__name__}: {error}") from error
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            shown = type(value).__name__ if limits.is_too_long(value) else f"{value!r:.60} ({type(value).__name__})"
            raise ExternalError(f"`{term!r}` returned {shown}, but it is declared {op.result}: return {wanted}")
        if limits.is_too_long(value):
            raise ExternalError(f"`{term!r}` returned more than the limit of {limits.MAX_DIGITS:,} digits")
        return convert(value)

    return call
