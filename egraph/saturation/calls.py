"""Computing for rules what egglog cannot: rationals, strings and external operators.

A rule leaves the codes of some literals in a table, once for each distinct choice of them, and joins the result from
another. So this reads no e-node, and its work does not grow with the matches.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from quotient.ir.deadline import OutOfTimeError
from quotient.ir.errors import LimitError
from quotient.ir.expr import Expr
from quotient.ir.ops import Sort
from quotient.rules.externals import called_by
from quotient.rules.patterns import Calls, value_at
from quotient.saturation.compiler import EgglogRule, Kind
from quotient.saturation.database import Database
from quotient.saturation.journal import Derive, Result, Results
from quotient.saturation.requests import Replies


def compute(database: Database, rules: Sequence[EgglogRule], calls: Calls, may_go_on: Callable[[int], bool]) -> bool:
    """Answer some rules until they ask nothing new, or `may_go_on` refuses so many more nodes. Tell which it was."""
    asking, engine = [rule for rule in rules if rule.kind is Kind.CALL], database.engine
    while asking:
        engine.run([f"rule-{rule.number}" for rule in asking])
        sizes, decode, results = engine.sizes(), database.rows.codes.decoder(), list[Result]()
        tables = {rule: name for rule in asking if (name := f"Calls{rule.number}") in sizes}
        requests = [(rule, row[:-1]) for rule, name in tables.items() for row in sorted(engine.read_integers(name))]
        requests = [request for request in requests if request not in database.called]
        for rule, codes in requests:
            if not may_go_on(len(results)):
                break
            try:
                results.append(Result(rule, codes, _result(rule, codes, decode, calls)))
            except OutOfTimeError:
                raise
            except LimitError:
                results.append(Result(rule, codes, None))
                database.is_incomplete = True
        if results:
            database.perform(Results(tuple(results)))
        if len(results) < len(requests):
            return False
        engine.run_in_turn([f"wipe-{name}" for name in tables.values()])
        if not results:
            break
    return True


def compute_and_mark(
    database: Database, rules: Sequence[EgglogRule], calls: Calls, may_go_on: Callable[[int], bool], replies: Replies
) -> bool:
    """Compute what some rules ask for, and mark where their `unless` holds. Tell whether that did anything."""
    entries, marked = len(database.journal.entries), False

    def computed() -> bool:
        replies.is_complete &= compute(database, rules, calls, may_go_on)
        return replies.is_complete

    # While a request is open, an exception may be provable and not yet proved.
    kinds = (Kind.MARK, Kind.ALLOW) if computed() else (Kind.MARK,)
    if marks := tuple(rule for rule in rules if rule.kind in kinds):
        marked = database.perform(Derive(marks))
        computed()
    return marked or len(database.journal.entries) > entries + bool(marks)


def _result(rule: EgglogRule, codes: Sequence[int], decode: Callable[[int, Sort], Expr], calls: Calls) -> Expr | None:
    source, holes = rule.source, [rule.holes[place] for place in rule.asked]
    assert source is not None and rule.computes is not None
    point = {hole: decode(code, hole.sort).value for hole, code in zip(holes, codes, strict=True)}
    with called_by(lambda: source.rewrite.rule.title):
        return value_at(rule.computes, {**calls, **point})
