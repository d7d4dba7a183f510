"""What users say that nodes cost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

from quotient.ir import ops
from quotient.ir.declared import formula_of
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr, is_literal
from quotient.ir.mistakes import did_you_mean
from quotient.rules.externals import UsersFunction

Costs: TypeAlias = Mapping[str, float] | Callable[[Expr], float]

MAX_COST = 1e300  # so that the sum over any graph's nodes is a float
_WHOLE_FLOATS = 2**53


def checked_cost(value: object, subject: Callable[[], str]) -> float:
    """Return a valid cost, as an int if it is whole so that sums are exact. `subject` says whose it is."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= number <= MAX_COST:
        shown = "a larger one" if isinstance(value, int) and value > MAX_COST else f"{value!r:.60}"
        raise UsageError(f"{subject()} must be a number from 0 to {MAX_COST:g}, not {shown}")
    return int(number) if isinstance(value, int) or (number == int(number) < _WHOLE_FLOATS) else float(number)


@dataclass(frozen=True)
class OperatorPrices:
    changed: Mapping[ops.Op, float]

    def __call__(self, node: Expr) -> float:
        return self.changed.get(ops.CONST if is_literal(node) else node.op, node.op.cost)

    def __hash__(self) -> int:
        return hash(frozenset(self.changed.items()))


@dataclass(frozen=True)
class FunctionPrices:
    function: UsersFunction

    def __call__(self, node: Expr) -> float:
        try:
            value = self.function.call(node)
        except Exception as error:
            raise UsageError(f"the cost function failed on {node!r}: {error!r}") from error
        return checked_cost(value, lambda: f"the cost function's value for {node!r}")


Prices: TypeAlias = OperatorPrices | FunctionPrices  # each gives a node's own cost, without its children's


def read_prices(costs: object, declared: Iterable[ops.Op]) -> Prices | None:
    """Return the prices that a mapping or a function gives, or None if every operator keeps its default cost."""
    if not isinstance(costs, Mapping):
        if not callable(costs):
            raise UsageError(f"costs takes a mapping of operators to numbers, or a function of a node, not {costs!r}")
        return FunctionPrices(UsersFunction(costs, "the cost function"))
    named = {name: op for name, op in ops.BUILTIN.items() if op not in (ops.KNOWN, ops.IS, ops.FRACTION, ops.TEXT)}
    named |= {op.symbol: op for op in named.values() if op.symbol and op is not ops.NEG}
    named |= {op.name: op for op in declared}
    table = dict(_entry(name, cost, named) for name, cost in costs.items())
    computed = {op for op in named.values() if formula_of(op) is not None}
    computed |= {ops.CONST} if computed else set()  # literals are then free
    changed = {op: cost for op, cost in table.items() if cost != op.cost or op in computed}
    return OperatorPrices(changed) if changed else None


def _entry(name: object, cost: object, named: Mapping[str, ops.Op]) -> tuple[ops.Op, float]:
    if not isinstance(name, str) or name not in named:
        hint = did_you_mean(str(name), named) or f"the operators are {' '.join(named)}"
        raise UsageError(f"cannot set the cost of `{name}`, which is no operator; {hint}")
    return named[name], checked_cost(cost, lambda: f"the cost of `{name}`")
