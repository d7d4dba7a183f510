"""Rules compiled to egglog: left side, guard on literals, right side and union.

`rule halve: x * $a // 2 => x * ($a // 2) if $a % 2 == 0` becomes, in the tables of `schema`,

    (rule ((= root (Op7 n1 n2)) (= n1 (Either6 x0 x1)) (= x1 (Num v1)) (= n2 (Num 2)) ... (= 1 t1) (<= (abs v1) LIMIT))
          ((union root (Op6 x0 (Num t2)))))

What egglog cannot decide, a companion rule asks of Python by leaving a row in `Asked`:

- A guard that needs the prover is asked about its own variables. The rule then joins `Answered` like any table.
- A whole match is asked if it holds a binder, an impure term or a literal that might overflow, or if it might expose a
  division by zero. Python then builds the right side.

A rule's premises are more atoms of the same query. Two kinds have companions too:

- What Python computes from literals is asked in a table `Calls{n}` of their codes, and joined from `Results{n}`.
- egglog cannot ask for a row to be missing. So for an `unless`, one companion sets `Allowed{n}` to 1 at each match, and
  others set it to 0 where the exception is proved. The lesser stays, and the rule joins the rows with a 1.

A fact is compiled in the same way, and adds a row to its property's table in place of the union.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from quotient.core import CompiledRule
from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.expr import HAS_ANY, IMPURE, PARTIAL, TRUE, Expr, is_literal, make, postorder
from quotient.ir.ops import SAME, Op, Sort
from quotient.rules.model import Need, Premise, PremiseKind, is_literal_variable
from quotient.rules.patterns import is_numeric, substituted, variables_in
from quotient.rules.premises import compares_literals
from quotient.saturation.arithmetic import Arithmetic
from quotient.saturation.joins import ONE_MATCH, Join, Lookup, Skeleton
from quotient.saturation.needs import is_for_python, may_expose_a_division, new_requirements
from quotient.saturation.properties import PropertyTable, SortTable
from quotient.saturation.schema import UNIT, Schema, call, wraps_numbers

# The tables in which a rule's matches can be read, with the ruleset that fills each with those that are new to it:
# `Found` just before they are applied, `Passed` as an iteration begins, and `Matched` whatever the premises say.
FINDERS = {"Found": "find", "Passed": "find-passed", "Matched": "find-all"}


class Kind(Enum):
    REWRITE = auto()  # adds the right side
    GUARD = auto()  # asks whether the guard holds
    MATCH = auto()  # asks Python to apply the match
    CALL = auto()  # asks Python to compute with literals
    FACT = auto()  # adds a row to a property
    ALLOW = auto()  # marks a match of a rule that has an `unless`
    MARK = auto()  # marks one that the `unless` rules out, or replaces one that Python has applied


class Pruning(Enum):
    """Which of a source's matches are passed over, though they are valid."""

    NONE = auto()
    # Those that take apart an e-class that equals a literal or a variable. Through `0 == x * 0` they never end.
    LEAVES = auto()
    DEARER = auto()  # also those whose right side costs more than the matched e-class
    CONSTANTS = auto()  # just those that take apart an e-class that has a node such as `num(0)`; see `backoff`


class Sorted(NamedTuple):
    """The patterns of a source with every sort settled, over variables that are named by their places."""

    pattern: Expr  # the left side
    holes: tuple[Expr, ...]  # in the order of the source's variables
    premises: tuple[Premise, ...] = ()


class Tables(Protocol):
    """The declarations that the rules of one program share."""

    schema: Schema
    properties: dict[Property, PropertyTable]
    sorts: dict[Sort, SortTable]

    def allowed(self, source: CompiledRule) -> str:
        """Return the name of the table that tells where a rule's `unless` is not proved."""


@dataclass(frozen=True, eq=False)
class EgglogRule:
    """One egglog rule, in the ruleset `rule-{number}`, and in `rule-chosen-{number}` for the chosen e-classes alone.

    Each of `FINDERS` has two such rulesets too. All are declared only when they are used.
    """

    number: int
    kind: Kind
    source: CompiledRule | None  # None for constant folding
    pattern: Expr  # the left side, with every sort settled
    holes: tuple[Expr, ...]  # its variables, in the order of the source's
    asked: tuple[int, ...]  # the places of the holes that a request is about
    skeleton: Skeleton
    repeats_a_variable: bool
    lookups: tuple[Lookup, ...]  # by which its premises multiply the skeleton's matches
    growth: int = 0  # the most nodes that a match adds
    above: int = -1  # it can match only once some literal is further than this from 0
    reads_flags: bool = False
    pruning: Pruning = Pruning.NONE
    guard: EgglogRule | None = None  # the rule that asks what this one waits for
    computes: Expr | None = None  # over the holes that it asks about
    is_test: bool = False  # whether that is a clause of the guard


def compile_rule(
    tables: Tables, source: CompiledRule | None, patterns: Sorted, flags: int, pruning: Pruning
) -> list[EgglogRule]:
    """Return the egglog rules for a source, or for folding, at one sorting of its patterns.

    `flags` are those that the e-graph's terms have.
    """
    return list(_Compiler(tables, source, patterns).rules(flags, pruning))


class _Compiler:
    """Writes the rules of one source at one sorting of its patterns. Each has all the atoms that are joined by then."""

    def __init__(self, tables: Tables, source: CompiledRule | None, patterns: Sorted) -> None:
        self._tables, self._schema, self._source = tables, tables.schema, source
        self._pattern, self._holes, self._premises = patterns
        self._renaming = {} if source is None else dict(zip(source.variables, self._holes, strict=True))
        self._is_fact = isinstance(self._pattern.op, Property)
        self._join = join = Join(self._schema, self._holes)
        self._left = self._head() if self._is_fact else self._left_side()
        self._left_names = ["root", *[name for node, name in join.names.items() if join.has(node) and name != "root"]]
        self._atoms = [self._left]
        self._skeleton, self._in_skeleton = self._skeleton_of_match()
        self._joined: list[Premise] = []
        self._above = -1
        if source is not None and source.rewrite.need is Need.LARGE_LITERALS:
            self._above = _limit([p.term for p in self._premises if p.kind is PremiseKind.CALL], join)

    def _left_side(self) -> str:
        if self._pattern.op is ops.VAR:
            return self._join.range_over(self._pattern, self._tables.sorts[self._pattern.sort], "root")
        return self._join.match(self._pattern, "root")

    def _head(self) -> str:
        """Return the atoms that match a fact's arguments. A literal there is made, and so is what is computed."""
        assert self._source is not None
        made = {premise.value for premise in self._premises if premise.kind is PremiseKind.CALL}
        ranging = [self._renaming[variable] for variable in self._source.ranging]
        matched = [arg for arg in self._pattern.args if not (is_literal(arg) or arg in made or arg in ranging)]
        atoms = [self._join.range_over(hole, self._tables.sorts[hole.sort]) for hole in ranging]
        # Without any atom, the rule would not run again in an engine that has been emptied.
        return " ".join([*map(self._join.match, matched), *atoms]).strip() or "(= start (Term 0))"

    def _skeleton_of_match(self) -> tuple[Skeleton, list[Expr]]:
        """Return the skeleton of the left side, or of a fact's first pattern, with the patterns that it stands for."""
        roots = [arg for arg in self._pattern.args if arg.args] if self._is_fact else [self._pattern]
        if (root := next(filter(self._join.has, roots), None)) is None:
            return ONE_MATCH, []
        tested = {p.term: p.value for p in reversed(self._premises) if p.kind is PremiseKind.IS}
        skeleton = self._join.skeleton(root, unused := dict(tested))
        if skeleton is None or root.op is ops.VAR:
            skeleton = Skeleton(self._tables.sorts[root.sort].name, (skeleton,))
        return skeleton, [root, *[value for term, value in tested.items() if term not in unused]]

    def rules(self, flags: int, pruning: Pruning) -> Iterator[EgglogRule]:
        source, pattern = self._source, self._pattern
        rhs = pattern if source is None else substituted(source.rewrite.rhs, self._renaming)
        clauses = [] if source is None else [substituted(clause, self._renaming) for clause in source.clauses]
        in_guard = 0 if source is None else source.rewrite.in_guard
        yield from self._join_premises(self._premises[:in_guard])
        if source is not None and (about := source.rewrite.unless_about) is not None:
            allowed = call(self._tables.allowed(source), *[self._join.classes[self._renaming[v]] for v in about])
            if source.rewrite.finds_exceptions:
                _, proved = yield from self._ask_the_prover(clauses, [])
                yield self._rule(Kind.MARK, proved, f"(set {allowed} 0)")
                return
            yield self._rule(Kind.ALLOW, [], f"(set {allowed} 1)")
            self._atoms.append(f"(= 1 {allowed})")
        if not self._is_fact and is_for_python(source, pattern):
            yield from self._hand_over([])
        elif rhs.sort == pattern.sort:
            yield from self._in_egglog(rhs, clauses, 0 if self._is_fact else flags, pruning)

    def _in_egglog(self, rhs: Expr, clauses: list[Expr], flags: int, pruning: Pruning) -> Iterator[EgglogRule]:
        """Write the rule that adds the right side, and those that hand the matches that it cannot take to Python."""
        pattern, arithmetic = self._pattern, Arithmetic(self._join.values)
        checks = [f"(= 1 {arithmetic.value(clause)})" for clause in clauses if is_numeric(clause)]
        guarded = [*arithmetic.premises, *checks]
        checks += [f"(= 1 {arithmetic.value(need)})" for need in new_requirements(pattern, rhs) if is_numeric(need)]
        built = self._build(rhs, arithmetic)
        if (limit := arithmetic.limit) is None:
            yield from self._hand_over([])
            return
        if magnitude := arithmetic.magnitude:
            checks.append(f"(<= {magnitude} {limit})")
            yield from self._hand_over([f"(> {magnitude} {limit})"], above=limit)
        premises = [*arithmetic.premises, *checks]

        may_be_unsafe = flags & (IMPURE | (PARTIAL if may_expose_a_division(pattern, rhs) else 0))
        if may_be_unsafe:
            yield from self._hand_over([f"(= flags (Flags root)) (!= 0 (& flags {may_be_unsafe}))"], reads_flags=True)
        clean = self._clean_classes(rhs, clauses, flags) | ({"root": may_be_unsafe} if may_be_unsafe else {})
        premises += [f"(= f{name} (Flags {name})) (= 0 (& f{name} {bits}))" for name, bits in clean.items()]
        if pruning is not Pruning.NONE:
            premises += self._pruned(rhs, pruning)
        traits: dict[str, Any] = {"reads_flags": bool(clean), "pruning": pruning}

        if self._unjoined:  # the other premises may then use what those bind
            guard, proved = yield from self._ask_the_prover(clauses, guarded)
            self._atoms += proved[len(guarded) :]
            yield from self._join_premises(self._unjoined)
        else:
            guard, premises = yield from self._ask_the_prover(clauses, premises, **traits)
        if isinstance(pattern.op, Property):
            columns = [*[self._build(arg, arithmetic) for arg in pattern.args], *[built] * (not pattern.op.is_relation)]
            row = call(self._tables.properties[pattern.op].name, *columns)
            yield self._rule(Kind.FACT, premises, f"(set {row} ())", guard=guard)
            return
        action, growth = f"(union root {built}) {self._replacement()}", _cost(rhs, lambda op: 1)
        yield (rule := self._rule(Kind.REWRITE, premises, action, growth=growth, guard=guard, **traits))
        counted = [self._left, *(self._pruned(rhs, pruning) if pruning is Pruning.CONSTANTS else ())]
        self._schema.counter(f"Exact{rule.number}", " ".join(counted), self._left_names)

    @property
    def _unjoined(self) -> list[Premise]:
        """The premises of the right side, unless they have been joined."""
        in_guard = 0 if self._source is None else self._source.rewrite.in_guard
        return [premise for premise in self._premises[in_guard:] if not self._join.has(premise.value)]

    def _join_premises(self, premises: Sequence[Premise]) -> Iterator[EgglogRule]:
        """Add the atoms of some premises, and yield the rules that ask Python for what they compute."""
        join, atoms = self._join, self._atoms
        for premise in premises:
            kind, term, value, _ = premise
            if kind is PremiseKind.IS:
                atoms.append(join.same(term, value))
            elif isinstance(term.op, Property):
                atoms.append(join.read(term, value, self._tables.properties[term.op]))
            elif value is TRUE and compares_literals(term):
                a, b = map(join.code, term.args)
                atoms.append(f"(!= {a} {b})" if term.op is ops.NE else f"(<= {a} {b}) (>= {a} {b})")
            else:
                number, holes = self._schema.number(), variables_in(term)
                for name in ("Calls", "Results"):
                    self._schema.function(f"{name}{number}", ["i64"] * len(holes), "old")
                asking = f"(set {call(f'Calls{number}', *map(join.code, holes))} 0)"
                asked = tuple(map(self._holes.index, holes))
                yield self._rule(Kind.CALL, [], asking, asked, number, computes=term, is_test=value is TRUE)
                result = call(f"Results{number}", *map(join.code, holes))
                atoms.append(
                    f"(= 1 {result})" if value is TRUE else f"(= {join.code(value)} {result}) {join.match(value)}"
                )
            self._joined.append(premise)

    def _ask_the_prover(
        self, clauses: Sequence[Expr], premises: list[str], **traits: Any
    ) -> Generator[EgglogRule, None, tuple[EgglogRule | None, list[str]]]:
        """Yield the rule that asks the prover about a guard, if any. Return it, and the premises with its answer."""
        if all(is_numeric(clause) or clause.op is ops.KNOWN for clause in clauses):
            return None, premises
        used = set(postorder(*clauses))
        asked = tuple(place for place, hole in enumerate(self._holes) if hole in used)
        guard, answered = self._request(Kind.GUARD, premises, asked, **traits)
        yield guard
        return guard, [*premises, answered]

    def _hand_over(self, premises: Sequence[str], **traits: Any) -> Iterator[EgglogRule]:
        """Yield the rules that leave some matches to Python. A fact has a rewrite of its own for large literals."""
        if self._is_fact:
            return
        yield from self._join_premises(self._unjoined)
        rule, answered = self._request(Kind.MATCH, premises, tuple(range(len(self._holes))), **traits)
        yield rule
        if replacement := self._replacement():
            yield self._rule(Kind.MARK, [answered], replacement)

    def _request(
        self, kind: Kind, premises: Sequence[str], asked: tuple[int, ...], **traits: Any
    ) -> tuple[EgglogRule, str]:
        """Write the rule that asks about some holes, and return it with the atom that joins the answer."""
        number, classes = self._schema.number(), [*["root"] * (kind is Kind.MATCH), *[f"x{place}" for place in asked]]
        self._schema.requests(len(classes))
        asking, answered = (call(f"{name}{len(classes)}", number, *classes) for name in ("Asked", "Answered"))
        return self._rule(kind, premises, f"(set {asking} ())", asked, number, **traits), answered

    def _replacement(self) -> str:
        """Return the actions that take the matched node out of use, if the rule is a replacing one."""
        if self._source is None or not self._source.rewrite.rule.replacing:
            return ""
        table, args = self._schema.table(self._pattern), [self._join.names[arg] for arg in self._pattern.args]
        if not self._pattern.op.commutative:
            return f"(subsume {call(table.name, *args)})"
        orders = (" ".join(order) for order in (args, args[::-1]))
        return " ".join(f"(subsume ({table.matched} {both})) (set (Replaced{table.code} {both}) ())" for both in orders)

    def _rule(
        self,
        kind: Kind,
        premises: Sequence[str],
        action: str,
        asked: tuple[int, ...] = (),
        number: int = 0,
        **traits: Any,
    ) -> EgglogRule:
        schema, number, classes = self._schema, number or self._schema.number(), self._join.classes
        body = " ".join([*self._atoms, *premises])
        self._write("rule", number, body, action)
        for table, ruleset in FINDERS.items() if kind in (Kind.REWRITE, Kind.FACT) else ():
            names = [name for name in classes.values() if table != "Matched" or name in self._left_names]
            schema.relation(f"{table}{number}", ["E"] * (1 + len(names)))
            note = f"(set {call(f'{table}{number}', '(Term 0)' if self._is_fact else 'root', *names)} ())"
            self._write(ruleset, number, self._left if table == "Matched" else body, note)
        repeats = any(times > 1 for times in _uses(self._pattern).values())
        traits = {"above": self._above, **traits}
        has_more = self._joined or self._is_fact
        lookups = self._join.lookups(self._in_skeleton, self._joined, self._tables.properties) if has_more else ()
        return EgglogRule(
            number, kind, self._source, self._pattern, self._holes, asked, self._skeleton, repeats, lookups, **traits
        )

    def _write(self, kind: str, number: int, body: str, action: str) -> None:
        self._schema.ruleset(f"{kind}-{number}", (body, action))
        self._schema.ruleset(f"{kind}-chosen-{number}", (f"(Chosen root) {body}", action))

    def _build(self, node: Expr, arithmetic: Arithmetic) -> str:
        """Return the expression that adds a right side."""
        if node.op is ops.VAR:
            return self._join.classes[node]
        if is_literal(node):
            return self._join.literal(node)
        if is_numeric(node):
            return self._join.literal(node, arithmetic.value(node))
        return call(self._schema.table(node).name, *[self._build(arg, arithmetic) for arg in node.args])

    def _clean_classes(self, rhs: Expr, clauses: list[Expr], flags: int) -> dict[str, int]:
        """Return the flags that each variable's e-class must not have: it is copied, or must be known.

        One that only a premise binds is brought in from elsewhere, and so must be known too.
        """
        classes, matched = self._join.classes, _uses(self._pattern)
        copied = [hole for hole in _uses(rhs) - matched if not is_literal_variable(hole)]
        clean = {classes[hole]: flags & (HAS_ANY if hole in matched else HAS_ANY | IMPURE) for hole in copied}
        for hole in variables_in(make(ops.TUPLE, tuple(c for c in clauses if c.op is ops.KNOWN), None, SAME)):
            clean[classes[hole]] = flags & (HAS_ANY | IMPURE)
        return {name: bits for name, bits in clean.items() if bits}

    def _pruned(self, rhs: Expr, pruning: Pruning) -> list[str]:
        join = self._join
        if pruning is Pruning.CONSTANTS:
            parts = [join.names[node] for node in postorder(self._pattern) if node.args and not wraps_numbers(node)]
            names = ["root"] if self._pattern.op is ops.VAR else parts
            return [f"(= k{name} (Constant {name})) (< k{name} 1)" for name in names]
        inner = [join.names[node] for node in postorder(self._pattern) if node.args]
        premises = [f"(= s{name} (Score {name})) (>= s{name} {2 * UNIT})" for name in inner]
        if pruning is Pruning.LEAVES:
            return premises
        uses = {join.classes[hole]: times for hole, times in _uses(rhs).items() if hole not in join.values}
        cost = str(_cost(rhs, lambda op: op.cost, literal=1))
        for name, times in uses.items():
            premises.append(f"(= s{name} (Score {name}))")
            cost = f"(+ {cost} (* {times} (/ s{name} {UNIT})))"
        return [*premises, f"(<= {cost} (/ sroot {UNIT}))"]


def _limit(terms: Sequence[Expr], join: Join) -> int:
    """Return the magnitude of literals up to which egglog can compute some terms, or -1 if it never can."""
    arithmetic = Arithmetic(join.values)
    for term in filter(is_numeric, terms):
        arithmetic.value(term)
    return arithmetic.limit or -1


def _uses(node: Expr) -> Counter[Expr]:
    """Return how often each variable stands in a pattern, other than within arithmetic on literals."""
    if node.op is ops.VAR:
        return Counter([node])
    return Counter() if is_numeric(node) else sum(map(_uses, node.args), Counter())


def _cost(node: Expr, price: Callable[[Op], int], literal: int = 0) -> int:
    """Return the price of the nodes that a right side adds, with `literal` for each `$` variable that it keeps."""
    if node.op is ops.VAR:
        return literal if is_literal_variable(node) else 0
    return 1 if is_numeric(node) else price(node.op) + sum(_cost(arg, price, literal) for arg in node.args)
