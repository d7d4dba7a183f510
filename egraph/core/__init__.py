"""The core: terms in normal form, facts about them, matching, and greedy rewriting.

`Core` is its one door. Expressions and assumptions go in; expressions, verdicts, bounds and a `Derivation` come out.
Code outside this package imports only the names below, and never sees a term.
"""

from quotient.core.context import Context
from quotient.core.derivation.attempts import Attempt, Attempts, Obstacles
from quotient.core.derivation.edits import Chain, Edit, Support, Use, undone
from quotient.core.derivation.record import Derivation
from quotient.core.door import Core
from quotient.core.facts.values import ANYTHING, EMPTY, Value, meet
from quotient.core.legal.fitting import Fitting, entering
from quotient.core.legal.legaliser import Legaliser
from quotient.core.limits import Limits
from quotient.core.matching.library import CompiledRule, compiled_rules
from quotient.core.rewriting.alternatives import Alternative, Declined
from quotient.core.rewriting.log import Application, Unmet
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import Builtin

__all__ = [
    "ANYTHING",
    "EMPTY",
    "Alternative",
    "Application",
    "Attempt",
    "Attempts",
    "Builtin",
    "Chain",
    "CompiledRule",
    "Context",
    "Core",
    "Declined",
    "Derivation",
    "Edit",
    "Fitting",
    "Hazard",
    "Legaliser",
    "Limits",
    "Obstacles",
    "Support",
    "Unmet",
    "Use",
    "Value",
    "compiled_rules",
    "entering",
    "meet",
    "undone",
]
