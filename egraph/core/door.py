"""`Core` simplifies and proves expressions under one query's assumptions. It is the way in for all other packages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from quotient.core.context import Context, Contexts
from quotient.core.derivation.attempts import Attempts
from quotient.core.derivation.record import Derivation
from quotient.core.facts.values import Value
from quotient.core.legal.fitting import Fitting
from quotient.core.legal.legaliser import Legaliser
from quotient.core.limits import Limits
from quotient.core.matching.library import CompiledRule, Index
from quotient.core.rewriting import alternatives
from quotient.core.rewriting.alternatives import Alternative, Declined
from quotient.core.rewriting.log import Log
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.safety import Hazard, always_evaluated_partial_nodes
from quotient.core.tuning import CLAIM_STEPS, RESULT_STEPS
from quotient.ir.expr import TRUE, Expr, requirement
from quotient.query.model import Query
from quotient.query.options import Options


class Core:
    """Lowering and the prover under one query's assumptions.

    In every expression that goes in or comes out, each `?`, impure term and bound variable has an identity of its own,
    so that two are one node only if they are known to be equal. `input` is the query's expression in that form, `adopt`
    gives it to another expression, and `restore` gives a result the user's own objects and names again.

    Making one reads the assumptions, and raises an error if they cannot hold or a division by zero is certain. With
    `lazily`, the costlier part of that is put off until a proof about the input needs it.
    """

    def __init__(self, query: Query, options: Options, limits: Limits | None = None, lazily: bool = False) -> None:
        lowering = self._lowering = Lowering(query, options, limits or Limits(options), lazily)
        self._workspace = lowering.workspace
        self._contexts = Contexts(lowering)
        self.input, self.assumptions = lowering.input, lowering.assumptions
        self.restore, self.scopes = lowering.identities.restore, lowering.identities.scopes
        self.normalises = options.builtin  # without it, no rule is applied on the way to a proof
        self.rules = lowering.workspace.library.rules
        self.options = options
        self._legalisers: dict[Expr, Legaliser] = {}
        self._restriction: Callable[[Expr, Expr], Hazard | None] | None = None

    def fitting(self, width: int) -> Fitting:
        """Return a judge of which values fit a signed width, where all that the input evaluates does."""
        return Fitting(self._lowering, self.input, width)

    def adopt(self, expr: Expr) -> Expr:
        """Return another expression with an identity for each `?`, impure term and bound variable in it."""
        self._workspace.may_be_unsafe = True
        return self._lowering.identities.adopt(expr)

    # Expressions.

    def lower_input(self, proving: bool) -> Expr:
        """Return the input's lowered form. A claim gets more steps of the prover than a guard does."""
        return self._lowering.lower_input(0 if self.limits.is_fast else CLAIM_STEPS if proving else RESULT_STEPS)

    def lower(self, expr: Expr) -> Expr:
        """Return what both greedy passes make of an expression. It is equal, but may be dearer or unsafe."""
        return self._lowering.lower(expr)

    def normal_form(self, expr: Expr) -> Expr:
        """Return what the first greedy pass makes of an expression."""
        return self._lowering.spell(self._lowering.normal_form(expr))

    def ring_form(self, expr: Expr) -> Expr:
        """Return an expression as ring arithmetic and the order of operands alone make it."""
        return self._lowering.spell(self._lowering.read(expr))

    def declined(self, source: Expr | Declined, seen: set[object], uphill: bool) -> Iterator[Declined]:
        """Yield the matches that lowering declined in an expression, or in the right side of an earlier such match.

        With `uphill`, those of uphill rules come too. Subterms in `seen` are passed over, and the others are added.
        """
        return alternatives.declined(self._lowering, source, seen, uphill)

    def subject(self, declined: Declined) -> Expr:
        """Return the term in which a match was found, as it stood."""
        return self._lowering.spell(declined.term)

    def alternative(self, declined: Declined, uphill: bool) -> Alternative:
        """Return both sides of a declined match, finished."""
        return alternatives.alternative(self._lowering, declined, uphill)

    def matches(self, rule: CompiledRule, expr: Expr) -> Iterator[dict[Expr, Expr]]:
        """Yield the bindings with which a rule's left side matches an expression in any order and grouping."""
        lowering, index = self._lowering, Index([rule])
        for subject in filter(index.candidates, lowering.normalise.subjects(lowering.read(expr))):
            for r in rule.matcher.search(lowering.algebra, subject, lowering.facts.samples.of):
                yield dict(zip(rule.variables, map(lowering.spell, rule.bindings(r)), strict=True))

    # Verdicts and bounds.

    @property
    def context(self) -> Context:
        """What is known everywhere in the query."""
        return self._contexts.of(self._lowering.facts)

    @property
    def requirements(self) -> list[Expr]:
        """What the divisions and shifts that the input always evaluates require, which is therefore taken to hold."""
        return [needed for _, needed in always_evaluated_partial_nodes(self.input)]

    def is_contingent(self) -> bool:
        """Whether the input, a claim, is true at one sample and false at another."""
        sampled = self._lowering.facts.samples.of(self._lowering.convert(self.input))
        return any(sampled) and not all(sampled)

    def proves(self, claim: Expr) -> bool:
        """Whether a claim is shown true at every point that meets the assumptions, with the work that a guard gets."""
        lowering = self._lowering
        if self.normalises:
            return lowering.normal_form(claim) is lowering.algebra.true
        return lowering.facts.holds(lowering.convert(claim))

    def unproved(self, rule: CompiledRule, bindings: Mapping[Expr, Expr], matched: Expr = TRUE) -> Iterator[Expr]:
        """Yield the clauses of a rule's guard that are not proved under the query's own assumptions."""
        return self.context.unproved(rule, bindings, matched)

    def bounds(self) -> Value:
        """Return the tightest interval and congruence that are proved of the input, an integer."""
        return self._lowering.facts.tightest_value(self._lowering.normal_form(self.input))

    def replaceable_variables(self) -> Iterator[Expr]:
        """Yield the variables that the assumptions fix to one value or equate with something."""
        facts, equated = self._lowering.facts, 0
        for zero in facts.equations:
            equated |= zero.leaves
        leaves = list(facts.algebra.leaf_terms)
        return (leaf.value for leaf in leaves if leaf.leaves & equated or facts.constant(leaf) is not None)

    def is_defined(self, node: Expr) -> bool:
        """Whether the node itself, whatever its arguments do, is known to be defined."""
        needed = requirement(node)
        return needed is None or bool(self._lowering.facts.decided(self._workspace.safety.claim(needed)))

    def hazard(self, old: Expr, new: Expr, one_step: bool = True) -> Hazard | None:
        """Return what stands against writing `new` for the equal `old`, if anything does."""
        hazard = self._lowering.hazard(old, new, one_step)
        return self._restriction(old, new) if hazard is None and one_step and self._restriction else hazard

    def legaliser(self, start: Expr) -> Legaliser | None:
        """Return the judge of what may take an expression's place under a width, a target or a notation, if any."""
        if self.options.is_restricted and start not in self._legalisers:
            self._legalisers[start] = Legaliser(self._lowering, self.context, start, self.options)
        return self._legalisers.get(start)

    def restrict(self) -> None:
        """Forget what was lowered, and from now on decline the steps that are likely to make a result illegal."""
        legaliser = self.legaliser(self.input)
        assert legaliser is not None
        self.limits.extend()
        self._restriction = legaliser.step_hazard
        self._lowering.restrict(legaliser.step_hazard)

    def keep_masks(self) -> None:
        """Forget what was lowered, and from now on keep masks whole, as the input's second lowering does."""
        self._lowering.keep_masks()

    # The work, and its record.

    @property
    def limits(self) -> Limits:
        """The work that is still allowed."""
        return self._workspace.limits

    def renew_limits(self, options: Options) -> Limits:
        """Start the allowance and its clock anew, for further work under the same assumptions."""
        limits = self._workspace.limits = Limits(options, self._lowering.algebra.work)
        return limits

    @property
    def has_pruned(self) -> bool:
        """Whether lowering has dropped a match for its cost alone."""
        return self._workspace.has_pruned

    @property
    def matched_users_rules(self) -> tuple[str, ...]:
        """The names of the user's rules that lowering has matched, with the guard proved, in any term at all."""
        return tuple(sorted(self._workspace.matched_users_rules))

    def has_ties(self) -> bool:
        """Whether a match in the lowered input gives a term of the same cost, from which saturation may gain."""
        return any(map(self._lowering.has_ties, self._lowering.rounds(self.input)))

    @property
    def log(self) -> Log | None:
        """The log to which saturation adds what it tries. Only a traced run keeps one."""
        return self._workspace.log

    @cached_property
    def derivation(self) -> Derivation:
        """The steps that lowering has taken, and those that it takes later."""
        return Derivation(self._lowering, self._contexts)

    def close_log(self) -> Attempts:
        """End the log of a traced run, since looking into a run is no part of it, and return all that was tried."""
        log, self._workspace.log = self._workspace.log, None
        assert log is not None
        return Attempts(self._lowering, self._contexts, log)
