"""The entry points. The engine is not imported before it is needed, so that `import quotient` is quick."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from quotient.query.model import ExprLike
from quotient.query.options import Keywords

if TYPE_CHECKING:
    from quotient.debug.model import Trace, WhyNot


def trace(expr: ExprLike, **keywords: Unpack[Keywords]) -> Trace:
    """Return the run that `simplify` makes: each step of lowering, each iteration, and each rule's work."""
    from quotient.debug.recording import Recording
    from quotient.debug.tracer import trace_of

    return trace_of(Recording(expr, keywords))


def why_not(rule: str, expr: ExprLike, **keywords: Unpack[Keywords]) -> WhyNot:
    """Return what came of the rule of that name in the run that `simplify` makes, and what would change that."""
    from quotient.debug.diagnosis import diagnose
    from quotient.debug.recording import Recording

    return diagnose(rule, Recording(expr, keywords))
