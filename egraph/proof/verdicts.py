"""Whether the rules that an explanation uses are sound, which its checker takes on trust."""

from __future__ import annotations

from collections.abc import Iterable

from quotient.ir import deadline
from quotient.query.options import Options
from quotient.rules.model import Rule
from quotient.rules.recorded import recorded_verdict
from quotient.rules.verdicts import Verdict


def verdicts_of(names: Iterable[str], options: Options) -> dict[str, Verdict]:
    """Return the verdict on each of some active rules, by name. A `fact` defines its property, and has none."""
    rules = {rule.name: rule for rule in options.rules}
    used = [rules[name] for name in dict.fromkeys(names) if name in rules]
    return {rule.name: recorded_verdict(rule) or _verified(rule, options) for rule in used}


def _verified(rule: Rule, options: Options) -> Verdict:
    from quotient.rules.verifier import verify  # loads z3

    calls = {name: call for name, call in options.rules.calls().items() if name in options.rules.functions}
    with deadline.within(options.timeout):
        return verify(rule, calls).verdict
