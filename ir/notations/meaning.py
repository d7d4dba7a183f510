"""From the words of a notation to our own operators.

Each node of the syntax tree gets a value, children first: an expression or, in SymPy, a fraction. In C and TVMScript it
gets a machine type too. Our integers have none, so the types serve two ends. Whatever they would make wrap on purpose
is refused: a narrowing cast, and unsigned arithmetic on what may be negative. And a 64-bit type becomes the frame.
"""

from __future__ import annotations

from collections.abc import Sequence

from quotient.ir import limits, ops
from quotient.ir.errors import LimitError, ParseError, SortError
from quotient.ir.expr import Expr, apply, const, make, postorder
from quotient.ir.grammar import Reader
from quotient.ir.inference import Inference, SortOrCell
from quotient.ir.lexer import brief
from quotient.ir.notations import c, fractions
from quotient.ir.notations.fractions import Number, whole
from quotient.ir.notations.frames import WIDE_BITS, WIDE_FRAMES, unframed
from quotient.ir.notations.mlir import Header
from quotient.ir.notations.model import RefusalError, Type, Word
from quotient.ir.notations.reader import NotationReader
from quotient.ir.notations.signs import Signs, depends_on_sign
from quotient.ir.ops import BOOL, INT, SAME, Op, Precedence, Sort
from quotient.ir.ratios import Ratio
from quotient.ir.source import Diagnostic

_ORDERINGS = (ops.LT, ops.LE, ops.GT, ops.GE)
_UNSIGNED_HINT = "use a signed type, or assume in a fact of its own that each variable in it is at least 0"


class IntegerInference(Inference):
    """Infers sorts for C, where an integer and a condition stand for each other, so that a use tells neither."""

    def require(self, reader: Reader, node: int, wanted: SortOrCell) -> None:
        if isinstance(wanted, str) and wanted not in (INT, BOOL):
            super().require(reader, node, wanted)


def converted(expr: Expr, sort: Sort) -> Expr:
    """Return an integer as a condition or a condition as an integer, as C converts them. Others stay as they are."""
    if (expr.sort, sort) == (INT, BOOL):
        return const(expr.value != 0) if expr.op is ops.CONST else apply(ops.NE, expr, 0)
    if (expr.sort, sort) == (BOOL, INT):
        return const(int(expr.value)) if expr.op is ops.CONST else apply(ops.SELECT, expr, 1, 0)
    return expr


def joined(meanings: Sequence[Meaning | Expr], sorts: Sequence[Sort | None]) -> tuple[list[Expr], str | None]:
    """Return the expressions of a query's items, each as the sort that is wanted of it, and the query's frame.

    The boolean items after the first are its assumptions.
    """
    pairs = [(item.expr, item.frame) if isinstance(item, Meaning) else unframed(item) for item in meanings]
    same = BOOL if all(expr.sort == BOOL for (expr, _), sort in zip(pairs, sorts, strict=True) if sort == SAME) else INT
    exprs = [
        converted(expr, same if sort == SAME else sort) if sort and isinstance(item, Meaning) and item.is_c else expr
        for item, (expr, _), sort in zip(meanings, pairs, sorts, strict=True)
    ]
    # A fact that has unsigned arithmetic cannot vouch for a sign: `x > 1u` holds of -1.
    doubtful = [item for item in meanings if isinstance(item, Meaning) and item.unsigned]
    if doubtful:
        facts = zip(meanings[1:], exprs[1:], sorts[1:], strict=True)
        signs = Signs(expr for item, expr, sort in facts if sort == BOOL and item not in doubtful)
        for item in doubtful:
            item.check_signs(signs)
    frames = [frame for place, (_, frame) in enumerate(pairs) if frame and (not place or sorts[place] == SAME)]
    return exprs, next(iter(frames), None)


class Meaning:
    """The expression and the frame of one text. `built` has each node as inference built it, with its sort."""

    def __init__(self, reader: NotationReader, root: int, built: Sequence[Expr]) -> None:
        self._reader = reader
        self._values: list[Number] = []
        self._types: list[Type] = []
        self._wide_frames: set[str] = set()
        self.unsigned: list[int] = []  # the nodes that must not be negative
        header = None if reader.header is None else Header(reader.header)
        try:
            for node, own in enumerate(built):
                self._values.append(value := self._value(node, own))
                if reader.notation.types:
                    self._types.append(self._type(node))
                if header is not None and (fault := header.fault(whole(value))):
                    raise RefusalError(f"`{brief(reader.span(node).text)}` is not affine: {fault}")
            node = root
            self.expr = whole(self._values[root])
        except (RefusalError, SortError) as refusal:
            raise self._error(node, *refusal.args) from None
        if self.expr.depth > limits.MAX_DEPTH:
            raise LimitError(f"the expression is nested deeper than the limit of {limits.MAX_DEPTH:,}")
        self.frame = reader.header or min(self._wide_frames, key=WIDE_FRAMES.index, default=None)

    def check_signs(self, signs: Signs) -> None:
        """Refuse the first value that is taken as unsigned and may be negative."""
        for node in self.unsigned:
            if not signs.is_nonnegative(whole(self._values[node])):
                message = (
                    f"`{brief(self._reader.span(node).text)}` may be negative, and unsigned arithmetic would wrap it"
                )
                raise self._error(node, message, _UNSIGNED_HINT)

    def _error(self, node: int, message: str, hint: str = "") -> ParseError:
        return ParseError(Diagnostic(message, self._reader.span(node), hint))

    def _meant(self, node: int) -> object:
        op = self._reader.nodes[node][0]
        return op.meaning if isinstance(op, Word) else op

    def _value(self, node: int, built: Expr) -> Number:
        op, args = self._reader.nodes[node][:2]
        meaning, operands = self._meant(node), [self._values[arg] for arg in args]
        if isinstance(meaning, Type):
            return converted(whole(operands[0]), op.result)
        if isinstance(op, Word) and callable(meaning):
            value: Number = meaning(*(operands if op.fractional else self._converted(op, operands)))
            return value
        assert isinstance(meaning, Op)
        if meaning.params is None:  # a leaf, a call or a tuple
            return make(
                meaning,
                tuple(converted(whole(v), INT) if self.is_c else whole(v) for v in operands),
                built.value,
                built.sort,
            )
        if any(isinstance(operand, Ratio) for operand in operands):
            return fractions.applied(meaning, operands)
        if meaning in _ORDERINGS and self._meant(args[0]) in _ORDERINGS and self._is_bare(args[0]):
            text = brief(self._reader.span(node).text)
            self._reader.notes.append(f"C has no chains: `{text}` compares a 0 or a 1; join two comparisons with `&&`")
        if meaning is not ops.BITNOT or not self.is_c:
            is_logical = all(whole(operand).sort == BOOL for operand in operands)
            meaning = ops.ON_BOOLEANS.get(meaning, meaning) if is_logical else meaning
        if meaning is ops.NOT and self.is_c and whole(operands[0]).sort == INT:
            return apply(ops.EQ, whole(operands[0]), 0)
        return apply(meaning, *self._converted(meaning, operands))

    @property
    def is_c(self) -> bool:
        return not self._reader.notation.has_booleans

    def _is_bare(self, node: int) -> bool:
        """Tell whether an infix operator stands without parentheses of its own."""
        nodes = self._reader.nodes
        return nodes[node][3] == nodes[nodes[node][1][0]][3]

    def _converted(self, op: Op, operands: Sequence[Number]) -> list[Expr]:
        exprs = list(map(whole, operands))
        if not self.is_c:
            return exprs
        pairs = list(zip(exprs, op.params or (), strict=True))
        same = BOOL if all(expr.sort == BOOL for expr, param in pairs if param == SAME) else INT
        return [converted(expr, same if param == SAME else param) for expr, param in pairs]

    def _type(self, node: int) -> Type:
        """Return a node's type, by C's usual conversions. A variable, a load and a condition count as `int`."""
        meaning, args = self._meant(node), self._reader.nodes[node][1]
        if isinstance(meaning, Type):
            kind = self._cast(meaning, args[0])
        elif not args or (isinstance(meaning, Op) and meaning.total is None):
            kind = self._reader.literal_types.get(node, c.INT)
        else:
            args = args[1:] if meaning is ops.SELECT else args[:1] if meaning in (ops.SHL, ops.SHR) else args
            kind = max((self._types[arg] for arg in args), key=lambda own: (own.bits, not own.signed))
            is_comparison = isinstance(meaning, Op) and meaning.precedence is Precedence.COMPARISON
            if not kind.signed and meaning not in (ops.AND, ops.OR, ops.NOT):
                self._check_literals(args, kind)
                tests_sign = is_comparison or (isinstance(meaning, Op) and depends_on_sign(meaning))
                self.unsigned += args if tests_sign else [node]
                if tests_sign and self.is_c and any(map(self._may_pass_int, args)):
                    self._wide_frames.add("long long")  # which holds every `unsigned`, as an `int` does not
            kind = c.INT if whole(self._values[node]).sort == BOOL else kind
        if kind.bits == WIDE_BITS and (not args or isinstance(meaning, Type)):
            self._wide_frames.add(self._wide_frame(node, kind))
        return kind

    def _may_pass_int(self, node: int) -> bool:
        """Tell whether a node is a sum, a product or a left shift in `unsigned`, which may validly reach 2**31."""
        kind = self._types[node]
        grows = (part.op in (ops.ADD, ops.MUL, ops.SHL) for part in postorder(whole(self._values[node])))
        return not kind.signed and kind.bits == c.INT.bits and any(grows)

    def _cast(self, kind: Type, operand: int) -> Type:
        value = whole(self._values[operand])
        if kind.bits == 1:
            return c.INT
        low = -(1 << kind.bits - 1) * kind.signed
        if value.op is ops.CONST and not low <= value.value < low + (1 << kind.bits):
            raise RefusalError(f"{brief(str(value))} does not fit `{kind.name}`, so this cast would wrap it")
        if value.op is not ops.CONST and value.sort == INT:
            if kind.bits < self._types[operand].bits:
                message = f"this cast to `{kind.name}` narrows its operand, which would wrap"
                raise RefusalError(message, "leave the cast out if the value fits")
            self.unsigned += [operand] * (not kind.signed)
        return kind if kind.bits >= c.INT.bits else c.INT

    def _check_literals(self, args: Sequence[int], kind: Type) -> None:
        """Refuse a literal that only an unsigned type holds. It is there to wrap, as in a hash or a mask."""
        for value in (whole(self._values[arg]) for arg in args):
            if value.op is ops.CONST and value.value >> kind.bits - 1 > 0:
                message = f"unsigned arithmetic with {value.value:#x} is not supported, since it wraps"
                raise RefusalError(message, "use a signed type; write a mask such as 0xfffffff0 as `~15`")

    def _wide_frame(self, node: int, kind: Type) -> str:
        if self.is_c:
            return kind.name if kind.name in WIDE_FRAMES else "long" if kind.name == "unsigned long" else "long long"
        return "T.int64" if whole(self._values[node]).op is ops.CONST else "T.Cast"
