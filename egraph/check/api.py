"""The entry point of rule checking."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from quotient.query.options import Keywords, RuleSource

if TYPE_CHECKING:
    from quotient.check.report import CheckReport


def check(
    *files: RuleSource, only: str | Iterable[str] | None = None, jobs: int = 1, **keywords: Unpack[Keywords]
) -> CheckReport:
    """Verify the rules of some files or rule sets, by default the shipped ones, and run their tests.

    `only` names the rules to check. The keywords apply to the tests, and `functions` also serve to sample the rules
    that use external operators.
    """
    from quotient.check.findings import findings  # loads z3
    from quotient.check.report import CheckReport

    return CheckReport.of(findings(files, only, jobs, keywords))
