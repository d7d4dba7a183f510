"""Checking an explanation from its own data, with no e-graph and nothing that the run recorded.

Each step must be an instance of its rule, up to ring arithmetic, and each guard is proved again in a fresh core. The
matching and the ring arithmetic here are a second implementation on purpose: a fault in the engine's does not pass.

A premise holds by a lemma, which is checked like the chain itself, or by computing it again. An `unless` is taken on
trust unless it holds as written: that something was not proved at the time cannot be checked afterwards.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from quotient.core import Builtin, CompiledRule, Context, Core, compiled_rules
from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.errors import ContradictionError, RejectedError
from quotient.ir.expr import HAS_BINDER, HAS_BITS, TRUE, Boxed, Expr, is_literal, make, postorder, with_args
from quotient.ir.expr import replace as substitute
from quotient.ir.forms import Forms
from quotient.ir.identities import Scopes
from quotient.ir.paths import (
    Path,
    at,
    effects,
    hidden_by,
    identities,
    is_known,
    negation,
    parts_of,
    put,
    surroundings,
    with_identities,
    with_standard_binders,
)
from quotient.ir.scope import bound_by, free_variables
from quotient.proof.model import AFTER, Explanation, Step
from quotient.query.model import Query
from quotient.rules.model import PremiseKind, Rewrite, is_literal_variable, label_of
from quotient.rules.patterns import Calls, clauses_of, computed, folded, instance, substituted, variables_in
from quotient.rules.premises import is_computed
from quotient.saturation.instances import keeps_scope


def check(explanation: Explanation) -> None:
    """Raise RejectedError unless every step follows from the rules and the assumptions."""
    _Checker(explanation).run()


class _Checker:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self._options = explanation._options
        self._rules: dict[str, list[Rewrite]] = {}  # a rule may have several, and the facts of a property share a name
        for rule in compiled_rules(self._options.rules):
            if not rule.rewrite.finds_exceptions:
                self._rules.setdefault(rule.name, []).append(rule.rewrite)
        self._calls = self._options.rules.calls()
        self._forms = Forms()
        self._cores: dict[tuple[tuple[Expr, ...], bool, bool], Core] = {}
        self._where = "the explanation"
        self._around: list[Expr] = []  # the variables that are bound where the lemma in hand is used
        self._numbers = count(-1, -1)  # as the fresh context numbers those of the input
        self._start = self._identified(explanation.input, [])
        self._numbers = count()

    def _require(self, condition: object, fault: str) -> None:
        if not condition:
            raise RejectedError(f"{self._where}: {fault}")

    def run(self) -> None:
        self._follow(self._explanation, self._start, "")

    def _follow(self, chain: Explanation, current: Expr, within: str) -> None:
        """Check a chain from `current`, its input. It is the explanation, or a lemma `within` one of its steps."""
        for number, step in enumerate(chain.steps, 1):
            self._where = f"{within}step {number} ({step.rule})"
            if not _is_written(step.before, current):  # to print the whole expression at every step would be slow
                self._require(False, f"it starts from {step.before!r}, not where the chain is")
            known = identities(current)
            after = self._identified(step.after, known, step.origins.get(AFTER, ()))
            self._require(after.sort == current.sort, "it changes the sort")
            self._require(len(set(identities(after))) == len(identities(after)), "it duplicates a `?`")
            self._require(effects(after) == effects(current), "it drops, adds or reorders an impure term")
            bindings = {n: self._identified(e, known, step.origins.get(n, ())) for n, e in step.bindings.items()}
            for path in step.paths:
                self._require(_has(current, path) and _has(after, path), f"there is no subterm at {list(path)}")
                if step.direction is None:
                    self._builtin(step.rule, current, path, at(after, path))
                else:
                    self._rule(step, bindings, current, path, at(after, path))
                current = put(current, path, at(after, path))
            self._require(_is_written(after, current), "it changes something outside its paths")
            current = after
        self._where = f"{within}the chain" if within else "the explanation"
        self._require(_is_written(chain.result, current), "its steps do not end at its result")

    def _identified(self, expr: Expr, known: list[Any], origins: tuple[int, ...] | None = None) -> Expr:
        """Return the expression with each `?` and impure term as the one of `known` that it is, or as a new one."""
        own = identities(expr)
        places = (-1,) * len(own) if origins is None else origins
        if len(places) != len(own) or not all(-1 <= place < len(known) for place in places):
            self._require(False, "its origins do not account for each `?` and impure term")
        fresh = [Boxed([old], impure=True) if isinstance(old, Boxed) else next(self._numbers) for old in own]
        return with_identities(expr, [new if at < 0 else known[at] for at, new in zip(places, fresh, strict=True)])

    def _same(self, a: Expr, b: Expr) -> bool:
        return self._forms.same(with_standard_binders(a, "form"), with_standard_binders(b, "form"))

    def _builtin(self, name: str, root: Expr, path: Path, new: Expr) -> None:
        old = at(root, path)
        self._require(name not in self._rules or name in list(Builtin), "a rule's step needs a direction")
        self._require(name in list(Builtin), "no loaded rule has that name")
        if name in (Builtin.FACTS, Builtin.ASSUMPTION):
            claim = make(ops.EQ, (old, new), None, ops.BOOL)
            if self._is_assumed(claim, surroundings(root, path)[1]):
                return
            for term, value in ((old, new), (new, old)):
                if value.op is ops.CONST and value.sort == ops.BOOL:
                    claim = term if value.value else negation(term)
            self._require(self._proved(claim, root, path, by_rules=False), f"the facts do not show {claim!r}")
            return
        # These hold in both directions, and a chain to another expression takes some of them backward.
        follows = self._same(old, new) and name in (Builtin.NORMALISE, Builtin.FOLD)
        for first, second in ((old, new), (new, old)):
            follows = follows or (
                (reduced := _reduced(name, first, self._calls)) is not None and self._same(reduced, second)
            )
        self._require(follows, f"`{name}` does not make {new!r} of {old!r}")

    def _rule(self, step: Step, values: dict[str, Expr], root: Expr, path: Path, new: Expr) -> None:
        self._require(step.rule in self._rules, "no loaded rule has that name")
        self._require(step.direction in ("forward", "backward"), "its direction is neither forward nor backward")
        where, around, rejections = self._where, self._around, []
        rewrites = [way for way in self._rules[step.rule] if way.needs_egraph or not way.backward]
        for rewrite in sorted(rewrites, key=lambda way: way.rule.span.line != step.line):
            try:
                return self._rewrite(rewrite, step, self._bindings(rewrite, values), root, path, new)
            except RejectedError as rejection:
                rejections.append(rejection)
                self._where, self._around = where, around
        raise rejections[0]

    def _rewrite(
        self, rewrite: Rewrite, step: Step, bindings: dict[Expr, Expr], root: Expr, path: Path, new: Expr
    ) -> None:
        rule, old, is_undone = rewrite.rule, at(root, path), (step.direction == "backward") != rewrite.backward
        is_merged = isinstance(rule.lhs.op, Property) and rule.lhs.op.merge
        self._require(
            not (is_merged and is_undone), "a property with `merge` does not equal each value that it has had"
        )
        sides = [instance(rewrite.lhs, bindings), instance(rewrite.rhs, bindings)][:: -1 if is_undone else 1]
        self._require(old.sort == ops.BOOL or not step.negated, "only a claim can be negated")
        for side, term in zip(map(negation, sides) if step.negated else sides, (old, new), strict=True):
            self._require(self._same(side, term), f"at these bindings the rule has {side!r}, not {term!r}")
        if (rule.lhs.flags | rule.rhs.flags) & HAS_BINDER:
            ways = [rewrite] if rewrite.needs_egraph else rule.rewrites
            scoped = any(keeps_scope(CompiledRule(way), bindings, Scopes()) for way in ways)
            self._require(scoped, "it captures a variable or lets a bound one escape")
        for kind, pattern, result, written in rewrite.premises:
            term, value = substituted(pattern, bindings), substituted(result, bindings)
            if kind is PremiseKind.CALL:
                self._require(computed(term, self._calls) is value, f"{term!r} is not {value!r}")
            elif term is not value:
                fitting = (
                    one for one in step.lemmas if _is_written(one.input, term) and _is_written(one.result, value)
                )
                lemma = next(fitting, None)
                self._require(lemma is not None, f"for {written!r}, no lemma leads from {term!r} to {value!r}")
                assert lemma is not None
                self._follow_lemma(lemma, term, root, path)
        if rule.unless is not None:
            exception = substituted(rule.unless, bindings)
            self._require(not self._is_evident(exception), f"it fires `unless {rule.unless}`, and {exception!r} holds")
        for clause in clauses_of(rewrite.guard):
            claim = instance(clause, bindings)
            if (lemma := next((one for one in step.lemmas if one.input is claim), None)) is not None:
                self._follow_lemma(lemma, claim, root, path)
                claim = lemma.result
            self._require(self._proved(claim, root, path, by_rules=True), f"its guard {claim!r} is not proved")

    def _is_evident(self, claim: Expr) -> bool:
        """Whether a claim holds by its literals, or because it compares a term with itself."""
        if claim.op in (ops.AND, ops.OR):
            return (all if claim.op is ops.AND else any)(map(self._is_evident, claim.args))
        if claim.op in (ops.EQ, ops.IS) and claim.args[0] is claim.args[1]:
            return is_known(claim.args[0])
        return is_computed(claim) and not free_variables(claim) and computed(claim, self._calls) is TRUE

    def _follow_lemma(self, lemma: Explanation, start: Expr, root: Expr, path: Path) -> None:
        where, around = self._where, self._around
        self._around = [*around, *surroundings(root, path)[1]]
        self._follow(lemma, start, f"{where}, in its guard, ")
        self._where, self._around = where, around

    def _bindings(self, rewrite: Rewrite, values: dict[str, Expr]) -> dict[Expr, Expr]:
        parts = rewrite.lhs, rewrite.rhs, *[part for premise in rewrite.premises for part in premise[1:3]]
        variables = {label_of(v): v for v in variables_in(make(ops.TUPLE, parts, None, ops.TUPLE_SORT))}
        needed = set(map(label_of, free_variables(*parts)))
        self._require(needed <= set(values) <= set(variables), "its bindings are not the rule's variables")
        bindings = {variables[label]: value for label, value in values.items()}
        for variable, value in bindings.items():
            fits = variable.sort in (value.sort, ops.SAME) and (is_literal(value) or not is_literal_variable(variable))
            self._require(fits, f"{label_of(variable)} cannot be {value!r}")
        return bindings

    def _proved(self, claim: Expr, root: Expr, path: Path, by_rules: bool) -> bool:
        """Whether a claim is proved at a place. With `by_rules` it may be rewritten first, as a guard is."""
        if self._forms.same(claim, TRUE) or computed(claim, self._calls) is TRUE:
            return True
        conditions, bound = surroundings(root, path)
        if self._is_assumed(claim, bound):
            return True
        # Lowering may have used the assumptions as written, and their normal form can hide what those show.
        # It may also have kept masks whole.
        modes = [(False, False), (True, False), *[(True, True)] * bool(claim.flags & HAS_BITS)]
        cores = (self._core((*self._around, *bound), *mode) for mode in modes)
        return any(self._proved_in(core, claim, conditions, by_rules) for core in cores)

    def _proved_in(self, core: Core, claim: Expr, conditions: Sequence[Expr], by_rules: bool) -> bool:
        core.renew_limits(replace(self._options, timeout=None))
        context: Context | None = core.context
        done: dict[Expr, Expr] = {}
        for node in postorder(claim):
            done[node] = with_args(node, [done[arg] for arg in node.args])
            if node.op is ops.KNOWN:
                term = core.context.simplified(node.args[0]) if core.normalises else node.args[0]
                done[node] = TRUE if is_known(node.args[0]) or is_known(term) else negation(TRUE)
        try:
            for condition in (
                *conditions,
                None,
            ):  # each that is assumed may also hide a proof that was found without it
                if context is None or context.proves(done[claim], by_rules=by_rules and core.normalises, patience=2):
                    return True
                context = context if condition is None else context.assuming(condition)
        except ContradictionError:  # the conditions never hold
            return bool(conditions)
        return False

    def _is_assumed(self, claim: Expr, bound: list[Expr]) -> bool:
        """Whether the claim is an assumption as it was given, which rules may have rewritten in the facts."""
        if not {*self._around, *bound}.isdisjoint(free_variables(claim)):
            return False
        clauses = [clause for assumption in self._explanation.assumptions for clause in clauses_of(assumption)]
        return any(self._same(clause, claim) for clause in clauses)

    def _core(self, bound: tuple[Expr, ...], lazily: bool, keeps_masks: bool) -> Core:
        """Return a core for the query's assumptions, in which those say nothing of the variables in `bound`."""
        if (key := (bound, lazily, keeps_masks)) not in self._cores:
            start, *facts = (substitute(e, hidden_by(bound)) for e in (self._start, *self._explanation.assumptions))
            self._cores[key] = Core(Query(start, tuple(facts)), replace(self._options, traced=False), lazily=lazily)
            if keeps_masks:
                self._cores[key].keep_masks()
        return self._cores[key]


def _has(root: Expr, path: Path) -> bool:
    for place in path:
        if not 0 <= place < len(parts_of(root)) or place < len(bound_by(root)):
            return False
        root = parts_of(root)[place]
    return True


def _is_written(shown: Expr, expr: Expr) -> bool:
    """Whether the two are one but for the identities of their `?`s and the names of their bound variables."""
    own = identities(expr)
    if len(identities(shown)) != len(own):
        return False
    return with_standard_binders(with_identities(shown, own), "form") is with_standard_binders(expr, "form")


def _reduced(name: str, node: Expr, calls: Calls) -> Expr | None:
    """Return what the built-in step of that name makes of a node, or None if it does not apply."""
    if name == Builtin.FOLD:
        return folded(node, calls)
    node = with_standard_binders(node, "inline")  # so that nothing is captured
    op, args = node.op, node.args
    if name == Builtin.PROJECT and op is ops.PROJECT and args[0].op is ops.TUPLE and node.value < len(args[0].args):
        field: Expr = args[0].args[node.value]
        return field
    if name == Builtin.INLINE and op is ops.LET:
        return substitute(args[2], {args[0]: args[1]})
    if name == Builtin.INLINE and op is ops.CALL and args[0].op is ops.LAMBDA and len(args) == len(args[0].args):
        return substitute(args[0].args[-1], dict(zip(args[0].args[:-1], args[1:], strict=True)))
    return None
