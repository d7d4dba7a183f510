"""A bound on how often each rule matches, known before egglog looks for the matches.

One iteration can grow an e-graph tenfold, and a pattern over a cyclic e-class can match billions of times. The ways in
which a pattern matches an e-class are the sum, over its nodes, of the product of the ways in which the subpatterns
match their children. That takes one pass over a table for each subpattern, inside egglog. A repeated variable counts as
several, and guards are ignored, so it is an upper bound.

Where there is room to spare, cruder bounds save passes: first the product of the tables' sizes, then the size of the
top table times the most ways in which each subpattern matches any one e-class.

Premises that bind variables multiply those matches, each by the most rows that one of its lookups can find.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache, reduce
from math import prod
from typing import NamedTuple, TypeVar

from quotient.saturation.compiler import EgglogRule, Pruning
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.joins import Lookup, Skeleton
from quotient.saturation.schema import LITERAL_ROWS, RANK_OF_SCORE, Schema, call, columns, using

K = TypeVar("K")

_MOST = 1 << 30  # counts stop growing here, so that no product overflows
_SUM = f"(min {_MOST} (+ old new))"
_ROOM_TO_SPARE = 256  # matches for each node at the top, below which the second bound is seldom enough


class _Of(Enum):
    """The e-classes whose matches a counter adds up."""

    EACH = auto()
    ALL = auto()
    RANK = auto()  # those of each rank, in the table `Load` that all counters share


class _Counter(NamedTuple):
    """The table that counts a skeleton's matches, and the rulesets to run for it, in order, with their own tables."""

    table: str
    rulesets: dict[str, str]


def most_matches(database: Database, rules: Sequence[EgglogRule], enough: int) -> dict[EgglogRule, int]:
    """Return a bound on the matches of each rule. One that is at most `enough` is not made any tighter."""
    schema, sizes, counts = database.program.schema, database.sizes, _Counts(database)
    bounds = {rule.skeleton: _product_of_sizes(rule.skeleton, sizes) for rule in rules}
    loose = [skeleton for skeleton, bound in bounds.items() if bound > enough and _subpatterns(skeleton)]
    hopeful = [skeleton for skeleton in loose if sizes[skeleton.table] * _ROOM_TO_SPARE <= enough]
    most = counts.of({child: _greatest(schema, child) for skeleton in hopeful for child in _subpatterns(skeleton)})
    bounds |= {
        skeleton: sizes[skeleton.table] * prod(map(most.__getitem__, _subpatterns(skeleton))) for skeleton in hopeful
    }
    bounds |= counts.of(
        {skeleton: _counter(schema, skeleton, _Of.ALL) for skeleton in loose if bounds[skeleton] > enough}
    )
    counts.wipe()
    return _with_premises(database, {rule: bounds[rule.skeleton] for rule in rules}, enough)


def _with_premises(database: Database, bounds: dict[EgglogRule, int], enough: int = 0) -> dict[EgglogRule, int]:
    """Turn bounds on the matches of some rules' skeletons into bounds on their own."""
    rows = {lookup: max(1, database.sizes.get(lookup.table, 0)) for rule in bounds for lookup in rule.lookups}
    if not rows:
        return bounds

    def product(rule: EgglogRule) -> int:
        return bounds[rule] * prod(map(rows.__getitem__, rule.lookups))

    loose = [lookup for rule in bounds if product(rule) > enough for lookup in rule.lookups]
    counters = {look: _most_rows(database.program.schema, look) for look in loose if look.known and rows[look] > 1}
    rows |= (counts := _Counts(database)).of(counters)
    counts.wipe()
    return {rule: product(rule) for rule in bounds}


def most_matches_in(contents: Contents, rules: Sequence[EgglogRule]) -> dict[EgglogRule, int]:
    """Return the same sums for an e-graph that Python has read anyway.

    This repeats the counters on purpose. On the small e-graphs of max effort they took six times as long in egglog,
    which was a tenth of the whole run.
    """
    counted: dict[Skeleton, dict[int, int]] = {}

    def ways(skeleton: Skeleton) -> dict[int, int]:
        if skeleton not in counted:
            total = counted[skeleton] = {}
            parts = [(place, ways(child)) for place, child in enumerate(skeleton.children) if child is not None]
            for row in contents.tables.get(skeleton.table, ()) if all(part for _, part in parts) else ():
                count = prod([part.get(row[place], 0) for place, part in parts])
                if count and skeleton.literal in (None, row[0]):
                    total[row[-1]] = total.get(row[-1], 0) + count
        return counted[skeleton]

    def most_rows(lookup: Lookup) -> int:
        keys = (tuple(map(row.__getitem__, lookup.known)) for row in contents.tables.get(lookup.table, ()))
        return max(Counter(keys).values(), default=1)

    return {rule: sum(ways(rule.skeleton).values()) * prod(map(most_rows, rule.lookups)) for rule in rules}


def exact_matches(database: Database, rules: Sequence[EgglogRule]) -> dict[EgglogRule, int]:
    """Return how often the left sides of some rewrites match, by a search that must be known to be affordable."""
    engine, names = database.engine, {rule: f"Exact{rule.number}" for rule in rules}
    database.prepare([rule for rule in rules if rule.pruning is Pruning.CONSTANTS])
    engine.run_in_turn([*["next-epoch"] * bool(rules), *[f"count-{name}" for name in names.values()]])
    counts = {rule: engine.integer(name) or 0 for rule, name in names.items()}
    engine.run_in_turn([f"wipe-{name}" for name in names.values()])
    return _with_premises(database, counts)


def matches_by_rank(database: Database, rules: Sequence[EgglogRule]) -> dict[int, Counter[EgglogRule]]:
    """Return, for each rank that has any, a bound on the matches of each rule in the e-classes of that rank."""
    counters = {rule: _counter(database.program.schema, rule.skeleton, _Of.RANK) for rule in rules}
    (counts := _Counts(database)).fill(counters.values())
    rows: dict[str, list[tuple[int, int]]] = {}
    for number, rank, ways in database.engine.read_integers("Load"):
        rows.setdefault(f"Ways{number}", []).append((rank, ways))
    counts.wipe()
    loads: dict[int, Counter[EgglogRule]] = {}
    for rule, factor in _with_premises(database, dict.fromkeys(rules, 1)).items():
        for rank, ways in rows.get(counters[rule].table, ()):
            loads.setdefault(rank, Counter())[rule] = ways * factor
    return loads


class _Counts:
    """Fills counters, each once, on one state of the e-graph. Wipe them before it changes."""

    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        self._done: dict[str, str] = {}

    def of(self, counters: Mapping[K, _Counter]) -> dict[K, int]:
        self.fill(counters.values())
        return {key: self._engine.integer(counter.table) or 0 for key, counter in counters.items()}

    def fill(self, counters: Iterable[_Counter]) -> None:
        needed = {name: table for c in counters for name, table in c.rulesets.items() if name not in self._done}
        self._engine.run_in_turn([*["next-epoch"] * (bool(needed) and not self._done), *needed])
        self._done |= needed

    def wipe(self) -> None:
        self._engine.run_in_turn([f"wipe-{table}" for table in dict.fromkeys(self._done.values())])


def _subpatterns(skeleton: Skeleton) -> list[Skeleton]:
    """Return the children that can match one e-class in several ways, which a literal or `zero()` cannot."""
    return [child for child in skeleton.children if child is not None and child.children]


def _product_of_sizes(skeleton: Skeleton, sizes: Mapping[str, int]) -> int:
    return sizes.get(skeleton.table, 0) * prod(_product_of_sizes(child, sizes) for child in _subpatterns(skeleton))


@lru_cache(maxsize=1 << 14)
def _greatest(schema: Schema, skeleton: Skeleton) -> _Counter:
    return _maximum(schema, _counter(schema, skeleton, _Of.EACH), ["c"])


@lru_cache(maxsize=1 << 10)
def _most_rows(schema: Schema, lookup: Lookup) -> _Counter:
    name, names = f"Ways{schema.number()}", columns("x", lookup.width)
    keys = [names[place] for place in lookup.known]
    row = call(lookup.table, *names) if lookup.is_relation else f"(= {names[-1]} {call(lookup.table, *names[:-1])})"
    schema.function(name, ["E"] * len(keys), _SUM)
    schema.ruleset(f"count-{name}", (f"(= e (Epoch)) {row}", f"{using(names)} (set {call(name, *keys)} 1)"))
    return _maximum(schema, _Counter(name, {f"count-{name}": name}), keys)


def _maximum(schema: Schema, ways: _Counter, keys: Sequence[str]) -> _Counter:
    schema.function(name := f"Most{schema.number()}", [], "(max old new)")
    schema.ruleset(f"count-{name}", (f"(= w {call(ways.table, *keys)})", f"(set ({name}) w)"))
    return _Counter(name, {**ways.rulesets, f"count-{name}": name})


@lru_cache(maxsize=1 << 14)
def _counter(schema: Schema, skeleton: Skeleton, classes: _Of) -> _Counter:
    by_class = classes is _Of.EACH
    name, args = f"Ways{(number := schema.number())}", columns("x", len(skeleton.children))
    premises, factors = [f"(= e (Epoch)) (= c {call(skeleton.table, *args)})"], []
    earlier: dict[str, str] = {}
    for arg, child in zip(args, skeleton.children, strict=True):
        if child is not None and child.children:
            counter = _counter(schema, child, _Of.EACH)
            premises.append(f"(= w{arg} ({counter.table} {arg}))")
            factors.append(f"w{arg}")
            earlier |= counter.rulesets
        elif child is not None:
            value = [f"v{arg}" if child.literal is None else child.literal] if child.table in LITERAL_ROWS else []
            premises.append(f"(= {arg} {call(child.table, *value)})")
    ways = reduce(lambda product, factor: f"(min {_MOST} (* {product} {factor}))", factors) if factors else "1"
    if classes is _Of.RANK:
        table, row = "Load", f"(Load {number} {RANK_OF_SCORE})"
        premises.append("(= s (Score c))")
        schema.function(table, ["i64", "i64"], _SUM)
    else:
        table, row = name, call(name, *["c"] * by_class)
        schema.function(table, ["E"] * by_class, _SUM)
    schema.ruleset(f"count-{name}", (" ".join(premises), f"{using(['c', *args])} (set {row} {ways})"))
    return _Counter(name, {**earlier, f"count-{name}": table})
