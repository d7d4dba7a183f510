"""Reading a batch: each line is an expression, or a JSON object with `expr` and perhaps `id` and `assume`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, NamedTuple

from quotient.chunk import Request
from quotient.ir.errors import LimitError, QuotientError, UsageError
from quotient.ir.limits import MAX_FILE_BYTES


class Line(NamedTuple):
    number: int
    id: object
    query: Request | QuotientError


def open_batch(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-":
        return nullcontext(sys.stdin.buffer)
    try:
        return open(name, "rb")
    except OSError as error:
        raise UsageError(f"cannot read the batch {name}: {error.strerror}") from None


def read_lines(file: BinaryIO) -> Iterator[Line]:
    """Every line that is not blank. Each is decoded by itself, so that bad bytes spoil no other."""
    for number, raw in enumerate(_raw_lines(file), start=1):
        name: object = number
        try:
            text = _decode(raw)
            if text.startswith("{"):
                fields = _read_object(text)
                name = fields.get("id", number)
                yield Line(number, name, _request(fields))
            elif text:
                yield Line(number, name, Request(text, ()))
        except QuotientError as error:
            yield Line(number, name, error)


def count_lines(file: BinaryIO) -> int | None:
    """The lines that are not blank, if the file can be read twice."""
    if not file.seekable():
        return None
    start = file.tell()
    count = sum(1 for raw in _raw_lines(file) if raw.strip())
    file.seek(start)
    return count


def _raw_lines(file: BinaryIO) -> Iterator[bytes]:
    """Lines, each cut just past the limit."""
    while raw := file.readline(MAX_FILE_BYTES + 1):
        yield raw
        while len(raw) > MAX_FILE_BYTES and not raw.endswith(b"\n"):
            raw = file.readline(MAX_FILE_BYTES + 1)


def _decode(raw: bytes) -> str:
    if len(raw) > MAX_FILE_BYTES:
        raise LimitError(f"the line is longer than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return raw.decode("utf-8-sig").strip()
    except UnicodeDecodeError as error:
        place = f"byte {error.start + 1} (0x{error.object[error.start]:02x})"
        raise UsageError(f"{place} is not UTF-8; save the file as UTF-8") from None


def _read_object(text: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(text)
        json.dumps(fields.get("id"), allow_nan=False)  # Python reads NaN, but could not echo it as JSON
    except json.JSONDecodeError as error:
        raise UsageError(f"bad JSON at column {error.colno}: {error.msg}") from None
    except ValueError:
        raise UsageError("bad JSON: a number is too large or not finite") from None
    except RecursionError:
        raise UsageError("bad JSON: nested too deeply") from None
    return fields


def _request(fields: dict[str, Any]) -> Request:
    expr, assume = fields.get("expr"), fields.get("assume")
    if not isinstance(expr, str):
        raise UsageError('"expr" must be a string' if "expr" in fields else 'the object has no "expr"')
    facts = [] if assume is None else [assume] if isinstance(assume, str) else assume
    if not isinstance(facts, list) or not all(isinstance(fact, str) for fact in facts):
        raise UsageError('"assume" must be a list of strings')
    return Request(expr, tuple(facts))
