"""Simplifying SymPy's integer expressions, PyTorch's included."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy
from sympy.core.function import Application, AppliedUndef
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from quotient.adapters.conversion import OPAQUE, PROHIBITIVE, BaseConverter, Reading, writable
from quotient.adapters.definitions import UnwritableError
from quotient.adapters.guards import Guards
from quotient.adapters.sympy_writer import RELATIONS, SympyWriter, as_given, piece
from quotient.adapters.torch_functions import BITWISE, TorchClasses, bit_operation, division, torch_name
from quotient.ir import ops
from quotient.ir.build import ceildiv, eq, ne, none, select
from quotient.ir.errors import SortError
from quotient.ir.expr import TRUE, Expr, apply, const, postorder
from quotient.ir.ratios import Ratio, added, multiplied, product, total
from quotient.ir.scope import free_variables
from quotient.ir.walking import Steps, Walk, each

__all__ = ["Converter", "simplify"]

_MAX_EXPONENT = 16  # a power is read as a product
_RELATIONS = {kind: op for op, kind in RELATIONS.items()}
_FOLDS = {"Min": ops.MIN, "Max": ops.MAX, "And": ops.AND, "Or": ops.OR, "Xor": ops.NE}
_OWN = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Mod, sympy.Abs, sympy.Min, sympy.Max, sympy.Piecewise)
_LOGIC = (sympy.And, sympy.Or, sympy.Not, sympy.Xor, sympy.Implies, sympy.Equivalent, sympy.ITE)
# Others, such as a Sum, may bind a symbol.
_ENTERED = (sympy.Add, sympy.Mul, sympy.Pow, Application, Relational, ExprCondPair, sympy.Indexed)
_COSTS = {"floor": 3, "ceiling": 3, "Mod": 4, "PythonMod": 4, "FloorDiv": 4, "CleanDiv": 4, "CeilDiv": 4}
_COSTS |= {"RShift": 4, BITWISE[ops.BITAND]: 4}
_PRICES = {ops.TRUNCDIV: 20, ops.TRUNCMOD: 24, ops.EUCDIV: 12, ops.EUCMOD: 6, ops.CEILDIV: 4, ops.NEG: 1, ops.ABS: 1}
_PROPERTIES: dict[str, Callable[[Expr], Expr]] = {
    "positive": lambda x: x > 0,
    "nonnegative": lambda x: x >= 0,
    "negative": lambda x: x < 0,
    "nonpositive": lambda x: x <= 0,
    "nonzero": lambda x: ne(x, 0),
    "even": lambda x: eq(x % 2, 0),
    "odd": lambda x: eq(x % 2, 1),
}


def simplify(expr: Any, assume: Any = None, **options: Any) -> Any:
    """Return an equal SymPy expression, over the same symbols, that costs no more.

    An assumption is a SymPy condition, or text that names symbols. The options are those of `quotient.simplify`.
    """
    return Converter()._simplify(expr, assume, options)


class _AsRatio(NamedTuple):
    """Asks for a node's value as a quotient of integers."""

    node: Any


class Converter(BaseConverter):
    """Converts both ways. What it writes holds the symbols, opaque terms and PyTorch classes that it has read."""

    def __init__(self) -> None:
        super().__init__()
        self._torch = TorchClasses()
        self._kinds: set[type] = set()  # of the nodes read

    @property
    def assumptions(self) -> list[Expr]:
        """What the symbols read so far say of their own signs and parities."""
        return list(self._facts)

    def from_quotient(self, expr: Expr) -> Any:
        """Return the expression as SymPy's."""
        return SympyWriter(self._original, self._proves, Guards(self._proves), self._torch, self._kinds).write(
            writable(expr)
        )

    def _accept(self, value: object) -> Any:
        if type(value) is int:
            return sympy.Integer(value)
        if not isinstance(value, sympy.Basic):
            raise SortError(f"expected a SymPy expression, got {type(value).__name__}")
        return value

    def _identity(self, node: Any) -> Hashable:
        # SymPy's own `==` and `hash` recurse.
        return -id(node.node) if isinstance(node, _AsRatio) else id(node)

    def _operands(self, node: Any) -> Sequence[Any]:
        return node.args if isinstance(node, _ENTERED) else ()

    def _with_operands(self, node: Any, operands: Sequence[Any]) -> Any:
        if isinstance(node, ExprCondPair):
            return piece(*operands)
        if isinstance(node, sympy.Piecewise | sympy.ITE):
            return as_given(node.func, operands)
        if isinstance(node, sympy.Add | sympy.Mul | sympy.Pow | sympy.Indexed | sympy.And | sympy.Or | AppliedUndef):
            return node.func(*operands)
        return node.func(*operands, evaluate=False)

    def _own_cost(self, node: Any) -> int:
        if isinstance(node, sympy.Mul) and node.args[0] is sympy.S.NegativeOne:
            return len(node.args) - 3  # a subtraction is paid for by its sum
        if isinstance(node, sympy.Add | sympy.Mul):
            return len(node.args) - 1
        name = type(node).__name__
        return (4 if node.args[1] == 1 else 8) if torch_name(node) == "ModularIndexing" else _COSTS.get(name, 1)

    def _read(self, root: Any) -> Reading:
        reading: Reading = Walk(self._step, self._identity)(root)
        return reading

    def _step(self, item: Any) -> Steps[Any]:
        return self._ratio(item.node) if isinstance(item, _AsRatio) else self._meaning(item)

    def _ratio(self, node: Any) -> Steps[tuple[Ratio, Reading] | None]:
        if node.is_Rational:
            return Ratio(const(int(node.p)), int(node.q)), Reading(node, none())
        if not (isinstance(node, sympy.Add | sympy.Mul) or _is_small_power(node)):
            reading: Reading = yield node
            return (Ratio(reading.expr), reading) if reading.expr.sort == ops.INT else None
        parts = yield from each(map(_AsRatio, node.args))
        if None in parts:
            return None
        ratios, operands = zip(*parts, strict=True)
        ratio = ratios[0].power(int(node.exp)) if node.is_Pow else (added if node.is_Add else multiplied)(ratios)
        return ratio, Reading(self._updated(node, operands), none(), operands)

    def _meaning(self, node: Any) -> Steps[Reading]:
        self._kinds.add(type(node))
        if isinstance(node, sympy.Integer | BooleanAtom):
            return Reading(node, const(int(node) if node.is_Integer else bool(node)))
        if isinstance(node, sympy.Symbol) and node.is_integer:
            return self._with_properties(Reading(node, self._variable(node, node, node.name, ops.INT)))
        if not isinstance(node, _ENTERED):
            # PyTorch's infinity calls itself an integer.
            whole = isinstance(node, sympy.Expr) and not node.is_Number and node.is_integer
            return self._opaque(node, node, (), ops.INT if whole else OPAQUE)
        if type(node) in (sympy.floor, sympy.ceiling) and (found := (yield _AsRatio(node.args[0]))):
            ratio, inner = found
            rounded = ratio.numerator
            if ratio.denominator is not const(1):
                rounded = (
                    rounded // ratio.denominator if type(node) is sympy.floor else ceildiv(rounded, ratio.denominator)
                )
            return Reading(self._updated(node, [inner]), rounded, [inner])
        if isinstance(node, sympy.Piecewise) and (reading := (yield from self._piecewise(node))):
            return reading
        operands: list[Reading] = yield from each(node.args)
        expr = self._operation(node, operands)
        if expr is not None:
            eager = operands[:1] if torch_name(node) == "Where" else operands
            return Reading(self._updated(node, operands), expr, eager)
        sort = _opaque_sort(node, operands)
        reading = self._opaque(node, node.func, list(map(self._simplified_operand, operands)), sort)
        return self._with_properties(reading) if sort == ops.INT and isinstance(node, AppliedUndef) else reading

    def _with_properties(self, reading: Reading) -> Reading:
        for name, fact in _PROPERTIES.items():
            if getattr(reading.node, f"is_{name}"):
                self._facts[fact(reading.expr)] = None
        return reading

    def _piecewise(self, node: Any) -> Steps[Reading | None]:
        """Read a Piecewise as nested `select`s, or return None unless it is an integer at every point."""
        values: list[Reading] = yield from each(pair.expr for pair in node.args)
        tests: list[Reading] = yield from each(pair.cond for pair in node.args)
        if tests[-1].expr is not TRUE or any(value.expr.sort != ops.INT for value in values):
            return None
        expr = values[-1].expr
        for test, value in zip(tests[-2::-1], values[-2::-1], strict=True):
            if (condition := self._condition(test)).sort != ops.BOOL:
                return None
            expr = select(condition, value.expr, expr)
        pairs = [Reading(self._updated(p, parts), none()) for p, *parts in zip(node.args, values, tests, strict=True)]
        return Reading(self._updated(node, pairs), expr, tests[:1])

    def _condition(self, reading: Reading) -> Expr:
        node = reading.node
        if isinstance(node, sympy.Symbol) and reading.expr.sort == OPAQUE:
            return self._variable(node, node, node.name, ops.BOOL)
        if reading.expr.sort == OPAQUE and isinstance(node, sympy.logic.boolalg.Boolean):
            return self._opaque(node, reading.expr, (), ops.BOOL).expr
        return reading.expr

    def _operation(self, node: Any, operands: Sequence[Reading]) -> Expr | None:
        kind, name = type(node), torch_name(node)
        if kind in _LOGIC:
            args = list(map(self._condition, operands))
            return _logic(kind.__name__, args) if all(arg.sort == ops.BOOL for arg in args) else None
        args = [part.expr for part in operands]
        if name is not None or (kind.__module__ or "").startswith("torch."):
            self._torch.note(kind.__name__, node)
        if name == "Where":
            args[0] = self._condition(operands[0])
            return select(*args) if [arg.sort for arg in args] == [ops.BOOL, ops.INT, ops.INT] else None
        if any(arg.sort != ops.INT for arg in args):
            return None
        if kind in _RELATIONS:
            return apply(_RELATIONS[kind], *args)
        if name in _FOLDS or kind in (sympy.Min, sympy.Max):
            return reduce(partial(apply, _FOLDS[kind.__name__]), args)
        if name is not None:
            meaning = division(name, args, self._proves)
            return bit_operation(name, args, self._proves) if meaning is None else meaning
        if _is_small_power(node) and node.exp >= 0:
            return product([args[0]] * int(node.exp))
        if kind is sympy.Add or kind is sympy.Mul:
            return total(args) if kind is sympy.Add else product(args)
        return args[0] % args[1] if kind is sympy.Mod else abs(args[0]) if kind is sympy.Abs else None

    def _write(self, result: Expr, source: Reading, guards: Guards) -> Any:
        if sympy.Mod in self._kinds and not self._torch.find("PythonMod"):
            # PyTorch prints SymPy's Mod as C's `%`, which is another function where the dividend is negative.
            had = self._signed_dividends(source.expr)
            if not all(any(new <= old for old in had) for new in self._signed_dividends(result)):
                raise UnwritableError("a Mod would get a dividend that may be negative")
        return SympyWriter(self._original, self._proves, guards, self._torch, self._kinds).write(result)

    def _signed_dividends(self, expr: Expr) -> list[set[Expr]]:
        """Return the variables of each remainder whose dividend may be negative."""
        remainders = (node for node in postorder(expr) if node.op is ops.FLOORMOD)
        return [set(free_variables(node)) for node in remainders if not self._proves(node.args[0] >= 0)]

    def _prices(self, source: Reading) -> Callable[[Expr], float]:
        def price(node: Expr) -> float:
            if node.op is ops.VAR and node not in self._originals:
                return PROHIBITIVE
            return _PRICES.get(node.op, node.op.cost)

        return price


def _is_small_power(node: Any) -> bool:
    return isinstance(node, sympy.Pow) and node.exp.is_Integer and abs(node.exp) <= _MAX_EXPONENT


def _logic(name: str, args: Sequence[Expr]) -> Expr:
    match name:
        case "Not":
            return ~args[0]
        case "Implies":
            return ~args[0] | args[1]
        case "ITE":
            return select(*args)
        case "Equivalent":
            return reduce(partial(apply, ops.AND), [eq(args[0], arg) for arg in args[1:]])
    return reduce(partial(apply, _FOLDS[name]), args)


def _opaque_sort(node: Any, operands: Sequence[Reading]) -> ops.Sort:
    if isinstance(node, Relational | BooleanFunction):
        return ops.BOOL
    # SymPy has called fractions integers, so it is not asked about arithmetic on what we do not know to be one.
    arithmetic = isinstance(node, _OWN) or torch_name(node) is not None
    if isinstance(node, ExprCondPair) or (arithmetic and any(part.expr.sort != ops.INT for part in operands)):
        return OPAQUE
    try:
        return ops.INT if torch_name(node) or node.is_integer else OPAQUE
    except (TypeError, ZeroDivisionError):  # to answer, SymPy may evaluate a piece that is never chosen
        return OPAQUE
