"""The door to lowering and the prover. Expressions go in, and expressions and verdicts come out."""

from quotient.core.door import Alternative, Core, Declined
from quotient.core.matching.code import is_numeric, variables_in
from quotient.core.matching.library import CompiledRule
from quotient.core.matching.templates import clauses_of
from quotient.core.rewriting.identities import Scopes, tagged
from quotient.core.rewriting.log import Application
from quotient.core.rewriting.safety import Hazard
from quotient.core.rewriting.steps import Builtin

__all__ = [
    "Alternative",
    "Application",
    "Builtin",
    "CompiledRule",
    "Core",
    "Declined",
    "Hazard",
    "Scopes",
    "clauses_of",
    "is_numeric",
    "tagged",
    "variables_in",
]
