"""Keeping the properties of an e-graph up to date, and catching one that has two values.

Facts are egglog rules, and run round after round until they add nothing. That is done before the first iteration and
after each, so a rule and a cost see every property as far as the e-graph determines it. A property with `merge` can
change for ever on a cycle, as the greatest depth of `x` does once `x` equals `x + 0`. So the rounds in which only such
values change are limited, and the next iteration goes on with them.

Such a value is the best one known of an e-class, so two terms that are equal but not yet merged may differ in it. Once
`lo(a)` and `lo(b)` have been merged with 0 and 5, to merge `a` with `b` would make 0 equal 5. So a query's own reads of
such a property are merged last of all, inner ones first, and lowering does not look into them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from quotient.core import Builtin, Core, Use
from quotient.ir import ops
from quotient.ir.declared import Property, is_merged
from quotient.ir.errors import PropertyError
from quotient.ir.expr import TRUE, UNIQUE, Expr, is_literal, make, postorder
from quotient.rules.patterns import Calls, can_fold, clauses_of
from quotient.saturation.active import egglog_rules, facts_of
from quotient.saturation.calls import compute
from quotient.saturation.compiler import EgglogRule, Kind
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.forecast import most_matches
from quotient.saturation.journal import Add, Apply, Assume, Derive, Read
from quotient.saturation.merges import Merge
from quotient.saturation.reading import read_whole

_IDLE_ROUNDS = 64  # beyond the depth of the terms, which a change may have to climb
_LEAST_MATCHES, _MATCHES_PER_NODE = 4_000_000, 50  # that one fact may have
_ADDED_NODES = 5_000  # by the facts at one time, as values, unless the e-graph has more than that already


def stated_by(claims: Iterable[Expr]) -> Iterator[Merge]:
    """Yield a property and its value for each claim such as `rows(a) == 3` or `square(a)`."""
    for claim in claims:
        for read, value in (claim.args, claim.args[::-1]) if claim.op is ops.EQ else [(claim, TRUE)]:
            if isinstance(read.op, Property) and (value is TRUE or not read.op.is_relation):
                yield Merge(read, value, Builtin.ASSUMPTION)


class Analysis:
    """Runs the facts of one search."""

    def __init__(self, core: Core, calls: Calls) -> None:
        self._core = core
        self._calls = calls
        self._facts = facts_of(core)

    def rules(self, database: Database) -> list[EgglogRule]:
        """Return the egglog rules of the facts and of their requests, but for those that might match too often."""
        rules = [rule for rule in egglog_rules(database, self._facts) if rule.source] if self._facts else []
        most = max(_LEAST_MATCHES, _MATCHES_PER_NODE * database.size)
        affordable = [rule for rule, bound in most_matches(database, rules, most).items() if bound <= most]
        database.is_incomplete |= len(affordable) < len(rules)
        return affordable

    def update(self, database: Database, depth: int, has_time: Callable[[], bool]) -> bool:
        """Run the facts until they add nothing, over terms of some depth, and tell whether they added anything."""
        program = database.program
        is_needed = program.properties or program.has_premises or program.rules.computes_costs
        if database.is_derived or not (database.numbers and is_needed):
            return False
        changed, idle, most = self._assume(database), 0, database.size + max(database.size, _ADDED_NODES)

        def may_go_on(growth: int) -> bool:
            return database.size + growth < most and has_time()

        def count_rows() -> int:
            return sum(database.sizes.get(table.counted, 0) for table in program.properties.values())

        while idle < _IDLE_ROUNDS + depth and may_go_on(0) and "Conflict" not in database.sizes:
            rules, rows = self.rules(database), count_rows()
            if not compute(database, rules, self._calls, may_go_on):
                return True
            facts = tuple(rule for rule in rules if rule.kind is Kind.FACT)
            if not ((facts and database.perform(Derive(facts))) or self._read_terms(database)):
                database.is_derived = True
                break
            changed, idle = True, idle + (count_rows() == rows)
        return changed

    def _assume(self, database: Database) -> bool:
        """Add what the assumptions say of properties, and the equalities that only the e-graph can use."""
        claims = [c for fact in self._core.assumptions for c in clauses_of(fact) if not c.flags & UNIQUE]
        values = tuple(merge for merge in stated_by(claims) if merge not in database.assumed)
        pairs = [c.args for c in claims if c.op is ops.EQ and c.args[0].sort not in (ops.INT, ops.BOOL)]
        if database.program.properties or database.program.rules.computes_costs:  # `n == 9` may give a size
            pairs += [c.args for c in claims if c.op is ops.EQ and _fixes_a_term(c)]
        merges = tuple(Merge(a, b, Builtin.ASSUMPTION) for a, b in pairs if not database.are_equal(a, b))
        if values:
            database.perform(Assume(values))
        if merges:
            database.perform(Add((), merges))
        return bool(values or merges)

    def _read_terms(self, database: Database) -> bool:
        """Merge each property without `merge` that was written as a term with its value. Tell whether there was one."""

        def is_read(node: Expr) -> bool:
            return isinstance(node.op, Property) and not node.op.merge

        if not any(map(is_read, database.rows.samples.values())):
            return False
        contents = read_whole(database)
        values = [(term, contents.value(term)) for term in database.numbers if is_read(term)]
        merges = [Merge(t, v, Builtin.FACTS) for t, v in values if v is not None and not contents.are_equal(t, v)]
        if merges:
            database.perform(Read(tuple(merges)))
        return bool(merges)

    def read_merged(self, database: Database) -> bool:
        """Merge with their values the innermost terms that read a property with `merge`. Tell whether there was one.

        This is for the very end. A read is left alone if it equals a literal already, or if the assumptions rule its
        value out.
        """
        if not any(is_merged(node.op) for node in database.rows.samples.values()):
            return False
        contents, core = read_whole(database), self._core
        values = [(term, contents.value(term)) for term in database.numbers if is_merged(term.op)]
        merges = [Merge(term, value, Builtin.FACTS) for term, value in values if value is not None]
        asked = merges if core.normalises and core.assumptions else []
        refuted = {contents.find(m.before) for m in asked if core.proves(make(ops.NE, m[:2], None, ops.BOOL))}
        fixed = refuted.union(contents.literals)
        merges = [merge for merge in merges if contents.find(merge.before) not in fixed]
        if not merges:
            return False
        unsettled = _above(contents, [contents.find(merge.before) for merge in merges])
        innermost = [merge for merge in merges if unsettled.isdisjoint(map(contents.find, merge.before.args))]
        database.perform(Read(tuple(innermost or merges[:1])))  # on a cycle, none is innermost
        while folding := tuple(rule for rule in egglog_rules(database, ()) if rule.kind is Kind.REWRITE):
            if not database.perform(Apply(folding, only_chosen=False)):  # no iteration follows that would fold
                break
        return True

    def rivals(self, database: Database, is_saturated: bool | None) -> tuple[Contents, Expr, Sequence[int]] | None:
        """Return a property that has two values, with the e-classes of those, if there is one.

        While the run goes on, `is_saturated` is None and only literals count. Other terms count at its end, unless the
        prover shows them equal or more iterations might.
        """
        tables = database.program.properties.values()
        has_rivals = is_saturated is not None and any(table.rivals in database.sizes for table in tables)
        if not (has_rivals or "Conflict" in database.sizes):
            return None
        contents, core = read_whole(database), self._core
        rewritten = {r.rewrite.lhs.sort for r in core.rules if not (r.is_shipped or r.rewrite.rule.is_fact)}

        def differ(first: Expr, second: Expr) -> bool:
            if is_literal(first) and is_literal(second):
                return True
            may_meet = any(
                n.args and (n.sort in rewritten or (can_fold(n) and all(map(is_literal, n.args))))
                for n in postorder(first, second)
            )
            is_due = is_saturated or (is_saturated is not None and not may_meet)
            return is_due and not core.proves(make(ops.EQ, (first, second), None, ops.BOOL))

        for op, values in contents.values.items():
            several = [args for args, found in values.items() if len(found) > 1]
            for args in sorted(several, key=lambda args: [contents.order[owner] for owner in args]):
                first, *others = values[args]
                for other in others:
                    if differ(contents.simplest(first), contents.simplest(other)):
                        read = make(op, tuple(map(contents.simplest, args)), None, op.result)
                        return contents, read, (first, other)
        return None

    def conflict(self, contents: Contents, read: Expr, values: Sequence[int], stated: Sequence[Merge]) -> PropertyError:
        """Return the error for two values of a property, given all that the facts have stated."""
        restore, args = self._core.restore, list(map(contents.find, read.args))
        own = [m for m in stated if m.before.op is read.op and list(map(contents.find, m.before.args)) == args]
        lines, reads = [f"`{restore(read)!r}` has two values:"], []
        for value in values:
            before, _, reason = next(merge for merge in own if contents.find(merge.after) == value)
            reads.append(before)
            lines.append(f"  {restore(before)!r} = {restore(contents.simplest(value))!r}")
            if isinstance(reason, Use):
                fact = reason.rule.rewrite.rule
                lines += [f"    by {fact.title}: {' '.join(fact.text.split())}"]
            else:
                lines += ["    as it is assumed"]
        can_merge = read.sort in (ops.INT, ops.RATIONAL)
        hint = "a fact is wrong, or a rule has made two terms equal that differ in it"
        lines.append(f"  hint: {hint}{'; if it may differ, declare it with `merge min` or `merge max`' * can_merge}")
        return PropertyError("\n".join(lines), tuple(reads))


def _fixes_a_term(equality: Expr) -> bool:
    """Tell whether an equality is between a literal and a term that reads no property."""
    has_literal = any(side.op is ops.CONST for side in equality.args) and not all(map(is_literal, equality.args))
    return has_literal and not any(isinstance(node.op, Property) for node in postorder(equality))


def _above(contents: Contents, owners: Iterable[int | None]) -> set[int | None]:
    """Return some e-classes, and all that have a term with one of them in it."""
    parents: dict[int | None, list[int]] = {}
    for node in contents.nodes:
        for child in node.children:
            parents.setdefault(child, []).append(node.owner)
    found = set(stack := list(owners))
    while stack:
        new = set(parents.get(stack.pop(), ())) - found
        found |= new
        stack += new
    return found
