"""Contestants answer one workload in turns, so that a drift in the machine's speed hits all alike."""

from __future__ import annotations

import gc
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from contestants import Contestant, Prover, Simplifier, attempt
from workloads import Workload, renamed, warm_up

BLOCK = 100  # queries in a turn
_races = count()


@dataclass(frozen=True)
class Entrant:
    contestant: Contestant
    batched: bool = False  # takes a block in one call
    sample: int | None = None  # too slow for more queries than this
    warm_ups: int = 20

    def enters(self, workload: Workload) -> bool:
        return isinstance(self.contestant, Prover if workload.proving else Simplifier)


@dataclass
class Tally:
    """One contestant's results, by each query's place in the workload."""

    workload: Workload
    outcomes: dict[int, Any] = field(default_factory=dict)  # a result's cost, a verdict or an exception
    seconds: dict[int, float] = field(default_factory=dict)  # without the queries that it cannot express
    processor_seconds: float = 0.0

    def figures(self, places: Iterable[int] | None = None) -> dict[str, float]:
        """Quality and time, over those places or over all that it was asked."""
        outcomes = self.outcomes if places is None else {place: self.outcomes[place] for place in places}
        failed = {place for place, outcome in outcomes.items() if isinstance(outcome, Exception)}
        figures: dict[str, float] = {"queries": len(outcomes), "failed": len(failed)}
        if seconds := [self.seconds[place] for place in outcomes if place in self.seconds]:
            figures |= {"mean": statistics.mean(seconds), "median": statistics.median(seconds)}
        problems, truths = self.workload.problems, self.workload.truths
        if not self.workload.proving:
            cost = sum(problems[place][0].cost if place in failed else got for place, got in outcomes.items())
            return figures | {"cost_ratio": cost / sum(self.workload.reference_costs[place] for place in outcomes)}
        decided = {place: str(got).lower() for place, got in outcomes.items() if isinstance(got, bool)}
        figures["decided"] = len(decided) / len(outcomes)
        if truths:
            figures["wrong"] = sum(truths[place] not in (got, "undecided") for place, got in decided.items())
            for label, kinds in (("proved", ["true"]), ("refuted", ["false"]), ("decided", ["true", "false"])):
                if due := [place for place in outcomes if truths[place] in kinds]:
                    figures[label] = sum(decided.get(place) == truths[place] for place in due) / len(due)
        return figures


def race(entrants: dict[str, Entrant], workload: Workload, seed: int) -> dict[str, Tally]:
    entrants = {name: entrant for name, entrant in entrants.items() if entrant.enters(workload)}
    for name, entrant in entrants.items():
        others = warm_up(entrant.warm_ups, proving=workload.proving)
        _turn(entrant, Tally(others), dict.fromkeys(range(entrant.warm_ups), f"warm_{name}_"))
    size, number = len(workload.problems), next(_races)
    asked = {
        name: set(random.Random(seed).sample(range(size), min(entrant.sample or size, size)))
        for name, entrant in entrants.items()
    }
    repeats = _repeats(workload.problems)
    tallies, order = {name: Tally(workload) for name in entrants}, list(entrants)
    gc.collect()
    gc.freeze()  # or whoever sets off a collection pays for walking the corpus and the others' modules
    try:
        for start in range(0, size, BLOCK):
            for name in order:
                places = [place for place in range(start, start + BLOCK) if place in asked[name]]
                _turn(entrants[name], tallies[name], {place: f"{name}{number}_{repeats[place]}_" for place in places})
            order = order[1:] + order[:1]
    finally:
        gc.unfreeze()
    return tallies


def _repeats(problems: Sequence[object]) -> list[int]:
    """How often each problem has occurred before."""
    seen: Counter[object] = Counter()
    found = []
    for problem in problems:
        found.append(seen[problem])
        seen[problem] += 1
    return found


def _turn(entrant: Entrant, tally: Tally, prefixes: dict[int, str]) -> None:
    """Answer the queries at these places, each with its variables renamed by its prefix."""
    contestant: Any = entrant.contestant
    workload, usable = tally.workload, {}
    for place, prefix in prefixes.items():
        converted = attempt(contestant.convert, renamed(workload.problems[place], prefix))
        (tally.outcomes if isinstance(converted, Exception) else usable)[place] = converted
    ask = contestant.prove if workload.proving else contestant.simplify
    gc.collect()
    for places in [list(usable)] if entrant.batched else [[place] for place in usable]:
        problems = [usable[place] for place in places]
        used, start = time.process_time(), time.perf_counter()
        answers = ask(problems)
        seconds = time.perf_counter() - start
        tally.processor_seconds += time.process_time() - used
        for place, answer in zip(places, answers, strict=True):
            tally.seconds[place] = seconds / len(places)
            as_is = workload.proving or isinstance(answer, Exception)
            tally.outcomes[place] = answer if as_is else contestant.cost(answer)
