"""Text to expressions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol, TypeAlias

from quotient.ir import ops
from quotient.ir.errors import ParseError, SortError, UsageError
from quotient.ir.expr import HAS_ANY, Expr, operand
from quotient.ir.grammar import Context, Reader
from quotient.ir.inference import Cell, Inference
from quotient.ir.lexer import Tokens
from quotient.ir.limits import MAX_PATTERN_NODES
from quotient.ir.ops import SAME, Op, Sort
from quotient.ir.scope import free_variables
from quotient.ir.source import Source

Item: TypeAlias = tuple[str | Expr, Sort | None]

_CACHED_LENGTH = 500  # assumptions repeat from query to query, and are short


class Language(Protocol):
    """Users' declarations, as a rule set holds them."""

    @property
    def operators(self) -> Sequence[Op]: ...

    @property
    def sorts(self) -> Sequence[Sort]: ...


def parse(text: str, rules: Language | None = None, *, sort: Sort | None = None) -> Expr:
    """Read an expression, which may use the operators that `rules` declares and must have `sort` if that is given."""
    if not isinstance(text, str | Expr):
        raise SortError(f"expected the text of an expression, got {type(text).__name__}")
    _operators(rules)
    sorts = (*ops.SORTS, *(() if rules is None else rules.sorts))
    if sort is not None and sort not in sorts:
        raise UsageError(f"unknown sort {sort!r}: the sorts are {', '.join(map(repr, sorts))}")
    return parse_together([(text, sort)], rules)[0]


def parse_together(
    items: Sequence[Item], language: Language | None = None, *, names: Sequence[str] | None = None
) -> list[Expr]:
    """Read texts in which one name is one variable, whose sort an Expr among the items may also fix.

    Each item comes with the sort that it must have, if any; all that ask for `ops.SAME` must agree.
    Messages call the first item the expression and the others its assumptions, unless `names` says otherwise.
    """
    operators = _operators(language)
    items = [(item if isinstance(item, str) else operand(item), sort) for item, sort in items]
    given = [item for item, _ in items if isinstance(item, Expr)]
    same = _check_given(items, names)
    if len(given) == len(items):
        return given
    fixed = _sorts_by_name(given) if given else {}
    return _parse_apart(items, operators, dict(fixed)) or _parse_jointly(items, operators, fixed, same, names)


def parse_pattern(text: str, language: Language | None = None) -> Expr:
    """Read a pattern, as it would stand on the left side of a rule."""
    reader = Reader(Tokens(Source("<pattern>", text)), _by_name(_operators(language)))
    root = reader.expression(Context.PATTERN)
    reader.expect_end()
    if len(reader.nodes) > MAX_PATTERN_NODES:
        raise UsageError(f"the pattern has more than the limit of {MAX_PATTERN_NODES} nodes")
    inference = Inference(pattern=True)
    inference.add(reader)
    return inference.build(reader)[root]


def _operators(language: Language | None) -> tuple[Op, ...]:
    if language is None:
        return ()
    if not (hasattr(language, "operators") and hasattr(language, "sorts")):
        raise UsageError(f"expected rules as load_rules gives them, got {type(language).__name__}")
    return tuple(language.operators)


def _name(place: int, names: Sequence[str] | None) -> str:
    return names[place] if names else f"<assumption {place}>" if place else "<expression>"


def _check_given(items: Sequence[Item], names: Sequence[str] | None) -> Sort | None:
    """Check the sorts of the items that are not text, and give the one that `SAME` stands for if they fix it."""
    same = None
    for place, (item, sort) in enumerate(items):
        if isinstance(item, Expr) and sort is not None:
            if sort == SAME:
                sort = same = same or item.sort
            if item.sort != sort:
                raise SortError(f"{_name(place, names)}: expected {sort}, but {item!r} is {item.sort}")
    return same


def _sorts_by_name(given: Sequence[Expr]) -> dict[str, Sort]:
    sorts: dict[str, list[Sort]] = {}
    for variable in free_variables(*given):
        sorts.setdefault(variable.value, []).append(variable.sort)
    # Python can build variables of one name and two sorts. A text then means whichever fits.
    return {name: found[0] for name, found in sorts.items() if len(found) == 1}


def _parse_apart(items: Sequence[Item], operators: tuple[Op, ...], sorts: dict[str, Sort]) -> list[Expr] | None:
    """The usual case: each text, read alone, gives its variables the sorts that the others give them."""
    results = []
    for item, sort in items:
        if isinstance(item, Expr):
            results.append(item)
            continue
        if sort == SAME or "?" in item:
            return None
        alone = (_cached_alone if len(item) <= _CACHED_LENGTH else _alone)(item, sort, operators)
        if alone is None:
            return None
        for name, found in alone[1]:
            if sorts.setdefault(name, found) != found:
                return None
        results.append(alone[0])
    return results


def _alone(text: str, sort: Sort | None, operators: tuple[Op, ...]) -> tuple[Expr, list[tuple[str, Sort]]] | None:
    """A text's expression and variables; None if it is wrong, or more than its variables' sorts could change it."""
    inference = Inference()
    try:
        reader, root = _read(Source("", text), operators)
        inference.add(reader)
        if sort is not None:
            inference.require(reader, root, sort)
        expr = inference.build(reader)[root]
    except ParseError:
        return None
    return None if inference.structured or expr.flags & HAS_ANY else (expr, list(inference.variables().items()))


_cached_alone = lru_cache(maxsize=8192)(_alone)


def _parse_jointly(
    items: Sequence[Item],
    operators: tuple[Op, ...],
    fixed: dict[str, Sort],
    same: Sort | None,
    names: Sequence[str] | None,
) -> list[Expr]:
    inference, shared = Inference(), Cell(same)
    for name, known in fixed.items():
        inference.fix(name, known)
    read: list[Expr | tuple[Reader, int]] = []
    for place, (item, sort) in enumerate(items):
        if isinstance(item, Expr):
            read.append(item)
            continue
        reader, root = _read(Source(_name(place, names), item), operators)
        inference.add(reader)
        if sort is not None:
            inference.require(reader, root, shared if sort == SAME else sort)
        read.append((reader, root))
    return [item if isinstance(item, Expr) else inference.build(item[0])[item[1]] for item in read]


def _read(source: Source, operators: tuple[Op, ...]) -> tuple[Reader, int]:
    reader = Reader(Tokens(source, comments=True), _by_name(operators))
    root = reader.expression(Context.QUERY)
    reader.expect_end()
    return reader, root


@lru_cache(maxsize=16)
def _by_name(operators: tuple[Op, ...]) -> dict[str, Op]:
    return {op.name: op for op in operators}
