"""How many nodes each rule may add to one query's graph in a round."""

from __future__ import annotations

from quotient.matching.library import Law

_LEAST = 48
_SHARE = 4  # no rule takes more than this part of the room that is left


class Allowances:
    """A rule's allowance doubles in each round in which it is held back."""

    def __init__(self) -> None:
        self._raised: dict[Law, int] = {}
        self._held_back: dict[Law, None] = {}  # in this round
        self._spent: dict[Law, int] = {}
        self._most = _LEAST

    def begin(self, room: int, rounds_left: int) -> None:
        for law in self._held_back:
            self._raised[law] = 2 * self._raised.get(law, _LEAST)
        # While a modest rule is getting somewhere, the others must make the room last for all its rounds.
        progressing = any(law not in self._raised for law in self._spent)
        share = max(_SHARE, rounds_left * len(self._held_back)) if progressing else _SHARE
        self._most = max(_LEAST, room // share)
        self._held_back, self._spent = {}, {}

    def left(self, law: Law) -> bool:
        return self._spent.get(law, 0) < min(self._raised.get(law, _LEAST), self._most)

    def spend(self, law: Law, nodes: int) -> None:
        self._spent[law] = self._spent.get(law, 0) + nodes

    def hold_back(self, law: Law) -> None:
        self._held_back[law] = None
