"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quotient.ir.errors import UsageError


def check_writable(name: str) -> None:
    """Report a path that cannot be written before the work of making its content."""
    with _reported(name):
        target = _target(name)
        if name.endswith(os.sep) or (target.exists() and not target.is_file()):
            raise UsageError(f"cannot write {name}: it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise UsageError(f"cannot write {name}: it is read-only")
        with _draft_beside(target):
            pass


def write_whole(name: str, text: str) -> None:
    target = _target(name)
    with _reported(name), _draft_beside(target) as draft:
        draft.write_bytes(text.encode())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)


def _target(name: str) -> Path:
    return Path(os.path.realpath(name))  # write through a link, not over it


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".quotient-{secrets.token_hex(8)}")  # tempfile's would be private, whatever the umask
    draft.touch(exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UsageError(f"cannot write {name}: its folder does not exist") from None
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror}") from None
