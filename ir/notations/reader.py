"""The grammar's reader, on the table of a notation.

The loop over operators and brackets is that of the default notation. This adds what only others have: casts, loads,
conditional expressions, and the header of an MLIR map. The nodes hold the notation's own words, to which `meaning.py`
gives a meaning afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import cast

from quotient.ir import mistakes, ops
from quotient.ir.errors import ParseError
from quotient.ir.grammar import FLOOR, Bracket, Context, Reader
from quotient.ir.lexer import END, Tokens, brief
from quotient.ir.notations import c, tvm
from quotient.ir.notations.mlir import MLIR
from quotient.ir.notations.model import FLOAT, POINTER, Complaint, Notation, RefusalError, Type, Word, itself
from quotient.ir.notations.sympy import POWER, SYMPY
from quotient.ir.ops import BOOL, INT, SAME, Op, Precedence
from quotient.ir.source import Diagnostic, Source

# The brackets that only notations open.
_LOAD, _CONDITIONAL, _PIECEWISE = Op("load"), Op("conditional"), Op("Piecewise")

# What holds each part of an MLIR map or set to its sort.
_RESULT, _CONSTRAINT = (Word(sort, (sort,), sort, meaning=itself) for sort in (INT, BOOL))

_TWO_WORDS = re.compile(r"\w\s+\w")


@cache
def _cast(kind: Type) -> Word:
    return Word(kind.name, (SAME,), BOOL if kind.bits == 1 else INT, meaning=kind)


class _Tokens(Tokens):
    """The tokens of a text in a notation, with its comments set apart."""

    def __init__(self, source: Source, notation: Notation) -> None:
        self.pattern = notation.tokens
        super().__init__(source)
        is_code = [not text.startswith(notation.comments) or text in notation.refused for text in self.texts]
        self.comments = [text for text, kept in zip(self.texts, is_code, strict=True) if not kept]
        if self.comments:
            self.starts = [start for start, kept in zip(self.starts, is_code, strict=True) if kept]
            self.texts = [text for text, kept in zip(self.texts, is_code, strict=True) if kept]


class NotationReader(Reader):
    """Reads one text. `notes` has what its author should be warned of."""

    def __init__(self, source: Source, operators: Mapping[str, Op], notation: Notation) -> None:
        tokens = _Tokens(source, notation)
        super().__init__(tokens, operators)
        self.notation = notation
        self.header: str | None = None  # of an MLIR map or set
        self.literal_types: dict[int, Type] = {}  # by node
        self.notes = [
            f"`{brief(comment)}` is a comment in {notation.title}, not a division"
            for comment in tokens.comments
            if comment.startswith("//") and comment.strip("/ ") and not _TWO_WORDS.search(comment)
        ]
        self._infix = {text: op for text, op in notation.places["infix"].items() if op.precedence != POWER}
        self._postfixes = {"(", "[", "**", *(notation.conditional or ())[:1]}

    def whole(self) -> int:
        """Read all of the text, and return the root's place."""
        texts = self._texts
        if self.notation is MLIR and (texts[0][:1] == "#" or texts[0] in ("affine_map", "affine_set")):
            root = self._map_or_set()
        else:
            self._screen()
            root = self.expression(Context.QUERY)
        if self.notation is c.C:
            self.accept(";")
        if texts[self.at] == ",":
            raise self.tokens.error(self.at, "expected an operator or the end, found `,`", "give each one by itself")
        self.expect_end()
        return root

    def _complaint(self, at: int, complaint: Complaint) -> ParseError:
        return self.tokens.error(at, complaint[0].format(brief(self._texts[at])), complaint[1])

    def _screen(self) -> None:
        """Refuse the first token ahead that has no meaning for us, wherever it stands."""
        notation, texts = self.notation, self._texts
        known = notation.reserved | {*"(),", *"[]" * notation.has_loads, *";{}" * (notation is c.C), END}
        for at in range(self.at, len(texts) - 1):
            text = texts[at]
            if complaint := notation.refused.get(text) or notation.refused.get(
                text + texts[at + 1][:1] * (texts[at + 1] == "(")
            ):
                raise self._complaint(at, complaint)
            if text in known or notation.names.match(text) or text.lstrip(".")[:1].isdigit():
                continue
            if not (notation is tvm.TVM and text[0] in "\"'"):
                message = f"`{brief(text)}` is not supported in the notation of {notation.title}"
                raise mistakes.stray_character(self.tokens, at) or self.tokens.error(at, message)

    def _operand(self) -> None:
        texts, notation = self._texts, self.notation
        while True:
            at = self.at
            text = texts[at]
            self.at = at + 1
            if op := notation.places["prefix"].get(text):
                self._operators.append((op.precedence, op, at, 1))
            elif text.lstrip(".")[:1].isdigit():
                return self._literal(at)
            elif text in notation.truths:
                return self._push(ops.CONST, 0, notation.truths[text], at)
            elif notation is c.C and (text == "static_cast" or c.is_type_word(texts[at + (text == "(")])):
                self._c_cast(at)
            elif text == "(":
                self.at = at
                self._open(ops.TUPLE, at)
                if texts[self.at] == ")":
                    return self._close()
            elif not notation.is_variable(text):
                if notation is c.C and text in ("*", "&"):
                    raise self._complaint(at, POINTER)
                raise mistakes.unexpected(self.tokens, at, "an expression")
            elif texts[at + 1] == "[":
                self._push(ops.VAR, 0, f"{text}[]", at)
                self._open(_LOAD, at, taken=1)
            elif texts[at + 1] != "(":
                return self._push(ops.VAR, 0, text, at)
            else:
                self._open_call(text, at)
                if texts[self.at] == ")":
                    return self._close()

    def _literal(self, at: int) -> None:
        try:
            typed = c.literal(self._texts[at]) if self.notation is c.C else None
        except RefusalError as refusal:
            raise self.tokens.error(at, *refusal.args) from None
        if typed is None and re.fullmatch(r"[0-9]*\.[0-9]*\w*|[0-9]+[eEf][0-9]*[fF]?", self._texts[at]):
            raise self.tokens.error(at, f"`{brief(self._texts[at])}` is a float, and floats are not supported")
        if typed is None and self.notation is c.C:
            raise self.tokens.error(at, f"`{brief(self._texts[at])}` is not an integer of C")
        self._push(ops.CONST, 0, self.tokens.integer(at) if typed is None else typed[0], at)
        if typed is not None:
            self.literal_types[self._operands[-1]] = typed[1]

    def _c_cast(self, first: int) -> None:
        """Read `(int)`, `static_cast<int>(` or `int(`."""
        texts = self._texts
        if texts[first] == "static_cast":
            self.expect("<")
        start = self.at = self.at - c.is_type_word(texts[first])
        while c.is_type_word(texts[self.at]):
            self.at += 1
        if texts[self.at] == "*":
            raise self._complaint(self.at, POINTER)
        if self.at == start or (kind := c.named_type(texts[start : self.at])) is None:
            raise self.tokens.error(start, f"`{brief(texts[start])}` is not an integer type that is known here")
        if texts[first] == "static_cast":
            self.expect(">")
        elif texts[first] == "(" and texts[self.at] == "(":  # as in `(int(x) + 1)`
            self._brackets.append(Bracket(ops.TUPLE, first, first, len(self._operands)))
            self._operators.append(FLOOR)
            first += 1
        elif texts[first] == "(":
            self.expect(")")
            return self._operators.append((c.UNARY, _cast(kind), first, 1))
        if texts[self.at] != "(":
            raise mistakes.unexpected(self.tokens, self.at, "`(`")
        return self._open(_cast(kind), first)

    def _open_call(self, name: str, at: int) -> None:
        notation = self.notation
        plain = name.removeprefix("sympy.") if notation is SYMPY else name
        if op := notation.places["call"].get(plain) or self._declared.get(name):
            self._open(op, at)
            if notation is c.C and self._texts[self.at] == "{":
                self._without_braces()
        elif notation is SYMPY and plain == "Piecewise":
            self._open(_PIECEWISE, at)
        elif notation is tvm.TVM and name in tvm.CASTS:
            self._open(ops.CALL, at, value=name)  # until its dtype is read
            if tvm.CASTS[name] == 0:
                self._dtype()
                self.expect(",")
        elif notation.has_unknown_functions:
            self.notes.append(f"`{brief(name)}` is taken as an unknown function of integers, without side effects")
            self._push(ops.VAR, 0, name, at)
            self._open(ops.CALL, at, taken=1)
        else:
            hint = mistakes.did_you_mean(name, [*notation.places["call"], *self._declared])
            raise self.tokens.error(at, f"`{brief(name)}` is not supported in the notation of {notation.title}", hint)

    def _without_braces(self) -> None:
        """Take the list in `std::min({a, b, c})` for the arguments themselves."""
        self._brackets[-1] = self._brackets[-1]._replace(value="}")
        self.at += 1

    def _dtype(self) -> None:
        """Read the dtype of the cast whose bracket is open."""
        if self._texts[self.at][:1] not in ('"', "'"):
            raise mistakes.unexpected(self.tokens, self.at, 'a dtype, such as "int64"')
        name = self.tokens.unquoted(self.at)
        if name not in self.notation.types:
            raise self._complaint(self.at, FLOAT if "float" in name else ("{} is not a scalar integer type", ""))
        self._brackets[-1] = self._brackets[-1]._replace(op=_cast(self.notation.types[name]), value=None)
        self.at += 1

    def _postfix(self, text: str) -> None:
        """Go on from a token that follows an operand and is no operator that groups to the left."""
        if text == "**":
            power = self.notation.places["infix"][text]
            self._operators.append((power.precedence, power, -1, 2))
            self.at += 1
        elif text in "([":
            name = brief(self.span(self._operands[-1]).text)
            hint = "a cast must name a standard integer type, such as `int`" * (self.notation is c.C and text == "(")
            raise self.tokens.error(self.at, f"only a name can be followed by `{text}`, and `{name}` is none", hint)
        else:
            self._reduce(self._conditional_level + 1)
            self._open(_CONDITIONAL, self.nodes[self._operands[-1]][3], taken=1)
        self._operand()

    @property
    def _conditional_level(self) -> int:
        return cast(int, self.notation.places["output"]["?"].precedence) if self.notation is c.C else Precedence.BINDER

    def _separator(self, text: str) -> None:
        bracket = self._brackets[-1]
        if bracket.op is _CONDITIONAL:
            self._second_branch(bracket)
        elif bracket.op is _LOAD:
            self._subscript(bracket)
        elif text == "," and bracket.op is ops.TUPLE and not self.notation.has_tuples:
            raise self.tokens.error(self.at, "the comma operator is not supported: it serves side effects alone")
        elif bracket.value in tvm.CASTS:
            self.expect(",")
            self._dtype()
        elif bracket.value == "}" and text != ",":
            self.expect("}")
            self._brackets[-1] = bracket._replace(value=None)
        else:
            super()._separator(text)

    def _second_branch(self, bracket: Bracket) -> None:
        assert self.notation.conditional is not None
        opener, closer = self.notation.conditional
        self.expect(closer, f"the `{opener}` before it needs one")
        if opener == "if":  # whose condition stands second
            self._operands[-2:] = self._operands[:-3:-1]
        self._brackets.pop()
        self._operators[-1] = (self._conditional_level, ops.SELECT, bracket.first, 3)
        self._operand()

    def _subscript(self, bracket: Bracket) -> None:
        """Go on within a load. `a[i][j]` is a call of the function `a[][]`, and `a[i, j]` one of `a[]`."""
        array = self._operands[bracket.base]
        op, args, name, first, last = self.nodes[array]
        if self.notation.has_tuples and name.count("[]") == 1 and self.accept(","):
            return self._operand()
        self.expect("]")
        if name.count("[]") == len(self._operands) - bracket.base - 1 and self.accept("["):
            self.nodes[array] = (op, args, f"{name}[]", first, last)
            return self._operand()
        self._brackets.pop()
        self._operators.pop()
        return self._push(ops.CALL, len(self._operands) - bracket.base, None, bracket.first)

    def _close(self) -> None:
        bracket = self._brackets[-1]
        if bracket.op is _PIECEWISE:
            self._nest_pieces(bracket)
        elif len(self._operands) == bracket.base and (bracket.value or not self.notation.has_tuples):
            raise mistakes.unexpected(self.tokens, self.at, "an expression")
        super()._close()

    def _nest_pieces(self, bracket: Bracket) -> None:
        """Make the pieces of a Piecewise into nested `select`s, as the one operand of an `Identity`."""
        nodes, pieces = self.nodes, self._operands[bracket.base :]
        whole = self.tokens.span(bracket.first, self.at)
        if not pieces or any(nodes[piece][0] is not ops.TUPLE or len(nodes[piece][1]) != 2 for piece in pieces):
            raise ParseError(Diagnostic("`Piecewise` takes pairs of a value and a condition", whole))
        *others, (result, otherwise) = (nodes[piece][1] for piece in pieces)
        if nodes[otherwise][2] is not True:
            message = "this `Piecewise` has no value where all of its conditions fail"
            raise ParseError(Diagnostic(message, whole, "end it with a piece whose condition is `True`"))
        for piece in pieces:
            nodes[piece] = (ops.NONE, (), None, *nodes[piece][3:])
        for value, condition in reversed(others):
            nodes.append((ops.SELECT, (condition, value, result), None, bracket.first, self.at))
            result = len(nodes) - 1
        self._operands[bracket.base :] = [result]
        self._brackets[-1] = bracket._replace(op=self.notation.places["call"]["Identity"])

    def _map_or_set(self) -> int:
        """Read `affine_map<(d0)[s0] -> (...)>` as a tuple, or `affine_set<(d0)[s0] : (...)>` as a conjunction."""
        if self._texts[0][0] == "#":
            self.at = 1
            self.expect("=", "give the map or the set itself, not only its alias")
        is_set = self.accept("affine_set")
        if not is_set:
            self.expect("affine_map")
        self.expect("<")
        self.expect("(")
        declared = self._identifiers(")", [])
        if self.accept("["):
            self._identifiers("]", declared)
        self.expect(":" if is_set else "->")
        self.header = self.tokens.span(0, self.at - 1).text
        self._screen()
        first, count = self.at, 0
        self.expect("(")
        while not self.accept(")"):
            if count:
                self.expect(",", "an operator or a `)` may be missing")
            start = self.at
            self._operands.append(self.expression(Context.QUERY))
            self._push(_CONSTRAINT if is_set else _RESULT, 1, None, start)
            if is_set and count:
                self._push(ops.AND, 2, None, first)
            count += 1
        if not is_set:
            self._push(ops.TUPLE, count, None, first)
        elif not count:
            self._push(ops.CONST, 0, True, first)
        self.expect(">")
        return self._operands.pop()

    def _identifiers(self, closer: str, declared: list[str]) -> list[str]:
        """Read a header's dimensions or symbols, which must differ from each other and from those `declared`."""
        count = len(declared)
        while not self.accept(closer):
            if len(declared) > count:
                self.expect(",")
            name = self._texts[self.at]
            if not self.notation.is_variable(name) or "%" in name:
                raise mistakes.unexpected(self.tokens, self.at, "a name")
            if name in declared:
                raise self.tokens.error(self.at, f"`{brief(name)}` is declared twice")
            declared.append(name)
            self.at += 1
        return declared
