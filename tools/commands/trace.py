"""`quotient trace`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from quotient.debug.api import trace
from quotient.debug.catalog import rule_or_facts_named
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("expr", metavar="EXPR", help="the expression to simplify")
    parser.add_argument("-v", "--verbose", action="store_true", help="show everything, not only a screenful")
    parser.add_argument(
        "--rule",
        action="append",
        default=[],
        dest="only",
        metavar="RULE",
        help="show only this rule or property (repeats)",
    )
    parser.add_argument("--profile", action="store_true", help="give each rule's matches, useful merges and time")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    from quotient.debug.tracer import BUILT_IN  # loads the engine, which `--help` need not

    settings = keywords(args)
    only = [name if name in BUILT_IN else rule_or_facts_named(name, settings) for name in dict.fromkeys(args.only)]
    traced = trace(args.expr, **settings)
    write = result_writer(args, args.expr)
    if args.json:
        data = (traced.of_rules(*only) if only else traced).to_json(args.profile)
        write_line(json.dumps(data | {"result": write(traced.result)}))
        return Status.DONE
    from quotient.tools.render.console import make_console  # rich is slow to import
    from quotient.tools.render.lines import Lines
    from quotient.tools.render.trace import TraceView, show_profile

    lines = Lines(make_console(), args.verbose, write)
    view = TraceView(lines, traced, only)
    if args.profile:
        show_profile(lines, traced, only)
        view.show_end()
    else:
        view.show()
    return Status.DONE
