"""Expressions to the text of a notation.

Each node becomes a template of the notation's table, which the printer then lays out. An operator that the notation
lacks is first put in terms of others. On the way up, the writer follows the type that a compiler will give each part,
and adds a cast where that type would change the value: under a 64-bit frame, and around CUDA's unsigned indices.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from quotient.ir import names, ops, printer
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import UsageError
from quotient.ir.expr import FALSE, HAS_ARRAY, IMPURE, PARTIAL, TRUE, Expr, apply, const, make, postorder
from quotient.ir.lexer import brief
from quotient.ir.notations import c, rounding
from quotient.ir.notations.frames import WIDE_BITS, is_header, unframed
from quotient.ir.notations.mlir import MLIR, Header
from quotient.ir.notations.model import TIGHTEST, Notation, Word
from quotient.ir.notations.signs import Signs, depends_on_sign
from quotient.ir.ops import BOOL, INT, Precedence
from quotient.ir.printer import Template
from quotient.ir.rationals import RationalOp
from quotient.ir.sums import clauses, difference
from quotient.ir.walking import Steps, Walk, each

_ONE, _ZERO = const(1), const(0)
_MAY_OVERFLOW = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.SHL, ops.SHR)  # and the divisions


class _Part(NamedTuple):
    """A written subterm, as a tree of templates, and the type that a compiler gives it."""

    tree: Expr
    is_wide: bool = False
    is_unsigned: bool = False


@lru_cache(maxsize=1024)
def _template(pattern: str, loosest: tuple[int, ...], level: int) -> Template:
    return Template(pattern, precedence=cast(Precedence, level), pieces=tuple(pattern.split("{}")), loosest=loosest)


def _filled(pattern: str, parts: Sequence[_Part] = (), loosest: tuple[int, ...] = (), level: int = TIGHTEST) -> Expr:
    """Return a pattern with some parts in place of its `{}`s. `level` is the precedence of the whole."""
    return make(_template(pattern, loosest or (0,) * len(parts), level), tuple(part.tree for part in parts), None, INT)


def _listed(count: int, separator: str = ", ") -> str:
    return separator.join(["{}"] * count)


class Writer:
    """Writes one expression. `like` is a text whose choice of words is followed, such as `std::min` for `min`."""

    def __init__(self, expr: Expr, notation: Notation, like: str | None) -> None:
        self._root, frame = unframed(expr)
        self._notation = notation
        self._header = frame if frame is not None and is_header(frame) and notation is MLIR else None
        self._widening = None
        if frame is not None and not is_header(frame) and notation.widening:
            self._widening = notation.widening.get(frame) or next(iter(notation.widening.values()))
        self._given = None if like is None else set(notation.tokens.findall(like))
        self._words: dict[object, list[Word]] = {}
        for word in notation.words:
            if not word.echo or not (self._given or set()).isdisjoint(word.echo):
                self._words.setdefault(word.meaning, []).append(word)
        lazy = {word.name for word in notation.words if getattr(word.meaning, "lazy", False) and not word.eager}
        # Where the input evaluates everything, nothing in the result needs to stay behind a condition.
        self._has_guards = self._given is None or not self._given.isdisjoint({*lazy, "if"})
        self._unary = c.UNARY if notation is c.C else Precedence.NEGATION
        self._signs = Signs()
        self._write = Walk(self._part, lambda node: node)

    def text(self) -> str:
        if self._header is not None:
            return printer.to_text(self._map_or_set(self._header))
        part = self._write(self._root)
        if self._given is None or "int" in self._given:  # otherwise the input was unsigned too
            (part,) = self._signed([self._root], [part])
        return printer.to_text(part.tree)

    def _refusal(self, node: Expr, reason: str) -> UsageError:
        return UsageError(f"cannot write `{brief(repr(node))}` in the notation of {self._notation.title}: {reason}")

    def _map_or_set(self, text: str) -> Expr:
        header, root = Header(text), self._root
        for node in postorder(root):
            if fault := header.fault(node):
                raise self._refusal(node, fault)
        items = (
            list(map(_constraint, clauses(root))) if header.is_set else root.args if root.op is ops.TUPLE else [root]
        )
        return _filled(f"{text} ({_listed(len(items))})>", list(map(self._write, items)))

    def _part(self, node: Expr) -> Steps[_Part]:
        op = node.op
        if op is ops.CONST:
            return self._literal(node)
        if op is ops.VAR:
            return _Part(
                _filled(self._name(node, node.value)), False, self._notation is c.C and node.value in c.CUDA_INDICES
            )
        if op is ops.CALL or op is ops.TUPLE or isinstance(op, DeclaredOp):
            args = list(map(self._as_operand, node.args[op is ops.CALL :]))
            parts = yield from each(args)
            parts = [self._signed([arg], [part])[0] for arg, part in zip(args, parts, strict=True)]
            return _Part(_filled(self._application(node, len(args)), parts))
        if op is ops.FRACTION or op is ops.TEXT or isinstance(op, RationalOp):
            raise self._refusal(node, f"only the default notation has {'strings' if op is ops.TEXT else 'rationals'}")
        if (word := self._word(node)) is None:
            return cast(_Part, (yield self._restated(node)))
        if self._notation is c.C and rounding.is_divisibility_test(node):
            return cast(_Part, (yield apply(op, apply(ops.TRUNCMOD, *node.args[0].args), 0)))
        if word.name == "Piecewise":
            return (yield from self._piecewise(node))
        args = [self._as_operand(arg) for arg in node.args] if op is not ops.SELECT else list(node.args)
        parts = yield from each(args)
        if depends_on_sign(op) or any(part.is_wide for part in parts):
            parts = self._signed(args, parts)
        if "::" in word.pattern and not all(part.is_unsigned for part in parts):  # a template wants one type
            parts = [_Part(self._cast("(int){}", part)) if part.is_unsigned else part for part in parts]
        parts = self._widened(word, op, parts)
        typed = parts[1:] if op is ops.SELECT else parts[:1] if op.shifts else parts
        is_wide = node.sort == INT and any(part.is_wide for part in typed)
        is_unsigned = node.sort == INT and not is_wide and any(part.is_unsigned for part in typed)
        return _Part(_filled(word.pattern, parts, word.loosest, word.precedence), is_wide, is_unsigned)

    def _piecewise(self, node: Expr) -> Steps[_Part]:
        """Write a chain of `select`s as one Piecewise, as SymPy does."""
        operands: list[Expr] = []
        while node.op is ops.SELECT and not self._must_nest(node):
            operands += [node.args[1], node.args[0]]
            node = node.args[2]
        parts = yield from each([*operands, node])
        return _Part(_filled(f"Piecewise({'({}, {}), ' * (len(operands) // 2)}({{}}, True))", parts))

    def _literal(self, node: Expr) -> _Part:
        value, notation = node.value, self._notation
        if node.sort == BOOL:
            return _Part(_filled(next(text for text, truth in notation.truths.items() if truth is value)))
        if (notation.types or notation is MLIR) and not -(1 << WIDE_BITS - 1) <= value < 1 << WIDE_BITS - 1:
            raise self._refusal(node, f"it does not fit {WIDE_BITS} bits")
        if notation is c.C and value in (-(1 << 31), -(1 << WIDE_BITS - 1)):  # whose magnitude has a wider type
            return self._write(const(value + 1) - 1)
        text = (self._widening or ("{}",))[0].format(names.integer_text(value))
        is_wide = self._widening is not None or abs(value) >= 1 << 31
        return _Part(_filled(text, level=self._unary if text[0] == "-" else TIGHTEST), is_wide)

    def _name(self, node: Expr, name: str) -> str:
        notation = self._notation
        if not notation.is_variable(name) or (notation is c.C and c.is_type_word(name)):
            raise self._refusal(node, f"`{brief(name)}` is not a name there")
        return name

    def _application(self, node: Expr, count: int) -> str:
        """Return the pattern of a tuple, a load or a call."""
        notation = self._notation
        if node.op is ops.TUPLE:
            if not notation.has_tuples:
                raise self._refusal(node, "it has no tuples")
            return f"({_listed(count)}{',' * (count == 1)})"
        if node.op is ops.CALL and node.args[0].op is not ops.VAR:
            raise self._refusal(node, "only a name can be called")
        name = node.args[0].value if node.op is ops.CALL else node.op.name
        array, pairs = name.partition("[]")[0], name.count("[]")
        if notation.has_loads and count and (pairs == count or (pairs == 1 and notation.has_tuples)):
            return f"{self._name(node, array)}[{_listed(count, '][' if pairs > 1 else ', ')}]"
        if name in notation.places["call"] or f"{name}(" in notation.refused:
            raise self._refusal(node, f"`{name}` means something else there")
        if node.op is ops.CALL and not notation.has_unknown_functions:
            raise self._refusal(node, "it has no unknown functions")
        return f"{self._name(node, name)}({_listed(count)})"

    def _word(self, node: Expr) -> Word | None:
        """Return the first word that says just what the node's operator does here."""
        if node.op is ops.ABS and self._widening and self._notation is c.C:  # C's `abs` takes an `int`
            return next((word for word in self._words[ops.ABS] if word.echo), None)
        if self._must_nest(node) or (node.op is ops.NOT and node.args[0].op is ops.CONST):
            return None
        for word in self._words.get(node.op, ()):
            if not (word.on_booleans and node.args[-1].sort != BOOL) and not (word.eager and self._is_guard(node)):
                return word
        return None

    def _is_guard(self, node: Expr) -> bool:
        """Tell whether a lazy operator keeps back an operand that may divide by zero, or load out of bounds."""
        return self._has_guards and any(arg.flags & (PARTIAL | IMPURE | HAS_ARRAY) for arg in node.args[1:])

    def _must_nest(self, node: Expr) -> bool:
        """Tell whether a node is a `select` on an `and` or an `or` for which the notation has no lazy word."""
        return node.op is ops.SELECT and node.args[0].op in (ops.AND, ops.OR) and self._word(node.args[0]) is None

    def _restated(self, node: Expr) -> Expr:
        """Return an equal expression whose operator is nearer to what the notation has."""
        op, args = node.op, node.args
        if self._notation is MLIR:
            raise self._refusal(node, "it is not affine")
        if op is ops.AND or op is ops.OR:
            return apply(ops.SELECT, args[0], *((args[1], FALSE) if op is ops.AND else (TRUE, args[1])))
        if op is ops.NOT:  # in Python, `~True` is -2
            return const(not args[0].value)
        if op is ops.BITNOT:
            return -1 - args[0]
        if not (op.divides or op in (ops.ABS, ops.SELECT)):
            raise self._refusal(node, f"it has no `{op.name}`")
        if node.flags & IMPURE:
            raise self._refusal(node, "that would repeat an impure term")
        if op is ops.ABS:
            return apply(ops.SELECT, args[0] < 0, -args[0], args[0])
        if op is ops.SELECT:
            first, second = args[0].args
            inner = apply(ops.SELECT, second, *args[1:])
            return apply(ops.SELECT, first, *((inner, args[2]) if args[0].op is ops.AND else (args[1], inner)))
        return rounding.by_truncation(node) if self._notation is c.C else rounding.by_floor(node)

    def _as_operand(self, node: Expr) -> Expr:
        """Return `c` for `select(c, 1, 0)` where a condition is an integer."""
        is_conversion = node.op is ops.SELECT and node.args[1:] == (_ONE, _ZERO)
        return node.args[0] if is_conversion and not self._notation.has_booleans else node

    def _signed(self, args: Sequence[Expr], parts: list[_Part]) -> list[_Part]:
        """Cast the unsigned among some operands to `int`, unless none of the operands can be negative."""
        if not any(part.is_unsigned for part in parts):
            return parts
        narrow = [arg for arg, part in zip(args, parts, strict=True) if not part.is_wide]
        if all(map(self._signs.is_nonnegative, narrow)):
            return parts
        return [_Part(self._cast("(int){}", part)) if part.is_unsigned else part for part in parts]

    def _widened(self, word: Word, op: ops.Op, parts: list[_Part]) -> list[_Part]:
        """Under a 64-bit frame, cast enough operands for the operator to be computed in 64 bits."""
        if self._widening is None or not self._widening[1]:
            return parts
        if word.place == "call" and self._notation is c.C:  # a template such as `std::min` wants one type
            narrow = range(len(parts))
        elif op in _MAY_OVERFLOW or op.divides or op is ops.ABS:
            narrow = range(op.shifts or not any(part.is_wide for part in parts))
        else:
            return parts
        pattern = self._widening[1]
        return [
            _Part(self._cast(pattern, part), True) if place in narrow and not part.is_wide else part
            for place, part in enumerate(parts)
        ]

    def _cast(self, pattern: str, part: _Part) -> Expr:
        is_prefix = pattern.endswith("{}")
        return _filled(pattern, [part], (self._unary,), self._unary) if is_prefix else _filled(pattern, [part])


def _constraint(condition: Expr) -> Expr:
    """Return a condition as a set has it: an expression that is at least 0, or is 0."""
    if condition.op is ops.CONST:
        return apply(ops.EQ, int(not condition.value), 0)
    if condition.op in (ops.GE, ops.EQ) and condition.args[1] is _ZERO:
        return condition
    op, gap = difference(condition)
    return apply(op, gap.written(), 0)
