"""Searching for a chain between two given expressions.

The cheap ways come first: both may lower to one form, or their difference to 0. Then one e-graph that holds both is
saturated until they meet. Last, the prover may vouch for the equality in a single step. If a sample point tells the two
apart, the error gives it.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from quotient.core import Builtin, Chain, Edit, Use
from quotient.ir import ops
from quotient.ir.errors import NotShownEqualError
from quotient.ir.expr import HAS_BINDER, Expr, make
from quotient.ir.identities import Identities
from quotient.ir.paths import identities, with_identities, with_standard_binders
from quotient.proof.blame import Audit
from quotient.proof.explainer import Explainer
from quotient.proof.model import AFTER, Explanation, Step
from quotient.proof.points import Points
from quotient.query.report import Stop
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.search import Search

# How far the shipped rules are followed toward dearer terms, unless the user has set limits.
_WIDE_ITERATIONS, _WIDE_NODES = 6, 1_500
_LARGE_NODES = 1_000  # past this, a search that stops at the goal is quicker than the log of the whole run


def explain_equality(
    explainer: Explainer, best: Expr, merges: list[Merge], search: Search | None, other: Expr
) -> Explanation:
    """Return a chain from a run's input to `other`, or raise an error.

    The run found `best`, by some greedy `merges` and then by any `search`.
    """
    core, options, query = explainer.core, explainer.options, explainer.query
    start, failure = core.input, f"{query.expr!r} and {other!r} are not shown equal"
    core.renew_limits(options)
    goal = _identified(explainer, other, best)
    if goal is None:
        raise NotShownEqualError(f"{failure}: no two `?`s or impure terms are known to be equal")
    if search is not None:
        is_large = options.user_rules and search.size > _LARGE_NODES
        direct = _searched(explainer, start, goal) if is_large else []
        merges = [*merges, *(direct or search.history().merges)]
        core.renew_limits(options)
    merges = [*merges, *_lowered(explainer, goal)] if options.builtin else list(merges)
    edits = explainer.between(start, goal, merges)
    difference = None if edits is not None else Points(core, query.assumptions).difference(start, goal)
    provable = edits is None and difference is None and options.builtin
    subtracted = _by_difference(explainer, goal) if provable else None
    if subtracted and not options.user_rules and any(isinstance(edit.reason, Use) for edit in subtracted):
        edits = subtracted
    if edits is None and (difference is None or options.user_rules) and options.effort != "fast":
        edits = explainer.between(start, goal, merges + _searched(explainer, best, goal))
    if edits is None and provable:
        edits = subtracted or _by_facts(explainer, best, goal, merges)
    if edits is None:
        raise NotShownEqualError(failure if difference is None else f"{failure}: {difference}")
    if options.validate:
        Audit(query, options, core).validate(edits)
    explanation = explainer.explanation(start, edits)
    steps, reached = explanation.steps, explanation.result
    if with_identities(other, identities(reached)) is not reached:  # it has other names for what it binds
        origins = {AFTER: tuple(range(len(identities(other))))} if identities(other) else {}
        steps = (*steps, Step(Builtin.NORMALISE.value, reached, other, ((),), origins=origins))
    elif steps:
        steps = (*steps[:-1], replace(steps[-1], after=other))
    return replace(explanation, result=other, steps=steps)


def _identified(explainer: Explainer, other: Expr, best: Expr) -> Expr | None:
    """Return the other expression with the `?`s of the result, or else of the input, in their order."""
    core, count = explainer.core, len(identities(other))
    models = [model for model in (best, core.input) if len(identities(model)) == count]
    for model in models:
        written = with_identities(other, identities(model))
        if with_standard_binders(written, "form") is with_standard_binders(model, "form"):
            return model
    if count and not models:
        return None
    if other.flags & HAS_BINDER:
        other = Identities([other, explainer.query.expr, *explainer.query.assumptions]).exprs[0]
        core.scopes.free_in(other)
    return with_identities(other, identities(models[0])) if count else other


def _lowered(explainer: Explainer, expr: Expr) -> list[Merge]:
    return [Merge(expr, explainer.core.lower(expr), Lowered())]


def _searched(explainer: Explainer, best: Expr, goal: Expr) -> list[Merge]:
    """Saturate one e-graph that has both, until they meet."""
    core, options = explainer.core, explainer.options
    if not options.user_rules and options.builtin:
        iterations = _WIDE_ITERATIONS if options.max_iterations is None else options.max_iterations
        nodes = options.max_nodes or _WIDE_NODES + core.input.cost + goal.cost
        options = replace(options, wide=True, max_iterations=iterations, max_nodes=nodes)
    limits = core.renew_limits(options)
    if options.effort == "max":
        limits.go_uphill(0)
    with closing(Search(core, options)) as search:
        for term in (core.input, best, goal):
            search.add_lowered(term)
        search.add(best, known := Merge(core.input, best, Builtin.FACTS))  # the run's own merges tell how
        search.run(lambda: search.are_equal(best, goal))
    return [merge for merge in search.history().merges if merge is not known] if search.stop is Stop.GOAL else []


def _by_difference(explainer: Explainer, goal: Expr) -> list[Edit] | None:
    """Return edits from `a` to `b` by way of `b + (a - b)`, if the difference lowers to 0."""
    start = explainer.core.input
    if start.sort != ops.INT or identities(goal):
        return None
    difference = start - goal
    merges = _lowered(explainer, difference)
    if merges[0].after.op is not ops.CONST or merges[0].after.value:
        return None
    chain = Chain(start)
    chain.edit((), goal + difference, Builtin.NORMALISE)
    chain.extend((1,), explainer.between(difference, merges[0].after, merges) or ())
    chain.edit((), goal, Builtin.NORMALISE)
    return chain.edits


def _by_facts(explainer: Explainer, best: Expr, goal: Expr, merges: list[Merge]) -> list[Edit] | None:
    """Return edits around one step that the prover shows, between the two as simplified or else as given."""
    core = explainer.core
    for old, new in ((best, merges[-1].after), (core.input, goal)):
        if core.context.proves(make(ops.EQ, (old, new), None, ops.BOOL)):
            return explainer.between(core.input, goal, [*merges, Merge(old, new, Builtin.FACTS)])
    return None
