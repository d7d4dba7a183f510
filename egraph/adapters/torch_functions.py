"""The functions that PyTorch adds to SymPy, known by their names so that torch is never imported."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.core.function import Application, AppliedUndef

from quotient.adapters.definitions import Proves
from quotient.ir import ops
from quotient.ir.build import ceildiv
from quotient.ir.expr import Expr, apply, const

_ARITIES = {"FloorDiv": 2, "CleanDiv": 2, "CeilDiv": 2, "ModularIndexing": 3, "Mod": 2, "PythonMod": 2, "Where": 3}
BITWISE = {ops.BITAND: "BitwiseFn_bitwise_and", ops.BITOR: "BitwiseFn_bitwise_or", ops.BITXOR: "BitwiseFn_bitwise_xor"}
_ARITIES |= dict.fromkeys((*BITWISE.values(), "LShift", "RShift", "PowByNatural"), 2)
_LATTICE = ("Min", "Max")


def torch_name(node: Any) -> str | None:
    kind = type(node)
    if not isinstance(node, Application) or isinstance(node, AppliedUndef | sympy.Mod | sympy.Min | sympy.Max):
        return None
    name: str = kind.__name__
    return name if name in _LATTICE or _ARITIES.get(name) == len(node.args) else None


def division(name: str, args: Sequence[Expr], proves: Proves) -> Expr | None:
    """Return what a division or a remainder means; None where that depends on a sign that is not proved."""
    a, b = args[:2]
    match name:
        case "FloorDiv" | "CleanDiv":
            return a // b
        case "PythonMod":
            return a % b
        case "CeilDiv" if proves(b >= 0):  # torch computes (a + b - 1) // b
            return ceildiv(a, b)
        case "Mod" if naturals(args, proves):  # it is not defined on others
            return a % b
        case "ModularIndexing" if naturals(args, proves):  # it is Python's `%` when folded, and C's when compiled
            return (a if b.value == 1 and not b.args else a // b) % args[2]
    return None


def bit_operation(name: str, args: Sequence[Expr], proves: Proves) -> Expr | None:
    """Return what a bitwise function or a shift means. PyTorch writes `x << k` as `x * PowByNatural(2, k)`."""
    a, b = args[:2]
    if name in ("LShift", "RShift") or (name == "PowByNatural" and a is const(2)):
        return None if not proves(b >= 0) else a >> b if name == "RShift" else (a if name == "LShift" else 1) << b
    return next((apply(op, a, b) for op, own in BITWISE.items() if own == name), None)


def naturals(terms: Sequence[Expr], proves: Proves) -> bool:
    return all(proves(term >= 0) for term in terms)


class TorchClasses:
    """The classes that the input is made of."""

    def __init__(self) -> None:
        self.seen: dict[str, Any] = {}

    def note(self, name: str, node: Any) -> None:
        self.seen.setdefault(name, type(node))

    def find(self, name: str) -> Any:
        """Return the class that was seen, or else its namesake in the module of one that was, or None."""
        beside = (getattr(sys.modules.get(kind.__module__), name, None) for kind in self.seen.values())
        return self.seen.get(name) or next(filter(None, beside), None)
