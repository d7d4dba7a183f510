"""Explanations from the records of a run.

A run's merges say which terms are equal and why. The shortest way from one term to the other is found among them, and
each merge on it is unfolded into edits: one for a rule's match, and the core's derivation for a lowering. Detours are
then cut, and edits of one kind are told as one step.
"""

from __future__ import annotations

from collections.abc import Sequence

from quotient.core import Alternative, Builtin, Chain, Core, Edit, Use, undone
from quotient.ir import ops
from quotient.ir.expr import UNIQUE, Expr, make, postorder
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, at, identities, negation, put, surroundings
from quotient.proof.closure import CongruenceClosure
from quotient.proof.credit import Credit
from quotient.proof.model import AFTER, Explanation, Step
from quotient.proof.premises import Premises
from quotient.proof.tidy import as_steps, without_loops
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules.patterns import instance
from quotient.saturation.merges import Lowered, Merge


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
        if merges and merges[0].before is start and merges[0].after is goal:
            return self._unfolded(merges[0])
        closure = CongruenceClosure(merges, start, goal)
        return self._through(closure, start, goal) if closure.equal(start, goal) else None

    def _through(self, closure: CongruenceClosure, start: Expr, goal: Expr, before: int | None = None) -> list[Edit]:
        chain = Chain(start)
        for path, merge, backward, time in closure.links(start, goal, before):
            pairs = merge.reason.restated if isinstance(merge.reason, Use) else ()
            edits = self._unfolded(merge, tuple((old, self._through(closure, old, new, time)) for old, new in pairs))
            chain.extend(path, undone(edits) if backward else edits)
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
        steps = [self._step(*step) for step in as_steps(start, edits, forms)]
        current = start
        for edit in edits:
            current = put(current, edit.path, edit.new)
        shown = self.query.expr if start is core.input else core.restore(start)
        return Explanation(shown, core.restore(current), tuple(steps), self.query.assumptions, options)

    def _step(self, before: Expr, after: Expr, group: list[Edit]) -> Step:
        restore, edit = self.core.restore, group[0]
        reason, paths = edit.reason, tuple(edit.path for edit in group)
        parts = {AFTER: after} | ({v.value: e for v, e in reason.bindings.items()} if isinstance(reason, Use) else {})
        origins = _origins(before, parts) if (before.flags | after.flags) & UNIQUE else {}
        conditions = [] if edit.branch is None else surroundings(before, edit.path)[0]
        if isinstance(reason, Use):
            rule, backward = reason.rule.rewrite.rule, reason.rule.rewrite.backward != edit.backward
            claims = [instance(clause, reason.bindings) for clause in reason.rule.clauses]
            return Step(
                rule.name,
                restore(before),
                restore(after),
                paths,
                "backward" if backward else "forward",
                rule.span.source.name,
                rule.span.line,
                {variable.value: restore(value) for variable, value in reason.bindings.items()},
                reason.negated,
                tuple(self._premises.fact(claim, edit.branch, conditions) for claim in claims),
                origins,
                tuple(self.explanation(claim, edits) for claim, edits in reason.lemmas),
            )
        if reason is Builtin.NORMALISE:
            reason = Builtin.FOLD if _only_folds(before, after, paths) else reason
        proved = reason is Builtin.FACTS or reason is Builtin.ASSUMPTION
        facts = (self._premises.fact(_claim(edit), edit.branch, conditions),) if proved else ()
        return Step(reason.value, restore(before), restore(after), paths, facts=facts, origins=origins)


def _origins(before: Expr, parts: dict[str, Expr]) -> dict[str, tuple[int, ...]]:
    places = {identity: place for place, identity in enumerate(identities(before))}
    found = {name: tuple(places.get(identity, -1) for identity in identities(part)) for name, part in parts.items()}
    return {name: origins for name, origins in found.items() if origins}


def _only_folds(before: Expr, after: Expr, paths: tuple[Path, ...]) -> bool:
    return all(at(after, path).op is ops.CONST for path in paths) and all(
        node.args or node.op is ops.CONST for node in postorder(*[at(before, path) for path in paths])
    )


def _claim(edit: Edit) -> Expr:
    old, new = (edit.new, edit.old) if edit.backward else (edit.old, edit.new)
    if new.op is ops.CONST and new.sort == ops.BOOL:
        return old if new.value else negation(old)
    return make(ops.EQ, (old, new), None, ops.BOOL)
