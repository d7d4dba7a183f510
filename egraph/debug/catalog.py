"""Finding rules by name, or by words in their source."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Unpack

from quotient.ir.errors import UsageError
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.query.options import Keywords, resolve
from quotient.rules.loader import shipped_rules
from quotient.rules.model import Rule


def find_rules(*words: str, **keywords: Unpack[Keywords]) -> list[Rule]:
    """Return the active rules that have every word in their text, their comment or their file's name, in any case."""
    for word in words:
        if not isinstance(word, str):
            raise UsageError(f"expected words to search for, got {type(word).__name__}")
    wanted = [_plain(word) for word in words]
    return [
        rule for rule in resolve(keywords, runs_rules=False).rules if all(map(_searched(rule).__contains__, wanted))
    ]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _searched(rule: Rule) -> str:
    return _plain(f"{rule.text} {rule.comment} {PurePath(rule.span.source.name).name}")


def rule_named(name: object, keywords: Mapping[str, Any]) -> Rule:
    """Return a loaded or shipped rule, even if the keywords leave it out."""
    if not isinstance(name, str):
        raise UsageError(f"expected the name of a rule, got {type(name).__name__}")
    known: dict[str, Rule] = {
        rule.name: rule for rule in (*shipped_rules(), *resolve({**keywords, "disable": None}).rules)
    }
    if name not in known:
        hint = did_you_mean(name, known) or "`quotient rules` lists them, and --rules loads a file of your own"
        raise UsageError(f"no rule is named `{brief(name)}`; {hint}")
    return known[name]


def rule_to_json(rule: Rule) -> dict[str, Any]:
    return {
        "name": rule.name,
        "stage": rule.stage.value,
        "lhs": str(rule.lhs),
        "rhs": str(rule.rhs),
        "guard": None if rule.guard is None else str(rule.guard),
        "unless": None if rule.unless is None else str(rule.unless),
        "replacing": rule.replacing,
        "both_ways": rule.both_ways,
        "file": rule.span.source.name,
        "line": rule.span.line,
        "source": rule.text,
        "comment": rule.comment,
    }
