"""`quotient extract`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import get_args

from quotient.extraction.serialized import extract_with_note
from quotient.query.options import CostModel
from quotient.tools.output import Status, write_line


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.json", help="an e-graph in the egraph-serialize format")
    add("--root", action="append", metavar="CLASS", help="a class or `let` name to replace the file's roots (repeats)")
    add("--unextractable", action="append", metavar="OP", help="never choose a node of this operator (repeats)")
    add("--egglog", action="store_true", help="price containers, functions and set-cost as egglog's extract does")
    add("--cost", choices=get_args(CostModel), default="tree", help="dag counts a shared subterm once (default: tree)")
    add("--exact", action="store_true", help="with --cost dag, find the least cost and not a greedy one")
    add("--timeout", type=float, metavar="SECONDS", help="after this long, give the best found so far")
    add("--json", action="store_true", help="print the answer as one line of JSON")


def run(args: Namespace) -> Status:
    found, note = extract_with_note(
        args.file, args.cost, args.exact, args.timeout, args.root, args.unextractable, args.egglog
    )
    if note:
        sys.stderr.write(f"note: {note}\n")
    if args.json:
        write_line(json.dumps(found._asdict()))
        return Status.DONE
    reason = "the time ran out" if args.exact else "greedy; --exact finds the least"
    cost = found.cost if isinstance(found.cost, int) else f"{found.cost:.12g}"
    lines = [f"{args.cost} cost {cost}, {'optimal' if found.optimal else f'unproved ({reason})'}"]
    lines += [f"{_shown(own)}: {_shown(node)}" for own, node in found.choices.items()]
    write_line("\n".join(lines))
    return Status.DONE


def _shown(name: str) -> str:
    return name if name.isprintable() else json.dumps(name)
