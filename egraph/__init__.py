"""Term rewriting by equality saturation, for the index and shape arithmetic of tensor compilers."""

from typing import TYPE_CHECKING

from quotient import shapes
from quotient.analyzer import Analyzer
from quotient.api import prove, prove_many, saturate, simplify, simplify_many
from quotient.check.api import check
from quotient.debug.api import trace, why_not
from quotient.debug.catalog import find_rules
from quotient.extraction.serialized import extract
from quotient.ir.build import (
    Any,
    abs,
    box,
    call,
    ceildiv,
    eq,
    eucdiv,
    eucmod,
    floordiv,
    floormod,
    function,
    let,
    mark,
    max,
    min,
    ne,
    none,
    project,
    select,
    string,
    truncdiv,
    truncmod,
    tuple_,
    variables,
)
from quotient.ir.equality import deep_equal, first_difference, leaf_equal, structural_equal
from quotient.ir.errors import QuotientError
from quotient.ir.expr import Expr
from quotient.ir.hashing import deep_hash, leaf_hash, structural_hash
from quotient.ir.notations.text import to_text
from quotient.ir.parser import parse
from quotient.ir.sharing import with_lets
from quotient.loops import split_loops
from quotient.proof.api import check_explanation
from quotient.rules.loader import load_rules
from quotient.suggestion.api import suggest

if TYPE_CHECKING:
    from quotient.egraph import EGraph
else:

    def __getattr__(name: str) -> object:
        """Load the engine only when `EGraph` is asked for, so that `import quotient` is quick."""
        if name != "EGraph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from quotient.egraph import EGraph

        return EGraph


__version__ = "0.1.0"

# Whatever is listed here is kept working for good.
__all__ = [
    "Analyzer",
    "Any",
    "EGraph",
    "Expr",
    "QuotientError",
    "abs",
    "box",
    "call",
    "ceildiv",
    "check",
    "check_explanation",
    "deep_equal",
    "deep_hash",
    "eq",
    "eucdiv",
    "eucmod",
    "extract",
    "find_rules",
    "first_difference",
    "floordiv",
    "floormod",
    "function",
    "leaf_equal",
    "leaf_hash",
    "let",
    "load_rules",
    "mark",
    "max",
    "min",
    "ne",
    "none",
    "parse",
    "project",
    "prove",
    "prove_many",
    "saturate",
    "select",
    "shapes",
    "simplify",
    "simplify_many",
    "split_loops",
    "string",
    "structural_equal",
    "structural_hash",
    "suggest",
    "to_text",
    "trace",
    "truncdiv",
    "truncmod",
    "tuple_",
    "variables",
    "why_not",
    "with_lets",
]
