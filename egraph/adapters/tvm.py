"""Simplifying TVM's expressions, and whole modules."""

from __future__ import annotations

from typing import Any

from quotient.adapters.tvm_converter import Converter
from quotient.adapters.tvm_pass import Simplify

__all__ = ["Converter", "Simplify", "simplify"]


def simplify(expr: Any, assume: Any = None, **options: Any) -> Any:
    """Return an equal TVM expression of the same dtype, over the same variables, that costs no more.

    It overflows only where the input does. An assumption is a TVM condition, or text that names variables.
    The options are those of `quotient.simplify`.
    """
    return Converter()._simplify(expr, assume, options)
