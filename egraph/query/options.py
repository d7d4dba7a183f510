"""The settings of a run, and their validation from keywords."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from quotient.ir import ops
from quotient.ir.declared import needs_egraph
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.ir.notations.frames import WIDE_BITS, is_header
from quotient.query.costs import Costs, Prices, read_prices
from quotient.query.model import Assumptions
from quotient.rules.externals import FunctionSource, read_functions
from quotient.rules.loader import merge, read_rules, shipped_rules, with_functions
from quotient.rules.model import RuleSet

Effort: TypeAlias = Literal["fast", "full", "max"]
CostModel: TypeAlias = Literal["tree", "dag"]
Target: TypeAlias = Literal["cpu"]
NotationName: TypeAlias = Literal["c", "mlir", "sympy", "tvm"]
RuleSource: TypeAlias = RuleSet | str | os.PathLike[str]

_CACHE_SIZE = 64
_NO_RULES = RuleSet()
_MAX_WIDTH = 256


class Keywords(TypedDict, total=False):
    """What every entry point accepts."""

    assume: Assumptions
    rules: RuleSource | Iterable[RuleSource] | None
    functions: FunctionSource | None
    builtin: bool
    disable: str | Iterable[str] | None
    effort: Effort
    cost: CostModel | Costs
    costs: Costs | None
    exact: bool
    max_iterations: int | None
    max_nodes: int | None
    timeout: float | None
    smt: bool
    validate: bool
    width: int | None
    target: Target | None
    loops: str | Expr | Iterable[str | Expr] | None
    notation: NotationName | None


@dataclass(frozen=True, slots=True)
class Options:
    """Checked settings. The same keywords give the same `rules` object, so its identity can key a cache."""

    rules: RuleSet = field(repr=False)  # the active rules, with every declaration
    user_rules: bool = False  # whether any active rule is not a shipped one, or there are facts or functions to run
    computes_costs: bool = False  # whether the cost of some operator is a formula
    builtin: bool = True
    effort: Effort = "full"
    cost: CostModel = "tree"
    exact: bool = False
    max_iterations: int | None = None  # None leaves a limit to the engine
    max_nodes: int | None = None
    timeout: float | None = None  # seconds for each query
    prices: Prices | None = None  # None for the default cost of each operator
    smt: bool = False  # whether Z3 gets the claims that stay unknown
    validate: bool = False  # whether each step is evaluated at sample points
    width: int | None = None  # of the signed integers in which a result must be safe to compute
    target: Target | None = None
    loops: tuple[str, ...] = ()  # the names of the loops' variables, outermost first
    notation: NotationName | None = None
    header: str | None = None  # of the MLIR map or set in which a result must stand; not a keyword
    blames: bool = True  # whether a run stops when a user's rule makes unequal values equal; `explain` goes on
    wide: bool = False  # whether to search widely whatever the rules and costs; not a keyword
    traced: bool = False  # whether to log all that is tried; not a keyword

    @property
    def default_cost(self) -> bool:
        """Whether results are judged by `Expr.cost`."""
        is_priced = self.prices is not None or self.computes_costs or self.target is not None
        return self.cost == "tree" and not is_priced and not self.loops

    @property
    def is_restricted(self) -> bool:
        """Whether an equal result may be illegal, because it overflows or has a node that is not wanted."""
        return self.width is not None or self.target is not None or self.notation in ("c", "mlir", "tvm")

    @property
    def explores(self) -> bool:
        """Whether to search widely. Shortcuts and pruning are tuned to the shipped rules under the default cost."""
        return self.wide or self.user_rules or not self.builtin or self.cost != "tree" or self.prices is not None


def resolve(keywords: Mapping[str, Any], *, runs_rules: bool = True) -> Options:
    """Check `Keywords`. `assume` is allowed and passed over: it belongs to the query.

    Unless the caller `runs_rules` in any case, an external operator may lack its function until that is called.
    """
    if not keywords or (len(keywords) == 1 and "assume" in keywords):
        return _defaults()
    settings = dict(keywords)
    settings.pop("assume", None)
    functions = read_functions(settings.pop("functions", None))
    if "rules" in settings:
        given = as_rule_sets(settings["rules"], functions if runs_rules else None)
        settings["rules"] = tuple(_with_functions(rules, functions, runs_rules) for rules in given)
    if "disable" in settings:
        settings["disable"] = _names(settings["disable"])
    if "loops" in settings:
        settings["loops"] = _loop_names(settings["loops"])
    if settings.get("notation") == "c":
        settings = {"target": "cpu", "width": 32, **settings}
    costs = _take_costs(settings)
    try:
        options = _cached_options(**settings)
    except TypeError:  # a value that cannot be hashed, which the checks refuse by name
        options = _options(**settings)
    return options if costs is None else replace(options, prices=read_prices(costs, options.rules.operators))


def forget_shipped_rules() -> None:
    """Read the shipped rules anew when they are next needed, since their files have been edited."""
    for cached in (shipped_rules, _defaults, _cached_options, _active_rules):
        cached.cache_clear()


def within_frame(options: Options, frame: str | None) -> Options:
    """Return the options for a query whose text has an MLIR header, or computes in 64 bits."""
    if frame is None:
        return options
    if is_header(frame):
        return replace(options, header=frame)
    return options if options.width is None else replace(options, width=max(options.width, WIDE_BITS))


def with_cost(options: Options, keywords: Mapping[str, Any]) -> Options:
    """Return the options with each of `cost`, `costs`, `exact` and `timeout` that is given and is not None."""
    settings = {name: value for name, value in keywords.items() if value is not None}
    costs = _take_costs(settings)
    for name, value in settings.items():
        check(name, value)
    if costs is not None:
        settings["prices"] = read_prices(costs, options.rules.operators)
    return replace(options, **settings)


def _take_costs(settings: dict[str, Any]) -> object:
    """Remove the operators' costs, which may come as `costs` or as `cost`."""
    costs, cost = settings.pop("costs", None), settings.get("cost")
    if not (callable(cost) or isinstance(cost, Mapping)):
        return costs
    if costs is not None:
        raise UsageError("give the operators' costs once: with costs=, cost must be 'tree' or 'dag'")
    return settings.pop("cost")


@cache
def _defaults() -> Options:
    return _options()


def _options(rules: tuple[RuleSet, ...] = (), disable: frozenset[str] = frozenset(), **settings: Any) -> Options:
    for name, value in settings.items():
        check(name, value)
    active, user_rules = _active_rules(settings.get("builtin", True), rules, disable)
    return Options(active, user_rules, active.computes_costs, **settings)


_cached_options = lru_cache(_CACHE_SIZE, typed=True)(_options)  # typed, or True would pass for a cached 1


def check(name: str, value: object) -> None:
    """Refuse a bad value of a plain option."""
    match name:
        case "builtin" | "exact" | "smt" | "validate":
            valid, wanted = isinstance(value, bool), "True or False"
        case "effort" | "cost":
            choices = get_args(Effort if name == "effort" else CostModel)
            valid, wanted = (
                isinstance(value, str) and value in choices,
                ", ".join(map(repr, choices[:-1])) + f" or {choices[-1]!r}",
            )
        case "max_iterations" | "max_nodes":
            least = 0 if name == "max_iterations" else 1
            valid = value is None or (type(value) is int and value >= least)
            wanted = f"an integer of at least {least}"
        case "width":
            valid = value is None or (type(value) is int and 2 <= value <= _MAX_WIDTH)
            wanted = f"a number of bits from 2 to {_MAX_WIDTH}"
        case "target" | "notation":
            choices = get_args(Target if name == "target" else NotationName)
            valid, wanted = (
                value is None or (isinstance(value, str) and value in choices),
                " or ".join(map(repr, choices)),
            )
        case "loops":
            return  # which `_loop_names` has checked
        case "timeout":
            positive = isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf
            valid, wanted = value is None or positive, "a positive number of seconds"
        case _:
            known = list(Keywords.__annotations__)
            hint = did_you_mean(name, known) or f"the options are {', '.join(known)}"
            raise UsageError(f"unknown option `{name}`; {hint}")
    if not valid:
        raise UsageError(f"{name} must be {wanted}, not {value!r}")


def one_or_several(value: object, kinds: tuple[type, ...], wanted: str) -> list[Any]:
    if value is None:
        return []
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, (*kinds, bytes)) else [value]
    for item in items:
        if not isinstance(item, kinds):
            raise UsageError(f"{wanted}, not {type(item).__name__}")
    return items


def _names(disable: object) -> frozenset[str]:
    return frozenset(one_or_several(disable, (str,), "disable takes a rule's name or a list of names"))


def _loop_names(loops: object) -> tuple[str, ...]:
    names = []
    for loop in one_or_several(loops, (str, Expr), "loops takes variables or their names, outermost first"):
        if isinstance(loop, Expr) and loop.op is not ops.VAR:
            raise UsageError(f"a loop is named by its variable, not by {loop!r}")
        if (name := loop.value if isinstance(loop, Expr) else loop) in names:
            raise UsageError(f"the loop `{brief(name)}` is given twice")
        names.append(name)
    return tuple(names)


def as_rule_sets(rules: object, functions: Mapping[str, object] | None = None) -> tuple[RuleSet, ...]:
    sources = one_or_several(rules, (RuleSet, str, os.PathLike), "rules takes a rule set, a path or a list of them")
    sets: list[RuleSet] = []
    for loaded, group in groupby(sources, lambda source: isinstance(source, RuleSet)):
        items = list(group)
        sets.extend(items if loaded else [_load(items, functions)])
    return tuple(sets)


def _load(paths: Iterable[str | os.PathLike[str]], functions: Mapping[str, object] | None) -> RuleSet:
    """Read the files anew, so that an edit is never missed; while they say the same, give the same object."""
    fresh = read_rules(paths, functions)
    spans = [rule.span for rule in (*fresh.rules, *fresh.facts)] + [test.span for test in fresh.tests]
    return _first_loaded(_Loaded((*spans, fresh.sorts, fresh.operators), fresh))


def _with_functions(rules: RuleSet, functions: Mapping[str, object], all_of_them: bool) -> RuleSet:
    """Return some rules with their functions. For the same two, that is the same object."""
    fresh = with_functions(rules, functions, all_of_them=all_of_them)
    return rules if fresh is rules else _first_loaded(_Loaded((rules, *fresh.functions.items()), fresh))


@dataclass(frozen=True)
class _Loaded:
    content: tuple[object, ...]
    rules: RuleSet = field(compare=False)


@lru_cache(_CACHE_SIZE)
def _first_loaded(loaded: _Loaded) -> RuleSet:
    return loaded.rules


@lru_cache(_CACHE_SIZE)
def _active_rules(builtin: bool, given: tuple[RuleSet, ...], disabled: frozenset[str]) -> tuple[RuleSet, bool]:
    """Return the rules to run, and whether any of them is the user's."""
    shipped = shipped_rules() if builtin else _NO_RULES
    # A user's rule replaces a shipped one of its name, so that no file breaks when the library grows.
    rules = merge(_without(shipped, {rule.name for rules in given for rule in rules}), *given) if given else shipped
    names = [rule.name for rule in rules]
    for name in sorted(disabled.difference(names)):
        raise UsageError(f"cannot disable `{name}`: {did_you_mean(name, names) or 'no loaded rule has that name'}")
    if disabled:
        rules = _without(rules, disabled)
    return rules, bool(rules.facts) or any(map(needs_egraph, rules.operators)) or not set(shipped).issuperset(rules)


def _without(rules: RuleSet, names: Set[str]) -> RuleSet:
    return replace(rules, rules=tuple(rule for rule in rules if rule.name not in names))
