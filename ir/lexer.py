"""Text to tokens. Any text has tokens: what is wrong with one is found by whoever tries to use it."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import islice

from quotient.ir import limits, names
from quotient.ir.errors import LimitError, ParseError
from quotient.ir.source import Diagnostic, Source, Span

END = ""  # the token after the last

_QUOTED = "|".join(rf"{mark}[^{mark}\\\n]*(?:\\.[^{mark}\\\n]*)*{mark}?" for mark in "\"'`")
# A word takes in every non-ASCII character, because `\w` leaves out the combining marks of many scripts.
_WORD_START = r"[^\s\x00-@\[-^`{-\x7f]"  # A-Z, a-z, _ and non-ASCII
_WORD_PART = r"[^\s\x00-/:-@\[-^`{-\x7f]"  # those and 0-9
_TOKEN = re.compile(
    rf"""
      [+%(),]
    | \$? {_WORD_START} {_WORD_PART}*
    | \.? [0-9] [0-9A-Za-z_.]*
    | <=> | [<>=!]= | => | -> | // | && | \|\| | \*\* | << | >>
    | {_QUOTED}
    | \# [^\n]*
    | \S
    """,
    re.VERBOSE,
)
_MAX_TOKENS = 4 * limits.MAX_NODES


class Tokens:
    """The tokens of part of a source. Their places are worked out only when a message needs one."""

    pattern = _TOKEN  # another notation has its own

    def __init__(self, source: Source, start: int = 0, end: int | None = None, *, comments: bool = False) -> None:
        self.source = source
        self._range = (start, len(source.text) if end is None else end)
        self._comments = comments
        if self._range[1] - start > limits.MAX_FILE_BYTES:
            raise LimitError(f"the text is longer than the limit of {limits.MAX_FILE_BYTES:,} characters")
        is_long = self._range[1] - start > _MAX_TOKENS
        if is_long and any(islice(self.pattern.finditer(source.text, *self._range), _MAX_TOKENS, None)):
            raise LimitError(f"the text has more than the limit of {_MAX_TOKENS:,} tokens")
        self.texts: list[str] = self.pattern.findall(source.text, *self._range)
        if comments and source.text.find("#", *self._range) >= 0:
            self.texts = [text for text in self.texts if text[0] != "#"]
        if len(self.texts) > limits.MAX_DEPTH and self.texts.count("(") - self.texts.count(")") > limits.MAX_DEPTH:
            raise LimitError(f"the text leaves more brackets open than the limit of {limits.MAX_DEPTH:,} on its depth")
        self.texts.append(END)

    @cached_property
    def starts(self) -> list[int]:
        matches = self.pattern.finditer(self.source.text, *self._range)
        starts = [match.start() for match in matches if not (self._comments and match[0][0] == "#")]
        return [*starts, starts[-1] + len(self.texts[-2]) if starts else self._range[0]]

    def start(self, at: int) -> int:
        """`starts[at]`, but quick where no comment hides what comes before the token."""
        text, place = self.source.text, self._range[0]
        if self._comments and text.find("#", *self._range) >= 0:
            return self.starts[at]
        for token in self.texts[:at]:
            place = text.index(token, place) + len(token)
        return text.index(self.texts[at], place)

    def span(self, first: int, last: int | None = None) -> Span:
        """From the start of one token to the end of another."""
        last = first if last is None else last
        return Span(self.source, self.starts[first], self.starts[last] + len(self.texts[last]))

    def error(self, at: int, message: str, hint: str = "") -> ParseError:
        return ParseError(Diagnostic(message, self.span(at), hint))

    def unquoted(self, at: int) -> str:
        """The content of a string, or of a name in backticks."""
        text = self.texts[at]
        body = text[1:-1]
        if len(text) < 2 or text[-1] != text[0] or (len(body) - len(body.rstrip("\\"))) % 2:
            raise self.error(at, f"this {text[0]} is never closed", f"end it with {text[0]} on the same line")
        try:
            return names.unescape(body)
        except ValueError as error:
            raise self.error(at, f"unknown escape `{error}`", "write `\\\\` for a backslash") from None

    def integer(self, at: int) -> int:
        """The value of a token that starts with a digit."""
        text = self.texts[at]
        if len(text) > limits.MAX_DIGITS:
            raise _too_many_digits()
        if text.isdigit() and (text[0] != "0" or len(text) == 1):
            return names.integer_value(text)
        try:
            value = int(text, 0)
        except ValueError:
            raise self.error(at, *_bad_number(text)) from None
        if value > limits.MAX_LITERAL:
            raise _too_many_digits()
        return value


def _too_many_digits() -> LimitError:
    return LimitError(f"a literal has more than the limit of {limits.MAX_DIGITS:,} digits")


def _bad_number(text: str) -> tuple[str, str]:
    if whole := re.fullmatch(r"([0-9]+)\.0*[fF]?", text):
        return "floats are not supported, only integers", f"write `{brief(whole[1])}`"
    if "." in text or re.fullmatch(r"[0-9]+[eE][0-9]*", text):
        return "floats are not supported, only integers", "scale to integers: `x * 3 // 2` for `x * 1.5`"
    if text.isdigit():
        return "an integer cannot start with 0", f"write `{brief(text.lstrip('0'))}`, or start with `0o` for octal"
    if suffixed := re.fullmatch(r"([0-9]+)(?:[uU]?(?:L|LL|ll)|[iu](?:8|16|32|64))", text):
        return "integers have no width, and take no suffix", f"write `{brief(suffixed[1])}`"
    if product := re.fullmatch(r"([0-9]+)([A-Za-z]\w*)", text):
        return f"`{brief(text)}` is neither a number nor a name", f"write `{brief(product[1])} * {brief(product[2])}`"
    return f"`{brief(text)}` is not a number", ""


def brief(text: str) -> str:
    """Text cut down to fit in a one-line message."""
    shown = "".join(char if char.isprintable() else " " for char in " ".join(text[:200].split()))
    return shown if len(shown) <= 40 and len(text) <= 200 else shown[:37] + "..."
