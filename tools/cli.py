"""The `quotient` command: choose a subcommand, run it, and turn every way that it can end into an exit status."""

from __future__ import annotations

import _thread
import argparse
import gc
import importlib
import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from quotient import __version__
from quotient.ir.errors import QuotientError
from quotient.ir.mistakes import did_you_mean
from quotient.ir.notations.foreign import NotationWarning
from quotient.tools.arguments import CommandParser
from quotient.tools.commands import COMMANDS
from quotient.tools.output import Status, write_error


def main(argv: Sequence[str] | None = None) -> int:
    status = _status(argv)
    backend = sys.modules.get("quotient.saturation.backend")
    if argv is None and backend is not None and backend.is_busy():  # after Ctrl-C or a timeout; all is flushed
        os._exit(status)
    return status


def _status(argv: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may be outside the terminal's encoding
    hook, sys.unraisablehook = sys.unraisablehook, _on_error_in_finaliser
    try:
        if sys.stdout is None:
            return Status.CLOSED_PIPE
        return int(_run(list(sys.argv[1:] if argv is None else argv)))
    except KeyboardInterrupt as interrupt:
        if argv is None:  # the process is ending, and to free a large e-graph first would take seconds
            interrupt.args = (interrupt,)
            gc.freeze()
        return Status.INTERRUPTED
    except BrokenPipeError:
        return Status.CLOSED_PIPE
    except Exception as error:
        if type(error).__module__ == "ctypes" and "KeyboardInterrupt" in str(error):  # met while calling Z3
            return Status.INTERRUPTED
        if os.environ.get("QUOTIENT_TRACEBACK"):
            raise
        with suppress(OSError):
            write_error(_describe(error))
        return Status.BAD_INPUT
    finally:
        sys.unraisablehook = hook
        _flush_or_discard()


def _on_error_in_finaliser(event: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, and Z3's half-built objects complain after one."""
    if issubclass(event.exc_type, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()  # at once, it would be dropped here again
    elif os.environ.get("QUOTIENT_TRACEBACK"):
        sys.__unraisablehook__(event)


def _run(argv: list[str]) -> int:
    try:
        name = _choose_command(argv[:1])
        command = importlib.import_module(f"quotient.tools.commands.{name.replace('-', '_')}")
        parser = CommandParser(prog=f"quotient {name}", description=COMMANDS[name])
        command.configure(parser)
        args = parser.read(argv[1:])
    except SystemExit as request:  # argparse has printed the help, the version or a mistake
        return Status.BAD_INPUT if request.code else Status.DONE
    with _plain_warnings():
        return Status(command.run(args))


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print each distinct warning about a notation once, as a line without Python's file and category."""
    shown: set[str] = set()
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not NotationWarning:
            show_others(message, category, *place, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=NotationWarning):
        warnings.showwarning = show
        yield


def _choose_command(first: list[str]) -> str:
    width = max(map(len, COMMANDS))
    table = "\n".join(f"  {name:{width}}  {summary}" for name, summary in COMMANDS.items())
    parser = CommandParser(
        prog="quotient",
        usage="quotient [--help] [--version] COMMAND ...",
        description=f"Simplify and prove integer index arithmetic by equality saturation.\n\ncommands:\n{table}",
        epilog="`quotient COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"quotient {__version__}")
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    name: str | None = parser.read(first).command
    if name is None:
        parser.print_help(sys.stderr)
        parser.exit(Status.BAD_INPUT)
    if name not in COMMANDS:
        parser.error(f"unknown command `{name}`; {did_you_mean(name, COMMANDS) or 'try ' + ', '.join(COMMANDS)}")
    return name


def _describe(error: Exception) -> str:
    if isinstance(error, QuotientError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error: {error!r} (set QUOTIENT_TRACEBACK=1 to see where)"


def _flush_or_discard() -> None:
    """Python flushes again as it exits, and would complain there of a closed pipe or a full disk."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
