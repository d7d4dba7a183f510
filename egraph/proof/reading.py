"""Reading two expressions to be shown equal, and an explanation back from its JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from quotient.core import compiled_rules
from quotient.ir import ops
from quotient.ir.errors import RejectedError, SortError, SourceError
from quotient.ir.expr import Expr, postorder
from quotient.ir.notations.foreign import warn
from quotient.ir.parser import Item, parse_input, parse_together
from quotient.proof.model import AFTER, Explanation, Step
from quotient.query.abbreviations import expanded
from quotient.query.model import Query, as_term
from quotient.query.options import Options
from quotient.rules.model import label_of
from quotient.rules.patterns import variables_in


def read_pair(expr: object, other: object, assume: tuple[Expr | str, ...], options: Options) -> tuple[Query, Expr]:
    """Return the query for `expr`, and `other` as an expression of the same sort."""
    items: list[Item] = [(as_term(expr), ops.SAME), (as_term(other), ops.SAME), *[(fact, ops.BOOL) for fact in assume]]
    names = ["<expression>", "<other>", *[f"<assumption {number + 1}>" for number in range(len(assume))]]
    (start, goal, *assumptions), frame, notes = parse_input(items, options.rules, options.notation, names=names)
    warn(notes)
    return Query(start, tuple(assumptions), frame=frame), expanded(goal, options.rules)


def read(data: Mapping[str, Any], assume: tuple[Expr | str, ...] | None, options: Options) -> Explanation:
    """Return the explanation that some JSON holds, under `assume` in place of its own assumptions if that is given.

    A step's `facts` are for people alone, and are not read.
    """
    rows = _field(data, "steps", list)
    if assume is None:
        assume = tuple(_items(data.get("assume", []), "assume", str))
    ends = [
        _field(data, name, str) if name in data or not rows else _field(rows[place], side, str)
        for name, place, side in (("input", 0, "before"), ("result", -1, "after"))
    ]
    where = "the explanation"
    try:
        items: list[Item] = [(ends[0], ops.SAME), (ends[1], ops.SAME), *[(fact, ops.BOOL) for fact in assume]]
        start, result, *assumptions = parse_together(items, options.rules)
        steps = []
        for number, row in enumerate(rows, 1):
            where = f"step {number}"
            steps.append(_step(row, start, options))
    except (SourceError, SortError, RejectedError) as error:
        raise RejectedError(f"{where}: {error}") from None
    return Explanation(start, result, tuple(steps), tuple(assumptions), options)


def _step(row: object, start: Expr, options: Options) -> Step:
    name = _field(row, "rule", str)
    assert isinstance(row, Mapping)
    texts: dict[str, Any] = _field(row, "bindings", dict) if "bindings" in row else {}
    origins: dict[str, Any] = _field(row, "origins", dict) if "origins" in row else {}
    if origins:
        origins = {**_field(origins, "bindings", dict), AFTER: _field(origins, "after", list)}
    rules = [rule for rule in compiled_rules(options.rules) if rule.name == name]
    # The facts of one property share a name.
    rules = [rule for rule in rules if rule.rewrite.rule.span.line == row.get("line")] or rules
    variables = [v for rule in rules for v in (*rule.variables, *variables_in(rule.rewrite.rhs))]
    sorts = {label_of(variable): variable.sort for variable in variables if variable.sort != ops.SAME}
    sides: list[Item] = [(_field(row, side, str), start.sort) for side in ("before", "after")]
    _, before, after = parse_together([(start, None), *sides], options.rules, names=["input", "before", "after"])
    # A binding may use a variable that is bound around it, whose sort only the whole tells.
    named = {node.value: node for node in postorder(after, before) if node.op is ops.VAR}
    items: list[Item] = [(_field(texts, variable, str), sorts.get(variable)) for variable in texts]
    items += [(variable, None) for variable in named.values()]
    values = parse_together(items, options.rules, names=[*texts, *named])[: len(texts)] if texts else []
    return Step(
        name,
        before,
        after,
        tuple(tuple(_items(path, "paths", int)) for path in _field(row, "paths", list)),
        row.get("direction"),
        bindings=dict(zip(texts, values, strict=True)),
        negated=bool(row.get("negated")),
        origins={key: tuple(_items(places, "origins", int)) for key, places in origins.items()},
        lemmas=tuple(read(lemma, (), options) for lemma in (_field(row, "lemmas", list) if "lemmas" in row else ())),
    )


def _field(data: object, name: str, kind: type) -> Any:
    if not isinstance(data, Mapping) or not isinstance(data.get(name), kind):
        raise RejectedError(f"expected an object whose `{name}` is a {kind.__name__}")
    return data[name]


def _items(items: object, name: str, kind: type) -> list[Any]:
    if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
        raise RejectedError(f"expected lists of {kind.__name__} in `{name}`")
    return items
