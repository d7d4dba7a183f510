"""How names, strings and integers are spelt, for the parser and the printer alike."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from decimal import Decimal

from quotient.ir import ops

KEYWORDS = frozenset(
    {"and", "or", "not", "let", "in", "lambda", "if", "else", "True", "False", "true", "false", "None", "Any"}
)
# These are ordinary variables unless a `(` follows.
BUILTIN_CALLS = frozenset({*ops.FUNCTIONS, "mark", "any", "known"})

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_SIMPLE_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_INNER_UNDERSCORE = re.compile(r"(?<=[^_])_(?=[^_])")
_LONG_NAME = 5  # below this, one wrong letter is usually another real name: sin, map, mask, gelu


def is_plain(name: str) -> bool:
    """Tell whether the name can be written without backticks."""
    return name.isidentifier() and name not in KEYWORDS


def quote(text: str, mark: str) -> str:
    return mark + "".join(_escaped(char, mark) for char in text) + mark


def _escaped(char: str, mark: str) -> str:
    if char in (mark, "\\"):
        return "\\" + char
    if char.isprintable():
        return char
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def unescape(body: str) -> str:
    """Return the text meant by what stands between two quotes. Raises ValueError with a bad escape."""

    def meaning(match: re.Match[str]) -> str:
        code = match[1]
        if code in _SIMPLE_ESCAPES:
            return _SIMPLE_ESCAPES[code]
        if len(code) == 1 or int(code[1:], 16) > sys.maxunicode:
            raise ValueError(match[0])
        return chr(int(code[1:], 16))

    return _ESCAPE.sub(meaning, body)


def integer_text(value: int) -> str:
    # Decimal is not subject to Python's limit on the digits of a conversion.
    return str(value) if value.bit_length() < 2000 else str(Decimal(value))


def integer_value(digits: str) -> int:
    return int(digits) if len(digits) < 600 else int(Decimal(digits))


def misspelt(name: str, declared: Iterable[str] = ()) -> str | None:
    """Return the built-in or declared function of which `name` is clearly a misspelling, if there is one."""
    written = _folded(name)
    for candidate in (*declared, *ops.FUNCTIONS, "mark"):
        meant = _folded(candidate)
        if len(meant) >= 3 and abs(len(meant) - len(written)) <= 1 and _is_slip(written, meant):
            return candidate
    return None


def _folded(name: str) -> str:
    return _INNER_UNDERSCORE.sub("", name).casefold()


def _is_slip(written: str, meant: str) -> bool:
    if written == meant:
        return True
    common = min(len(written), len(meant))
    at = next((i for i in range(common) if written[i] != meant[i]), common)
    got, wanted = written[at:], meant[at:]
    swapped = got[:2] == wanted[1::-1] and got[2:] == wanted[2:]
    doubled = at > 0 and got == written[at - 1] + wanted and got[0].isalpha()
    if swapped or doubled:
        return True
    # A digit or an underscore names a relative, not a slip: conv2d and conv3d, select and select_.
    if len(meant) < _LONG_NAME or not (got[:1] + wanted[:1]).isalpha():
        return False
    return got[1:] in (wanted, wanted[1:]) or got == wanted[1:]
