"""Finding rules by name, or by words in their source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, Unpack

from quotient.ir.declared import Property
from quotient.ir.errors import UsageError
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.ir.source import Span
from quotient.query.options import Keywords, resolve
from quotient.rules.loader import shipped_rules
from quotient.rules.model import Rule


def find_rules(*words: str, **keywords: Unpack[Keywords]) -> list[Rule]:
    """Return the active rules that have every word in their text, their comment or their file's name, in any case."""
    for word in words:
        if not isinstance(word, str):
            raise UsageError(f"expected words to search for, got {type(word).__name__}")
    return [
        rule for rule in resolve(keywords, runs_rules=False).rules if _has(words, rule.span, rule.text, rule.comment)
    ]


def find_statements(*words: str, **keywords: Unpack[Keywords]) -> tuple[list[Rule], list[Span]]:
    """Search as `find_rules` does, and return the rules followed by the facts, and the declarations of properties."""
    loaded = resolve(keywords, runs_rules=False).rules
    rules = [rule for rule in (*loaded, *loaded.facts) if _has(words, rule.span, rule.text, rule.comment)]
    spans = [loaded.declared_at[op.name] for op in loaded.operators if isinstance(op, Property)]
    return rules, [span for span in spans if _has(words, span, span.text)]


def _has(words: Sequence[str], span: Span, *texts: str) -> bool:
    searched = _plain(" ".join([*texts, PurePath(span.source.name).name]))
    return all(_plain(word) in searched for word in words)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def rule_named(name: object, keywords: Mapping[str, Any]) -> Rule:
    """Return a loaded or shipped rule, even if the keywords leave it out."""
    if not isinstance(name, str):
        raise UsageError(f"expected the name of a rule, got {type(name).__name__}")
    loaded = resolve({**keywords, "disable": None}).rules
    known: dict[str, Rule] = {rule.name: rule for rule in (*shipped_rules(), *loaded)}
    if name not in known and any(_names_fact(name, fact) for fact in loaded.facts):
        hint = "ask about a rule that reads it, or see what the facts gave with `trace --rule`"
        raise UsageError(f"`{name.removeprefix('fact ')}` is a property, not a rule; {hint}")
    if name not in known:
        hint = did_you_mean(name, known) or "`quotient rules` lists them, and --rules loads a file of your own"
        raise UsageError(f"no rule is named `{brief(name)}`; {hint}")
    return known[name]


def rule_or_facts_named(name: str, keywords: Mapping[str, Any]) -> str:
    """Return the name under which a trace has a rule or the facts of a property: for `rows`, that is `fact rows`."""
    loaded = resolve({**keywords, "disable": None}).rules
    facts = [fact.name for fact in loaded.facts if _names_fact(name, fact)]
    return facts[0] if facts and all(rule.name != name for rule in loaded) else rule_named(name, keywords).name


def _names_fact(name: str, fact: Rule) -> bool:
    return name in (fact.name, fact.lhs.op.name)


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
