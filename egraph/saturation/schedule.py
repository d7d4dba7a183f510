"""Applying the rules once, within the room and the time that are left.

While the forecast says that everything fits, all rules run at once, exactly as egglog alone would run them. Near a
limit, the rules that match least still do. The others then run on one share of the e-classes after another, in a
pseudo-random order that depends only on the terms, until all have had their turn or the limit is reached.

Near saturation, few matches add anything, and one e-class may have more of them than there is room. So a share is sized
by what the last one added, which is a guess. A share that takes the e-graph more than a third past the limit is taken
back, and for the rest of the run each match of its rules is expected to add all that it can.

A run that has a goal, or that has once been short of room, also backs off from the rules that match most, for as long
as it has iterations to spare.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from quotient.saturation.active import ActiveRules
from quotient.saturation.backoff import BackOff
from quotient.saturation.compiler import EgglogRule, Pruning
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.forecast import exact_matches, matches_by_rank, most_matches, most_matches_in
from quotient.saturation.journal import Apply, Choose, Rank
from quotient.saturation.schema import RANKS, wraps_numbers

Bounds: TypeAlias = Mapping[EgglogRule, int]  # on the matches of each rule

_LEAST_MATCHES, _MATCHES_PER_NODE = 250_000, 50  # that the rules may have in an iteration
_SECONDS_PER_MATCH = 12e-6  # until a run has measured it
SCORING_SECONDS = 6e-6  # for each node, to extract
_MEASURABLE = 20_000  # matches
_SHARE_SECONDS = 0.5  # that one share may always take under a timeout
# A share aims at two thirds of the room and the first part of the node limit, so that the last share is not tiny. If
# its matches add more than the last one's did, it may add the second part too.
_AIM, _RISK = 0.05, 0.25
_OVERSHOOT = 1 / 3  # of the node limit; more than the two above, so that only a wrong guess can pass it
_LEAST_USEFUL = 1 / 16  # that is expected of one rank, which cannot be divided
_WIDENING = 4  # the most by which a share is larger than the last
_LAST_ITERATIONS = 8  # in which no rule is banned, since it might not get another turn
_RESERVE = 0.3  # while rules that match little still get somewhere, the others leave them this part of the node limit


class Progress(NamedTuple):
    changed: bool  # whether the e-graph did
    lacked_room: bool = False
    lacked_time: bool = False


class Schedule:
    """Runs the rules of each iteration. `seconds_left` tells how long they may still run, which may be infinite."""

    def __init__(self, database: Database, max_nodes: int, seconds_left: Callable[[], float], has_goal: bool) -> None:
        self.max_nodes = max_nodes
        self._most_matches = max(_LEAST_MATCHES, _MATCHES_PER_NODE * max_nodes)
        self._database = database
        self._seconds_left = seconds_left
        self._seconds_per_match = _SECONDS_PER_MATCH
        self._useful = 1.0  # the part of a share's forecast growth that is expected to come about
        self._overshot: set[EgglogRule] = set()  # the rules of the shares that were taken back
        self._ceiling = math.inf  # on the nodes after a share, in this iteration
        self._back_off = BackOff(max_nodes) if has_goal else None

    def pruned(self, active: ActiveRules, iterations_left: int) -> ActiveRules:
        """Return the rules for an iteration, of which those that match often pass over constants."""
        if self._back_off is None or iterations_left < _LAST_ITERATIONS:
            return active
        if not any(wraps_numbers(table.sample) for table in self._database.tables):
            return active
        often = self._back_off.pruned
        return tuple(
            (rule, Pruning.CONSTANTS if how is Pruning.NONE and rule in often else how) for rule, how in active
        )

    def stop_pruning(self) -> None:
        """Let each rule take constants apart again, until it next matches often."""
        if self._back_off is not None:
            self._back_off.pruned.clear()

    def affordable(self, rules: Sequence[EgglogRule], whole: Contents | None = None) -> dict[EgglogRule, int]:
        """Return a bound on the matches of each rule, and leave out those that would match too often."""
        room = self.max_nodes - self._database.size
        harmless = room if math.isinf(self._seconds_left()) else min(room, _MEASURABLE)
        if whole is not None and self._database.is_small:
            bounds = most_matches_in(whole, rules)
        else:
            enough = harmless // (1 + sum(rule.growth for rule in rules))
            enough = enough if self._back_off is None else min(enough, self._back_off.first_threshold)
            bounds = most_matches(self._database, rules, enough)
        fitting = _within(bounds, math.inf, self._most_matches, by_growth=False)
        return {rule: bound for rule, bound in bounds.items() if rule in fitting}

    def step(self, bounds: Bounds, promised: int, iterations_left: int) -> Progress:
        """Apply some rules, and leave room for `promised` nodes."""
        limit = self.max_nodes - promised
        room, self._ceiling = limit - self._database.size, limit + self.max_nodes * _OVERSHOOT
        if iterations_left < _LAST_ITERATIONS:
            return self._apply(bounds, limit)
        if self._back_off is None:
            if _growth(bounds) <= room or _growth(bounds := self._tightened(bounds)) <= room:
                return self._apply(bounds, limit)
            self._back_off = BackOff(self.max_nodes)
        while True:
            loose = [rule for rule in self._back_off.in_doubt(bounds) if _is_overrated(rule)]
            bounds = {**bounds, **exact_matches(self._database, loose)}
            admitted = self._back_off.admit(bounds)
            bounds = {rule: bound for rule, bound in bounds.items() if rule not in admitted}
            if any(progress := self._apply(admitted, limit)) or not bounds:
                return progress
            self._back_off.skip_wait(bounds)

    def _apply(self, bounds: Bounds, limit: int) -> Progress:
        """Apply all of some rules if the e-graph stays within `limit` nodes, and otherwise as much as fits."""
        database = self._database
        room, matches = limit - database.size, self._seconds_left() / self._seconds_per_match
        bounds = self._tightened(bounds) if _growth(bounds) > room else bounds
        if _growth(bounds) <= room and sum(bounds.values()) <= matches:
            return Progress(self._run(bounds))

        modest = _within(bounds, max(room, 0) // 2, matches / 2)
        others = {rule: bound for rule, bound in bounds.items() if rule not in modest}
        if not self._run(modest):
            return self._run_in_shares(others, limit)
        limit -= int(self.max_nodes * _RESERVE)
        if database.size >= limit or self._seconds_left() <= 0:
            return Progress(True, lacked_room=bool(others) and database.size >= limit)
        return self._run_in_shares(self._tightened(self.affordable(list(others))), limit)._replace(changed=True)

    def _tightened(self, bounds: Bounds) -> Bounds:
        """Count the matches of the rules whose forecast is high, and may be far too high."""
        loose = [rule for rule, bound in bounds.items() if _is_overrated(rule) and bound > _MEASURABLE]
        return {**bounds, **exact_matches(self._database, loose)}

    def _run(self, bounds: Bounds, only_chosen: bool = False) -> bool:
        started, size = time.monotonic(), self._database.size
        changed = bool(bounds) and self._database.perform(Apply(tuple(bounds), only_chosen))
        if (matches := sum(bounds.values())) > _MEASURABLE:  # a larger e-graph is slower for each match
            scoring = max(0, self._database.size - size) * SCORING_SECONDS
            self._seconds_per_match = 1.5 * (time.monotonic() - started + scoring) / matches
        return changed

    def _run_in_shares(self, bounds: Bounds, limit: int) -> Progress:
        """Apply rules until the e-graph has `limit` nodes. Each share is sized by what the last one added and took."""
        database, rules = self._database, tuple(bounds)
        if rules and not database.analyse("score", lambda: self._seconds_left() > 0):
            return Progress(False, lacked_time=True)
        if rules:
            database.perform(Rank())
        changed, has_skipped, low = False, False, 0 if rules else RANKS
        loads: dict[int, Counter[EgglogRule]] | None = None
        totals: Counter[EgglogRule] = Counter()  # of the first forecast
        while low < RANKS and (size := database.size) < limit and (left := self._seconds_left()) > 0:
            if loads is None:
                loads = matches_by_rank(database, rules)
                totals = totals or sum(loads.values(), Counter())
                for load in loads.values():  # a forecast is taken to be as much too high in each rank as in all
                    for rule in load.keys() - self._overshot:
                        load[rule] = min(load[rule], -(-load[rule] * max(1, bounds[rule]) // max(1, totals[rule])))
            room = (limit - size) * 2 / 3 + self.max_nodes * _AIM
            most = room + self.max_nodes * _RISK
            matches = min(self._most_matches, max(_SHARE_SECONDS, left / 2) / self._seconds_per_match)
            high, share = _next_share(loads, low, min(room / self._useful, most), matches)
            fitting, length = self._fitting(share, most, matches), len(database.journal.entries)
            if fitting:
                database.perform(Choose(low, high))
            has_added = self._run({rule: fitting[rule] for rule in rules if rule in fitting}, only_chosen=True)
            has_overshot = database.size > self._ceiling and not self._overshot.issuperset(fitting)
            if has_overshot and database.seconds < self._seconds_left():
                database.rewind(length)
                self._overshot.update(fitting)
                self._useful, loads = 1.0, None
                continue
            has_skipped |= len(fitting) < len(share)
            if has_added:
                changed, loads = True, None
            if growth := _growth(fitting):
                self._useful = min(1.0, max(1.2 * (database.size - size) / growth, self._useful / _WIDENING, 1e-6))
            low = high
        is_full = database.size >= limit
        return Progress(changed, has_skipped or (low < RANKS and is_full), low < RANKS and not is_full)

    def _fitting(self, share: Bounds, growth: float, matches: float) -> Bounds:
        """Return the rules of a share that are expected to add no more than `growth`. One rank may be too much."""
        sure = _within({rule: bound for rule, bound in share.items() if rule in self._overshot}, growth, matches)
        others = {rule: bound for rule, bound in share.items() if rule not in self._overshot}
        growth = (growth - _growth(sure)) / max(self._useful, _LEAST_USEFUL)
        return sure | _within(others, growth, matches - sum(sure.values()))


def _is_overrated(rule: EgglogRule) -> bool:
    """Tell whether a rule's forecast can be far too high."""
    return rule.repeats_a_variable or rule.pruning is Pruning.CONSTANTS


def _growth(bounds: Bounds) -> int:
    return sum(bound * rule.growth for rule, bound in bounds.items())


def _within(bounds: Bounds, growth: float, matches: float, by_growth: bool = True) -> dict[EgglogRule, int]:
    """Return the rules that add least, or else those that match least, as many as fit."""
    fitting = {}
    for rule in sorted(bounds, key=lambda rule: bounds[rule] * (rule.growth if by_growth else 1)):
        if bounds[rule] * rule.growth <= growth and bounds[rule] <= matches:
            fitting[rule] = bounds[rule]
            growth, matches = growth - bounds[rule] * rule.growth, matches - bounds[rule]
    return fitting


def _next_share(loads: Mapping[int, Bounds], low: int, growth: float, matches: float) -> tuple[int, Bounds]:
    """Return where a share that begins at `low` ends, and its matches. It takes one rank even if that is too much."""
    share: Counter[EgglogRule] = Counter()
    for rank in sorted(rank for rank in loads if rank >= low):
        growth, matches = growth - _growth(loads[rank]), matches - sum(loads[rank].values())
        if share and min(growth, matches) < 0:
            return rank, share
        share.update(loads[rank])
    return RANKS, share
