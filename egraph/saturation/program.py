"""The egglog program of a rule set, which grows as queries need more of it.

A rule is compiled only once all the operators of its left side are in an e-graph. One whose sorts are open, such as
`select(c, x, x) => x`, is compiled for each sort at which those operators occur.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache

from quotient.core import CompiledRule
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.expr import Expr, make, postorder, var
from quotient.ir.ops import BOOL, INT, SAME, Op, Sort
from quotient.rules.model import RuleSet, is_literal_variable
from quotient.saturation.compiler import EgglogRule, Pruning, Skeleton, compile_rule
from quotient.saturation.schema import FLAGS, Schema, Table


class Program:
    """Every query that uses one rule set shares it, in any thread."""

    def __init__(self, rules: RuleSet) -> None:
        nodes = list(postorder(*[side for rule in rules for side in (rule.lhs, rule.rhs)]))
        self._mentioned = {_operator(node) for node in nodes if node.op not in (ops.VAR, ops.CONST)}
        self.schema = Schema(node.value for node in nodes if node.op is ops.CONST)
        self._needs: dict[CompiledRule, set[tuple[Op, object, int]]] = {}
        self._compiled: dict[tuple[object, ...], list[EgglogRule]] = {}
        self.active = lru_cache(maxsize=256)(self._active)

    def table(self, node: Expr) -> Table | None:
        """Return the table for a node, unless no rule can match it."""
        op = node.op
        has_table = op.commutative or _folds(node) or _operator(node) in self._mentioned
        return self.schema.table(node) if has_table and not op.impure else None

    def _active(
        self, sources: tuple[tuple[CompiledRule, Pruning], ...], names: frozenset[str], flags: int
    ) -> list[EgglogRule]:
        """Return the rules that can match among the tables of these names, if its terms have only these flags.

        Each source comes with how it is pruned. The order is the same in any process.
        """
        samples = sorted((self.schema.tables[name].sample for name in names & self.schema.tables.keys()), key=_order)
        heads: dict[tuple[Op, object, int], list[Expr]] = {}
        for sample in samples:
            heads.setdefault(_operator(sample), []).append(sample)
        found: list[EgglogRule] = []
        for sample in filter(_folds, samples):
            holes = tuple(var(f"${place}", arg.sort) for place, arg in enumerate(sample.args))
            found += self._compile(None, make(sample.op, holes, None, sample.sort), holes, 0, Pruning.NONE)
        for source, pruning in sources:
            if source not in self._needs:
                nodes = postorder(source.rewrite.lhs)
                self._needs[source] = {_operator(node) for node in nodes if node.op not in (ops.VAR, ops.CONST)}
            if self._needs[source] <= heads.keys():
                for pattern, holes in _sorted_patterns(source, heads):
                    found += self._compile(source, pattern, holes, flags & FLAGS, pruning)
        return [rule for rule in found if names.issuperset(_tables_of(rule.skeleton))]

    def _compile(
        self, source: CompiledRule | None, pattern: Expr, holes: tuple[Expr, ...], flags: int, pruning: Pruning
    ) -> list[EgglogRule]:
        key = (source, pattern, flags, pruning)
        if key not in self._compiled:
            self._compiled.setdefault(key, compile_rule(self.schema, source, pattern, holes, flags, pruning))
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


def _operator(node: Expr) -> tuple[Op, object, int]:
    return node.op, node.value, len(node.args)


def _order(sample: Expr) -> tuple[object, ...]:
    return (
        sample.op.name,
        isinstance(sample.op, DeclaredOp),
        str(sample.value),
        sample.sort,
        [arg.sort for arg in sample.args],
    )


def _folds(node: Expr) -> bool:
    """Tell whether the node has a value wherever its arguments are literals."""
    has_meaning = node.op.total is not None or (isinstance(node.op, DeclaredOp) and node.op.definition is not None)
    return has_meaning and all(part.sort in (INT, BOOL) for part in (node, *node.args))


def _sorted_patterns(
    source: CompiledRule, heads: Mapping[tuple[Op, object, int], list[Expr]]
) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Yield a left side, with its variables, in each way of sorting it that the graph's operators allow."""

    def each(pattern: Expr, sort: Sort, sorts: dict[Expr, Sort]) -> Iterator[tuple[Expr, dict[Expr, Sort]]]:
        if sort != SAME and sorts.get(pattern, pattern.sort) not in (sort, SAME):
            return
        if pattern.op is ops.CONST:
            yield pattern, sorts
        elif pattern.op is ops.VAR:
            if sort in (INT, BOOL) or not is_literal_variable(pattern):
                yield hole(pattern, sort), {**sorts, pattern: sort}
        else:
            for sample in heads[_operator(pattern)]:
                if sort in (sample.sort, SAME) and pattern.sort in (sample.sort, SAME):
                    partial: list[tuple[tuple[Expr, ...], dict[Expr, Sort]]] = [((), sorts)]
                    for arg, model in zip(pattern.args, sample.args, strict=True):
                        partial = [((*done, a), s) for done, known in partial for a, s in each(arg, model.sort, known)]
                    yield from ((make(pattern.op, args, pattern.value, sample.sort), s) for args, s in partial)

    def hole(variable: Expr, sort: Sort) -> Expr:
        return var(f"{'$' if is_literal_variable(variable) else 'x'}{source.variables.index(variable)}", sort)

    for pattern, sorts in each(source.rewrite.lhs, SAME, {}):
        yield pattern, tuple(hole(variable, sorts[variable]) for variable in source.variables)
