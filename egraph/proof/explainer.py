"""Explanations from the records of a run.

A run's merges say which terms are equal and why. The shortest way from one term to the other is found among them, and
each merge on it is unfolded into edits: one for a rule's match, and the core's derivation for a lowering. Detours are
then cut, and edits of one kind are told as one step.

What a rule's guard needed from the e-graph is a lemma of its step: a chain of its own, from a term to the pattern that
it matches, or from a property to its value. In that, a fact is a step like a rule's.
"""

from __future__ import annotations

from collections.abc import Sequence

from quotient.core import Alternative, Builtin, Chain, Core, Edit, Support, Use, undone
from quotient.ir import ops
from quotient.ir.errors import within_the_stack
from quotient.ir.expr import TRUE, UNIQUE, Expr, is_literal, make, postorder
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, at, identities, negation, put, surroundings
from quotient.proof.closure import CongruenceClosure
from quotient.proof.credit import Credit
from quotient.proof.model import AFTER, Explanation, Step
from quotient.proof.premises import Premises
from quotient.proof.tidy import as_steps, without_loops
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules.model import PremiseKind, is_literal_variable, label_of
from quotient.rules.patterns import instance, substituted
from quotient.saturation.merges import Lowered, Merge

_TOO_DEEP = "the facts rest on each other too deeply to write out; explain a smaller term"


class Explainer:
    """Expressions come in with the core's identities, and go out with the user's."""

    def __init__(self, query: Query, options: Options, core: Core) -> None:
        self.query = query
        self.options = options
        self.core = core
        self.forms = Forms()
        self._premises = Premises(core, query.assumptions)
        self._credit = Credit(core, options, self.forms) if options.user_rules and options.builtin else None

    def between(self, start: Expr, goal: Expr, merges: Sequence[Merge]) -> list[Edit] | None:
        """Return the edits from one term to another, or None if the merges do not make them equal."""
        if start is goal:
            return []
        if merges and merges[0].before is start and merges[0].after is goal and not _has_lemmas(merges[0]):
            return self._unfolded(merges[0])
        closure = CongruenceClosure(merges, start, goal)
        with within_the_stack(_TOO_DEEP):
            return self._through(closure, start, goal) if closure.equal(start, goal) else None

    def _through(self, closure: CongruenceClosure, start: Expr, goal: Expr, before: int | None = None) -> list[Edit]:
        chain = Chain(start)
        for path, merge, backward, time in closure.links(start, goal, before):
            edits = self._unfolded(merge, self._lemmas(closure, merge, time))
            chain.extend(path, undone(edits) if backward else edits)
        return chain.edits

    def _lemmas(self, closure: CongruenceClosure, merge: Merge, time: int) -> tuple[tuple[Expr, list[Edit]], ...]:
        if not isinstance(use := merge.reason, Use):
            return ()
        restated = [(old, self._through(closure, old, new, time)) for old, new in use.restated]
        supported = [(support.term, self._supporting(closure, support, time)) for support in use.supports]
        return (*restated, *[(term, edits) for term, edits in supported if edits])

    def _supporting(self, closure: CongruenceClosure, support: Support, time: int) -> list[Edit]:
        """Return the edits from a premise's term to its value.

        Where a fact only passes a value on, as `rows(dot(a, b)) = rows(a)` does, the chain goes on from `rows(a)`.
        """
        chain, statement, reached = Chain(support.term), support.statement, support.term
        while statement is not None:
            merge, statement = Merge(*statement), None
            for place, (old, new) in enumerate(zip(chain.current.args, merge.before.args, strict=True)):
                chain.extend((place,), self._through(closure, old, new, time))
            if isinstance(use := merge.reason, Use) and _passes_on(use):
                term, _, statement = use.supports[-1]
                bindings = use.bindings | {use.rule.rewrite.rhs: term}
                merge = Merge(merge.before, term, use._replace(bindings=bindings, supports=use.supports[:-1]))
            chain.extend((), self._unfolded(merge, self._lemmas(closure, merge, time)))
            reached = merge.after
        chain.extend((), self._through(closure, reached, support.value, time))
        return chain.edits

    def _unfolded(self, merge: Merge, lemmas: tuple[tuple[Expr, list[Edit]], ...] = ()) -> list[Edit]:
        before, after, reason = merge
        derivation, chain = self.core.derivation, Chain(before)
        if isinstance(reason, Lowered):
            if self._credit is not None and not derivation.is_layered:
                self._credit.take_ring_steps(chain)
            return chain.edits + derivation.chain(before, self.forms, chain.current)
        if isinstance(reason, Alternative):
            return derivation.chain_of(reason, self.forms)
        chain.edit((), after, reason._replace(lemmas=lemmas) if isinstance(reason, Use) else reason)
        return chain.edits

    def explanation(self, start: Expr, edits: list[Edit]) -> Explanation:
        """Return some edits as the steps that a user reads."""
        options, forms, core = self.options, self.forms, self.core
        if self._credit is not None:
            edits = list(map(self._credit.claimed, edits))
        # A user's rule stays in the chain even where normalising would do.
        edits = without_loops(start, edits, None if options.explores else forms)
        with within_the_stack(_TOO_DEEP):
            steps = [self._step(*step) for step in as_steps(start, edits, forms)]
        current = start
        for edit in edits:
            current = put(current, edit.path, edit.new)
        shown = self.query.expr if start is core.input else core.restore(start)
        result, assumptions = core.restore(current), self.query.assumptions
        return Explanation(shown, result, tuple(steps), assumptions, options, core.matched_users_rules)

    def _step(self, before: Expr, after: Expr, group: list[Edit]) -> Step:
        restore, edit = self.core.restore, group[0]
        reason, paths = edit.reason, tuple(edit.path for edit in group)
        parts = {AFTER: after} | (
            {label_of(v): e for v, e in reason.bindings.items()} if isinstance(reason, Use) else {}
        )
        origins = _origins(before, parts) if (before.flags | after.flags) & UNIQUE else {}
        conditions = [] if edit.branch is None else surroundings(before, edit.path)[0]
        if isinstance(reason, Use):
            rule, backward = reason.rule.rewrite.rule, reason.rule.rewrite.backward != edit.backward
            tests = [p.term for p in reason.rule.rewrite.premises if p.kind is PremiseKind.CALL and p.value is TRUE]
            claims = [instance(clause, reason.bindings) for clause in (*tests, *reason.rule.clauses)]
            return Step(
                rule.name,
                restore(before),
                restore(after),
                paths,
                "backward" if backward else "forward",
                rule.span.source.name,
                rule.span.line,
                {label_of(variable): restore(value) for variable, value in reason.bindings.items()},
                reason.negated,
                tuple(self._premises.fact(claim, edit.branch, conditions) for claim in claims),
                origins,
                tuple(self.explanation(claim, edits) for claim, edits in reason.lemmas),
                None if rule.unless is None else restore(substituted(rule.unless, reason.bindings)),
            )
        if reason is Builtin.NORMALISE:
            reason = Builtin.FOLD if _only_folds(before, after, paths) else reason
        proved = reason is Builtin.FACTS or reason is Builtin.ASSUMPTION
        facts = (self._premises.fact(_claim(edit), edit.branch, conditions),) if proved else ()
        return Step(reason.value, restore(before), restore(after), paths, facts=facts, origins=origins)


def _has_lemmas(merge: Merge) -> bool:
    return isinstance(merge.reason, Use) and bool(merge.reason.restated or merge.reason.supports)


def _passes_on(use: Use) -> bool:
    """Tell whether a fact's value is just that of a property, which nothing else in the fact depends on."""
    rewrite = use.rule.rewrite
    is_read = len(rewrite.premises) > rewrite.in_guard and rewrite.premises[-1].kind is PremiseKind.READ
    return is_read and rewrite.premises[-1].value is rewrite.rhs and not is_literal_variable(rewrite.rhs)


def _origins(before: Expr, parts: dict[str, Expr]) -> dict[str, tuple[int, ...]]:
    places = {identity: place for place, identity in enumerate(identities(before))}
    found = {name: tuple(places.get(identity, -1) for identity in identities(part)) for name, part in parts.items()}
    return {name: origins for name, origins in found.items() if origins}


def _only_folds(before: Expr, after: Expr, paths: tuple[Path, ...]) -> bool:
    return all(is_literal(at(after, path)) for path in paths) and all(
        node.args or is_literal(node) for node in postorder(*[at(before, path) for path in paths])
    )


def _claim(edit: Edit) -> Expr:
    old, new = (edit.new, edit.old) if edit.backward else (edit.old, edit.new)
    if new.op is ops.CONST and new.sort == ops.BOOL:
        return old if new.value else negation(old)
    return make(ops.EQ, (old, new), None, ops.BOOL)
