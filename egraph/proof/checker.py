"""Checking an explanation from its own data, with no e-graph and nothing that the run recorded.

Each step must be an instance of its rule, up to ring arithmetic, and each guard is proved again in a fresh core. The
matching and the ring arithmetic here are a second implementation on purpose: a fault in the engine's does not pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from quotient.core import Builtin, CompiledRule, Context, Core
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, RejectedError
from quotient.ir.expr import HAS_BINDER, HAS_BITS, TRUE, Boxed, Expr, make, postorder, with_args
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
from quotient.rules.model import Rule, is_literal_variable
from quotient.rules.patterns import clauses_of, folded, instance, variables_in
from quotient.saturation.instances import keeps_scope


def check(explanation: Explanation) -> None:
    """Raise RejectedError unless every step follows from the rules and the assumptions."""
    _Checker(explanation).run()


class _Checker:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self._options = explanation._options
        self._rules = {rule.name: rule for rule in self._options.rules}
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
            follows = follows or ((reduced := _reduced(name, first)) is not None and self._same(reduced, second))
        self._require(follows, f"`{name}` does not make {new!r} of {old!r}")

    def _rule(self, step: Step, values: dict[str, Expr], root: Expr, path: Path, new: Expr) -> None:
        self._require(step.rule in self._rules, "no loaded rule has that name")
        self._require(step.direction in ("forward", "backward"), "its direction is neither forward nor backward")
        rule, old = self._rules[step.rule], at(root, path)
        bindings = self._bindings(rule, values)
        sides = [instance(rule.lhs, bindings), instance(rule.rhs, bindings)]
        sides = sides[::-1] if step.direction == "backward" else sides
        self._require(old.sort == ops.BOOL or not step.negated, "only a claim can be negated")
        for side, term in zip(map(negation, sides) if step.negated else sides, (old, new), strict=True):
            self._require(self._same(side, term), f"at these bindings the rule has {side!r}, not {term!r}")
        if (rule.lhs.flags | rule.rhs.flags) & HAS_BINDER:
            scoped = any(keeps_scope(CompiledRule(rewrite), bindings, Scopes()) for rewrite in rule.rewrites)
            self._require(scoped, "it captures a variable or lets a bound one escape")
        for clause in clauses_of(rule.guard):
            claim = instance(clause, bindings)
            for lemma in step.lemmas:
                if lemma.input is claim:
                    where, around = self._where, self._around
                    self._around = [*around, *surroundings(root, path)[1]]
                    self._follow(lemma, claim, f"{where}, in its guard, ")
                    claim, self._where, self._around = lemma.result, where, around
                    break
            self._require(self._proved(claim, root, path, by_rules=True), f"its guard {claim!r} is not proved")

    def _bindings(self, rule: Rule, values: dict[str, Expr]) -> dict[Expr, Expr]:
        variables = variables_in(make(ops.TUPLE, (rule.lhs, rule.rhs), None, ops.TUPLE_SORT))
        needed = {v.value for v in free_variables(rule.lhs, rule.rhs)}
        self._require(
            needed <= set(values) <= {v.value for v in variables}, "its bindings are not the rule's variables"
        )
        bindings = {variable: values[variable.value] for variable in variables if variable.value in values}
        for variable, value in bindings.items():
            fits = variable.sort in (value.sort, ops.SAME)
            self._require(
                fits and (value.op is ops.CONST or not is_literal_variable(variable)), f"{variable} cannot be {value!r}"
            )
        return bindings

    def _proved(self, claim: Expr, root: Expr, path: Path, by_rules: bool) -> bool:
        """Whether a claim is proved at a place. With `by_rules` it may be rewritten first, as a guard is."""
        if self._forms.same(claim, TRUE):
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


def _reduced(name: str, node: Expr) -> Expr | None:
    """Return what the built-in step of that name makes of a node, or None if it does not apply."""
    if name == Builtin.FOLD:
        return folded(node)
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
