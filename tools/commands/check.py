"""`quotient check`."""

from __future__ import annotations

import json
import re
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from quotient import rules
from quotient.check.report import CheckReport, CheckResult, RuleResult, RuleWarning, TestResult
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.source import Span
from quotient.proof.wording import told_point
from quotient.query.options import forget_shipped_rules
from quotient.tools.arguments import add_common_flags, keywords
from quotient.tools.output import Status, json_value, write_error, write_line

if TYPE_CHECKING:
    from quotient.check.findings import Progress
    from quotient.check.memory import Memory

_SCREEN = 20  # rules, after whose lines an earlier one may have scrolled away


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [FILE...]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="a .rules file (default: the shipped rules)")
    parser.add_argument("--only", action="append", metavar="RULE", help="check this rule and the tests by it (repeats)")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes to use (default: 1)")
    parser.add_argument("--watch", action="store_true", help="check again what each edit changes, until Ctrl-C")
    add_common_flags(parser)


def run(args: Namespace) -> Status:
    if args.watch:
        _watch(args)
    return Status.DONE if _check(args, keywords(args)).ok else Status.NEGATIVE


def _watch(args: Namespace) -> NoReturn:
    from quotient.check.watching import read_all, wait_for_change

    files = [Path(name) for name in (*args.files, *getattr(args, "rules", ()))]
    functions = [Path(args.functions)] if hasattr(args, "functions") else []
    for path in (*files, *functions):
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot watch {path}: it is not a regular file")
    shipped = sorted(Path(rules.__file__).resolve().parent.glob("*.rules"))
    memory: Memory = {}
    settings, last = None, None
    while True:
        contents = read_all(files, [*functions, *shipped])  # first, so that an edit during the check is seen
        try:
            if settings is None:  # this runs the functions' file
                settings = keywords(Namespace(**vars(args)))
            last = _check(args, settings, memory, last)
        except QuotientError as error:
            write_error(str(error))
            if args.json:
                write_line(json.dumps({"error": str(error)}))
        print("watching for changes; Ctrl-C stops", file=sys.stderr, flush=True)
        changed = wait_for_change(contents)
        print(f"changed: {', '.join(map(str, changed))}", file=sys.stderr, flush=True)
        if any(path in functions for path in changed):
            settings = None
        if any(path in shipped for path in changed):
            forget_shipped_rules()


def _check(
    args: Namespace, settings: Mapping[str, Any], memory: Memory | None = None, last: CheckReport | None = None
) -> CheckReport:
    """Print each result as it comes, but for those that the `last` report had, and then the summary."""
    from quotient.check.findings import findings  # loads z3, which `--help` must not

    found = []
    with (
        _output() as (write, progress),
        closing(findings(args.files, args.only, args.jobs, settings, progress, memory)) as stream,
    ):
        for item in stream:
            found.append(item)
            if last is None or _is_news(item, last):
                for line in _json_lines(item) if args.json else _lines(item):
                    write(line)
    report = CheckReport.of(found)
    for line in [json.dumps({"summary": report.counts})] if args.json else _ending(report, last):
        write_line(line)
    return report


@contextmanager
def _output() -> Iterator[tuple[Callable[[str], None], Progress]]:
    if not sys.stderr.isatty():
        yield write_line, lambda *_: None
        return
    from quotient.tools.progress import ProgressPrinter  # rich is slow to import

    printer = ProgressPrinter(None)
    with printer:
        yield printer.write, printer.show


def _is_news(item: CheckResult, last: CheckReport) -> bool:
    if isinstance(item, RuleWarning):
        return all(_gist(item) != _gist(earlier) for earlier in last.warnings if earlier.name == item.name)
    if isinstance(item, RuleResult):
        return not item.is_remembered or item.name not in last.rules or item.verdict != last.rules[item.name].verdict
    return isinstance(item, TestResult) and not item.is_remembered


def _gist(warning: RuleWarning) -> str:
    """Return a warning's message without the lines and columns in it, which move with any edit."""
    return re.sub(r":\d+:\d+", "", warning.message)


def _json_lines(item: CheckResult) -> Iterator[str]:
    if isinstance(item, RuleResult):
        yield json.dumps(_rule_fields(item), default=json_value)
    elif isinstance(item, TestResult):
        fields = {"test": item.span.text, "place": str(item.span), "passed": item.passed}
        yield json.dumps(fields if item.passed else fields | {"reason": item.failure})
    elif isinstance(item, RuleWarning):
        yield json.dumps({"warning": item.kind, "name": item.name, "place": str(item.span), "reason": item.message})


def _rule_fields(rule: RuleResult) -> dict[str, object]:
    fields: dict[str, object] = {"rule": rule.name, "place": str(rule.span), "verdict": rule.verdict}
    if rule.reason:
        fields["reason"] = rule.reason
    if (example := rule.counterexample) is not None:
        fields |= {"counterexample": example.point, "left": example.left, "right": example.right, "guard": rule.guard}
    return fields


def _lines(item: CheckResult) -> Iterator[str]:
    if isinstance(item, RuleResult) and item.verdict == "proved":
        yield f"proved {item.name}"
    elif isinstance(item, RuleResult):
        yield "\n".join([f"{item.span}: {item.verdict} {item.name}: {item.reason}", *_evidence(item)])
    elif isinstance(item, TestResult) and not item.passed:
        yield f"{item.span}: test failed: {item.failure}\n{_quoted(item.span)}"
    elif isinstance(item, RuleWarning) and item.kind != "untested":
        yield f"{item.span}: warning: {item.name}: {item.message}"


def _ending(report: CheckReport, last: CheckReport | None) -> Iterator[str]:
    """Yield the rules that no test fires, the refuted ones if their own lines are out of sight, and the summary."""
    untested = [w.name for w in report.warnings if w.kind == "untested" and (last is None or _is_news(w, last))]
    refuted = [rule for rule in report.rules.values() if rule.verdict == "refuted"]
    if untested:
        yield _filled(f"warning: no test fires {', '.join(untested)}")
    if last is not None and (standing := [rule.name for rule in refuted if not _is_news(rule, last)]):
        yield _filled(f"still refuted: {', '.join(standing)}")
    if last is None and refuted and len(report.rules) > _SCREEN and sys.stdout.isatty():
        yield _filled(f"refuted above: {', '.join(rule.name for rule in refuted)}")
    yield str(report)


def _filled(text: str) -> str:
    return textwrap.fill(text, 120, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)


def _evidence(rule: RuleResult) -> Iterator[str]:
    if (example := rule.counterexample) is not None:
        yield _quoted(rule.span) + (f"\n    {rule.text}" if rule.text else "")
        values = told_point({"left": example.left, "right": example.right})
        yield f"    at {told_point(example.point)}: {values}" if example.point else f"    {values}"
        if rule.guard is not None:
            yield f"    hint: it is proved with the guard `if {rule.guard}`"


def _quoted(span: Span) -> str:
    return "\n".join("    " + "".join(c if c.isprintable() else " " for c in line) for line in span.text.splitlines())
