"""Naming the rules that gave a property two values, by making two terms equal."""

from __future__ import annotations

from quotient.ir.errors import PropertyError
from quotient.proof.closure import CongruenceClosure
from quotient.saturation.merges import Lowered
from quotient.saturation.search import Search


def with_rules(error: PropertyError, search: Search) -> PropertyError:
    """Return the error with a line that names those rules, if any took part."""
    first, second = error.reads[:2]
    closure, names = CongruenceClosure(search.history().merges, first, second), list[str]()
    for _, merge, _, _ in closure.links(first, second) if closure.equal(first, second) else ():
        if isinstance(merge.reason, Lowered):
            names += search.core.derivation.reasons(merge.before)
        elif merge.rule is not None:
            names.append(merge.rule.name)
    rules = {rule.name: rule.title for rule in search.core.options.rules}
    titles = ", ".join(dict.fromkeys(rules[name] for name in names if name in rules))
    return PropertyError(f"{error}\n  the two terms were made equal by {titles}" if titles else str(error))
