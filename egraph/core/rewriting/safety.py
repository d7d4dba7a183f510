"""What equality under total division does not cover: definedness, `?`, effects and scope.

A replacement is defined wherever the original is if each of its divisors is not 0 on the path that reaches it. That may
be proved from the facts, from the path's conditions, and from the divisors that the original reaches there. So
`select(y != 0, x // y, 0)` must not become `x // y`, although the two are equal when division is total. A check that
runs out of work reports a hazard.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from quotient.core.facts.prover import Facts
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.ring import Ring
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_CALLS, MAX_SAFETY_WORK, RESULT_SAFETY_WORK, TERM_WORK
from quotient.ir import ops
from quotient.ir.build import ne
from quotient.ir.declared import unfold
from quotient.ir.errors import ContradictionError
from quotient.ir.expr import HAS_ANY, HAS_BINDER, IMPURE, PARTIAL, UNIQUE, Expr, make, postorder, replace, requirement
from quotient.ir.identities import Scopes
from quotient.ir.paths import evaluated_if
from quotient.ir.scope import bound_by
from quotient.ir.stand_ins import StandIn, original

Normalise = Callable[[list[Term], Term], Term]  # a term, where some conditions hold
Conditions = tuple[Term | Expr, ...]  # of a path; an expression is the parameter of a lambda that must be called
Given = Collection[tuple[Term, Conditions]]  # what a node of the old term requires, with the path to it


# A divisor that is zero where its argument, a call of an unknown function, is undefined.
_RETURNS = ops.Op("returns")


@dataclass(frozen=True)
class Hazard:
    """Why an equal term may not replace another."""

    value: str
    needs: Callable[[], list[Expr]] = field(default=list, compare=False)  # gives claims that would lift it, if proved

    ANY: ClassVar[Hazard]
    EFFECT: ClassVar[Hazard]
    UNDEFINED: ClassVar[Hazard]
    SCOPE: ClassVar[Hazard]

    def __str__(self) -> str:
        return self.value


Hazard.ANY = Hazard("it would duplicate a `?`")
Hazard.EFFECT = Hazard("it would drop, duplicate or reorder an impure term")
Hazard.UNDEFINED = Hazard("it might divide by zero, or shift by a negative count, where the original does not")
Hazard.SCOPE = Hazard("it would capture a variable or let a bound one escape")


class Branch(NamedTuple):
    """What must be so for a subterm to be evaluated. None is the empty path."""

    condition: Expr  # or a lambda's parameter, which stands for "it is called"
    truth: bool | None
    outer: Branch | None


def _entering(node: Expr, place: int, path: Branch | None) -> Branch | None:
    """Return the path to an argument of a node. It is the same object as the node's own if no condition is added."""
    truth = evaluated_if(node, place)
    return Branch(node.args[0], truth, path) if truth is not None or node.op is ops.LAMBDA else path


def always_evaluated_partial_nodes(root: Expr) -> list[tuple[Expr, Expr]]:
    """Return the divisions and shifts that no condition protects and no binder is around, with what each requires."""
    found, seen, stack = [], set(), [root]
    while stack:
        node = stack.pop()
        if node.flags & PARTIAL and node not in seen:
            seen.add(node)
            if (needed := requirement(node)) is not None:
                found.append((node, needed))
            binds = node.op is ops.LET or node.op is ops.LAMBDA
            stack += node.args[:1] if node.op.lazy else node.args[:-1] if binds else node.args
    return found


def _callee(function: Expr) -> Expr:
    """Return what a call calls, as far as markers and written-out tuples show."""
    fields: list[int] = []
    while True:
        if function.op is ops.TUPLE and fields and fields[-1] < len(function.args):
            function = function.args[fields.pop()]
        elif function.op is ops.PROJECT or function.op is ops.MARK:
            fields += [function.value] if function.op is ops.PROJECT else []
            function = function.args[0]
        else:
            return function


def _requirements(root: Expr, ring: Ring, end: int, with_paths: bool = True) -> list[tuple[Expr, Branch | None]] | None:
    """Return what each division and shift requires, with its path, or None if the ring's work reaches `end`.

    Both are in terms of what `let` binds. A shared subterm is visited once for each path to it, so without
    paths the walk may be exponentially shorter.
    """
    found: list[tuple[Expr, Branch | None]] = []
    seen: set[tuple[Expr, int, int]] = set()
    stack: list[tuple[Expr, Branch | None, dict[Expr, Expr]]] = [(root, None, {})]
    calls = 0
    keep_alive = []  # `seen` goes by identity

    def inlined(expr: Expr, values: dict[Expr, Expr]) -> Expr:
        if not values:
            return expr
        ring.work += len(values) // 8 + TERM_WORK * sum(1 for _ in postorder(expr))
        return replace(expr, values)

    while stack:
        node, path, values = entry = stack.pop()
        if not node.flags & PARTIAL or (node, id(path), id(values)) in seen:
            continue
        seen.add((node, id(path), id(values)))
        keep_alive.append(entry)
        ring.work += 1 + len(node.args)
        if ring.work > end or calls > MAX_CALLS:
            return None
        args = node.args
        callee = _callee(inlined(args[0], values)) if original(node.op) is ops.CALL else node
        if callee is not node and callee.op is ops.LAMBDA and len(args) == len(callee.args):
            names, given, body = callee.args[:-1], args[1:], callee.args[-1]
            calls += 1
            if callee is not args[0]:
                stack.append((args[0], path, values))
        else:
            names, given, body = (args[:1], args[1:2], args[2]) if node.op is ops.LET else ((), (), node)
        if body is not node:
            stack += [(value, path, values) for value in given]
            stack.append((body, path, values | {n: inlined(v, values) for n, v in zip(names, given, strict=True)}))
            continue
        if (needed := requirement(node)) is not None:
            found.append((inlined(needed, values), path))
        if isinstance(node.op, StandIn) and node.op.partial:
            found.append((ne(make(_RETURNS, (inlined(node, values),), None, ops.INT), 0), path))
        if node.op is ops.LAMBDA and values:
            values = {name: value for name, value in values.items() if name not in args[:-1]}
        if node.op.partial and (definition := unfold(node)) is not None:
            stack.append((definition, path, values))
        for place, arg in enumerate(args):
            inner = _entering(node, place, path) if with_paths else None
            if values and inner is not path and inner is not None:
                inner = inner._replace(condition=inlined(inner.condition, values))
            stack.append((arg, inner, values))
    return found


def _occurrences(root: Expr, flag: int) -> list[tuple[object, Branch | None]] | None:
    """Return the `?`s or the impure terms in the order of evaluation, or None if one occurs twice."""
    found: dict[object, Branch | None] = {}
    stack: list[tuple[Expr, Branch | None, bool]] = [(root, None, False)]
    while stack:
        node, path, expanded = stack.pop()
        if expanded or (node.flags & flag and not node.args):
            if node.value in found:
                return None
            found[node.value] = path
        elif node.flags & flag:
            if flag == IMPURE and node.op.impure:
                stack.append((node, path, True))
            stack += [(arg, _entering(node, place, path), False) for place, arg in reversed(list(enumerate(node.args)))]
    return list(found.items())


class Safety:
    """Judges replacements within one query."""

    def __init__(self, convert: Conversion, scopes: Scopes) -> None:
        self._convert = convert
        self._scopes = scopes
        self._checked: set[Expr] = set()  # whose binders are all distinct variables

    def hazard(
        self, facts: Facts, old: Expr, new: Expr, one_step: bool = True, normalise: Normalise | None = None
    ) -> Hazard | None:
        """Return what stands against writing `new` for the equal `old`. Many steps may respell a condition.

        `normalise` lets divisors that were rewritten on the way be recognised.
        """
        flags = old.flags | new.flags
        if flags & UNIQUE:
            facts.algebra.work += min(old.cost + new.cost, MAX_SAFETY_WORK)
        if new.flags & HAS_ANY and _occurrences(new, HAS_ANY) is None:
            return Hazard.ANY
        if flags & IMPURE and _effects(old, one_step) != _effects(new, one_step):
            return Hazard.EFFECT
        if (flags & HAS_BINDER or self._scopes.binders) and not self._well_scoped(old, new):
            return Hazard.SCOPE
        if new.flags & PARTIAL and not self._defined(facts, old, new, normalise, one_step):
            return Hazard.UNDEFINED
        return None

    def _well_scoped(self, old: Expr, new: Expr) -> bool:
        scopes = self._scopes
        for node in postorder(new, skip=self._checked):
            binders = bound_by(node)
            if any(binder.op is not ops.VAR for binder in binders) or len(set(binders)) < len(binders):
                return False
            self._checked.add(node)
        return not scopes.free_in(new) & ~scopes.free_in(old) & scopes.binders

    def may_be_undefined(self, facts: Facts, expr: Expr) -> bool:
        """Whether some division or shift in it is not known to be defined at every point."""
        return not self._is_plainly_defined(facts, expr, self._end(one_step=False))

    def _end(self, one_step: bool) -> int:
        """Return the work at which a check that starts now is given up."""
        most = MAX_SAFETY_WORK if one_step else RESULT_SAFETY_WORK + 4 * TERM_WORK * len(self._convert.terms)
        return self._convert.algebra.work + most

    def _is_plainly_defined(self, facts: Facts, expr: Expr, end: int) -> bool:
        needs = _requirements(expr, facts.algebra, end, with_paths=False)
        return needs is not None and all(facts.decided(self.claim(need)) for need, _ in needs)

    def claim(self, needed: Expr) -> Term:
        """Return the term for what a division or a shift requires."""
        if needed.args[0].sort == ops.RATIONAL:
            return self._convert(needed)
        return self._convert.algebra.compare(needed.op, self._convert(needed.args[0]))

    def _defined(self, facts: Facts, old: Expr, new: Expr, normalise: Normalise | None, one_step: bool) -> bool:
        """Whether the new term is shown to be defined wherever the old one is."""
        algebra, end = facts.algebra, self._end(one_step)
        if self._is_plainly_defined(facts, new, end):
            return True
        needed = _requirements(new, algebra, end)
        if needed is None:
            return False
        given: dict[tuple[Term, Conditions], None] = {}
        for need, path in _requirements(old, algebra, (algebra.work + end) // 2) or ():
            if algebra.work < end:
                given[self.claim(need), self._conditions(path)] = None
        for need, path in needed:
            claim = self.claim(need)
            if facts.decided(claim) or (claim, conditions := self._conditions(path)) in given:
                continue
            algebra.work += len(given)
            if algebra.work > end or not (
                self._follows(facts, claim, conditions, given, end)
                or (normalise is not None and _was_needed(normalise, claim, conditions, given))
            ):
                return False
        return True

    def _conditions(self, path: Branch | None) -> Conditions:
        found: list[Term | Expr] = []
        while path is not None:
            if path.truth is None:
                found.append(path.condition)
            else:
                condition = self._convert(path.condition)
                found.append(condition if path.truth else self._convert.algebra.negate(condition))
            path = path.outer
        self._convert.algebra.work += len(found)
        return tuple(found)

    @staticmethod
    def _follows(facts: Facts, claim: Term, path: Conditions, given: Given, end: int) -> bool:
        """Whether a requirement is met on its path, where those that the old term reaches there are."""
        reached = set(path)
        if any(other is claim and reached.issuperset(conditions) for other, conditions in given):
            return True
        conditions = [condition for condition in path if isinstance(condition, Term)]
        here = facts.assuming(*conditions) if conditions else facts
        try:
            if here is None or here.holds(claim):
                return True
            met = [
                other
                for other, needs in given
                if facts.algebra.work < end
                and all(need in reached or (isinstance(need, Term) and here.holds(need)) for need in needs)
            ]
            here = here.assuming(*met) if met else here
            return here is None or here.holds(claim)
        except ContradictionError:  # the path is never taken, or only where the old term is undefined
            return True


def _was_needed(normalise: Normalise, claim: Term, path: Conditions, given: Given) -> bool:
    """Whether, on this path, the old term reaches a node whose requirement has the same normal form."""
    conditions = [condition for condition in path if isinstance(condition, Term)]

    def is_true(term: Term | Expr) -> bool:
        normal = normalise(conditions, term) if isinstance(term, Term) else None
        return normal is not None and normal.op is ops.CONST and bool(normal.value)

    wanted = normalise(conditions, claim)
    return is_true(wanted) or any(
        normalise(conditions, other) is wanted and all(need in path or is_true(need) for need in needs)
        for other, needs in given
    )


def _effects(expr: Expr, exact: bool) -> object:
    found = _occurrences(expr, IMPURE)
    return found if exact or found is None else [(identity, path is None) for identity, path in found]
