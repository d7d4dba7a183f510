"""Catching an unsound rule, and naming it.

A run looks only for the signs of one, which are cheap to see: two literals in one e-class, a result that can never
equal the input, and, while the e-graph is small, an e-class whose terms have no value in common. Then the run's history
is replayed, and the steps between two such terms are evaluated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import Any

from quotient.core import (
    ANYTHING,
    EMPTY,
    Alternative,
    Builtin,
    CompiledRule,
    Context,
    Core,
    Edit,
    Use,
    Value,
    meet,
)
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, UndefinedError, UnsoundRuleError
from quotient.ir.expr import HAS_BINDER, UNIQUE, Expr, const, is_literal, postorder
from quotient.proof.credit import UsersRules
from quotient.proof.explainer import Explainer
from quotient.proof.points import Points
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules.loader import shipped_rules
from quotient.rules.model import RuleSet
from quotient.rules.patterns import instance
from quotient.saturation.graph import Graph
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.search import Search


class Audit:
    """Raises UnsoundRuleError when terms that can never be equal meet or, with `validate`, at any false step."""

    def __init__(self, query: Query, options: Options, core: Core) -> None:
        self._query = query
        self._options = options
        self._core = core
        self._users = UsersRules(core, options)
        self._points = Points(core, query.assumptions)
        self._seen: set[Any] = set()  # the steps of lowering that have been looked at
        self._values: dict[Expr, Value] = {}  # under the query's own facts

    def lowered(self, merges: Sequence[Merge]) -> None:
        """Look at what was done greedily."""
        self._inspect([*self._new_steps(), *self._edits(merges)])
        for merge in merges:
            if self._never_equal(merge.before, merge.after, self._core.context):
                self._blame(merge.before, merge.after, [merge], self._core.context)

    def watch(self, search: Search) -> None:
        """Look at a small e-graph, ever less often. An unsound rule mostly shows in its first uses."""
        if len(search.iterations).bit_count() == 1 and self._has_a_conflict(search):
            self._investigate(search)

    def searched(self, search: Search, best: Expr) -> None:
        """Look at a finished search, in which `best` is the first root's cheapest term."""
        self._inspect(list(self._new_steps()))
        root, context = search.roots[0], self._core.context
        is_wrong = best is not root and self._never_equal(root, best, context)
        if self._options.validate or is_wrong or search.database.has_clash or self._has_a_conflict(search):
            self._investigate(search)
        if is_wrong:
            self._blame(root, best, search.history().merges, context)

    def _has_a_conflict(self, search: Search) -> bool:
        return search.database.is_small and any(self._conflicts(search.graph()))

    def _investigate(self, search: Search) -> None:
        merges, graph, context = search.history().merges, search.graph(), self._core.context
        self._inspect([*self._new_steps(), *self._edits(merges)])
        for members in self._conflicts(graph):
            last = members[-1]
            members.sort(key=lambda term: term.cost)
            first = next((term for term in members if self._never_equal(term, last, context)), None)
            if first is not None:
                second = next(term for term in members if self._never_equal(first, term, context))
                older, newer = sorted((first, second), key=graph.numbers.__getitem__)
                self._blame(older, newer, merges, context)

    def _conflicts(self, graph: Graph) -> Iterator[list[Expr]]:
        """Yield the terms of each e-class up to the first that leaves them no value in common."""
        members: dict[int, list[Expr]] = {}
        for term, own in zip(graph.terms, graph.classes, strict=True):
            members.setdefault(own, []).append(term)
        for terms in members.values():
            common, literals = ANYTHING, list(filter(is_literal, terms))
            if len(literals) > 1 and _are_other_literals(*literals[:2]):
                yield literals[:2]
            for count, term in enumerate(terms if len(terms) > 1 else (), 1):
                if term not in self._values:
                    self._values[term] = self._core.context.value(term)
                if (common := meet(common, self._values[term])) is EMPTY:
                    yield terms[:count]
                    break

    def as_written(self, *roots: Expr) -> None:
        """Try the user's rules on the subterms, which normalising may have taken away before any rule saw them."""
        uses = ((node, *use) for node in postorder(*roots) for use in self._users.uses(node))
        self._inspect([Edit((), node, after, Use(rule, bindings)) for node, rule, bindings, after in uses])

    def _is_users(self, edit: Edit) -> bool:
        return isinstance(edit.reason, Use) and edit.reason.rule in self._users.rules

    def _new_steps(self) -> Iterator[Edit]:
        for edit in self._core.derivation.every_step(self._seen, self._is_watched):
            yield _as_written(edit.reason, edit.branch) if isinstance(edit.reason, Use) else edit

    def _is_watched(self, reason: CompiledRule | Builtin) -> bool:
        return self._options.validate or reason in self._users.rules

    def _edits(self, merges: Sequence[Merge]) -> Iterator[Edit]:
        for before, after, reason in merges:
            if isinstance(reason, Alternative):
                if self._is_watched(reason.rule):
                    yield _as_written(Use(reason.rule, dict(zip(reason.rule.variables, reason.bindings, strict=True))))
            elif not isinstance(reason, Lowered):
                yield Edit((), before, after, reason)

    def _inspect(self, edits: list[Edit]) -> None:
        for edit in filter(self._is_users, edits):
            context = edit.branch or self._core.context
            if self._never_equal(edit.old, edit.new, context):
                self._report(edit.old, edit.new, [edit], context)
        if self._options.validate:
            self.validate(edits)

    def validate(self, edits: list[Edit]) -> None:
        if (fault := self._first_false(edits)) is not None:
            raise UnsoundRuleError(fault)

    def _first_false(self, edits: list[Edit]) -> str | None:
        """Describe the first edit that is false at some point, if there is one.

        The user's rules come first, since one of them can make a sound step go wrong, through its guard.
        """
        restore = self._core.restore
        for edit in sorted(edits, key=lambda edit: not self._is_users(edit)):
            old, new = (edit.new, edit.old) if edit.backward else (edit.old, edit.new)
            difference = self._points.difference(old, new, edit.branch)
            if difference is not None:
                return f"{_name(edit)} is unsound: it turns {restore(old)!r} into {restore(new)!r}, but {difference}"
        return None

    def _never_equal(self, a: Expr, b: Expr, context: Context) -> bool:
        if _are_other_literals(a, b):
            return True
        if meet(context.value(a), context.value(b)) is not EMPTY:
            return False
        # Where no point meets the facts, sound rules may make anything equal.
        return context.has_samples or (context is self._core.context and a.op is b.op is ops.CONST)

    def _blame(self, a: Expr, b: Expr, merges: Sequence[Merge], context: Context) -> None:
        self._report(a, b, Explainer(self._query, self._options, self._core).between(a, b, merges) or [], context)

    def _report(self, a: Expr, b: Expr, edits: list[Edit], context: Context) -> None:
        verdict = self._first_false(list(filter(self._is_users, edits))) or self._suspects(edits, context)
        chain = Explainer(self._query, self._options, self._core).explanation(a, edits)
        described = " and ".join(self._described(term, context) for term in (a, b))
        lines = [f"the rules make {described} equal, which they never are:", *str(chain).splitlines(), verdict]
        raise UnsoundRuleError("\n".join(lines))

    def _described(self, term: Expr, context: Context) -> str:
        shown, value = repr(self._core.restore(term)), context.value(term)
        return shown if is_literal(term) else f"{shown} ({_range(value, term.sort)})"

    def _suspects(self, edits: list[Edit], context: Context) -> str:
        """Name the rules that may be at fault where evaluation cannot tell, as between operators with no definition."""
        own = list(filter(self._is_users, edits))
        guilty = [edit for edit in own if self._never_equal(edit.old, edit.new, edit.branch or context)][:1] or own
        names = list(dict.fromkeys(map(_name, guilty)))
        if len(names) > 1:
            verdict = f"these cannot all be sound: {', '.join(names)}"
        else:
            verdict = f"{names[0] if names else 'a rule that proved one of these guards'} is unsound"
        return verdict if context.has_samples else f"{verdict}, unless the assumptions contradict each other"


def blame_for_error(query: Query, options: Options) -> None:
    """Raise UnsoundRuleError if a user's rule is why the assumptions seemed contradictory, or a divisor zero."""
    try:
        core = Core(query, replace(options, rules=_only_shipped(options.rules)))
    except (ContradictionError, UndefinedError):
        return
    audit = Audit(query, replace(options, validate=True), core)
    audit.as_written(core.input, *[fact for fact in query.assumptions if not fact.flags & (UNIQUE | HAS_BINDER)])


@lru_cache(maxsize=8)
def _only_shipped(rules: RuleSet) -> RuleSet:
    shipped = set(shipped_rules())
    return replace(rules, rules=tuple(rule for rule in rules if rule in shipped))


def _are_other_literals(a: Expr, b: Expr) -> bool:
    """Tell whether two terms are different rationals or strings, which have no intervals to tell them apart."""
    return a is not b and a.op is b.op and a.op in (ops.FRACTION, ops.TEXT)


def _as_written(use: Use, branch: Context | None = None) -> Edit:
    """Return the edit between a rule's two sides, without the sum or the operands in which it matched."""
    old, new = (instance(side, use.bindings) for side in (use.rule.rewrite.lhs, use.rule.rewrite.rhs))
    return Edit((), old, new, Use(use.rule, use.bindings), branch)


def _name(edit: Edit) -> str:
    if isinstance(edit.reason, Builtin):
        return f"the step `{edit.reason}`"
    return edit.reason.rule.rewrite.rule.title


def _range(value: Value, sort: str) -> str:
    low, high, modulus, remainder = value
    if low == high:
        return f"always {const(bool(low) if sort == ops.BOOL else int(low))}"
    parts = [f"at {word} {const(int(end))}" for word, end in (("least", low), ("most", high)) if end not in (inf, -inf)]
    return ", ".join([*parts, f"{const(remainder)} modulo {const(modulus)}"] if modulus > 1 else parts)
