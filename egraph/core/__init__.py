"""The door to lowering and the prover. Expressions go in, and expressions and verdicts come out."""

from quotient.core.door import Alternative, Core, Declined
from quotient.lowering.identities import Scopes, tagged
from quotient.lowering.log import Application
from quotient.lowering.safety import Hazard
from quotient.lowering.steps import Builtin
from quotient.matching.code import is_numeric, variables_in
from quotient.matching.library import Law
from quotient.matching.templates import clauses_of

__all__ = [
    "Alternative",
    "Application",
    "Builtin",
    "Core",
    "Declined",
    "Hazard",
    "Law",
    "Scopes",
    "clauses_of",
    "is_numeric",
    "tagged",
    "variables_in",
]
