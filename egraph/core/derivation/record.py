"""The one record of a query's lowering, which explanations, traces, drawings and blame all read.

Lowering keeps its steps as it took them: between terms in normal form, in which `j + 4 * i` and `i * 4 + j` are one.
That costs next to nothing, so every run has it. A reader gets those steps as `Edit`s between expressions, in one of
two ways. `chain` carries them out on the expression as it is written, each at its path, with the regroupings that
they need in between. `steps` and `every_step` give each on its own subterm, which is quick however large the whole is.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from quotient.core.context import Contexts
from quotient.core.derivation.edits import Edit, Use, undone
from quotient.core.derivation.moves import Move, Place, cycles, lowering_moves, moves
from quotient.core.derivation.replay import Replay
from quotient.core.matching.library import CompiledRule
from quotient.core.rewriting.alternatives import Alternative
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.steps import Builtin, Descent, History, Match, Plain
from quotient.ir.expr import Expr, postorder
from quotient.ir.forms import Forms


class Rewritten(NamedTuple):
    """What one pass made of a subterm of the input."""

    before: Expr  # the subterm, as the pass before left it
    after: Expr
    reasons: tuple[str, ...]  # the names of the steps, but for those in its parts, which have entries of their own


class Derivation:
    """Tells how lowering got from an expression to its result. Asking about an expression lowers it, if need be."""

    def __init__(self, lowering: Lowering, contexts: Contexts) -> None:
        self._lowering = lowering
        self._contexts = contexts

    @property
    def is_layered(self) -> bool:
        """Whether the input was so deep that its lower parts were rewritten while it was being read."""
        return bool(self._lowering.shortened)

    def chain(self, expr: Expr, forms: Forms, written: Expr | None = None) -> list[Edit]:
        """Return the edits from an expression, or from another way to write it, to its lowered form."""
        replay = Replay(self._lowering, self._contexts, forms, expr if written is None else written)
        for start in self._lowering.rounds(expr):
            replay.lower(start)
        return replay.edits

    def chain_of(self, alternative: Alternative, forms: Forms) -> list[Edit]:
        """Return the edits from one side of an alternative to the other."""
        lowering, (term, match, _, descent) = self._lowering, alternative.declined
        finishing = Replay(lowering, self._contexts, forms, lowering.spell(term))
        finishing.finish(term)
        replay = Replay(lowering, self._contexts, forms, alternative.before)
        replay.extend((), undone(finishing.edits))
        replay.match((), term, match, lowering.normalise)
        if descent is not None:
            replay.descend((), match.after, descent)
        replay.finish(alternative.declined.after)
        return replay.edits

    def steps(self, expr: Expr, seen: set[Place]) -> list[Edit]:
        """Return the steps that led to an expression's lowered form, but for those in `seen`, and add them to it."""
        return [self._edit(move) for move in lowering_moves(self._lowering, expr, seen) if move.name is not None]

    def every_step(self, seen: set[Place], wanted: Callable[[CompiledRule | Builtin], bool]) -> Iterator[Edit]:
        """Yield the `wanted` steps on any term, also within guards and trials, and use `seen` as `steps` does."""
        contexts: list[History] = [self._lowering.normalise, self._lowering.finish]
        contexts = list(dict.fromkeys([*contexts, *[context for context, _ in seen]]))
        for context in contexts:
            for term in list(context.steps):
                for move in moves(context, term, None, seen):
                    if move.context not in contexts:
                        contexts.append(move.context)
                    step = move.step
                    if isinstance(step, Match | Plain) and wanted(
                        step.rule if isinstance(step, Match) else step.reason
                    ):
                        yield self._edit(move)

    def cycles(self) -> Iterator[tuple[Expr, list[CompiledRule]]]:
        """Yield each term that the first pass has rewritten back to itself, with the rules that it applied."""
        context = self._lowering.normalise
        for terms in cycles(context):
            steps = [move.step for move in moves(context, terms[0], None, set())]
            rules = dict.fromkeys(step.rule for step in steps if isinstance(step, Match))
            yield self._lowering.spell(terms[0]), list(rules)

    def reasons(self, expr: Expr) -> tuple[str, ...]:
        """Return the names of the steps that led to an expression's lowered form, each once."""
        return _names(list(lowering_moves(self._lowering, expr, set())), ())

    def by_subterm(self) -> Iterator[tuple[list[Rewritten], Expr]]:
        """Yield, for each of the two passes, its safe changes to the input's subterms and what it left of the whole.

        Each further round follows as one change of the whole.
        """
        lowering = self._lowering
        converted = lowering.convert.terms
        forms = {part: (part, converted[part]) for part in postorder(lowering.input) if part in converted}
        for rewriter in (lowering.normalise, lowering.finish):
            found = []
            listed = {(rewriter, term) for _, term in forms.values()}
            for part, (before, term) in forms.items():
                result = rewriter.results.get(term, term)
                after = lowering.spell(result)
                if after is not before and lowering.hazard(part, after, one_step=False) is None:
                    own = list(moves(rewriter, term, None, set(), listed))
                    found.append(Rewritten(before, after, _names(own, listed)))
                    before = after
                forms[part] = before, result
            yield found, forms[lowering.input][0]
        for start, end in pairwise([*lowering.rounds(lowering.input)[1:], lowering.lower(lowering.input)]):
            yield [Rewritten(start, end, self.reasons(start))], end

    def _edit(self, move: Move) -> Edit:
        spell, step = self._lowering.spell, move.step
        assert isinstance(step, Match | Plain)
        reason: Use | Builtin
        if isinstance(step, Match):
            bindings = dict(zip(step.rule.variables, map(spell, step.bindings), strict=True))
            reason = Use(step.rule, bindings, negated=step.negated)
        else:
            reason = step.reason
        return Edit((), spell(move.term), spell(step.after), reason, self._contexts.branch(move.context.facts))


def _names(taken: list[Move], listed: Container[Place]) -> tuple[str, ...]:
    """Return the names of some moves or, if they only passed on the changes of `listed` children, a word for that."""
    if names := tuple(dict.fromkeys(move.name for move in taken if move.name is not None)):
        return names
    changes = [change for move in taken if isinstance(move.step, Descent) for change in move.step.changes]
    is_congruence = any(old is not new and (inner, old) in listed for old, new, inner in changes)
    return ("congruence" if is_congruence else Builtin.NORMALISE.value,)
