"""The egglog program of a rule set, which grows as queries need more of it.

A rule is compiled only once all the operators of its left side are in an e-graph. One whose sorts are open, such as
`select(c, x, x) => x`, is compiled for each sort at which those operators occur.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from quotient.core import CompiledRule, compiled_rules
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp, Property
from quotient.ir.expr import Expr, is_literal, make, postorder, var
from quotient.ir.ops import SAME, Op, Sort
from quotient.rules.model import Premise, PremiseKind, Rewrite, RuleSet, is_literal_variable
from quotient.rules.patterns import can_fold, substituted
from quotient.saturation.compiler import EgglogRule, Pruning, Sorted, compile_rule
from quotient.saturation.joins import Skeleton
from quotient.saturation.properties import PropertyTable, SortTable
from quotient.saturation.schema import FLAGS, Schema, Table

_Operator: TypeAlias = tuple[Op, object, int]
_Sorts: TypeAlias = dict[Expr, Sort]


class Program:
    """Every query that uses one rule set shares it, in any thread."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules, sources = rules, compiled_rules(rules)
        rewrites = [source.rewrite for source in sources]
        parts = [part for rewrite in rewrites for part in (*_matched(rewrite), rewrite.rhs)]
        tests = [premise.term for rewrite in rewrites for premise in rewrite.premises]
        self._mentioned = _operators(parts)
        self.schema = Schema(filter(is_literal, postorder(*parts, *tests)), rules.replaces)
        self.properties = {op: PropertyTable(self.schema, op) for op in rules.operators if isinstance(op, Property)}
        self.merged_sorts = list(dict.fromkeys(op.result for op in self.properties if op.merge))
        ranged = dict.fromkeys(v.sort for source in sources if source.rewrite.needs_egraph for v in source.ranging)
        self.sorts = {sort: SortTable(self.schema, sort) for sort in ranged}
        self.has_premises = any(rewrite.needs_egraph for rewrite in rewrites)
        self._allowed: dict[tuple[object, ...], str] = {}
        self._needs: dict[CompiledRule, set[_Operator]] = {}
        self._compiled: dict[tuple[object, ...], list[EgglogRule]] = {}
        self.active = lru_cache(maxsize=256)(self._active)

    def allowed(self, source: CompiledRule) -> str:
        """Return the name of the table that tells where a rule's `unless` is not proved."""
        about = source.rewrite.unless_about or ()
        name = self._allowed.setdefault((source.rewrite.rule, about), f"Allowed{self.schema.number()}")
        self.schema.function(name, ["E"] * len(about), "(min old new)")
        return name

    def table(self, node: Expr) -> Table | None:
        """Return the table for a node, unless no rule can match it."""
        op = node.op
        has_table = op.commutative or can_fold(node) or _operator(node) in self._mentioned
        return self.schema.table(node) if has_table and not op.impure else None

    def _active(
        self, sources: tuple[tuple[CompiledRule, Pruning], ...], names: frozenset[str], flags: int
    ) -> list[EgglogRule]:
        """Return the rules that can match among the tables of these names, if its terms have only these flags.

        Each source comes with how it is pruned. The order is the same in any process.
        """
        samples = sorted((self.schema.tables[name].sample for name in names & self.schema.tables.keys()), key=_order)
        heads: dict[_Operator, list[Expr]] = {}
        for sample in samples:
            heads.setdefault(_operator(sample), []).append(sample)
        found: list[EgglogRule] = []
        for sample in filter(can_fold, samples):
            holes = tuple(var(f"${place}", arg.sort) for place, arg in enumerate(sample.args))
            found += self._compile(None, Sorted(make(sample.op, holes, None, sample.sort), holes), 0, Pruning.NONE)
        for source, pruning in sources:
            if source not in self._needs:
                self._needs[source] = _operators(_matched(source.rewrite))
            if self._needs[source] <= heads.keys():
                for patterns in _Sorter(source, heads).sortings():
                    found += self._compile(source, patterns, flags & FLAGS, pruning)
        return [rule for rule in found if names.issuperset(_tables_of(rule.skeleton))]

    def _compile(self, source: CompiledRule | None, patterns: Sorted, flags: int, pruning: Pruning) -> list[EgglogRule]:
        key = (source, patterns, flags, pruning)
        if key not in self._compiled:
            self._compiled.setdefault(key, compile_rule(self, source, patterns, flags, pruning))
        return self._compiled[key]


@lru_cache(maxsize=32)
def program_for(rules: RuleSet) -> Program:
    return Program(rules)


def _tables_of(skeleton: Skeleton | None) -> list[str]:
    """Return the table of each node of a pattern."""
    return (
        []
        if skeleton is None
        else [skeleton.table, *[name for child in skeleton.children for name in _tables_of(child)]]
    )


def _matched(rewrite: Rewrite) -> list[Expr]:
    """Return the patterns that a rewrite looks for in the e-graph."""
    return [rewrite.lhs, *[part for p in rewrite.premises if p.kind is not PremiseKind.CALL for part in p[1:3]]]


def _operator(node: Expr) -> _Operator:
    return node.op, node.value, len(node.args)


def _operators(patterns: Sequence[Expr]) -> set[_Operator]:
    nodes = postorder(*patterns)
    return {_operator(n) for n in nodes if not (n.op is ops.VAR or is_literal(n) or isinstance(n.op, Property))}


def _order(sample: Expr) -> tuple[object, ...]:
    return (
        sample.op.name,
        isinstance(sample.op, DeclaredOp),
        str(sample.value),
        sample.sort,
        [arg.sort for arg in sample.args],
    )


class _Sorter:
    """Finds each way of sorting a source's patterns that the operators of an e-graph allow."""

    def __init__(self, source: CompiledRule, heads: Mapping[_Operator, list[Expr]]) -> None:
        self._source = source
        self._heads = heads

    def sortings(self) -> Iterator[Sorted]:
        rewrite, variables = self._source.rewrite, self._source.variables
        for pattern, known in self._each(rewrite.lhs, rewrite.lhs.sort, {}):
            for premises, sorts in self._premises(rewrite.premises, known):
                yield Sorted(pattern, tuple(self._hole(variable, sorts[variable]) for variable in variables), premises)

    def _premises(self, premises: Sequence[Premise], sorts: _Sorts) -> Iterator[tuple[tuple[Premise, ...], _Sorts]]:
        if not premises:
            yield (), sorts
            return
        first = premises[0]
        if first.kind is PremiseKind.CALL:
            terms = iter([(substituted(first.term, {v: self._hole(v, sort) for v, sort in sorts.items()}), sorts)])
        else:
            terms = self._each(first.term, sorts.get(first.term, first.term.sort), sorts)
        for term, with_term in terms:
            for value, with_value in self._each(first.value, term.sort, with_term):
                for others, known in self._premises(premises[1:], with_value):
                    yield (first._replace(term=term, value=value), *others), known

    def _each(self, pattern: Expr, sort: Sort, sorts: _Sorts) -> Iterator[tuple[Expr, _Sorts]]:
        """Yield a pattern at a sort in each way that agrees with the sorts of some variables, and with those of all."""
        if sort != SAME and sorts.get(pattern, pattern.sort) not in (sort, SAME):
            return
        if is_literal(pattern):
            yield pattern, sorts
        elif pattern.op is ops.VAR:
            if sort in ops.LITERALS or not is_literal_variable(pattern):
                yield self._hole(pattern, sort), {**sorts, pattern: sort}
        else:
            for sample in [pattern] if isinstance(pattern.op, Property) else self._heads[_operator(pattern)]:
                if sort in (sample.sort, SAME) and pattern.sort in (sample.sort, SAME):
                    partial: list[tuple[tuple[Expr, ...], _Sorts]] = [((), sorts)]
                    for arg, model in zip(pattern.args, sample.args, strict=True):
                        partial = [
                            ((*done, a), s) for done, known in partial for a, s in self._each(arg, model.sort, known)
                        ]
                    yield from ((make(pattern.op, args, pattern.value, sample.sort), s) for args, s in partial)

    def _hole(self, variable: Expr, sort: Sort) -> Expr:
        return var(f"{'$' if is_literal_variable(variable) else 'x'}{self._source.variables.index(variable)}", sort)
