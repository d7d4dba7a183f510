"""A rule set made ready for matching, and an index of which rules can match a term.

Most rules cannot match most terms, and a failed search is the commonest thing that lowering does. So each rule has the
bits of `Term.shape` that it needs, and the index keeps the rules that remain for each operator and shape. For
`(i + 3) // 4` it leaves out every rule that needs a coefficient, a product or an inner division.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import inf

from quotient.core.matching.matcher import Matcher
from quotient.core.matching.needs import needed_shapes
from quotient.core.matching.templates import FIRST_BINDING, Builder, Check, Judge, Registers, builder, checker
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.core.terms.term import LEVEL, Term
from quotient.core.tuning import MAX_COST_FOR_CASES, MAX_INDEXED_SHAPES
from quotient.ir import ops
from quotient.ir.expr import HAS_BINDER, HAS_BITS, IMPURE, Expr, is_literal, make, postorder, replace, var
from quotient.ir.ops import INT, SAME, Op
from quotient.rules.loader import is_shipped
from quotient.rules.model import PremiseKind, Rewrite, RuleSet, Stage, is_literal_variable
from quotient.rules.patterns import clauses_of, is_numeric, solved_literals, variables_in
from quotient.rules.premises import with_premises

_SHAPE_WIDTH = 2 * LEVEL  # the shapes of up to three arguments lie side by side in one integer


class CompiledRule:
    """One direction of a rule. Its parts are compiled when they are first needed."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.name = rewrite.rule.name
        # An eager rule's other direction is how the normal form is left again.
        self.stage = Stage.LATE if rewrite.backward and rewrite.rule.stage is Stage.EAGER else rewrite.rule.stage
        self.stage = Stage.EAGER if rewrite.rule.replacing and self.stage is Stage.PLAIN else self.stage
        self.is_eager = self.stage is Stage.EAGER
        self.is_shipped = is_shipped(rewrite.rule)
        self.brings_in_bits = self.is_shipped and bool(rewrite.rhs.flags & ~rewrite.lhs.flags & HAS_BITS)
        is_multiple = rewrite.rhs.op is ops.MUL and rewrite.rhs.args[0].op.divides
        self.expands_mask = self.is_shipped and rewrite.lhs.op is ops.BITAND and is_multiple
        # Only lowering finds values for these, so a rule that has any is never matched as it is written.
        self.solved = {} if rewrite.needs_egraph else solved_literals(rewrite.lhs, rewrite.guard)
        # Whether a match in an expression, with no e-graph around it, is all that it needs.
        self.applies_as_written = not (self.solved or rewrite.needs_egraph)
        bound = [variable for premise in rewrite.premises for part in premise[1:3] for variable in variables_in(part)]
        self.variables = list(dict.fromkeys([*variables_in(rewrite.lhs), *self.solved, *bound]))
        self.clauses = clauses_of(rewrite.guard)
        by_cases = self.stage is Stage.LATE and any(c.op is ops.OR and not is_numeric(c) for c in self.clauses)
        self.max_cost = MAX_COST_FOR_CASES if by_cases and self.is_shipped else inf  # of a term to try it on

    @cached_property
    def ranging(self) -> list[Expr]:
        """The variables that no pattern constrains, and that match every e-class of their sort."""
        rewrite = self.rewrite
        roots = rewrite.lhs.args if rewrite.rule.is_fact else [rewrite.lhs]
        patterns = [arg for root in roots for arg in root.args]
        patterns += [p.term for p in rewrite.premises if p.kind is not PremiseKind.CALL and p.term.args]
        patterns += [p.value for p in rewrite.premises if p.kind is PremiseKind.IS and p.value.args]
        constrained = set(postorder(*patterns)) if rewrite.rule.is_fact else set()
        bare = [root for root in dict.fromkeys(roots) if root.op is ops.VAR and not is_literal_variable(root)]
        return [variable for variable in bare if variable not in constrained]

    @cached_property
    def needs(self) -> tuple[Op, int] | None:
        """The operator and the bits of shape that a term must have to match, or None if lowering cannot match any."""
        if is_left_to_saturation(self.rewrite):
            return None
        lhs = _with_integer_equalities(self.rewrite.lhs)
        pattern = Conversion(Algebra(), shorten=lambda _, tall: tall)(lhs)
        if pattern.op in (ops.VAR, ops.CONST) or pattern.leaves.bit_count() < len(self.variables) - len(self.solved):
            return None
        uses = Counter(arg for node in postorder(lhs) for arg in node.args)
        shapes = needed_shapes(pattern, self.clauses, {part for part, count in uses.items() if count > 1})
        if shapes is None:
            return None
        bits = sum(each << place * _SHAPE_WIDTH for place, each in enumerate(shapes[:3]))
        return ops.ADD if pattern.op is ops.MUL else pattern.op, bits

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(_with_integer_equalities(self.rewrite.lhs), self.clauses, self.solved, self._interchangeable())

    def _interchangeable(self) -> set[Expr]:
        """Return the operands that can be swapped with each other without changing the rule, as in `min(x, y) + $c`."""
        found: set[Expr] = set()
        parts = self.rewrite.lhs, self.rewrite.rhs, *self.clauses
        convert = Conversion(Algebra(), shorten=lambda _, tall: tall)
        for node in postorder(self.rewrite.lhs) if self.is_shipped else ():
            if node.op in (ops.MIN, ops.MAX) and all(arg.op is ops.VAR and not is_numeric(arg) for arg in node.args):
                swap = dict(zip(node.args, node.args[::-1], strict=True))
                if all(convert(part) is convert(replace(part, swap)) for part in parts):
                    found.update(node.args)
        return found

    @cached_property
    def unscreened_matcher(self) -> Matcher:
        """A matcher that also finds the matches that the guard is sure to block."""
        return Matcher(_with_integer_equalities(self.rewrite.lhs), self.clauses, self.solved, screened=False)

    @cached_property
    def checks(self) -> list[tuple[Expr, Check]]:
        """The guard's clauses, numeric ones first."""
        # A rational or a string is a term like any other to the core, even where a `$` variable has matched it.
        plain = {v: var(f" {v.value}", v.sort) for v in self.variables if v.sort in (ops.RATIONAL, ops.STRING)}
        variables = [plain.get(variable, variable) for variable in self.variables]
        clauses = sorted(self.clauses, key=lambda clause: not is_numeric(clause))
        return [(clause, checker(replace(clause, plain), variables)) for clause in clauses]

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


def is_left_to_saturation(rewrite: Rewrite) -> bool:
    """Tell whether a rule has something that lowering cannot match or build."""
    if rewrite.needs_egraph or (rewrite.lhs.flags | rewrite.rhs.flags) & (HAS_BINDER | IMPURE):
        return True
    nodes = postorder(rewrite.lhs, rewrite.rhs)
    return any(n.sort in (ops.RATIONAL, ops.STRING) and (is_literal(n) or is_literal_variable(n)) for n in nodes)


def _with_integer_equalities(lhs: Expr) -> Expr:
    """Return a left side in which `x == y` at any sort compares integers, which have their own normal form."""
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
        self._entries: dict[Op, list[tuple[CompiledRule, int]]] = {}
        self._needed: dict[Op, int] = {}  # the bits that any rule for an operator needs
        self._found: dict[tuple[Op, int], list[CompiledRule]] = {}
        for rule in sorted(rules, key=lambda rule: rule.stage is not Stage.EAGER):
            if rule.needs is not None:
                op, bits = rule.needs
                self._entries.setdefault(op, []).append((rule, bits))
                self._needed[op] = self._needed.get(op, 0) | bits

    def candidates(self, term: Term) -> list[CompiledRule]:
        """Return the rules whose needs the term's shape meets. The answer is kept for each operator and shape."""
        op = ops.ADD if term.op is ops.MUL else term.op
        needed = self._needed.get(op)
        if needed is None:
            return []
        if op is ops.ADD:
            shape = term.shape
        else:
            shape, width = 0, 0 if op.commutative else _SHAPE_WIDTH
            for arg in term.args[2::-1] if width else term.args:
                shape = shape << width | arg.shape
        key = op, shape & needed
        found = self._found.get(key)
        if found is None:
            if len(self._found) > MAX_INDEXED_SHAPES:
                self._found.clear()
            found = self._found[key] = [rule for rule, needs in self._entries[op] if shape & needs == needs]
        return found


@lru_cache(maxsize=4096)
def _shipped_rule(rewrite: Rewrite) -> CompiledRule:
    """Return the one compiled form of a shipped rule, which every library shares."""
    return CompiledRule(rewrite)


class Library:
    """The compiled rules of one rule set and their indexes, which all its queries share."""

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
        """The rules of fast effort. Of the shipped plain ones, only those that cancel in a sum repay their trials."""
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
    def finishing_trials(self) -> Index:
        """The late rules for a term on trial. A guard with cases is costly, and has failed on the term before it."""
        return Index([rule for rule in self.rules if rule.stage is Stage.LATE and rule.max_cost == inf])

    @cached_property
    def uphill(self) -> Index:
        return Index([rule for rule in self.rules if rule.stage is Stage.UPHILL])


@lru_cache(maxsize=32)
def library_for(rules: RuleSet) -> Library:
    compiled: list[CompiledRule] = []
    for rule in (*rules, *rules.facts):
        if is_shipped(rule):
            compiled += map(_shipped_rule, rule.rewrites)
        else:
            compiled += [CompiledRule(rewrite) for way in rule.rewrites for rewrite in with_premises(way)]
    return Library(compiled)


def compiled_rules(rules: RuleSet) -> list[CompiledRule]:
    """Return each direction of some rules and facts, as every query that uses them has it."""
    return library_for(rules).rules
