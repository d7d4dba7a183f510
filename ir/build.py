"""Expressions from Python. Wherever one is expected, a number or the text of an expression will do."""

from __future__ import annotations

import operator
import typing
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import SupportsIndex, TypeAlias, overload

from quotient.ir import limits, ops
from quotient.ir.errors import SortError, UsageError
from quotient.ir.expr import Boxed, Expr, apply, argument, fresh_any, literal, make, signature, var
from quotient.ir.ops import FUNCTION_SORT, INT, NONE_SORT, TUPLE_SORT, Op, Sort
from quotient.ir.parser import parse_together
from quotient.ir.scope import free_variables

ExprLike: TypeAlias = Expr | int | Fraction | str


@overload
def variables(names: str, sort: Sort = INT) -> typing.Any: ...
@overload
def variables(names: list[str] | tuple[str, ...], sort: Sort = INT) -> tuple[Expr, ...]: ...
def variables(names: str | list[str] | tuple[str, ...], sort: Sort = INT) -> typing.Any:
    """Return a tuple of variables for names parted by spaces or commas, or the variable itself for a single name.

    Which of the two depends on the string, so type checkers are told neither. A list always gives a tuple, and its
    names may hold any character.
    """
    _check_sort(sort)
    if not isinstance(names, str | list | tuple) or not all(isinstance(name, str) for name in names):
        raise UsageError('expected names as a string, such as "i j n", or as a list of strings')
    if not isinstance(names, str):
        return tuple(var(name, sort) for name in names)
    made = tuple(var(name, sort) for name in _split(names))
    if not made:
        raise UsageError('expected at least one name, as in variables("i j n")')
    return made[0] if len(made) == 1 else made


def Any() -> Expr:
    """Return a new `?`: a dimension that is unknown until run time, and at least 0."""
    return fresh_any()


def min(*terms: ExprLike) -> Expr:
    """Return the least of two or more numbers."""
    return _fold(ops.MIN, terms)


def max(*terms: ExprLike) -> Expr:
    """Return the greatest of two or more numbers."""
    return _fold(ops.MAX, terms)


def abs(a: ExprLike) -> Expr:
    """Return the absolute value."""
    return _apply(ops.ABS, a)


def select(condition: ExprLike, a: ExprLike, b: ExprLike) -> Expr:
    """Return `a` where the condition holds, and `b` elsewhere. Only the chosen one is evaluated."""
    return _apply(ops.SELECT, condition, a, b)


def floordiv(a: ExprLike, b: ExprLike) -> Expr:
    """Return `a // b`: the quotient rounded down."""
    return _apply(ops.FLOORDIV, a, b)


def floormod(a: ExprLike, b: ExprLike) -> Expr:
    """Return `a % b`: the remainder with the sign of `b`."""
    return _apply(ops.FLOORMOD, a, b)


def truncdiv(a: ExprLike, b: ExprLike) -> Expr:
    """Return the quotient rounded toward zero, as in C."""
    return _apply(ops.TRUNCDIV, a, b)


def truncmod(a: ExprLike, b: ExprLike) -> Expr:
    """Return the remainder with the sign of `a`, as in C."""
    return _apply(ops.TRUNCMOD, a, b)


def eucdiv(a: ExprLike, b: ExprLike) -> Expr:
    """Return the quotient whose remainder is never negative."""
    return _apply(ops.EUCDIV, a, b)


def eucmod(a: ExprLike, b: ExprLike) -> Expr:
    """Return the remainder that is never negative."""
    return _apply(ops.EUCMOD, a, b)


def ceildiv(a: ExprLike, b: ExprLike) -> Expr:
    """Return the quotient rounded up."""
    return _apply(ops.CEILDIV, a, b)


def eq(a: ExprLike, b: ExprLike) -> Expr:
    """Return the comparison `a == b`. Python's `==` compares the expressions themselves."""
    return _apply(ops.EQ, a, b)


def ne(a: ExprLike, b: ExprLike) -> Expr:
    """Return the comparison `a != b`."""
    return _apply(ops.NE, a, b)


def call(f: Expr | str | Op, *args: ExprLike, sort: Sort | None = None) -> Expr:
    """Return `f(*args)`, for a function or a declared operator.

    Where `f` does not show the result's sort, it is int.
    """
    if isinstance(f, Op):
        applied = _apply(f, *args)
        _result_sort(applied, sort)
        return applied
    callee = _operands([f], [FUNCTION_SORT])[0]
    shown = _unwrapped(callee)
    if shown.op is not ops.LAMBDA:
        operands = _operands([callee, *args], [None] * (len(args) + 1), first=0)
        return make(ops.CALL, tuple(operands), None, _result_sort(None, sort))
    *params, body = shown.args
    if len(params) != len(args):
        raise SortError(f"{callee!r} takes {len(params)} arguments, got {len(args)}")
    operands = _operands([callee, *args], [None, *(param.sort for param in params)], first=0)
    return make(ops.CALL, tuple(operands), None, _result_sort(body, sort))


def tuple_(*fields: ExprLike) -> Expr:
    """Return `(a, b, ...)`."""
    return make(ops.TUPLE, tuple(_operands(fields, [None] * len(fields))), None, TUPLE_SORT)


def project(whole: Expr | str, index: int, sort: Sort | None = None) -> Expr:
    """Return `whole[index]`. Where the tuple does not show the field's sort, it is int."""
    if isinstance(index, bool) or not isinstance(index, SupportsIndex) or not 0 <= index < limits.MAX_NODES:
        raise UsageError(f"a field's index must be an integer from 0 to {limits.MAX_NODES - 1:,}")
    index = operator.index(index)
    whole = _operands([whole], [TUPLE_SORT])[0]
    shown = _unwrapped(whole)
    if shown.op is ops.TUPLE and index >= len(shown.args):
        raise SortError(f"{whole!r} has no field {index}")
    return make(ops.PROJECT, (whole,), index, _result_sort(shown.args[index] if shown.op is ops.TUPLE else None, sort))


def let(variable: Expr | str, value: ExprLike, body: ExprLike) -> Expr:
    """Return `let variable = value in body`. A variable given by its name takes the value's sort."""
    if isinstance(variable, str):
        value = _operands([value], [None], first=2)[0]
        variable = var(variable, value.sort)
        if isinstance(body, Expr):
            _check_no_namesake(variable, body)
    value = _operands([value], [_variable(variable).sort], first=2)[0]
    body = _operands([variable, body], [None, None], first=2)[1]
    return make(ops.LET, (variable, value, body), None, body.sort)


def function(params: Expr | str | Iterable[Expr | str], body: ExprLike) -> Expr:
    """Return `lambda params: body`. A parameter given by its name takes the sort that it has in the body."""
    written: Sequence[Expr | str]
    written = _split(params) if isinstance(params, str) else list(params) if isinstance(params, Iterable) else [params]
    given = [_variable(param) for param in written if not isinstance(param, str)]
    body = _operands([*given, body], [None] * (len(given) + 1), first=2 - len(given))[-1]
    used = {variable.value: variable for variable in free_variables(body)} if len(given) < len(written) else {}
    bound = [used.get(param, var(param)) if isinstance(param, str) else param for param in written]
    if len({param.value for param in bound}) < len(bound):
        raise UsageError("two parameters have the same name")
    return make(ops.LAMBDA, (*bound, body), None, FUNCTION_SORT)


def mark(name: str, term: ExprLike) -> Expr:
    """Return a named annotation on a term, with the term's value."""
    if not isinstance(name, str):
        raise UsageError(f"a marker's name must be a string, got {type(name).__name__}")
    term = _operands([term], [None], first=2)[0]
    return make(ops.MARK, (term,), name, term.sort)


def string(text: str) -> Expr:
    """Return the string literal with just these characters. Anywhere else, a `str` is read as an expression."""
    if not isinstance(text, str):
        raise SortError(f"expected a str, got {type(text).__name__}")
    return literal(str.__str__(text), ops.STRING)


def none() -> Expr:
    """Return `None`: an absent value."""
    return make(ops.NONE, (), None, NONE_SORT)


def box(obj: object, sort: Sort = INT, impure: bool = False) -> Expr:
    """Return an opaque leaf for any Python object, equal only to a box of the same object."""
    return make(ops.BOX, (), Boxed(obj, bool(impure)), _check_sort(sort))


def _split(names: str) -> list[str]:
    return names.replace(",", " ").split()


def _operands(values: Sequence[ExprLike], sorts: Sequence[Sort | None], first: int = 1) -> list[Expr]:
    """Return the values as expressions of those sorts. Messages number them from `first`."""
    items = [(v if isinstance(v, str) else argument(v, sort), sort) for v, sort in zip(values, sorts, strict=True)]
    return parse_together(items, names=[f"<argument {first + place}>" for place in range(len(items))])


def _apply(op: Op, *values: ExprLike) -> Expr:
    op, params = signature(op, values)
    if len(values) == len(params) and any(isinstance(value, str) for value in values):
        return apply(op, *_operands(values, params))
    return apply(op, *[argument(value, None) for value in values])


def _fold(op: Op, terms: Sequence[ExprLike]) -> Expr:
    if len(terms) < 2:
        raise SortError(
            f"`{op.name}` takes at least 2 arguments, got {len(terms)}; for a list, write {op.name}(*terms)"
        )
    op, (sort, _) = signature(op, terms)
    return reduce(lambda a, b: apply(op, a, b), _operands(terms, [sort] * len(terms)))


def _check_sort(sort: Sort) -> Sort:
    if not (isinstance(sort, str) and sort.isidentifier()):
        raise UsageError(f'a sort is a name, such as "int" or "bool", not {sort!r}')
    return sort


def _result_sort(shown: Expr | None, asked: Sort | None) -> Sort:
    if shown is None:
        return INT if asked is None else _check_sort(asked)
    if asked not in (None, shown.sort):
        raise SortError(f"expected {asked}, but {shown!r} is {shown.sort}")
    return shown.sort


def _unwrapped(node: Expr) -> Expr:
    while node.op is ops.MARK or node.op is ops.LET:
        node = node.args[-1]
    return node


def _variable(node: object) -> Expr:
    if not (isinstance(node, Expr) and node.op is ops.VAR):
        raise SortError(f"only a variable can be bound, not {node!r}")
    return node


def _check_no_namesake(variable: Expr, body: Expr) -> None:
    for other in free_variables(body):
        if other.value == variable.value and other is not variable:
            raise SortError(f"the value of {variable!r} is {variable.sort}, but the body uses it as {other.sort}")
