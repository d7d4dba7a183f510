"""What checks have found, and which of it still holds of the text as it is now.

A verdict depends only on what its rule says and on the declarations of its operators. Expressions and operators are
interned, so a verdict is kept under the rule's parts, and outlives edits elsewhere. A test or a warning may depend on
any statement, so it holds only while every file has the text that was checked.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import Expr, postorder
from quotient.ir.source import Source, Span
from quotient.rules.loader import Draft
from quotient.rules.model import Rule


class Finding(NamedTuple):
    """One result of a check, in words. It travels from the checking process as a line of JSON."""

    kind: str  # a verdict, `failed` for a test, `stopped` for the check itself, or the kind of a warning
    message: str
    file: int = 0  # among the draft's sources
    start: int = 0
    end: int = 0
    rule: str = ""  # the name of the rule whose verdict it is


class Findings:
    """Those about one document and the files that it includes."""

    def __init__(self) -> None:
        self.checked: tuple[Source, ...] = ()
        self._verdicts: dict[Hashable, Finding] = {}
        self._others: list[Finding] = []
        self._rules: dict[str, Rule] = {}

    def begin(self, draft: Draft) -> list[str]:
        """Prepare for the findings of a new check, and return the names of the rules that lack a verdict."""
        self.checked, self._others = draft.sources, []
        self._rules = {rule.name: rule for rule in faultless_rules(draft)}
        meanings = set(map(_meaning, self._rules.values()))
        self._verdicts = {meaning: found for meaning, found in self._verdicts.items() if meaning in meanings}
        return [name for name, rule in self._rules.items() if _meaning(rule) not in self._verdicts]

    def add(self, finding: Finding) -> None:
        if finding.rule:
            self._verdicts[_meaning(self._rules[finding.rule])] = finding
        else:
            self._others.append(finding)

    def verdict_of(self, draft: Draft, rule: Rule) -> Finding | None:
        return self._verdicts.get(_meaning(rule)) if rule in faultless_rules(draft) else None

    def current(self, draft: Draft) -> Iterator[tuple[Finding, Span]]:
        """Yield each finding that still holds, with the place that its statement now has."""
        for rule in faultless_rules(draft) if self._verdicts else ():
            if found := self._verdicts.get(_meaning(rule)):
                yield found, rule.span
        for found in self._others if draft.sources == self.checked else ():
            yield found, Span(draft.sources[found.file], found.start, found.end)


def faultless_rules(draft: Draft) -> list[Rule]:
    """Return the rules that no problem touches, in themselves, their operators or their originals."""

    def has_problem(whole: Span) -> bool:
        places = (problem.span for problem in draft.problems)
        return any(whole.start <= span.start <= whole.end and span.source == whole.source for span in places)

    def uses_faulty(*parts: Expr | None) -> bool:
        nodes = postorder(*(part for part in parts if part is not None))
        return any(isinstance(node.op, DeclaredOp) and node.op in faulty for node in nodes)

    if not draft.problems:
        return list(draft.rules)
    faulty: set[DeclaredOp] = set()
    for op in draft.rules.operators:
        if has_problem(draft.rules.declared_at[op.name]) or uses_faulty(op.definition):
            faulty.add(op)
    found: dict[str, Rule] = {}
    for rule in draft.rules:
        is_faulty = has_problem(rule.span) or uses_faulty(rule.lhs, rule.rhs, rule.guard, rule.unless)
        if not is_faulty and (not rule.dual_of or rule.dual_of in found):
            found[rule.name] = rule
    return list(found.values())


def _meaning(rule: Rule) -> Hashable:
    return rule.lhs, rule.rhs, rule.guard, rule.unless, rule.both_ways
