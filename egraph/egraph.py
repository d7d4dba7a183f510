"""An e-graph that its user drives: add terms, assert equalities, run rules, and ask."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from quotient import notebook
from quotient.core import Builtin, Core
from quotient.extraction.terms import Selection, require_solver
from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.errors import ContradictionError, NotShownEqualError, UsageError
from quotient.ir.expr import HAS_ANY, IMPURE, Expr, const, is_literal, make, postorder
from quotient.ir.mistakes import did_you_mean
from quotient.ir.notations.foreign import warn
from quotient.ir.notations.frames import framed
from quotient.ir.ops import Sort
from quotient.ir.parser import Item, parse_input, parse_pattern
from quotient.ir.scope import free_variables
from quotient.proof.explainer import Explainer
from quotient.proof.model import Explanation
from quotient.query.abbreviations import expanded
from quotient.query.model import ExprLike, Query, as_term, check_size, make_query
from quotient.query.options import CostModel, Keywords, check, one_or_several, resolve, with_cost, within_frame
from quotient.query.report import Iteration, Stop
from quotient.rules.premises import is_relation
from quotient.saturation.merges import Merge
from quotient.saturation.search import Search

if TYPE_CHECKING:
    from quotient.query.costs import Costs

_SHOWN_NODES = 2_000  # a larger e-graph is not read just to show it in a notebook
_SHOWN_CLASSES = 20


@dataclass(frozen=True)
class RunReport:
    """What one call of `EGraph.run` did."""

    stop: Stop
    iterations: list[Iteration]  # the `cost` of each is that of the first term that was added
    nodes: int  # in the e-graph at the end


@dataclass(frozen=True, eq=False)
class PatternMatch(Mapping[str, Expr]):
    """One match of a pattern. It maps the name of each variable to the cheapest term of its e-class."""

    term: Expr  # the pattern over those terms
    bindings: dict[str, Expr]

    def __getitem__(self, name: str) -> Expr:
        return self.bindings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.bindings)

    def __len__(self) -> int:
        return len(self.bindings)


class EGraph:
    """Terms, and the equalities that are known between them. It takes the keywords of `simplify`.

    Terms are text or `Expr`s, and a variable keeps its sort from one call to the next. Use one EGraph in one thread at
    a time.
    """

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        options = self._options = replace(resolve(keywords), wide=True)
        if options.effort == "fast" or options.smt:
            raise UsageError("an EGraph always saturates, so it takes neither effort='fast' nor smt=True")
        query = make_query(const(0), keywords.get("assume"), options.rules, proving=False, notation=options.notation)
        self._assumptions = query.assumptions
        self._unions: list[Expr] = []
        self._variables = dict.fromkeys(free_variables(*query.assumptions))
        self._identified: dict[Expr, Expr] = {}
        self._core = Core(query, replace(options, timeout=None))
        self._search = Search(self._core, options, is_persistent=True)

    @property
    def nodes(self) -> int:
        """The number of e-nodes."""
        return self._search.database.size

    def add(self, term: ExprLike) -> Expr:
        """Add a term and its subterms, and return it as an `Expr`. No rule runs yet."""
        (expr,), frame = self._read_framed(term)
        self._add(expr)
        return framed(expr, frame)

    def union(self, first: ExprLike, second: ExprLike) -> None:
        """Add two terms, and take them as equal from now on. One may be a part of the other."""
        exprs = self._read(first, second)
        refusal = f"cannot make {exprs[0]!r} and {exprs[1]!r} equal"
        if any(expr.flags & (HAS_ANY | IMPURE) for expr in exprs):
            raise UsageError(f"{refusal}: no `?` or impure term is known to equal another")
        if all(expr.op is ops.TUPLE for expr in exprs) and len(exprs[0].args) != len(exprs[1].args):
            raise UsageError(f"{refusal}: they have different numbers of fields")
        before, after = map(self._add, exprs)
        self._search.add(before, Merge(before, after, Builtin.ASSUMPTION))
        self._unions.append(make(ops.EQ, tuple(exprs), None, ops.BOOL))
        if (contradiction := self._contradiction()) is not None:
            self._search.undo()
            self._unions.pop()
            raise contradiction
        self._search.assume(make(ops.EQ, (before, after), None, ops.BOOL))

    def run(
        self,
        *,
        until: tuple[ExprLike, ExprLike] | None = None,
        max_iterations: int | None = None,
        max_nodes: int | None = None,
        timeout: float | None = None,
        only: str | Iterable[str] | None = None,
    ) -> RunReport:
        """Apply the rules until the two terms of `until` are equal, nothing changes, or a limit is reached.

        A limit that is not given is the EGraph's own. With `only`, just the rules of those names run, beside constant
        folding. A later call goes on from where this one stopped.
        """
        given = {"max_iterations": max_iterations, "max_nodes": max_nodes, "timeout": timeout}
        for name, value in given.items():
            check(name, value)
        if until is not None and not (isinstance(until, tuple | list) and len(until) == 2):
            raise UsageError(f"until takes a pair of terms, not {until!r}")
        goal = None if until is None else list(map(self._identify, self._read(*until)))
        names = None if only is None else self._rule_names(only)
        search = self._search
        self._renew_limits(**{name: value for name, value in given.items() if value is not None})
        search.iterations = []
        search.run(None if goal is None else lambda: self._are_equal(*goal), names)
        if search.is_open and (contradiction := self._contradiction()) is not None:
            raise contradiction
        return RunReport(search.stop, search.iterations, search.size)

    def equal(self, first: ExprLike, second: ExprLike) -> bool:
        """Whether the e-graph knows two terms to be equal. This adds nothing and runs no rule."""
        return self._are_equal(*map(self._identify, self._read(first, second)))

    def extract(
        self,
        term: ExprLike,
        cost: CostModel | Costs | None = None,
        *,
        costs: Costs | None = None,
        exact: bool | None = None,
        timeout: float | None = None,
    ) -> Expr:
        """Return the cheapest term that is known to equal this one and is safe in its place. This adds nothing."""
        options = with_cost(self._options, {"cost": cost, "costs": costs, "exact": exact, "timeout": timeout})
        require_solver(options)
        (expr,), frame = self._read_framed(term)
        if within_frame(options, frame).width != options.width:
            raise UsageError("this term computes in 64 bits, and an EGraph has one width: make it with width=64")
        start, search = self._identify(expr), self._search
        with self._holding(start):
            selection = Selection(search.core, options, start)
            selection.search(search, start if options.computes_costs else search.cheapest(start), options.timeout)
        return framed(selection.result(), frame)

    def property(self, name: str, *terms: ExprLike) -> Any:
        """Return the value that the facts give a property of some terms, or None if they give it none.

        A literal comes as an int, a bool, a Fraction or a str, and any other value as its cheapest term. For a property
        without a value, this tells whether it is known to hold. The facts are run first, but no rule is.
        """
        known = {op.name: op for op in self._options.rules.operators if isinstance(op, Property)}
        if name not in known:
            hint = did_you_mean(str(name), known) or f"the properties are {', '.join(known) or 'none'}"
            raise UsageError(f"no property is named `{name}`; {hint}")
        sorts = known[name].params or ()
        if len(terms) != len(sorts):
            raise UsageError(f"`{name}` takes {len(sorts)} argument{'s' * (len(sorts) != 1)}, got {len(terms)}")
        args = tuple(map(self._identify, self._read_framed(*terms, sorts=sorts)[0]))
        with self._holding(*args):
            return self._value(make(known[name], args, None, known[name].result))

    def properties(self, term: ExprLike) -> dict[str, Any]:
        """Return, by name, each property of one argument that a term is known to have, as `property` gives it."""
        arg = self._identify(self._read(term)[0])
        own = [op for op in self._options.rules.operators if isinstance(op, Property) and op.params == (arg.sort,)]
        with self._holding(arg):
            reads = [make(op, (arg,), None, op.result) for op in own]
            return {
                read.op.name: self._value(read) for read in reads if self._search.contents().value(read) is not None
            }

    def match(self, pattern: Expr | str) -> list[PatternMatch]:
        """Return the matches of a pattern, written as the left side of a rule is."""
        read = as_term(pattern)
        read = parse_pattern(read, self._options.rules) if isinstance(read, str) else read
        graph, restore = self._search.graph(), self._core.restore
        return [
            PatternMatch(restore(term), {hole.value: restore(value) for hole, value in bindings.items()})
            for _, term, bindings in graph.contents(self._search.preferred).matches(read)
        ]

    def explain(self, first: ExprLike, second: ExprLike) -> Explanation:
        """Return a chain of single steps between two equal terms. A union is a step by `assumption`."""
        exprs = self._read(first, second)
        start, goal = map(self._identify, exprs)
        if not self._are_equal(start, goal):
            raise NotShownEqualError(f"{exprs[0]!r} and {exprs[1]!r} are not known to be equal; `run` may show it")
        with self._holding(start, goal) if _has_a_property(start, goal) else nullcontext():
            return self._explanation(start, goal)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo, at the end of a `with` block, all that was added and found within it."""
        unions, variables = list(self._unions), dict(self._variables)
        try:
            with self._search.scope():
                yield
        finally:
            self._unions, self._variables = unions, variables

    def __repr__(self) -> str:
        return f"<e-graph of {self._search.size:,} nodes>"

    def _repr_html_(self) -> str:
        search, title = self._search, f"E-graph of {notebook.counted(self._search.size, 'node')}"
        if search.size > _SHOWN_NODES or not search.is_open:
            written = {term: expr for expr, term in self._identified.items()}
            added = notebook.rows_of(search.roots, lambda term: ["added", notebook.code(written[term])], _SHOWN_CLASSES)
            return notebook.table(title, added)
        graph = search.graph()
        contents = graph.contents(search.preferred)
        largest = sorted(contents.members, key=lambda owner: -len(contents.members[owner]))
        owners = list(dict.fromkeys([*[graph.classes[graph.numbers[root]] for root in search.roots], *largest]))

        def row(owner: int) -> list[str]:
            terms = contents.terms(owner)
            equal = notebook.listed(terms, lambda term: notebook.code(self._core.restore(term)), between=" = ")
            return [notebook.counted(len(terms), "term"), equal]

        rows = list(map(row, owners[:_SHOWN_CLASSES]))
        rows += [["…", f"{len(owners) - len(rows):,} more"]] * (len(owners) > len(rows))
        return notebook.table(f"{title} in {notebook.counted(len(owners), 'class', 'es')}", rows)

    def _read(self, *terms: ExprLike) -> list[Expr]:
        return self._read_framed(*terms)[0]

    def _read_framed(self, *terms: ExprLike, sorts: Sequence[Sort] = ()) -> tuple[list[Expr], str | None]:
        """Parse terms of some sorts, or else of one, in which each variable has the sort that it had before."""
        options = self._options
        items: list[Item] = list(zip(map(as_term, terms), sorts or [ops.SAME] * len(terms), strict=True))
        text = " ".join(item for item, _ in items if isinstance(item, str))
        known: list[Item] = [(v, None) for v in self._variables if v.value in text or not v.value.isidentifier()]
        known += [(fact, ops.BOOL) for fact in self._assumptions if options.notation is not None]
        exprs, frame, notes = parse_input([*items, *known], options.rules, options.notation)
        warn(notes)
        for expr in exprs[: len(terms)]:
            check_size(expr)
        return exprs[: len(terms)], frame

    def _identify(self, expr: Expr) -> Expr:
        """Return the term with the core's identities, which are the same each time."""
        if expr not in self._identified:
            self._identified[expr] = self._core.adopt(expanded(expr, self._options.rules))
        return self._identified[expr]

    def _are_equal(self, first: Expr, second: Expr) -> bool:
        """Whether two terms are in one e-class. An impure term does not even equal itself."""
        with self._holding(first, second) if _has_a_property(first, second) else nullcontext():
            return not (first.flags | second.flags) & IMPURE and self._search.are_equal(first, second)

    @contextmanager
    def _holding(self, *terms: Expr) -> Iterator[None]:
        """Have some terms in the e-graph, with their properties, for the length of a `with` block."""
        search = self._search
        search.derive()
        with ExitStack() as stack:
            # A merged property's value may change in a later run, so no term may keep it.
            if (has_reads := _has_a_property(*terms)) or any(search.database.find(term) is None for term in terms):
                stack.enter_context(search.scope())
            for term in terms:
                search.name(term)
            search.derive(is_last=has_reads)
            yield

    def _value(self, read: Expr) -> Any:
        if (value := self._search.contents().value(read)) is None:
            return False if is_relation(read) else None
        return value.value if is_literal(value) else self._core.restore(value)

    def _add(self, expr: Expr) -> Expr:
        self._variables.update(dict.fromkeys(free_variables(expr)))
        self._search.add(term := self._identify(expr))
        self._search.preferred.update(postorder(term, skip=self._search.preferred))
        return term

    def _rule_names(self, only: object) -> frozenset[str]:
        names = frozenset(one_or_several(only, (str,), "only takes a rule's name or a list of names"))
        known = [rule.name for rule in self._options.rules]
        for name in sorted(names.difference(known)):
            raise UsageError(f"cannot run `{name}`: {did_you_mean(name, known) or 'no loaded rule has that name'}")
        return names

    def _renew_limits(self, **changes: Any) -> None:
        limits = self._core.renew_limits(replace(self._options, **changes))
        limits.allow_for(len(self._search.database.numbers))
        if self._options.effort == "max":
            limits.go_uphill(0)

    def _explanation(self, start: Expr, goal: Expr) -> Explanation:
        query = Query(self._core.restore(start), (*self._assumptions, *self._unions))
        self._renew_limits(timeout=None)
        explainer = Explainer(query, self._options, self._core)
        edits = explainer.between(start, goal, self._search.history().merges)
        assert edits is not None
        return explainer.explanation(start, edits)

    def _contradiction(self) -> ContradictionError | None:
        """Return the error to raise if two literals have become equal, with the chain between them."""
        if not self._search.database.has_clash:
            return None
        graph = self._search.graph()
        literals: dict[int, Expr] = {}
        pairs = (
            (literals.setdefault(own, t), t) for t, own in zip(graph.terms, graph.classes, strict=True) if is_literal(t)
        )
        first, second = next(pair for pair in pairs if pair[0] is not pair[1])
        return ContradictionError(
            f"the unions and rules make {first!r} and {second!r} equal:\n{self._explanation(first, second)}"
        )


def _has_a_property(*terms: Expr) -> bool:
    return any(isinstance(node.op, Property) for node in postorder(*terms))
