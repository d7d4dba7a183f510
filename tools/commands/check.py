"""`quotient check`."""

from __future__ import annotations

import json
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from quotient.ir.source import Span
from quotient.proof.wording import told_point
from quotient.tools.arguments import add_common_flags, keywords
from quotient.tools.output import Status, json_value, write_line

if TYPE_CHECKING:
    from quotient.check.findings import CheckReport, RuleResult


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [FILE...]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="a .rules file (default: the shipped rules)")
    parser.add_argument("--only", action="append", metavar="RULE", help="check this rule and the tests by it (repeats)")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes to use (default: 1)")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    from quotient.check.findings import CheckReport, RuleResult, findings  # loads z3, which `--help` must not

    found = []
    with closing(findings(args.files, args.only, args.jobs, keywords(args))) as stream:
        for item in stream:
            found.append(item)
            if isinstance(item, RuleResult):
                if args.json:
                    write_line(json.dumps(_rule_fields(item), default=json_value))
                elif item.verdict == "proved":  # the rest wait for the end, where they are seen
                    write_line(f"proved {item.name}")
    report = CheckReport.of(found)
    for line in map(json.dumps, _other_fields(report)) if args.json else _problems(report):
        write_line(line)
    return Status.DONE if report.ok else Status.NEGATIVE


def _rule_fields(rule: RuleResult) -> dict[str, object]:
    fields: dict[str, object] = {"rule": rule.name, "place": str(rule.span), "verdict": rule.verdict}
    if rule.reason:
        fields["reason"] = rule.reason
    if (example := rule.counterexample) is not None:
        fields |= {"counterexample": example.point, "left": example.left, "right": example.right, "guard": rule.guard}
    return fields


def _other_fields(report: CheckReport) -> Iterator[dict[str, object]]:
    for test in report.tests:
        fields = {"test": test.span.text, "place": str(test.span), "passed": test.passed}
        yield fields if test.passed else fields | {"reason": test.failure}
    for warning in report.warnings:
        yield {"warning": warning.kind, "name": warning.name, "place": str(warning.span), "reason": warning.message}
    yield {"summary": report.counts}


def _problems(report: CheckReport) -> Iterator[str]:
    """Least serious first, and the summary last."""
    if untested := [warning.name for warning in report.warnings if warning.kind == "untested"]:
        text = f"warning: no test fires {', '.join(untested)}"
        yield textwrap.fill(text, 120, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
    for warning in report.warnings:
        if warning.kind != "untested":
            yield f"{warning.span}: warning: {warning.name}: {warning.message}"
    for verdict in ("bounded", "unchecked", "refuted"):
        for rule in report.rules.values():
            if rule.verdict == verdict:
                yield f"{rule.span}: {verdict} {rule.name}: {rule.reason}"
                yield from _evidence(rule)
    for test in report.tests:
        if not test.passed:
            yield f"{test.span}: test failed: {test.failure}\n{_quoted(test.span)}"
    yield str(report)


def _evidence(rule: RuleResult) -> Iterator[str]:
    if (example := rule.counterexample) is not None:
        yield _quoted(rule.span) + (f"\n    {rule.text}" if rule.text else "")
        values = told_point({"left": example.left, "right": example.right})
        yield f"    at {told_point(example.point)}: {values}" if example.point else f"    {values}"
        if rule.guard is not None:
            yield f"    hint: it is proved with the guard `if {rule.guard}`"


def _quoted(span: Span) -> str:
    return "\n".join("    " + "".join(c if c.isprintable() else " " for c in line) for line in span.text.splitlines())
