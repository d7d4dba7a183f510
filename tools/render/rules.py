"""Rules, as their files have them."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from quotient.ir.source import Span
from quotient.proof.model import place_of
from quotient.rules.model import Rule, Stage
from quotient.tools.render.lines import Lines, printable

RULE = "bold cyan"
_FEW = 5


def place(span: Span) -> str:
    return printable(place_of(span.source.name, span.line))


def show_rules(lines: Lines, rules: Sequence[Rule], properties: Sequence[Span] = ()) -> None:
    """Print a few rules as their files have them, or many with one entry each under the file's name."""
    if lines.whole or len(rules) <= _FEW:
        for span in properties:
            lines.put((place(span), "dim"))
            lines.put(_code(span.text), indent=2)
        for rule in rules:
            show_source(lines, rule)
        return
    entries = [(rule.span, _entry(rule)) for rule in rules] + [(span, Text(_code(span.text))) for span in properties]
    by_file: dict[str, list[tuple[Span, Text]]] = {}
    for span, text in entries:
        by_file.setdefault(place(span).rpartition(":")[0], []).append((span, text))
    for file, group in by_file.items():
        lines.put((file, "bold"))
        for span, text in sorted(group, key=lambda entry: entry[0].line):
            lines.put((f"{span.line:4}  ", "dim"), text)


def _entry(rule: Rule) -> Text:
    if rule.is_fact:
        return Text(_code(rule.text))
    words = "replacing " * rule.replacing + ("" if rule.stage is Stage.PLAIN else f"{rule.stage.value} ")
    return Text.assemble(words, (rule.name, RULE), ": ", _code(rule.text).partition(":")[2].strip())


def _code(text: str) -> str:
    return printable(" ".join(line.strip() for line in text.splitlines() if not line.lstrip().startswith("#")))


def show_source(lines: Lines, rule: Rule, comment: bool = True) -> None:
    lines.put((place(rule.span) + (f" (the dual of {rule.dual_of})" if rule.dual_of else ""), "dim"))
    for line in rule.comment.splitlines() if comment else ():
        lines.put((printable(f"# {line}"), "dim"), indent=2)
    for number, line in enumerate(map(printable, rule.text.splitlines())):
        text = Text(line.lstrip())
        if not (number or rule.is_fact) and (end := text.plain.find(":")) >= len(rule.name):
            start = text.plain.rfind(rule.name, 0, end)
            text.stylize(RULE, start, start + len(rule.name))
        lines.put(text, indent=2 + (4 if number else 0))
