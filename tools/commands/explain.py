"""`quotient explain`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace

from quotient.engine.entry import solve_query, whole
from quotient.ir.errors import NotShownEqualError, QuotientError, RejectedError, UnsoundRuleError
from quotient.ir.expr import Expr
from quotient.ir.notations.frames import framed
from quotient.proof.checker import check
from quotient.proof.model import Explanation
from quotient.proof.reading import read_pair
from quotient.query.model import Query, as_facts, make_query
from quotient.query.options import Options, resolve
from quotient.rules.loader import shipped_rules
from quotient.tools.arguments import add_common_flags, keywords, result_writer
from quotient.tools.output import Status, write_error, write_line

_UNSOUND_ITERATIONS = 3


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("expr", metavar="EXPR", help="the expression to start from")
    parser.add_argument("other", nargs="?", metavar="OTHER", help="the one to end at (default: what simplify gives)")
    parser.add_argument("-v", "--verbose", action="store_true", help="print long expressions whole")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    settings = keywords(args)
    options, other = resolve(settings), None
    if args.other is None:
        query = make_query(args.expr, settings.get("assume"), options.rules, proving=False, notation=options.notation)
    else:
        query, other = read_pair(args.expr, args.other, as_facts(settings.get("assume")), options)
        options = replace(options, timeout=options.timeout and options.timeout / 2)  # there may be two searches
    try:
        explanation, fault = _explained(query, other, options)
    except NotShownEqualError as error:
        write_line(json.dumps({"equal": False, "reason": str(error), "steps": []}) if args.json else str(error))
        return Status.NEGATIVE
    rejection = _rejection(explanation)
    written = {}  # the steps stay in the default notation, which the checker reads back
    if options.notation is not None and other is None:
        written["written"] = result_writer(args, args.expr)(framed(explanation.result, query.frame))
    if args.json:
        write_line(json.dumps({"equal": True, **explanation.to_json(), **written, "checked": rejection is None}))
    else:
        _show(explanation, args.verbose, checked=rejection is None)
        for text in written.values():
            write_line(f"in {options.notation}: {text}")
    if fault is not None and options.validate:
        raise fault
    if fault is not None:
        print(f"warning: {fault}", file=sys.stderr)
    if rejection is not None:
        write_error(f"the checker rejects {rejection}")
    return Status.DONE if rejection is None else Status.NEGATIVE


def _explained(query: Query, other: Expr | None, options: Options) -> tuple[Explanation, UnsoundRuleError | None]:
    """Return the explanation, and the fault of a user's rule that is found unsound, which is still shown at work."""
    try:
        return _explain(query, other, replace(options, validate=options.validate or options.user_rules)), None
    except UnsoundRuleError as error:
        fault = error
    options = replace(options, validate=False)
    with suppress(UnsoundRuleError):
        return _explain(query, other, options), fault
    # Such a rule soon makes everything equal, so take the shortest run in which a rule of the user's shows.
    shipped = {rule.span.source.name for rule in shipped_rules()}
    shortest = None
    for iterations in range(_UNSOUND_ITERATIONS + 1):
        with suppress(QuotientError):
            explanation = _explain(query, other, replace(options, blames=False, max_iterations=iterations))
            if any(step.file is not None and step.file not in shipped for step in explanation.steps):
                return explanation, fault
            shortest = shortest or explanation
    if shortest is None:
        raise fault
    return shortest, fault


def _explain(query: Query, other: Expr | None, options: Options) -> Explanation:
    if options.user_rules:  # the whole run is validated, so it should go no further than it must
        query = replace(query, goal=other)
    return solve_query(query, options, whole).explain(other)


def _rejection(explanation: Explanation) -> RejectedError | None:
    try:
        check(explanation)
    except RejectedError as error:
        return error
    return None


def _show(explanation: Explanation, whole: bool, checked: bool) -> None:
    from quotient.tools.render.console import make_console  # rich is slow to import
    from quotient.tools.render.explanation import show_explanation

    console, count = make_console(), len(explanation.steps)
    show_explanation(console, explanation, whole)
    if doubtful := [f"{name} ({verdict})" for name, verdict in explanation.verdicts.items() if verdict != "proved"]:
        style = "bold red" if "refuted" in explanation.verdicts.values() else "yellow"
        console.print(f"not proved: {', '.join(doubtful)}", style=style, markup=False, soft_wrap=True)
    summary = f"{count} step{'s' * (count > 1)}, {'checked' if checked else 'REJECTED by the checker'}"
    console.print(summary if count else "no steps: the expression stays as it is", style="dim")
