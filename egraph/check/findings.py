"""Checking rule files: each rule's verdict, each test's result, and warnings."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

from quotient.check.rule_tests import TestResult, run_tests
from quotient.engine.pool import ProcessPool
from quotient.ir import deadline
from quotient.ir.errors import UsageError
from quotient.ir.mistakes import did_you_mean
from quotient.ir.ops import BOOL
from quotient.ir.parser import parse_together
from quotient.ir.source import Span
from quotient.query.model import facts_in
from quotient.query.options import Options, as_rule_sets, one_or_several, resolve
from quotient.rules.externals import checked_calls
from quotient.rules.lints import guard_never_holds, properties_without_facts, repeats
from quotient.rules.loader import merge, shipped_rules
from quotient.rules.model import Rule, RuleSet, RuleTest
from quotient.rules.patterns import Calls
from quotient.rules.verdicts import Counterexample, Verdict
from quotient.rules.verifier import commutativity, verify

_TESTS_AT_ONCE = 100


@dataclass(frozen=True)
class RuleResult:
    name: str
    span: Span
    verdict: Verdict
    reason: str  # what is wrong, the range that was checked, or why nothing was
    counterexample: Counterexample | None
    guard: str | None  # a stronger guard, under which a refuted rule, or one without its `unless`, is proved
    text: str = ""  # of a dual, written out


@dataclass(frozen=True)
class RuleWarning:
    kind: Literal["impossible-guard", "no-fact", "repeat", "unless", "untested"]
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


def findings(
    files: Sequence[object], only: object, jobs: int, keywords: Mapping[str, Any]
) -> Generator[CheckResult, None, None]:
    """Yield the rules' results in order, then the tests', then the facts and the warnings."""
    if type(jobs) is not int or jobs < 1:
        raise UsageError(f"jobs must be an integer of at least 1, not {jobs!r}")
    given = [ruleset for source in (_flat(files), keywords.get("rules")) for ruleset in as_rule_sets(source)]
    subject = merge(*given) if given else shipped_rules()
    added = _additions(subject) if keywords.get("builtin", True) else subject
    options = resolve({**keywords, "rules": added}, runs_rules=False)
    language = RuleSet(operators=options.rules.operators, functions=options.rules.functions)
    names = one_or_several(only, (str,), "only takes a rule's name or a list of names")
    rules = _chosen(subject, names) if names else subject.rules
    tests = [
        (_assuming(test, keywords.get("assume"), options), _cited(test, subject))
        for test in subject.tests
        if not names or test.by in names
    ]
    warnings: list[RuleWarning] = []
    fired: set[str] = set()
    with _mapper(jobs) as mapped:
        for result, found in mapped(partial(_check_rule, language=language, seconds=options.timeout), rules):
            yield result
            warnings += found
        yield from () if names else _false_declarations(subject, _calls(language))
        chunks = [tests[start : start + _TESTS_AT_ONCE] for start in range(0, len(tests), _TESTS_AT_ONCE)]
        for results in mapped(partial(run_tests, options=options), chunks):
            fired.update(name for result in results for name in result.fired)
            yield from results
    yield from (GivenFact(fact.span) for fact in subject.facts)
    yield from warnings
    yield from () if names else _about_properties(subject, options.timeout)
    checked = {rule.name for rule in rules}
    for rule, original in repeats(options.rules):
        if rule.name in checked:
            yield RuleWarning("repeat", rule.name, rule.span, f"it repeats `{original.name}` at {original.span}")
    for rule in () if names else rules:  # with `only`, not every test was run
        if rule.name not in fired:
            yield RuleWarning("untested", rule.name, rule.span, "no test fires it")


def _flat(files: Sequence[object]) -> list[object]:
    return [file for item in files for file in (item if isinstance(item, list | tuple) else [item])]


def _additions(subject: RuleSet) -> RuleSet:
    """Return the rules that are not shipped ones, so that a shipped file is tested in the library's own order."""
    shipped = {(rule.span.source.path, rule.span.text) for rule in shipped_rules()}
    return replace(subject, rules=tuple(r for r in subject if (r.span.source.path, r.span.text) not in shipped))


def _chosen(subject: RuleSet, names: list[str]) -> tuple[Rule, ...]:
    known = [rule.name for rule in subject]
    for name in names:
        if name not in known:
            raise UsageError(f"cannot check `{name}`: {did_you_mean(name, known) or 'no rule here has that name'}")
    return tuple(rule for rule in subject if rule.name in names)


def _cited(test: RuleTest, subject: RuleSet) -> Rule | None:
    for rule in () if test.by is None else subject:
        if rule.name == test.by:
            return rule
    return None if test.by is None else _chosen(shipped_rules(), [test.by])[0]


def _assuming(test: RuleTest, assume: object, options: Options) -> RuleTest:
    if not (facts := facts_in(assume, options.rules, options.notation)):
        return test
    _, *parsed = parse_together([(test.expr, None), *((fact, BOOL) for fact in facts)], options.rules)
    return replace(test, assumptions=(*test.assumptions, *parsed))


def _false_declarations(subject: RuleSet, calls: Calls) -> Iterator[RuleResult]:
    """Yield a result for each operator that is declared `commutative` and is not, since matching relies on it."""
    for op in subject.operators:
        has_meaning = op.definition is not None or op.name in calls
        if op.commutative and has_meaning and (span := subject.declared_at.get(op.name)):
            example = verify(commutativity(op, span), calls).counterexample
            if example is not None:
                reason = f"its {'value' if op.external else 'definition'} changes when the arguments are swapped"
                yield RuleResult(f"commutative {op.name}", span, Verdict.REFUTED, reason, example, None)


def _about_properties(subject: RuleSet, seconds: float | None) -> Iterator[RuleWarning]:
    for fact in subject.facts:
        with deadline.within(seconds):
            warnings = _about_guard(fact)
        yield from warnings
    for op, reader in properties_without_facts(subject):
        if span := subject.declared_at.get(op.name):
            yield RuleWarning("no-fact", op.name, span, f"{reader} reads this property, but no fact states it")


def _about_guard(rule: Rule) -> list[RuleWarning]:
    warning = RuleWarning("impossible-guard", rule.name, rule.span, "its guard can never hold")
    return [warning] if guard_never_holds(rule) else []


def _check_rule(rule: Rule, language: RuleSet, seconds: float | None) -> tuple[RuleResult, list[RuleWarning]]:
    with deadline.within(seconds):
        found, warnings = verify(rule, _calls(language)), _about_guard(rule)
    if rule.unless is not None and found.verdict is not Verdict.PROVED:
        message = "`unless` is unsound in general: what is not proved when the rule fires may still be true"
        warnings.append(RuleWarning("unless", rule.name, rule.span, message))
    text = rule.text if rule.dual_of else ""
    result = RuleResult(rule.name, rule.span, found.verdict, found.reason, found.counterexample, found.guard, text)
    return result, warnings


def _calls(language: RuleSet) -> Calls:
    """Return what computes each external operator whose function was given."""
    return checked_calls([op for op in language.operators if op.name in language.functions], language.functions)


@contextmanager
def _mapper(jobs: int) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    if jobs == 1:
        yield map
        return
    pool = ProcessPool(jobs)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
