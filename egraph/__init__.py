"""Term rewriting by equality saturation, for the index and shape arithmetic of tensor compilers."""

from quotient.api import check, prove, prove_many, saturate, simplify, simplify_many
from quotient.extraction.serialized import extract
from quotient.ir.build import (
    Any,
    abs,
    ceildiv,
    eq,
    eucdiv,
    eucmod,
    floordiv,
    floormod,
    max,
    min,
    ne,
    select,
    truncdiv,
    truncmod,
    variables,
)
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr
from quotient.ir.parser import parse
from quotient.ir.sharing import with_lets
from quotient.rules.loader import load_rules

__version__ = "0.1.0"

# Whatever is listed here is kept working for good.
__all__ = [
    "Any",
    "Expr",
    "QuotientError",
    "abs",
    "ceildiv",
    "check",
    "eq",
    "eucdiv",
    "eucmod",
    "extract",
    "floordiv",
    "floormod",
    "load_rules",
    "max",
    "min",
    "ne",
    "parse",
    "prove",
    "prove_many",
    "saturate",
    "select",
    "simplify",
    "simplify_many",
    "truncdiv",
    "truncmod",
    "variables",
    "with_lets",
]
