"""Rules, as their files have them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from quotient.proof.model import place_of
from quotient.rules.model import Rule, Stage
from quotient.tools.render.lines import Lines, printable

RULE = "bold cyan"
_FEW = 5


def place(rule: Rule) -> str:
    return printable(place_of(rule.span.source.name, rule.span.line))


def show_rules(lines: Lines, rules: Sequence[Rule]) -> None:
    """Print a few rules as their files have them, or many with one entry each under the file's name."""
    if lines.whole or len(rules) <= _FEW:
        for rule in rules:
            show_source(lines, rule)
        return
    for file, group in groupby(rules, lambda rule: place(rule).rpartition(":")[0]):
        lines.put((file, "bold"))
        for rule in group:
            stage = "" if rule.stage is Stage.PLAIN else f"{rule.stage.value} "
            lines.put((f"{rule.span.line:4}  ", "dim"), stage, (rule.name, RULE), ": ", _body(rule))


def _body(rule: Rule) -> str:
    code = " ".join(line.strip() for line in rule.text.splitlines() if not line.lstrip().startswith("#"))
    return printable(code.partition(":")[2].strip())


def show_source(lines: Lines, rule: Rule, comment: bool = True) -> None:
    lines.put((place(rule) + (f" (the dual of {rule.dual_of})" if rule.dual_of else ""), "dim"))
    for line in rule.comment.splitlines() if comment else ():
        lines.put((printable(f"# {line}"), "dim"), indent=2)
    for number, line in enumerate(map(printable, rule.text.splitlines())):
        text = Text(line.lstrip())
        if not number and (end := text.plain.find(":")) >= len(rule.name):
            start = text.plain.rfind(rule.name, 0, end)
            text.stylize(RULE, start, start + len(rule.name))
        lines.put(text, indent=2 + (4 if number else 0))
