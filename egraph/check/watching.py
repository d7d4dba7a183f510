"""Waiting until some rule files, those that they include, or any other file of a check has changed.

Files are polled by content, so it does not matter how an editor saves them, nor whether they exist yet.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from quotient.ir import limits
from quotient.ir.errors import QuotientError
from quotient.ir.source import Source
from quotient.rules.layout import read_source
from quotient.rules.loader import read_draft

Contents: TypeAlias = dict[Path, bytes | None]  # None for a file that cannot be read

_POLL = 0.15  # seconds
_PATIENCE = 6  # polls for which a file may be missing or empty, as it is while some editors save it


def read_all(rule_files: Iterable[Path], others: Iterable[Path]) -> Contents:
    """Return the contents of some files, and of all that the rule files include, whether or not they load."""
    contents = {path: _read(path) for path in others}

    def read(path: Path) -> Source:
        contents[path] = _read(path)
        return read_source(path)

    for path in rule_files:
        with suppress(QuotientError):
            read_draft(read(path), read)
    return contents


def wait_for_change(before: Contents) -> list[Path]:
    """Return the files that have changed, once they have stopped changing."""
    last, steady = before, 0
    while True:
        time.sleep(_POLL)
        now = {path: _read(path) for path in before}
        last, steady = now, steady + 1 if now == last else 0
        changed = [path for path in before if now[path] != before[path]]
        if changed and steady >= (1 if all(now[path] for path in changed) else _PATIENCE):
            return changed


def _read(path: Path) -> bytes | None:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(limits.MAX_FILE_BYTES + 1)
    return None
