"""What `simplify` and `prove` share: one query from an argument, or a batch from a file."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from io import BufferedIOBase, TextIOWrapper
from itertools import chain, tee
from typing import NamedTuple, TypeAlias

from quotient.batch.chunk import AnswerOrError, Request
from quotient.batch.dispatch import stream
from quotient.engine.entry import Answer, solve_one
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.printer import Write
from quotient.ir.sharing import with_lets
from quotient.query.options import Options, resolve
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.batch_file import Line, count_lines, open_batch, read_arrivals
from quotient.tools.output import Printer, Status, json_value, write_line

_FAILED = "<error>"  # holds a failed line's place in plain output, and is no expression
_UNPROVED = "the result is the best found, but not proved the cheapest"


class Reply(NamedTuple):
    """An answer as a command shows it."""

    text: str
    fields: dict[str, object]  # for --json
    status: Status
    note: str = ""  # for standard error, without --json


Render: TypeAlias = Callable[[Answer, Write], Reply]


def add_query_arguments(parser: ArgumentParser, metavar: str, description: str) -> None:
    parser.usage = f"%(prog)s [options] ({metavar} | --batch FILE)"
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("expr", nargs="?", metavar=metavar, help=description)
    source.add_argument("--batch", metavar="FILE", help="answer each line of FILE (- for standard input)")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes for a batch (default: 1)")
    if metavar == "EXPR":  # a verdict has nothing to share
        parser.add_argument("--let", action="store_true", help="print each repeated subterm once, named by a let")
    add_common_flags(parser)


def answer_queries(args: Namespace, render: Render, *, proving: bool) -> Status:
    if getattr(args, "let", False) and "notation" in args:
        raise UsageError(f"--let needs the default notation: an expression has no `let` in {args.notation}")
    if not proving:
        render = partial(_render_result, args, render)
    if args.batch is not None:
        return _answer_batch(args, render, proving)
    write = result_writer(args, args.expr)
    try:
        reply = render(solve_one(args.expr, keywords(args), Answer.of, proving=proving), write)
    except KeyboardInterrupt as interrupt:
        if (best := getattr(interrupt, "best", None)) is not None and not proving:  # it came during saturation
            reply = render(Answer(best, interrupt.cost, None, "interrupted"), write)  # type: ignore[attr-defined]
            write_line(json.dumps(reply.fields, default=json_value) if args.json else reply.text)
            print("note: interrupted, so this is the best result so far", file=sys.stderr)
        raise
    write_line(json.dumps(reply.fields, default=json_value) if args.json else reply.text)
    if reply.fields.get("optimal") is False and not args.json:
        print(f"note: {_UNPROVED}", file=sys.stderr)
    if reply.note and not args.json:
        print(reply.note, file=sys.stderr)
    return reply.status


def _render_result(args: Namespace, render: Render, answer: Answer, write: Write) -> Reply:
    reply = render(replace(answer, result=with_lets(answer.result)) if getattr(args, "let", False) else answer, write)
    return reply._replace(fields={**reply.fields, "optimal": answer.optimal}) if "exact" in args else reply


def _answer_batch(args: Namespace, render: Render, proving: bool) -> Status:
    options, status, unproved = resolve(keywords(args)), Status.DONE, 0
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # the results can be the next batch
    with (
        open_batch(args.batch) as file,
        _printer(file, options.notation) as printer,
        closing(_outcomes(file, args, options, proving)) as outcomes,
    ):
        for outcome, line in outcomes:
            reply = _render(outcome, render, line, args)
            if "error" in reply.fields and not args.json:
                printer.error(str(reply.fields["error"]))
            unproved += reply.fields.get("optimal") is False
            printer.line(json.dumps({"id": line.id, **reply.fields}, default=json_value) if args.json else reply.text)
            if reply.note and not args.json:
                print(f"line {line.number}: {reply.note}", file=sys.stderr)
            status = max(status, reply.status)
    if unproved and not args.json:
        print(f"note: for {unproved} of the lines, {_UNPROVED}", file=sys.stderr)
    return status


def _outcomes(
    file: BufferedIOBase, args: Namespace, options: Options, proving: bool
) -> Generator[tuple[AnswerOrError, Line], None, None]:
    # One process answers what has arrived before it waits for more, so that a program can converse with it.
    arrivals = read_arrivals(file, options.notation)
    for group in arrivals if args.jobs == 1 else [chain.from_iterable(arrivals)]:
        lines, ahead = tee(group)
        queries, assume = (line.query for line in ahead), getattr(args, "assume", None)
        with closing(stream(queries, options, proving=proving, assume=assume, jobs=args.jobs)) as outcomes:
            yield from zip(outcomes, lines, strict=True)


def _render(outcome: AnswerOrError, render: Render, line: Line, args: Namespace) -> Reply:
    if isinstance(outcome, Answer) and isinstance(line.query, Request):
        try:
            return render(outcome, result_writer(args, str(line.query.expr)))
        except QuotientError as error:  # a result that is too large to print, or that the notation lacks
            outcome = error
    return Reply(_FAILED, {"error": f"line {line.number}: {outcome}"}, Status.NEGATIVE)


def _printer(file: BufferedIOBase, notation: str | None) -> Printer:
    if not sys.stderr.isatty() or file.isatty():  # a bar would overwrite what is being typed
        return Printer()
    from quotient.tools.progress import ProgressPrinter  # rich is slow to import

    return ProgressPrinter(count_lines(file, notation))
