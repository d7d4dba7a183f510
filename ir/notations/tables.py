"""The notations by their names."""

from quotient.ir.errors import UsageError
from quotient.ir.notations.c import C
from quotient.ir.notations.mlir import MLIR
from quotient.ir.notations.model import Notation
from quotient.ir.notations.sympy import SYMPY
from quotient.ir.notations.tvm import TVM

NOTATIONS = {"c": C, "mlir": MLIR, "sympy": SYMPY, "tvm": TVM}


def notation_named(name: object) -> Notation:
    """Return a notation's table, or refuse a bad value of `notation=`."""
    if not isinstance(name, str) or name not in NOTATIONS:
        raise UsageError(f"notation must be {' or '.join(map(repr, NOTATIONS))}, not {name!r}")
    return NOTATIONS[name]
