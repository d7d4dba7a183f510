"""Finding a rule that another makes redundant.

A wide rule covers a narrow one if its left side matches the narrow one's, the right sides then agree, and Z3 shows that
the narrow guard implies the wide one. `x * $c // $c => x if $c != 0` covers `x * 6 // 6 => x`, with `$c = 6`. The wide
rule must also be tried wherever the narrow one is, which depends on their stages. Two rules that cover each other are
one rule written twice, and the later *repeats* the earlier.

That is not enough where lowering runs the rules. Its matcher takes a coefficient for `$a` in `x * $a` but not for `n`
in `x * n`, its prover is weaker than Z3, and fast effort proves less still. So the narrow rule is reported only if, on
some examples of its left side, the wide one fires wherever the narrow one does.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from quotient.check.examples import examples, lowered
from quotient.check.matching import Bindings, is_alike, matches, regrouped
from quotient.core import CompiledRule, Core
from quotient.ir import deadline, ops
from quotient.ir.declared import Property, is_external
from quotient.ir.errors import LimitError
from quotient.ir.expr import HAS_BINDER, IMPURE, TRUE, Expr, make, postorder
from quotient.ir.forms import Forms
from quotient.ir.ops import Op
from quotient.query.options import Effort, Options
from quotient.rules.lints import guard_implies, guard_never_holds
from quotient.rules.model import Rule, Stage
from quotient.rules.patterns import instance, substituted, variables_in

_MAX_MATCHES = 24  # of one left side in another


class Redundancy(NamedTuple):
    narrow: Rule
    wide: Rule
    is_repeat: bool  # whether the narrow rule is just the wide one, or one of its directions


def redundancies(
    options: Options, checked: Container[str] | None = None, refuted: Container[str] = ()
) -> Iterator[Redundancy]:
    """Yield each of the `checked` rules, by default all, that another covers in all its directions.

    A `refuted` rule is no substitute for any but its own copy.
    """
    directions = {r: [_Direction(CompiledRule(way), options.builtin) for way in r.rewrites] for r in options.rules}
    places = {rule: place for place, rule in enumerate(directions)}
    by_root: dict[Op, list[Rule]] = {}
    for rule, ways in directions.items():
        for op in dict.fromkeys(way.lhs.op for way in ways):
            by_root.setdefault(op, []).append(rule)

    def covers(wide: Rule, narrow: Rule) -> bool:
        return all(any(way.covers(other) for way in directions[wide]) for other in directions[narrow])

    def find(narrow: Rule) -> Redundancy | None:
        ways = directions[narrow]
        rivals = dict.fromkeys([*by_root[ways[0].lhs.op], *by_root.get(ops.VAR, ())])
        for wide in sorted(rivals, key=lambda rule: directions[rule][0].compiled.is_shipped):  # the user's own first
            if wide is narrow or not covers(wide, narrow) or (places[wide] > places[narrow] and covers(narrow, wide)):
                continue
            is_repeat = all(any(way.covers(other) and other.covers(way) for other in directions[wide]) for way in ways)
            if is_repeat:
                return Redundancy(narrow, wide, True)
            if wide.name not in refuted and not guard_never_holds(narrow) and _stands_in(wide, narrow, options):
                return Redundancy(narrow, wide, False)
        return None

    for rule in directions:
        if checked is None or rule.name in checked:
            try:
                with deadline.within(options.timeout):
                    found = find(rule)
            except LimitError:  # what is not shown is not reported
                continue
            yield from () if found is None else [found]


def _stands_in(wide: Rule, narrow: Rule, options: Options) -> bool:
    """Tell whether lowering applies the wide rule to each example to which it applies the narrow one."""
    if not options.builtin:
        return True
    # As eager rules, so that a match is taken whatever it costs.
    ways = [
        replace(way.rule, lhs=way.lhs, rhs=way.rhs, both_ways=False, stage=Stage.EAGER)
        for way in (narrow.rewrites[0], *wide.rewrites)
    ]
    alone = [replace(options.rules, rules=(way,), tests=()) for way in ways]
    efforts: tuple[Effort, ...] = ("fast", "full") if narrow.stage in (Stage.EAGER, Stage.PLAIN) else ("full",)
    for example, effort in product(examples(narrow), efforts):
        cores = [lowered(example, replace(options, rules=rules, effort=effort)) for rules in alone]
        if (
            cores[0] is not None
            and _fires(cores[0])
            and not any(core is not None and _fires(core) for core in cores[1:])
        ):
            return False
    return True


def _fires(core: Core) -> bool:
    return next(core.derivation.every_step(set(), lambda reason: isinstance(reason, CompiledRule)), None) is not None


class _Direction:
    """One direction of a rule, in the form in which it is compared with others."""

    def __init__(self, compiled: CompiledRule, normalises: bool) -> None:
        self.compiled, self.rewrite, self.rule = compiled, compiled.rewrite, compiled.rewrite.rule
        self._normalises = normalises
        self._form = regrouped if normalises else lambda pattern: pattern
        self.lhs, self.rhs = self._form(self.rewrite.lhs), self._form(self.rewrite.rhs)
        self.clauses = [self._form(clause) for clause in compiled.clauses]
        self.unless = None if self.rule.unless is None else self._form(self.rule.unless)

    def covers(self, narrow: _Direction) -> bool:
        """Tell whether this does all that the other does."""
        if not self._is_tried_with(narrow):
            return False
        # Flat chains find `a + (b + c)` in `(c + a) + b`, and the written ones find `x + y` there.
        for pair in dict.fromkeys([(self.rewrite.lhs, narrow.rewrite.lhs), (self.lhs, narrow.lhs)]):
            for found in islice(matches(*pair), _MAX_MATCHES):
                deadline.check()
                bindings = {variable: self._form(term) for variable, term in found.items()}
                for whole, open_clauses in islice(self._premises(self.clauses, narrow, bindings), _MAX_MATCHES):
                    if self._agrees(narrow, whole) and self._passes(open_clauses, narrow, whole):
                        return True
        return False

    def _is_tried_with(self, narrow: _Direction) -> bool:
        """An eager rule is applied wherever a plain one is. Late and uphill ones each run in a pass of their own."""
        wide, other = self.compiled, narrow.compiled
        if narrow.rule.replacing and not self.rule.replacing:
            return False
        if wide.brings_in_bits and not other.brings_in_bits:  # it is left out for most inputs
            return False
        if wide.is_shipped and not other.is_shipped and not wide.is_eager and other.stage is not Stage.UPHILL:
            # Saturation follows a shipped rule only where it leads to nothing dearer, and a user's rule anywhere.
            is_copy = next(matches(narrow.lhs, self.lhs), None) is not None
            if not is_copy and narrow.rewrite.rhs.cost > narrow.rewrite.lhs.cost:
                return False
        return wide.stage is other.stage or (wide.is_eager and other.stage is Stage.PLAIN)

    def _premises(
        self, clauses: Sequence[Expr], narrow: _Direction, bindings: Bindings
    ) -> Iterator[tuple[Bindings, list[Expr]]]:
        """Yield the ways to find the clauses that bind or match among the narrow rule's, with those left to prove."""
        for place, clause in enumerate(clauses):
            if any(node.op is ops.IS or (node.op is ops.VAR and node not in bindings) for node in postorder(clause)):
                for other in narrow.clauses:
                    for extended in matches(clause, other, bindings):
                        yield from self._premises([*clauses[:place], *clauses[place + 1 :]], narrow, extended)
                return
        yield bindings, list(clauses)

    def _agrees(self, narrow: _Direction, bindings: Bindings) -> bool:
        """Tell whether the right sides are the same, and this rule has no exception that the narrow one lacks."""
        if self.unless is not None and (
            narrow.unless is None or next(matches(self.unless, narrow.unless, bindings), None) is None
        ):
            return False
        if (self.lhs.flags | self.rhs.flags) & (HAS_BINDER | IMPURE):  # only a renaming is sure to keep the scopes
            renamings = (list(found.values()) for found in matches(self.rhs, narrow.rhs, bindings))
            return any(len({n for n in names if n.op is ops.VAR}) == len(names) for names in renamings)
        if not all(variable in bindings for variable in variables_in(self.rhs)):
            return False
        own = {variable: variable for variable in variables_in(narrow.rhs)}
        made = instance(self.rewrite.rhs, {variable: _nested(term) for variable, term in bindings.items()})
        wanted = instance(narrow.rewrite.rhs, own)
        return is_alike(made, wanted) or (self._normalises and Forms().same(made, wanted))

    def _passes(self, clauses: Sequence[Expr], narrow: _Direction, bindings: Bindings) -> bool:
        """Tell whether some clauses of the guard hold wherever the narrow rule's guard does."""
        needed = [self._form(substituted(clause, bindings)) for clause in clauses]
        needed = [clause for clause in needed if not any(is_alike(clause, other) for other in narrow.clauses)]
        # A property or an external operator may have no value, unless the narrow rule has asked for the same.
        asked = list(postorder(*narrow.clauses))
        for node in postorder(*needed):
            if (isinstance(node.op, Property) or is_external(node.op)) and not any(is_alike(node, n) for n in asked):
                return False
        claim = TRUE
        for clause in map(_nested, needed):
            claim = clause if claim is TRUE else claim & clause
        return claim is TRUE or guard_implies(narrow.rule, claim)


def _nested(root: Expr) -> Expr:
    """Return an ordinary expression for one whose chains are flat."""
    done: dict[Expr, Expr] = {}
    for node in postorder(root):
        args = [done[arg] for arg in node.args]
        while node.op.associative and len(args) > 2:
            args[:2] = [make(node.op, tuple(args[:2]), node.value, node.sort)]
        done[node] = make(node.op, tuple(args), node.value, node.sort)
    return done[root]
