"""What the facts have stated in a replayed search, and on which earlier statements each rests.

egglog tells which facts matched, but not in what order. So the matches are put in an order in which each comes after
those that it reads, and the first for each value is kept. `rows(dot(a, b))` then rests on `rows(a)`, never on itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from quotient.core import Support, Use
from quotient.ir.expr import Expr
from quotient.rules.model import PremiseKind
from quotient.rules.patterns import substituted
from quotient.rules.premises import is_relation
from quotient.saturation.contents import Contents
from quotient.saturation.merges import Merge

_Key: TypeAlias = tuple[object, ...]


class Stated:
    """`merges` lead from a property to its value, by a fact or an assumption. They are no equalities of the e-graph."""

    def __init__(self) -> None:
        self.merges: list[Merge] = []
        self._index: tuple[Contents, dict[_Key, Merge]] | None = None

    def add(self, matches: Sequence[Merge], contents: Contents) -> None:
        """Keep those of some matches of facts that state something new."""
        known, waiting = self._known(contents), dict[_Key, list[Merge]]()
        queue = list(matches)
        for merge in queue:  # which grows by those that have waited for a statement
            if (key := _key(merge.before, merge.after, contents)) in known:
                continue
            reads = (_key(term, value, contents) for term, value, is_read in _premises(merge) if is_read)
            if (missing := next((read for read in reads if read not in known), None)) is not None:
                waiting.setdefault(missing, []).append(merge)
                continue
            known[key] = self.supported(merge, contents)
            self.merges.append(known[key])
            queue += waiting.pop(key, ())

    def supported(self, merge: Merge, contents: Contents) -> Merge:
        """Return the merge of a rule's match, with what meets each of its premises."""
        if not (isinstance(merge.reason, Use) and merge.reason.rule.rewrite.premises):
            return merge
        supports = [
            Support(term, value, self.statement(term, value, contents) if is_read else None)
            for term, value, is_read in _premises(merge)
        ]
        return merge._replace(reason=merge.reason._replace(supports=tuple(supports)))

    def statement(self, read: Expr, value: Expr, contents: Contents) -> Merge:
        """Return the first statement that gave a property a value."""
        return self._known(contents)[_key(read, value, contents)]

    def _known(self, contents: Contents) -> dict[_Key, Merge]:
        if self._index is None or self._index[0] is not contents:
            self._index = contents, {_key(m.before, m.after, contents): m for m in reversed(self.merges)}
        return self._index[1]

    def assume(self, values: Sequence[Merge]) -> None:
        self.merges += values
        self._index = None


def _premises(merge: Merge) -> Iterator[tuple[Expr, Expr, bool]]:
    """Yield the term and the value of each premise that the e-graph met at a match, and whether it reads a property."""
    use = merge.reason
    assert isinstance(use, Use)
    for kind, term, value, _ in use.rule.rewrite.premises:
        if kind is not PremiseKind.CALL:
            yield substituted(term, use.bindings), substituted(value, use.bindings), kind is PremiseKind.READ


def _key(read: Expr, value: Expr, contents: Contents) -> _Key:
    return read.op, *map(contents.find, read.args), None if is_relation(read) else contents.find(value)
