"""What the word under the pointer means, in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from quotient.ir import ops
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr, postorder
from quotient.ir.grammar import Context, Reader
from quotient.ir.inference import Inference
from quotient.ir.lexer import Tokens
from quotient.rules.duals import signature
from quotient.rules.loader import Draft, is_shipped
from quotient.tools.lsp import glossary
from quotient.tools.lsp.definitions import RULES, defining, shipped
from quotient.tools.lsp.findings import Findings
from quotient.tools.lsp.words import Reading, Role, Word

_INFIX = {op.symbol: op for op in ops.BUILTIN.values() if op.symbol and op not in (ops.NEG, ops.IS)}


def hover(draft: Draft, findings: Findings, reading: Reading, word: Word) -> str:
    """Return the text for a word, which is empty if there is nothing to say."""
    return "\n\n".join(filter(None, _paragraphs(draft, findings, reading, word)))


def _paragraphs(draft: Draft, findings: Findings, reading: Reading, word: Word) -> Iterator[str]:
    text = word.text
    if target := defining(draft, reading, word):
        if target.kind in RULES:
            yield from _about_rule(draft, findings, target)
        else:
            yield from (_code(target.statement.span.text), _plain(target.statement.comment))
    elif word.role in (Role.VARIABLE, Role.PARAMETER):
        sort = _sort_of(draft, reading, text)
        yield _code(f"{text}: {'any sort' if sort == ops.SAME else sort}" if sort else text)
        if reading.kind in ("rule", "fact"):
            yield f"A pattern variable, which stands for {'a literal' if text[0] == '$' else 'any term'}."
    elif word.role is Role.SORT:
        yield glossary.SORTS.get(text, "")
    elif word.role is Role.OPERATOR and text in glossary.FUNCTIONS:
        yield from (_built_in(text, ops.FUNCTIONS[text]) if text in ops.FUNCTIONS else "", glossary.FUNCTIONS[text])
    elif word.role is Role.SYMBOL and text in _INFIX:
        before = reading.words[reading.words.index(word) - 1]
        follows_operand = before.role in (Role.VARIABLE, Role.LITERAL) or before.text in (")", "]")
        op = ops.NEG if text == "-" and not follows_operand and reading.kind != "dual" else _INFIX[text]
        yield from (_built_in(f"{text} ", op), glossary.FUNCTIONS.get(op.name, ""))
    elif word.role in (Role.START, Role.KEYWORD):
        yield glossary.KEYWORDS.get("merge" if text in ("min", "max") and reading.kind == "property" else text, "")
    else:
        yield glossary.SYMBOLS.get(text, "")


def _about_rule(draft: Draft, findings: Findings, reading: Reading) -> Iterator[str]:
    whole = reading.statement.span
    loaded = (rule for rule in (*draft.rules, *shipped()) if rule.span.start == whole.start)
    rule = next((rule for rule in loaded if rule.span.source == whole.source), None)
    yield _code(rule.text if rule else whole.text)
    yield _plain(rule.comment if rule else reading.statement.comment)
    if rule and rule.dual_of:
        yield f"The dual of `{rule.dual_of}`."
    if rule and (found := findings.verdict_of(draft, rule)):
        yield f"**{found.kind}**" + (f": {_plain(found.message)}" if found.message else "")
    elif rule and is_shipped(rule) and whole.source not in draft.sources:
        yield "A shipped rule."
    else:
        yield "Not checked as it stands: it is verified when it has no errors and the file is saved."


def _built_in(name: str, op: ops.Op) -> str:
    return _code(f"{name}{signature(op)} cost {op.cost}{' commutative' * op.commutative}")


def _sort_of(draft: Draft, reading: Reading, name: str) -> str | None:
    words = reading.words
    for at, word in enumerate(words[:-2]):
        if word.role is Role.PARAMETER and word.text == name:
            return words[at + 2].text
    nodes = postorder(*_expressions(draft, reading))
    return next((node.sort for node in nodes if node.op is ops.VAR and node.value == name.strip("`")), None)


def _expressions(draft: Draft, reading: Reading) -> list[Expr]:
    """Return the parts of a statement. Of a rule that does not load, that is its left side, if that can be read."""
    whole = reading.statement.span
    for rule in (*draft.rules, *draft.rules.facts):
        if (rule.span.source, rule.span.start) == (whole.source, whole.start):
            return [part for part in (rule.lhs, rule.rhs, rule.guard, rule.unless) if part is not None]
    for test in draft.rules.tests:
        if (test.span.source, test.span.start) == (whole.source, whole.start):
            return [part for part in (test.expr, test.expected, *test.assumptions) if part is not None]
    opening = ":" if reading.kind == "rule" else "fact"
    if start := next((word.span.end for word in reading.words if word.text == opening), None):
        with suppress(QuotientError):
            operators = {op.name: op for op in draft.rules.operators}
            reader = Reader(Tokens(whole.source, start, whole.end, comments=True), operators)
            root, inference = reader.expression(Context.PATTERN), Inference(pattern=True)
            inference.add(reader)
            return [inference.build(reader)[root]]
    return []


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}quotient\n{text}\n{fence}"


def _plain(text: str) -> str:
    """Return a user's text with no markup but its code spans, so that `a * b * c` and `<img>` show as written."""
    escaped = re.sub(r"(?<!`)(`[^`\n]+`)(?!`)|([\\`*_<>\[\]&#~|])", lambda found: found[1] or f"\\{found[2]}", text)
    return escaped.replace("\n", "  \n")
