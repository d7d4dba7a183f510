"""The loader's problems and a check's findings, as the editor shows them in one document."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from lsprotocol.types import DiagnosticSeverity as Severity

from quotient.ir.source import Span
from quotient.rules.layout import Statement
from quotient.rules.loader import Draft
from quotient.rules.verdicts import Verdict
from quotient.tools.lsp.definitions import in_own_file
from quotient.tools.lsp.documents import Documents
from quotient.tools.lsp.findings import Findings
from quotient.tools.lsp.words import read

# Any other kind is a warning. Most rules of a language of one's own are unchecked, and no edit mends that.
_SEVERITIES = {"refuted": Severity.Error, "failed": Severity.Error, "bounded": Severity.Information}
_SEVERITIES |= {"unchecked": Severity.Hint}
_OPENINGS = {"failed": "test failed", **{str(verdict): str(verdict) for verdict in Verdict}}


def diagnostics(documents: Documents, draft: Draft, findings: Findings) -> list[types.Diagnostic]:
    """Return a document's diagnostics. An error in an included file stands on the include, with a link to its place."""
    shown = []
    for span, message, severity, code in _problems(draft, findings):
        here, links = in_own_file(draft, span), None
        if here is not span:
            if severity is not Severity.Error:
                continue
            links = [types.DiagnosticRelatedInformation(documents.location(span), message)]
            message = f"{Path(span.source.name).name}:{span.line}:{span.column}: {message}"
        place = documents.range(here)
        shown.append(types.Diagnostic(place, message, severity, code, source="quotient", related_information=links))
    return shown


def _problems(draft: Draft, findings: Findings) -> Iterator[tuple[Span, str, Severity, str | None]]:
    for problem in draft.problems:
        yield problem.span, problem.message + (f"\nhint: {problem.hint}" if problem.hint else ""), Severity.Error, None
    for found, span in findings.current(draft):
        if found.kind != "proved":
            severity = _SEVERITIES.get(found.kind, Severity.Warning)
            name = read(Statement(span, "")).name
            subject = f"{_OPENINGS.get(found.kind, '')} {name.text if name else ''}".strip()
            place = name.span if name and severity is not Severity.Error else span
            yield place, f"{subject}: {found.message}" if subject else found.message, severity, found.kind
