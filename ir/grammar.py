"""Tokens to a syntax tree without sorts, by operator precedence on explicit stacks."""

from __future__ import annotations

from collections.abc import Container, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from quotient.ir import limits, mistakes, names, ops
from quotient.ir.errors import LimitError, ParseError
from quotient.ir.lexer import END, Tokens, brief
from quotient.ir.ops import Op, Precedence, Sort
from quotient.ir.rationals import DIVIDE
from quotient.ir.source import Diagnostic, Span

# The operator, the places of its arguments in `Reader.nodes`, its value, and its first and last token.
Node: TypeAlias = tuple[Op, tuple[int, ...], Any, int, int]

# Among syntax nodes, `ops.VAR` is a free variable alone.
BINDER = Op("binder")  # the variable that a let or lambda introduces; value: its name
BOUND = Op("bound")  # a use of one; value: the place of its BINDER


class Context(Enum):
    """Where an expression stands, which decides what it may hold."""

    QUERY = "query"  # `?`, and calls of undeclared names
    PATTERN = "rule"  # `$c`
    GUARD = "guard"  # `$c`, `known` and `is`
    DEFINITION = "definition"


class Bracket(NamedTuple):
    """A `(`, or the value of a `let`, that is still open."""

    op: Op  # what it builds; TUPLE also stands for plain parentheses
    first: int  # the token at which that node starts
    opener: int
    base: int  # how many operands lie below its own
    value: Any = None


_GUARD_INFIX = {op.symbol: op for op in ops.BUILTIN.values() if op.symbol and len(op.params or ()) == 2}
_GUARD_INFIX |= {"&&": ops.AND, "||": ops.OR, "/": DIVIDE}
_INFIX = {text: op for text, op in _GUARD_INFIX.items() if op is not ops.IS}
_PREFIX = {"-": ops.NEG, "~": ops.BITNOT, "not": ops.NOT, "!": ops.NOT}
_TRUTHS = {"True": True, "true": True, "False": False, "false": False}
_COMPARISON = int(Precedence.COMPARISON)
FLOOR = (-1, ops.NONE, 0, 0)  # on the operator stack: nothing is reduced past it


class Reader:
    """Reads expressions from tokens into one list of nodes, children first. `at` is the next token."""

    # Another notation has its own tables, and its own operands.
    _infix: Mapping[str, Op] = _INFIX
    _postfixes: Container[str] = ("(", "[")

    def __init__(self, tokens: Tokens, operators: Mapping[str, Op]) -> None:
        self.tokens = tokens
        self.at = 0
        self.nodes: list[Node] = []
        self.middles: list[int] = []  # the nodes that a chain of comparisons uses twice
        self._texts = tokens.texts
        self._declared = operators
        self._context = Context.QUERY
        self._parameters: Container[str] = ()  # of a definition: they may be called
        self._operands: list[int] = []
        # Precedence, operator, first token (-1 for an infix operator) and count of operands.
        self._operators: list[tuple[int, Op, int, int]] = []
        self._brackets: list[Bracket] = []
        self._scope: dict[str, list[int]] = {}  # each name's binders, innermost last

    @property
    def declares_rationals(self) -> bool:
        """Whether some declared operator takes or gives a rational."""
        return any(ops.RATIONAL in (*(op.params or ()), op.result) for op in self._declared.values())

    @property
    def has_rationals(self) -> bool:
        """Whether a number in the text could be a rational."""
        return self._infix is _INFIX and ("/" in self._texts or self.declares_rationals)

    def wrapper(self, inner: Sort, outer: Sort) -> Op | None:
        """Return a declared operator that makes a term of one sort from a literal of another."""
        takes = [(inner,), (ops.RATIONAL,)] if inner == ops.INT else [(inner,)] if inner in ops.LITERALS else []
        return next((op for op in self._declared.values() if op.params in takes and op.result == outer), None)

    def span(self, node: int) -> Span:
        return self.tokens.span(*self.nodes[node][3:])

    def accept(self, text: str) -> bool:
        found = self._texts[self.at] == text
        self.at += found
        return found

    def expect(self, text: str, hint: str = "") -> None:
        if not self.accept(text):
            raise mistakes.unexpected(self.tokens, self.at, f"`{text}`", hint)

    def expect_end(self, wanted: str = "an operator or the end", hint: str = "") -> None:
        if self._texts[self.at] != END:
            raise mistakes.not_an_operator(self.tokens, self.at, wanted, hint)

    def name(self, wanted: str = "a name") -> str:
        """Read a variable's name, plain or in backticks."""
        text = self._texts[self.at]
        if text[:1] == "`":
            text = self.tokens.unquoted(self.at)
        elif not names.is_plain(text):
            raise mistakes.unexpected(self.tokens, self.at, wanted)
        self.at += 1
        return text

    def expression(self, context: Context, parameters: Container[str] = ()) -> int:
        """Read up to the first token that cannot continue an expression, and give the root's place."""
        self._context = context
        self._parameters = parameters
        texts, operators = self._texts, self._operators
        infix = _GUARD_INFIX if context is Context.GUARD else self._infix
        operators.append(FLOOR)
        self._operand()
        while True:
            text = texts[self.at]
            if op := infix.get(text):
                precedence = op.precedence
                if operators[-1][0] >= precedence:
                    # Comparisons pile up, to be reduced as one chain.
                    self._reduce(precedence + (precedence == _COMPARISON))
                operators.append((precedence, op, -1, 2))
                self.at += 1
                self._operand()
            elif text in self._postfixes:
                self._postfix(text)
            else:
                self._reduce(0)
                if not self._brackets:
                    break
                self._separator(text)
        operators.pop()
        if len(self.nodes) > limits.MAX_NODES:
            raise LimitError(f"the expression has more than the limit of {limits.MAX_NODES:,} nodes")
        return self._operands.pop()

    def _postfix(self, text: str) -> None:
        """Go on from a token that follows an operand and is no infix operator."""
        if text == "[":
            return self._projection()
        self._open(ops.CALL, self.nodes[self._operands[-1]][3], taken=1)
        return self._argument()

    def _push(self, op: Op, count: int, value: Any, first: int) -> None:
        """Replace the top `count` operands by a node over them that ends at the last token read."""
        operands = self._operands
        args: tuple[int, ...] = ()
        if count:
            args = tuple(operands[-count:])
            del operands[-count:]
        operands.append(len(self.nodes))
        self.nodes.append((op, args, value, first, self.at - 1))

    def _join(self, op: Op, left: int, right: int) -> int:
        nodes = self.nodes
        nodes.append((op, (left, right), None, nodes[left][3], nodes[right][4]))
        return len(nodes) - 1

    def _reduce(self, loosest: int) -> None:
        operators, operands = self._operators, self._operands
        while operators[-1][0] >= loosest:
            precedence, op, first, count = operators.pop()
            if precedence == _COMPARISON and operators[-1][0] == _COMPARISON:
                self._chain(op)
            elif first < 0:
                right = operands.pop()
                operands[-1] = self._join(op, operands[-1], right)
            else:
                if op is ops.LET or op is ops.LAMBDA:
                    for binder in operands[-count : -2 if op is ops.LET else -1]:
                        self._scope[self.nodes[binder][2]].pop()
                self._push(op, count, None, first)

    def _chain(self, last: Op) -> None:
        links = [last]
        while self._operators[-1][0] == _COMPARISON:
            links.append(self._operators.pop()[1])
        terms = self._operands[-len(links) - 1 :]
        self.middles += terms[1:-1]
        chain = self._join(links.pop(), terms[0], terms[1])
        for place, op in enumerate(reversed(links), 1):
            chain = self._join(ops.AND, chain, self._join(op, terms[place], terms[place + 1]))
        self._operands[-len(terms) :] = [chain]

    def _operand(self) -> None:
        """Read prefixes and opening brackets until one whole operand is on the stack."""
        texts = self._texts
        while True:
            at = self.at
            text = texts[at]
            self.at = at + 1
            if text.isidentifier() and text not in names.KEYWORDS:
                if texts[at + 1] != "(":
                    return self._variable(text, at)
                if self._named_call(text, at):
                    return None
            elif "0" <= text[:1] <= "9" or (text[:1] == "." and len(text) > 1):
                return self._push(ops.CONST, 0, self._integer(at), at)
            elif text == "(":
                self.at = at
                self._open(ops.TUPLE, at)
                if texts[self.at] == ")":
                    return self._close()
            elif op := _PREFIX.get(text):
                if op is ops.NOT and self._operators[-1][1] is ops.IS:
                    raise self.tokens.error(at, "there is no `is not`", "write `unless x is PATTERN`")
                self._operators.append((op.precedence, op, at, 1))
            elif text == "let":
                self._push(BINDER, 0, self.name(), at + 1)
                self.expect("=", "write `let x = value in body`")
                self._brackets.append(Bracket(ops.LET, at, at, len(self._operands) - 1))
                self._operators.append(FLOOR)
            elif text == "lambda":
                self._lambda(at)
            else:
                return self._rare_leaf(text, at)

    def _integer(self, at: int) -> int:
        try:
            return self.tokens.integer(at)
        except ParseError:
            if self.declares_rationals and (error := mistakes.decimal_for_rational(self.tokens, at)):
                raise error from None
            raise

    def _variable(self, name: str, at: int) -> None:
        if binders := self._scope.get(name):
            return self._push(BOUND, 0, binders[-1], at)
        if name in self._declared and self._context is Context.PATTERN and self._texts[at] == name:
            hint = f"write `{name}({'...' if self._declared[name].params else ''})`, or give the variable another name"
            raise self.tokens.error(at, f"`{name}` is an operator, but here it would match any term", hint)
        return self._push(ops.VAR, 0, name, at)

    def _rare_leaf(self, text: str, at: int) -> None:
        if text[:1] == "$" and text[1:].isidentifier():
            if self._context not in (Context.PATTERN, Context.GUARD):
                message = f"`{brief(text)}` matches a literal, so it can stand only in a rule"
                raise self.tokens.error(at, message, f"write `{brief(text[1:])}` for a variable")
            self._push(ops.VAR, 0, text, at)
        elif text in _TRUTHS:
            self._push(ops.CONST, 0, _TRUTHS[text], at)
        elif text == "None":
            self._push(ops.NONE, 0, None, at)
        elif text in ("?", "Any"):
            self._any(at)
        elif text[:1] == "`":
            self._variable(self.tokens.unquoted(at), at)
        elif text[:1] == '"':
            self._push(ops.TEXT, 0, self.tokens.unquoted(at), at)
        else:
            raise mistakes.not_an_operand(self.tokens, at)

    def _any(self, at: int) -> None:
        if self._texts[at] != "?" and self.accept("("):
            self.expect(")", f"`{self._texts[at]}()` means `?`, and takes no arguments")
        if self._context is not Context.QUERY:
            hint = "use a variable; in a guard, `known(x)` says that x holds no `?`"
            if self._texts[at] == "?" and self.tokens.source.text[self.tokens.starts[at] + 1 :][:1].isidentifier():
                hint = f"a pattern's variable is a plain name: write `{brief(self._texts[at + 1])}`"
            raise self.tokens.error(at, f"`?` cannot stand in a {self._context.value}", hint)
        self._push(ops.ANY, 0, None, at)

    def _lambda(self, first: int) -> None:
        seen: set[str] = set()
        while not self.accept(":"):
            if seen and not self.accept(","):
                raise mistakes.unexpected(self.tokens, self.at, "`,` or `:`", "write `lambda x, y: body`")
            name = self.name("a parameter")
            if name in seen:
                raise self.tokens.error(self.at - 1, f"two parameters are named `{brief(name)}`")
            seen.add(name)
            self._push(BINDER, 0, name, self.at - 1)
            self._scope.setdefault(name, []).append(self._operands[-1])
        self._operators.append((Precedence.BINDER, ops.LAMBDA, first, len(seen) + 1))

    def _named_call(self, name: str, at: int) -> bool:
        """Start on `name(`. True if that leaves a whole operand on the stack."""
        if op := ops.FUNCTIONS.get(name) or self._declared.get(name):
            self._open(op, at)
        elif name == "known":
            if self._context is not Context.GUARD:
                hint = "to call a function of your own by this name, write `(known)(...)`"
                raise self.tokens.error(at, "`known` can stand only in a rule's guard", hint)
            self._open(ops.KNOWN, at)
        elif name == "mark":
            if self._texts[at + 2][:1] not in ('"', "'"):
                raise mistakes.unexpected(self.tokens, at + 2, "the marker's name", 'write `mark("name", e)`')
            self._open(ops.MARK, at, value=self.tokens.unquoted(at + 2))
            self.at += 1
            self.expect(",", 'write `mark("name", e)`')
            return False
        elif name == "any":
            self._any(at)
            return True
        else:
            self._check_callee(name, at)
            self._variable(name, at)
            return True
        if empty := self._texts[self.at] == ")":
            self._close()
        return empty

    def _check_callee(self, name: str, at: int) -> None:
        if self._scope.get(name) or name in self._parameters:
            return
        meant = names.misspelt(name, self._declared)
        name = brief(name)
        if self._context is not Context.QUERY:
            guess = mistakes.did_you_mean(meant or name, [*self._declared, *ops.FUNCTIONS, "mark", "known"])
            hint = f"{guess} Otherwise declare" if guess else "declare"
            hint += f" it on an earlier line, as in `op {name}(int) -> int`"
            if self._context is not Context.DEFINITION:
                hint += f", or write `({name})(...)` to match a call of any function"
            raise self.tokens.error(at, f"`{name}` is not a declared operator", hint)
        if meant:
            hint = f"did you mean `{meant}`? To call a function of your own by this name, write `({name})(...)`"
            raise self.tokens.error(at, f"unknown function `{name}`", hint)

    def _open(self, op: Op, first: int, *, taken: int = 0, value: Any = None) -> None:
        """Step over a `(`. The top `taken` operands already belong to its node."""
        self._brackets.append(Bracket(op, first, self.at, len(self._operands) - taken, value))
        self._operators.append(FLOOR)
        self.at += 1

    def _argument(self) -> None:
        if self._texts[self.at] == ")":
            self._close()
        else:
            self._operand()

    def _separator(self, text: str) -> None:
        """Go on from the end of an expression that is inside a bracket."""
        bracket = self._brackets[-1]
        if bracket.op is ops.LET:
            if not self.accept("in"):
                raise mistakes.not_an_operator(self.tokens, self.at, "`in`", "write `let x = value in body`")
            self._brackets.pop()
            self._operators[-1] = (Precedence.BINDER, ops.LET, bracket.first, 3)
            binder = self._operands[-2]
            self._scope.setdefault(self.nodes[binder][2], []).append(binder)
            self._operand()
        elif text == ")":
            self._close()
        elif text == ",":
            self.at += 1
            self._argument()
        elif text == END or (text in ("=>", "<=>") and self._context is Context.PATTERN):
            raise self.tokens.error(bracket.opener, "this `(` is never closed", "add the missing `)`")
        else:
            raise mistakes.not_an_operator(self.tokens, self.at, "an operator, `,` or `)`")

    def _close(self) -> None:
        """Step over a `)` and build its node."""
        op, first, _, base, value = self._brackets.pop()
        operands, nodes = self._operands, self.nodes
        self._operators.pop()
        self.at += 1
        count = len(operands) - base
        if op is ops.TUPLE and count == 1 and self._texts[self.at - 2] != ",":
            nodes[operands[-1]] = (*nodes[operands[-1]][:3], first, self.at - 1)
            return
        variadic = op.associative
        if variadic and count > 2:
            folded = operands[base]
            for term in operands[base + 1 : -1]:
                folded = self._join(op, folded, term)
            operands[base:-1] = [folded]
            count = 2
        wanted = 1 if op is ops.MARK else count if op.params is None else len(op.params)
        if count != wanted:
            extra = op is ops.MARK
            takes = f"{'at least ' * variadic}{wanted + extra} argument{'s' * (wanted + extra != 1)}"
            message = f"`{op.name}` takes {takes}, got {count + extra}"
            hint = f"it is declared as `{op.name}({', '.join(op.params or ())})`" if op.name in self._declared else ""
            raise ParseError(Diagnostic(message, self.tokens.span(first, self.at - 1), hint))
        self._push(op, count, value, first)

    def _projection(self) -> None:
        self.at += 1
        if not "0" <= self._texts[self.at][:1] <= "9":
            hint = "a tuple's field is chosen by a literal from 0 up; write a load as a call: `a(i)`"
            raise mistakes.unexpected(self.tokens, self.at, "a field's index", hint)
        index = self.tokens.integer(self.at)
        if index >= limits.MAX_NODES:
            raise self.tokens.error(self.at, "no tuple has so many fields")
        self.at += 1
        self.expect("]")
        self._push(ops.PROJECT, 1, index, self.nodes[self._operands[-1]][3])
