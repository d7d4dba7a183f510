"""The process that checks a saved file. Z3 and egglog cannot be interrupted, but a process can be ended at any time.

It reads one line of JSON, with the sources as the editor has them and the rules that lack a verdict. It writes a line
for each finding: those verdicts first, one by one, so that they are shown early and outlast the limit on time.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from quotient import QuotientError, check
from quotient.ir.errors import UsageError
from quotient.ir.source import Source, Span
from quotient.proof.wording import told_point
from quotient.rules.loader import Draft, read_draft
from quotient.tools.lsp.findings import Finding, faultless_rules
from quotient.tools.output import write_line

if TYPE_CHECKING:
    from quotient.check.report import RuleResult


def main() -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    sources = [Source(*fields) for fields in request["sources"]]
    by_path = {source.path: source for source in sources}

    def read(path: Path) -> Source:
        with suppress(ValueError, KeyError):
            return by_path[os.path.realpath(path)]
        raise UsageError(f"cannot read {path}")

    try:
        for finding in _findings(read_draft(sources[0], read), set(request["rules"])):
            write_line(json.dumps(finding))
    except QuotientError as error:
        write_line(json.dumps(Finding("stopped", f"the check stopped: {error}")))


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, however the server ended
    os._exit(1)


def _findings(draft: Draft, wanted: set[str]) -> Iterator[Finding]:
    def placed(kind: str, message: str, span: Span) -> Iterator[Finding]:
        if span.source in draft.sources:
            yield Finding(kind, message, draft.sources.index(span.source), span.start, span.end)

    rules = [rule for rule in faultless_rules(draft) if rule.name in wanted]
    for rule in sorted(rules, key=lambda rule: rule.span.source != draft.sources[0]):
        alone = replace(draft.rules, rules=(rule,), tests=(), facts=())
        result = check(alone, only=rule.name, builtin=False).rules[rule.name]
        yield Finding(str(result.verdict), _evidence(result), rule=rule.name)
    if draft.problems:
        return
    report = check(draft.rules)
    names = {rule.name for rule in draft.rules}
    for name, result in report.rules.items():
        if name not in names:  # it is about a declaration
            yield from placed(str(result.verdict), _evidence(result), result.span)
    for test in report.tests:
        if not test.passed:
            yield from placed("failed", test.failure, test.span)
    for warning in report.warnings:
        yield from placed(warning.kind, warning.message, warning.span)


def _evidence(result: RuleResult) -> str:
    lines = [result.reason]
    if (example := result.counterexample) is not None:
        values = told_point({"left": example.left, "right": example.right})
        lines.append(f"at {told_point(example.point)}: {values}" if example.point else values)
        if result.guard is not None:
            lines.append(f"hint: it is proved with the guard `if {result.guard}`")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
