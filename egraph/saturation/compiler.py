"""Rules compiled to egglog: left side, guard on literals, right side and union.

`rule halve: x * $a // 2 => x * ($a // 2) if $a % 2 == 0` becomes, in the tables of `schema`,

    (rule ((= root (Op7 n1 n2)) (= n1 (Either6 x0 x1)) (= x1 (Num v1)) (= n2 (Num 2)) ... (= 1 t1) (<= (abs v1) LIMIT))
          ((union root (Op6 x0 (Num t2)))))

What egglog cannot decide, a companion rule asks of Python by leaving a row in `Asked`:

- A guard that needs the prover is asked about its own variables. The rule then joins `Answered` like any table.
- A whole match is asked if it holds a binder, an impure term or a literal that might overflow, or if it might expose a
  division by zero. Python then builds the right side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from quotient.core import CompiledRule
from quotient.ir import ops
from quotient.ir.expr import HAS_ANY, HAS_BINDER, IMPURE, PARTIAL, Expr, make, postorder, requirement
from quotient.ir.ops import BOOL, SAME, Op
from quotient.rules.model import is_literal_variable
from quotient.rules.patterns import is_numeric, variables_in
from quotient.saturation.arithmetic import Arithmetic
from quotient.saturation.schema import UNIT, Schema, call, encoded

# The tables in which a rule's matches can be read, with the ruleset that fills each with those that are new to it:
# `Found` just before they are applied, `Passed` as an iteration begins, and `Matched` whatever the premises say.
FINDERS = {"Found": "find", "Passed": "find-passed", "Matched": "find-all"}


class Kind(Enum):
    REWRITE = auto()  # adds the right side
    GUARD = auto()  # asks whether the guard holds
    MATCH = auto()  # asks Python to apply the match


class Pruning(Enum):
    """Which of a source's matches are passed over, though they are valid."""

    NONE = auto()
    # Those that take apart an e-class that equals a literal or a variable. Through `0 == x * 0` they never end.
    LEAVES = auto()
    DEARER = auto()  # also those whose right side costs more than the matched e-class


class Skeleton(NamedTuple):
    """A pattern with its variables erased, from which the number of its matches can be bounded."""

    table: str
    children: tuple[Skeleton | None, ...] = ()
    literal: int | None = None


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
    growth: int = 0  # the most nodes that a match adds
    above: int = -1  # it can match only once some literal is further than this from 0
    reads_flags: bool = False
    pruning: Pruning = Pruning.NONE
    guard: EgglogRule | None = None  # the rule that asks what this one waits for


def compile_rule(
    schema: Schema, source: CompiledRule | None, pattern: Expr, holes: tuple[Expr, ...], flags: int, pruning: Pruning
) -> list[EgglogRule]:
    """Return the egglog rules for a source, or for folding, at one sorting of its left side.

    `flags` are those that the e-graph's terms have.
    """
    return list(_Compiler(schema, source, pattern, holes).rules(flags, pruning))


class _Compiler:
    """Writes the rules of one source at one sorting of its left side."""

    def __init__(self, schema: Schema, source: CompiledRule | None, pattern: Expr, holes: tuple[Expr, ...]) -> None:
        self._schema = schema
        self._source, self._pattern, self._holes = source, pattern, holes
        self._classes = {hole: f"x{place}" for place, hole in enumerate(holes)}
        self._values = {hole: f"v{place}" for place, hole in enumerate(holes) if is_literal_variable(hole)}
        self._names = {**self._classes, pattern: "root"}  # of the e-class of each node of the left side
        self._atoms = self._join()
        self._skeleton = self._skeleton_of(pattern)

    def rules(self, flags: int, pruning: Pruning) -> Iterator[EgglogRule]:
        source, pattern = self._source, self._pattern
        if _is_for_python(source, pattern):
            yield self._request([])
            return
        renaming = {} if source is None else dict(zip(source.variables, self._holes, strict=True))
        rhs = pattern if source is None else _with_sorts(source.rewrite.rhs, renaming)
        clauses = [] if source is None else [_with_sorts(clause, renaming) for clause in source.clauses]
        if rhs.sort != pattern.sort:
            return
        arithmetic = Arithmetic(self._values)
        checks = [f"(= 1 {arithmetic.value(clause)})" for clause in clauses if is_numeric(clause)]
        checks += [f"(= 1 {arithmetic.value(need)})" for need in _new_requirements(pattern, rhs) if is_numeric(need)]
        built = self._build(rhs, arithmetic)
        if (limit := arithmetic.limit) is None:
            yield self._request([])
            return
        if magnitude := arithmetic.magnitude:
            checks.append(f"(<= {magnitude} {limit})")
            yield self._request([f"(> {magnitude} {limit})"], above=limit)
        premises = [*arithmetic.premises, *checks]

        may_be_unsafe = flags & (IMPURE | (PARTIAL if _may_expose_a_division(pattern, rhs) else 0))
        if may_be_unsafe:
            yield self._request([f"(= flags (Flags root)) (!= 0 (& flags {may_be_unsafe}))"], reads_flags=True)
        clean = self._clean_classes(rhs, clauses, flags) | ({"root": may_be_unsafe} if may_be_unsafe else {})
        premises += [f"(= f{name} (Flags {name})) (= 0 (& f{name} {bits}))" for name, bits in clean.items()]
        if pruning is not Pruning.NONE:
            premises += self._pruned(rhs, pruning)
        traits = {"reads_flags": bool(clean), "pruning": pruning}

        guard = None
        symbolic = [clause for clause in clauses if not is_numeric(clause) and clause.op is not ops.KNOWN]
        if symbolic:
            used = set(postorder(*clauses))
            asked = tuple(place for place, hole in enumerate(self._holes) if hole in used)
            yield (guard := self._request(premises, asked, **traits))
            premises.append(call(f"Answered{len(asked)}", guard.number, *[f"x{place}" for place in asked]))
        rule = self._rule(Kind.REWRITE, premises, (), growth=_cost(rhs, lambda op: 1), guard=guard, **traits)
        self._write("rule", rule.number, premises, f"(union root {built})")
        self._schema.counter(f"Exact{rule.number}", self._atoms, list(self._names.values()))
        yield rule

    def _rule(self, kind: Kind, premises: Sequence[str], asked: tuple[int, ...], **traits: Any) -> EgglogRule:
        schema, number = self._schema, self._schema.number()
        repeats = any(times > 1 for times in _uses(self._pattern).values())
        for table, ruleset in FINDERS.items():
            schema.relation(f"{table}{number}", ["E"] * (1 + len(self._holes)))
            note = f"(set {call(f'{table}{number}', 'root', *self._classes.values())} ())"
            self._write(ruleset, number, () if table == "Matched" else premises, note)
        assert self._skeleton is not None  # a left side is no bare variable
        return EgglogRule(
            number, kind, self._source, self._pattern, self._holes, asked, self._skeleton, repeats, **traits
        )

    def _request(self, premises: Sequence[str], asked: tuple[int, ...] | None = None, **traits: Any) -> EgglogRule:
        """Write the rule that asks about the guard of the `asked` holes, or without them about the whole match."""
        kind = Kind.MATCH if asked is None else Kind.GUARD
        rule = self._rule(kind, premises, tuple(range(len(self._holes))) if asked is None else asked, **traits)
        classes = [*(["root"] if asked is None else []), *[f"x{place}" for place in rule.asked]]
        self._schema.requests(len(classes))
        asking = f"(set {call(f'Asked{len(classes)}', rule.number, *classes)} ())"
        self._write("rule", rule.number, premises, asking)
        return rule

    def _write(self, kind: str, number: int, premises: Sequence[str], action: str) -> None:
        body = " ".join([self._atoms, *premises])
        self._schema.ruleset(f"{kind}-{number}", (body, action))
        self._schema.ruleset(f"{kind}-chosen-{number}", (f"(Chosen root) {body}", action))

    def _join(self) -> str:
        """Return the atoms that match the left side."""
        names, atoms = self._names, []
        for node in postorder(self._pattern):
            own = names.setdefault(node, f"n{len(names)}")
            if node.op is ops.CONST or node in self._values:
                atoms.append(f"(= {own} {self._literal(node, self._values.get(node))})")
            elif node.op is not ops.VAR:
                args, twins = list[str](), []
                for arg in node.args:
                    args.append(f"{own}_{len(args)}" if names[arg] in args else names[arg])
                    if args[-1] != names[arg]:  # egglog 13 matches deleted rows if an atom has a variable twice
                        twins.append(f"(value-eq {args[-1]} {names[arg]})")
                atoms.append(" ".join([f"(= {own} {call(self._schema.table(node).matched, *args)})", *twins]))
        # Parents go first, or egglog 13 starts a large join with a cross product of unrelated children.
        return " ".join(reversed(atoms))

    def _skeleton_of(self, node: Expr) -> Skeleton | None:
        if node.op is ops.CONST or node in self._values:
            return Skeleton(_literal_table(node), (), self._number(node) if node.op is ops.CONST else None)
        if node.op is ops.VAR:
            return None
        return Skeleton(self._schema.table(node).matched, tuple(map(self._skeleton_of, node.args)))

    def _number(self, literal: Expr) -> int:
        return encoded(literal.value, self._schema.big)

    def _literal(self, node: Expr, value: str | None) -> str:
        return call(_literal_table(node), self._number(node) if value is None else value)

    def _build(self, node: Expr, arithmetic: Arithmetic) -> str:
        """Return the expression that adds a right side."""
        if node.op is ops.VAR:
            return self._classes[node]
        if node.op is ops.CONST:
            return self._literal(node, None)
        if is_numeric(node):
            return self._literal(node, arithmetic.value(node))
        return call(self._schema.table(node).name, *[self._build(arg, arithmetic) for arg in node.args])

    def _clean_classes(self, rhs: Expr, clauses: list[Expr], flags: int) -> dict[str, int]:
        """Return the flags that each variable's e-class must not have: it is copied, or the guard wants it known."""
        copied = _uses(rhs) - _uses(self._pattern)
        clean = {self._classes[hole]: flags & HAS_ANY for hole in copied if hole not in self._values}
        for hole in variables_in(make(ops.TUPLE, tuple(c for c in clauses if c.op is ops.KNOWN), None, SAME)):
            clean[self._classes[hole]] = flags & (HAS_ANY | IMPURE)
        return {name: bits for name, bits in clean.items() if bits}

    def _pruned(self, rhs: Expr, pruning: Pruning) -> list[str]:
        inner = [self._names[node] for node in postorder(self._pattern) if node.args]
        premises = [f"(= s{name} (Score {name})) (>= s{name} {2 * UNIT})" for name in inner]
        if pruning is Pruning.LEAVES:
            return premises
        uses = {self._classes[hole]: times for hole, times in _uses(rhs).items() if hole not in self._values}
        cost = str(_cost(rhs, lambda op: op.cost, literal=1))
        for name, times in uses.items():
            premises.append(f"(= s{name} (Score {name}))")
            cost = f"(+ {cost} (* {times} (/ s{name} {UNIT})))"
        return [*premises, f"(<= {cost} (/ sroot {UNIT}))"]


def _literal_table(node: Expr) -> str:
    return "Truth" if node.sort == BOOL else "Num"


def _with_sorts(pattern: Expr, renaming: Mapping[Expr, Expr]) -> Expr:
    """Return a right side or a clause over the sorted variables, with the sorts that follow from theirs."""
    done = dict(renaming)
    for node in postorder(pattern, skip=renaming):
        args = tuple(done[arg] for arg in node.args)
        done[node] = make(node.op, args, node.value, args[-1].sort if node.sort == SAME else node.sort)
    return done[pattern]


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


def _is_for_python(source: CompiledRule | None, pattern: Expr) -> bool:
    """Tell whether every match needs more than egglog can do."""
    if source is None:
        return pattern.op.total is None  # it has a definition to evaluate
    lhs, rhs = source.rewrite.lhs, source.rewrite.rhs
    if (lhs.flags | rhs.flags) & (HAS_BINDER | IMPURE):
        return True
    if any(node.sort == SAME and node.op in (ops.CALL, ops.PROJECT) for node in postorder(rhs, *source.clauses)):
        return True  # its sort depends on the terms
    if source.is_shipped:  # verified to divide by zero only where its left side does
        return False
    matched = set(postorder(lhs))
    if any(node.op.partial and (node not in matched or _is_lazy(lhs)) for node in postorder(rhs)):
        return True
    nonzero = [c.args for c in source.clauses if c.op in (ops.NE, ops.LT, ops.GT)]
    return not all(
        is_numeric(need) or need in source.clauses or (need.op is ops.NE and {need.args, need.args[::-1]} & {*nonzero})
        for need in _new_requirements(lhs, rhs)
    )


def _new_requirements(lhs: Expr, rhs: Expr) -> list[Expr]:
    """Return what the right side's divisions and shifts require that might fail where the left side is defined."""
    old = set() if _is_lazy(lhs) else set(map(requirement, postorder(lhs)))
    new = [requirement(node) for node in postorder(rhs) if not is_numeric(node)]
    return [need for need in new if need is not None and need not in old]


def _is_lazy(pattern: Expr) -> bool:
    return any(node.op.lazy for node in postorder(pattern))


def _may_expose_a_division(lhs: Expr, rhs: Expr) -> bool:
    """Tell whether the right side might evaluate a variable's term, or call it, where the left side does not."""
    return _is_lazy(lhs) or any(node.op is ops.CALL for node in postorder(rhs))
