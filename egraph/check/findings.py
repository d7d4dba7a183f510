"""Checking rule files: each rule's verdict, each test's result, and warnings."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, starmap
from typing import Any, TypeAlias

from quotient.check.cycles import Cycle, cycles
from quotient.check.memory import Memory, TestKeys, rule_key
from quotient.check.redundancy import redundancies
from quotient.check.report import CheckResult, GivenFact, RuleResult, RuleWarning, TestResult
from quotient.check.rule_tests import run_tests
from quotient.engine.pool import ProcessPool
from quotient.ir import deadline
from quotient.ir.errors import UsageError
from quotient.ir.mistakes import did_you_mean
from quotient.ir.ops import BOOL
from quotient.ir.parser import parse_together
from quotient.query.model import facts_in
from quotient.query.options import Options, as_rule_sets, one_or_several, resolve
from quotient.rules.externals import checked_calls
from quotient.rules.lints import guard_never_holds, properties_without_facts
from quotient.rules.loader import merge, shipped_rules
from quotient.rules.model import Rule, RuleSet, RuleTest
from quotient.rules.patterns import Calls
from quotient.rules.verdicts import Verdict, Verification
from quotient.rules.verifier import false_commutativity, verify

_MAX_TASKS = 50  # into which the tests are cut for workers, since each task carries all the rules

# Is told what is about to be done, how many rules and tests are finished, and how many there are.
Progress: TypeAlias = Callable[[str, int, int], None]
_Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
_Test: TypeAlias = tuple[RuleTest, Rule | None]  # with the rule that its `by` names


def findings(
    files: Sequence[object],
    only: object,
    jobs: int,
    keywords: Mapping[str, Any],
    progress: Progress = lambda *_: None,
    memory: Memory | None = None,
) -> Generator[CheckResult, None, None]:
    """Yield the rules' results in order, then the tests', then the facts and the warnings, each as it is found.

    `memory` holds the results of the last check with the same keywords, and is left with those of this one.
    """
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
    refuted: set[str] = set()
    total, kept = len(rules) + len(tests), Memory()
    with _mapper(jobs) as mapped:
        verdicts = _verdicts(rules, language, options.timeout, mapped, memory or {}, kept)
        for done, rule in enumerate(rules):
            progress(f"verifying {rule.name}", done, total)
            result, found = next(verdicts)
            refuted.update([rule.name] if result.verdict is Verdict.REFUTED else [])
            warnings += found
            yield result
        yield from () if names else _false_declarations(subject, _calls(language))
        outcomes = _outcomes(tests, options, mapped if jobs > 1 else None, memory, kept)
        for done, (test, _) in enumerate(tests, len(rules)):
            progress(f"testing {test.span}", done, total)
            fired.update((outcome := next(outcomes)).fired)
            yield outcome
    if memory is not None:
        memory.clear()
        memory.update(kept)
    yield from (GivenFact(fact.span) for fact in subject.facts)
    yield from warnings
    yield from () if names else _about_properties(subject, options.timeout)
    progress("comparing the rules", total, total)
    checked = {rule.name for rule in rules}
    for narrow, wide, is_repeat in redundancies(options, checked, refuted):
        message = f"it repeats `{wide.name}`" if is_repeat else f"it is made redundant by `{wide.name}`"
        yield RuleWarning("repeat" if is_repeat else "redundant", narrow.name, narrow.span, f"{message} at {wide.span}")
    yield from map(_about_cycle, cycles(options, checked))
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
        span = subject.declared_at.get(op.name)
        if span and (example := false_commutativity(op, span, calls)) is not None:
            reason = f"its {'value' if op.external else 'definition'} changes when the arguments are swapped"
            yield RuleResult(f"commutative {op.name}", span, Verdict.REFUTED, reason, example, None)


def _about_properties(subject: RuleSet, seconds: float | None) -> Iterator[RuleWarning]:
    for fact in subject.facts:
        with deadline.within(seconds):
            never_applies = guard_never_holds(fact)
        yield from [_impossible_guard(fact)] if never_applies else []
    for op, reader in properties_without_facts(subject):
        if span := subject.declared_at.get(op.name):
            yield RuleWarning("no-fact", op.name, span, f"{reader} reads this property, but no fact states it")


def _impossible_guard(rule: Rule) -> RuleWarning:
    return RuleWarning("impossible-guard", rule.name, rule.span, "its guard can never hold")


def _about_cycle(cycle: Cycle) -> RuleWarning:
    first, *others = cycle.rules
    partners = " and ".join(f"`{rule.name}` at {rule.span}" for rule in others)
    message = f"it and {partners} are eager, and undo each other" if others else "it is eager, and undoes itself"
    assumed = ", ".join(map(str, cycle.example.assumptions))
    message += f": {cycle.example.expr} is rewritten back to itself{', assuming ' * bool(assumed)}{assumed}"
    return RuleWarning("undo", first.name, first.span, message)


def _verdicts(
    rules: Sequence[Rule], language: RuleSet, seconds: float | None, mapped: _Map, memory: Memory, kept: Memory
) -> Iterator[tuple[RuleResult, list[RuleWarning]]]:
    """Yield each rule's result and warnings, and put in `kept` what the next check may reuse."""
    keys = [rule_key(rule, language) for rule in rules]
    new = [rule for rule, key in zip(rules, keys, strict=True) if key not in memory]
    fresh = mapped(partial(_verify, language=language, seconds=seconds), new)
    for rule, key in zip(rules, keys, strict=True):
        found, never_applies = kept[key] = memory[key] if key in memory else next(fresh)
        warnings = [_impossible_guard(rule)] if never_applies else []
        if rule.unless is not None and found.verdict is not Verdict.PROVED:
            message = "`unless` is unsound in general: what is not proved when the rule fires may still be true"
            warnings.append(RuleWarning("unless", rule.name, rule.span, message))
        evidence = found.reason, found.counterexample, found.guard, rule.text if rule.dual_of else ""
        yield RuleResult(rule.name, rule.span, found.verdict, *evidence, key in memory), warnings


def _verify(rule: Rule, language: RuleSet, seconds: float | None) -> tuple[Verification, bool]:
    """Return a rule's verdict, and whether its guard never holds."""
    with deadline.within(seconds):
        return verify(rule, _calls(language)), guard_never_holds(rule)


def _outcomes(
    tests: Sequence[_Test], options: Options, workers: _Map | None, memory: Memory | None, kept: Memory
) -> Iterator[TestResult]:
    """Yield each test's result. One that failed is always run again, since its message may name places."""
    keys: Sequence[Hashable] = range(len(tests)) if memory is None else list(starmap(TestKeys(options), tests))
    known = memory or {}
    new = [test for test, key in zip(tests, keys, strict=True) if key not in known]
    if workers is None or not new:
        fresh = chain.from_iterable(run_tests([test], options) for test in new)
    else:
        size = 1 + len(new) // _MAX_TASKS
        parts = [slice(start, start + size) for start in range(0, len(new), size)]
        fresh = chain.from_iterable(workers(partial(_run_part, pickle.dumps((new, options))), parts))
    for (test, _), key in zip(tests, keys, strict=True):
        result = TestResult(test.span, "", known[key], is_remembered=True) if key in known else next(fresh)
        if result.passed:
            kept[key] = result.fired
        yield result


def _run_part(pickled: bytes, part: slice) -> list[TestResult]:
    tests, options = _unpickled(pickled)
    return run_tests(tests[part], options)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    """Return the same objects for each task of a worker, which then compiles the rules once."""
    return pickle.loads(pickled)


def _calls(language: RuleSet) -> Calls:
    """Return what computes each external operator whose function was given."""
    return checked_calls([op for op in language.operators if op.name in language.functions], language.functions)


@contextmanager
def _mapper(jobs: int) -> Iterator[_Map]:
    if jobs == 1:
        yield map
        return
    pool = ProcessPool(jobs)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
