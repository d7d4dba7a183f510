"""What to say about a token that does not belong where it stands."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction

from quotient.ir.errors import ParseError
from quotient.ir.lexer import END, Tokens, brief
from quotient.ir.source import Diagnostic, Span

_POWER = "write a power as a product: `x * x`"
_DECIMAL = re.compile(r"(?=\.?[0-9])[0-9]{0,30}(?:\.[0-9]{0,30})?(?:[eE][-+]?[0-9]{1,2})?(?![\w.])")
_SELECT = "write `select(condition, a, b)`"
AMBIGUOUS_DIVISION = (
    "`/` is ambiguous",
    "write `a // b` to round down, or `truncdiv(a, b)` to round toward zero as C does",
)

# Operators of other languages, where one of ours was due.
_FOREIGN = {
    "/": AMBIGUOUS_DIVISION,
    "is": ("`is` can stand only in a guard", "write `==` to compare"),
    "**": ("there is no operator `**`", _POWER),
    "=": ("`=` is not a comparison", "write `==`"),
    "?": ("there is no operator `? :`", _SELECT),
    "if": ("there is no `if` expression", _SELECT),
    "else": ("there is no `if` expression", _SELECT),
    "=>": ("`=>` cannot stand here", "write `>=` to compare, or `not a or b` for an implication"),
    ".": ("a plain name cannot hold `.`", "put the whole name between backticks: `threadIdx.x`"),
}
_OPERAND_HINTS = {
    "+": "there is no unary `+`: leave it out",
    "[": "group with `(` and `)`",
    "{": "group with `(` and `)`",
    "$": "a literal variable is `$` and then a name: `$c`",
}
_LOOKALIKES = {
    "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{FIGURE DASH}": "-",
    "\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}\N{DOT OPERATOR}\N{ASTERISK OPERATOR}\N{BULLET}": "*",
    "\N{DIVISION SIGN}\N{DIVISION SLASH}\N{FRACTION SLASH}": "//",
    "≤⩽≦": "<=",
    "≥⩾≧": ">=",
    "≠": "!=",
    "≡": "==",
    "\N{LOGICAL AND}": "and",
    "\N{LOGICAL OR}": "or",
    "¬": "not",
    "→⇒⟹": "=>",
    "↔⇔⟺": "<=>",
    "“”„\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}": '"',
    "⌊⌋": "a // b",
    "⌈⌉": "ceildiv(a, b)",
}


def unexpected(tokens: Tokens, at: int, wanted: str, hint: str = "") -> ParseError:
    """Return the error for finding this token where `wanted` is due."""
    text = tokens.texts[at]
    if stray := stray_character(tokens, at):
        return stray
    found = "the end" if text == END else f"`{brief(text)}`"
    return tokens.error(at, f"expected {wanted}, found {found}", hint)


def not_an_operand(tokens: Tokens, at: int) -> ParseError:
    text = tokens.texts[at]
    hint = _OPERAND_HINTS.get(text, "")
    if text.isidentifier():
        hint = f"`{text}` is a keyword: to use it as a name, put it between backticks"
    elif text[:1] == "'":
        hint = "put a string between double quotes, and an unusual name between backticks"
    return unexpected(tokens, at, "an expression", hint)


def not_an_operator(tokens: Tokens, at: int, wanted: str, hint: str = "") -> ParseError:
    """Return the error for a token that follows a whole expression and neither continues nor ends it."""
    text = tokens.texts[at]
    if text == "=" and tokens.texts[at + 1] == "<":
        return tokens.error(at, "there is no operator `=<`", "write `<=`")
    if text in _FOREIGN:
        return tokens.error(at, *_FOREIGN[text])
    if text == ")":
        return tokens.error(at, "this `)` closes nothing") if "`in`" not in wanted else unexpected(tokens, at, wanted)
    if text in ("mod", "div"):
        hint = "write `%`" if text == "mod" else "write `//`"
    elif text == ",":
        hint = hint or "join conditions with `and`, or put a tuple in parentheses"
    elif text.isidentifier() and tokens.texts[at - 1][:1] == '"':
        hint = 'a `"` may be missing earlier; within a string, write `\\"`'
    elif text.isidentifier() or text.isdigit():
        hint = hint or "an operator may be missing before it"
    return unexpected(tokens, at, wanted, hint)


def decimal_for_rational(tokens: Tokens, at: int) -> ParseError | None:
    """Return the error for a number such as `0.5` or `1e-3` where there are rationals, if the token starts one."""
    start = tokens.starts[at]
    found = _DECIMAL.match(tokens.source.text, start)
    if found is None or found[0].isdigit():
        return None
    span, hint = Span(tokens.source, start, found.end()), f"write `{brief(str(Fraction(found[0])))}`"
    return ParseError(Diagnostic("floats are not supported, only integers and exact rationals", span, hint))


def stray_character(tokens: Tokens, at: int) -> ParseError | None:
    """Return the error for the token's first character that is no part of the language, if it has one."""
    text = tokens.texts[at]
    if text[:1] in "\"'`#":
        return None
    for offset, char in enumerate(text):
        in_name = ("_" + char if offset else char).isidentifier()
        if not (char.isascii() and char.isprintable()) and not in_name:
            start = tokens.starts[at] + offset
            shown = f"`{char}` " if char.isprintable() else ""
            title = f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip()
            span = Span(tokens.source, start, start + 1)
            return ParseError(Diagnostic(f"unexpected character {shown}({title})", span, _replacement(char)))
    return None


def _replacement(char: str) -> str:
    for lookalikes, meant in _LOOKALIKES.items():
        if char in lookalikes:
            return f"write `{meant}`"
    if "SUPERSCRIPT" in unicodedata.name(char, ""):
        return _POWER
    if (plain := unicodedata.normalize("NFKC", char)) != char and plain.isascii():
        return f"write `{plain}`"
    if char == "\N{REPLACEMENT CHARACTER}" or unicodedata.category(char) == "Cs":
        return "the text was probably saved in another encoding: use UTF-8"
    return "put a name that holds it between backticks" if char.isprintable() else "it is invisible: delete it"


def did_you_mean(name: str, candidates: Iterable[str], suffix: str = "") -> str:
    """Return a hint that names the closest candidate; empty if none is close."""
    folded = {candidate.casefold(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name[:200].casefold(), folded, n=1)
    return f"did you mean `{folded[close[0]]}{suffix}`?" if close else ""
