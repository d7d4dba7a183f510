"""The checker's entry point."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from quotient.ir.errors import UsageError
from quotient.query.model import facts_in, make_query
from quotient.query.options import Keywords, resolve

if TYPE_CHECKING:
    from quotient.proof.model import Explanation


def check_explanation(explanation: Explanation | Mapping[str, Any], **keywords: Unpack[Keywords]) -> bool:
    """Replay what `run.explain()` gave, or its JSON. True if every step follows; else a QuotientError names the step.

    `assume`, and the keywords that choose the rules, replace the explanation's own. JSON does not hold the rules.
    """
    from quotient.proof.checker import check  # not before it is needed, so that `import quotient` is quick
    from quotient.proof.model import Explanation
    from quotient.proof.reading import read

    options = resolve(keywords)
    assume = facts_in(keywords["assume"], options.rules, options.notation) if "assume" in keywords else None
    if isinstance(explanation, Mapping):
        explanation = read(explanation, assume, options)
    elif not isinstance(explanation, Explanation):
        raise UsageError(f"expected what run.explain() gives, or its JSON as a dict, got {type(explanation).__name__}")
    else:
        if keywords.keys() & {"rules", "builtin", "disable"}:
            explanation = replace(explanation, _options=options)
        if assume is not None:
            query = make_query(explanation.input, assume, explanation._options.rules, proving=False)
            explanation = replace(explanation, assumptions=query.assumptions)
    check(explanation)
    return True
