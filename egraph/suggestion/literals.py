"""Making a draft more general by putting `$` variables in the place of its literals.

The literals of the left side become variables. One on the right must then be computed from those, and the
example tells only its value: the 32 of `x // 4 // 8 => x // 32` may be `a * b`, `b * 4` or just 32. So small formulas
with that value are enumerated, and those are kept under which the rule is right at the most points with other literals.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import HAS_BINDER, TRUE, Expr, apply, const, make, postorder, with_args
from quotient.ir.paths import is_number
from quotient.rules.meaning import conjunction
from quotient.rules.patterns import is_numeric
from quotient.suggestion.drafts import RING, Draft, tidied
from quotient.suggestion.formulas import Formulas, size
from quotient.suggestion.points import Points, Sampler

_Slot = tuple[Expr, int]  # a node, and the place among its arguments that holds a literal

_MAX_LITERALS = 8
_MAX_RIGHT_SIDES = 500
_KEPT = 4
_POINTS = 700
_NODE_WORTH = 0.975  # the share of its points that a right side is taken to be worth for each node of its formulas


class Proposals(NamedTuple):
    drafts: list[Draft]  # the simplest first
    points: Points  # with other literals, on which their guards can be compared


def with_literal_variables(draft: Draft, normalises: bool, with_facts: bool = False) -> Iterator[Proposals]:
    """Yield drafts with a variable for each value but 0, then for each literal but 0, and then for every literal.

    `with_facts`, the right side may also use a quotient or a remainder that has just one value in the example.
    If the engine `normalises`, that side may have an `x + 0` or `x * 1` in the example, which is then tidied away.
    """
    slots = _slots(draft.lhs)[:_MAX_LITERALS]
    values = {(node, place): node.args[place] for node, place in slots}
    own: dict[object, Expr] = {}
    for key in [*values.values(), *slots]:
        own.setdefault(key, draft.fresh(is_literal=True, taken=own.values()))
    nonzero = [slot for slot in slots if values[slot].value]
    ways = [{slot: own[values[slot]] for slot in nonzero}, {slot: own[slot] for slot in nonzero}]
    ways += [{**ways[0], **{slot: own[slot] for slot in slots if slot not in nonzero}}]
    for number, chosen in enumerate(ways):
        if chosen and (number == 0 or len({*chosen.values()}) > len({*ways[0].values()})):
            meanings = {variable: values[slot] for slot, variable in chosen.items()}
            wider = draft.widened(_filled(draft.lhs, chosen), draft.rhs, meanings)
            points = _telling_points(wider, meanings)
            leaves = {variable: literal.value for variable, literal in meanings.items()}
            leaves |= _fixed_by_facts(wider) if with_facts else {}
            if normalises and wider.last_guard is TRUE:
                wider = replace(wider, rhs=_with_hidden_literals(wider, chosen))
            yield Proposals([replace(wider, rhs=rhs) for rhs in _right_sides(wider, chosen, leaves, points)], points)


def _fixed_by_facts(draft: Draft) -> dict[Expr, int]:
    """Return the quotients and remainders that have one value in the example, other than 0, with that value."""
    dividends = [node.args[0] for node in postorder(draft.lhs) if node.op.divides and not draft.lhs.flags & HAS_BINDER]
    dividends += [variable for variable in draft.variables if variable.sort == ops.INT]
    pairs = product((t for t in dividends if not is_numeric(t)), filter(is_numeric, draft.variables))
    points = Points(draft.variables, draft.rows)
    found = {t: set(points.values(t)) for a, b in pairs for t in (a // b, a % b) if t is not draft.lhs}
    return {term: values.pop() for term, values in found.items() if len(values) == 1 and values != {0}}


def with_found_literals(draft: Draft, wider: Draft) -> Iterator[Draft]:
    """Yield a proposal made `with_facts`, in which the guard finds each such quotient or remainder: `x // $a == $q`."""
    named: dict[Expr, Expr] = {}
    for node in postorder(wider.rhs):
        if node.op.divides and not is_numeric(node) and node in _fixed_by_facts(replace(wider, rows=draft.rows)):
            named[node] = wider.fresh(is_literal=True, taken=named.values())
    if named:
        guard = conjunction([wider.guard, *[apply(ops.EQ, term, variable) for term, variable in named.items()]])
        yield replace(wider, rhs=exprs.replace(wider.rhs, named), guard=guard, is_as_written=False)


def _telling_points(draft: Draft, meanings: Mapping[Expr, Expr]) -> Points:
    """Return points whose literals have the example's signs. At 0 and 1, a rule is often right by accident."""
    values = {variable: literal.value for variable, literal in meanings.items()}
    alike = conjunction(v > 1 if value > 1 else v < -1 for v, value in values.items() if abs(value) > 1)
    points = Sampler(draft.variables, [draft.rhs]).sample(draft.rows, _POINTS, draft.lhs, alike)
    return Points(draft.variables, points.among(points.where(alike)) or draft.rows)


def _right_sides(draft: Draft, chosen: Mapping[_Slot, Expr], values: Mapping[Expr, int], points: Points) -> list[Expr]:
    """Return the best ways to compute the right side's literals. A part that the left side has too keeps its own."""
    formulas = Formulas(values, points, draft.lhs)
    root = make(ops.TUPLE, (draft.rhs,), None, ops.TUPLE_SORT)  # so that a literal at the top has a slot
    holes = [slot for slot in _slots(root) if slot not in chosen]
    choices = [formulas.of(node.args[place].value) for node, place in holes]
    ranked: dict[Expr, _Filling] = {}

    def rank(picked: Sequence[Expr]) -> None:
        rhs = tidied(_filled(root, {**chosen, **dict(zip(holes, picked, strict=True))}).args[0])
        if rhs not in ranked:
            with suppress(LimitError):
                ranked[rhs] = _Filling(_agreement(draft.lhs, rhs, points), sum(map(size, picked)), picked)

    width = max(2, int(_MAX_RIGHT_SIDES ** (1 / max(1, len(holes)))))
    for picked in islice(product(*[own[:width] for own in choices]), _MAX_RIGHT_SIDES):
        rank(picked)
    for place, own in [*enumerate(choices)] * 2 if ranked else ():  # the others are tried one literal at a time
        best = max(ranked.values(), key=lambda filling: filling.merit).formulas
        for formula in own:
            rank((*best[:place], formula, *best[place + 1 :]))
    # A larger one is kept only if it agrees more often than each smaller one, or is next to the best of its size.
    kept: list[Expr] = []
    for rhs in sorted(ranked, key=lambda rhs: (ranked[rhs].size, -ranked[rhs].agreement)):
        rivals = [ranked[other] for other in kept if not ranked[rhs].is_clearly_above(ranked[other])]
        if not rivals or (len(rivals) == 1 and rivals[0].size == ranked[rhs].size):
            kept.append(rhs)
    return [*kept[:1], *sorted(kept[1:], key=lambda rhs: -ranked[rhs].merit)][:_KEPT]


class _Filling(NamedTuple):
    agreement: float
    size: int
    formulas: Sequence[Expr]

    @property
    def merit(self) -> float:
        return self.agreement * _NODE_WORTH**self.size

    def is_clearly_above(self, other: _Filling) -> bool:
        """Tell whether it agrees a tenth more often than another, or disagrees less than half as often."""
        return self.agreement > other.agreement * 1.1 or 1 - self.agreement < (1 - other.agreement) / 2


def _with_hidden_literals(draft: Draft, chosen: Mapping[_Slot, Expr]) -> Expr:
    """Return the right side with `x * 1` or `x + 0` for an `x` that has lost its coefficient or its constant."""
    rhs = draft.rhs
    for node, place in chosen:
        if node.op in (ops.MUL, ops.ADD, ops.SUB) and (own := node.args[1 - place]).op is ops.VAR:
            op = ops.MUL if node.op is ops.MUL else ops.ADD
            users = [user for user in postorder(rhs) if own in user.args]
            is_lost = not any(user.op in RING and any(map(is_numeric, user.args)) for user in users)
            if is_lost:
                rhs = exprs.replace(rhs, {own: apply(op, own, int(op is ops.MUL))})
    return rhs


def _agreement(lhs: Expr, rhs: Expr, points: Points) -> float:
    """Return the share of the points at which two terms agree. For claims, only those of the rarer value count."""
    if lhs.sort != ops.BOOL:
        return points.compare(lhs, rhs)[1].bit_count() / len(points.rows)
    left, right = points.where(lhs), points.where(rhs)
    differing = (left ^ right).bit_count()
    same = min((left & right).bit_count(), (points.all ^ (left | right)).bit_count())
    return (same + 1) / (same + 1 + differing)


def _slots(root: Expr) -> list[_Slot]:
    """Return the places of a term's literals, but for the 1 of `1 << k`."""
    slots = [(node, place) for node in postorder(root) for place, arg in enumerate(node.args) if is_number(arg)]
    return [(node, place) for node, place in slots if not (node.op is ops.SHL and node.args[0] is const(1))]


def _filled(root: Expr, terms: Mapping[_Slot, Expr]) -> Expr:
    args = [
        terms[root, place] if (root, place) in terms else _filled(arg, terms) for place, arg in enumerate(root.args)
    ]
    return with_args(root, args)
