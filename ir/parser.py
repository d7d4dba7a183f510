"""Text to expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from quotient.ir import ops
from quotient.ir.errors import ParseError, SortError, UsageError
from quotient.ir.expr import HAS_ANY, Expr, operand
from quotient.ir.grammar import Context, Reader
from quotient.ir.inference import Cell, Inference
from quotient.ir.lexer import Tokens
from quotient.ir.limits import MAX_PATTERN_NODES
from quotient.ir.notations import foreign
from quotient.ir.notations.frames import framed, is_header
from quotient.ir.ops import SAME, Op, Sort
from quotient.ir.scope import free_variables
from quotient.ir.source import Source

R = TypeVar("R", bound=Reader)
Item: TypeAlias = tuple[str | Expr, Sort | None]

_CACHED_LENGTH = 500  # assumptions repeat from query to query, and are short


class Language(Protocol):
    """Users' declarations, as a rule set holds them."""

    @property
    def operators(self) -> Sequence[Op]: ...

    @property
    def sorts(self) -> Sequence[Sort]: ...


class Parsed(NamedTuple):
    """What a user's texts say."""

    exprs: list[Expr]
    frame: str | None  # of the first, or else of another that must have its sort; see `notations/frames.py`
    notes: list[str]  # to warn of


def parse(text: str, rules: Language | None = None, *, sort: Sort | None = None, notation: str | None = None) -> Expr:
    """Read an expression, which may use the operators that `rules` declares and must have `sort` if that is given.

    An MLIR map or set keeps its header, as a marker. The types of C and TVMScript are not kept.
    """
    if not isinstance(text, str | Expr):
        raise SortError(f"expected the text of an expression, got {type(text).__name__}")
    _operators(rules)
    sorts = (*ops.SORTS, *(() if rules is None else rules.sorts))
    if sort is not None and sort not in sorts:
        raise UsageError(f"unknown sort {sort!r}: the sorts are {', '.join(map(repr, sorts))}")
    (expr,), frame, notes = parse_input([(text, sort)], rules, notation)
    foreign.warn(notes)
    return framed(expr, frame) if frame is not None and is_header(frame) else expr


def parse_input(
    items: Sequence[Item], language: Language | None, notation: str | None, *, names: Sequence[str] | None = None
) -> Parsed:
    """Do as `parse_together` for what a user wrote, in the default notation or another."""
    if notation is not None:
        return _parse_notation(items, _operators(language), notation, names)
    try:
        exprs = parse_together(items, language, names=names)
    except ParseError as error:
        raise foreign.with_advice(error) from None
    texts = [item for item, _ in items if isinstance(item, str) and foreign.is_suspect(item)]
    return Parsed(
        exprs, None, [note for text in texts for note in foreign.notes_on(text, _by_name(_operators(language)))]
    )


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
    if apart := _parse_apart(items, operators, dict(fixed)):
        return apart
    inference = Inference(rationals=ops.RATIONAL in (same, *fixed.values(), *[sort for _, sort in items]))
    read = _infer_jointly(items, inference, lambda source: _read(source, operators), fixed, same, names)
    return [item if isinstance(item, Expr) else inference.build(item[0])[item[1]] for item in read]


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


def _parse_notation(items: Sequence[Item], operators: tuple[Op, ...], name: str, names: Sequence[str] | None) -> Parsed:
    # Not before they are needed, so that `import quotient` is quick.
    from quotient.ir.notations.meaning import IntegerInference, Meaning, joined
    from quotient.ir.notations.reader import NotationReader
    from quotient.ir.notations.tables import notation_named

    notation = notation_named(name)

    def read(source: Source) -> tuple[NotationReader, int]:
        reader = NotationReader(source, _by_name(operators), notation)
        return reader, reader.whole()

    items = [(item if isinstance(item, str) else operand(item), sort) for item, sort in items]
    fixed = _sorts_by_name([item for item, _ in items if isinstance(item, Expr)])
    inference = Inference() if notation.has_booleans else IntegerInference()
    found = _infer_jointly(items, inference, read, fixed, _check_given(items, names), names)
    meanings = [item if isinstance(item, Expr) else Meaning(*item, inference.build(item[0])) for item in found]
    exprs, frame = joined(meanings, [sort for _, sort in items])
    _check_given([(expr, sort) for expr, (_, sort) in zip(exprs, items, strict=True)], names)
    return Parsed(exprs, frame, [note for item in found if not isinstance(item, Expr) for note in item[0].notes])


def _infer_jointly(
    items: Sequence[Item],
    inference: Inference,
    read: Callable[[Source], tuple[R, int]],
    fixed: dict[str, Sort],
    same: Sort | None,
    names: Sequence[str] | None,
) -> list[Expr | tuple[R, int]]:
    """Read each text and add it to the inference. Return its reader and its root, or the item if that is no text."""
    shared = Cell(same)
    for name, known in fixed.items():
        inference.fix(name, known)
    found: list[Expr | tuple[R, int]] = []
    for place, (item, sort) in enumerate(items):
        if isinstance(item, Expr):
            found.append(item)
            continue
        reader, root = read(Source(_name(place, names), item))
        inference.add(reader)
        if sort is not None:
            inference.require(reader, root, shared if sort == SAME else sort)
        found.append((reader, root))
    return found


def _read(source: Source, operators: tuple[Op, ...]) -> tuple[Reader, int]:
    reader = Reader(Tokens(source, comments=True), _by_name(operators))
    root = reader.expression(Context.QUERY)
    reader.expect_end()
    return reader, root


@lru_cache(maxsize=16)
def _by_name(operators: tuple[Op, ...]) -> dict[str, Op]:
    return {op.name: op for op in operators}
