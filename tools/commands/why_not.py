"""`quotient why-not`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from quotient.debug.api import why_not
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="RULE", help="the name of a rule")
    parser.add_argument("expr", metavar="EXPR", help="the expression on which it should fire")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every place, and long expressions whole")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    answer = why_not(args.name, args.expr, **keywords(args))
    write = result_writer(args, args.expr)
    if args.json:
        data = answer.to_json()
        data["result"] = write(answer.result)
        if answer.remedy is not None:
            data["remedy"]["result"] = write(answer.remedy.result)
        write_line(json.dumps(data))
        return Status.DONE
    from quotient.tools.render.console import make_console  # rich is slow to import
    from quotient.tools.render.lines import Lines
    from quotient.tools.render.why_not import show_why_not

    show_why_not(Lines(make_console(), args.verbose, write), answer)
    return Status.DONE
