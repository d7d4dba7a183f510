"""The entry point of rule suggestion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from quotient.engine.entry import options_for
from quotient.ir import ops
from quotient.ir.notations.foreign import warn
from quotient.ir.parser import Item, parse_input
from quotient.query.model import ExprLike, Query, as_facts, as_term, check_size
from quotient.query.options import Keywords

if TYPE_CHECKING:
    from quotient.suggestion.model import Suggestion


def suggest(
    expr: ExprLike, goal: ExprLike | None = None, *, name: str | None = None, **keywords: Unpack[Keywords]
) -> Suggestion:
    """Return a general, verified rule that turns `expr` into `goal`, or else into a cheaper term that it finds.

    The keywords say what is assumed and which rules are loaded. `name` is the new rule's.
    """
    from quotient.suggestion.search import suggestion  # loads z3

    options = options_for(keywords, proving=False)
    terms: list[Item] = [(as_term(term), ops.SAME) for term in ([expr] if goal is None else [expr, goal])]
    facts: list[Item] = [(fact, ops.BOOL) for fact in as_facts(keywords.get("assume"))]
    parsed, _, notes = parse_input([*terms, *facts], options.rules, options.notation)
    warn(notes)
    check_size(parsed[len(terms) - 1])
    query = Query(parsed[0], tuple(parsed[len(terms) :]), goal=None if goal is None else parsed[1])
    return suggestion(query, options, name)
