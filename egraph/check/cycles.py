"""Finding eager rules that undo each other.

An eager rule is applied whatever it costs, so rules that lead back to a term leave it in whichever form came first, and
equal terms no longer meet. Each cycle is reported with a term that goes round it. There are two ways to find one:

- As the rules are written. From a rule's left side, eager rules are applied breadth first while their guards are
  gathered. If the left side comes back, Z3 looks for literals at which all those guards hold together.
- As lowering matches them, where `x - x // y * y` is also `x + x // y * -y`. Examples of each left side are lowered,
  and the steps that were taken are searched for a cycle.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice, pairwise
from operator import and_
from typing import NamedTuple

from quotient.check.examples import example, examples, literal_values, lowered
from quotient.check.matching import is_alike, matches
from quotient.core import CompiledRule, compiled_rules
from quotient.ir import deadline, ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import HAS_BINDER, IMPURE, TRUE, Expr, apply, is_literal, postorder, var, with_args
from quotient.ir.expr import replace as substitute
from quotient.ir.forms import Forms
from quotient.ir.ops import Op
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules.model import Rule, is_literal_variable
from quotient.rules.patterns import folded, is_numeric, substituted, variables_in

_MAX_LENGTH = 6  # of a cycle, as the rules are written
_MAX_TERMS = 40  # that are reached from one left side
_MAX_MATCHES = 4  # of one rule at one place


class Cycle(NamedTuple):
    rules: tuple[Rule, ...]  # each once, in the order in which they are applied
    example: Query  # whose expression they rewrite to itself


def cycles(options: Options, checked: Container[str] | None = None) -> Iterator[Cycle]:
    """Yield the cycles of eager rules that pass through one of the `checked` rules, each set of rules once."""
    eager = [rule for rule in compiled_rules(options.rules) if rule.is_eager and not rule.rewrite.needs_egraph]
    eager = [rule for rule in eager if not (rule.rewrite.lhs.flags | rule.rewrite.rhs.flags) & (HAS_BINDER | IMPURE)]
    if checked is not None and not any(rule.name in checked for rule in eager):
        return
    # The user's rules also by themselves, or a cycle through a shipped rule would hide one among them.
    written = [_Written([rule for rule in eager if not rule.is_shipped]), _Written(eager)]
    only_eager = replace(options.rules, rules=tuple(dict.fromkeys(rule.rewrite.rule for rule in eager)), tests=())
    lowering = replace(options, rules=only_eager, builtin=True, effort="full")
    reported: list[set[Rule]] = []
    for rule in only_eager:
        if checked is not None and rule.name not in checked:
            continue
        try:
            with deadline.within(options.timeout):
                found = [cycle for each in written for cycle in islice(each.cycles_from(rule), 1)]
                found += _in_lowering(rule, lowering)
        except LimitError:  # what is not shown is not reported
            continue
        for cycle in found:
            if rule in cycle.rules and not any(earlier <= set(cycle.rules) for earlier in reported):
                reported.append(set(cycle.rules))
                place = cycle.rules.index(rule)
                yield cycle._replace(rules=cycle.rules[place:] + cycle.rules[:place])


def _in_lowering(rule: Rule, options: Options) -> Iterator[Cycle]:
    for query in examples(rule):
        if (core := lowered(query, options)) is not None:
            for term, used in core.derivation.cycles():
                yield Cycle(tuple(each.rewrite.rule for each in used), replace(query, expr=core.restore(term)))


class _Trail(NamedTuple):
    terms: tuple[Expr, ...]
    rules: tuple[CompiledRule, ...]  # one between each term and the next
    clauses: tuple[Expr, ...]  # of their guards, in the first term's variables


class _Written:
    """Applies rules as they are written."""

    def __init__(self, rules: Sequence[CompiledRule]) -> None:
        self._by_root: dict[Op, list[CompiledRule]] = {}
        for rule in rules:
            if rule.applies_as_written:
                self._by_root.setdefault(rule.rewrite.lhs.op, []).append(rule)

    def cycles_from(self, rule: Rule) -> Iterator[Cycle]:
        start = substituted(rule.lhs, {v: var(v.value) for v in variables_in(rule.lhs) if v.sort == ops.SAME})
        first = [each for each in self._by_root.get(start.op, ()) if each.rewrite.rule is rule]
        queue = deque(islice(self._steps(_Trail((start,), (), ()), start, first), 1))
        variables = {v for v in variables_in(start) if not is_literal_variable(v)}
        reached = 0
        while queue:
            trail = queue.popleft()
            deadline.check()
            term = trail.terms[-1]
            if (cycle := _closed(trail)) is not None:
                yield cycle
            if reached < _MAX_TERMS and len(trail.rules) < _MAX_LENGTH and variables <= set(variables_in(term)):
                for part in postorder(term):
                    longer = list(self._steps(trail, part, self._by_root.get(part.op, ())))
                    reached += len(longer)
                    queue += longer

    def _steps(self, trail: _Trail, part: Expr, rules: Sequence[CompiledRule]) -> Iterator[_Trail]:
        for rule in () if is_numeric(part) else rules:
            lhs, rhs = rule.rewrite.lhs, rule.rewrite.rhs
            if rule in trail.rules and Forms().same(lhs, rhs):  # or regrouping a sum would go round its orders
                continue
            for bindings in islice(matches(lhs, part), _MAX_MATCHES):
                term = substitute(trail.terms[-1], {part: substituted(rhs, bindings)})
                clauses = [substituted(clause, bindings) for clause in rule.clauses]
                yield _Trail((*trail.terms, term), (*trail.rules, rule), (*trail.clauses, *clauses))


def _closed(trail: _Trail) -> Cycle | None:
    """Return the cycle that a trail makes, if it ends where it began at some literals that meet all its guards."""
    for equations in _closings(trail.terms):
        guard = reduce(and_, dict.fromkeys([*trail.clauses, *equations]), TRUE)
        whole = replace(trail.rules[0].rewrite.rule, lhs=trail.terms[0], guard=guard)
        for values in literal_values(whole):
            terms = [_folded(substituted(term, values)) for term in trail.terms]
            moves = terms[0] is not terms[1] if len(terms) == 2 else not any(is_alike(*two) for two in pairwise(terms))
            if moves and not is_literal(terms[0]):
                return Cycle(tuple(dict.fromkeys(rule.rewrite.rule for rule in trail.rules)), example(whole, values))
    return None


def _closings(terms: Sequence[Expr]) -> Iterator[list[Expr]]:
    """Yield the equations between literals, if any, under which the last of some terms is the first again."""
    start, end, forms = terms[0], terms[-1], Forms()
    if forms.same(start, end) and not all(forms.same(start, term) for term in terms):  # as `--x` is `x`
        yield []
    # Each literal of the start matches whatever the end computes in its place, and must then be equal to that.
    numbers = [node for node in postorder(start) if node.op is ops.CONST or is_literal_variable(node)]
    holes = {number: var(f"${place}", number.sort) for place, number in enumerate(numbers)}
    fixed = {variable: variable for variable in variables_in(start) if variable not in holes}
    for found in islice(matches(substitute(start, holes), end, fixed), _MAX_MATCHES):
        yield [apply(ops.EQ, number, found[hole]) for number, hole in holes.items()]


def _folded(root: Expr) -> Expr:
    done: dict[Expr, Expr] = {}
    for node in postorder(root):
        rebuilt = with_args(node, [done[arg] for arg in node.args])
        value = folded(rebuilt) if node.args else None
        done[node] = rebuilt if value is None else value
    return done[root]
