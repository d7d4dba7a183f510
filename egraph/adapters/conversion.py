"""What the adapters share: the caller's variables, opaque terms, assumptions, and the choice of a result.

A term of the other library, the peer, is read into an expression, simplified, and written back. What Quotient has no
operator for becomes a box, whose operands are simplified on their own: `A[i + 0] * 1` is read as a box for `A[i]`,
times 1. A result is used only if the peer can say it, it costs no more there, and it evaluates no box where the input
did not. Otherwise more careful results are tried, and at worst the input is returned.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from quotient.adapters.definitions import MayOverflowError, UnwritableError
from quotient.adapters.guards import Guards, exposes_a_box, failure_cause, pinned
from quotient.engine.entry import is_proved, solve_one, whole
from quotient.engine.run import Run
from quotient.ir import ops
from quotient.ir.build import box
from quotient.ir.errors import SortError, UndefinedError, UsageError, within_the_stack
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import IMPURE, TRUE, Expr, operand, postorder, replace, var
from quotient.ir.scope import free_variables
from quotient.ir.walking import Steps, Walk, each
from quotient.query.model import make_query
from quotient.query.options import resolve

_TOO_DEEP = "the expression nests too deeply for its own library, which recurses on it"

OPAQUE: ops.Sort = "opaque"  # of a term that is neither an integer nor a boolean
PROHIBITIVE = 10**6  # the price of a node that cannot be written
_LARGE = 256


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Reading:
    """A peer's term and its meaning. While simplifying, the operands of opaque terms in `node` are simplified."""

    node: Any
    expr: Expr
    eager: Sequence[Reading] = ()  # the operands that the peer may evaluate whenever it evaluates the term


def eager_parts(root: Reading) -> Iterator[Reading]:
    seen, stack = {root}, [root]
    while stack:
        yield (reading := stack.pop())
        for part in reading.eager:
            if part not in seen:
                seen.add(part)
                stack.append(part)


class BaseConverter(ABC):
    """Remembers which of the peer's objects each variable and box stands for."""

    def __init__(self) -> None:
        self._variables: dict[Hashable, Expr] = {}
        self._originals: dict[Expr, Any] = {}  # of the variables
        self._names: set[str] = set()
        self._ambiguous: set[str] = set()
        self._boxes: dict[Hashable, Expr] = {}
        self._facts: dict[Expr, None] = {}
        self._options: Mapping[str, Any] | None = None  # set while simplifying
        self._runs: dict[tuple[Expr, int | None], Run] = {}
        self._cost = Walk(self._total_cost, self._identity)

    def to_quotient(self, expr: Any) -> Expr:
        """Return the expression as Quotient's, with a box for each opaque term."""
        with within_the_stack(_TOO_DEEP):
            return self._read(self._accept(expr)).expr

    @abstractmethod
    def _accept(self, value: object) -> Any:
        """Return the value as a node of the peer's, or raise a SortError."""

    @abstractmethod
    def _identity(self, node: Any) -> Hashable: ...

    @abstractmethod
    def _operands(self, node: Any) -> Sequence[Any]: ...

    @abstractmethod
    def _with_operands(self, node: Any, operands: Sequence[Any]) -> Any: ...

    @abstractmethod
    def _own_cost(self, node: Any) -> int: ...

    @abstractmethod
    def _read(self, root: Any) -> Reading: ...

    @abstractmethod
    def _write(self, result: Expr, source: Reading, guards: Guards) -> Any:
        """Return a node to take the place of `source`, or raise an UnwritableError."""

    @abstractmethod
    def _prices(self, source: Reading) -> Callable[[Expr], float]:
        """Return an estimate of what each of our nodes costs once it is written."""

    def _options_for(self, source: Reading) -> Mapping[str, Any]:
        return self._options or {}

    def _condition(self, reading: Reading) -> Expr:
        return reading.expr

    def _simplify(self, expr: object, assume: object, options: Mapping[str, Any]) -> Any:
        root = self._accept(expr)
        if assume is None or isinstance(assume, str | bytes | Mapping) or not isinstance(assume, Iterable):
            assume = () if assume is None else (assume,)
        given = list(assume)
        ours = [fact for fact in given if isinstance(fact, str | Expr | bool)]  # a plain bool gets our usual refusal
        theirs = [self._accept(fact) for fact in given if not isinstance(fact, str | Expr | bool)]
        if resolve(options).smt:
            raise UsageError("smt is an option of prove: a solver decides claims, and simplifies nothing")
        by_name = make_query(TRUE, ours, resolve(options).rules, proving=False).assumptions
        self._facts.update(dict.fromkeys(by_name))
        with within_the_stack(_TOO_DEEP):
            self._assume(theirs)
            self._options = options
            self._assume(theirs)  # again, so that their opaque terms are simplified as those of the expression are
            reading = self._read(root)
            for variable in free_variables(*by_name):
                if variable.value in self._ambiguous:
                    raise UsageError(
                        f"several variables are named `{variable.value}`: build that assumption from the one you mean"
                    )
            return (reading if reading.expr.sort == OPAQUE else self._best(reading)).node

    def _assume(self, facts: Sequence[Any]) -> None:
        for place, node in enumerate(facts, 1):
            fact = self._condition(self._read(node))
            if fact.sort != ops.BOOL:
                raise SortError(f"an assumption must be a condition, but number {place} is not: {node}")
            self._facts[fact] = None

    def _proves(self, claim: Expr) -> bool:
        try:
            if all(arg.op is ops.CONST for arg in claim.args) and claim.args:
                return bool(evaluate(claim, {}))
            return is_proved(claim, list(self._facts))
        except UndefinedError:  # the claim is about a branch that is never taken
            return False

    def _variable(self, node: Any, key: Hashable, name: str, sort: ops.Sort) -> Expr:
        if key not in self._variables:
            if name in self._names:
                self._ambiguous.add(name)
                numbered = (f"{name}#{number}" for number in count(len(self._names) + 1))
                name = next(other for other in numbered if other not in self._names)
            self._names.add(name)
            self._variables[key] = var(name, sort)
            self._originals[self._variables[key]] = node
        return self._variables[key]

    def _original(self, leaf: Expr) -> Any:
        if leaf.op is ops.BOX:
            return self._accept(leaf.value.content)
        if leaf not in self._originals:
            raise UnwritableError(f"cannot convert `{leaf}`: this converter has read no such {leaf.sort} variable")
        return self._originals[leaf]

    def _updated(self, node: Any, operands: Sequence[Reading]) -> Any:
        new = [reading.node for reading in operands]
        if list(map(self._identity, new)) == list(map(self._identity, self._operands(node))):
            return node
        return self._with_operands(node, new)

    def _opaque(
        self, node: Any, head: Hashable, operands: Sequence[Reading], sort: ops.Sort, impure: bool = False
    ) -> Reading:
        """Return a box, which is one and the same for equal heads over equal operands."""
        impure = impure or any(reading.expr.flags & IMPURE for reading in operands)
        node = self._updated(node, operands) if operands else node
        key = (head, sort, impure, *(reading.expr for reading in operands))
        return Reading(node, self._boxes.setdefault(key, box(node, sort, impure)))

    def _simplified_operand(self, reading: Reading) -> Reading:
        """Return an opaque term's operand, simplified. A box stays one: its address may be what is wanted."""
        expr = reading.expr
        if self._options is not None and (expr.args or (expr.op is ops.VAR and self._facts)):
            with suppress(UndefinedError):  # it may be in a branch that is never taken
                return self._best(reading)
        return reading

    def _best(self, source: Reading) -> Reading:
        options = self._options_for(source)
        if (key := (source.expr, options.get("width"))) not in self._runs:
            self._runs[key] = solve_one(source.expr, {**options, "assume": list(self._facts)}, whole)
        run = self._runs[key]
        if run.result is source.expr:
            return source
        parts = (part.expr for part in eager_parts(source))
        guards = Guards(self._proves, set(map(failure_cause, parts)))
        own_model = not resolve(options).default_cost

        def written(result: Expr) -> list[Reading]:
            node = self._write(result, source, guards)
            cheap = own_model or self._cost(node) <= self._cost(source.node)
            return [Reading(node, result)] if cheap and not exposes_a_box(source.expr, result, self._proves) else []

        try:
            for best in written(run.result):
                return best
        except MayOverflowError:  # which a search under other prices would not mend
            return self._by_operands(source)
        except UnwritableError:
            pass
        others: list[Reading] = []
        for result in self._alternatives(run, source):
            with suppress(UnwritableError):
                others += written(result)
        return source if own_model else min([source, *others], key=lambda reading: self._cost(reading.node))

    def _by_operands(self, source: Reading) -> Reading:
        """Return a term with each operand simplified by itself, where the whole result cannot be used."""
        if list(map(self._identity, self._operands(source.node))) != [self._identity(p.node) for p in source.eager]:
            return source
        return Reading(self._updated(source.node, list(map(self._simplified_operand, source.eager))), source.expr)

    def _alternatives(self, run: Run, source: Reading) -> Iterator[Expr]:
        """Yield more careful results, for when the run's own cannot be used."""
        expr, facts = source.expr, list(self._facts)
        if exposes_a_box(expr, run.result, self._proves):
            yield self._simplified_with(source, pinned(expr), facts)
        yield run.extract(costs=self._prices(source))
        # Large literals may fold into one that is too large, and a fact may bring in a name that only text has.
        large = [node for node in postorder(expr) if node.op is ops.CONST and abs(node.value) >= _LARGE]
        unknowns = {literal: var(f"\1{place}") for place, literal in enumerate(large)}
        facts = [fact for fact in facts if all(name in self._originals for name in free_variables(fact))]
        yield self._simplified_with(source, unknowns | pinned(expr), facts)

    def _simplified_with(self, source: Reading, stand_ins: Mapping[Expr, Expr], facts: Sequence[Expr]) -> Expr:
        """Simplify an expression with some leaves replaced meanwhile by others of which less is known."""
        result = solve_one(
            replace(source.expr, stand_ins), {**self._options_for(source), "assume": facts}, whole
        ).result
        return replace(result, {stand_in: leaf for leaf, stand_in in stand_ins.items()})

    def _total_cost(self, node: Any) -> Steps[int]:
        costs: list[int] = yield from each(self._operands(node))
        return self._own_cost(node) + sum(costs)


def writable(expr: object) -> Expr:
    """Return the argument of `from_quotient` as an expression, unless it has a `?`, which no peer can say."""
    root = operand(expr)
    if any(node.op is ops.ANY for node in postorder(root)):
        raise UnwritableError("cannot convert `?`: put a variable in its place")
    return root
