"""Reading a batch: each line is an expression, or a JSON object with `expr` and perhaps `id` and `assume`."""

from __future__ import annotations

import codecs
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase
from itertools import count, repeat
from typing import Any, NamedTuple, cast

from quotient.batch.chunk import Request
from quotient.ir.errors import LimitError, QuotientError, UsageError
from quotient.ir.limits import MAX_FILE_BYTES
from quotient.ir.notations.frames import is_header

_READ_BYTES = 1 << 20
_SAVE_AS_UTF8 = "save the file as UTF-8"


class Line(NamedTuple):
    number: int
    id: object
    query: Request | QuotientError


def open_batch(name: str) -> AbstractContextManager[BufferedIOBase]:
    if name == "-":
        if sys.stdin is None:
            raise UsageError("cannot read the batch: standard input is closed")
        return nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
    try:
        return open(name, "rb")
    except OSError as error:
        raise UsageError(f"cannot read the batch {name}: {error.strerror}") from None


def read_arrivals(file: BufferedIOBase, notation: str | None = None) -> Iterator[Iterator[Line]]:
    """Yield the lines that hold a query, in groups between which a pipe or a terminal may keep the reader waiting."""
    numbers = count(1)
    for group in _raw_groups(file):
        yield filter(None, map(_line, group, numbers, repeat(notation)))


def count_lines(file: BufferedIOBase, notation: str | None = None) -> int | None:
    """Return the number of lines that hold a query, if the file can be read twice."""
    if not file.seekable():
        return None
    start = file.tell()
    texts = (raw.decode("utf-8-sig", "replace").strip() for group in _raw_groups(file) for raw in group)
    total = sum(not _is_blank(text, notation) for text in texts)
    file.seek(start)
    return total


def _raw_groups(file: BufferedIOBase) -> Iterator[list[bytes]]:
    """Yield the lines that each read completes. One that is too long is cut short, though not to within the limit."""
    data, begun = file.read1(_READ_BYTES), bytearray()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise UsageError(f"line 1: the batch is not UTF-8 text, but perhaps UTF-16; {_SAVE_AS_UTF8}")
    while data:
        end, *others = data.split(b"\n")
        if len(begun) <= MAX_FILE_BYTES:
            begun += end
        if others:
            yield [line for raw in (bytes(begun), *others[:-1]) for line in _split_at_returns(raw)]
            begun = bytearray(others[-1])
        data = file.read1(_READ_BYTES)
    yield _split_at_returns(bytes(begun))


def _split_at_returns(raw: bytes) -> list[bytes]:
    return raw.splitlines() if 0 < len(raw) <= MAX_FILE_BYTES else [raw]


def _is_blank(text: str, notation: str | None) -> bool:
    """Tell whether a line is empty or a comment. In MLIR, `#map = affine_map<...>` is neither."""
    if text.startswith("#"):
        return not (notation == "mlir" and is_header(text))
    return not text or (notation in ("c", "mlir") and text.startswith("//"))


def _line(raw: bytes, number: int, notation: str | None) -> Line | None:
    """Read one line. Each is decoded by itself, so that bad bytes spoil no other."""
    name: object = number
    try:
        text = _decode(raw)
        if _is_blank(text, notation):
            return None
        if text == "[" or text.startswith("[{"):
            raise UsageError("a batch is not a JSON array: put each object on a line of its own, with no commas")
        if not text.startswith("{"):
            return Line(number, name, Request(text, ()))
        fields = _read_object(text)
        name = fields.get("id", number)
        return Line(number, name, _request(fields))
    except QuotientError as error:
        return Line(number, name, error)


def _decode(raw: bytes) -> str:
    if len(raw) > MAX_FILE_BYTES:
        raise LimitError(f"the line is longer than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        text = raw.decode("utf-8-sig").strip()
    except UnicodeDecodeError as error:
        place = f"byte {error.start + 1} (0x{error.object[error.start]:02x})"
        raise UsageError(f"{place} is not UTF-8; {_SAVE_AS_UTF8}") from None
    if "\0" in text:
        raise UsageError(f"a zero byte is no part of UTF-8 text; {_SAVE_AS_UTF8}")
    return text


def _read_object(text: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(text)
        json.dumps(fields.get("id"), allow_nan=False)  # Python reads NaN, but could not echo it as JSON
    except json.JSONDecodeError as error:
        raise UsageError(f"bad JSON at column {error.colno}: {error.msg}{_json_hint(text, error.pos)}") from None
    except ValueError:
        raise UsageError("bad JSON: a number is too large or not finite") from None
    except RecursionError:
        raise UsageError("bad JSON: nested too deeply") from None
    return fields


def _json_hint(text: str, place: int) -> str:
    if place == len(text):
        return "; each object must be on one line"
    if text[place] in "'“”":
        return '; write strings between plain double quotes (")'
    if text[place] in "}]" and text[:place].rstrip().endswith(","):
        return "; remove the comma before it"
    return "; a line holds one object, with no comma after it" if text[place:] == "," else ""


def _request(fields: dict[str, Any]) -> Request:
    expr, assume = fields.get("expr"), fields.get("assume")
    if not isinstance(expr, str):
        raise UsageError('"expr" must be a string' if "expr" in fields else 'the object has no "expr"')
    facts = [] if assume is None else [assume] if isinstance(assume, str) else assume
    if not isinstance(facts, list) or not all(isinstance(fact, str) for fact in facts):
        raise UsageError('"assume" must be a list of strings')
    return Request(expr, tuple(facts))
