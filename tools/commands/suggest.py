"""`quotient suggest`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace

from quotient.suggestion.api import suggest
from quotient.tools.arguments import add_common_flags, keywords
from quotient.tools.output import Status, json_value, write_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("expr", metavar="EXPR", help="an expression that is not simplified as it should be")
    parser.add_argument("goal", metavar="GOAL", nargs="?", help="what it should become (default: search for that)")
    parser.add_argument("--name", help="the new rule's name")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    found = suggest(args.expr, args.goal, name=args.name, **keywords(args))
    if args.json:
        write_line(json.dumps(found.to_json(), default=json_value))
    elif found:
        write_line(found.text.removesuffix("\n"))
    else:  # so that standard output is never anything but a rules file
        print(found.reason, file=sys.stderr)
    return Status.DONE if found else Status.NEGATIVE
