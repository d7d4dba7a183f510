"""Whether the rules that an explanation uses are sound, which its checker takes on trust."""

from __future__ import annotations

from collections.abc import Iterable

from quotient.ir import deadline
from quotient.ir.expr import Expr, postorder
from quotient.query.options import Options
from quotient.rules.model import Rule
from quotient.rules.patterns import Calls
from quotient.rules.recorded import recorded_verdict
from quotient.rules.verdicts import Verdict


def verdicts_of(names: Iterable[str], options: Options) -> dict[str, Verdict]:
    """Return the verdict on each of some active rules, by name. A `fact` defines its property, and has none."""
    rules = {rule.name: rule for rule in options.rules}
    used = [rules[name] for name in dict.fromkeys(names) if name in rules]
    return {rule.name: recorded_verdict(rule) or _verified(rule, options) for rule in used}


def false_declarations(terms: Iterable[Expr], options: Options) -> dict[str, Verdict]:
    """Return `refuted` for each operator of some terms that is wrongly declared `commutative`, named as by `check`."""
    rules = options.rules
    declared = [op for op in rules.operators if op.commutative and op.name in rules.declared_at]
    if not declared:
        return {}
    from quotient.rules.verifier import false_commutativity  # loads z3

    used, calls = {node.op for node in postorder(*terms)}, _calls(options)
    with deadline.within(options.timeout):
        wrong = [op for op in declared if op in used and false_commutativity(op, rules.declared_at[op.name], calls)]
    return {f"commutative {op.name}": Verdict.REFUTED for op in wrong}


def _verified(rule: Rule, options: Options) -> Verdict:
    from quotient.rules.verifier import verify  # loads z3

    with deadline.within(options.timeout):
        return verify(rule, _calls(options)).verdict


def _calls(options: Options) -> Calls:
    return {name: call for name, call in options.rules.calls().items() if name in options.rules.functions}
