"""How often `suggest` finds a shipped rule again, from its test alone and with the rule disabled.

A suggestion counts if it comes within the time limit and applies wherever the shipped rule does. That is judged on
instances of the shipped rule: its `$` variables get sampled literals, and its other variables stay unknown. The
suggestion's left side must match each instance, and its guard be true at each sampled point where the shipped one is.
Of a rule that runs both ways, one direction is enough.
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import quotient as q
from quotient.core import CompiledRule, Core
from quotient.ir import ops
from quotient.ir.expr import TRUE, Expr, const
from quotient.query.model import Query
from quotient.query.options import resolve
from quotient.rules.loader import shipped_rules
from quotient.rules.meaning import Interpreter, conjunction
from quotient.rules.model import Rule, RuleTest, is_literal_variable
from quotient.rules.patterns import clauses_of, instance, is_numeric, solved_literals, substituted, variables_in
from quotient.rules.solver import satisfy
from quotient.saturation.ematching import written_matches
from quotient.suggestion.points import Points, Row, Sampler

_INSTANCES, _POINTS = 12, 3_000


def _guard(rule: Rule) -> Expr:
    return conjunction(clause for clause in clauses_of(rule.guard) if clause.op is not ops.KNOWN)


def _matches(rule: Rule, term: Expr) -> list[dict[Expr, Expr]]:
    """Return the bindings with which a left side matches a term in the normal form."""
    on_literals = conjunction(clause for clause in clauses_of(rule.guard) if is_numeric(clause))
    is_solved = not set(variables_in(on_literals)) <= set(variables_in(rule.lhs))
    rewrite = replace(rule.rewrites[0], guard=None if is_solved or on_literals is TRUE else on_literals)
    try:
        return list(Core(Query(term), resolve({})).matches(CompiledRule(rewrite), term))
    except q.QuotientError:  # it divides by a literal 0
        return []


def _instances(rule: Rule) -> Iterator[tuple[Expr, Points]]:
    """Yield a rule's left side at some literals, each time with points at which it is defined and the guard holds."""
    allowed = conjunction([_guard(rule), Interpreter()(rule.lhs).defined])
    variables = list(dict.fromkeys([*variables_in(rule.lhs), *variables_in(allowed)]))
    sampler, first = Sampler(variables, [rule.lhs, allowed]), satisfy(allowed).point or {}
    rows: list[Row] = [tuple(int(first.get(variable, 1)) for variable in variables)]
    for _ in range(3):
        points = Points(variables, [*rows, *sampler.around(rows, _POINTS)])
        rows = points.among(points.where(allowed))
    places = [place for place, variable in enumerate(variables) if is_literal_variable(variable)]
    groups: dict[Row, list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[place] for place in places), []).append(row)
    for key in random.Random(0).sample(sorted(groups), min(_INSTANCES, len(groups))):
        near = [list(row) for row in sampler.around(groups[key], _POINTS // 5)]
        for row in near:
            for place, value in zip(places, key, strict=True):
                row[place] = value
        points = Points(variables, [*groups[key], *map(tuple, near)])
        values = {v: const(key[places.index(n)]) if n in places else v for n, v in enumerate(variables)}
        yield instance(rule.lhs, values), Points(variables, points.among(points.where(allowed)))


def missed_instance(suggested: Rule, original: Rule) -> Expr | None:
    """Return an instance of a rule on which another does not apply wherever that one does, if one is found."""
    instances = list(_instances(original))
    # Nothing is left to match in `x // y * 0`. If that is so of all, as of `x - x`, the rule matches as it is written.
    for term, points in [pair for pair in instances if _matches(original, pair[0])] or instances:
        covered = 0
        for bindings in [*written_matches(suggested.lhs, term), *_matches(suggested, term)]:
            for literal, found in solved_literals(suggested.lhs, suggested.guard).items():  # it has one value or none
                bindings[literal] = const(points.values(substituted(found, bindings))[0])
            covered |= points.where(substituted(_guard(suggested), bindings))
        if covered != points.all:
            return term
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RULE", help="only these")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth rule")
    parser.add_argument("--start", type=int, default=0, metavar="N", help="from the Nth on")
    parser.add_argument("--seconds", type=float, default=10, help="of processor time, for a suggestion to count")
    args = parser.parse_args()
    tests: dict[str | None, RuleTest] = {}
    for test in shipped_rules().tests:
        tests.setdefault(test.by if test.expected is not None else None, test)
    rules = [rule for rule in shipped_rules() if rule.name in tests and (not args.names or rule.name in args.names)]
    tally: Counter[str] = Counter()
    for rule in rules[args.start :: args.every]:
        test, started = tests[rule.name], time.process_time()
        found = q.suggest(test.expr, test.expected, assume=test.assumptions, disable=rule.name)
        seconds = time.process_time() - started
        directions = [replace(rule, lhs=way.lhs, rhs=way.rhs) for way in rule.rewrites]
        misses = [] if found.rule is None else [missed_instance(found.rule, direction) for direction in directions]
        missed = None if None in misses or not misses else misses[0]
        outcome = (
            "none" if not found else "narrower" if missed is not None else "late" if seconds > args.seconds else "found"
        )
        tally[outcome] += 1
        told = found.reason if found.rule is None else " ".join(found.rule.text.split()[2:])
        print(
            f"{outcome:8} {seconds:5.1f} s  {rule.name}: {told}{f'  (not on {missed})' * (missed is not None)}",
            flush=True,
        )
    print(f"{tally['found']} of {tally.total()} found again ({tally['found'] / tally.total():.1%}); {dict(tally)}")


if __name__ == "__main__":
    main()
