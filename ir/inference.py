"""Sorts for a syntax tree, by unification, and the expressions that then follow from it.

Where a text may hold rationals, the sort of each integer in it is left open, and so is that of `+`, `<` and the like.
Unification then tells which are rationals, and the rest are integers. With `num(rational)` and `pow(T, int)`, the `$n`
of `pow(x, $n) => num($n / 2)` is an integer that is converted on the right, and `2` is a rational.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

from quotient.ir import limits, mistakes, ops
from quotient.ir.declared import Property
from quotient.ir.errors import LimitError, ParseError
from quotient.ir.expr import HAS_ANY, IMPURE, Expr, fresh_any, literal, make
from quotient.ir.grammar import BINDER, BOUND, Reader
from quotient.ir.lexer import brief
from quotient.ir.ops import BOOL, FUNCTION_SORT, INT, NONE_SORT, RATIONAL, SAME, TUPLE_SORT, Op, Sort
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS
from quotient.ir.source import Diagnostic

NodeRef: TypeAlias = tuple[Reader, int]  # a node

_RESULT = -1  # in `Cell.parts`, beside the indices of fields
_CONVERSIONS = {
    (INT, BOOL): "compare it to get a boolean, as in `x != 0`",
    (BOOL, INT): "write `select(condition, 1, 0)` to get an integer",
    (INT, FUNCTION_SORT): "a `*` may be missing before the `(`",
    (RATIONAL, INT): "an integer is accepted as a rational, but not the other way round",
    (INT, ops.STRING): "put a string between double quotes",
}


class Cell:
    """What is known of a sort. Once `link` is set, the other fields are stale: ask `root()`."""

    __slots__ = ("calls", "is_number", "length", "link", "origin", "params", "parts", "sort")

    def __init__(self, sort: Sort | None = None, *, is_number: bool = False) -> None:
        self.link: Cell | None = None
        self.sort = sort
        self.is_number = is_number  # whether it must be int or rational
        self.origin: NodeRef | None = None  # the use that fixed the sort
        self.parts: dict[int, Cell] | None = None  # a tuple's fields, or a function's result
        self.length: int | None = None  # of a tuple that is written out
        self.params: list[Cell] | None = None  # of a lambda
        self.calls: list[NodeRef] | None = None  # those whose arguments wait for `params`

    def root(self) -> Cell:
        cell = self
        while cell.link is not None:
            cell.link = cell.link.link or cell.link
            cell = cell.link
        return cell

    @property
    def shown(self) -> Sort:
        return self.sort or INT

    def admits(self, other: Cell) -> bool:
        """Tell whether this could still become the other's sort."""
        if self.sort is None:
            return not self.is_number or other.sort in (None, INT, RATIONAL)
        return other.sort in (None, self.sort)

    def part(self, key: int) -> Cell:
        if self.parts is None:
            self.parts = {}
        return self.parts.setdefault(key, Cell())


# Most nodes have their operator's sort, and need no cell.
SortOrCell: TypeAlias = Sort | Cell


def _root(term: SortOrCell) -> Cell:
    return Cell(term) if isinstance(term, str) else term.root()


class Inference:
    """One scope of free variables, over any number of texts: `add` them all, constrain their roots, then `build`."""

    def __init__(self, *, pattern: bool = False, rationals: bool = False) -> None:
        self._pattern = pattern
        self._rationals = rationals  # whether one is expected, even if no text shows it
        self._numbers: list[NodeRef] = []  # those that are integers unless they turn out to be rationals
        self._integers: set[NodeRef] = set()  # those of them that are converted in that case
        self._free: dict[str, Cell] = {}
        self._binders: dict[str, Cell] = {}  # in a rule, a binder is a pattern variable that both sides share
        self._terms: dict[Reader, list[SortOrCell]] = {}
        self._pending: list[tuple[SortOrCell, SortOrCell, NodeRef]] = []
        self._overloaded: list[NodeRef] = []  # the uses of `& | ^ ~`, which take integers or booleans
        self.structured = False  # whether the sort of some call or projection was inferred

    def fix(self, name: str, sort: Sort) -> None:
        """Give a free variable its sort, before any text is added."""
        self._free[name] = Cell(sort)

    def variables(self) -> dict[str, Sort]:
        return {name: cell.root().sort or INT for name, cell in self._free.items()}

    def require(self, reader: Reader, node: int, wanted: SortOrCell) -> None:
        term = self._terms[reader][node]
        if term == wanted:
            return
        if isinstance(term, Cell) and term.link is None and isinstance(wanted, str):
            if term.sort is None and not term.is_number:
                term.sort, term.origin = wanted, (reader, node)
            if term.sort == wanted:
                return
        self._pending.append((term, wanted, (reader, node)))
        self._solve()

    def term(self, reader: Reader, node: int) -> SortOrCell:
        return self._terms[reader][node]

    def add(self, reader: Reader) -> None:
        terms: list[SortOrCell] = []
        self._terms[reader] = terms
        free, require = self._free, self.require
        if has_rationals := self._rationals or reader.has_rationals:
            self._fix_integer_arguments(reader)
        for op, args, value, _, _ in reader.nodes:
            if has_rationals and (op in ON_RATIONALS or op is DIVIDE):
                self._numbers.append((reader, args[0]))
                number = Cell(is_number=True)
                for arg in args:
                    require(reader, arg, number)
                terms.append(BOOL if op.result == BOOL else terms[args[0]])
                continue
            if op is ops.VAR:
                if value not in free:
                    free[value] = Cell()
                terms.append(free[value])
            elif op is ops.CONST:
                terms.append(BOOL if isinstance(value, bool) else INT)
            elif op in ops.ON_BOOLEANS:
                self._overloaded.append((reader, len(terms)))
                terms.append(self._alike(reader, len(terms)))
            elif op.params is not None:
                same: SortOrCell | None = None
                for arg, param in zip(args, op.params, strict=True):
                    if param != SAME:
                        if terms[arg] is not param:
                            require(reader, arg, param)
                    elif same is None:
                        same = terms[arg]
                    else:
                        require(reader, arg, same)
                terms.append(same if op.result == SAME and same is not None else op.result)
            else:
                terms.append(self._structure(reader, len(terms)))
            if has_rationals and op is not BINDER and _root(terms[-1]).sort == INT:
                terms[-1] = Cell(is_number=True)
                self._numbers.append(place := (reader, len(terms) - 1))
                self._integers.add(place)

    def _fix_integer_arguments(self, reader: Reader) -> None:
        """Make an integer of each variable that stands where only one will do, wherever else it stands first."""
        for op, args, _, _, _ in reader.nodes:
            for arg, param in zip(args, op.params or (), strict=False):
                if param == INT and reader.nodes[arg][0] is ops.VAR and op not in (*ON_RATIONALS, *ops.ON_BOOLEANS):
                    cell = self._free.setdefault(reader.nodes[arg][2], Cell()).root()
                    cell.sort, cell.origin = cell.sort or INT, cell.origin or (reader, arg)

    def _alike(self, reader: Reader, node: int) -> SortOrCell:
        """Give the operands of `& | ^ ~` one sort, which is also the result's."""
        op, args = reader.nodes[node][:2]
        first, last = (self._terms[reader][arg] for arg in (args[0], args[-1]))
        if {_root(first).sort, _root(last).sort} == {INT, BOOL}:
            message = f"sort mismatch: `{op.symbol}` takes two integers or two booleans, and here has one of each"
            hint = f"it binds tighter than a comparison: write `(a < b) {op.symbol} (c < d)`"
            raise ParseError(Diagnostic(message, reader.span(node), hint))
        self.require(reader, args[-1], first)
        return first

    def _structure(self, reader: Reader, node: int) -> SortOrCell:
        op, args, value, _, _ = reader.nodes[node]
        terms = self._terms[reader]
        if op is ops.ANY or op is ops.NONE:
            return INT if op is ops.ANY else NONE_SORT
        if op is ops.TEXT:
            return ops.STRING
        if op is BINDER:
            return self._binders.setdefault(value, Cell()) if self._pattern else Cell()
        if op is BOUND:
            return terms[int(value)]
        if op is ops.LET:
            self.require(reader, args[1], terms[args[0]])
        if op is ops.LET or op is ops.MARK:
            return terms[args[-1]]
        if op is ops.TUPLE:
            cell = Cell(TUPLE_SORT)
            cell.length, cell.parts = len(args), {index: _root(terms[arg]) for index, arg in enumerate(args)}
            return cell
        if op is ops.LAMBDA:
            cell = Cell(FUNCTION_SORT)
            cell.params, cell.parts = [_root(terms[arg]) for arg in args[:-1]], {_RESULT: _root(terms[args[-1]])}
            return cell
        self.structured = True
        self.require(reader, args[0], TUPLE_SORT if op is ops.PROJECT else FUNCTION_SORT)
        whole = _root(terms[args[0]])
        if op is ops.PROJECT:
            return whole.part(value)
        result = whole.part(_RESULT)
        self._attach(whole, [(reader, node)])
        self._solve()
        return result

    def _attach(self, function: Cell, calls: list[NodeRef]) -> None:
        """Match the calls' arguments with the function's parameters, now or once those are seen."""
        if function.params is None:
            shorter, function.calls = sorted((function.calls or [], calls), key=len)
            function.calls += shorter
            return
        for reader, node in calls:
            args, count = reader.nodes[node][1][1:], len(function.params)
            if len(args) != count:
                message = f"the function takes {count} argument{'s' * (count != 1)}, got {len(args)}"
                raise ParseError(Diagnostic(message, reader.span(node)))
            for arg, param in zip(args, function.params, strict=True):
                self._pending.append((self._terms[reader][arg], param, (reader, arg)))

    def _solve(self) -> None:
        while self._pending:
            found_term, wanted_term, place = self._pending.pop()
            found, wanted = _root(found_term), _root(wanted_term)
            if found is wanted:
                continue
            if not (found.admits(wanted) and wanted.admits(found)):
                raise self._mismatch(found, wanted, place)
            if not (found.sort and wanted.sort):
                known = found if found.sort else wanted
                found.sort = wanted.sort = known.sort
                found.origin = wanted.origin = known.origin or (place if known.sort else None)
            self._merge(found, wanted, place)

    def _merge(self, gone: Cell, kept: Cell, place: NodeRef) -> None:
        if len(gone.parts or ()) > len(kept.parts or ()):
            gone, kept = kept, gone
        gone.link = kept
        kept.is_number |= gone.is_number
        for key, part in (gone.parts or {}).items():
            self._pending.append((part, kept.part(key), place))
        if gone.length is not None:
            kept.length = max(gone.length, kept.length or 0)
        if kept.params is None:
            kept.params = gone.params
        elif gone.params is not None and len(gone.params) == len(kept.params):
            self._pending += [(ours, theirs, place) for ours, theirs in zip(gone.params, kept.params, strict=True)]
        waiting, kept.calls = (gone.calls, kept.calls), None
        for calls in filter(None, waiting):
            self._attach(kept, calls)

    def _mismatch(self, found: Cell, wanted: Cell, place: NodeRef) -> ParseError:
        reader, node = place
        span = reader.span(node)
        shown = brief(span.text)
        if _root(self._terms[reader][node]).sort != found.sort:  # the clash is between fields, parameters or results
            message = f"sort mismatch: `{shown}` has {found.shown} where {wanted.shown} is due"
            return ParseError(Diagnostic(message, span))
        message = f"sort mismatch: expected {wanted.shown}, but `{shown}` is {found.shown}"
        if found.origin and found.origin != place:
            message += f", from its use at {found.origin[0].span(found.origin[1])}"
        return ParseError(Diagnostic(message, span, _conversion(place, found.shown, wanted.shown)))

    def build(self, reader: Reader) -> list[Expr]:
        """Return the expression of each node. What nothing constrains is an int, or in a rule of any sort."""
        while self._overloaded:
            user, node = self._overloaded.pop()
            if _root(self._terms[user][node]).sort != BOOL:
                self.require(user, user.nodes[node][1][0], INT)
        while self._numbers:
            user, node = self._numbers.pop()
            cell = _root(self._terms[user][node])
            cell.sort = cell.shown
        if self._pattern:
            self._settle_literals(reader)
        default = SAME if self._pattern else INT
        terms = self._terms[reader]
        built: list[Expr] = []
        for (op, args, value, _, _), term in zip(reader.nodes, terms, strict=True):
            sort = term if isinstance(term, str) else term.root().sort or default
            if sort == BOOL:
                op = ops.ON_BOOLEANS.get(op, op)
            is_converted = sort == RATIONAL and (reader, len(built)) in self._integers
            sort = INT if is_converted else sort
            if op is DIVIDE or (args and built[args[0]].sort == RATIONAL and op in ON_RATIONALS):
                built.append(_on_rationals(reader, op, args, built))
            elif len(args) == 2:
                built.append(make(op, (built[args[0]], built[args[1]]), value, sort))
            elif args:
                if op is ops.PROJECT:
                    _check_index(reader, len(built), _root(terms[args[0]]).length)
                built.append(make(op, tuple([built[arg] for arg in args]), value, sort))
            elif op is BOUND:
                built.append(built[value])
            elif op is ops.ANY:
                built.append(fresh_any())
            else:
                built.append(make(ops.VAR if op is BINDER else op, (), value, sort))
            if is_converted:
                built[-1] = (
                    literal(value, RATIONAL) if op is ops.CONST else make(FROM_INTEGER, (built[-1],), None, RATIONAL)
                )
        for middle in reader.middles:
            _check_middle(reader, middle, built[middle])
        if len(built) > limits.MAX_DEPTH and any(node.depth > limits.MAX_DEPTH for node in built):
            raise LimitError(f"the expression is nested deeper than the limit of {limits.MAX_DEPTH:,}")
        return built

    def _settle_literals(self, reader: Reader) -> None:
        for name, cell in self._free.items():
            if name.startswith("$"):
                root = cell.root()
                root.sort = root.sort or INT
                if root.sort not in ops.LITERALS:
                    node = next(at for at, written in enumerate(reader.nodes) if written[2] == name)
                    message = f"sort mismatch: `{name}` is used as {root.sort}, which has no literals"
                    raise ParseError(Diagnostic(message, reader.span(node), f"write `{name[1:]}` to match any term"))


def place_of(part: Expr, built: Sequence[Expr]) -> int:
    """Return the first node that gave a part, among those of `Inference.build`, even if that converted it."""
    return next(at for at, node in enumerate(built) if part in (node, *(node.args if node.op is FROM_INTEGER else ())))


def _conversion(place: NodeRef, found: Sort, wanted: Sort) -> str:
    """Return a hint on how to get from the sort that a node has to the one that is wanted."""
    reader, node = place
    if isinstance(op := reader.nodes[node][0], Property) and op.is_relation and wanted not in ops.SORTS:
        return f"a relation is a clause by itself: write `if {op.name}(...)`"
    if wanted not in ops.SORTS:
        wrapper = reader.wrapper(found, wanted)
        return f"did you mean `{wrapper.name}({brief(reader.span(node).text)})`?" if wrapper else ""
    if found == ops.STRING and reader.nodes[node][0] is ops.TEXT:
        return "a string is no name: put an unusual name between backticks"
    if found == ops.STRING:
        return "strings only compare with `==` and `!=`; an `external` operator can compute with them"
    if found not in ops.SORTS and wanted == INT:
        return f"arithmetic is on numbers: use an operator or a property of {found}"
    return _CONVERSIONS.get((found, wanted), "")


def _on_rationals(reader: Reader, op: Op, args: tuple[int, ...], built: list[Expr]) -> Expr:
    """Return an operator on rationals over nodes that are built. `-1` and `1/2` are literals, but `(1) / 2` is not."""
    operands = tuple([built[arg] for arg in args])
    if operands[0].sort != RATIONAL:
        message, hint = mistakes.AMBIGUOUS_DIVISION
        hint += "; `/` is exact, but only where a rational is due" * reader.declares_rationals
        raise reader.tokens.error(reader.nodes[args[0]][4] + 1, message, hint)
    texts, places = reader.tokens.texts, [reader.nodes[arg][3:] for arg in args]
    if all(part.op is ops.FRACTION for part in operands) and all(b - a == (texts[a] == "-") for a, b in places):
        if op is ops.NEG:
            return literal(-operands[0].value, RATIONAL)
        if op is DIVIDE and operands[1].value:
            return literal(Fraction(operands[0].value, operands[1].value), RATIONAL)
    op = ON_RATIONALS.get(op, op)
    return make(op, operands, None, op.result)


def _check_index(reader: Reader, node: int, length: int | None) -> None:
    index = reader.nodes[node][2]
    if length is not None and index >= length:
        message = f"a tuple of {length} field{'s' * (length != 1)} has no field {index}"
        raise ParseError(Diagnostic(message, reader.span(node), "fields are counted from 0"))


def _check_middle(reader: Reader, node: int, middle: Expr) -> None:
    if middle.flags & (HAS_ANY | IMPURE):
        what = "a `?`" if middle.flags & HAS_ANY else "an impure term"
        message = f"a chain of comparisons uses its middle twice, and {what} cannot be duplicated"
        raise ParseError(Diagnostic(message, reader.span(node), "use a variable, as in `0 <= d < n`"))
