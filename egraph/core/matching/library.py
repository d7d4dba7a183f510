"""A rule set made ready for matching, and an index of which rules can match a term."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import inf

from quotient.core.matching.matcher import Matcher
from quotient.core.matching.needs import needed_shapes
from quotient.core.matching.templates import FIRST_BINDING, Builder, Check, Judge, Registers, builder, checker
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import Term
from quotient.core.tuning import MAX_COST_FOR_CASES
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, HAS_BITS, IMPURE, Expr, make, postorder
from quotient.ir.ops import INT, SAME, Op
from quotient.rules.loader import is_shipped
from quotient.rules.model import Rewrite, RuleSet, Stage
from quotient.rules.patterns import clauses_of, is_numeric, solved_literals, variables_in


class CompiledRule:
    """One direction of a rule. Its parts are compiled when they are first needed."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.name = rewrite.rule.name
        # An eager rule's other direction is how the normal form is left again.
        self.stage = Stage.LATE if rewrite.backward and rewrite.rule.stage is Stage.EAGER else rewrite.rule.stage
        self.is_shipped = is_shipped(rewrite.rule)
        self.brings_in_bits = self.is_shipped and bool(rewrite.rhs.flags & ~rewrite.lhs.flags & HAS_BITS)
        is_multiple = rewrite.rhs.op is ops.MUL and rewrite.rhs.args[0].op.divides
        self.expands_mask = self.is_shipped and rewrite.lhs.op is ops.BITAND and is_multiple
        # Only lowering finds values for these, so a rule that has any is never matched as it is written.
        self.solved = solved_literals(rewrite.lhs, rewrite.rule.guard)
        self.variables = [*variables_in(rewrite.lhs), *self.solved]
        self.clauses = clauses_of(rewrite.rule.guard)
        by_cases = self.stage is Stage.LATE and any(c.op is ops.OR and not is_numeric(c) for c in self.clauses)
        self.max_cost = MAX_COST_FOR_CASES if by_cases and self.is_shipped else inf  # of a term to try it on

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(_with_integer_equalities(self.rewrite.lhs), self.clauses, self.solved)

    @cached_property
    def unscreened_matcher(self) -> Matcher:
        """Also finds the matches that the guard is sure to block."""
        return Matcher(_with_integer_equalities(self.rewrite.lhs), self.clauses, self.solved, screened=False)

    @cached_property
    def checks(self) -> list[tuple[Expr, Check]]:
        """The guard's clauses, numeric ones first."""
        return [(c, checker(c, self.variables)) for c in sorted(self.clauses, key=lambda c: not is_numeric(c))]

    @cached_property
    def symbolic_checks(self) -> list[tuple[Expr, Check]]:
        """The clauses that `matcher` does not decide."""
        return [(clause, check) for clause, check in self.checks if not is_numeric(clause)]

    @cached_property
    def claims(self) -> list[tuple[Expr, Builder]]:
        return [(clause, builder(clause, self.variables)) for clause in self.clauses]

    @cached_property
    def build(self) -> Builder:
        return builder(self.rewrite.rhs, self.variables)

    def bindings(self, r: Registers) -> tuple[Term, ...]:
        return tuple(r[FIRST_BINDING:])


def failed_clause(checks: list[tuple[Expr, Check]], judge: Judge, r: Registers) -> Expr | None:
    for clause, check in checks:
        if not check(judge, r):
            return clause
    return None


def _with_integer_equalities(lhs: Expr) -> Expr:
    """`x == y` at any sort is matched as integers here, since those have their own normal form."""
    if not any(node.op in (ops.EQ, ops.NE) and node.args[0].sort == SAME for node in postorder(lhs)):
        return lhs
    done: dict[Expr, Expr] = {}
    for node in postorder(lhs):
        args = tuple(done[arg] for arg in node.args)
        done[node] = make(node.op, args, node.value, INT if node.sort == SAME else node.sort)
    return done[lhs]


class Index:
    """Finds the rules of some stages that may match a term, in the order in which to try them."""

    def __init__(self, rules: Sequence[CompiledRule]) -> None:
        self._entries: dict[Op, list[tuple[CompiledRule, list[int]]]] = {}
        self._found: dict[tuple[Op | int, ...], list[CompiledRule]] = {}
        convert = Conversion(Algebra(), shorten=lambda _, tall: tall)
        for rule in sorted(rules, key=lambda rule: rule.stage is not Stage.EAGER):
            lhs = _with_integer_equalities(rule.rewrite.lhs)
            if (lhs.flags | rule.rewrite.rhs.flags) & (HAS_BINDER | IMPURE):
                continue  # left to saturation
            pattern = convert(lhs)
            if pattern.leaves.bit_count() >= len(rule.variables) - len(rule.solved) and pattern.op not in (
                ops.VAR,
                ops.CONST,
            ):
                needs = needed_shapes(pattern, rule.clauses)
                if needs is not None:
                    self._entries.setdefault(ops.ADD if pattern.op is ops.MUL else pattern.op, []).append((rule, needs))

    def candidates(self, term: Term) -> list[CompiledRule]:
        op = term.op
        if op is ops.ADD or op is ops.MUL:
            op = ops.ADD
            key: tuple[Op | int, ...] = (op, term.shape)
        elif op not in self._entries:
            return []
        elif op.commutative:
            shape = 0
            for arg in term.args:
                shape |= arg.shape
            key = (op, shape)
        else:
            key = (op, *[arg.shape for arg in term.args[:3]])
        found = self._found.get(key)
        if found is None:
            shapes = [shape for shape in key if isinstance(shape, int)]
            found = self._found[key] = [
                rule
                for rule, needs in self._entries.get(op, [])
                if all(shape & bits == bits for shape, bits in zip(shapes, needs, strict=False))
            ]
        return found


@lru_cache(maxsize=4096)
def _shipped_rule(rewrite: Rewrite) -> CompiledRule:
    """Every library shares these, so that each is compiled once."""
    return CompiledRule(rewrite)


class Library:
    """Shared by every query that uses one rule set."""

    def __init__(self, rules: list[CompiledRule]) -> None:
        self.rules = rules

    @cached_property
    def without_new_masks(self) -> Library:
        """For a query that has no mask, whose result must not get one."""
        return Library([rule for rule in self.rules if not rule.brings_in_bits])

    @cached_property
    def keeping_masks(self) -> Library:
        """Without the rules that write a mask as a multiple of a quotient or of a remainder."""
        return Library([rule for rule in self.rules if not rule.expands_mask])

    @cached_property
    def respelling(self) -> Index:
        """The rules that write shifts and masks as arithmetic."""
        return Index([r for r in self.rules if r.stage is Stage.EAGER and r.rewrite.lhs.op in ops.BITWISE])

    @cached_property
    def quick_finishing(self) -> Index:
        """For fast effort, only the late rules that undo that where it has gained nothing."""
        return Index(
            [r for r in self.rules if r.stage is Stage.LATE and r.is_shipped and r.rewrite.rhs.flags & HAS_BITS]
        )

    @cached_property
    def normalising(self) -> Index:
        return Index([rule for rule in self.rules if rule.stage in (Stage.EAGER, Stage.PLAIN)])

    @cached_property
    def quick(self) -> Index:
        """For fast effort. Of the shipped plain rules, only those that cancel within a sum repay their trials."""
        return Index(
            [
                rule
                for rule in self.rules
                if rule.stage is Stage.EAGER
                or (rule.stage is Stage.PLAIN and (not rule.is_shipped or rule.rewrite.lhs.op in (ops.ADD, ops.SUB)))
            ]
        )

    @cached_property
    def finishing(self) -> Index:
        return Index([rule for rule in self.rules if rule.stage is Stage.LATE])

    @cached_property
    def uphill(self) -> Index:
        return Index([rule for rule in self.rules if rule.stage is Stage.UPHILL])


@lru_cache(maxsize=32)
def library_for(rules: RuleSet) -> Library:
    rewrites = [(rewrite, is_shipped(rule)) for rule in rules for rewrite in rule.rewrites]
    return Library([_shipped_rule(rewrite) if shipped else CompiledRule(rewrite) for rewrite, shipped in rewrites])


def compiled_rules(rules: RuleSet) -> list[CompiledRule]:
    """Return each direction of some rules, as every query that uses them has it."""
    return library_for(rules).rules
