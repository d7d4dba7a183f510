"""`quotient lsp`."""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from importlib.resources import files

from quotient.ir.errors import UsageError
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="speak on standard input and output, as it always does")
    parser.add_argument(
        "--timeout", type=float, default=60, metavar="SECONDS", help="limit on checking a saved file (default: 60)"
    )
    parser.add_argument("--grammar", action="store_true", help="print the path of the TextMate grammar, and exit")


def run(args: Namespace) -> Status:
    if args.grammar:
        write_line(str(files("quotient.tools.lsp") / "quotient.tmLanguage.json"))
        return Status.DONE
    if not 0 < args.timeout < math.inf:
        raise UsageError(f"--timeout must be a positive number of seconds, not {args.timeout:g}")
    try:
        import pygls.lsp.server  # noqa: F401
    except ImportError:
        raise UsageError("the language server needs the package pygls: pip install 'quotient-egraph[lsp]'") from None
    from quotient.tools.lsp.server import serve

    return Status.DONE if serve(args.timeout) else Status.NEGATIVE
