"""A few points that meet the assumptions.

A claim that fails at one of them is not worth trying to prove, which makes most guards cheap. Samples only ever
prevent a proof; nothing is concluded from them.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from math import inf
from operator import add, mul, sub

from quotient.core.facts import values
from quotient.core.facts.knowledge import Knowledge
from quotient.core.facts.values import Value
from quotient.core.terms.term import NONLINEAR, Term
from quotient.core.tuning import (
    EDGE_MAGNITUDES,
    ENOUGH_SAMPLES,
    HUGE_SAMPLE,
    LARGE_SAMPLE,
    MAGNITUDES,
    MAX_SAMPLED_SHIFT,
    OWN_MAGNITUDES,
    ROUND_STEPS,
    SEEDS,
    TERM_WORK,
    WIDE_RANGE,
)
from quotient.ir import ops
from quotient.ir.ops import BOOL, INT, Op

Sampled = Sequence[int]  # a term's value at each point

_WIDTH = len(MAGNITUDES) + len(OWN_MAGNITUDES)
_ZEROS = [0] * _WIDTH


@lru_cache(maxsize=512)
def _dice(seed: int) -> list[tuple[int, int, int]]:
    """Return for each point a choice of end, a signed offset, and a large random number."""
    rng = random.Random(seed)
    sizes = [*MAGNITUDES, *rng.sample(OWN_MAGNITUDES, len(OWN_MAGNITUDES))]
    if seed >= SEEDS * len(ROUND_STEPS):  # further series look at the edges, where a near-truth fails
        return [(rng.choice((0, 1, 1, 1, 2, 2)), rng.randint(-s, s), rng.getrandbits(64)) for s in EDGE_MAGNITUDES]
    return [(rng.randrange(6), rng.randint(-size, size), rng.getrandbits(64)) for size in sizes]


def _pick(value: Value, point_number: int, dice: tuple[int, int, int], step: int) -> int:
    low, high, modulus, remainder = value
    end, offset, number = dice
    if point_number < 2:  # everything at its least, then at its most
        end = point_number
    if (
        end < 2
        and value[end] not in (inf, -inf)
        and (point_number < 2 or value[1 - end] not in (inf, -inf) or number & 1)
    ):
        return int(value[end])
    if low != -inf and high != inf and high - low < WIDE_RANGE:
        point = int(low) + number % int(high - low + 1)
    elif low > -LARGE_SAMPLE or high < LARGE_SAMPLE:
        point = int(low) + abs(offset) * step if low > -LARGE_SAMPLE else int(high) - abs(offset) * step
    else:
        point = offset * step
    point += -point % step
    if modulus > 1:
        point += (remainder - point) % modulus
    return int(max(low, min(high, point)))


@lru_cache(maxsize=4096)
def _draw(value: Value, seed: int, step: int) -> Sampled:
    return [_pick(value, point_number, dice, step) for point_number, dice in enumerate(_dice(seed))]


def sampled_shift(op: Op) -> Callable[[int, int], int]:
    """Return a shift as it is computed at the samples, where a huge count is cut down."""
    total = op.total
    assert total is not None
    return lambda number, count: total(number, min(count, MAX_SAMPLED_SHIFT))


class _Points:
    """One draw of every leaf, and the terms evaluated there."""

    def __init__(self, knowledge: Knowledge, attempt: int, keep: tuple[_Points, list[bool]] | None = None) -> None:
        self._keep = keep  # an earlier draw, and which of its points were good
        self._knowledge = knowledge
        self._attempt = attempt
        self._sampled: dict[Term, Sampled] = {}
        # A relation steers the last-mentioned leaf in it, whose draw thus depends on earlier leaves alone.
        self._steering: dict[Term, list[Term]] = {}
        for relation in knowledge.relations:
            if not relation.leaves:  # it is about operators over literals, such as `f(1) < f(2)`
                continue
            subject = knowledge.algebra.leaf_terms[relation.leaves.bit_length() - 1]
            if subject in relation.summands and sum(bool(m.leaves & subject.leaves) for m in relation.args) == 1:
                self._steering.setdefault(subject, []).append(relation)
        for subject in sorted(self._steering, key=lambda leaf: leaf.leaves):
            self.of(subject)

    def of(self, term: Term) -> Sampled:
        sampled = self._sampled.get(term)
        if sampled is None:
            self._knowledge.algebra.work += TERM_WORK + 2 * len(term.args)
            sampled = self._sampled[term] = self._evaluate(term)
        return sampled

    def _evaluate(self, term: Term) -> Sampled:
        op, args = term.op, term.args
        if op is ops.ADD:
            sampled: Sampled = [term.const] * _WIDTH if term.const else _ZEROS
            for monomial, c in term.summands.items():
                column = self._sampled.get(monomial) or self.of(monomial)
                if c == 1 and sampled is _ZEROS:
                    sampled = column
                elif c == 1 or c == -1:
                    sampled = list(map(add if c == 1 else sub, sampled, column))
                else:
                    sampled = list(map(add, sampled, [c * x for x in column]))
            return sampled
        if op is ops.CONST:
            return [term.value] * _WIDTH
        if op is ops.VAR and self._keep is None:
            return self._unknown(term)
        total = op.total
        if total is None:
            meaning = self._knowledge.meaning(term)
            if meaning is not None:
                return self.of(meaning)
            if self._keep is None:
                return self._unknown(term)
            earlier, good = self._keep
            return [
                old if kept else new for old, kept, new in zip(earlier.of(term), good, self._unknown(term), strict=True)
            ]
        if op is ops.MIN or op is ops.MAX:
            return list(map(total, *map(self.of, args)))
        if op.associative:
            sampled = self.of(args[0])
            for arg in args[1:]:
                sampled = list(map(mul if term.shape & NONLINEAR else total, sampled, self.of(arg)))
            return (
                [x % HUGE_SAMPLE for x in sampled]
                if op is ops.MUL and max(map(abs, sampled)) > HUGE_SAMPLE
                else sampled
            )
        if len(args) == 1 and op.params is not None and len(op.params) == 2:  # a comparison with 0
            return list(map(total, self.of(args[0]), _ZEROS))
        if (op is ops.FLOORDIV or op is ops.FLOORMOD) and args[1].op is ops.CONST and (divisor := args[1].const):
            dividends = self.of(args[0])
            return [x // divisor for x in dividends] if op is ops.FLOORDIV else [x % divisor for x in dividends]
        return list(map(sampled_shift(op) if op.shifts else total, *map(self.of, args)))

    def _unknown(self, term: Term) -> Sampled:
        seed = (term.leaves.bit_length() if not term.args else 97 + len(self._sampled)) % SEEDS + SEEDS * self._attempt
        if term.sort == BOOL:
            known = self._knowledge.decided(term)
            return [bool(number & 1) if known is None else known for _, _, number in _dice(seed)]
        value = self._knowledge.value(term) if term.sort == INT else values.between(0, 2)
        step = ROUND_STEPS[self._attempt % len(ROUND_STEPS)]
        if term not in self._steering:
            return _draw(value, seed, step)
        self._knowledge.algebra.work += _WIDTH * (2 + len(self._steering[term]))
        lows, highs = [value[0]] * _WIDTH, [value[1]] * _WIDTH
        for relation in self._steering[term]:
            c = relation.summands[term]
            others = {monomial: k for monomial, k in relation.summands.items() if monomial is not term}
            rest = self.of(self._knowledge.algebra.sum(others, relation.const))
            if c > 0:
                lows = list(map(max, lows, [-(x // c) for x in rest]))
            else:
                highs = list(map(min, highs, [x // -c for x in rest]))
        return [
            _pick((low, max(low, high), value[2], value[3]), point_number, dice, step)
            for point_number, (low, high, dice) in enumerate(zip(lows, highs, _dice(seed), strict=True))
        ]


class Samples:
    """Terms' values at the points that meet a context's assumptions. There may be none."""

    def __init__(
        self, knowledge: Knowledge, outer: Samples | None = None, redraw: bool = True, series: int = 0
    ) -> None:
        self._checked: int = len(knowledge.claims)
        self._points: _Points
        self._valid: list[bool]
        if outer is None:
            self._points = _Points(knowledge, series * len(ROUND_STEPS))
            self._valid = _meeting(self._points, knowledge.claims, [True] * _WIDTH)
        else:
            self._points = outer._points
            self._valid = _meeting(self._points, knowledge.claims[outer._checked :], outer._valid)
        for attempt in range(outer is None, len(ROUND_STEPS) if redraw else 0):
            if sum(self._valid) >= ENOUGH_SAMPLES:
                break
            self._points = _Points(knowledge, attempt, (self._points, self._valid) if any(self._valid) else None)
            self._valid = _meeting(self._points, knowledge.claims, [True] * _WIDTH)
        knowledge.algebra.work += 2 * TERM_WORK + len(knowledge.claims)
        self.count = sum(self._valid)
        self.of: Callable[[Term], Sampled] = self._points.of if self.count == _WIDTH else self._at_valid_points

    def _at_valid_points(self, term: Term) -> Sampled:
        return list(compress(self._points.of(term), self._valid))


def _meeting(points: _Points, claims: list[Term], valid: list[bool]) -> list[bool]:
    for claim in claims:
        sampled = points.of(claim)
        if not all(sampled):
            valid = [was and bool(now) for was, now in zip(valid, sampled, strict=True)]
            if not any(valid):
                break
    return valid
