"""Finding mistakes in sound rules: a guard that never holds, a property without facts, and a rule that repeats another.

`x + y * 0 => x` repeats `0 * b + a => a`. Rules are grouped by a number that renaming and commuting leave as it is, and
within a group a backtracking search looks for the renaming.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.errors import LimitError
from quotient.ir.expr import FALSE, TRUE, Expr, make, postorder
from quotient.ir.rationals import ON_RATIONALS
from quotient.rules import witnesses
from quotient.rules.model import Rewrite, Rule, RuleSet, is_literal_variable
from quotient.rules.solver import satisfy
from quotient.rules.verifier import guard_of

_POINTS = 1_000
_MAX_STEPS = 20_000  # of one comparison of two rules
_MIRRORED = {ops.GT: ops.LT, ops.GE: ops.LE}
_MIRRORED |= {ON_RATIONALS[a]: ON_RATIONALS[b] for a, b in _MIRRORED.items()}

_Pairs = tuple[tuple[Expr, Expr], ...]


def guard_never_holds(rule: Rule) -> bool:
    try:
        guard = guard_of(rule)
        return witnesses.search(guard, _POINTS) is None and satisfy(guard, thorough=False).impossible
    except LimitError:
        return False


def properties_without_facts(rules: RuleSet) -> Iterator[tuple[Property, str]]:
    """Yield each property that is read but that no fact states, with the first rule, fact or cost that reads it."""
    readers = [(f"`{rule.name}`", [rule.rhs, rule.guard, rule.unless]) for rule in rules]
    readers += [(f"the fact at {fact.span}", [*fact.lhs.args, fact.rhs, fact.guard]) for fact in rules.facts]
    readers += [(f"the cost of `{op.name}`", [op.formula]) for op in rules.operators]
    passed_over = {fact.lhs.op for fact in rules.facts}
    for reader, parts in readers:
        for node in postorder(*[part for part in parts if part is not None]):
            if isinstance(node.op, Property) and node.op not in passed_over:
                passed_over.add(node.op)
                yield node.op, reader


def repeats(rules: Iterable[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """Yield each rule that repeats a direction of an earlier one, up to renaming and commutativity, with that one.

    A late or an uphill rule runs in another pass than the rest, so it repeats only another of its stage. Likewise a
    `replacing` rule repeats only another such.
    """
    earlier: dict[Hashable, list[tuple[Rule, Expr]]] = {}
    shapes: dict[Hashable, int] = {}
    for rule in rules:
        originals = []
        for rewrite in rule.rewrites:
            whole = _as_one_term(rewrite)
            alike = earlier.setdefault(
                (rule.stage.value in ("late", "uphill") and rule.stage, rule.replacing, _shape(whole, shapes)), []
            )
            originals += [other for other, term in alike if other is not rule and _is_renaming(whole, term)]
            alike.append((rule, whole))
        if originals:
            yield rule, originals[0]


def _as_one_term(rewrite: Rewrite) -> Expr:
    """Return both sides and both guards as a tuple, with chains flat and every order written with `<` or `<=`."""
    guard, unless = rewrite.rule.guard, rewrite.rule.unless
    parts = [rewrite.lhs, rewrite.rhs, TRUE if guard is None else guard, FALSE if unless is None else unless]
    done: dict[Expr, Expr] = {}
    for node in postorder(*parts):
        op, args = node.op, [done[arg] for arg in node.args]
        if op in _MIRRORED:
            op, args = _MIRRORED[op], args[::-1]
        if op.associative:
            args = [operand for arg in args for operand in (arg.args if arg.op is op else [arg])]
        done[node] = make(op, tuple(args), node.value, node.sort)
    return make(ops.TUPLE, tuple(done[part] for part in parts), None, ops.TUPLE_SORT)


def _label(node: Expr) -> Hashable:
    return node.op, node.sort, len(node.args), is_literal_variable(node) if node.op is ops.VAR else node.value


def _shape(root: Expr, shapes: dict[Hashable, int]) -> int:
    """Return a number that renaming and commuting leave as it is."""
    done: dict[Expr, int] = {}
    for node in postorder(root):
        args = [done[arg] for arg in node.args]
        done[node] = shapes.setdefault((_label(node), *(sorted(args) if node.op.commutative else args)), len(shapes))
    return done[root]


def _is_renaming(first: Expr, second: Expr) -> bool:
    choices: list[tuple[_Pairs, dict[Expr, Expr]]] = [(((first, second),), {})]
    for _ in range(_MAX_STEPS):
        if not choices:
            break
        pairs, names = choices.pop()
        if not pairs:
            return True
        (a, b), rest = pairs[0], pairs[1:]
        if _label(a) != _label(b):
            continue
        if a.op is ops.VAR:
            if names.get(a) is b or (a not in names and b not in names.values()):
                choices.append((rest, names | {a: b}))
        elif a.op.commutative and len(a.args) > 1:
            for place, partner in enumerate(b.args):
                others = _over(a, a.args[1:]), _over(b, b.args[:place] + b.args[place + 1 :])
                choices.append((((a.args[0], partner), others, *rest), names))
        else:
            choices.append(((*zip(a.args, b.args, strict=True), *rest), names))
    return False


def _over(node: Expr, args: tuple[Expr, ...]) -> Expr:
    return make(node.op, args, node.value, node.sort)
