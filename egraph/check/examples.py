"""Queries on which a rule should fire: its left side with a value for each `$c`, and the rest of its guard assumed.

`x % $c => x if 0 <= x < $c` gives `x % 2`, assuming `0 <= x` and `x < 2`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import and_

from quotient.core import Core
from quotient.ir import ops
from quotient.ir.errors import QuotientError
from quotient.ir.expr import TRUE, Expr, apply, literal, postorder, var
from quotient.query.model import Query
from quotient.query.options import Options
from quotient.rules.lints import point_where
from quotient.rules.model import Rule, is_literal_variable
from quotient.rules.patterns import clauses_of, is_numeric, substituted, variables_in
from quotient.rules.witnesses import completed


def literal_values(rule: Rule) -> Iterator[dict[Expr, Expr]]:
    """Yield values for a rule's `$` variables at which its guard can hold.

    0, 1 and equal values make a term collapse, so first come distinct ones above 1, and then others that avoid those.
    """
    guard = TRUE if rule.guard is None else rule.guard
    literals = [v for v in dict.fromkeys([*variables_in(rule.lhs), *variables_in(guard)]) if is_literal_variable(v)]
    numbers = [variable for variable in literals if variable.sort == ops.INT]
    distinct = [apply(ops.NE, a, b) for a, b in combinations(numbers, 2)]
    preferences = [[*distinct, *[n > 1 for n in numbers]], [(n > 1) | (n < -1) for n in numbers], []]
    seen = []
    for preferred in preferences if numbers else [[]]:
        point = point_where(replace(rule, guard=reduce(and_, preferred, guard)))
        if point is not None and (values := completed(point, literals)) not in seen:
            seen.append(values)
            yield {variable: literal(value, variable.sort) for variable, value in values.items()}


def example(rule: Rule, values: dict[Expr, Expr]) -> Query:
    """Return the query for a rule at some values of its `$` variables. A variable of any sort becomes an integer."""
    clauses = [clause for clause in clauses_of(rule.guard) if not is_numeric(clause)]
    clauses = [clause for clause in clauses if not any(node.op in (ops.KNOWN, ops.IS) for node in postorder(clause))]
    bindings = {v: var(v.value) for v in variables_in(rule.lhs) if v.sort == ops.SAME} | values
    return Query(substituted(rule.lhs, bindings), tuple(substituted(clause, bindings) for clause in clauses))


def examples(rule: Rule) -> Iterator[Query]:
    return (example(rule, values) for values in literal_values(rule))


def lowered(query: Query, options: Options) -> Core | None:
    """Return a core that has made its first pass over an example, or None for one that it refuses, such as `x // 0`."""
    try:
        core = Core(query, options)
        core.normal_form(core.input)
    except QuotientError:
        return None
    return core
