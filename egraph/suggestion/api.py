"""The entry point of rule suggestion."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from quotient.engine.entry import options_for
from quotient.query.model import ExprLike, as_facts, check_size, make_query
from quotient.query.options import Keywords

if TYPE_CHECKING:
    from quotient.suggestion.model import Suggestion


def suggest(
    expr: ExprLike, goal: ExprLike | None = None, *, name: str | None = None, **keywords: Unpack[Keywords]
) -> Suggestion:
    """Return a general, verified rule that turns `expr` into `goal`, or else into a cheaper term that it finds.

    The keywords say what is assumed and which rules are loaded. `name` is the new rule's.
    """
    from quotient.proof.reading import read_pair  # so that `import quotient` is quick
    from quotient.suggestion.search import suggestion  # loads z3

    options = options_for(keywords, proving=False)
    facts = as_facts(keywords.get("assume"))
    if goal is None:
        query = make_query(expr, facts, options.rules, proving=False, notation=options.notation)
    else:
        query, other = read_pair(expr, goal, facts, options)
        check_size(other)
        query = replace(query, goal=other)
    return suggestion(replace(query, frame=None), options, name)
