"""Matching one rule's pattern against another's, whose variables are then taken as constants.

`x * $c // $c` matches `6 * (a + b) // 6` with `x = a + b` and `$c = 6`. The search backtracks over the orders of each
commutative operator's operands, and ends after a fixed number of steps, so it may miss a match but never invents one.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeAlias

from quotient.ir import ops
from quotient.ir.expr import Expr, is_literal, make, postorder
from quotient.ir.rationals import ON_RATIONALS
from quotient.rules.model import is_literal_variable
from quotient.rules.premises import is_computed

Bindings: TypeAlias = Mapping[Expr, Expr]

_MAX_STEPS = 20_000
_MIRRORED = {ops.GT: ops.LT, ops.GE: ops.LE}
_MIRRORED |= {ON_RATIONALS[a]: ON_RATIONALS[b] for a, b in _MIRRORED.items()}


def regrouped(root: Expr) -> Expr:
    """Return a pattern with its chains flat, and every order written with `<` or `<=`. It serves only for matching."""
    done: dict[Expr, Expr] = {}
    for node in postorder(root):
        op, args = node.op, [done[arg] for arg in node.args]
        if op in _MIRRORED:
            op, args = _MIRRORED[op], args[::-1]
        if op.associative:
            args = [operand for arg in args for operand in (arg.args if arg.op is op else [arg])]
        done[node] = make(op, tuple(args), node.value, node.sort)
    return done[root]


def matches(pattern: Expr, subject: Expr, bound: Bindings | None = None) -> Iterator[Bindings]:
    """Yield each way to extend some bindings so that a pattern is the subject, but for the order of operands."""
    choices: list[tuple[tuple[tuple[Expr, Expr], ...], Bindings]] = [(((pattern, subject),), bound or {})]
    for _ in range(_MAX_STEPS):
        if not choices:
            return
        pairs, bindings = choices.pop()
        if not pairs:
            yield bindings
            continue
        (a, b), rest = pairs[0], pairs[1:]
        if a.op is ops.VAR:
            if is_alike(bindings[a], b) if a in bindings else _can_bind(a, b):
                choices.append((rest, {a: b, **bindings}))
        elif a.op is not b.op or a.value != b.value or a.sort not in (b.sort, ops.SAME) or len(a.args) != len(b.args):
            continue
        elif a.op.commutative and len(a.args) > 1:
            for place, partner in reversed(list(enumerate(b.args))):
                others = _over(a, a.args[1:]), _over(b, b.args[:place] + b.args[place + 1 :])
                choices.append((((a.args[0], partner), others, *rest), bindings))
        else:
            choices.append(((*zip(a.args, b.args, strict=True), *rest), bindings))


def is_alike(first: Expr, second: Expr) -> bool:
    """Tell whether two terms differ at most in the order of commutative operands."""
    if first is second or first.op is not second.op:
        return first is second
    numbers: dict[Hashable, int] = {}
    done: dict[Expr, int] = {}
    for node in postorder(first, second):
        args = [done[arg] for arg in node.args]
        key = node.op, node.value, None if args else node.sort, *(sorted(args) if node.op.commutative else args)
        done[node] = numbers.setdefault(key, len(numbers))
    return done[first] == done[second]


def _can_bind(variable: Expr, term: Expr) -> bool:
    """A `$c` also takes arithmetic on literals, such as `$a + 1`, which is a literal by the time that it is matched."""
    fits = not is_literal_variable(variable) or is_literal(term) or is_computed(term)
    return fits and variable.sort in (term.sort, ops.SAME)


def _over(node: Expr, args: Sequence[Expr]) -> Expr:
    return make(node.op, tuple(args), node.value, node.sort)
