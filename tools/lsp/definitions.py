"""Where names are defined. A faulty statement defines its name too, so the text is read and not the rule set."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from quotient.ir.errors import QuotientError
from quotient.ir.lexer import Tokens
from quotient.ir.source import Source, Span
from quotient.rules.layout import statements
from quotient.rules.loader import Draft, shipped_rules
from quotient.rules.model import RuleSet
from quotient.tools.lsp.words import Reading, Role, Word, read

RULES, OPERATORS, SORTS = ("rule", "dual"), ("op", "property"), ("sort",)


def shipped() -> RuleSet:
    """Return the shipped rules, or none while one of their files has a mistake."""
    try:
        return shipped_rules()
    except QuotientError:
        return RuleSet()


def defined(draft: Draft, kinds: tuple[str, ...], before: Span | None = None) -> dict[str, Reading]:
    """Return the statements of some kinds by the name that each defines. Rules include the shipped ones.

    With `before`, a place in the draft's own file, leave out what stands or is included below it.
    """
    others = dict.fromkeys(rule.span.source for rule in shipped()) if kinds == RULES else {}
    found: dict[str, Reading] = {}
    for source in (*draft.sources, *others):
        for reading in _readings(source):
            is_in_scope = before is None or in_own_file(draft, reading.statement.span).start < before.start
            if is_in_scope and reading.kind in kinds and reading.name:
                found.setdefault(reading.name.text, reading)
    return found


def in_own_file(draft: Draft, span: Span) -> Span:
    """Return a place in the draft's own file as it is, and for one in another file, the include that leads there."""
    while span.source.name != draft.sources[0].name:
        span = draft.included_at[span.source.name]
    return span


def defining(draft: Draft, reading: Reading, word: Word) -> Reading | None:
    """Return the statement that defines the rule, operator, property or sort that a word names."""
    if word.role is Role.NEW_NAME:
        return reading
    kinds = {Role.CITED_RULE: RULES, Role.OPERATOR: OPERATORS, Role.SORT: SORTS}.get(word.role)
    return defined(draft, kinds).get(word.text) if kinds else None


def definition(draft: Draft, reading: Reading, word: Word) -> Span | None:
    """Return where a word leads: to a definition, an included file, a dual's original or a variable's first use."""
    if word.role is Role.FILE:
        return next(_included(word.span), None)
    if word.role in (Role.VARIABLE, Role.PARAMETER):
        uses = (other for other in reading.words if other.role in (Role.VARIABLE, Role.PARAMETER))
        return next(other.span for other in uses if other.text == word.text)
    if reading.kind == "dual" and word.role in (Role.START, Role.NEW_NAME, Role.KEYWORD):
        above = [other for other in _readings(word.span.source) if other.statement.span.start < word.span.start]
        target = next((other for other in reversed(above) if other.kind == "rule"), None)
    else:
        target = defining(draft, reading, word)
    return target.name.span if target and target.name else None


def _included(name: Span) -> Iterator[Span]:
    with suppress(QuotientError, OSError):
        path = Path(name.source.name).parent / Tokens(name.source, name.start, name.end).unquoted(0)
        if path.is_file():
            yield Span(Source(str(path), "", str(path.resolve())), 0, 0)


@lru_cache(maxsize=64)
def _readings(source: Source) -> list[Reading]:
    return [read(statement) for statement in statements(source)]
