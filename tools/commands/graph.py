"""`quotient graph`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import PurePath

from quotient.api import saturate
from quotient.ir.errors import UsageError
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.graph.files import check_writable, write_whole
from quotient.tools.output import Status, write_line

_EXTENSIONS = (".html", ".svg", ".dot", ".json")


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] EXPR -o FILE"
    parser.add_argument("expr", metavar="EXPR", help="an expression in Python's syntax, such as '(i * 4 + j) // 4'")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".html steps through the run; .svg (needs Graphviz), .dot and .json (egraph-serialize) hold its end",
    )
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    extension = PurePath(args.output).suffix.lower()
    if extension not in _EXTENSIONS:
        raise UsageError(f"cannot tell the format of {args.output!r}: end its name in one of {', '.join(_EXTENSIONS)}")
    check_writable(args.output)
    write = result_writer(args, args.expr)
    if extension == ".json":
        finished = saturate(args.expr, **keywords(args))
        text = json.dumps(finished.serialize(), indent=1) + "\n"
    else:
        from quotient.debug.snapshots import record  # the engine, which `--help` does not need
        from quotient.tools.graph import dot, page

        recording = record(args.expr, keywords(args))
        finished = recording.run
        text = {".html": page.to_html, ".svg": dot.to_svg, ".dot": dot.to_dot}[extension](recording, write)
    line = f"wrote {args.output}"
    if args.json:
        line = json.dumps({"result": write(finished.result), "cost": finished.cost, "stop": finished.stop})
    write_whole(args.output, text)
    write_line(line)
    return Status.DONE
