"""What the table of a notation holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from quotient.ir import ops
from quotient.ir.ops import INT, Op, Precedence, Sort

Complaint: TypeAlias = tuple[str, str]  # a message, in which `{}` stands for the token, and a hint

TIGHTEST = 100  # the precedence of a leaf or a call, in any notation

FLOAT: Complaint = ("`{}` is floating point, and only integers are supported", "put a variable in place of that part")
EFFECT: Complaint = ("`{}` has a side effect, which an expression here cannot have", "give just the value to compute")
POINTER: Complaint = ("`{}` works on a pointer, and pointers are not supported", "use a variable, or a load: `p[0]`")


class RefusalError(Exception):
    """Something that we cannot mean, with a message and a hint. Whoever knows its place in the text adds that."""


class Type(NamedTuple):
    """An integer type of a machine. One of a single bit is the boolean type."""

    name: str
    bits: int
    signed: bool = True


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Word(Op):
    """An operator or a function of a notation. Its name is its token.

    Its meaning is one of our operators, a function that builds the expression, or the type that it casts to. Only the
    first kind is ever written.
    """

    meaning: Op | Callable[..., Any] | Type = ops.NONE
    place: Literal["infix", "prefix", "call", "output"] = "call"  # a word for output alone is made of several tokens
    pattern: str = ""  # how it is written, with `{}` for each operand
    loosest: tuple[int, ...] = ()  # the precedence that each operand needs to go without parentheses
    echo: tuple[str, ...] = ()  # if not empty, it is written only where the input has one of these tokens
    eager: bool = False  # it evaluates every operand, though our operator is lazy
    on_booleans: bool = False  # it is written only for boolean operands
    fractional: bool = False  # its function takes fractions


def _word(name: str, meaning: Any, params: Sequence[Sort] | None, result: Sort | None, **traits: Any) -> Word:
    is_op = isinstance(meaning, Op)
    signature = tuple(meaning.params if params is None else params), result or (meaning.result if is_op else INT)
    if traits.get("echo") is True:
        traits["echo"] = (name,)
    traits.setdefault("associative", is_op and meaning.associative)
    return Word(name, *signature, meaning=meaning, **traits)


def infix(
    name: str, meaning: Any, level: int | None = None, *, operands: int = 0, gap: str = " ", **traits: Any
) -> Word:
    """Return a binary operator that groups to the left. Operands looser than `operands` are written in parentheses."""
    level = meaning.precedence if level is None else level
    is_comparison = isinstance(meaning, Op) and meaning.precedence is Precedence.COMPARISON
    traits |= {"pattern": f"{{}}{gap}{name}{gap}{{}}", "precedence": cast(Precedence, level), "place": "infix"}
    loosest = max(level + is_comparison, operands), max(level + 1, operands)
    params = traits.pop("params", None if isinstance(meaning, Op) else (INT, INT))
    return _word(name, meaning, params, None, loosest=loosest, **traits)


def prefix(name: str, meaning: Any, level: int | None = None, **traits: Any) -> Word:
    """Return a unary operator."""
    level = meaning.precedence if level is None else level
    pattern, loosest = (f"{name} {{}}", level) if name.isalpha() else (f"{name}{{}}", TIGHTEST)  # never `--x`
    traits |= {"pattern": pattern, "loosest": (loosest,), "precedence": cast(Precedence, level), "place": "prefix"}
    return _word(name, meaning, None if isinstance(meaning, Op) else (INT,), None, **traits)


def calls(
    names: str, meaning: Any, params: Sequence[Sort] | None = None, result: Sort | None = None, **traits: Any
) -> Iterator[Word]:
    """Yield a function under each of some names."""
    count = len(meaning.params if params is None else params)
    traits |= {"loosest": (0,) * count, "precedence": cast(Precedence, TIGHTEST)}
    for name in names.split():
        yield _word(name, meaning, params, result, pattern=f"{name}({', '.join(['{}'] * count)})", **traits)


def output(
    name: str, meaning: Op, pattern: str, loosest: tuple[int, ...], level: int = TIGHTEST, **traits: Any
) -> Word:
    """Return a way to write one of our operators that is not read as a single word."""
    traits |= {"pattern": pattern, "loosest": loosest, "precedence": cast(Precedence, level), "place": "output"}
    return _word(name, meaning, None, None, **traits)


def python_operators(*operators: Op, **traits: Any) -> Iterator[Word]:
    """Yield some of our operators as the default notation has them."""
    for op in operators:
        yield (infix if len(op.params or ()) == 2 else prefix)(op.symbol, op, **traits)


def itself(operand: Any) -> Any:
    """Return the operand: the meaning of a word that changes no value."""
    return operand


def refusals(tokens: str, complaint: Complaint) -> dict[str, Complaint]:
    """Return one complaint for each of some tokens. One that ends in `(` is refused only where it is called."""
    return dict.fromkeys(tokens.split(), complaint)


@dataclass(frozen=True, eq=False)
class Notation:
    """The words of a language, and the few points in which its grammar differs from the others'."""

    title: str
    words: Sequence[Word]  # where several have one meaning, the first that applies is written
    name: str  # a regular expression for a variable's or a function's name
    symbols: str  # one for the other tokens of more than one character, comments among them
    comments: tuple[str, ...]  # what they start with
    truths: Mapping[str, bool]  # the first of each value is written
    refused: Mapping[str, Complaint]
    conditional: tuple[str, str] | None = None  # `c ? a : b`, or `a if c else b`
    has_loads: bool = True
    has_tuples: bool = True
    has_unknown_functions: bool = True
    has_booleans: bool = True  # or else a condition is an integer, and an integer a condition
    types: Mapping[str, Type] = field(default_factory=dict)
    widening: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # by frame: a wide literal, and a cast

    @cached_property
    def tokens(self) -> re.Pattern[str]:
        return re.compile(rf"""{self.symbols}|{self.name}|\.?[0-9](?:[\w.]|'\w)*|"[^"\n]*"|'[^'\n]*'|\S""")

    @cached_property
    def names(self) -> re.Pattern[str]:
        return re.compile(self.name)

    @cached_property
    def places(self) -> dict[str, dict[str, Op]]:
        """The words by their place and token. One that is just as in the default notation is our operator itself."""
        found: dict[str, dict[str, Op]] = {"infix": {}, "prefix": {}, "call": {}, "output": {}}
        for word in self.words:
            op = word.meaning
            is_ours = isinstance(op, Op) and (op.symbol, op.precedence) == (word.name, word.precedence)
            found[word.place].setdefault(word.name, cast(Op, op) if is_ours else word)
        return found

    @cached_property
    def reserved(self) -> set[str]:
        """The tokens of the grammar, which are no variable's name."""
        return {*self.places["infix"], *self.places["prefix"], *self.truths, *(self.conditional or ())}

    def is_variable(self, token: str) -> bool:
        """Tell whether a token can name a variable."""
        return bool(self.names.fullmatch(token)) and token not in self.reserved and token not in self.refused
