"""Finding a cheaper term that equals a query's, even where no rule leads to one.

The shipped rules at max effort give the term to beat. Then the whole, and each subterm under the conditions that
surround it, is searched for a replacement in three ways: `enumeration` builds small terms from its own parts,
`deduction` puts a top on those, and one of its parts is swapped for something smaller. So `min(2, x * max(x, 1))`,
which no rule simplifies, becomes `min(x, 2)`. A guess counts only once its `specification` has it proved.

Every subterm gets a narrow search before any gets a wider one, and each gain starts the round again. The limit counts
work, so the result does not depend on the machine.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement, islice

from quotient.core import Core
from quotient.engine.entry import solve_query
from quotient.extraction.terms import Selection
from quotient.ir import deadline, ops
from quotient.ir.errors import LimitError
from quotient.ir.expr import HAS_ARRAY, Expr, const, postorder
from quotient.ir.paths import Path, at, evaluated_if, negation, put
from quotient.ir.scope import bound_by, free_variables
from quotient.query.model import Query
from quotient.query.options import Options, resolve
from quotient.suggestion.deduction import Operands, guesses, guesses_around
from quotient.suggestion.enumeration import Entry, Enumeration, Point, Values, combine
from quotient.suggestion.specification import SORTS, Budget, Specification, is_computed

_WORK = 320_000  # some 2 or 3 seconds
_WIDTHS = (60, 700, 5000, 25_000)  # terms that are enumerated at each cost, in each round
_MAX_LEVEL = 10  # the cost of the dearest term that is enumerated
_MAX_PLACES = 300  # subterms that are searched, from the top down
_MAX_COST = 120  # of a subterm that is searched
_MAX_LITERALS = 6
_REFINEMENTS = 6  # times that a search is run again with more points
_REFUTATIONS = 8  # points that are added each time
_ENGINE_WORK = 100  # for each node that the engine is given
_ALWAYS = (ops.ADD, ops.SUB, ops.MUL, ops.MIN, ops.MAX, ops.NEG, ops.ABS)
_ON_TRUTHS = (ops.LT, ops.LE, ops.EQ, ops.NE, ops.AND, ops.OR, ops.NOT)
_DIVISIONS = tuple(op for op in ops.BUILTIN.values() if op.divides)
_FAMILIES = (
    (ops.FLOORDIV, ops.FLOORMOD),
    (ops.TRUNCDIV, ops.TRUNCMOD),
    (ops.EUCDIV, ops.EUCMOD),
    (ops.BITAND, ops.BITOR, ops.BITXOR, ops.BITNOT),
    (ops.SHL, ops.SHR),
)


def find_cheaper(query: Query, options: Options) -> Expr | None:
    """Return the cheapest term found that costs less than the query's and may take its place, or None.

    It has no other variables, and is proved defined and equal wherever the query's term is defined and the assumptions
    hold. If the thread's deadline passes, it is the best so far.
    """
    search = None
    with suppress(deadline.OutOfTimeError):
        search = _Search(Query(query.expr, query.assumptions), options)
        search.run()
    return None if search is None or search.best is query.expr else search.best


class _Search:
    def __init__(self, query: Query, options: Options) -> None:
        self.best = query.expr
        self._query = query
        self._budget = Budget(_WORK)
        # The user's rules stay out, since they may be unsound.
        costs = {name: getattr(options, name) for name in ("cost", "prices", "target", "loops")}
        self._options = replace(resolve({"effort": "max"}), **costs)
        core = Core(query, self._options)
        self._selection = Selection(core, self._options, core.input)
        self._least = self._cost(query.expr)
        self._variables = set(free_variables(query.expr))
        self._specifications: dict[tuple[Expr, ...], Specification | None] = {}
        self._searched: set[tuple[Specification, Expr, int]] = set()

    def run(self) -> None:
        self._simplify()
        while any(self._improve(path, width) for width in _WIDTHS for path in _places(self.best)):
            self._simplify()

    def _cost(self, term: Expr) -> float:
        if not self._options.default_cost:
            self._budget.left -= sum(1 for _ in postorder(term))
        return math.inf if (cost := self._selection.cost_of(term)) is None else cost

    def _simplify(self) -> None:
        """Take the engine's result if it is cheaper, or if it is as cheap and its spelling replaces one of ours."""
        deadline.check()
        self._budget.left -= min(_WORK // 10, _ENGINE_WORK * self.best.cost)
        seconds = deadline.seconds_left()
        options = replace(self._options, timeout=max(seconds, 0.001) if seconds < math.inf else None)
        result = solve_query(replace(self._query, expr=self.best), options, lambda run: run.result)
        cost = self._cost(result)
        is_better = cost < self._least or (cost == self._least and self.best is not self._query.expr)
        if is_better and self._variables.issuperset(free_variables(result)):
            self.best, self._least = result, cost

    def _improve(self, path: Path, width: int) -> bool:
        """Search for a replacement of the subterm at a path, and tell whether one was put in."""
        if self._budget.left <= 0 or (wanted := self._specification(path)) is None:
            return False
        term = at(self.best, path)
        if (wanted, term, width) in self._searched:
            return False
        self._searched.add((wanted, term, width))
        for _ in range(_REFINEMENTS):
            refutations: list[Point] = []
            for cost, candidate in self._candidates(wanted, path, width):
                if self._budget.left <= 0 or len(refutations) == _REFUTATIONS:
                    break
                if (verdict := wanted.check(candidate)) is True:
                    self.best, self._least = put(self.best, path, candidate), cost
                    return True
                if verdict is not False and verdict not in refutations:
                    refutations.append(verdict)
            if not refutations or self._budget.left <= 0:
                break
            wanted.add_to_sample(refutations)
        return False

    def _specification(self, path: Path) -> Specification | None:
        """Return what may stand at a path. The whole has only to match the input, which may be defined less often."""
        term, facts = self.best, list(self._query.assumptions)
        for place in path:
            if (truth := evaluated_if(term, place)) is not None:
                facts.append(term.args[0] if truth else negation(term.args[0]))
            elif (bound := set(bound_by(term))) and place == len(term.args) - 1:
                facts = [fact for fact in facts if bound.isdisjoint(free_variables(fact))]
            term = term.args[place]
        given = self._query.expr
        if not path and given.cost <= _MAX_COST and all(is_computed(node) for node in postorder(given) if node.args):
            term = given
        key = (term, *facts)
        if key not in self._specifications:
            self._specifications[key] = None
            guards_a_load = term.flags & HAS_ARRAY and any(node.op.lazy for node in postorder(term))
            try:
                if not guards_a_load and (found := Specification(term, key[1:], self._budget)).sample:
                    self._specifications[key] = found
            except LimitError:  # it is too large
                deadline.check()
        return self._specifications[key]

    def _candidates(self, wanted: Specification, path: Path, width: int) -> Iterator[tuple[float, Expr]]:
        """Yield the guesses that fit the sample and gain, cheapest first, each with the cost of the whole."""
        term = at(self.best, path)
        ceiling = term.cost - 1 if self._options.default_cost else term.cost + _MAX_LEVEL
        row = wanted.row(wanted.term)
        operands = self._enumerate(wanted, term, min(ceiling, _MAX_LEVEL), width)
        if self._budget.left <= 0:
            return
        found = list(guesses(row, operands))
        wanted.charge(_guessing_work(operands))
        few = operands.first(width // 10)
        for part in _parts(term)[:-1] if term.sort == ops.INT and width > _WIDTHS[0] else ():
            is_usable = part.sort == ops.INT and part.op is not ops.CONST and None not in wanted.row(part)
            if is_usable and part.cost + 4 <= ceiling and self._budget.left > 0:
                found += guesses_around(row, few, (part, wanted.row(part)))
                wanted.charge(3 * _guessing_work(few))
        self._budget.left -= 3 * len(found)
        smaller = {ops.INT: operands.numbers[: width // 4], ops.BOOL: operands.truths[: width // 4]}
        found += self._swaps(wanted, term, smaller)
        costs = {new: self._cost(put(self.best, path, new)) for new in dict.fromkeys(found) if new.cost <= ceiling}
        for candidate in sorted(costs, key=costs.__getitem__):
            if costs[candidate] < self._least and self._budget.left > 0 and wanted.row(candidate) == row:
                yield costs[candidate], candidate

    def _enumerate(self, wanted: Specification, term: Expr, most: int, width: int) -> Operands:
        """Return small integer terms and small conditions, cheapest first, with the term's own parts among them."""
        parts = _parts(term, wanted.term)
        written = _literals(parts)[:_MAX_LITERALS]
        combined = _combined(written)
        more = [-1, 2, *combined[: len(written) + _MAX_LITERALS]] if width == _WIDTHS[-1] else []
        literals = dict.fromkeys([*written, 0, 1, *more])
        leaves: dict[tuple[ops.Sort, Values], Expr] = {}
        for leaf in sorted([*parts, *map(const, literals)], key=lambda leaf: (leaf.cost, leaf.op is ops.CONST)):
            if None not in (row := wanted.row(leaf)) and (leaf.op is not ops.CONST or leaf.value in literals):
                leaves.setdefault((leaf.sort, row), leaf)
        table = Enumeration({leaf: row for (_, row), leaf in leaves.items()}, _operators(parts))
        for cost in range(2, most + 1):
            if self._budget.left > 0:  # deduction needs the small terms most
                wanted.charge(20 + table.extend(cost, width if cost <= 6 else width // 2))
        entries = sorted(((found, row) for (_, row), found in table.cheapest.items()), key=lambda entry: entry[0].cost)
        numbers, truths = ([entry for entry in entries if entry[0].sort == sort] for sort in SORTS)
        divisions = _DIVISIONS if any(op.divides for op in table.operators) else ()
        return Operands(numbers, truths, list(dict.fromkeys([*table.operators, *divisions])), combined)

    def _swaps(self, wanted: Specification, term: Expr, smaller: dict[ops.Sort, Sequence[Entry]]) -> Iterator[Expr]:
        """Yield the term with one part swapped for a smaller term, wherever the sample shows no change in the whole."""
        goal = wanted.row(wanted.term)
        pending: list[tuple[Path, tuple[Expr, ...]]] = [((), (term,))]
        while pending and self._budget.left > 0:
            path, (*above, node) = pending.pop()
            if is_computed(node):
                pending += [((*path, place), (*above, node, arg)) for place, arg in enumerate(node.args) if arg.args]
            own = [*_parts(node), *map(const, (True, False))]
            options = {part: wanted.row(part) for part in own if part.sort == node.sort} | dict(smaller[node.sort])
            steps = [
                (parent.op, place, list(map(wanted.row, parent.args)))
                for parent, place in zip(above, path, strict=True)
            ]
            for other, row in options.items():
                if other.cost < node.cost:
                    deadline.check()
                    wanted.charge(len(steps) / 2)
                    for op, place, rows in reversed(steps):
                        row = combine(op, [*rows[:place], row, *rows[place + 1 :]])
                    if row == goal:
                        yield put(term, path, other)


def _places(root: Expr) -> list[Path]:
    """Return the paths of the subterms that are worth a search, from the top down."""

    def walk() -> Iterator[tuple[Path, Expr]]:
        pending: deque[tuple[Path, Expr]] = deque([((), root)])
        while pending:
            yield (item := pending.popleft())
            pending += [((*item[0], place), arg) for place, arg in enumerate(item[1].args) if arg.args]

    found = (path for path, node in islice(walk(), 10 * _MAX_PLACES) if node.sort in SORTS and node.cost <= _MAX_COST)
    return list(islice(found, _MAX_PLACES))


def _parts(*terms: Expr) -> list[Expr]:
    """Return the integers and truths within some terms, leaving out those that use a variable bound there."""
    nodes = list(postorder(*(term for term in terms if term.cost <= _MAX_COST)))
    bound = {variable for node in nodes for variable in bound_by(node)}
    return [node for node in nodes if node.sort in SORTS and (not bound or bound.isdisjoint(free_variables(node)))]


def _operators(parts: Sequence[Expr]) -> list[ops.Op]:
    """Return the operators to enumerate with: plain arithmetic, and those that some terms use or are akin to."""
    own = [node.op for node in parts if is_computed(node) and node.op not in (ops.GT, ops.GE)]
    own += [op for family in _FAMILIES if not set(family).isdisjoint(own) for op in family]
    own += (ops.FLOORDIV, ops.FLOORMOD) if any(op.divides for op in own) else ()
    own += _ON_TRUTHS if any(node.sort == ops.BOOL for node in parts) else ()
    return list(dict.fromkeys([*_ALWAYS, *own]))


def _literals(parts: Sequence[Expr]) -> list[int]:
    return [node.value for node in parts if node.op is ops.CONST and node.sort == ops.INT]


def _combined(literals: Sequence[int]) -> list[int]:
    """Return some literals with their products, negations, quotients and common factors, leaving out 0, 1 and -1."""
    found = list(literals)
    for a, b in combinations_with_replacement(filter(None, literals), 2):
        found += [a * b, -a, (common := math.gcd(a, b)), a // common, b // common]
    return [value for value in dict.fromkeys(found) if abs(value) > 1]


def _guessing_work(operands: Operands) -> float:
    return 100 + len(operands.numbers) + len(operands.truths) / 2 + 6 * min(len(operands.numbers), 1500)
