"""What may be written at the cursor. A letter is put there, and the part that it would play decides."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind

from quotient.ir import ops
from quotient.ir.source import Span
from quotient.rules.loader import Draft
from quotient.rules.statements import KEYWORDS
from quotient.tools.lsp import glossary
from quotient.tools.lsp.definitions import OPERATORS, RULES, SORTS, defined
from quotient.tools.lsp.words import MODIFIERS, Reading, Role, Word, statement_at

_CLAUSES = {
    "rule": ("if", "unless", "and", "or", "is"),
    "fact": ("if", "and", "or", "is"),
    "test": ("stays", "assuming", "by", "and", "or"),
    "op": ("cost", "commutative", "impure", "external"),
    "property": ("merge",),
}


class Choice(NamedTuple):
    text: str
    kind: Kind
    detail: str = ""


def completions(draft: Draft, offset: int) -> tuple[Span, list[Choice]]:
    """Return what is typed so far of the word at the cursor, and what may take its place."""
    source = draft.sources[0]
    typed = replace(source, text=f"{source.text[:offset]}x{source.text[offset:]}")
    reading = statement_at(typed, offset)
    words = reading.words if reading else []
    word = next((word for word in words if word.span.start <= offset < word.span.end), None)
    if reading is None or word is None:  # in a comment
        return Span(source, offset, offset), []
    if word.role is Role.FILE:
        start = max(word.span.start, source.text.rfind("/", word.span.start, offset)) + 1
        folder = Path(source.name).parent / source.text[word.span.start + 1 : start]
        is_quoted = word.text[0] in "\"'"
        return Span(source, min(start, offset), offset), list(_files(folder, source.name)) if is_quoted else []
    return Span(source, word.span.start, offset), list(dict.fromkeys(_choices(draft, reading, word)))


def _choices(draft: Draft, reading: Reading, word: Word) -> Iterator[Choice]:
    before = reading.words[: reading.words.index(word)]
    whole = reading.statement.span
    if word.role is Role.START:
        has_stage = any(other.text != "replacing" for other in before)
        more = [text for text in MODIFIERS if text == "replacing" or not has_stage]
        yield from _keywords(_unused(["rule", *more], before) if before else KEYWORDS)
    elif word.role is Role.CITED_RULE:
        yield from _named(defined(draft, RULES), Kind.Reference)
    elif word.role is Role.SORT:
        yield from _named(defined(draft, SORTS, whole), Kind.Class)
        yield from (Choice(name, Kind.Class, meaning) for name, meaning in glossary.SORTS.items())
    elif word.role is Role.KEYWORD:
        if reading.kind == "dual":
            yield from _keywords(["swap" if before[-1].text == ":" else "with"])
        elif before[-1].text == "merge":
            yield from _keywords(["min", "max"])
        else:
            yield from _keywords(_unused(_CLAUSES.get(reading.kind, ()), before))
    elif word.role in (Role.VARIABLE, Role.OPERATOR):
        operators = defined(draft, OPERATORS, whole)
        if reading.kind == "fact" and len(before) == 1:
            yield from _named({name: op for name, op in operators.items() if op.kind == "property"}, Kind.Function)
            return
        for other in reading.words:
            if other is not word and other.role in (Role.VARIABLE, Role.PARAMETER):
                yield Choice(other.text, Kind.Variable)
        yield from _named(operators, Kind.Function)
        in_guard = any(other.role is Role.KEYWORD and other.text in ("if", "unless") for other in before)
        for name in [*ops.FUNCTIONS, *["known"] * in_guard, *["mark"] * (reading.kind != "dual")]:
            yield Choice(name, Kind.Function, glossary.FUNCTIONS[name])
        yield from _keywords(["True", "False", *(() if reading.kind == "dual" else ("not", "let", "lambda"))])


def _unused(keywords: Iterable[str], before: list[Word]) -> list[str]:
    used = {word.text for word in before if word.role in (Role.START, Role.KEYWORD)} - {"and", "or", "is"}
    return [keyword for keyword in keywords if keyword not in used]


def _keywords(words: Iterable[str]) -> Iterator[Choice]:
    return (Choice(word, Kind.Keyword, glossary.KEYWORDS.get(word, "")) for word in words)


def _named(statements: dict[str, Reading], kind: Kind) -> Iterator[Choice]:
    return (Choice(name, kind, " ".join(found.statement.span.text.split())) for name, found in statements.items())


def _files(folder: Path, own: str) -> Iterator[Choice]:
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
        if name.endswith(".rules") and folder / name != Path(own):
            yield Choice(name, Kind.File)
        elif not name.startswith(".") and os.path.isdir(folder / name):
            yield Choice(name, Kind.Folder)
