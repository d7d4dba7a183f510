"""Making a draft more general in ways that only the normal form can match.

Lowering matches sums in any grouping, so `min(x, y) * $k + z >= 0` also matches `min(a, b) < 5`, with a scale of -1. A
draft therefore gets a scale and a further summand wherever the right side can be made to follow. And a product matches
a literal, so `(x * $a + z) // $d => x * ($a // $d) + z // $d if $a % $d == 0` is better said with `$a` as `k * d`.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, Expr, const, postorder
from quotient.ir.paths import Path, at, put
from quotient.ir.scope import free_variables
from quotient.ir.sums import summands
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import clauses_of, is_numeric
from quotient.suggestion.drafts import RING, Draft, places, tidied
from quotient.suggestion.points import Points
from quotient.suggestion.subterms import with_variable

_FIRST_ROWS, _TRIED_ROWS = 10, 150
_MAX_RIGHT_SIDES = 1_500  # for each place


def with_factors(draft: Draft) -> Iterator[Draft]:
    """Yield the draft with a product in the place of each `$` variable that its guard makes a multiple."""
    for left, right in (clause.args for clause in clauses_of(draft.guard) if clause.op is ops.EQ):
        if left.op is ops.FLOORMOD and right is const(0) and all(map(is_literal_variable, left.args)):
            if left.args[0] // left.args[1] not in postorder(draft.rhs):
                continue
            (multiple, divisor), factor = left.args, draft.fresh(is_literal=True)
            named = {multiple // divisor: factor, left: right, multiple: factor * divisor}
            lhs, rhs = (tidied(exprs.replace(side, named)) for side in (draft.lhs, draft.rhs))
            yield _regrouped(draft.widened(lhs, rhs, {factor: multiple // divisor}), factor)
        elif is_literal_variable(left) and right.op is ops.MUL and is_numeric(right):
            lhs, rhs = (exprs.replace(side, {left: right}) for side in (draft.lhs, draft.rhs))
            yield replace(draft.widened(lhs, rhs, {}), is_as_written=False)


def _regrouped(draft: Draft, factor: Expr) -> Draft:
    """Write `x * (k * d)` as `x * k * d`, and make one variable of `x * k` if `x` stands nowhere else."""

    def regrouped(node: Expr) -> Expr:
        node = exprs.with_args(node, list(map(regrouped, node.args)))
        is_nested = node.op is ops.MUL and node.args[1].op is ops.MUL and node.args[1].args[0] is factor
        return node.args[0] * factor * node.args[1].args[1] if is_nested else node

    draft = replace(draft, lhs=regrouped(draft.lhs), rhs=regrouped(draft.rhs), is_as_written=False)
    for node in postorder(draft.lhs):
        if node.op is ops.MUL and node.args[0].op is ops.VAR and node.args[1] is factor:
            merged = with_variable(draft, node)
            return draft if merged is None or node.args[0] in merged.bindings else merged
    return draft


def with_more(draft: Draft) -> Iterator[Draft]:
    """Yield the draft with one more summand or scale, if some change to the right side keeps it right as it is."""
    if draft.lhs.flags & HAS_BINDER:
        return
    for op in (ops.ADD, ops.MUL) if draft.lhs.sort == ops.INT else (ops.ADD,):
        variable = draft.fresh(is_literal=op is ops.MUL)
        generator = random.Random(0)
        values = (2, 3, 5) if op is ops.MUL else (-7, -3, -1, 1, 2, 5, 11)
        rows = [(*row, generator.choice(values)) for row in generator.choices(draft.rows, k=_TRIED_ROWS)]
        few, points = (Points([*draft.variables, variable], own) for own in (rows[:_FIRST_ROWS], rows))
        for path, node in places(draft.lhs):
            if path and _lacks(draft.lhs, path, op):
                lhs = put(draft.lhs, path, exprs.apply(op, node, variable))
                for rhs in islice(_changed(draft.rhs, op, variable, _weights(draft)), _MAX_RIGHT_SIDES):
                    if few.values(rhs) == few.values(lhs) and points.values(rhs) == points.values(lhs):
                        wider = draft.widened(lhs, rhs, {variable: const(int(op is ops.MUL))})
                        yield replace(wider, is_as_written=False)
                        break


def _lacks(lhs: Expr, path: Path, op: ops.Op) -> bool:
    """Tell whether the pattern at a place would match more with a scale, or with a summand."""
    node, parent = at(lhs, path), at(lhs, path[:-1])
    is_in_bits = any(part.op in ops.BITWISE for part in (node, parent))
    if node.sort != ops.INT or is_numeric(node) or is_in_bits or (parent.op.restricts and path[-1] == 1):
        return False
    if op is ops.MUL:
        is_inside = any(at(lhs, path[:length]).op not in RING for length in range(len(path)))
        return bool(node.args) and node.op not in RING and parent.op is not ops.MUL and is_inside
    uses = Counter(part for _, part in places(lhs))
    sides = parent.args if parent.op.precedence is ops.Precedence.COMPARISON else [node]
    has_rest = any(part.op is ops.VAR and uses[part] == 1 for side in sides for part, _ in summands(side).parts)
    return parent.op not in RING and not has_rest and (node.op is not ops.VAR or (parent.op.divides and lhs.op in RING))


def _weights(draft: Draft) -> list[Expr]:
    """Return the divisors and scales by which a new summand may have to be multiplied on the right side."""
    nodes = postorder(draft.lhs)
    found = [n.args[1] for n in nodes if n.op.divides or (n.op is ops.MUL and is_numeric(n.args[1]))]
    return [weight for weight in dict.fromkeys(found) if free_variables(weight)]


def _changed(rhs: Expr, op: ops.Op, variable: Expr, weights: Sequence[Expr]) -> Iterator[Expr]:
    """Yield a right side with a variable brought in at one place or at two."""
    paths = [
        path for path, node in places(rhs) if node.sort == ops.INT and not (path and is_numeric(at(rhs, path[:-1])))
    ]

    def changes(node: Expr) -> list[Expr]:
        if op is ops.MUL:
            return [node * variable]
        return [sum for term in (variable, *[variable * w for w in weights]) for sum in (node + term, node - term)]

    for path in paths:
        yield from (put(rhs, path, new) for new in changes(at(rhs, path)))
    for outer, inner in combinations(paths, 2):
        for once in (put(rhs, inner, new) for new in changes(at(rhs, inner))):
            yield from (put(once, outer, new) for new in changes(at(once, outer)))
