"""Expressions: their operators, text and meaning."""

from quotient.ir import build, printer
from quotient.ir.expr import Expr

# The methods of `Expr` that are built on the rest of the package, which is built on `Expr`.
for _name, _method in {"__call__": build.call, "__getitem__": build.project, "__str__": printer.to_text}.items():
    setattr(Expr, _name, _method)
