"""Explanations from the records of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from quotient.core import Alternative, Builtin
from quotient.core.facts.prover import Facts
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.steps import Step as LoweringStep
from quotient.core.terms.term import Term
from quotient.ir import ops
from quotient.ir.expr import UNIQUE, Expr, make, postorder
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, at, identities, negation, put, surroundings
from quotient.proof.closure import Closure
from quotient.proof.credit import Credit
from quotient.proof.edits import Chain, Edit, Use, undone
from quotient.proof.model import AFTER, Explanation, Step
from quotient.proof.premises import Premises
from quotient.proof.replay import Replay
from quotient.proof.tidy import grouped, narrowed, without_loops
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.saturation.instances import instance
from quotient.saturation.merges import Instance, Lowered, Merge


@dataclass
class _OneStep:
    """The history of a step that lowering took on request, and so did not record."""

    facts: Facts
    steps: dict[Term, LoweringStep]


class Explainer:
    """Expressions come in with the lowering's identities, and go out with the user's."""

    def __init__(self, query: Query, options: Options, lowering: Lowering) -> None:
        self.query = query
        self.options = options
        self.lowering = lowering
        self.forms = Forms()
        self._premises = Premises(lowering, query.assumptions)
        self._credit = Credit(lowering, options, self.forms) if options.user_rules and options.builtin else None

    def between(self, start: Expr, goal: Expr, merges: Sequence[Merge]) -> list[Edit] | None:
        """The edits from one term to another, if the merges make them equal."""
        if start is goal:
            return []
        if merges and merges[0].before is start and merges[0].after is goal:
            return self._unfolded(merges[0])
        closure = Closure(merges, start, goal)
        return self._through(closure, start, goal) if closure.equal(start, goal) else None

    def _through(self, closure: Closure, start: Expr, goal: Expr, before: int | None = None) -> list[Edit]:
        chain = Chain(start)
        for path, merge, backward, time in closure.links(start, goal, before):
            pairs = merge.reason.restated if isinstance(merge.reason, Instance) else ()
            edits = self._unfolded(merge, tuple((old, self._through(closure, old, new, time)) for old, new in pairs))
            chain.extend(path, undone(edits) if backward else edits)
        return chain.edits

    def _unfolded(self, merge: Merge, lemmas: tuple[tuple[Expr, list[Edit]], ...] = ()) -> list[Edit]:
        before, after, reason = merge
        lowering = self.lowering
        replay = Replay(lowering, self.forms, before)
        if isinstance(reason, Lowered):
            if self._credit is not None and not lowering.shortened:
                self._credit.take_ring_steps(replay)
            replay.lower(before)
        elif isinstance(reason, Alternative):
            term, match, _, descent = reason.derivation
            finishing = Replay(lowering, self.forms, lowering.spell(term))
            finishing.finish(term)
            replay.extend((), undone(finishing.edits))
            replay.match((), term, match, lowering.normalise)
            if descent is not None:
                below = _OneStep(lowering.facts, {match.after: descent})
                replay.follow((), match.after, descent.after, below)
            replay.finish(reason.derivation.after)
        elif isinstance(reason, Instance):
            replay.edit((), after, Use(reason.rule, reason.bindings, lemmas=lemmas))
        else:
            replay.edit((), after, reason)
        return replay.edits

    def explanation(self, start: Expr, edits: list[Edit]) -> Explanation:
        options, forms, lowering = self.options, self.forms, self.lowering
        edits = [edit._replace(facts=None) if edit.facts is lowering.facts else edit for edit in edits]
        if self._credit is not None:
            edits = list(map(self._credit.claimed, edits))
        # A user's rule stays in the chain even where normalising would do.
        edits = without_loops(start, edits, None if options.explores else forms)
        edits = [part for e in edits for part in (narrowed(e, forms) if e.reason is Builtin.NORMALISE else [e])]
        steps, current = [], start
        for group in grouped(edits):
            before = current
            for edit in group:
                current = put(current, edit.path, edit.new)
            if current is not before:
                steps.append(self._step(before, current, group))
        shown = self.query.expr if start is lowering.input else lowering.restore(start)
        return Explanation(shown, lowering.restore(current), tuple(steps), self.query.assumptions, options)

    def _step(self, before: Expr, after: Expr, group: list[Edit]) -> Step:
        restore, edit = self.lowering.restore, group[0]
        reason, paths = edit.reason, tuple(edit.path for edit in group)
        parts = {AFTER: after} | ({v.value: e for v, e in reason.bindings.items()} if isinstance(reason, Use) else {})
        origins = _origins(before, parts) if (before.flags | after.flags) & UNIQUE else {}
        conditions = [] if edit.facts is None else surroundings(before, edit.path)[0]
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
                tuple(self._premises.fact(claim, edit.facts, conditions) for claim in claims),
                origins,
                tuple(self.explanation(claim, edits) for claim, edits in reason.lemmas),
            )
        if reason is Builtin.NORMALISE:
            paths = tuple(part.path for part in narrowed(Edit((), before, after, reason), self.forms))
            reason = Builtin.FOLD if _only_folds(before, after, paths) else reason
        proved = reason is Builtin.FACTS or reason is Builtin.ASSUMPTION
        facts = (self._premises.fact(_claim(edit), edit.facts, conditions),) if proved else ()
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
