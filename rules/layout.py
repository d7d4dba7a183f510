"""A `.rules` file as text: reading it, and cutting it into statements."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from quotient.ir import limits
from quotient.ir.errors import LimitError, RuleError, UsageError
from quotient.ir.source import Diagnostic, Source, Span

_SAVE_AS_UTF8 = "it was probably saved in another encoding, such as UTF-16 or Latin-1: save it as UTF-8"


class Statement(NamedTuple):
    """A line and the more deeply indented lines below it."""

    span: Span
    comment: str  # the comment lines directly above


def read_source(path: Path) -> Source:
    try:
        status = path.stat()
        if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
            raise OSError(0, "it is a device, not a file")
        with path.open("rb") as file:  # a pipe does not tell its size
            content = file.read(limits.MAX_FILE_BYTES + 1)
        if len(content) > limits.MAX_FILE_BYTES:
            raise LimitError(f"{path} is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")
        source = Source(str(path), _with_newlines(content.decode("utf-8-sig")), str(path.resolve()))
    except UnicodeDecodeError as error:
        place = len(error.object[: error.start].decode())
        span = Span(Source(str(path), error.object.decode(errors="replace")), place, place + 1)
        message = f"the file is not UTF-8: byte 0x{error.object[error.start]:02X} cannot stand here"
        raise RuleError(Diagnostic(message, span, _SAVE_AS_UTF8)) from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if (place := source.text.find("\0")) >= 0:
        span = Span(source, place, place + 1)
        raise RuleError(Diagnostic("the file is not UTF-8 text: it holds a zero byte", span, _SAVE_AS_UTF8))
    return source


def text_source(text: str, name: str) -> Source:
    """Return the source that a file with this text would give."""
    if len(text) > limits.MAX_FILE_BYTES:
        raise LimitError(f"{name} is longer than the limit of {limits.MAX_FILE_BYTES:,} characters")
    return Source(name, _with_newlines(text.removeprefix("\ufeff")))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def statements(source: Source) -> Iterator[Statement]:
    start = end = depth = offset = 0
    comment = ""
    above: list[str] = []
    for line in source.text.split("\n"):
        content = line.strip()
        if not content:
            above.clear()
        elif content[0] == "#":
            above.append(content.lstrip("#").strip())
        else:
            margin = len(line) - len(line.lstrip())
            # Indentation is relative, so that rules can stand in an indented Python string.
            indent = len(line[:margin].expandtabs())
            if not end or indent <= depth:
                if end:
                    yield Statement(Span(source, start, end), comment)
                start, depth, comment = offset + margin, indent, "\n".join(above)
            end = offset + margin + len(content)
            above.clear()
        offset += len(line) + 1
    if end:
        yield Statement(Span(source, start, end), comment)
