"""Immutable, hash-consed expressions: two equal trees are one object."""

from __future__ import annotations

import operator
import threading
import uuid
import weakref
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, TypeAlias

from quotient.ir import deadline, limits, ops
from quotient.ir.errors import LimitError, SortError
from quotient.ir.ops import BOOL, INT, SAME, Op, Sort
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS

# Bits of `Expr.flags`: what occurs anywhere in the expression.
HAS_ANY = 1
IMPURE = 2
PARTIAL = 4  # a division by something other than a non-zero literal, or a shift by what may be negative
HAS_BINDER = 8
HAS_BOX = 16
HAS_BITS = 32  # a bit operator
HAS_ARRAY = 64  # a variable named like `a[]`. A call of it is another notation's load, which may be out of bounds
UNIQUE = HAS_ANY | IMPURE  # a term with either flag equals no other, and must not be duplicated

Operand: TypeAlias = "Expr | int | Fraction"


class Boxed:
    """A Python object that is compared by identity and never looked into."""

    __slots__ = ("content", "impure")

    def __init__(self, content: object, impure: bool = False) -> None:
        self.content = content
        self.impure = impure

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Boxed) and other.content is self.content and other.impure == self.impure

    def __hash__(self) -> int:
        return id(self.content)


def _meant(op: Op, operand: Expr) -> Op:
    """Return the operator that a Python symbol stands for: `&` is `and` on booleans, and a mask on integers."""
    return ops.ON_BOOLEANS.get(op, op) if operand.sort == BOOL else op


def _infix(op: Op, reflected: bool = False) -> Callable[[Expr, Operand], Expr]:
    def method(self: Expr, other: Operand) -> Expr:
        meant = _meant(op, self)
        if op in ops.ON_BOOLEANS and {self.sort, operand(other).sort} == {INT, BOOL}:
            raise SortError(
                f"`{op.symbol}` takes two integers or two booleans, but {self!r} is {self.sort} and {other!r} is not. "
                f"It binds tighter than a comparison: write (a < b) {op.symbol} (c < d)"
            )
        return apply(meant, other, self) if reflected else apply(meant, self, other)

    return method


def _quotient(a: Operand, b: Operand) -> Expr:
    if not (is_rational(a) or is_rational(b)):
        raise SortError("`/` is ambiguous: write a // b to round down, or q.truncdiv(a, b) to round toward zero")
    return apply(DIVIDE, a, b)


class Expr:
    """A node and its children. `==` and `hash` are by identity, which hash-consing makes deep equality."""

    __slots__ = ("__weakref__", "args", "cost", "depth", "flags", "op", "sort", "value")

    op: Op
    args: tuple[Expr, ...]
    value: Any  # see the kinds of node in `ops`; None for an operator
    sort: Sort
    cost: int  # the default cost of the whole tree
    depth: int
    flags: int

    __add__, __radd__ = _infix(ops.ADD), _infix(ops.ADD, reflected=True)
    __sub__, __rsub__ = _infix(ops.SUB), _infix(ops.SUB, reflected=True)
    __mul__, __rmul__ = _infix(ops.MUL), _infix(ops.MUL, reflected=True)
    __floordiv__, __rfloordiv__ = _infix(ops.FLOORDIV), _infix(ops.FLOORDIV, reflected=True)
    __mod__, __rmod__ = _infix(ops.FLOORMOD), _infix(ops.FLOORMOD, reflected=True)
    __and__, __rand__ = _infix(ops.BITAND), _infix(ops.BITAND, reflected=True)
    __or__, __ror__ = _infix(ops.BITOR), _infix(ops.BITOR, reflected=True)
    __xor__, __rxor__ = _infix(ops.BITXOR), _infix(ops.BITXOR, reflected=True)
    __lshift__, __rlshift__ = _infix(ops.SHL), _infix(ops.SHL, reflected=True)
    __rshift__, __rrshift__ = _infix(ops.SHR), _infix(ops.SHR, reflected=True)
    __lt__, __le__, __gt__, __ge__ = _infix(ops.LT), _infix(ops.LE), _infix(ops.GT), _infix(ops.GE)

    def __neg__(self) -> Expr:
        return apply(ops.NEG, self)

    def __abs__(self) -> Expr:
        return apply(ops.ABS, self)

    def __invert__(self) -> Expr:
        return apply(_meant(ops.BITNOT, self), self)

    if TYPE_CHECKING:  # these need the parser and the printer, so the package sets them once it has loaded those

        def __call__(self, *args: Operand | str, sort: Sort | None = None) -> Expr: ...

        def __getitem__(self, index: int) -> Expr: ...

    __iter__ = None  # or Python would iterate by indexing, and without end over a variable

    def __truediv__(self, other: Operand) -> Expr:
        return _quotient(self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return _quotient(other, self)

    def __bool__(self) -> NoReturn:
        raise SortError(
            "an expression has no truth value in Python: write (0 <= i) & (i < n) or the string '0 <= i < n' for a "
            "chain, & | ~ for and, or, not, q.min and q.max for min and max, and q.prove(claim) to decide a claim"
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("expressions are immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("expressions are immutable")

    def __repr__(self) -> str:
        if self.cost < 10_000:
            return str(self)
        return f"<expression of cost {self.cost if self.cost <= 10**30 else 'over 10**30'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat list, so that pickle does not recurse on the depth.
        index = {node: place for place, node in enumerate(postorder(self))}
        return _unflatten, ([(node.op, [index[arg] for arg in node.args], node.value, node.sort) for node in index],)

    def __deepcopy__(self, memo: object) -> Expr:
        return self


_interned: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_interning = threading.RLock()
_set = object.__setattr__
_OWN_FLAGS = {ops.ANY: HAS_ANY, ops.BOX: HAS_BOX, ops.LET: HAS_BINDER, ops.LAMBDA: HAS_BINDER}
_OWN_FLAGS |= dict.fromkeys(ops.BITWISE, HAS_BITS)


def make(op: Op, args: tuple[Expr, ...], value: Any, sort: Sort) -> Expr:
    """The one node with these parts. Sorts are not checked; a negated literal becomes a literal."""
    key = (op, args, value, sort)
    node = _interned.get(key)
    if node is not None:
        return node
    if op is ops.NEG and args[0].op is ops.CONST:
        return const(-args[0].value)
    deadline.check()
    cost, depth, flags = op.cost, 0, _OWN_FLAGS.get(op, 0)
    for arg in args:
        cost += arg.cost
        flags |= arg.flags
        if arg.depth > depth:
            depth = arg.depth
    if op.partial or (op.restricts and not (args[1].op is ops.CONST and op.accepts(args[1].value))):
        flags |= PARTIAL
    if op is ops.VAR and value.endswith("[]"):
        flags |= HAS_ARRAY
    if op.impure or (op is ops.BOX and value.impure):
        flags |= IMPURE
    node = object.__new__(Expr)
    _set(node, "op", op)
    _set(node, "args", args)
    _set(node, "value", value)
    _set(node, "sort", sort)
    _set(node, "cost", cost)
    _set(node, "depth", depth + 1)
    _set(node, "flags", flags)
    with _interning:
        return _interned.setdefault(key, node)


def _unflatten(rows: list[tuple[Op, list[int], Any, Sort]]) -> Expr:
    nodes: list[Expr] = []
    for op, places, value, sort in rows:
        nodes.append(make(op, tuple(nodes[place] for place in places), value, sort))
    return nodes[-1]


def const(value: int) -> Expr:
    """An integer or boolean literal."""
    return make(ops.CONST, (), value, BOOL if isinstance(value, bool) else INT)


def literal(value: Any, sort: Sort) -> Expr:
    """Return the literal of a sort that has literals. An integer serves as a rational."""
    return make(ops.LITERALS[sort], (), Fraction(value) if sort == ops.RATIONAL else value, sort)


def is_literal(node: Expr) -> bool:
    """Tell whether a node is an integer, a truth, a rational or a string that is written out."""
    return node.op is ops.LITERALS.get(node.sort)


def var(name: str, sort: Sort = INT) -> Expr:
    return make(ops.VAR, (), name, sort)


def fresh_any() -> Expr:
    """A new `?`. Its token keeps it the same object when it comes back from another process."""
    return make(ops.ANY, (), uuid.uuid4().int, INT)


TRUE = const(True)
FALSE = const(False)


def operand(value: object) -> Expr:
    """An Expr for an Expr or an integer. A plain bool is refused: it is what `a == b` gives by mistake."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool):
        raise SortError(
            f"got the Python bool {value} where an expression is expected. `==` and `!=` compare expressions at once: "
            f"write q.eq(a, b) or q.ne(a, b) for the comparison, and the string '{value}' for the constant"
        )
    if isinstance(value, SupportsIndex):
        if abs(number := operator.index(value)) > limits.MAX_LITERAL:
            raise LimitError(f"a literal has more than the limit of {limits.MAX_DIGITS:,} digits")
        return const(number)
    raise SortError(f"expected an expression or an integer, got {type(value).__name__}")


def is_rational(value: object) -> bool:
    return value.sort == ops.RATIONAL if isinstance(value, Expr) else type(value) is Fraction


def signature(op: Op, values: Sequence[object]) -> tuple[Op, tuple[Sort, ...]]:
    """Return the operator that is meant for some values, and the sorts of its parameters: `+` also adds rationals."""
    if not any(map(is_rational, values)):
        return op, op.params or ()
    op = ON_RATIONALS.get(op, op)
    return op, tuple(ops.RATIONAL if param == SAME else param for param in op.params or ())


def argument(value: object, param: Sort | None) -> Expr:
    """Do as `operand` for a value that may be a Fraction too. Where a rational is due, an integer is converted."""
    if type(value) is Fraction:
        if limits.is_too_long(value):
            raise LimitError(f"a literal has more than the limit of {limits.MAX_DIGITS:,} digits")
        return literal(value, ops.RATIONAL)
    node = operand(value)
    if param != ops.RATIONAL or node.sort != INT:
        return node
    return literal(node.value, param) if node.op is ops.CONST else make(FROM_INTEGER, (node,), None, param)


def apply(op: Op, *operands: Operand) -> Expr:
    """Apply an operator that has a signature, checking the count and the sorts of its arguments."""
    op, params = signature(op, operands)
    args = tuple(map(argument, operands, (*params, *[None] * len(operands))))
    label = op.symbol or op.name
    if len(args) != len(params):
        raise SortError(f"`{label}` takes {len(params)} arguments, got {len(args)}")
    same = next((arg.sort for arg, param in zip(args, params, strict=True) if param == SAME), SAME)
    for arg, param in zip(args, params, strict=True):
        wanted = same if param == SAME else param
        if arg.sort != wanted:
            raise SortError(f"`{label}` needs {wanted} here, but {arg!r} is {arg.sort}")
    return make(op, args, None, args[-1].sort if op.result == SAME else op.result)


def requirement(node: Expr) -> Expr | None:
    """Return the comparison with 0 that a divisor or a shift's count must pass, unless it is a literal that does."""
    op = node.op
    if op is DIVIDE and not (is_literal(divisor := node.args[1]) and divisor.value):
        return make(ops.NE, (divisor, literal(0, ops.RATIONAL)), None, BOOL)
    if not op.restricts or (node.args[1].op is ops.CONST and op.accepts(node.args[1].value)):
        return None
    return make(ops.NE if op.divides else ops.GE, (node.args[1], const(0)), None, BOOL)


def with_args(node: Expr, args: Sequence[Expr]) -> Expr:
    """The same leaf over other children of the same sorts."""
    new = tuple(args)
    return node if new == node.args else make(node.op, new, node.value, node.sort)


def postorder(*roots: Expr, skip: Container[Expr] = ()) -> Iterator[Expr]:
    """Each distinct node once, children first and left to right. Nodes in `skip` are not entered."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif node not in seen and node not in skip:
            seen.add(node)
            stack.append((node, True))
            stack.extend([(arg, False) for arg in reversed(node.args)])


def replace(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """Replace subterms everywhere at once, with no regard for binders."""
    done = dict(replacements)
    for node in postorder(root, skip=replacements):
        done[node] = with_args(node, [done[arg] for arg in node.args])
    return done[root]
