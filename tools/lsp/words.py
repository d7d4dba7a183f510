"""The part that each word of a statement plays, found without parsing it, since it may be half typed.

Most keywords are free as names, so a word's spelling does not tell. Its place does: operands and operators alternate,
and a word that follows a whole operand can only be a keyword. In `test by + 1 => 1 + by by swap`, the third `by` is
the only one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from quotient.ir import names
from quotient.ir.errors import LimitError
from quotient.ir.lexer import END, Tokens
from quotient.ir.source import Source, Span
from quotient.rules.layout import Statement, statements
from quotient.rules.model import Stage

MODIFIERS = (*(stage.value for stage in Stage if stage is not Stage.PLAIN), "replacing")
_LAST_WORDS = ("stays", "commutative", "impure", "external")  # keywords that no operand follows
_PREFIXES = ("not", "let", "lambda")
_RULE_NAME = re.compile(r"[^\s:#,]+")


class Role(Enum):
    START = auto()  # a statement's first word, and those up to `rule`
    KEYWORD = auto()
    NEW_NAME = auto()  # what the statement defines
    CITED_RULE = auto()
    SORT = auto()
    PARAMETER = auto()
    OPERATOR = auto()  # a name that is called or swapped
    VARIABLE = auto()
    FILE = auto()
    LITERAL = auto()
    SYMBOL = auto()


class Word(NamedTuple):
    role: Role
    span: Span

    @property
    def text(self) -> str:
        return self.span.text


class Reading(NamedTuple):
    """A statement and its words."""

    statement: Statement
    kind: str  # its keyword, without modifiers
    words: list[Word]

    @property
    def name(self) -> Word | None:
        return next((word for word in self.words if word.role is Role.NEW_NAME), None)

    def at(self, offset: int) -> Word | None:
        """Return the word under a cursor. One that ends there counts, and comes before a symbol."""
        touching = [word for word in reversed(self.words) if word.span.start <= offset <= word.span.end]
        return min(touching, key=lambda word: word.role is Role.SYMBOL, default=None)


def statement_at(source: Source, offset: int) -> Reading | None:
    return next((read(found) for found in statements(source) if found.span.start <= offset <= found.span.end), None)


def read(statement: Statement) -> Reading:
    whole = statement.span
    try:
        tokens = Tokens(whole.source, whole.start, whole.end, comments=True)
    except LimitError:
        return Reading(statement, "", [])
    first = next(at for at, text in enumerate(tokens.texts) if text not in MODIFIERS)
    kind = tokens.texts[first]
    words = [Word(Role.START, tokens.span(at)) for at in range(first + (kind != END))]
    return Reading(statement, kind, [*words, *_after_keyword(tokens, first + 1, kind)] if kind != END else words)


def _after_keyword(tokens: Tokens, at: int, kind: str) -> Iterator[Word]:
    texts = tokens.texts
    if kind == "include":
        if texts[at] != END:
            yield Word(Role.FILE, tokens.span(at))
        return
    if kind in ("rule", "dual") and texts[at] not in (END, ":", ","):
        name, at = _rule_name(tokens, at)
        yield Word(Role.NEW_NAME, name)
    elif kind in ("sort", "op", "property") and _is_name(texts[at]):
        yield Word(Role.NEW_NAME, tokens.span(at))
        at += 1
    in_signature, wants_operand = kind in ("op", "property"), True
    while (text := texts[at]) != END:
        previous = texts[at - 1]
        if not _is_name(text):
            role = Role.LITERAL if text[0] in "0123456789\"'?" else Role.SYMBOL
            in_signature = in_signature and text != ")"
            wants_operand = role is Role.SYMBOL and text not in (")", "]") and not (kind == "dual" and text == ":")
        elif in_signature or (previous == "->" and kind in ("op", "property")):
            role, wants_operand = Role.PARAMETER if texts[at + 1] == ":" else Role.SORT, False
        elif kind == "dual":
            role = Role.OPERATOR if previous in ("swap", "with", ",") else Role.KEYWORD
        elif not wants_operand or text in _PREFIXES or (kind == "property" and previous == "merge"):
            role, wants_operand = Role.KEYWORD, text not in _LAST_WORDS
        else:
            role = Role.LITERAL if text in names.KEYWORDS else Role.OPERATOR if texts[at + 1] == "(" else Role.VARIABLE
            wants_operand = False
        yield Word(role, tokens.span(at))
        at += 1
        if kind == "test" and role is Role.KEYWORD and text == "by" and texts[at] not in (END, ":", ","):
            name, at = _rule_name(tokens, at)
            yield Word(Role.CITED_RULE, name)
            wants_operand = False


def _is_name(text: str) -> bool:
    return text[:1] in ("$", "`") or text[:1].isidentifier()


def _rule_name(tokens: Tokens, at: int) -> tuple[Span, int]:
    """Return a kebab-case name, which is several tokens, and the place of the token after it."""
    found = _RULE_NAME.match(tokens.source.text, tokens.starts[at])
    assert found
    while tokens.texts[at] != END and tokens.starts[at] < found.end():
        at += 1
    return Span(tokens.source, *found.span()), at
