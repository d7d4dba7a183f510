"""`quotient rules`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace

from quotient.debug.catalog import find_rules, find_statements, rule_to_json
from quotient.ir.mistakes import did_you_mean
from quotient.tools.arguments import add_common_flags, keywords
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [WORD...]"
    parser.add_argument("words", nargs="*", metavar="WORD", help="list only rules with WORD in their text or file name")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each rule's source, with its comment")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    rules, properties = find_statements(*args.words, **keywords(args))
    if not rules and (args.json or not properties):
        names = [rule.name for rule in find_rules(**keywords(args))]
        hint = did_you_mean("-".join(args.words), names)
        message = f"no rule has {' and '.join(map(repr, args.words))}" if names else "no rules are loaded"
        print(f"{message}; {hint}" if hint else message, file=sys.stderr)
        return Status.NEGATIVE if args.words else Status.DONE
    if args.json:
        for rule in rules:
            write_line(json.dumps(rule_to_json(rule)))
        return Status.DONE
    from quotient.tools.render.console import make_console  # rich is slow to import
    from quotient.tools.render.lines import Lines
    from quotient.tools.render.rules import show_rules

    show_rules(Lines(make_console(), args.verbose), rules, properties)
    return Status.DONE
