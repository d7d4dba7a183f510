"""`quotient debug`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from quotient.ir.errors import UsageError
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.output import Status


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("expr", metavar="EXPR", help="the expression to step through; commands may be piped in")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    if args.json:
        raise UsageError("debug has no --json; `quotient trace --json` gives the same run as data")
    from quotient.tools.debugger.session import Session  # loads the engine and rich
    from quotient.tools.debugger.shell import Shell

    return Shell(Session(args.expr, keywords(args)), result_writer(args, args.expr)).run()
