"""Making the rules that match most sit out some iterations, so that the others get further within the node limit.

This is egg's back-off scheduler. Associativity and distributivity can fill any e-graph in five iterations, while a goal
may need a dozen of rules that each match a few times. A rule with more matches than its threshold is banned for some
iterations. Each ban doubles its threshold and the length of its next ban, so no rule waits for ever.

Most of the matches are in the e-classes of constants: once 0 equals `x * 0` and `x + -x`, any sum with a 0 in it can be
regrouped in ever new ways. egg's users delete those nodes. Here they stay, but a rule that matches often passes over
them, until an iteration adds nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from quotient.core import CompiledRule
from quotient.saturation.compiler import EgglogRule

_MOST_MATCHES, _NODES_PER_MATCH = 1_000, 20  # the first threshold, which is lower under a low node limit
_LEAST_MATCHES = 250
_OFTEN = 20  # matches, past which a rule passes over constants
_BAN = 3  # iterations, the first time


class BackOff:
    """The bans of one run."""

    def __init__(self, max_nodes: int) -> None:
        self.first_threshold = max(_LEAST_MATCHES, min(_MOST_MATCHES, max_nodes // _NODES_PER_MATCH))
        self._bans: Counter[EgglogRule] = Counter()  # that each rule has had
        self._waits: Counter[EgglogRule] = Counter()  # the iterations that are left of each ban
        self.pruned: set[CompiledRule | None] = set()  # the sources that pass over constants

    def in_doubt(self, bounds: Mapping[EgglogRule, int]) -> list[EgglogRule]:
        """Return the rules that would be banned now, if these bounds on their matches were exact."""
        over = [rule for rule, bound in bounds.items() if bound > self.first_threshold << self._bans[rule]]
        return [rule for rule in over if not (self._waits[rule] or _replaces(rule))]

    def admit(self, bounds: Mapping[EgglogRule, int]) -> dict[EgglogRule, int]:
        """Ban the rules that match too often, and return those that run in this iteration."""
        self.pruned.update(rule.source for rule, bound in bounds.items() if bound > _OFTEN and not _replaces(rule))
        for rule in self.in_doubt(bounds):
            self._waits[rule] = _BAN << self._bans[rule]
            self._bans[rule] += 1
        admitted = {rule: bound for rule, bound in bounds.items() if not self._waits[rule]}
        self._waits -= Counter(self._waits.keys())
        return admitted

    def skip_wait(self, rules: Iterable[EgglogRule]) -> None:
        """Shorten the bans of some rules until the first is over, since the other rules have nothing to do."""
        waits = {rule: self._waits[rule] for rule in rules}
        self._waits -= Counter(dict.fromkeys(waits, min(waits.values())))


def _replaces(rule: EgglogRule) -> bool:
    """Tell whether a rule takes nodes out of use, so that holding it back would only make the others match more."""
    return rule.source is not None and rule.source.rewrite.rule.replacing
