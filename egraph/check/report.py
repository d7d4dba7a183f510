"""What a check of some rule files finds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from quotient import notebook
from quotient.ir.source import Span
from quotient.proof.wording import told_point
from quotient.rules.verdicts import Counterexample, Verdict


@dataclass(frozen=True)
class TestResult:
    span: Span
    failure: str  # empty if it passed
    fired: frozenset[str]  # the names of rules
    is_remembered: bool = field(default=False, compare=False, repr=False)  # from an earlier check

    @property
    def passed(self) -> bool:
        return not self.failure


@dataclass(frozen=True)
class RuleResult:
    name: str
    span: Span
    verdict: Verdict
    reason: str  # what is wrong, the range that was checked, or why nothing was
    counterexample: Counterexample | None
    guard: str | None  # a stronger guard, under which a refuted rule, or one without its `unless`, is proved
    text: str = ""  # of a dual, written out
    is_remembered: bool = field(default=False, compare=False, repr=False)  # from an earlier check


@dataclass(frozen=True)
class RuleWarning:
    kind: Literal["impossible-guard", "no-fact", "redundant", "repeat", "undo", "unless", "untested"]
    name: str
    span: Span
    message: str


@dataclass(frozen=True)
class GivenFact:
    """A `fact` statement. It defines a property, so there is nothing to verify it against."""

    span: Span


CheckResult: TypeAlias = RuleResult | TestResult | RuleWarning | GivenFact


@dataclass(frozen=True, repr=False)
class CheckReport:
    rules: Mapping[str, RuleResult]  # by name
    tests: Sequence[TestResult]
    warnings: Sequence[RuleWarning]
    facts: Sequence[GivenFact] = ()

    @classmethod
    def of(cls, found: Iterable[CheckResult]) -> CheckReport:
        items = list(found)
        rules = {item.name: item for item in items if isinstance(item, RuleResult)}
        tests = [item for item in items if isinstance(item, TestResult)]
        warnings = [item for item in items if isinstance(item, RuleWarning)]
        return cls(rules, tests, warnings, [item for item in items if isinstance(item, GivenFact)])

    @property
    def ok(self) -> bool:
        """Whether no rule is refuted and no test fails."""
        return not (self.counts["refuted"] or self.counts["failed"])

    @property
    def counts(self) -> dict[str, int]:
        """Of the rules of each verdict, of the tests that `passed` and `failed`, of `warnings` and of any `facts`."""
        counts = {str(verdict): sum(rule.verdict is verdict for rule in self.rules.values()) for verdict in Verdict}
        passed = sum(test.passed for test in self.tests)
        counts |= {"passed": passed, "failed": len(self.tests) - passed, "warnings": len(self.warnings)}
        return counts | {"facts": len(self.facts)} if self.facts else counts

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        counts = self.counts

        def tally(total: int, noun: str, kinds: Iterable[str] = ()) -> str:
            parts = ", ".join(f"{counts[kind]} {kind}" for kind in kinds if counts[kind])
            return f"{total} {noun}{'s' * (total != 1)}{': ' * bool(parts)}{parts}"

        parts = [tally(len(self.rules), "rule", Verdict), tally(len(self.tests), "test", ["passed", "failed"])]
        if self.facts:
            parts.insert(1, f"{tally(len(self.facts), 'fact')} taken as given")
        return "; ".join([*parts, tally(len(self.warnings), "warning")] if self.warnings else parts)

    def __repr__(self) -> str:
        return f"<check of {self}>"

    def _repr_html_(self) -> str:
        rules = [rule for rule in self.rules.values() if rule.verdict is not Verdict.PROVED]
        refuted = [rule for rule in rules if rule.verdict is Verdict.REFUTED]
        doubtful = [rule for rule in rules if rule.verdict is not Verdict.REFUTED]
        failed = [test for test in self.tests if not test.passed]
        groups: list[Sequence[RuleResult | TestResult | RuleWarning]] = [refuted, failed, doubtful, self.warnings]
        rows = [row for group in groups for row in notebook.rows_of(group, _html_row, most=20)]
        return notebook.table(f"Check of {self}", rows)


def _html_row(found: RuleResult | TestResult | RuleWarning) -> list[str]:
    if isinstance(found, TestResult):
        kind, subject, notes = "failed", str(found.span), [found.failure]
    elif isinstance(found, RuleWarning):
        kind, subject, notes = "warning", f"{found.name} ({found.span})", [found.message]
    else:
        kind, subject, notes = found.verdict.value, f"{found.name} ({found.span})", [found.reason]
        if found.counterexample is not None and found.counterexample.point:
            notes.append(f"at {told_point(found.counterexample.point)}")
        notes += [] if found.guard is None else [f"it holds if {found.guard}"]
    return [kind, notebook.code(subject), notebook.lines(*[notebook.code(note, notebook.WHOLE) for note in notes])]
