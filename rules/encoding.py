"""A claim as constraints on polynomials, and those as SMT-LIB text.

Each division is a fresh quotient and remainder with `a == d * q + r`. That holds for every kind of division, and by
zero too, so the equation can be used to eliminate an unknown without any case split.

Rationals stand beside the polynomials, as terms over the reals. What no real numbers satisfy no rationals do, though a
model may be irrational. Strings are only compared, so each literal gets a number of its own.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from quotient.ir import ops
from quotient.ir.expr import Expr, postorder
from quotient.ir.names import integer_text
from quotient.ir.ops import BOOL, INT, RATIONAL, STRING, Op, Sort
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS, RationalOp
from quotient.rules import polynomial as poly
from quotient.rules.polynomial import Monomial, Polynomial

MAX_TERMS = 200  # of a polynomial; a larger one gets a name instead
MAX_DEGREE = 8
_MAX_COEFFICIENT_BITS = 2_000

# Where the remainder r lies, given the dividend a and a divisor d that is not 0.
_FLOOR = "(ite (> {d} 0) (and (<= 0 {r}) (< {r} {d})) (and (< {d} {r}) (<= {r} 0)))"
_CEILING = "(ite (> {d} 0) (and (< (- {d}) {r}) (<= {r} 0)) (and (<= 0 {r}) (< {r} (- {d}))))"
_EUCLIDEAN = "(and (<= 0 {r}) (< {r} (abs {d})))"
_TRUNCATING = "(and (< (- (abs {d})) {r}) (< {r} (abs {d})) (=> (>= {a} 0) (>= {r} 0)) (=> (<= {a} 0) (<= {r} 0)))"
_RANGES = {
    ops.FLOORDIV: _FLOOR,
    ops.FLOORMOD: _FLOOR,
    ops.CEILDIV: _CEILING,
    ops.EUCDIV: _EUCLIDEAN,
    ops.EUCMOD: _EUCLIDEAN,
    ops.TRUNCDIV: _TRUNCATING,
    ops.TRUNCMOD: _TRUNCATING,
}
_REMAINDERS = (ops.FLOORMOD, ops.EUCMOD, ops.TRUNCMOD)
_RELATIONS = {ops.LT: "<", ops.LE: "<=", ops.GT: ">", ops.GE: ">=", ops.EQ: "=", ops.NE: "distinct"}
_ON_REALS = {
    ON_RATIONALS[op]: text
    for op, text in {
        ops.NEG: "(- {0})",
        ops.ADD: "(+ {0} {1})",
        ops.SUB: "(- {0} {1})",
        ops.MUL: "(* {0} {1})",
        ops.MIN: "(ite (<= {0} {1}) {0} {1})",
        ops.MAX: "(ite (>= {0} {1}) {0} {1})",
        ops.ABS: "(ite (>= {0} 0.0) {0} (- {0}))",
        **{op: f"({op.symbol} {{0}} {{1}})" for op in (ops.LT, ops.LE, ops.GT, ops.GE)},
    }.items()
}


class Division(NamedTuple):
    """The parts of one division, as places in `Problem.polynomials`."""

    dividend: int
    divisor: int
    quotient: int
    remainder: int


@dataclass
class Problem:
    """Constraints on polynomials. `lines` call the one at place N `pN`, so a change of unknowns leaves them valid."""

    unknowns: int = 0
    polynomials: list[Polynomial] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    divisions: list[Division] = field(default_factory=list)
    zeros: list[int] = field(default_factory=list)  # the polynomials that the claim says outright are 0
    compared: list[int] = field(default_factory=list)  # those whose sign matters somewhere
    inputs: dict[Expr, int] = field(default_factory=dict)  # each variable's and `?`'s; a boolean is true if positive
    real_inputs: dict[Expr, str] = field(default_factory=dict)  # the name of each rational variable
    strings: dict[str, int] = field(default_factory=dict)  # the number of each literal
    multiplies_reals: bool = False  # whether `lines` hold a product or a quotient of unknown reals

    def balance(self, division: Division) -> Polynomial:
        """Return `a - d * q - r`, which is 0."""
        a, d, q, r = (self.polynomials[place] for place in division)
        return poly.add(poly.add(a, r, -1), poly.multiply(d, q), -1)

    def facts(self) -> list[Polynomial]:
        return [*self.polynomials, *map(self.balance, self.divisions)]

    @property
    def is_linear(self) -> bool:
        return all(poly.degree(p) <= 1 for p in self.facts())


def encode(claim: Expr) -> Problem:
    """Return constraints that can be met if the claim, made as `meaning` makes them, is true somewhere."""
    return _Encoder(claim).problem


def conjuncts(claim: Expr) -> list[tuple[Expr, bool]]:
    """Return the parts of a claim, each with the truth value that the claim demands of it."""
    found, seen, stack = [], set(), [(claim, True)]
    while stack:
        node, truth = item = stack.pop()
        if item in seen:
            continue
        seen.add(item)
        if node.op is ops.NOT:
            stack.append((node.args[0], not truth))
        elif node.op is (ops.AND if truth else ops.OR):
            stack += [(arg, truth) for arg in reversed(node.args)]
        else:
            found.append(item)
    return found


class _Encoder:
    """Builds a problem. All sorts but bool and rational become integers, which serve where only equality is asked."""

    def __init__(self, claim: Expr) -> None:
        self.problem = Problem()
        self._numbers: dict[Expr, Polynomial] = {}
        self._truths: dict[Expr, str] = {}
        self._reals: dict[Expr, str] = {}
        self._places: dict[frozenset[tuple[Monomial, int]], int] = {}
        self._divisions: dict[tuple[str, int, int], Division] = {}
        self._functions: dict[Hashable, str] = {}
        for node in postorder(claim):
            if node.sort == BOOL:
                name = f"b{len(self._truths)}"
                self.problem.lines.append(f"(define-fun {name} () Bool {self._truth(node)})")
                self._truths[node] = name
            elif node.sort == RATIONAL:
                self._reals[node] = f"r{len(self._reals)}"
                self._define_real(node, self._reals[node])
            else:
                number = self._number(node)
                self._numbers[node] = self._named(number) if len(number) > MAX_TERMS else number
        self._assert(self._truths[claim])
        for node, truth in conjuncts(claim):
            if node.op is (ops.EQ if truth else ops.NE) and node.args[0].sort != BOOL and not _has_reals(node):
                self.problem.zeros.append(self._difference(*map(self._value, node.args)))

    def _assert(self, text: str) -> None:
        self.problem.lines.append(f"(assert {text})")

    def _fresh(self) -> Polynomial:
        self.problem.unknowns += 1
        return {(self.problem.unknowns - 1,): 1}

    def _place(self, p: Polynomial) -> int:
        place = self._places.setdefault(frozenset(p.items()), len(self._places))
        if place == len(self.problem.polynomials):
            self.problem.polynomials.append(p)
        return place

    def _difference(self, left: Polynomial, right: Polynomial) -> int:
        self.problem.compared.append(self._place(poly.add(left, right, -1)))
        return self.problem.compared[-1]

    def _named(self, p: Polynomial) -> Polynomial:
        name = self._fresh()
        self._assert(f"(= p{self._place(name)} p{self._place(p)})")
        return name

    def _choice(self, condition: str, then: Polynomial, otherwise: Polynomial) -> Polynomial:
        chosen = self._fresh()
        first, second = self._difference(chosen, then), self._difference(chosen, otherwise)
        self._assert(f"(ite {condition} (= p{first} 0) (= p{second} 0))")
        return chosen

    def _value(self, node: Expr) -> Polynomial:
        if node not in self._numbers:
            self._numbers[node] = self._choice(self._truths[node], poly.constant(1), {})
        return self._numbers[node]

    def _truth(self, node: Expr) -> str:
        op, args = node.op, node.args
        if op is ops.CONST:
            return "true" if node.value else "false"
        if isinstance(op, RationalOp):
            return _ON_REALS[op].format(*map(self._real, args))
        if op in _RELATIONS and _has_reals(node):
            return f"({_RELATIONS[op]} {' '.join(map(self._real, args))})"
        if op in _RELATIONS and any(arg.sort != BOOL for arg in args):
            return f"({_RELATIONS[op]} p{self._difference(*map(self._value, args))} 0)"
        if op.total is None:
            return f"(> p{self._place(self._unknown(node))} 0)"
        name = "ite" if op is ops.SELECT else _RELATIONS.get(op, op.name)
        return f"({name} {' '.join(self._truths[arg] for arg in args)})"

    def _number(self, node: Expr) -> Polynomial:
        op = node.op
        if op is ops.CONST:
            return poly.constant(node.value)
        if op is ops.TEXT:
            return poly.constant(self.problem.strings.setdefault(node.value, len(self.problem.strings)))
        if op.total is None:
            return self._unknown(node)
        if op is ops.SELECT:
            return self._choice(self._truths[node.args[0]], *map(self._value, node.args[1:]))
        a, b = self._value(node.args[0]), self._value(node.args[-1])
        if op is ops.ADD or op is ops.SUB:
            return poly.add(a, b, 1 if op is ops.ADD else -1)
        if op is ops.NEG:
            return poly.add({}, a, -1)
        if op is ops.MUL:
            bits = sum(max(map(int.bit_length, p.values()), default=0) for p in (a, b))
            large = len(a) * len(b) > MAX_TERMS or poly.degree(a) + poly.degree(b) > MAX_DEGREE
            if large or bits > _MAX_COEFFICIENT_BITS:
                a, b = self._named(a), self._named(b)
            return poly.multiply(a, b)
        if op is ops.ABS:
            return self._choice(f"(>= p{self._difference(a, {})} 0)", a, poly.add({}, a, -1))
        if op is ops.MIN or op is ops.MAX:
            return self._choice(f"({'<=' if op is ops.MIN else '>='} p{self._difference(a, b)} 0)", a, b)
        division = self._division(op, a, b)
        return self.problem.polynomials[division.remainder if op in _REMAINDERS else division.quotient]

    def _real(self, node: Expr) -> str:
        return self._reals[node] if node.sort == RATIONAL else f"(to_real {self._name(node)})"

    def _name(self, node: Expr) -> str:
        return self._reals[node] if node.sort == RATIONAL else f"p{self._place(self._value(node))}"

    def _define_real(self, node: Expr, name: str) -> None:
        op, args, text = node.op, node.args, ""
        if op is ops.FRACTION:
            text = f"(/ (to_real {_numeral(node.value.numerator)}) (to_real {_numeral(node.value.denominator)}))"
        elif op is FROM_INTEGER:
            text = self._real(args[0])
        elif op is ops.SELECT:
            text = f"(ite {self._truths[args[0]]} {self._real(args[1])} {self._real(args[2])})"
        elif isinstance(op, RationalOp) and op is not DIVIDE:
            text = _ON_REALS[op].format(*map(self._real, args))
        self.problem.lines.append(f"(define-fun {name} () Real {text})" if text else f"(declare-const {name} Real)")
        if op is DIVIDE:
            dividend, divisor = map(self._real, args)
            self._assert(f"(ite (= {divisor} 0.0) (= {name} 0.0) (= (* {name} {divisor}) {dividend}))")
        elif op is ops.VAR:
            self.problem.real_inputs[node] = name
        elif not text:
            self._call(node, name)
        factors = args[1:] if op is DIVIDE else args if op is ON_RATIONALS[ops.MUL] else ()
        self.problem.multiplies_reals |= bool(factors) and all(factor.op is not ops.FRACTION for factor in factors)

    def _division(self, op: Op, dividend: Polynomial, divisor: Polynomial) -> Division:
        key = bounds, a, d = _RANGES[op], self._place(dividend), self._place(divisor)
        if key not in self._divisions:
            quotient, remainder = self._fresh(), self._fresh()
            division = self._divisions[key] = Division(a, d, self._place(quotient), self._place(remainder))
            self.problem.divisions.append(division)
            within = bounds.format(a=f"p{a}", d=f"p{d}", r=f"p{division.remainder}")
            self._assert(f"(ite (= p{d} 0) (= p{division.quotient} 0) {within})")
            self.problem.compared += [d, division.remainder]
            if bounds is not _CEILING:
                self._difference(remainder, divisor)
            if bounds is not _FLOOR:
                self._difference(remainder, poly.add({}, divisor, -1))
            if bounds is _TRUNCATING:
                self.problem.compared.append(a)
        return self._divisions[key]

    def _unknown(self, node: Expr) -> Polynomial:
        """Return an unknown for a variable, or for a call of a function of which at most some axioms are known."""
        value = self._fresh()
        place = self._place(value)
        if node.op is ops.VAR or node.op is ops.ANY:
            self.problem.inputs[node] = place
            if node.op is ops.ANY:
                self._assert(f"(>= p{place} 0)")
        else:
            self._call(node, f"p{place}")
        return value

    def _call(self, node: Expr, name: str) -> None:
        """State that a name is the value of an unknown function, or of a tuple, at the node's arguments."""
        result, args = (name, node.sort), [(self._name(arg), arg.sort) for arg in node.args]
        self._equate(result, (node.op, node.value, node.sort), args)
        if isinstance(node.value, Op) and node.value.commutative:
            self._equate(result, (node.op, node.value, node.sort), args[::-1])
        if node.op is ops.TUPLE:
            self._equate((f"p{self._place(poly.constant(len(args)))}", INT), "length", [result])
            for index, arg in enumerate(args):
                self._equate(arg, (ops.PROJECT, index, node.args[index].sort), [result])

    def _equate(self, result: tuple[str, Sort], function: Hashable, args: Sequence[tuple[str, Sort]]) -> None:
        key = function, *[sort if sort in (RATIONAL, STRING) else INT for _, sort in args]
        if key not in self._functions:
            self._functions[key] = f"f{len(self._functions)}"
            *params, returned = [" Real" if sort == RATIONAL else " Int" for _, sort in (*args, result)]
            self.problem.lines.append(f"(declare-fun {self._functions[key]} ({''.join(params)}){returned})")
        call = " ".join([self._functions[key], *[name for name, _ in args]])
        self._assert(f"(= {result[0]} ({call}))" if args else f"(= {result[0]} {call})")


def _has_reals(node: Expr) -> bool:
    return any(arg.sort == RATIONAL for arg in node.args)


class Script:
    """SMT-LIB text. With `linear`, each product of unknowns is one more unknown, which forgets what a product is."""

    def __init__(self, problem: Problem, *, linear: bool) -> None:
        self._linear = linear
        self._names: dict[str, None] = {}
        self._lines = [f"(define-fun p{n} () Int {self.term(p)})" for n, p in enumerate(problem.polynomials)]
        self._lines += problem.lines
        self.require(f"(= {self.term(problem.balance(division))} 0)" for division in problem.divisions)
        self._lines += [
            f"(declare-const i{place} Int)(assert (= i{place} p{place}))" for place in problem.inputs.values()
        ]

    def require(self, claims: Iterable[str]) -> None:
        self._lines += [f"(assert {claim})" for claim in claims]

    def term(self, p: Polynomial) -> str:
        terms = []
        for monomial, coefficient in sorted(p.items()):
            names = [f"v{unknown}" for unknown in monomial]
            names = ["".join(names)] if self._linear and names else names
            self._names.update(dict.fromkeys(names))
            if coefficient != 1 or not names:
                names.insert(0, _numeral(coefficient))
            terms.append(names[0] if len(names) == 1 else f"(* {' '.join(names)})")
        return f"(+ {' '.join(terms)})" if len(terms) > 1 else terms[0] if terms else "0"

    def __str__(self) -> str:
        return "\n".join([*(f"(declare-const {name} Int)" for name in self._names), *self._lines])


def _numeral(value: int) -> str:
    return integer_text(value) if value >= 0 else f"(- {integer_text(-value)})"
