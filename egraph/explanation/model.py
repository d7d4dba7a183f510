"""A released import path of the explanations' classes and errors."""

from quotient.ir.errors import NotShownEqualError, RejectedError, UnsoundRuleError
from quotient.proof.model import Explanation, Fact, Step

__all__ = ["Explanation", "Fact", "NotShownEqualError", "RejectedError", "Step", "UnsoundRuleError"]
