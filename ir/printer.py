"""Expressions to text that parses back, with the fewest parentheses that Python's precedence allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from quotient.ir import limits, names, ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import LimitError, UsageError
from quotient.ir.expr import Expr, postorder
from quotient.ir.ops import Op, Precedence
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS

Write: TypeAlias = Callable[[Expr], str]  # in some notation
Layout: TypeAlias = list[str | Expr]  # a node's own text, with each of its arguments in order

_UNCHECKED_NODES = 5_000  # printed before it is worth a pass to measure the whole
_FLAT_OPERANDS = 100  # from which a `min` or `max` is one call; Python reads no more than 200 nested brackets
_CHARACTERS_PER_NODE = 32  # longer text counts as several nodes toward the limit


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Template(Op):
    """An operator that holds its own layout. A tree of these is how another notation is printed."""

    pieces: tuple[str, ...] = ()  # the text before each argument, and after the last
    loosest: tuple[int, ...] = ()  # the precedence that each argument needs to go without parentheses


def to_text(expr: Expr) -> str:
    layouts = _Layouts(expr)
    pieces: list[str] = []
    stack: Layout = [expr]
    printed = 0
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        printed += 1
        if printed == _UNCHECKED_NODES:
            _check_size(expr, layouts)
        stack += reversed(layouts.flat(item) or layouts[item])
    return "".join(pieces)


def span_of(expr: Expr, path: Sequence[int]) -> tuple[int, int]:
    """Return where in `to_text(expr)` the subterm at a path starts and ends, without its parentheses."""
    layouts = _Layouts(expr)
    widths: dict[Expr, int] = {}

    def width(pieces: Layout) -> int:
        for piece in pieces:
            stack = [] if isinstance(piece, str) else [piece]
            while stack:
                layout = layouts.flat(stack[-1]) or layouts[stack[-1]]
                if missing := [part for part in layout if not isinstance(part, str) and part not in widths]:
                    stack += missing
                else:
                    widths[stack.pop()] = sum(len(part) if isinstance(part, str) else widths[part] for part in layout)
        return sum(len(piece) if isinstance(piece, str) else widths[piece] for piece in pieces)

    start, layout, is_inner = 0, layouts.flat(expr) or layouts[expr], False
    for index in path:
        if not 0 <= index < len(expr.args):
            raise UsageError(f"there is no subterm at the path {tuple(path)}")
        places = [place for place, piece in enumerate(layout) if not isinstance(piece, str)]
        is_inner = len(places) > len(expr.args) and index == 0  # a part of a flat call, with no text of its own
        if is_inner:
            layout = layout[: places[-2] + 1]
        else:
            start += width(layout[: places[index - len(expr.args)]])
            layout = layouts.flat(expr.args[index]) or layouts[expr.args[index]]
        expr = expr.args[index]
    return start + (width(layout[:1]) if is_inner else 0), start + width(layout)


def _check_size(expr: Expr, layouts: _Layouts) -> None:
    sizes: dict[Expr, int] = {}
    for node in postorder(expr):
        parts = (len(p) // _CHARACTERS_PER_NODE if isinstance(p, str) else sizes[p] for p in layouts[node])
        sizes[node] = 1 + sum(parts)
        if sizes[node] > limits.MAX_PRINTED_NODES:
            raise LimitError(
                f"written out, the expression has more than the limit of {limits.MAX_PRINTED_NODES:,} nodes"
            )


class _Layouts(dict[Expr, Layout]):
    """The layout of each node of one expression, made when first asked for."""

    def __init__(self, root: Expr) -> None:
        self._root = root

    def __missing__(self, node: Expr) -> Layout:
        layout = self[node] = self._layout(node)
        return layout

    def flat(self, node: Expr) -> Layout | None:
        """Return `min(a, b, c, ...)` for a long `min(min(a, b), c)...`, and likewise for `max`."""
        if node.depth < _FLAT_OPERANDS or node.op not in (ops.MIN, ops.MAX):
            return None
        operands, first = [], node
        while first.op is node.op:
            first, last = first.args
            operands.append(last)
        is_wide = len(operands) + 1 >= _FLAT_OPERANDS
        return [f"{node.op.name}(", *_listed([first, *reversed(operands)]), ")"] if is_wide else None

    @cached_property
    def _declared(self) -> set[str]:
        return {node.op.name for node in postorder(self._root) if isinstance(node.op, DeclaredOp)}

    def _layout(self, node: Expr) -> Layout:
        op, args = node.op, node.args
        if op is FROM_INTEGER:
            return _within(args[0], Precedence.ATOM)
        if (op is DIVIDE or op is ON_RATIONALS[ops.NEG]) and all(arg.op is ops.FRACTION for arg in args):
            # Without its parentheses, this would be read as one literal.
            return ["(", args[0], ") / ", *_within(args[1], Precedence.ATOM)] if args[1:] else ["-(", args[0], ")"]
        if op.symbol and len(args) == 2:
            # Comparisons do not associate: without parentheses, two would be read as a chain.
            left = op.precedence + (op.precedence is Precedence.COMPARISON)
            return [*_within(args[0], left), f" {op.symbol} ", *_within(args[1], op.precedence + 1)]
        if op.precedence is Precedence.NEGATION and op.symbol:
            return [op.symbol, *_within(args[0], Precedence.ATOM)]  # not `--x`, which looks like a decrement or a flag
        if op is ops.NOT:
            return ["not ", *_within(args[0], Precedence.NOT)]
        if op.params is not None:
            return [f"{op.name}(", *_listed(args), ")"]
        if op is ops.CALL:
            callee = ["(", args[0], ")"] if self._is_taken(args[0]) else _within(args[0], Precedence.ATOM)
            return [*callee, "(", *_listed(args[1:]), ")"]
        if op is ops.TUPLE:
            return ["(", *_listed(args), ",)" if len(args) == 1 else ")"]
        if op is ops.PROJECT:
            return [*_within(args[0], Precedence.ATOM), f"[{node.value}]"]
        if op is ops.LET:
            return ["let ", args[0], " = ", args[1], " in ", args[2]]
        if op is ops.LAMBDA:
            return ["lambda " if len(args) > 1 else "lambda", *_listed(args[:-1]), ": ", args[-1]]
        if op is ops.MARK:
            return ["mark(" + names.quote(node.value, '"') + ", ", args[0], ")"]
        if isinstance(op, Template):
            operands = zip(args, op.loosest, op.pieces[1:], strict=True)
            return [op.pieces[0], *[item for arg, loosest, text in operands for item in (*_within(arg, loosest), text)]]
        return [_leaf(node)]

    def _is_taken(self, callee: Expr) -> bool:
        """Tell whether `callee(...)` would be read as an operator, or as a misspelling of one."""
        name = callee.value
        if callee.op is not ops.VAR or not names.is_plain(name):
            return False
        return name in names.BUILTIN_CALLS or name in self._declared or bool(names.misspelt(name, self._declared))


def _within(node: Expr, loosest: int) -> Layout:
    is_quotient = node.op is ops.FRACTION and node.value.denominator > 1
    return [node] if (Precedence.PRODUCT if is_quotient else node.op.precedence) >= loosest else ["(", node, ")"]


def _listed(nodes: Sequence[Expr]) -> Iterator[str | Expr]:
    for place, node in enumerate(nodes):
        if place:
            yield ", "
        yield node


def _leaf(node: Expr) -> str:
    op, value = node.op, node.value
    if op is ops.VAR:
        plain = names.is_plain(value) or (value.startswith("$") and value[1:].isidentifier())
        return str(value) if plain else names.quote(value, "`")
    if op is ops.CONST or op is ops.FRACTION:
        if limits.is_too_long(value):
            raise LimitError(f"a literal has more than the limit of {limits.MAX_DIGITS:,} digits")
        parts = [value] if op is ops.CONST else value.as_integer_ratio()[: 1 + (value.denominator > 1)]
        return "/".join(map(names.integer_text, parts))
    if op is ops.TEXT:
        return names.quote(value, '"')
    if op is ops.BOX:
        return f"<box {value.content!r}>"
    return "?" if op is ops.ANY else "None"
